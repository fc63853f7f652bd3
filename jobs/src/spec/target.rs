//! A target that is named by a URL.

use std::num::NonZeroUsize;

use ladle_core::WriteOptions;
use ladle_databases::database::{StagingTable, Update};
use ladle_lake::files::{FileFormat, FileOptions};
use ladle_lake::hbase::HBaseOptions;
use ladle_lake::hive::HiveOptions;
use serde::{Deserialize, Serialize};

use super::{DatabaseSpec, Login, Url};

/// Where rows go. What the target cannot do, or has no use for, is refused before a row moves.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TargetSpec {
    /// A directory, as a path or as a URI of HDFS, S3 or the local disk; `hive://database.table`; `hbase://table`; or a
    /// database's URL.
    pub url: Url,
    /// The URL names only a directory or a Hive database, in which the target is named after the imported table.
    pub is_parent: bool,
    pub write: WriteOptions,
    pub options: TargetOptions,
}

/// Each kind of target takes some of these groups, and has defaults for them.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TargetOptions {
    /// For directories and Hive.
    pub files: Option<FileOptions>,
    pub hive: Option<HiveOptions>,
    pub hbase: Option<HBaseOptions>,
    /// For a database, which needs it.
    pub table: Option<TableOptions>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableOptions {
    pub name: String,
    /// The name is that of a procedure, which is called for each row.
    pub is_procedure: bool,
    pub login: Login,
    /// The columns that the rows have, in their order. By default they are the table's.
    pub columns: Option<Vec<String>>,
    pub update: Option<Update>,
    pub staging: Option<StagingTable>,
    /// Commits after so many rows on each connection, giving up all or nothing.
    pub commit_every: Option<NonZeroUsize>,
}

impl TargetSpec {
    pub fn new(url: impl Into<Url>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }

    /// A directory or a Hive table, with files of this format.
    pub fn files(url: impl Into<Url>, format: FileFormat) -> Self {
        let options = TargetOptions { files: Some(FileOptions::new(format)), ..TargetOptions::default() };
        Self { options, ..Self::new(url) }
    }

    /// A table that exists in a database.
    pub fn table(database: DatabaseSpec, name: &str) -> Self {
        let table = TableOptions { name: name.into(), login: database.login, ..TableOptions::default() };
        Self { options: TargetOptions { table: Some(table), ..TargetOptions::default() }, ..Self::new(database.url) }
    }

    /// What stands for line breaks and `\001` in strings, if they are replaced.
    pub(crate) fn replacement(&self) -> Option<&str> {
        self.options.files.as_ref()?.delimiter_replacement.as_deref()
    }
}
