//! Helpers for jobs: transforming each batch of a source, draining a source, and running tasks on a few threads.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use crate::{
    Emit, Error, ErrorKind, Job, PartWriter, Partition, Result, Sink, Source, catch_panic, describe_row, lock,
};

/// A transformation of one batch. It runs on the thread that reads the batch's partition, and may drop rows.
pub type Step = Arc<dyn Fn(RecordBatch) -> Result<RecordBatch> + Send + Sync>;

/// Emits the rows that a step has held back. The last partition to end runs it.
pub type Finish = Arc<dyn Fn(Emit<'_>) -> Result<()> + Send + Sync>;

/// A source whose batches each go through `step`. `schema` describes the batches that come out.
pub struct Stepped<S: ?Sized> {
    pub source: Box<S>,
    pub schema: SchemaRef,
    pub step: Step,
    pub finish: Option<Finish>,
}

impl<S: Source + ?Sized> Stepped<S> {
    /// Wraps a source in a step that does not change its schema.
    pub fn new(source: Box<S>, step: Step) -> Box<Self> {
        Box::new(Self { schema: source.schema(), source, step, finish: None })
    }
}

impl<S: Source + ?Sized> Source for Stepped<S> {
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
        let Self { source, step, finish, .. } = *self;
        let partitions = source.open(parts, job)?;
        let unfinished = Arc::new(AtomicUsize::new(partitions.len()));
        let stepped = |partition| SteppedPartition {
            partition,
            step: step.clone(),
            finish: finish.clone(),
            unfinished: unfinished.clone(),
        };
        Ok(partitions.into_iter().map(|partition| Box::new(stepped(partition)) as _).collect())
    }
}

struct SteppedPartition {
    partition: Box<dyn Partition>,
    step: Step,
    finish: Option<Finish>,
    unfinished: Arc<AtomicUsize>,
}

impl Partition for SteppedPartition {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self { partition, step, finish, unfinished } = *self;
        let mut pass = |kept: RecordBatch| if kept.num_rows() > 0 { emit(kept) } else { Ok(()) };
        partition.read(&mut |batch| {
            pass(step(batch.clone()).map_err(|error| error.locate(|row| describe_row(&batch, row)))?)
        })?;
        let is_last = unfinished.fetch_sub(1, Ordering::AcqRel) == 1;
        finish.filter(|_| is_last).map_or(Ok(()), |finish| finish(&mut pass))
    }
}

/// Reads all of a source on up to `parts` threads, and passes each batch to `take`.
pub fn drain(
    source: Box<dyn Source>,
    parts: usize,
    job: &Job,
    take: impl Fn(&RecordBatch) -> Result<()> + Sync,
) -> Result<()> {
    struct Taker<F>(F);
    impl<F: Fn(&RecordBatch) -> Result<()> + Sync> Sink for Taker<F> {
        fn writer(&self, _: usize) -> Result<Box<dyn PartWriter + '_>> {
            Ok(Box::new(self))
        }
        fn commit(self: Box<Self>) -> Result<()> {
            Ok(())
        }
    }
    impl<F: Fn(&RecordBatch) -> Result<()>> PartWriter for &Taker<F> {
        fn write(&mut self, batch: &RecordBatch) -> Result<()> {
            self.0(batch)
        }
        fn finish(self: Box<Self>) -> Result<()> {
            Ok(())
        }
    }
    crate::run(source, Box::new(Taker(take)), parts, &job.child())
}

/// Does the tasks, which start in their order, on up to `threads` threads. None starts after one has failed.
pub fn in_parallel<T>(
    tasks: impl IntoIterator<Item = T, IntoIter: Send>,
    threads: usize,
    work: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let tasks = tasks.into_iter();
    let threads = threads.min(tasks.size_hint().1.unwrap_or(threads));
    let (tasks, failure) = (Mutex::new(tasks), Mutex::new(None));
    let next = || lock(&tasks).next().filter(|_| lock(&failure).is_none());
    let worker = || {
        let outcome = catch_panic(|| std::iter::from_fn(next).try_for_each(&work));
        if let Err(error) = outcome.unwrap_or_else(|message| Err(Error::internal(message))) {
            // A cancellation only results from another task's failure, so the real error replaces it.
            let mut failure = lock(&failure);
            if failure.as_ref().is_none_or(|first: &Error| first.kind() == ErrorKind::Cancelled) {
                *failure = Some(error);
            }
        }
    };
    thread::scope(|scope| {
        (1..threads).for_each(|_| drop(scope.spawn(worker)));
        worker();
    });
    lock(&failure).take().map_or(Ok(()), Err)
}
