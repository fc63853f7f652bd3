//! The chunk scheduler. Connections in one snapshot take a scan's chunks in turn, and take over from one that is lost.
//!
//! A lost connection is not replaced, because a new one cannot always enter the snapshot. A surviving one reads the
//! chunk again from its start and skips the rows that were delivered, so each row is emitted exactly once. Where that
//! cannot be assured, the scan fails.

use std::sync::{Arc, Mutex};

use ladle_core::{Emit, Error, ErrorKind, Job, Partition, Result, lock};

use super::progress::ChunkProgress;

/// How often one connection runs statements again after transient errors.
const MOST_RETRIES: usize = 3;

/// A driver's connection, as the scheduler uses it.
pub trait ChunkReader: Send + 'static {
    /// The chunks that no connection has taken yet.
    type Chunks: Send;

    /// Whether the connection is still in the snapshot after a statement has failed.
    const SURVIVES_ERRORS: bool;

    /// The statement of the next chunk. After an error, another connection must be able to ask again.
    fn next_chunk(&mut self, chunks: &mut Self::Chunks) -> Result<Option<String>>;

    /// Runs a chunk's statement, and emits what [`ChunkProgress::new_rows`] leaves of each batch.
    fn read(&mut self, sql: &str, progress: &mut ChunkProgress, emit: Emit<'_>) -> Result<()>;

    /// Whether the rows that it has read can be trusted only once [`ChunkReader::confirm`] has passed.
    fn needs_confirmation(&self) -> bool {
        false
    }

    /// Checks all that this connection has read, when no chunk is left.
    fn confirm(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A partition for each reader. All readers must be in the same snapshot.
///
/// `can_resume` promises that a chunk which is read again repeats its rows in order, or that the reader finds out if it
/// does not. Without that, only a chunk that has delivered no row is read again.
pub fn schedule<R: ChunkReader>(
    mut readers: Vec<R>,
    mut chunks: R::Chunks,
    can_resume: bool,
    job: &Job,
) -> Result<Vec<Box<dyn Partition>>> {
    // Each connection starts with a chunk of its own, so that a slow start leaves no part empty.
    let firsts = readers.iter_mut().map(|reader| reader.next_chunk(&mut chunks)).collect::<Result<Vec<_>>>()?;
    let queue = Queue { chunks, orphans: Vec::new(), idle: Vec::new(), working: readers.len(), first_loss: None };
    let scheduler =
        Arc::new(Scheduler { can_resume, is_parallel: readers.len() > 1, queue: Mutex::new(queue), job: job.clone() });
    let worker = |(reader, first): (R, Option<String>)| {
        let (scheduler, current) = (scheduler.clone(), first.map(Chunk::new));
        Box::new(Worker { scheduler, reader, current, unconfirmed: Vec::new(), retries: 0 }) as _
    };
    Ok(readers.into_iter().zip(firsts).map(worker).collect())
}

struct Chunk {
    sql: String,
    progress: ChunkProgress,
}

impl Chunk {
    fn new(sql: String) -> Self {
        Self { sql, progress: ChunkProgress::default() }
    }
}

struct Scheduler<R: ChunkReader> {
    can_resume: bool,
    is_parallel: bool,
    queue: Mutex<Queue<R>>,
    job: Job,
}

struct Queue<R: ChunkReader> {
    chunks: R::Chunks,
    /// Chunks whose connection was lost. They go before the others.
    orphans: Vec<Chunk>,
    /// Connections whose worker has finished. They stay open for a worker that loses its own.
    idle: Vec<R>,
    /// How many workers will still look for orphans before they finish.
    working: usize,
    /// The error of the first connection that was lost. Those that were idle meanwhile often cannot say what happened.
    first_loss: Option<String>,
}

struct Worker<R: ChunkReader> {
    scheduler: Arc<Scheduler<R>>,
    reader: R,
    current: Option<Chunk>,
    /// Finished chunks that the reader has yet to confirm. If it is lost first, another reads them again, which emits
    /// nothing, so that its own confirmation covers them.
    unconfirmed: Vec<Chunk>,
    retries: usize,
}

impl<R: ChunkReader> Worker<R> {
    /// Reads chunks until there is none to take, and confirms them.
    fn read_chunks(&mut self, emit: Emit<'_>) -> Result<()> {
        loop {
            if let Some(Chunk { sql, progress }) = &mut self.current {
                progress.rewind();
                self.reader.read(sql, progress, emit)?;
                progress.finish()?;
            }
            self.unconfirmed.extend(self.current.take().filter(|_| self.reader.needs_confirmation()));
            self.scheduler.job.check()?;
            let mut queue = lock(&self.scheduler.queue);
            self.current = match queue.orphans.pop() {
                Some(orphan) => Some(orphan),
                None => self.reader.next_chunk(&mut queue.chunks)?.map(Chunk::new),
            };
            if self.current.is_none() {
                break;
            }
        }
        if self.reader.needs_confirmation() {
            self.reader.confirm()?;
            self.unconfirmed.clear();
        }
        Ok(())
    }

    /// Whether reading its chunks again would emit no row twice.
    fn can_read_again(&self) -> bool {
        let mut all = self.current.iter().chain(&self.unconfirmed).map(|chunk| &chunk.progress);
        all.all(|progress| !progress.has_diverged() && (self.scheduler.can_resume || !progress.has_delivered()))
    }

    /// Arranges for the work to go on after the reader's error, or returns the error. The result says whether this
    /// worker still has a connection.
    fn recover(&mut self, error: Error) -> Result<bool> {
        if !self.can_read_again() {
            return Err(error);
        }
        // A lone connection may be in no transaction, and would then read the chunk at another moment.
        if error.is_transient() && R::SURVIVES_ERRORS && self.scheduler.is_parallel && self.retries < MOST_RETRIES {
            log::warn!("Reading a chunk again: {error}");
            self.retries += 1;
            return Ok(true);
        }
        let has_left_snapshot = error.kind() == ErrorKind::Connection || (error.is_transient() && !R::SURVIVES_ERRORS);
        if !has_left_snapshot {
            return Err(error);
        }
        let mut queue = lock(&self.scheduler.queue);
        if queue.working == 1 && queue.idle.is_empty() {
            return Err(match queue.first_loss.take().filter(|first| *first != error.to_string()) {
                Some(first) => error.context(format!("{first}; the snapshot's last connection failed too")),
                None => error,
            });
        }
        log::warn!("Another connection takes over the work of one that failed: {error}");
        queue.first_loss.get_or_insert_with(|| error.to_string());
        queue.orphans.extend(self.unconfirmed.drain(..).chain(self.current.take()));
        let Some(idle) = queue.idle.pop() else {
            queue.working -= 1;
            return Ok(false);
        };
        drop(queue);
        self.reader = idle;
        Ok(true)
    }
}

impl<R: ChunkReader> Partition for Worker<R> {
    fn read(mut self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let scheduler = self.scheduler.clone();
        loop {
            let mut sink_failed = false;
            let outcome = self.read_chunks(&mut |batch| emit(batch).inspect_err(|_| sink_failed = true));
            scheduler.job.check()?;
            match outcome {
                // A sink may have connections too, whose errors look like the reader's.
                Err(error) if sink_failed => return Err(error),
                Err(error) => {
                    if !self.recover(error)? {
                        return Ok(());
                    }
                }
                Ok(()) => {
                    // Another connection may have been lost since this worker last looked for a chunk.
                    let mut queue = lock(&scheduler.queue);
                    if queue.orphans.is_empty() {
                        queue.working -= 1;
                        queue.idle.push(self.reader);
                        return Ok(());
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::UInt8Type;
    use arrow_array::{ArrayRef, RecordBatch, UInt8Array};

    use super::*;

    const CHUNKS: u8 = 12;
    const CHUNK_ROWS: u8 = 20;

    /// A row is one byte. The connection is lost after so many steps, and may give its rows backwards.
    struct Fake {
        steps_left: usize,
        batch_rows: usize,
        is_backwards: bool,
        read: Vec<u8>,
        confirmed: Arc<Mutex<Vec<u8>>>,
    }

    impl Fake {
        fn step(&mut self) -> Result<()> {
            std::thread::yield_now();
            self.steps_left = self.steps_left.checked_sub(1).ok_or(Error::new(ErrorKind::Connection, "lost"))?;
            Ok(())
        }
    }

    impl ChunkReader for Fake {
        type Chunks = std::ops::Range<u8>;
        const SURVIVES_ERRORS: bool = false;

        fn next_chunk(&mut self, chunks: &mut Self::Chunks) -> Result<Option<String>> {
            self.step().map(|()| chunks.next().map(|chunk| chunk.to_string()))
        }

        fn read(&mut self, sql: &str, progress: &mut ChunkProgress, emit: Emit<'_>) -> Result<()> {
            let chunk: u8 = sql.parse().unwrap();
            let mut rows: Vec<u8> = (chunk * CHUNK_ROWS..(chunk + 1) * CHUNK_ROWS).collect();
            if self.is_backwards {
                rows.reverse();
            }
            for rows in rows.chunks(self.batch_rows) {
                self.step()?;
                progress.verify(rows.len(), |range| &rows[range])?;
                let column: ArrayRef = Arc::new(UInt8Array::from(rows.to_vec()));
                progress.new_rows(RecordBatch::try_from_iter([("n", column)])?).map_or(Ok(()), &mut *emit)?;
            }
            self.read.push(chunk);
            self.step()
        }

        fn needs_confirmation(&self) -> bool {
            true
        }

        fn confirm(&mut self) -> Result<()> {
            self.step().map(|()| lock(&self.confirmed).append(&mut self.read))
        }
    }

    #[test]
    fn whenever_connections_are_lost_each_row_comes_once_and_is_confirmed_or_the_scan_fails() {
        let mut random = fastrand::Rng::with_seed(5);
        for round in 0..1500 {
            let (has_survivor, is_ordered, confirmed) = (round % 3 > 0, round % 2 == 0, Arc::<Mutex<_>>::default());
            let readers = (0..random.usize(2..5)).map(|index| Fake {
                steps_left: if has_survivor && index == 1 { usize::MAX } else { random.usize(1..60) },
                batch_rows: random.usize(1..25),
                is_backwards: !is_ordered && random.bool(),
                read: Vec::new(),
                confirmed: Arc::clone(&confirmed),
            });
            let (partitions, rows) =
                (schedule(readers.collect(), 0..CHUNKS, true, &Job::default()).unwrap(), Mutex::new(Vec::<u8>::new()));
            let keep = |batch: RecordBatch| {
                lock(&rows).extend(batch.column(0).as_primitive::<UInt8Type>().values().iter());
                Ok(())
            };
            let has_succeeded = std::thread::scope(|scope| {
                let threads: Vec<_> =
                    partitions.into_iter().map(|part| scope.spawn(move || part.read(&mut { keep }))).collect();
                threads.into_iter().all(|thread| thread.join().unwrap().is_ok())
            });
            assert!(has_succeeded || !has_survivor || !is_ordered, "round {round}");
            if has_succeeded {
                lock(&rows).sort();
                assert!(lock(&rows).iter().copied().eq(0..CHUNKS * CHUNK_ROWS), "round {round}");
                assert!((0..CHUNKS).all(|chunk| lock(&confirmed).contains(&chunk)), "round {round}");
            }
        }
    }
}
