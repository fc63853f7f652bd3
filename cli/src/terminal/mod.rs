//! All that the user sees. Results go to standard output, and everything else to standard error.

mod failure;
mod grid;
mod logging;
mod plan;
mod progress;
mod report;
mod summary;
mod wording;

use std::borrow::Cow;
use std::io::{self, Write};

use failure::cause_of;
pub use failure::{exit_code, report_failure};
pub use grid::{Grid, Printer};
use ladle_core::{Error, Result};
pub use logging::start_logging;
pub use plan::preview_lines;
pub use progress::Progress;
pub use report::Report;
pub use summary::{Watch, log_tallies};
pub use wording::flag_for;

fn cannot_print(cause: io::Error) -> Error {
    Error::storage(format!("cannot write to standard output: {cause}"))
}

/// Escapes the control characters in a user's text, which a terminal would act on. Tabs and line feeds stay.
fn harmless(text: &str) -> Cow<'_, str> {
    let is_obeyed = |character: char| character.is_control() && !matches!(character, '\t' | '\n');
    if !text.contains(is_obeyed) {
        return text.into();
    }
    let spell = |character: char| match is_obeyed(character) {
        true => character.escape_default().to_string(),
        false => character.into(),
    };
    text.chars().map(spell).collect()
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<()> {
    let mut out = io::stdout().lock();
    match lines.into_iter().try_for_each(|line| writeln!(out, "{}", harmless(&line))) {
        // The reader, such as `head`, has all that it wants.
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome.map_err(cannot_print),
    }
}
