//! The flags for jobs that run unattended: increments, checks and limits, and the tools `merge`, `verify` and `job`.

use std::num::NonZeroU64;
use std::time::Duration;

use clap::{ArgGroup, Args, ValueEnum};
use ladle_core::{Error, Job, Result};
use ladle_jobs::nightly::{Checks, throttle};

use super::text::TextFiles;
use super::{Import, Output};
use crate::grammar::literals;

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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum, strum::Display)]
#[value(rename_all = "lower")]
#[strum(serialize_all = "lowercase")]
pub enum IncrementalMode {
    Append,
    LastModified,
}

#[derive(Args)]
#[command(next_help_heading = "Operation")]
pub struct Operation {
    /// Read the rows back, and compare their count and a checksum of each column
    #[arg(long)]
    pub validate: bool,
    #[arg(long, hide = true)]
    validator: Option<String>,
    #[arg(long, hide = true)]
    validation_threshold: Option<String>,
    #[arg(long, hide = true)]
    validation_failurehandler: Option<String>,
    /// Fail, and commit nothing, if there are fewer rows
    #[arg(long, value_name = "N", default_value_t)]
    pub min_rows: u64,
    /// Move no more rows than this each second
    #[arg(long, value_name = "N")]
    pub max_rows_per_second: Option<NonZeroU64>,
    /// Write a summary as JSON to this local file, also after a failure
    #[arg(long, value_name = "FILE")]
    pub report: Option<String>,
}

impl Operation {
    pub fn checks(&self, job: &Job) -> Result<Checks> {
        const OWN: [&str; 4] =
            ["RowCountValidator", "AbsoluteValidationThreshold", "AbortOnFailureHandler", "LogOnFailureHandler"];
        let classes = [&self.validator, &self.validation_threshold, &self.validation_failurehandler];
        let names = classes.into_iter().flatten().filter_map(|class| class.trim().rsplit('.').next());
        if let Some(other) = names.clone().find(|name| self.validate && !OWN.contains(name)) {
            return Err(Error::usage(format!(
                "ladle runs no Java, so it cannot validate with {other}; leave that flag out"
            )));
        }
        Ok(Checks {
            min_rows: self.min_rows,
            validates: self.validate,
            only_warns: names.into_iter().any(|name| name == "LogOnFailureHandler"),
            throttle: self.max_rows_per_second.map(|rows| throttle(rows.get(), job)),
        })
    }
}

#[derive(Args)]
pub struct ImportAllTables {
    /// The tables to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub exclude_tables: Vec<String>,
    #[command(flatten)]
    pub import: Import,
}

#[derive(Args)]
#[command(mut_arg("connect", |connect| connect.required(false).required_unless_present("against")))]
pub struct Verify {
    /// Another directory to compare --target-dir with, in place of a database
    #[arg(long, value_name = "PATH", requires = "target_dir", conflicts_with_all = ["table", "query"])]
    pub against: Option<String>,
    #[command(flatten)]
    pub import: Import,
}

#[derive(Args)]
pub struct Merge {
    /// The newer rows: a directory, a file or a glob
    #[arg(long, value_name = "PATH")]
    pub new_data: String,
    /// The directory of the older rows, which takes the newer ones itself if there is no --target-dir
    #[arg(long, value_name = "PATH", required_unless_present_any = ["hive_table", "hcatalog_table"])]
    pub onto: Option<String>,
    /// The key's columns, by name or by number from 1
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    pub merge_key: Vec<String>,
    /// The names of the fields of text
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Those of the older text, if it has others
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "columns")]
    pub old_columns: Option<Vec<String>>,
    /// Of newer rows with one key, keep the one with the greatest value here [default: the last]
    #[arg(long, value_name = "COLUMN")]
    pub check_column: Option<String>,
    #[arg(long, hide = true)]
    verbose: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub text: TextFiles,
    #[command(flatten)]
    pub operation: Operation,
}

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).multiple(true)))]
pub struct JobTool {
    /// Save the command after -- under this name
    #[arg(long, group = "action", value_name = "NAME")]
    pub create: Option<String>,
    /// Forget a job
    #[arg(long, group = "action", value_name = "NAME")]
    pub delete: Option<String>,
    /// Run a job; flags after -- win for this run
    #[arg(long, group = "action", value_name = "NAME")]
    pub exec: Option<String>,
    /// List the jobs
    #[arg(long, group = "action")]
    pub list: bool,
    /// Show a job's settings
    #[arg(long, group = "action", value_name = "NAME")]
    pub show: Option<String>,
    /// Take over the jobs of Sqoop's metastore.db.script
    #[arg(long, group = "action", value_name = "FILE")]
    pub import_sqoop: Option<String>,
    /// Where the jobs are kept [default: ~/.ladle/jobs]
    #[arg(long, value_name = "DIR")]
    pub job_dir: Option<String>,
    #[arg(long, hide = true)]
    pub meta_connect: Option<String>,
    #[arg(long, hide = true)]
    meta_username: Option<String>,
    #[arg(long, hide = true)]
    meta_password: Option<String>,
    #[arg(long, hide = true)]
    verbose: bool,
}
