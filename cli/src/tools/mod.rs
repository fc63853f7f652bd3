//! Each tool turns its arguments into a checked job, runs it and reports.

mod all_tables;
mod create_hive_table;
mod deliver;
mod destination;
mod directory;
mod eval;
mod export;
mod hbase;
mod import;
mod increments;
mod job;
mod manual;
mod merge;
mod query;
mod reading;
mod resume;
mod sql;
mod sql_flags;
mod sql_sources;
mod table;
mod verify;

pub use all_tables::import_all_tables;
pub use create_hive_table::create_hive_table;
pub use eval::eval;
pub use export::{export, run_export};
pub use import::{import, import_share};
pub use job::job;
use ladle_core::{Job, Result};
use ladle_databases::database::Database;
pub use manual::{completions, man};
pub use merge::merge;
pub use sql::{run_sql, sql};
pub use verify::verify;

use crate::arguments::Connection;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::print_lines;

/// The release whose command line ladle follows.
const SQOOP_VERSION: &str = "1.4.7";
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub fn list(
    connection: &Connection,
    settings: &Settings,
    names: fn(&Database, &Job) -> Result<Vec<String>>,
) -> Result<()> {
    print_lines(names(&connection.database(settings)?, &cancellable_job()?)?)
}

/// Scripts that call `sqoop version` look for Sqoop's on the first line.
pub fn version(settings: &Settings) -> Result<()> {
    print_lines(match settings.is_run_as_sqoop {
        true => [format!("Sqoop {SQOOP_VERSION}"), format!("provided by ladle {VERSION}")],
        false => [format!("ladle {VERSION}"), format!("with the command line of Sqoop {SQOOP_VERSION}")],
    })
}

fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

fn announce() {
    log::info!(target: "sqoop.Sqoop", "Running Sqoop version: {SQOOP_VERSION} (ladle {VERSION})");
}
