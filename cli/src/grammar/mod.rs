//! Sqoop's command-line grammar, reduced to flags that `clap` can read.

pub mod options_file;
mod pasted;
mod refusals;

use std::path::Path;
use std::sync::LazyLock;

use clap::{Arg, Command, CommandFactory};
use ladle_core::{Error, Result};

use crate::arguments::Cli;

/// Every tool with its flags. Setting them up takes far longer than reading a line.
static TOOLS: LazyLock<Command> = LazyLock::new(Cli::command);

/// Hadoop's generic options, each of which takes a value.
const GENERIC: [&str; 10] =
    ["D", "conf", "fs", "jt", "libjars", "files", "archives", "tokenCacheFile", "keytab", "principal"];
/// Sets of flags that exclude each other. A default for one is ignored if the command line has any flag of its set.
const ALTERNATIVES: [&[&str]; 6] = [
    &["table", "query"],
    &["target-dir", "warehouse-dir"],
    &["append", "delete-target-dir"],
    &["password", "password-file", "password-alias", "prompt-password"],
    &["consistency", "relaxed-isolation"],
    &["as-textfile", "as-parquetfile", "as-avrodatafile", "as-orcfile", "as-sequencefile"],
];

#[derive(Default)]
pub struct CommandLine {
    pub is_run_as_sqoop: bool,
    /// The tool, or what `help` is asked about.
    head: Vec<String>,
    /// Each flag's long name, and its value if it takes one.
    flags: Vec<(String, Option<String>)>,
    generic: Vec<(&'static str, String)>,
    pub extras: Vec<String>,
}

/// `words` starts with the program's name.
pub fn read(words: Vec<String>) -> Result<CommandLine> {
    let program = words.first().and_then(|path| Path::new(path).file_name()?.to_str()).unwrap_or("ladle").to_owned();
    let linked_tool = program.strip_prefix("sqoop-").map(str::to_owned);
    let mut words: Vec<String> =
        linked_tool.clone().into_iter().chain(options_file::expand(words.into_iter().skip(1))?).collect();
    let mut line =
        CommandLine { is_run_as_sqoop: program == "sqoop" || linked_tool.is_some(), ..CommandLine::default() };
    let Some(tool) = words.first().and_then(|name| TOOLS.find_subcommand(name)) else {
        words.first().map_or(Ok(()), |name| refusals::check_tool(name))?;
        // `clap` handles `help` and unknown tools. Later words are dropped, since its errors could echo a password.
        line.head = words.into_iter().take_while(|word| !word.contains('=')).take(2).collect();
        return Ok(line);
    };
    line.head.push(words.remove(0));
    if let Some(dashes) = words.iter().position(|word| word == "--") {
        line.extras = words.split_off(dashes).split_off(1);
    }
    let spellings = Spellings(tool);
    pasted::check(if linked_tool.is_some() { "sqoop" } else { &program }, &spellings, &words)?;
    line.read_flags(&spellings, &words)?;
    line.settle_shards()?;
    Ok(line)
}

impl CommandLine {
    fn read_flags(&mut self, spellings: &Spellings<'_>, words: &[String]) -> Result<()> {
        let mut words = words.iter().peekable();
        // A pasted line continuation can leave a blank word.
        while let Some(word) = words.find(|word| !word.trim().is_empty()) {
            let Some(Flag { name, takes_value, attached }) = spellings.find(word) else {
                let before =
                    self.flags.last().map(|(name, value)| format!("{name}{}", value.as_deref().unwrap_or_default()));
                return Err(refusals::unrecognized(word, spellings, before.as_deref()));
            };
            let value = match (takes_value, attached) {
                (false, None) => None,
                (false, Some(_)) => return Err(Error::usage(format!("--{name} takes no value"))),
                (true, Some(value)) => Some(value),
                (true, None) => {
                    let next = words.next_if(|next| spellings.find(next).is_none_or(|flag| flag.attached.is_some()));
                    Some(next.ok_or_else(|| Error::usage(format!("Missing argument for option: {name}")))?.as_str())
                }
            };
            let value = value.map(|value| {
                value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(value).to_owned()
            });
            match GENERIC.iter().find(|generic| **generic == name) {
                Some(generic) => self.generic.extend(value.map(|value| (*generic, value))),
                // Of a flag given twice, Sqoop takes the first.
                None if self.has(name) && !self.is_list(name) => {}
                None => self.flags.push((name.to_owned(), value)),
            }
        }
        Ok(())
    }

    /// Decides whether several `--connect` flags mean shards. Sqoop ignores all but the first, so a command that is run
    /// as `sqoop` does too, unless it has `--shard-column`. Otherwise an old command would suddenly import more rows.
    fn settle_shards(&mut self) -> Result<()> {
        let mut connects = (0..self.flags.len()).filter(|at| self.flags[*at].0 == "connect");
        let (Some(first), Some(_)) = (connects.next(), connects.next()) else { return Ok(()) };
        if self.head[0] == "sql" {
            return Err(Error::usage("sql takes one --connect; name other databases' tables with --source"));
        } else if self.is_run_as_sqoop && !self.has("shard-column") {
            log::warn!(
                "As in Sqoop, only the first --connect counts. To read shards, add --shard-column or run ladle."
            );
            let later = self.flags.split_off(first + 1);
            self.flags.extend(later.into_iter().filter(|(name, _)| name != "connect"));
        }
        Ok(())
    }

    pub fn names(&self) -> Vec<String> {
        self.flags.iter().map(|(name, _)| name.clone()).collect()
    }

    fn is_list(&self, flag: &str) -> bool {
        match self.head[0].as_str() {
            "sql" => flag.starts_with("source") || flag == "connect",
            "import" | "import-all-tables" | "verify" => flag == "connect",
            _ => false,
        }
    }

    fn has(&self, name: &str) -> bool {
        self.flags.iter().any(|(given, _)| given == name)
    }

    pub fn wants_help(&self) -> bool {
        self.has("help")
            || self.head.first().is_none_or(|tool| tool == "version" || TOOLS.find_subcommand(tool).is_none())
    }

    pub fn generic(&self, name: &'static str) -> impl Iterator<Item = &str> {
        self.generic.iter().filter(move |(given, _)| *given == name).map(|(_, value)| value.as_str())
    }

    /// Adds the default flags that this tool accepts and the user did not give. Fails with any name that no tool
    /// accepts.
    pub fn add_defaults(&mut self, defaults: Vec<(String, String)>) -> Result<(), String> {
        let given = self.names();
        for (name, value) in defaults {
            let takes_value = |tool: &Command| Spellings(tool).find(&format!("--{name}")).map(|flag| flag.takes_value);
            if !TOOLS.get_subcommands().any(|tool| takes_value(tool).is_some()) {
                return Err(name);
            }
            let rivals = ALTERNATIVES.iter().find(|set| set.contains(&name.as_str())).copied().unwrap_or_default();
            match self.head.first().and_then(|tool| TOOLS.find_subcommand(tool)).and_then(takes_value) {
                _ if given.iter().any(|given| *given == name || rivals.contains(&given.as_str())) => {}
                Some(true) => self.flags.push((name, Some(value))),
                Some(false) if value.trim().eq_ignore_ascii_case("true") => self.flags.push((name, None)),
                _ => {}
            }
        }
        Ok(())
    }

    /// The tool, and the flags as `--name` or `--name=value`, with the generic options first.
    pub fn words(&self) -> (&str, Vec<String>) {
        let generic = self.generic.iter().map(|(name, value)| format!("--{name}={value}"));
        (
            self.head.first().map_or("", String::as_str),
            generic.chain(self.for_clap().into_iter().skip(1 + self.head.len())).collect(),
        )
    }

    /// Adds a saved job's flags and options, except where this command line overrides them.
    pub fn fall_back_on(&mut self, saved: Self) {
        let flags = saved.flags.into_iter().map(|(name, value)| (name, value.unwrap_or("true".into())));
        let _ = self.add_defaults(flags.collect());
        self.add_generic(saved.generic);
        self.is_run_as_sqoop |= saved.is_run_as_sqoop;
        if self.extras.is_empty() {
            self.extras = saved.extras;
        }
    }

    /// Takes the generic options of the `job` command that this line is part of.
    pub fn inherit(&mut self, outer: &Self) {
        self.add_generic(outer.generic.clone());
    }

    /// Adds generic options with a lower priority. They go first, since the last value of a property wins, except for
    /// `-fs`, whose first value wins.
    fn add_generic(&mut self, weaker: Vec<(&'static str, String)>) {
        let (file_systems, others): (Vec<_>, Vec<_>) = weaker.into_iter().partition(|(name, _)| *name == "fs");
        self.generic.splice(..0, others);
        self.generic.extend(file_systems);
    }

    pub fn for_clap(&self) -> Vec<String> {
        let flags = self
            .flags
            .iter()
            .map(|(name, value)| value.as_ref().map_or(format!("--{name}"), |value| format!("--{name}={value}")));
        ["ladle".to_owned()].into_iter().chain(self.head.iter().cloned()).chain(flags).collect()
    }
}

/// The ways in which one tool's flags can be written.
struct Spellings<'a>(&'a Command);

struct Flag<'a> {
    name: &'a str,
    takes_value: bool,
    attached: Option<&'a str>,
}

/// Web pages and word processors turn `--` into other dashes.
fn is_dash(character: char) -> bool {
    matches!(character, '-' | '\u{2010}'..='\u{2015}' | '\u{2212}')
}

impl<'a> Spellings<'a> {
    fn find(&self, word: &'a str) -> Option<Flag<'a>> {
        let after_one = word.trim_start().strip_prefix(is_dash)?;
        let body = after_one.strip_prefix(is_dash).unwrap_or(after_one);
        let (name, attached) =
            body.split_once('=').map_or((body.trim_end(), None), |(name, value)| (name, Some(value)));
        self.named(name).map(|flag| Flag { attached, ..flag }).or_else(|| {
            // A value may be attached, as in `-m4` and `-Dkey=value`. But `-mappers` and `-export-dir` are not read
            // that way.
            let (letter, rest) = after_one.split_at_checked(1)?;
            let is_word = letter != "D" && name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-');
            self.named(letter)
                .filter(|flag| flag.takes_value && !is_word)
                .map(|flag| Flag { attached: Some(rest), ..flag })
        })
    }

    fn named(&self, name: &str) -> Option<Flag<'a>> {
        let is_named =
            |arg: &&Arg| arg.get_long() == Some(name) || arg.get_short().is_some_and(|short| name == short.to_string());
        let (name, takes_value) = match self.0.get_arguments().find(is_named) {
            Some(arg) => (arg.get_long()?, arg.get_action().takes_values()),
            None if name == "help" || name == "h" => ("help", false),
            None => (*GENERIC.iter().find(|generic| **generic == name)?, true),
        };
        Some(Flag { name, takes_value, attached: None })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn flags(line: &str) -> Result<String> {
        let line = read(shlex::split(&format!("ladle import {line}")).unwrap())?;
        Ok(line.for_clap()[2..].join(" "))
    }

    #[test]
    fn every_spelling_of_a_flag_means_the_same() {
        for spelling in [
            "-m 1",
            "-m1",
            "-m=1",
            "--m 1",
            "--m=1",
            "-num-mappers 1",
            "–m 1",
            "—num-mappers=1",
            "-m 1 -m 2",
            "-m '\"1\"'",
        ] {
            assert_eq!(flags(spelling).unwrap(), "--num-mappers=1", "{spelling}");
        }
        assert_eq!(
            flags("-D a=b -Dc=d -libjars x --P --z -where -1=id").unwrap(),
            "--prompt-password --compress --where=-1=id"
        );
    }

    #[test]
    fn abbreviations_and_missing_values_are_refused() {
        for (line, message) in [
            ("--tab t", "Unrecognized argument: --tab"),
            ("--m1", "Unrecognized argument: --m1"),
            ("--table --direct", "Missing argument for option: table"),
        ] {
            assert!(flags(line).unwrap_err().to_string().contains(message), "{line}");
        }
    }

    #[test]
    fn no_arrangement_of_words_panics_or_repeats_the_password() {
        let mut random = fastrand::Rng::with_seed(8);
        let secrets = [
            "--password hunter2",
            "--pasword=hunter2",
            "-phunter2",
            "-P hunter2",
            "password hunter2",
            "--password “hunter2”",
            "--connect jdbc:mysql://h/d?password=hunter2",
            "--connect “mysql://u:hunter2@h/d”",
            "-D a.password=hunter2",
            "--password a hunter2",
        ];
        let others = ["m 1", "-m", "“a b”", "--where ‘x’", "é", "-é", "-", "=", "--table t", "–e", "''"];
        for _ in 0..3000 {
            let mut parts: Vec<&str> = (0..random.usize(..3)).map(|_| *random.choice(&others).unwrap()).collect();
            parts.insert(random.usize(..=parts.len()), random.choice(&secrets).unwrap());
            let line = parts.join(" ");
            assert!(!flags(&line).is_err_and(|error| error.to_string().contains("hunter2")), "{line}");
        }
    }
}
