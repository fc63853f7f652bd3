//! The jobs that read sources by their URLs: exports and SQL.

use serde::{Deserialize, Serialize};

use super::{DatabaseSpec, Reading, Rejects, RunOptions, SourceSpec, TargetSpec};

/// Files, or a table of a lake, into a database table: exactly, and all or nothing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    pub source: SourceSpec,
    /// The types that the import gave its columns, and the zone of their wall times.
    pub reading: Reading,
    /// SQL to run here on the rows, which it sees under the table's name and as `source`.
    pub transform: Option<String>,
    pub target: TargetSpec,
    pub rejects: Option<Rejects>,
    pub options: RunOptions,
}

/// A SELECT that ladle runs itself, over tables and files.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Sql {
    /// In MySQL's dialect.
    pub query: String,
    /// It has the tables that no source is named after.
    pub database: Option<DatabaseSpec>,
    pub sources: Vec<NamedSource>,
    pub reading: Reading,
    /// With none, the rows go to the observer.
    pub target: Option<TargetSpec>,
    pub rejects: Option<Rejects>,
    pub options: RunOptions,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NamedSource {
    /// What the query calls it.
    pub name: String,
    pub source: SourceSpec,
}
