//! The flags of incremental imports and merges.

use std::time::Duration;

use clap::{Args, ValueEnum};

use super::literals;

#[derive(Args)]
#[command(next_help_heading = "Increments")]
pub struct Increments {
    /// Import only the rows that are new, or new and changed
    #[arg(long, value_enum, ignore_case = true, requires = "check_column", conflicts_with = "delete_target_dir")]
    pub incremental: Option<IncrementalMode>,
    /// The id or stamp that tells
    #[arg(long, value_name = "COLUMN", requires = "incremental")]
    pub check_column: Option<String>,
    /// Where the last import ended [default: the mark that is stored with the target]
    #[arg(long, value_name = "VALUE")]
    pub last_value: Option<String>,
    /// How long after getting its id or stamp a row may commit, such as 30s or 2h [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = literals::duration)]
    pub late_window: Option<Duration>,
    /// Replace the target's rows that have the same values in these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub merge_key: Vec<String>,
    /// The columns of the text that the target holds, if the source has gained some since
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub old_columns: Option<Vec<String>>,
    /// Keep each finished chunk, so that the same command goes on from there after a failure
    #[arg(long, conflicts_with_all = ["incremental", "merge_key", "transform", "cluster"])]
    pub resume: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum IncrementalMode {
    Append,
    LastModified,
}
