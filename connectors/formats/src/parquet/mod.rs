//! Parquet files. The `parquet` crate writes the file's structure; the pages are encoded here, at a third of the CPU
//! of its general column writers.
//!
//! Only version 1 pages with plain and dictionary encoding are written, since every Hive, Spark and Trino reads those.

mod chunk;
mod dictionary;
mod footer;
mod hybrid;
mod meaning;
mod page;
mod physical;
mod read;
mod write;

pub use read::read;
pub use write::{page_compression, writer};
