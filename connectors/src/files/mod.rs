//! Directories of part files, as a job's end: a format on some storage.

mod detect;
mod existing;
mod listing;
mod markers;
mod reading;
mod rejects;
mod sink;
mod source;
mod table;

pub use rejects::publish_rejects;
pub use sink::{FileFormat, FileTarget, PlannedTarget, Types};
pub use source::{Dataset, FileSource, TextInput, Wanted};
