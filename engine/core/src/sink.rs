//! Where rows go, and what a sink promises.

use arrow_array::RecordBatch;

use crate::Result;

/// Nothing is visible to others before [`Sink::commit`]; a sink dropped without it cleans up and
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
