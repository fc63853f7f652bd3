//! Submits a job and waits for its replies. Ballista's own client is not used, since it cannot cancel a job.

use std::sync::Arc;
use std::time::Duration;

use ballista_core::client::BallistaClient;
use ballista_core::config::{BALLISTA_ADAPTIVE_PLANNER_ENABLED, BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK};
use ballista_core::extension::BallistaConfigGrpcEndpoint;
use ballista_core::ids::new_instance_id;
use ballista_core::serde::protobuf::execute_query_params::Query;
use ballista_core::serde::protobuf::job_status::Status;
use ballista_core::serde::protobuf::{
    CancelJobParams, ExecuteQueryParams, GetJobStatusParams, KeyValuePair, PartitionLocation, execute_query_result,
};
use datafusion_proto::physical_plan::AsExecutionPlan;
use datafusion_proto::protobuf::PhysicalPlanNode;
use futures::TryStreamExt;
use ladle_core::{Error, ErrorKind, Job, Result, ResultExt};

use crate::connection::connect;
use crate::plan::{Codec, own_error, plan_of, text_of};
use crate::presence::from_client;
use crate::{Key, MOST_MESSAGE_BYTES};

const POLL: Duration = Duration::from_millis(20);

/// Runs the tasks on the cluster at `host:port`. A task may run more than once. The inner result is either the error of
/// a task that failed, or the replies in any order. A reply is missing if its executor was lost before it was fetched.
pub fn run_tasks(scheduler: &str, key: &Key, tasks: &[String], job: &Job) -> Result<Result<Vec<String>, String>> {
    let runtime = crate::new_runtime()?;
    let outcome = runtime.block_on(submit(scheduler, key, tasks, job));
    outcome.map_err(|error| error.context(format!("the cluster at df://{scheduler}")))
}

fn request(session: &str, tasks: &[String]) -> Result<tonic::Request<ExecuteQueryParams>> {
    let mut plan = Vec::new();
    let encoded =
        plan_of(session, tasks).and_then(|plan| PhysicalPlanNode::try_from_physical_plan(plan, &Codec::default()));
    encoded.and_then(|encoded| encoded.try_encode(&mut plan)).map_err(Error::internal)?;
    let settings = [(BALLISTA_ADAPTIVE_PLANNER_ENABLED, "false"), (BALLISTA_SCHEDULER_MAX_PARTITIONS_PER_TASK, "1")];
    let settings = settings.map(|(key, value)| KeyValuePair { key: key.into(), value: Some(value.into()) }).into();
    let query = Some(Query::PhysicalPlan(plan));
    let mut request =
        from_client(session, ExecuteQueryParams { query, settings, session_id: "ladle".into(), ..Default::default() });
    ballista_core::version::insert_version_header(request.metadata_mut());
    Ok(request)
}

fn lost(status: tonic::Status) -> Error {
    Error::new(ErrorKind::Connection, format!("its scheduler failed: {}", status.message()))
}

async fn submit(address: &str, key: &Key, tasks: &[String], job: &Job) -> Result<Result<Vec<String>, String>> {
    let (mut scheduler, session) = (connect(address, key).await?, new_instance_id());
    let job_id = match scheduler.execute_query(request(&session, tasks)?).await.map_err(lost)?.into_inner().result {
        Some(execute_query_result::Result::Success(accepted)) => accepted.job_id,
        _ => return Err(Error::usage("its scheduler does not take ladle's jobs; start it as `ladle scheduler`")),
    };
    log::info!(target: "mapreduce.Job", "Running job: {job_id}");
    while job.check().is_ok() {
        let question = from_client(&session, GetJobStatusParams { job_id: job_id.clone() });
        let answer = scheduler.get_job_status(question).await.map_err(lost)?.into_inner();
        match answer.status.and_then(|status| status.status) {
            Some(Status::Successful(done)) => {
                let replies =
                    futures::future::join_all(done.partition_location.into_iter().map(|place| reply(place, key))).await;
                return Ok(Ok(replies
                    .into_iter()
                    .flat_map(|reply| reply.inspect_err(|error| log::warn!("A reply is lost: {error}")))
                    .collect()));
            }
            Some(Status::Failed(failed)) => {
                return own_error(&failed.error).map(Err).ok_or(Error::new(ErrorKind::Connection, failed.error));
            }
            _ => tokio::time::sleep(POLL).await,
        }
    }
    scheduler.cancel_job(CancelJobParams { job_id }).await.map_err(lost)?;
    job.check().map(|()| Ok(Vec::new()))
}

/// A reply stays on its executor until it is fetched.
async fn reply(place: PartitionLocation, key: &Key) -> Result<String> {
    let layout = place.layout();
    let (executor, partition) =
        place.executor_meta.zip(place.partition_id).ok_or_else(|| Error::internal("a reply has no place"))?;
    let tls = key.for_client();
    let locked = BallistaConfigGrpcEndpoint::new(Arc::new(move |endpoint| Ok(endpoint.tls_config(tls.clone())?)));
    let fetch = async {
        let mut client = BallistaClient::try_new(
            &executor.host,
            executor.port as u16,
            MOST_MESSAGE_BYTES,
            true,
            Some(Arc::new(locked)),
            1,
            500,
            0,
            0,
        )
        .await?;
        let batches = client.fetch_partition(&executor.id, &partition.into(), place.file_id, layout, true).await?;
        ballista_core::error::Result::Ok(batches.map_ok(|batch| text_of(&batch)).try_collect().await?)
    };
    fetch
        .await
        .or_fail(ErrorKind::Connection, format!("cannot reach the executor at {}:{}", executor.host, executor.port))
}
