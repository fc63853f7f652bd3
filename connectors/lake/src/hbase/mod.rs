//! HBase 2 tables, as an import's target and as a source. `client` speaks the protocol and knows nothing of Arrow.

pub(crate) mod client;
mod columns;
mod decode;
mod distinct;
mod encode;
mod held;
mod java_bytes;
mod marks;
mod picking;
mod table;
mod target;

pub use client::{Cluster, TableName};
pub use columns::{Declared, Mapping};
pub use table::HBaseTable;
pub use target::{HBaseTarget, Sampler};
