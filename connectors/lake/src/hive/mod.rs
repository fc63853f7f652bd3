//! Hive tables, through the metastore's Thrift service: as a target, and as a source.

mod catalog;
mod connection;
mod defaults;
mod definition;
mod fields;
mod matching;
mod metastore;
mod options;
mod stanza;
mod statistics;
mod storage;
mod table;
mod target;
mod types;
mod wire;

pub use definition::TableName;
pub use metastore::Metastore;
pub use options::{EmptiedDirectory, HiveOptions, MetastoreOptions, target};
pub use stanza::Stanza;
pub use table::HiveTable;
pub use target::{Creation, HiveTarget};
