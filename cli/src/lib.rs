//! The `ladle` command: Sqoop's command line in, a checked job out.

mod arguments;
mod cluster;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grammar;
mod jobs;
mod secrets;
mod settings;
mod signals;
mod terminal;
mod token_file;
mod tools;

use std::process::ExitCode;

use arguments::{Cli, Tool};
use clap::Parser;
use grammar::CommandLine;
use jobs::SavedJob;
use ladle_core::{Error, ErrorKind, Result, catch_panic};
use settings::Settings;

/// The logger and the words by which Sqoop reports a tool's failure.
type FailureLine = Option<(&'static str, &'static str)>;

pub fn main() -> ExitCode {
    terminal::start_logging();
    ladle_core::Setting::choose_wording(|setting| format!("--{}", setting.0.replace('_', "-")));
    let mut failure_line = None;
    // Each panic is caught and reported as an error; --verbose adds where it was.
    std::panic::set_hook(Box::new(|panic| log::debug!("{panic}")));
    let outcome = catch_panic(|| run(read_line()?, None, &mut failure_line))
        .unwrap_or_else(|message| Err(Error::internal(message)));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::report_failure(&error, failure_line);
    ExitCode::from(exit_code(&error))
}

fn exit_code(error: &Error) -> u8 {
    match error.kind() {
        ErrorKind::Usage => 2,
        ErrorKind::Cancelled => signals::exit_code(),
        _ => 1,
    }
}

fn read_line() -> Result<CommandLine> {
    let words =
        std::env::args_os().map(|word| word.into_string().map_err(|_| Error::usage("an argument is not valid UTF-8")));
    grammar::read(words.collect::<Result<_>>()?)
}

fn run(mut line: CommandLine, saved: Option<SavedJob>, failure_line: &mut FailureLine) -> Result<()> {
    let settings = Settings { saved, ..Settings::load(&mut line, None)? };
    let tool = Cli::try_parse_from(line.for_clap()).unwrap_or_else(|problem| problem.exit()).tool;
    // A saved job may name a file of its own, which is known once the job has been opened.
    if !matches!(tool, Tool::Job(_)) {
        token_file::restart_if_needed(&line, &settings.properties)?;
    }
    *failure_line = match tool {
        Tool::Import(_) | Tool::ImportAllTables(_) => Some(("tool.ImportTool", "Import failed")),
        Tool::Export(_) => Some(("tool.ExportTool", "Export job failed! Error during export")),
        _ => None,
    };
    match tool {
        Tool::Import(import) => tools::import(&import, &settings),
        Tool::ImportAllTables(all) => tools::import_all_tables(&all, &settings),
        Tool::Export(export) => tools::export(&export, &settings),
        Tool::Sql(sql) => tools::sql(&sql, &settings),
        Tool::Merge(merge) => tools::merge(&merge, &settings),
        Tool::Verify(verify) => tools::verify(&verify, &settings),
        Tool::Job(job) => tools::job(&job, &line)?.map_or(Ok(()), |(line, saved)| run(line, saved, failure_line)),
        Tool::CreateHiveTable(create) => tools::create_hive_table(&create, &settings),
        Tool::Eval(eval) => tools::eval(&eval, &settings),
        Tool::ListTables(connection) => tools::list(&connection, &settings, |database, job| database.tables(job)),
        Tool::ListDatabases(connection) => tools::list(&connection, &settings, |database, job| database.databases(job)),
        Tool::Scheduler(scheduler) => cluster::serve_as_scheduler(&scheduler),
        Tool::Executor(executor) => cluster::serve_as_executor(&executor, &settings),
        Tool::Completions { shell } => tools::completions(shell),
        Tool::Man { dir } => tools::man(&dir),
        Tool::Version => tools::version(&settings),
    }
}
