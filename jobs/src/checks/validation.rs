//! Validates a job by comparing what the target has stored with the rows that were sent to it.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ladle_core::{Among, ErrorKind, Job, ReadBack, Result, Source, StagedSink, Step, Stepped, TargetPlan, drain, lock};

use super::checksums::{Checksums, Keys};
use crate::spec::Validation;

pub(crate) struct Validator {
    /// The checksums of the rows that the target held before the job, if reading back will return those too.
    earlier: Checksums,
    /// The checksums of the rows sent in the latest attempt.
    sent: Mutex<Arc<Checksums>>,
    /// The keys that were sent. It is set if only the target's rows with those keys are to be compared.
    keys: Option<Keys>,
    as_stored: Option<Step>,
    unchecked: Vec<usize>,
    parts: usize,
    only_warns: bool,
}

impl Validator {
    /// `None` if the job is not validated. `schema` is the source's.
    pub fn begin(
        validation: Validation,
        plan: &dyn TargetPlan,
        schema: SchemaRef,
        parts: usize,
        job: &Job,
    ) -> Result<Option<Self>> {
        if validation == Validation::Off {
            return Ok(None);
        }
        let ReadBack { schema: own, zone, key, among, as_stored, unchecked } = plan.read_back()?;
        let earlier = Checksums::new(own.unwrap_or(schema), key, &zone);
        let validator = Self {
            sent: Mutex::new(Arc::new(earlier.empty_twin())),
            earlier,
            keys: (among == Among::OtherKeys).then(Keys::default),
            as_stored,
            unchecked,
            parts,
            only_warns: validation == Validation::Warn,
        };
        if among == Among::EarlierRows {
            validator.sum_target(plan, &validator.earlier, job)?;
        }
        Ok(Some(validator))
    }

    /// Sums the rows of one attempt as they pass.
    pub fn watch(&self, source: Box<dyn Source>) -> Box<dyn Source> {
        let (sent, keys, as_stored) = (Arc::new(self.earlier.empty_twin()), self.keys.clone(), self.as_stored.clone());
        *lock(&self.sent) = sent.clone();
        let sum = move |batch: RecordBatch| sent.add(&stored_form(&as_stored, &batch)?, keys.as_ref()).map(|()| batch);
        Stepped::new(source, Arc::new(sum))
    }

    pub fn compare_staged(&self, staged: &dyn StagedSink, job: &Job) -> Result<()> {
        // Staged data is files or cells, so the job's limit on database connections does not apply to reading it.
        let parts = self.parts.max(ladle_core::pool::threads().min(4));
        self.judge(["the source", "what was written"], |stored| {
            drain(staged.read_back()?, parts, job, |batch| stored.add_among(batch, self.keys.as_ref()))?;
            staged.left_out(&mut |batch| stored.add(&stored_form(&self.as_stored, &batch)?, None))
        })
    }

    pub fn compare_committed(&self, plan: &dyn TargetPlan, job: &Job) -> Result<()> {
        let source = if self.earlier.rows() > 0 { "the source with the earlier rows" } else { "the source" };
        self.judge([source, "the table"], |stored| self.sum_target(plan, stored, job))
            .map_err(|error| error.context("the rows are committed"))
    }

    fn sum_target(&self, plan: &dyn TargetPlan, sums: &Checksums, job: &Job) -> Result<()> {
        let own = job.child();
        drain(plan.read(&own)?, self.parts, &own, |batch| sums.add_among(batch, self.keys.as_ref()))
    }

    /// Compares the sent rows with the stored ones. `sum` must add the stored rows to the checksums that it is given.
    fn judge(&self, sides: [&str; 2], sum: impl FnOnce(&Checksums) -> Result<()>) -> Result<()> {
        let (sent, stored) = (lock(&self.sent).clone(), self.earlier.empty_twin());
        sent.absorb(&self.earlier);
        match sum(&stored).and_then(|()| sent.require_same(&stored, sides, &self.unchecked)) {
            Ok(()) => log::info!(target: "validation.RowCountValidator", "Data successfully validated"),
            Err(error) if self.only_warns && error.kind() == ErrorKind::Data => {
                log::warn!("Validation failed: {error}")
            }
            Err(error) => return Err(error.context("validation failed")),
        }
        Ok(())
    }
}

fn stored_form(as_stored: &Option<Step>, batch: &RecordBatch) -> Result<RecordBatch> {
    as_stored.as_ref().map_or(Ok(batch.clone()), |step| step(batch.clone()))
}
