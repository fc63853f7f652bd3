//! The executor's side: a task runs its tool as usual, but for the rows that it reads and where they go.
#![cfg_attr(not(feature = "cluster"), allow(dead_code))]

use std::sync::{Mutex, OnceLock};

use clap::Parser;
use ladle_core::{Error, ErrorKind, Job, Result, digest, lock};
use ladle_databases::database::{Condition, Database, LastStatement, ReadOptions, Selection, ShareLedger};
use ladle_lake::files::{Dataset, Shares};
use ladle_lake::target::Planned;
use ladle_storage::Configuration;

use super::messages::{Failure, Output, Reply, Rows, Task, VERSION, outline};
use crate::arguments::{Cli, Executor, Scheduler, Tool};
use crate::settings::Settings;
use crate::{grammar, terminal, tools};

/// Those of the process, to which each task adds its own.
static PROPERTIES: OnceLock<Configuration> = OnceLock::new();

pub struct Assignment {
    task: Task,
    pub properties: Configuration,
    /// The name of the share that was written last.
    attempt: Mutex<String>,
    has_found_files: Mutex<bool>,
}

impl Assignment {
    pub fn narrow(&self, selection: &mut Selection, read: &mut ReadOptions) {
        if let Rows::Range { condition, snapshot } = &self.task.rows {
            (selection.condition, read.snapshot) = (Some(Condition::from_stored(condition)), snapshot.clone());
        }
    }

    /// Of files that the job names but does not read, all stay.
    pub fn files(&self, dataset: Dataset) -> Dataset {
        match &self.task.rows {
            Rows::Files { listing, .. } if *listing == digest(&dataset.listing()) => {
                *lock(&self.has_found_files) = true;
                dataset.share(self.task.index, self.task.count)
            }
            _ => dataset,
        }
    }

    /// Without this check, a task that sees other files than the client did would read them all.
    fn require_share(&self) -> Result<()> {
        if matches!(self.task.rows, Rows::Files { .. }) && !*lock(&self.has_found_files) {
            return Err(Error::storage(
                "an executor sees other files than the client did; they must be shared, and stay as they are",
            ));
        }
        Ok(())
    }

    /// Where the task's rows go, and whether that is only a share, which the client commits.
    pub fn redirect(&self, target: Box<dyn Planned>, settings: &Settings) -> Result<(Box<dyn Planned>, bool)> {
        self.require_share()?;
        let Output::Share { folder, outline: wanted } = &self.task.output else { return Ok((target, false)) };
        let folder = settings.locate(folder)?;
        let attempt = Shares::new_attempt(&folder)?;
        if outline(target.as_ref()) != *wanted {
            return Err(Error::data(
                "an executor would write other files than the client planned; the source's columns have changed, or the two have other settings",
            ));
        }
        lock(&self.attempt).clone_from(&attempt);
        Ok((target.as_share(folder.join(&attempt))?, true))
    }

    pub fn load_once(
        &self,
        database: &Database,
        job: &Job,
        load: impl FnOnce(LastStatement<'_>) -> Result<()>,
    ) -> Result<()> {
        self.require_share()?;
        let Output::Table { run } = self.task.output else { return Err(Error::internal("the task has no ledger")) };
        ShareLedger { database, run }.load_once(self.task.index, job, load)
    }
}

fn perform(text: &str, job: &Job) -> Result<String, String> {
    let failure = |error: Error| {
        terminal::report_failure(&error, None);
        let message = [error.to_string()]
            .into_iter()
            .chain(error.remedies().iter().map(terminal::advice))
            .collect::<Vec<_>>()
            .join(" ");
        serde_json::to_string(&Failure { is_usage: error.kind() == ErrorKind::Usage, message }).unwrap_or_default()
    };
    run_task(text, job).and_then(|reply| serde_json::to_string(&reply).map_err(Error::internal)).map_err(failure)
}

fn run_task(text: &str, job: &Job) -> Result<Reply> {
    let task = serde_json::from_str::<Task>(text).ok().filter(|task| task.version == VERSION);
    let task =
        task.ok_or_else(|| Error::usage(format!("an executor is of ladle {VERSION}, and the client must be too")))?;
    log::info!("Beginning task {} of {}.", task.index + 1, task.count);
    let (mut line, saved, index) = (grammar::read(task.words.clone())?, task.saved.clone(), task.index);
    let properties = PROPERTIES.get().cloned().unwrap_or_default();
    let assignment = Assignment { task, properties, attempt: Mutex::default(), has_found_files: Mutex::default() };
    let settings = Settings { saved, ..Settings::load(&mut line, Some(assignment))? };
    let mark = match Cli::try_parse_from(line.for_clap()).map(|cli| cli.tool) {
        Ok(Tool::Import(import)) => tools::import_share(&import, &settings, job)?,
        Ok(Tool::Export(export)) => tools::run_export(&export, &settings, job).map(|_| None)?,
        Ok(Tool::Sql(sql)) => tools::run_sql(&sql, &settings, job).map(|_| None)?,
        _ => return Err(Error::usage("an executor runs only import, export and sql")),
    };
    log::info!("Finished task {} with {} rows.", index + 1, job.rows());
    Ok(Reply {
        index,
        rows: job.rows(),
        bytes: job.bytes(),
        rejects: job.rejects().len(),
        tallies: job.tallies().into_iter().map(|((what, column), count)| (what.to_string(), column, count)).collect(),
        attempt: settings.assignment.iter().map(|assignment| lock(&assignment.attempt).clone()).collect(),
        mark,
    })
}

#[cfg(feature = "cluster")]
pub fn serve_as_scheduler(arguments: &Scheduler) -> Result<()> {
    let key = ladle_cluster::Key::read_or_create(&arguments.key.path()?)?;
    log::info!("Scheduling at df://{}.", arguments.bind);
    ladle_cluster::serve_as_scheduler(arguments.bind, &key)
}

#[cfg(feature = "cluster")]
pub fn serve_as_executor(arguments: &Executor, settings: &Settings) -> Result<()> {
    let Executor { cluster: crate::arguments::Address(host, port), bind, external_host, tasks, key } = arguments;
    let tasks = tasks.or(std::thread::available_parallelism().ok()).map_or(1, usize::from);
    PROPERTIES.get_or_init(|| settings.properties.clone());
    log::info!("Working for df://{host}:{port} at {bind}, on {tasks} task(s) at a time.");
    let own = ladle_cluster::ExecutorSettings {
        scheduler: format!("{host}:{port}"),
        key: key.path()?,
        address: *bind,
        external_host: external_host.clone(),
        tasks,
    };
    ladle_cluster::serve_as_executor(own, perform)
}

#[cfg(not(feature = "cluster"))]
pub fn serve_as_scheduler(_: &Scheduler) -> Result<()> {
    Err(super::not_built())
}

#[cfg(not(feature = "cluster"))]
pub fn serve_as_executor(_: &Executor, _: &Settings) -> Result<()> {
    Err(super::not_built())
}
