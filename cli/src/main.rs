//! The `ladle` command: Sqoop's command line in, a checked job out.

mod arguments;
mod grammar;
mod settings;
mod signals;
mod terminal;
mod tools;

use std::process::ExitCode;

use clap::Parser;
use ladle_engine::{Error, ErrorKind, Result, catch_panic};

use arguments::{Cli, Tool};
use settings::Settings;

fn main() -> ExitCode {
    terminal::start_logging();
    let mut failure_line = None;
    // Each panic is caught and reported as an error; --verbose adds where it was.
    std::panic::set_hook(Box::new(|panic| log::debug!("{panic}")));
    let outcome = catch_panic(|| run(&mut failure_line)).unwrap_or_else(|message| Err(Error::internal(message)));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::report_failure(&error, failure_line);
    ExitCode::from(match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Cancelled => signals::exit_code(),
        _ => 1,
    })
}

/// Sets `failure_line` to the logger and words by which Sqoop reports the tool's failure.
fn run(failure_line: &mut Option<(&'static str, &'static str)>) -> Result<()> {
    let words =
        std::env::args_os().map(|word| word.into_string().map_err(|_| Error::usage("an argument is not valid UTF-8")));
    let mut line = grammar::read(words.collect::<Result<_>>()?)?;
    let settings = Settings::load(&mut line)?;
    match Cli::try_parse_from(line.for_clap()).unwrap_or_else(|problem| problem.exit()).tool {
        Tool::Import(import) => {
            *failure_line = Some(("tool.ImportTool", "Import failed"));
            tools::import(&import, &settings)
        }
        Tool::Export(export) => {
            *failure_line = Some(("tool.ExportTool", "Export job failed! Error during export"));
            tools::export(&export, &settings)
        }
        Tool::Sql(sql) => tools::sql(&sql, &settings),
        Tool::CreateHiveTable(create) => tools::create_hive_table(&create, &settings),
        Tool::Eval(eval) => tools::eval(&eval, &settings),
        Tool::ListTables(connection) => tools::list(&connection, &settings, |database, job| database.tables(job)),
        Tool::ListDatabases(connection) => tools::list(&connection, &settings, |database, job| database.databases(job)),
        Tool::Version => tools::version(&settings),
    }
}
