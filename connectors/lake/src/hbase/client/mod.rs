//! HBase's native RPC: finding regions, administering tables, writing cells and scanning them.

mod admin;
pub mod cells;
mod cluster;
pub(crate) mod messages;
mod rpc;
mod scan;
mod write;

pub(crate) use admin::Families;
pub use cluster::{Cluster, TableName};
pub use scan::ScanSpec;
pub use write::Mutations;
