//! Tasks on several machines, by Apache Ballista.
//!
//! A job is a plan of one stage, with a partition for each task. A task and its reply are text, which only the caller
//! understands. Ballista places the tasks, notices an executor that is lost, and runs its tasks again elsewhere.

mod client;
mod plan;
mod processes;

use ladle_engine::{Error, Job, Result};

pub use client::run_tasks;
pub use processes::{ExecutorSettings, serve_as_executor, serve_as_scheduler};

/// Does one task in an executor, on a thread of its own. The job is cancelled if the task is given up.
pub type Perform = fn(&str, &Job) -> Result<String, String>;

fn new_runtime() -> Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(Error::internal)
}
