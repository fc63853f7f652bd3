//! The checks and limits of a job, which are the same for every target.

mod checksums;
mod throttle;
mod validation;

pub(crate) use checksums::Checksums;
use ladle_core::{Error, Job, Result, Setting, Source, Step, Stepped};
use ladle_lake::files::{Marker, publish_rejects};
use ladle_storage::Location;
pub(crate) use validation::Validator;

use crate::context::Context;
use crate::spec::{Rejects, RunOptions, Validation};

#[derive(Clone)]
pub(crate) struct Checks {
    pub min_rows: u64,
    pub validation: Validation,
    /// All sources of one job share it.
    throttle: Option<Step>,
    reject_directory: Option<Location>,
}

impl Checks {
    /// Also tells the job how many bad records it may set aside.
    pub fn new(options: &RunOptions, rejects: Option<&Rejects>, context: Context<'_>) -> Result<Self> {
        if rejects.is_some() && options.validate != Validation::Off {
            let (max_errors, validate) = (Setting("max_errors"), Setting("validate"));
            return Err(Error::usage(format!("{validate} would miss the records that {max_errors} sets aside")));
        }
        context.job.allow_rejects(rejects.map_or(0, |rejects| rejects.max_errors));
        Ok(Self {
            min_rows: options.min_rows,
            validation: options.validate,
            throttle: options.max_rows_per_second.map(|rows| throttle::throttle(rows.get(), context.job)),
            reject_directory: rejects.map(|rejects| context.site.locate(&rejects.reject_dir)).transpose()?,
        })
    }

    pub fn throttled(&self, source: Box<dyn Source>) -> Box<dyn Source> {
        self.throttle.iter().fold(source, |source, step| Stepped::new(source, step.clone()))
    }

    pub fn require_rows(&self, rows: u64) -> Result<()> {
        let (least, setting) = (self.min_rows, Setting("min_rows"));
        if rows < least {
            let why = format!("there are {rows} row(s), fewer than the {least} of {setting}, so nothing is committed");
            return Err(Error::data(why));
        }
        Ok(())
    }

    /// Writes the bad records to the reject directory. `markers` are the marker files needed to read them back.
    pub fn publish_rejects(&self, markers: &[Marker], job: &Job) -> Result<()> {
        let Some(directory) = self.reject_directory.as_ref().filter(|_| !job.rejects().is_empty()) else {
            return Ok(());
        };
        publish_rejects(directory, markers, job)?;
        log::warn!("{} bad record(s) were set aside in {directory}, with their reasons.", job.rejects().len());
        Ok(())
    }
}
