//! Where rows come from, and what a source promises.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::{Job, Result};

/// Takes one batch. It blocks while the sink is busy, which is the pipeline's back-pressure.
pub type Emit<'a> = &'a mut dyn FnMut(RecordBatch) -> Result<()>;

/// Rows that can be read once, in parallel.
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
