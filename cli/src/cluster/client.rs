//! The client's side: sharing a job out, waiting for its tasks, and the commit.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ladle_core::{Error, Job, Result, Split, conclude};
use ladle_databases::database::{Consistency, Database, ShareLedger};
use ladle_jobs::nightly::require_rows;
use ladle_lake::target::Planned;
use ladle_sql::Query;
use ladle_storage::WORKING_DIRECTORY;
use serde_json::Value;

use super::messages::{Failure, Output, Reply, Rows, Task, VERSION, outline};
use crate::arguments::{Address, Distribution, Operation, TableWriting};
use crate::secrets;
use crate::settings::Settings;

const MOST_SUBMISSIONS: usize = 3;
/// They mean something only where the command was typed.
const OWN_FLAGS: [&str; 6] =
    ["--cluster", "--cluster-key", "--report", "--verbose", "--commit-each-task", "--num-mappers"];

pub struct Cluster<'a> {
    scheduler: &'a Address,
    key: PathBuf,
    settings: &'a Settings,
    operation: &'a Operation,
    /// For the executors.
    pub flags: Vec<String>,
    parts: usize,
}

/// The rows of each task.
pub struct Sharing {
    rows: Vec<Rows>,
    /// It keeps the snapshot that the tasks join.
    _held: Option<Box<dyn std::any::Any>>,
}

impl Sharing {
    /// One task, for this reason.
    pub fn whole(reason: &str) -> Self {
        log::info!("The job is one task, since {reason}.");
        Self { rows: vec![Rows::All], _held: None }
    }
}

impl<'a> Cluster<'a> {
    /// `None` if the job is to run here.
    pub fn of(
        distribution: &'a Distribution,
        operation: &'a Operation,
        parts: usize,
        settings: &'a Settings,
    ) -> Result<Option<Self>> {
        let Some(scheduler) = &distribution.cluster else { return Ok(None) };
        let mut flags = secrets::for_executors(&settings.words)?;
        flags.retain(|word| !OWN_FLAGS.contains(&word.split('=').next().unwrap_or_default()));
        // Paths mean there what they mean here.
        for word in &mut flags {
            if let Some((flag @ ("--conf" | "--connection-param-file"), path)) = word.split_once('=') {
                *word = format!("{flag}={}", std::path::absolute(path).map_err(Error::internal)?.display());
            }
        }
        flags.push(format!("--D={WORKING_DIRECTORY}={}", settings.locate(".")?));
        flags.push(format!("--fs={}", settings.properties.get("fs.defaultFS").unwrap_or("file:///".into())));
        Ok(Some(Self { scheduler, key: distribution.key.path()?, settings, operation, flags, parts }))
    }

    pub fn share(
        &self,
        split: impl FnOnce(usize) -> Result<Option<Split>>,
        consistency: Consistency,
    ) -> Result<Sharing> {
        if self.parts == 1 {
            return Ok(Sharing::whole("one was asked for"));
        } else if self.operation.max_rows_per_second.is_some() {
            return Ok(Sharing::whole("--max-rows-per-second counts in one place"));
        }
        match split(self.parts)? {
            None => Ok(Sharing::whole("its source cannot be shared out")),
            Some(split) if split.shares.len() == 1 => Ok(Sharing::whole("its rows are one chunk")),
            Some(split) if !split.is_consistent && consistency == Consistency::Snapshot => Err(Error::usage(
                "this database cannot share one snapshot among executors; add --consistency none to read each task's \
                 rows as of its own moment, or -m 1",
            )),
            Some(split) => Ok(Sharing { rows: split.shares, _held: split.held }),
        }
    }

    pub fn share_query(&self, query: Query, consistency: Consistency, job: &Job) -> Result<Sharing> {
        let table = query.row_wise_table();
        // Its scans hold locks, which must not be held while the tasks wait for theirs.
        drop(query);
        match table {
            Some(table) => self.share(|shares| table.split(shares, job), consistency),
            None => Ok(Sharing::whole("its SQL joins, groups, orders, limits or reads the clock")),
        }
    }

    /// For a job whose own commit is safe to repeat. Returns its increment's mark.
    pub fn run_whole(&self, reason: &str, job: &Job) -> Result<Option<Value>> {
        Ok(self.run(&Sharing::whole(reason), Output::Own, job)?.pop().and_then(|reply| reply.mark))
    }

    pub fn write_files(&self, sharing: Sharing, target: &dyn Planned, job: &Job) -> Result<()> {
        let shares = target.in_shares(job)?;
        let replies =
            self.run(&sharing, Output::Share { folder: shares.folder().to_string(), outline: outline(target) }, job)?;
        require_rows(job.rows(), self.operation.min_rows)?;
        conclude(shares.gather(&replies.into_iter().map(|reply| reply.attempt).collect::<Vec<_>>())?, job)
    }

    /// `share` is asked only if the load can be shared out.
    pub fn load_table(
        &self,
        share: impl FnOnce() -> Result<Sharing>,
        database: &Database,
        writing: &TableWriting,
        job: &Job,
    ) -> Result<()> {
        if writing.commit_every.is_some() {
            return Err(Error::usage(
                "a task that is run again would repeat the rows of --commit-every; use --commit-each-task",
            ));
        }
        let needs_all_rows = [
            writing.max_errors.is_some(),
            writing.staging_table.is_some(),
            writing.update_key.is_some(),
            self.operation.validate,
            self.operation.min_rows > 0,
        ];
        let sharing = match needs_all_rows.contains(&true) {
            true => {
                drop(share);
                Sharing::whole("updates, staging and checks need all rows in one place")
            }
            false => share()?,
        };
        if sharing.rows.len() > 1 && !writing.commit_each_task {
            return Err(Error::usage(
                "executors cannot commit to a table all or nothing; add --commit-each-task to let each task commit its own rows, or -m 1",
            ));
        }
        ShareLedger::around(database, sharing.rows.len(), job, |run| {
            self.run(&sharing, Output::Table { run }, job).map(drop)
        })
    }

    /// The replies, in the tasks' order. Their counts are added to the job's.
    fn run(&self, sharing: &Sharing, output: Output, job: &Job) -> Result<Vec<Reply>> {
        let (Settings { tool, extras, saved, is_run_as_sqoop, .. }, count) = (self.settings, sharing.rows.len());
        let head = [if *is_run_as_sqoop { "sqoop" } else { "ladle" }.into(), tool.clone()];
        let tail = [format!("--num-mappers={}", if count == 1 { self.parts } else { 1 }), "--".into()];
        let words = [&head[..], &self.flags, &tail, &secrets::leave_out_of_extras(extras)?].concat();
        let task = |(index, rows): (usize, &Rows)| {
            let task = Task {
                version: VERSION.into(),
                words: words.clone(),
                saved: saved.clone(),
                index,
                count,
                rows: rows.clone(),
                output: output.clone(),
            };
            serde_json::to_string(&task).map_err(Error::internal)
        };
        let tasks = sharing.rows.iter().enumerate().map(task).collect::<Result<Vec<_>>>()?;
        log::info!("The job's {count} task(s) start as executors become free, and wait while there is none.");
        let replies = self.gather_replies(&tasks, job)?;
        for reply in &replies {
            job.add_rows(reply.rows as usize);
            job.add_bytes(reply.bytes as usize);
            let tallies =
                reply.tallies.iter().filter_map(|(what, column, count)| Some((what.parse().ok()?, column, count)));
            tallies.for_each(|(what, column, count)| job.tally(what, column, *count));
            if reply.rejects > 0 {
                log::warn!("{} bad record(s) were set aside in --reject-dir, with their reasons.", reply.rejects);
            }
        }
        Ok(replies)
    }

    /// A task whose reply was lost with its executor is submitted again.
    fn gather_replies(&self, tasks: &[String], job: &Job) -> Result<Vec<Reply>> {
        let mut replies = BTreeMap::new();
        for _ in 0..MOST_SUBMISSIONS {
            let open: Vec<String> = (0..tasks.len())
                .filter(|index| !replies.contains_key(index))
                .map(|index| tasks[index].clone())
                .collect();
            let texts = submit(self.scheduler, &self.key, &open, job)?
                .map_err(|text| match serde_json::from_str(&text) {
                    Ok(Failure { is_usage: true, message }) => Error::usage(message),
                    Ok(Failure { message, .. }) => Error::data(message),
                    Err(_) => Error::internal(text),
                })
                .map_err(|error| error.context("on an executor"))?;
            for text in texts {
                let reply: Reply = serde_json::from_str(&text).map_err(Error::internal)?;
                replies.insert(reply.index, reply);
            }
            if replies.keys().copied().eq(0..tasks.len()) {
                return Ok(replies.into_values().collect());
            }
        }
        Err(Error::storage(
            "the executors' replies cannot be fetched; this machine must reach them at their --external-host",
        ))
    }
}

#[cfg(feature = "cluster")]
fn submit(
    Address(host, port): &Address,
    key: &Path,
    tasks: &[String],
    job: &Job,
) -> Result<Result<Vec<String>, String>> {
    ladle_cluster::run_tasks(&format!("{host}:{port}"), &ladle_cluster::Key::read(key)?, tasks, job)
}

#[cfg(not(feature = "cluster"))]
fn submit(_: &Address, _: &Path, _: &[String], _: &Job) -> Result<Result<Vec<String>, String>> {
    Err(super::not_built())
}
