//! A job on several machines. The client checks the job and cuts it into tasks. Each task is the same command line,
//! with a share of the rows. Executors write those shares, and the client commits them.

mod client;
mod executor;
mod messages;

pub use client::{Cluster, Sharing};
pub use executor::{Assignment, serve_as_executor, serve_as_scheduler};

#[cfg(not(feature = "cluster"))]
fn not_built() -> ladle_core::Error {
    ladle_core::Error::usage("this ladle was built without clusters; install it with `--features cluster`")
}
