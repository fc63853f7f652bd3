//! `eval`: one statement in the database, with its rows in Sqoop's box.

use ladle_core::{Error, Result};
use ladle_databases::database::Answer;

use crate::arguments::Eval;
use crate::invocation::Invocation;
use crate::signals::cancellable_job;
use crate::terminal::Grid;

const WIDEST_COLUMN: usize = 20;

pub fn eval(arguments: &Eval, invocation: &Invocation) -> Result<()> {
    if arguments.query.trim().is_empty() {
        return Err(Error::usage("--query is empty"));
    }
    let (database, job) = (super::database(&arguments.connection, invocation)?, cancellable_job()?);
    let mut grid = Grid::new();
    let outcome = database.eval(&arguments.query, &job, &mut |answer| match answer {
        Answer::Columns(columns) => {
            grid.start(columns.iter().map(|(name, width)| (name.as_str(), WIDEST_COLUMN.min(*width))))
        }
        Answer::Row(cells) => grid.row(cells.iter().map(Option::as_deref)),
        Answer::Updated(rows) => {
            log::info!(target: "tool.EvalSqlTool", "{rows} row(s) updated.");
            Ok(())
        }
    });
    job.check().and(outcome)?;
    grid.finish()
}
