//! Directories that other engines manage, where not every file is part of the table.

mod databricks;
mod table_formats;

pub use databricks::committed_entries;
pub use table_formats::{FormatCheck, require_plain_files};
