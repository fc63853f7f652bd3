//! The stores that implement [`Storage`](crate::contract::Storage).

mod disk_output;
mod hdfs;
mod local;
mod s3;

pub use hdfs::Hdfs;
pub use local::Local;
pub use s3::Bucket;
