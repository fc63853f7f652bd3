//! The flags that a tool takes, and that its other flags leave with nothing to do. Each is refused or gets a warning.

mod rules;
#[cfg(test)]
mod tests;

use ladle_core::{Error, Result};

use crate::arguments::JobTool;
use crate::invocation::Invocation;

/// Refuses the first unused flag that must not pass, and returns a warning for each of the others.
pub fn check(tool: &JobTool, invocation: &Invocation) -> Result<Vec<String>> {
    let mut flags = Flags { invocation, warnings: Vec::new() };
    flags.tool(tool)?;
    if invocation.is_typed("jar-file") {
        flags.warnings.push("--jar-file is not loaded. Delimiters and mappings come from the flags alone.".into());
    }
    Ok(flags.warnings)
}

#[derive(Clone, Copy)]
enum Verdict {
    Refused,
    /// Sqoop ignores it, but the rows would not end up as it asks. It passes only when ladle is run as `sqoop`.
    Misleading,
    /// Scripts give it to every job, and nobody will miss its effect.
    Harmless,
}

/// The flags that were typed. A site's defaults are never judged.
struct Flags<'a> {
    invocation: &'a Invocation,
    warnings: Vec<String>,
}

impl Flags<'_> {
    /// Those among the names, which have spaces between them.
    fn typed<'n>(&self, names: &'n str) -> Vec<&'n str> {
        names.split_whitespace().filter(|name| self.invocation.is_typed(name)).collect()
    }

    /// If the rule `applies`, gives its verdict on each of the `names` that was typed. `when` ends the sentence.
    fn rule(&mut self, applies: bool, verdict: Verdict, names: &str, when: &str) -> Result<()> {
        for flag in self.typed(names).into_iter().filter(|_| applies) {
            match (verdict, self.invocation.is_run_as_sqoop) {
                (Verdict::Harmless, _) | (Verdict::Misleading, true) => {
                    self.warnings.push(format!("--{flag} does nothing {when}."))
                }
                _ => return Err(Error::usage(format!("--{flag} cannot be followed {when}"))),
            }
        }
        Ok(())
    }

    /// The same for a refusal whose `reason` is a sentence of its own.
    fn refuse(&self, applies: bool, names: &str, reason: &str) -> Result<()> {
        let flag = self.typed(names).into_iter().find(|_| applies);
        flag.map_or(Ok(()), |flag| Err(Error::usage(format!("--{flag} cannot be followed, since {reason}"))))
    }
}
