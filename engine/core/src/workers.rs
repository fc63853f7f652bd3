//! The threads that write a job's parts.

use std::sync::Mutex;

use crate::{Emit, Error, Job, Result, Sink, catch_panic, describe_row, lock};

/// What the workers of one job share.
pub(crate) struct Workers<'a> {
    pub sink: &'a dyn Sink,
    pub job: &'a Job,
    pub failure: Mutex<Option<Error>>,
}

impl Workers<'_> {
    /// Writes all that `read` emits as one part of the sink.
    pub fn write_part(&self, part: usize, read: impl FnOnce(Emit<'_>) -> Result<()>) {
        self.attempt(|| {
            let mut writer = self.sink.writer(part)?;
            read(&mut |batch| {
                self.job.check()?;
                writer.write(&batch).map_err(|error| error.locate(|row| describe_row(&batch, row)))?;
                self.job.add_rows(batch.num_rows());
                Ok(())
            })?;
            self.job.check()?;
            writer.finish()
        });
    }

    /// Runs `work`. The first failure is kept and cancels the other workers, whose errors then only result from it.
    pub fn attempt(&self, work: impl FnOnce() -> Result<()>) {
        let outcome = catch_panic(work).unwrap_or_else(|message| Err(Error::internal(message)));
        if let Err(error) = outcome {
            lock(&self.failure).get_or_insert_with(|| self.job.check().err().unwrap_or(error));
            self.job.abort();
        }
    }
}
