//! A source of which only the new rows pass.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ladle_core::{Emit, Job, Partition, Result, Source, describe_row};

use super::increment::Increment;

pub struct Sifted<S: ?Sized> {
    pub(super) source: Box<S>,
    /// The source's leading columns, which are passed on.
    pub(super) schema: SchemaRef,
    pub(super) increment: Arc<Increment>,
}

impl<S: Source + ?Sized> Source for Sifted<S> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.source.estimated_rows()
    }

    fn explain(&mut self, parts: usize) -> Result<Vec<String>> {
        self.source.explain(parts)
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let Self { source, schema, increment } = *self;
        let partitions = source.open(parts, job)?;
        let (unfinished, kept) = (AtomicUsize::new(partitions.len()), (0..schema.fields().len()).collect());
        let shared = Arc::new(Shared { increment, unfinished, kept });
        Ok(partitions.into_iter().map(|partition| Box::new(SiftedPartition(partition, shared.clone())) as _).collect())
    }
}

struct Shared {
    increment: Arc<Increment>,
    unfinished: AtomicUsize,
    kept: Vec<usize>,
}

struct SiftedPartition(Box<dyn Partition>, Arc<Shared>);

impl Partition for SiftedPartition {
    /// The last to finish also emits the rows that could not be judged before.
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self(partition, shared) = *self;
        let mut pass = |new: RecordBatch| if new.num_rows() > 0 { emit(new.project(&shared.kept)?) } else { Ok(()) };
        partition.read(&mut |batch| {
            pass(shared.increment.sift(&batch).map_err(|error| error.locate(|row| describe_row(&batch, row)))?)
        })?;
        if shared.unfinished.fetch_sub(1, Ordering::AcqRel) == 1 { shared.increment.release(&mut pass) } else { Ok(()) }
    }
}
