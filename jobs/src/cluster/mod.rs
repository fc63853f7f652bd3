//! A job on several machines. The client checks the job and cuts it into tasks. Each task is the same spec, with a share
//! of the rows. Executors write those shares, and the client commits them.

mod client;
mod shares;
mod task;

pub(crate) use client::Client;
pub(crate) use shares::Shares;
pub(crate) use task::{Failure, Reply, Task, VERSION};

#[cfg(not(feature = "cluster"))]
pub(crate) fn not_built() -> ladle_core::Error {
    ladle_core::Error::usage("this ladle was built without clusters; install it with `--features cluster`")
}
