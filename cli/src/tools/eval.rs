//! `eval`: one statement, with its rows in Sqoop's box.

use std::io::{self, BufWriter, Write};

use ladle_connectors::database::Answer;
use ladle_engine::{Error, Result};

use crate::arguments::Eval;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::cannot_print;

const WIDEST_COLUMN: usize = 20;

pub fn eval(arguments: &Eval, settings: &Settings) -> Result<()> {
    if arguments.query.trim().is_empty() {
        return Err(Error::usage("--query is empty"));
    }
    let (database, job) = (arguments.connection.database(settings)?, cancellable_job()?);
    let mut table = Table { out: BufWriter::new(io::stdout().lock()), widths: Vec::new() };
    let outcome = database.eval(&arguments.query, &job, &mut |answer| table.take(answer).map_err(cannot_print));
    job.check().and(outcome)?;
    table.rule().and_then(|()| table.out.flush()).map_err(cannot_print)
}

struct Table<W> {
    out: W,
    widths: Vec<usize>,
}

impl<W: Write> Table<W> {
    fn take(&mut self, answer: Answer<'_>) -> io::Result<()> {
        match answer {
            Answer::Columns(columns) => {
                self.rule()?;
                self.widths = columns.iter().map(|(_, width)| WIDEST_COLUMN.min(*width)).collect();
                self.rule()?;
                self.line(columns.iter().map(|(name, _)| name.as_str()))?;
                self.rule()
            }
            Answer::Row(cells) => self.line(cells.iter().map(|cell| cell.as_deref().unwrap_or("(null)"))),
            Answer::Updated(rows) => {
                log::info!(target: "tool.EvalSqlTool", "{rows} row(s) updated.");
                Ok(())
            }
        }
    }

    fn rule(&mut self) -> io::Result<()> {
        match self.widths.iter().map(|width| width + 3).sum::<usize>() {
            0 => Ok(()),
            length => writeln!(self.out, "{}", "-".repeat(length + 1)),
        }
    }

    /// Values are padded but never cut, and the line ends with a space.
    fn line<'a>(&mut self, cells: impl Iterator<Item = &'a str>) -> io::Result<()> {
        cells.zip(&self.widths).try_for_each(|(cell, width)| write!(self.out, "| {cell:width$} "))?;
        writeln!(self.out, "| ")
    }
}
