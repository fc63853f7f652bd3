//! A source that is named by a URL.

use ladle_lake::files::{PartitionKey, TextInput};
use ladle_lake::hbase::Mapping;
use ladle_lake::hive::MetastoreOptions;
use serde::{Deserialize, Serialize};

use super::{Login, Url};

/// Files, or a table of Hive, HBase or a database. Each kind of source reads the fields that speak of it.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceSpec {
    /// A directory, a file or a glob; `hive://database.table`; `hbase://table`; or a database's URL.
    pub url: Url,
    /// The table of a database. In SQL it is by default the source's name.
    pub table: Option<String>,
    pub login: Login,
    /// The columns of text or of an HBase table, as in CREATE TABLE: `id INT, name TEXT`.
    pub source_schema: Option<String>,
    /// How text is read.
    pub text: TextInput,
    pub metastore: MetastoreOptions,
    /// For an export: the partitions of a Hive table that have these values.
    pub partition: Vec<PartitionKey>,
    /// For an export: where the target's columns lie in an HBase table.
    pub hbase: Mapping,
}

impl SourceSpec {
    pub fn new(url: impl Into<Url>) -> Self {
        Self { url: url.into(), ..Self::default() }
    }
}
