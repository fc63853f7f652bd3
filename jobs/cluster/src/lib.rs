//! Runs tasks on several machines, using Apache Ballista.
//!
//! A job is a plan of one stage, with a partition for each task. A task and its reply are text, which only the caller
//! understands. Ballista places the tasks, notices an executor that is lost, and runs its tasks again elsewhere.
//! Every connection is TLS, between holders of the cluster's [`Key`].

mod client;
mod connection;
mod executor;
mod key;
mod plan;
mod presence;
mod scheduler;
mod worker;

pub use client::run_tasks;
pub use executor::{ExecutorSettings, serve_as_executor};
pub use key::Key;
use ladle_core::{Error, Job, Result};
pub use scheduler::serve_as_scheduler;

const MOST_MESSAGE_BYTES: usize = 256 << 20;

/// Does one task in an executor, on a thread of its own. The job is cancelled if the task is given up.
pub type Perform = std::sync::Arc<dyn Fn(&str, &Job) -> Result<String, String> + Send + Sync>;

fn new_runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(Error::internal)
}
