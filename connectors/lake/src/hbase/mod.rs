//! HBase 2 tables, as a target and as a source. `client` speaks the protocol and knows nothing of Arrow.

pub(crate) mod client;
mod columns;
mod decode;
mod distinct;
mod encode;
mod held;
mod java_bytes;
mod marks;
mod options;
mod picking;
mod table;
mod target;

pub use client::{Cluster, TableName};
pub use columns::{Declared, Mapping};
pub use options::{HBaseOptions, cluster, target};
pub use table::HBaseTable;
pub use target::HBaseTarget;
