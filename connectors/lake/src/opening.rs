//! What every kind of target in a lake is opened with.

use ladle_core::{Job, WriteOptions};
use ladle_storage::Configuration;

pub struct Opening<'a> {
    /// The URL, without a scheme that only picks the kind of target.
    pub name: &'a str,
    /// If `name` is only that of a parent directory or database: the table that the target in it is named after.
    pub named_after: Option<&'a str>,
    /// The table that the rows come from, which some formats record.
    pub source_table: Option<&'a str>,
    /// Tells a rerun of this job from other jobs that write to the target.
    pub identity: &'a str,
    pub write: &'a WriteOptions,
    pub properties: &'a Configuration,
    pub job: &'a Job,
}
