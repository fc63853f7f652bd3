//! Runs one task in an executor, and cancels it once its result is no longer wanted.

use std::time::Duration;

use ballista_core::serde::protobuf::GetJobStatusParams;
use ballista_core::serde::protobuf::job_status::Status;
use ladle_core::{Job, catch_panic};

use crate::Perform;
use crate::connection::Scheduler;
use crate::presence::from_task;

const POLL: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Worker {
    pub perform: Perform,
    pub scheduler: Scheduler,
}

/// DataFusion requires `Debug` of everything in a plan.
impl std::fmt::Debug for Worker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Worker")
    }
}

impl Worker {
    /// Runs a task while polling the scheduler, because Ballista does not stop the running tasks of a job that has
    /// ended.
    pub async fn perform(mut self, task: String, job_id: String, session: String) -> Result<String, String> {
        if !self.is_wanted(&job_id, &session).await {
            return Err("the task's job has ended".into());
        }
        let (running, (sender, mut reply)) = (CancelOnDrop(Job::default()), tokio::sync::oneshot::channel());
        let (job, perform) = (running.0.clone(), self.perform.clone());
        std::thread::spawn(move || sender.send(catch_panic(|| perform(&task, &job)).flatten()));
        let reply = loop {
            if let Ok(reply) = tokio::time::timeout(POLL, &mut reply).await {
                break reply;
            } else if !self.is_wanted(&job_id, &session).await {
                drop(running);
                break reply.await;
            }
        };
        reply.map_err(|cause| cause.to_string())?
    }

    /// A job is not wanted once it has failed or was cancelled, or its client or its scheduler is gone.
    async fn is_wanted(&mut self, job_id: &str, session: &str) -> bool {
        let answer = self.scheduler.get_job_status(from_task(session, GetJobStatusParams { job_id: job_id.into() }));
        let status = answer.await.map(|answer| answer.into_inner().status.and_then(|status| status.status));
        !matches!(status, Ok(Some(Status::Failed(_))) | Err(_))
    }
}

/// An executor that loses its scheduler drops its tasks, whose threads must then stop too.
struct CancelOnDrop(Job);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        // Cancelling blocks on servers, so it must not run on a thread of the async runtime.
        let job = self.0.clone();
        std::thread::spawn(move || job.cancel());
    }
}
