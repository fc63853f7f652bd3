//! The two ends of a job, and what each promises.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::{Job, Result};

/// Takes one batch. It blocks while the sink is busy, which is the pipeline's back-pressure.
pub type Emit<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

/// Where rows come from.
pub trait Source {
    fn schema(&self) -> SchemaRef;

    /// A guess, for showing progress only.
    fn estimated_rows(&self) -> Option<u64>;

    /// How the rows would be read, a line per step, without reading them.
    fn explain(&mut self, parts: usize) -> Result<Vec<String>>;

    /// Starts reading, with between one and `parts` partitions that together yield every row exactly once.
    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>>;
}

/// A share of a source's rows, read on a thread of its own.
pub trait Partition: Send {
    /// Emits batches of about a megabyte, or of one row where a row is larger. `Ok` means that the share is
    /// complete; an error from `emit` must be passed on.
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()>;
}

/// Where rows go. Nothing is visible to others before [`Sink::commit`]; a sink dropped without it cleans up and
/// leaves its target as it was.
pub trait Sink: Sync {
    /// Called once for each of the parts `0..n`, at the same time from several threads. An empty source has one part
    /// that gets no batch.
    fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>>;

    /// Does what is left once all writers have finished. The job may still fail or be cancelled.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Publishes every part.
    fn commit(self: Box<Self>) -> Result<()>;
}

pub trait PartWriter {
    /// An error about one value carries the row's index in `batch`.
    fn write(&mut self, batch: &RecordBatch) -> Result<()>;

    fn finish(self: Box<Self>) -> Result<()>;
}
