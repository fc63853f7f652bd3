//! Ballista's scheduler, secured by the cluster's key.

use std::net::SocketAddr;
use std::sync::Arc;

use ballista_core::config::TaskSchedulingPolicy;
use ballista_core::serde::protobuf::scheduler_grpc_server::SchedulerGrpcServer;
use ballista_scheduler::cluster::BallistaCluster;
use ballista_scheduler::config::SchedulerConfig;
use ballista_scheduler::scheduler_process::create_scheduler;
use datafusion_proto::protobuf::{LogicalPlanNode, PhysicalPlanNode};
use ladle_core::{Error, Result};
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;

use crate::connection::listen;
use crate::plan::Codec;
use crate::presence::Clients;
use crate::{Key, MOST_MESSAGE_BYTES, new_runtime};

/// An executor that is silent this long counts as lost. Ballista's default of three minutes would stall a job, whereas
/// giving up too early only repeats some work.
const SILENCE_SECONDS: u64 = 15;
const SILENCE_CHECK_SECONDS: u64 = 2;

/// Runs until the process is stopped.
pub fn serve_as_scheduler(address: SocketAddr, key: &Key) -> Result<()> {
    let config = SchedulerConfig {
        bind_host: address.ip().to_string(),
        bind_port: address.port(),
        external_host: address.ip().to_string(),
        // Executors pull their tasks, because the port on which Ballista would push them cannot be secured by the key.
        scheduling_policy: TaskSchedulingPolicy::PullStaged,
        override_create_grpc_client_endpoint: Some(Arc::new(|_| Err("executors take no calls".into()))),
        executor_timeout_seconds: SILENCE_SECONDS,
        executor_termination_grace_period: 0,
        no_executors_grace_period_seconds: SILENCE_SECONDS,
        expire_dead_executor_interval_seconds: SILENCE_CHECK_SECONDS,
        override_physical_codec: Some(Arc::new(Codec::default())),
        ..SchedulerConfig::default()
    };
    new_runtime()?.block_on(async {
        let cluster = BallistaCluster::new_from_config(&config).await.map_err(Error::internal)?;
        let scheduler = create_scheduler::<LogicalPlanNode, PhysicalPlanNode>(cluster, Arc::new(config)).await;
        let service =
            SchedulerGrpcServer::new(scheduler.map_err(Error::internal)?).max_decoding_message_size(MOST_MESSAGE_BYTES);
        listen(address, key, Routes::new(InterceptedService::new(service, Clients::default())))?.await
    })
}
