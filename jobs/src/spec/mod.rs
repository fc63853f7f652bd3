//! What a job is to do, as plain data. A spec can be stored or sent, by `serde`; it then never holds a password.
//!
//! In JSON, fields have their names in Rust and may mostly be left out, and unknown ones are refused. Serialize a spec
//! to see its form, which may change between releases.

mod database;
mod import;
mod merge;
mod options;
mod query;
mod secrets;
mod source;
mod target;

pub use database::{DatabaseSpec, Login, Password, Reading};
pub use import::{Import, ImportAllTables, IncrementKind, IncrementSpec, RememberedCheckpoint, Shards};
pub use ladle_core::{IfExists, Spelling, WriteOptions};
pub use ladle_databases::database::{Consistency, StagingTable, Update};
pub use ladle_formats::Codec;
pub use ladle_formats::text::{Dialect, NullTokens, TextFormat};
pub use ladle_lake::files::{FileFormat, FileOptions, PartitionKey, TextInput, Types};
pub use ladle_lake::hbase::{HBaseOptions, Mapping};
pub use ladle_lake::hive::{Creation, EmptiedDirectory, HiveOptions, MetastoreOptions};
pub use ladle_values::JavaType;
pub use merge::{Compare, ExpectedLayout, Merge};
pub use options::{ClusterSpec, Rejects, RunOptions, SqlOptions, Validation};
pub use query::{Export, NamedSource, Sql};
pub use secrets::{Secret, Url, passwords};
use serde::{Deserialize, Serialize};
pub use source::SourceSpec;
pub use target::{TableOptions, TargetOptions, TargetSpec};

/// One job.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Spec {
    Import(Box<Import>),
    ImportAllTables(Box<ImportAllTables>),
    Export(Box<Export>),
    Sql(Box<Sql>),
    Merge(Box<Merge>),
    /// Compares what this import wrote with its source, and changes nothing.
    Verify(Box<Import>),
    Compare(Box<Compare>),
    /// Creates the Hive table that this import would, and copies no rows.
    CreateHiveTable(Box<Import>),
}

impl Spec {
    pub fn options(&self) -> &RunOptions {
        match self {
            Self::Import(import) | Self::Verify(import) | Self::CreateHiveTable(import) => &import.options,
            Self::ImportAllTables(all) => &all.each.options,
            Self::Export(export) => &export.options,
            Self::Sql(sql) => &sql.options,
            Self::Merge(merge) => &merge.options,
            Self::Compare(compare) => &compare.options,
        }
    }

    /// For the jobs that can run on a cluster: their options, and every login that they have.
    pub(crate) fn distributed_parts(&mut self) -> Option<(&mut RunOptions, Vec<&mut Login>)> {
        let (options, mut logins, target): (_, Vec<_>, _) = match self {
            Self::Import(import) => (&mut import.options, vec![&mut import.database.login], Some(&mut import.target)),
            Self::Export(export) => (&mut export.options, vec![&mut export.source.login], Some(&mut export.target)),
            Self::Sql(sql) => {
                let named = sql.sources.iter_mut().map(|named| &mut named.source.login);
                let logins = named.chain(sql.database.iter_mut().map(|database| &mut database.login));
                (&mut sql.options, logins.collect(), sql.target.as_mut())
            }
            _ => return None,
        };
        logins.extend(target.and_then(|target| target.options.table.as_mut()).map(|table| &mut table.login));
        Some((options, logins))
    }
}

macro_rules! spec_from {
    ($($job:ident),*) => {$(
        impl From<$job> for Spec {
            fn from(job: $job) -> Self {
                Self::$job(Box::new(job))
            }
        }
    )*};
}

spec_from!(Import, ImportAllTables, Export, Sql, Merge, Compare);
