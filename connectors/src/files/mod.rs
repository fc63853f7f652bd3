//! Directories of part files, as a job's end: a format on some storage.

mod existing;
mod sink;

pub use sink::{FileFormat, FileTarget, PlannedTarget, Types};
