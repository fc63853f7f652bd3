//! How any job runs: its threads, checks and limits, and where.

use std::num::NonZeroU64;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Url;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RunOptions {
    /// How many connections, and part files. By default, 4.
    pub num_mappers: usize,
    pub validate: Validation,
    /// With fewer rows the job fails, and commits nothing.
    pub min_rows: u64,
    pub max_rows_per_second: Option<NonZeroU64>,
    /// Checks the job and tells the observer its plan, but moves nothing.
    pub dry_run: bool,
    pub sql: SqlOptions,
    pub cluster: Option<ClusterSpec>,
}

impl Default for RunOptions {
    fn default() -> Self {
        Self {
            num_mappers: 4,
            validate: Validation::Off,
            min_rows: 0,
            max_rows_per_second: None,
            dry_run: false,
            sql: SqlOptions::default(),
            cluster: None,
        }
    }
}

/// Whether the rows are read back, and held against those that went in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Validation {
    Off,
    /// A difference fails the job.
    Fail,
    /// A difference is only logged.
    Warn,
}

/// For the SQL that ladle runs itself.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SqlOptions {
    /// The bytes that sorts, joins and aggregates may hold before they spill. By default, 1 GiB.
    pub memory_limit: usize,
    /// Whether filters and limits are left to the database where it can apply them.
    pub pushdown: bool,
}

impl Default for SqlOptions {
    fn default() -> Self {
        Self { memory_limit: 1 << 30, pushdown: true }
    }
}

/// Runs an import, an export or SQL on a scheduler's executors, with a task for each of `num_mappers`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClusterSpec {
    /// `host:port`.
    pub scheduler: String,
    /// The file of the cluster's key.
    pub key: PathBuf,
    /// Lets each task commit its own rows to a database table, giving up all or nothing.
    #[serde(default)]
    pub commit_each_task: bool,
}

/// Bad records are set aside, up to a number.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rejects {
    pub max_errors: u64,
    /// Where they go, with their reasons.
    pub reject_dir: Url,
}
