//! A cluster's two processes. An executor runs each task as any job is run, but for its share of the rows.
#![cfg_attr(not(feature = "cluster"), allow(dead_code, unused_variables))]

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use ladle_core::{Error, ErrorKind, Job, Result};

use crate::assignment::Assignment;
use crate::cluster::{Failure, Reply, Task, VERSION};
use crate::runners::run_assigned;
use crate::site::{Override, Site};

pub struct ExecutorOptions {
    /// `host:port`.
    pub scheduler: String,
    /// The file of the cluster's key.
    pub key: PathBuf,
    /// Where to listen for clients, which fetch their tasks' replies.
    pub bind: SocketAddr,
    /// The name by which clients reach this machine, if not that of `bind`.
    pub external_host: Option<String>,
    /// How many tasks to run at a time.
    pub tasks: usize,
}

/// Runs a cluster's scheduler until the process is told to end. It makes the key if the file is missing.
pub fn serve_as_scheduler(bind: SocketAddr, key: &Path) -> Result<()> {
    cfg_select! {
        feature = "cluster" => {
            let key = ladle_cluster::Key::read_or_create(key)?;
            log::info!("Scheduling at df://{bind}.");
            ladle_cluster::serve_as_scheduler(bind, &key)
        }
        _ => { Err(crate::cluster::not_built()) }
    }
}

/// Runs one of a cluster's executors until the process is told to end. Each task adds its own properties to the site's.
pub fn serve_as_executor(options: ExecutorOptions, site: Site) -> Result<()> {
    cfg_select! {
        feature = "cluster" => {
            let ExecutorOptions { scheduler, key, bind, external_host, tasks } = options;
            log::info!("Working for df://{scheduler} at {bind}, on {tasks} task(s) at a time.");
            let own = ladle_cluster::ExecutorSettings { scheduler, key, address: bind, external_host, tasks };
            ladle_cluster::serve_as_executor(own, std::sync::Arc::new(move |task, job| perform(task, &site, job)))
        }
        _ => { Err(crate::cluster::not_built()) }
    }
}

fn perform(text: &str, site: &Site, job: &Job) -> Result<String, String> {
    let failure = |error: Error| {
        log::error!("{error}");
        let (is_usage, remedies) = (error.kind() == ErrorKind::Usage, error.remedies().to_vec());
        serde_json::to_string(&Failure { is_usage, message: error.to_string(), remedies }).unwrap_or_default()
    };
    let reply = run_task(text, site.clone(), job);
    reply.and_then(|reply| serde_json::to_string(&reply).map_err(Error::internal)).map_err(failure)
}

fn run_task(text: &str, mut site: Site, job: &Job) -> Result<Reply> {
    let task = serde_json::from_str::<Task>(text).ok().filter(|task| task.version == VERSION);
    let Task { spec, overrides, index, count, rows, ticket, .. } = task.ok_or_else(|| {
        Error::usage(format!("an executor is of ladle {VERSION}, and the client must be the same build"))
    })?;
    log::info!("Beginning task {} of {count}.", index + 1);
    for own in overrides {
        match own {
            Override::File(file) => site.load(&file)?,
            Override::Property(key, value) => site.set(&key, &value),
        }
    }
    let assignment = Assignment::new(rows, ticket);
    let outcome = run_assigned(&spec, &site, job, &(), &assignment)?;
    log::info!("Finished task {} with {} rows.", index + 1, outcome.rows);
    Ok(Reply {
        index,
        rows: outcome.rows,
        bytes: outcome.bytes,
        rejects: job.rejects().len(),
        tallies: job.tallies().into_iter().map(|((what, column), count)| (what, column, count)).collect(),
        receipt: assignment.receipt(),
        checkpoint: outcome.checkpoint,
    })
}
