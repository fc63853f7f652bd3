//! The `ladle` command: it turns Sqoop's command line into a job's spec, and the job's events into text.

mod arguments;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod grammar;
mod invocation;
mod saved_jobs;
mod secrets;
mod signals;
mod specs;
mod terminal;
mod token_file;
mod tools;
mod unused_flags;

use std::process::ExitCode;

use arguments::{Cli, JobTool, Tool};
use clap::Parser;
use grammar::CommandLine;
use invocation::Invocation;
use ladle_core::{Error, Result, catch_panic};
use ladle_jobs::Site;
use saved_jobs::SavedJob;

/// The logger and the words by which Sqoop reports a tool's failure.
type FailureLine = Option<(&'static str, &'static str)>;

pub fn main() -> ExitCode {
    terminal::start_logging();
    ladle_core::Setting::choose_wording(terminal::flag_for);
    let mut failure_line = None;
    // Each panic is caught and reported as an error; --verbose adds where it was.
    std::panic::set_hook(Box::new(|panic| log::debug!("{panic}")));
    let outcome = catch_panic(|| run(read_line()?, None, &mut failure_line))
        .unwrap_or_else(|message| Err(Error::internal(message)));
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    terminal::report_failure(&error, failure_line);
    ExitCode::from(terminal::exit_code(&error))
}

fn read_line() -> Result<CommandLine> {
    let words =
        std::env::args_os().map(|word| word.into_string().map_err(|_| Error::usage("an argument is not valid UTF-8")));
    grammar::read(words.collect::<Result<_>>()?)
}

fn run(mut line: CommandLine, saved: Option<SavedJob>, failure_line: &mut FailureLine) -> Result<()> {
    let site = if line.wants_help() { Site::default() } else { Site::from_environment()? };
    let invocation = &Invocation::new(&mut line, site, saved)?;
    let tool = Cli::try_parse_from(line.for_clap()).unwrap_or_else(|problem| problem.exit()).tool;
    // A saved job may name a file of its own, which is known once the job has been opened.
    if !matches!(tool, Tool::SavedJobs(_)) {
        token_file::restart_if_needed(&line, invocation.site.properties())?;
    }
    *failure_line = match tool {
        Tool::Run(JobTool::Import(_) | JobTool::ImportAllTables(_)) => Some(("tool.ImportTool", "Import failed")),
        Tool::Run(JobTool::Export(_)) => Some(("tool.ExportTool", "Export job failed! Error during export")),
        _ => None,
    };
    match &tool {
        Tool::SavedJobs(job) => tools::job(job, &line)?.map_or(Ok(()), |(line, saved)| run(line, saved, failure_line)),
        Tool::Eval(eval) => tools::eval(eval, invocation),
        Tool::ListTables(connection) => tools::list(connection, invocation, |database, job| database.tables(job)),
        Tool::ListDatabases(connection) => tools::list(connection, invocation, |database, job| database.databases(job)),
        Tool::Scheduler(scheduler) => ladle_jobs::serve_as_scheduler(scheduler.bind, &scheduler.key.path()?),
        Tool::Executor(executor) => ladle_jobs::serve_as_executor(executor.options()?, invocation.site.clone()),
        Tool::Completions { shell } => tools::completions(*shell),
        Tool::Man { dir } => tools::man(dir),
        Tool::Version => tools::version(invocation),
        Tool::Run(tool) => tools::run_job(tool, invocation),
    }
}
