//! The tools: running each, and telling what came of it.

mod eval;
mod job;
mod manual;
mod run_job;

pub use eval::eval;
pub use job::job;
use ladle_core::{Job, Result};
use ladle_databases::database::Database;
pub use manual::{completions, man};
pub use run_job::run_job;

use crate::arguments::Connection;
use crate::invocation::Invocation;
use crate::signals::cancellable_job;
use crate::specs;
use crate::terminal::print_lines;

/// The release whose command line ladle follows.
const SQOOP_VERSION: &str = "1.4.7";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn list(
    connection: &Connection,
    invocation: &Invocation,
    names: fn(&Database, &Job) -> Result<Vec<String>>,
) -> Result<()> {
    print_lines(names(&database(connection, invocation)?, &cancellable_job()?)?)
}

/// Scripts that call `sqoop version` look for Sqoop's on the first line.
pub fn version(invocation: &Invocation) -> Result<()> {
    print_lines(match invocation.is_run_as_sqoop {
        true => [format!("Sqoop {SQOOP_VERSION}"), format!("provided by ladle {VERSION}")],
        false => [format!("ladle {VERSION}"), format!("with the command line of Sqoop {SQOOP_VERSION}")],
    })
}

fn database(flags: &Connection, invocation: &Invocation) -> Result<Database> {
    ladle_jobs::open_database(&specs::connection::database(flags, invocation)?, &invocation.site)
}

fn announce() {
    log::info!(target: "sqoop.Sqoop", "Running Sqoop version: {SQOOP_VERSION} (ladle {VERSION})");
}
