//! The flags for jobs that run unattended: checks, limits and the report.

use std::num::NonZeroU64;

use clap::Args;
use ladle_core::{Error, Result};
use ladle_jobs::spec::Validation;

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
    pub fn validation(&self) -> Result<Validation> {
        const OWN: [&str; 4] =
            ["RowCountValidator", "AbsoluteValidationThreshold", "AbortOnFailureHandler", "LogOnFailureHandler"];
        let classes = [&self.validator, &self.validation_threshold, &self.validation_failurehandler];
        let names = classes.into_iter().flatten().filter_map(|class| class.trim().rsplit('.').next());
        if let Some(other) = names.clone().find(|name| self.validate && !OWN.contains(name)) {
            return Err(Error::usage(format!(
                "ladle runs no Java, so it cannot validate with {other}; leave that flag out"
            )));
        }
        Ok(match (self.validate, names.into_iter().any(|name| name == "LogOnFailureHandler")) {
            (false, _) => Validation::Off,
            (true, false) => Validation::Fail,
            (true, true) => Validation::Warn,
        })
    }
}
