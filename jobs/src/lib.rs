//! ladle as a library. Describe a job as a [`Spec`], and [`run`] it.
//!
//! ```
//! use ladle_jobs::spec::{DatabaseSpec, FileFormat, Import, TargetSpec, Validation};
//! use ladle_jobs::{Job, Site};
//!
//! # fn main() -> ladle_jobs::Result<()> {
//! # let scratch = tempfile::tempdir().unwrap();
//! # let directory = format!("file://{}/stock", scratch.path().display());
//! let database = DatabaseSpec::new("jdbc:sqlite:../examples/pantry.db");
//! let mut import = Import::table(database, "stock", TargetSpec::files(directory, FileFormat::Parquet));
//! import.options.validate = Validation::Fail;
//!
//! let outcome = ladle_jobs::run(&import.into(), &Site::from_environment()?, &Job::default())?;
//! println!("Imported {} rows to {}.", outcome.rows, outcome.target);
//! # assert!(outcome.rows > 0);
//! # Ok(())
//! # }
//! ```
//!
//! - **Logging in.** Set [`spec::Login`] on the database. [`Site`] has Hadoop's properties, for HDFS, S3, Hive and HBase.
//! - **Other targets.** A [`spec::TargetSpec`] is a URL: a path, `hive://database.table`, `hbase://table` or a database's.
//! - **Progress and cancelling.** [`run`] blocks, so call it from a thread that may, and not from an async task. Another
//!   thread can read [`Job::rows`] of a clone of the job, or [`Job::cancel`] it. A job is for one run. [`run_observed`]
//!   also sends [`Event`]s.
//! - **Errors.** A failed job publishes nothing, unless its error says otherwise. An [`Error`] has a kind, its cause and
//!   maybe [`Remedy`] values, and names settings by their fields in the spec.
//! - **Warnings** go to the `log` crate, and what was done to values unasked is counted in [`Job::tallies`]. Nothing is
//!   printed, and no signal is handled.

mod assignment;
mod checks;
mod cluster;
mod context;
mod endpoints;
mod events;
mod executor;
mod incremental;
mod runners;
mod site;
pub mod spec;
pub mod text_file;
mod transfer;

pub use endpoints::{UrlKind, check_database_url, declared, open_database};
pub use events::{Event, Observer, Outcome, Preview};
pub use executor::{ExecutorOptions, serve_as_executor, serve_as_scheduler};
pub use incremental::source_name;
pub use ladle_core::{Checkpoint, Error, ErrorKind, Job, PartWriter, Remedy, Result, Setting, Sink, Tally};
pub use ladle_databases::database::Database;
pub use site::Site;
pub use spec::Spec;

/// Runs a job to its end.
pub fn run(spec: &Spec, site: &Site, job: &Job) -> Result<Outcome> {
    run_observed(spec, site, job, &())
}

/// The same, telling the observer what happens. Dry runs and SQL with no target need one.
pub fn run_observed(spec: &Spec, site: &Site, job: &Job, observer: &dyn Observer) -> Result<Outcome> {
    let whole = assignment::Assignment::new(ladle_core::RowShare::All, None);
    runners::run_assigned(spec, site, job, observer, &whole)
}
