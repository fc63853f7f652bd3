//! Writing an input to a planned target, with the job's checks before the commit and its checkpoint in it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use ladle_core::{Checkpoint, CommitGuard, Decision, Job, Result, Source, StagedSink, Stepped, TargetPlan, lock};
use ladle_formats::text::replace_hive_delimiters;
use ladle_lake::files::Marker;

use super::input::Input;
use crate::checks::{Checks, Validator};
use crate::context::Context;
use crate::incremental::Increment;
use crate::spec::TargetSpec;

#[derive(Clone, Copy)]
pub(crate) struct Delivery<'a> {
    pub target: &'a TargetSpec,
    pub checks: &'a Checks,
    pub increment: Option<&'a Increment>,
    /// False for one piece of a job that shows its progress as a whole.
    pub shows_progress: bool,
}

/// The source with the change to its strings that the target's spec asks for.
pub(crate) fn replace_delimiters(source: Box<dyn Source>, target: &TargetSpec) -> Box<dyn Source> {
    match target.replacement().map(str::to_owned) {
        Some(replacement) => Stepped::new(source, Arc::new(move |batch| replace_hive_delimiters(batch, &replacement))),
        None => source,
    }
}

impl<'a> Delivery<'a> {
    pub fn new(target: &'a TargetSpec, checks: &'a Checks) -> Self {
        Self { target, checks, increment: None, shows_progress: true }
    }

    /// Whether a write that failed has left nothing that another would repeat.
    pub fn can_restart(&self) -> bool {
        self.target.options.table.as_ref().is_none_or(|table| table.commit_every.is_none())
    }

    /// Returns the increment's checkpoint.
    pub fn write(
        &self,
        input: &mut dyn Input,
        mut plan: Box<dyn TargetPlan>,
        context: Context<'_>,
    ) -> Result<Option<Checkpoint>> {
        let (volume, job) = (input.volume(), context.job);
        let guard = Guard {
            delivery: *self,
            validator: Validator::begin(self.checks.validation, plan.as_ref(), input.schema(), volume.parts, job)?,
            markers: input.markers(),
            was_staged: AtomicBool::default(),
            checkpoint: Mutex::default(),
            job,
        };
        let mut rows = || {
            let source = self.checks.throttled(replace_delimiters(input.source()?, self.target));
            Ok(guard.validator.iter().fold(source, |source, validator| validator.watch(source)))
        };
        let mut write = || plan.write(&mut rows, &volume, &guard, job);
        if self.shows_progress { context.moving(volume.rows, write) } else { write() }?;
        guard.after_commit(plan.as_ref())
    }
}

struct Guard<'a> {
    delivery: Delivery<'a>,
    validator: Option<Validator>,
    markers: Vec<Marker>,
    /// Whether the target showed its rows before their commit.
    was_staged: AtomicBool,
    checkpoint: Mutex<Option<Checkpoint>>,
    job: &'a Job,
}

impl CommitGuard for Guard<'_> {
    fn min_rows(&self) -> u64 {
        self.delivery.checks.min_rows
    }

    fn after_last_row(&self) -> Result<()> {
        self.delivery.checks.require_rows(self.job.rows())
    }

    fn before_commit(&self, staged: Option<&dyn StagedSink>) -> Result<Decision> {
        self.was_staged.store(staged.is_some(), Ordering::Relaxed);
        match (staged, &self.validator) {
            (Some(staged), Some(validator)) => validator.compare_staged(staged, self.job)?,
            (Some(_), None) => {}
            // A load that is run again would double a table's rows, so the bad records must be safe first.
            (None, _) => self.delivery.checks.publish_rejects(&self.markers, self.job)?,
        }
        let Some(increment) = self.delivery.increment else { return Ok(Decision::Commit(None)) };
        let (new, has_moved) = increment.finish()?;
        *lock(&self.checkpoint) = Some(new.checkpoint.clone());
        Ok(if has_moved || self.job.rows() > 0 { Decision::Commit(Some(Box::new(new))) } else { Decision::Skip })
    }
}

impl Guard<'_> {
    fn after_commit(&self, plan: &dyn TargetPlan) -> Result<Option<Checkpoint>> {
        if self.was_staged.load(Ordering::Relaxed) {
            // Their directory may lie inside the target, which had to be published first.
            self.delivery.checks.publish_rejects(&self.markers, self.job)?;
        } else if let Some(validator) = &self.validator {
            validator.compare_committed(plan, self.job)?;
        }
        Ok(lock(&self.checkpoint).take())
    }
}
