//! Ballista's own scheduler and executor, with ladle's step in their plans. Each runs until it is stopped.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_executor::executor_process::{ExecutorProcessConfig, start_executor_process};
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::{SchedulerConfig, TaskDistributionPolicy};
use ballista_scheduler::scheduler_process::start_server;
use ladle_engine::{Error, ErrorKind, Result, ResultExt};

use crate::plan::{Codec, Worker};
use crate::{Perform, new_runtime};

const HEARTBEAT_SECONDS: u64 = 2;
/// Ballista's three minutes would hold a job up that long. A wrong guess costs only the work that is done twice.
const SILENCE_SECONDS: u64 = 15;

pub fn serve_as_scheduler(address: SocketAddr) -> Result<()> {
    let config = SchedulerConfig {
        bind_host: address.ip().to_string(),
        bind_port: address.port(),
        external_host: address.ip().to_string(),
        task_distribution: TaskDistributionPolicy::RoundRobin,
        executor_timeout_seconds: SILENCE_SECONDS,
        no_executors_grace_period_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: HEARTBEAT_SECONDS,
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    };
    let serve =
        async { start_server(BallistaCluster::new_from_config(&config).await?, address, Arc::new(config)).await };
    new_runtime()?.block_on(serve).or_fail(ErrorKind::Connection, format!("cannot serve at {address}"))
}

pub struct ExecutorSettings {
    pub scheduler: (String, u16),
    /// Clients fetch replies from this port, and the scheduler sends tasks to the next.
    pub address: SocketAddr,
    /// The name by which both reach this machine, if not that address.
    pub external_host: Option<String>,
    /// How many tasks it does at a time.
    pub tasks: usize,
}

pub fn serve_as_executor(settings: ExecutorSettings, perform: Perform) -> Result<()> {
    let ExecutorSettings { scheduler: (scheduler_host, scheduler_port), address, external_host, tasks } = settings;
    let replies = tempfile::tempdir().or_fail(ErrorKind::Storage, "cannot create a temporary directory")?;
    let worker = Worker { perform, scheduler: format!("{scheduler_host}:{scheduler_port}") };
    let config = ExecutorProcessConfig {
        bind_host: address.ip().to_string(),
        external_host: external_host.or((!address.ip().is_unspecified()).then(|| address.ip().to_string())),
        port: address.port(),
        grpc_port: address.port().checked_add(1).ok_or_else(|| Error::usage("an executor needs the next port too"))?,
        scheduler_host,
        scheduler_port,
        scheduler_connect_timeout_seconds: 60,
        vcores: tasks,
        work_dir: Some(replies.path().to_string_lossy().into()),
        executor_heartbeat_interval_seconds: HEARTBEAT_SECONDS,
        override_physical_codec: Some(Arc::new(Codec { worker: Some(worker), ..Codec::default() })),
        ..ExecutorProcessConfig::default()
    };
    new_runtime()?
        .block_on(start_executor_process(Arc::new(config)))
        .or_fail(ErrorKind::Connection, format!("cannot serve at {address}"))
}
