//! Ballista's executor, secured by the cluster's key. It polls the scheduler for tasks, and serves their replies.

use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs, UdpSocket};
use std::path::PathBuf;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use arrow_flight::flight_service_server::FlightServiceServer;
use ballista_core::serde::protobuf::ExecutorStoppedParams;
use ballista_core::serde::{BallistaCodec, BallistaLogicalExtensionCodec};
use ballista_core::utils::default_config_producer;
use ballista_executor::execution_loop::poll_loop;
use ballista_executor::executor::Executor;
use ballista_executor::executor_process::{ExecutorProcessConfig, structure_executor_metadata};
use ballista_executor::flight_service::BallistaFlightService;
use ballista_executor::health::ExecutorHealth;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use ladle_core::{Error, ErrorKind, Result, ResultExt};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tonic::service::Routes;

use crate::connection::{Scheduler, connect, listen};
use crate::plan::Codec;
use crate::worker::Worker;
use crate::{Key, MOST_MESSAGE_BYTES, Perform, new_runtime};

const POLL: Duration = Duration::from_millis(25);
const RETRY: Duration = Duration::from_millis(500);

pub struct ExecutorSettings {
    /// As `host:port`.
    pub scheduler: String,
    pub key: PathBuf,
    /// Clients fetch replies from here.
    pub address: SocketAddr,
    /// The host name by which clients reach this machine, if it differs from `address`.
    pub external_host: Option<String>,
    /// How many tasks it does at a time.
    pub tasks: usize,
}

/// Runs until the process is stopped. If the scheduler goes away, the executor waits for a new one at the same address.
pub fn serve_as_executor(settings: ExecutorSettings, perform: Perform) -> Result<()> {
    // A scheduler started at the same time may not have created the key yet. It listens only once it has.
    if !settings.key.exists() {
        log::info!("Waiting for the scheduler, or for its key at {}.", settings.key.display());
        while !settings.key.exists() && std::net::TcpStream::connect(&settings.scheduler).is_err() {
            std::thread::sleep(RETRY);
        }
    }
    let key = Key::read(&settings.key)?;
    let replies = tempfile::tempdir().or_fail(ErrorKind::Storage, "cannot create a temporary directory")?;
    let directory = replies.path().to_string_lossy().into_owned();
    let service = FlightServiceServer::new(BallistaFlightService::new(directory.clone()));
    let runtime = new_runtime()?;
    let outcome = runtime.block_on(async {
        let server = listen(settings.address, &key, Routes::new(service))?;
        let mut terminate = signal(SignalKind::terminate()).map_err(Error::internal)?;
        let mut registered = None;
        let work = async {
            loop {
                let scheduler = await_scheduler(&settings.scheduler, &key).await?;
                let executor = new_executor(&settings, &directory)?;
                registered = Some((scheduler.clone(), executor.metadata.id.clone()));
                work_for(scheduler, executor, perform.clone()).await?;
                sleep(RETRY).await;
            }
        };
        let outcome = tokio::select! {
            failed = server => failed,
            failed = work => failed,
            _ = terminate.recv() => Ok(()),
            _ = tokio::signal::ctrl_c() => Ok(()),
        };
        // Telling the scheduler lets it reassign this executor's tasks at once, without waiting for a timeout.
        if let Some((mut scheduler, executor_id)) = registered {
            let farewell = ExecutorStoppedParams { executor_id, reason: "it was stopped".into() };
            let _ = timeout(RETRY, scheduler.executor_stopped(farewell)).await;
        }
        outcome
    });
    runtime.shutdown_background();
    outcome
}

async fn await_scheduler(address: &str, key: &Key) -> Result<Scheduler> {
    let mut is_first = true;
    loop {
        match connect(address, key).await.map_err(|error| error.context(format!("the cluster at df://{address}"))) {
            Err(error) if error.kind() == ErrorKind::Connection && is_first => log::warn!("Waiting for {error}"),
            Err(error) if error.kind() == ErrorKind::Connection => {}
            outcome => return outcome.map(|scheduler| scheduler.max_decoding_message_size(MOST_MESSAGE_BYTES)),
        }
        is_first = false;
        sleep(RETRY).await;
    }
}

/// Makes an executor with a new id.
fn new_executor(settings: &ExecutorSettings, directory: &str) -> Result<Executor> {
    let host = match &settings.external_host {
        Some(host) => host.clone(),
        None => own_host(settings).or_fail(
            ErrorKind::Usage,
            format!("cannot find this machine's {}", ladle_core::Setting("external_host")),
        )?,
    };
    let config =
        ExecutorProcessConfig { external_host: Some(host), port: settings.address.port(), ..Default::default() };
    Ok(Executor::new_basic(
        structure_executor_metadata(&Arc::new(config), settings.tasks as u32),
        directory,
        Arc::new(|_| Ok(Arc::default())),
        Arc::new(default_config_producer),
        settings.tasks,
    ))
}

/// This executor's listening address or, if it listens on all interfaces, the address that routes to the scheduler.
fn own_host(settings: &ExecutorSettings) -> std::io::Result<String> {
    let mut address = settings.address.ip();
    if address.is_unspecified() {
        // Connecting a datagram socket only looks the route up.
        let any = if address.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
        let socket = UdpSocket::bind(SocketAddr::new(any, 0))?;
        socket.connect(&settings.scheduler.to_socket_addrs()?.collect::<Vec<_>>()[..])?;
        address = socket.local_addr()?.ip().to_canonical();
    }
    Ok(if address.is_ipv6() { format!("[{address}]") } else { address.to_string() })
}

/// Polls for tasks and runs them, until a poll fails. The failed poll may have carried a task or its outcome, which
/// Ballista never resends. So the caller drops this executor's id, and the scheduler reassigns its tasks when the id
/// times out.
async fn work_for(scheduler: Scheduler, executor: Executor, perform: Perform) -> Result<()> {
    let worker = Worker { perform, scheduler: scheduler.clone() };
    let codec: BallistaCodec<LogicalPlanNode, PhysicalPlanNode> = BallistaCodec::new(
        Arc::new(BallistaLogicalExtensionCodec::default()),
        Arc::new(Codec { worker: Some(worker), ..Codec::default() }),
    );
    let (health, wake) = (ExecutorHealth::new(), Arc::new(Notify::new()));
    health.mark_heartbeat_ok();
    let mut work = pin!(poll_loop(scheduler, Arc::new(executor), codec, Some(wake.clone()), None, health.clone()));
    while health.is_ready() {
        wake.notify_one();
        if let Ok(ended) = timeout(POLL, &mut work).await {
            return ended.map_err(Error::internal);
        }
    }
    Ok(())
}
