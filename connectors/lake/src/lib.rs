//! The targets and sources of a data lake: directories of files, Hive tables and HBase tables.

pub mod files;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod hbase;
pub mod hive;
mod opening;

pub use opening::Opening;
