//! Imports: of one table or query, and of a whole database.

use std::time::Duration;

use ladle_core::Checkpoint;
use serde::{Deserialize, Serialize};

use super::{DatabaseSpec, Reading, RunOptions, TargetSpec, Url};

/// A table or a query's rows, into any target.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Import {
    pub database: DatabaseSpec,
    pub shards: Option<Shards>,
    /// The table or view to read.
    pub table: Option<String>,
    /// A query to read, if there is no table. It may hold Sqoop's `$CONDITIONS`.
    pub query: Option<String>,
    /// The table's columns to read, in this order.
    pub columns: Option<Vec<String>>,
    /// A condition on the table's rows, in the database's SQL.
    pub filter: Option<String>,
    /// The column to share the rows out by, where there is no key.
    pub split_by: Option<String>,
    /// Gives the least and greatest value of the split column to import.
    pub boundary_query: Option<String>,
    pub reading: Reading,
    /// SQL to run here on the rows, which it sees under the table's name and as `source`.
    pub transform: Option<String>,
    pub incremental: Option<IncrementSpec>,
    /// Keeps each finished chunk, so that the same job goes on from there after a failure.
    pub resume: bool,
    pub target: TargetSpec,
    pub options: RunOptions,
}

impl Import {
    /// Of a whole table, with all else as by default.
    pub fn table(database: DatabaseSpec, table: &str, target: TargetSpec) -> Self {
        Self { database, table: Some(table.into()), target, ..Self::default() }
    }
}

/// The same tables in several databases, read as one.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Shards {
    /// Those after the import's own database. They have its login.
    pub others: Vec<Url>,
    /// A column to add, which names each row's shard.
    pub column: Option<String>,
    /// The names of all shards in that column, in order. By default they are their URLs.
    pub names: Option<Vec<String>>,
}

/// Imports only the rows that are new since the checkpoint which the target keeps.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct IncrementSpec {
    pub kind: IncrementKind,
    /// The id or stamp that tells.
    pub check_column: String,
    /// Where the last import ended, in place of the checkpoint.
    pub last_value: Option<String>,
    /// How long after getting its id or stamp a row may commit. By default, ten minutes.
    pub late_window: Option<Duration>,
    pub remembered: Option<RememberedCheckpoint>,
}

impl IncrementSpec {
    pub fn new(kind: IncrementKind, check_column: &str) -> Self {
        Self { kind, check_column: check_column.into(), last_value: None, late_window: None, remembered: None }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum IncrementKind {
    /// New rows.
    Append,
    /// New and changed rows.
    LastModified,
}

/// A checkpoint that the caller kept from an earlier run's outcome. It counts where the target has none.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RememberedCheckpoint {
    pub checkpoint: Checkpoint,
    /// The target of that run, as its outcome named it.
    pub target: Option<String>,
}

/// Every table of a database, in one snapshot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ImportAllTables {
    /// The import of each. It names no table, and its target is a parent.
    pub each: Import,
    pub exclude_tables: Vec<String>,
}
