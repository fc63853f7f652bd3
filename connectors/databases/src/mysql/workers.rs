//! Connections that take a scan's chunks in turn, and take over from one that is lost.

use std::sync::{Arc, Mutex};

use ladle_core::{Emit, ErrorKind, Job, Partition, Result, lock};

use super::columns::Layout;
use super::options::Options;
use super::session::{Session, kill};
use super::split::Splitter;

const MOST_RETRIES: usize = 3;

/// All that reading a scan takes, but connections.
pub struct Work {
    pub options: Options,
    pub layout: Layout,
    pub splitter: Splitter,
    pub can_resume: bool,
}

impl Work {
    /// A partition for each session.
    pub fn share_among(self, mut sessions: Vec<Box<dyn Session>>, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let Self { options, layout, mut splitter, can_resume } = self;
        // Each connection starts with a chunk of its own, so that a slow start leaves no part empty.
        let firsts = sessions
            .iter_mut()
            .map(|session| splitter.next(&mut |sql| session.query(sql)))
            .collect::<Result<Vec<_>>>()?;
        let queue = Mutex::new(Queue { splitter, orphans: Vec::new(), idle: Vec::new(), working: sessions.len() });
        let shared =
            Arc::new(Shared { options, layout, can_resume, is_shared: sessions.len() > 1, queue, job: job.clone() });
        let workers = sessions.into_iter().zip(firsts).map(|(session, first)| Worker {
            shared: shared.clone(),
            session,
            chunk: first.map(Chunk::new),
        });
        Ok(workers.map(|worker| Box::new(worker) as _).collect())
    }
}

/// A scan that reads through a connection which other scans use before and after it.
pub struct TakingTurns(pub Work, pub Arc<Mutex<Box<dyn Session>>>);

impl Partition for TakingTurns {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self(Work { options, layout, mut splitter, .. }, session) = *self;
        let mut session = lock(&session);
        let peer = [session.peer().clone()];
        while let Some(sql) = splitter.next(&mut |sql| session.query(sql))? {
            session.read(&sql, &layout, &mut |batch| emit(layout.finish(batch)?), &|| kill(&options, &peer))?;
        }
        Ok(())
    }
}

struct Chunk {
    sql: String,
    /// How many of its first rows have been emitted.
    delivered: usize,
}

impl Chunk {
    fn new(sql: String) -> Self {
        Self { sql, delivered: 0 }
    }
}

struct Shared {
    options: Options,
    layout: Layout,
    /// Whether a chunk that is read again repeats its rows in order, so that those delivered can be skipped.
    can_resume: bool,
    is_shared: bool,
    queue: Mutex<Queue>,
    job: Job,
}

struct Queue {
    splitter: Splitter,
    /// Chunks whose connection was lost. It cannot rejoin the snapshot, so a surviving one reads them.
    orphans: Vec<Chunk>,
    /// Connections whose worker has finished.
    idle: Vec<Box<dyn Session>>,
    working: usize,
}

struct Worker {
    shared: Arc<Shared>,
    session: Box<dyn Session>,
    chunk: Option<Chunk>,
}

impl Worker {
    fn read_chunk(&mut self, emit: Emit<'_>) -> Result<()> {
        let Some(chunk) = &mut self.chunk else { return Ok(()) };
        let (Shared { options, layout, .. }, peer) = (&*self.shared, [self.session.peer().clone()]);
        let mut to_skip = chunk.delivered;
        let mut deliver = |batch: arrow_array::RecordBatch| {
            let skipped = to_skip.min(batch.num_rows());
            let fresh = batch.num_rows() - skipped;
            to_skip -= skipped;
            chunk.delivered += fresh;
            if fresh > 0 {
                emit(layout.finish(if skipped > 0 { batch.slice(skipped, fresh) } else { batch })?)
            } else {
                Ok(())
            }
        };
        self.session.read(&chunk.sql, layout, &mut deliver, &|| kill(options, &peer))?;
        self.chunk = None;
        Ok(())
    }
}

impl Partition for Worker {
    fn read(mut self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let (shared, mut retries) = (self.shared.clone(), 0);
        loop {
            let mut sink_failed = false;
            let outcome = self.read_chunk(&mut |batch| emit(batch).inspect_err(|_| sink_failed = true));
            shared.job.check()?;
            let mut queue = lock(&shared.queue);
            let next = outcome.and_then(|()| match queue.orphans.pop() {
                Some(orphan) => Ok(Some(orphan)),
                None => Ok(queue.splitter.next(&mut |sql| self.session.query(sql))?.map(Chunk::new)),
            });
            let error = match next {
                Ok(Some(chunk)) => {
                    self.chunk = Some(chunk);
                    continue;
                }
                Ok(None) => {
                    queue.working -= 1;
                    queue.idle.push(self.session);
                    return Ok(());
                }
                Err(error) => error,
            };
            let can_hand_over = shared.can_resume || self.chunk.as_ref().is_none_or(|chunk| chunk.delivered == 0);
            // Connections that work together are in a transaction, which outlives these.
            if error.is_transient() && shared.is_shared && can_hand_over && !sink_failed && retries < MOST_RETRIES {
                log::warn!("Reading a chunk again: {error}");
                retries += 1;
                continue;
            }
            let has_survivor = queue.working > 1 || !queue.idle.is_empty();
            if sink_failed || error.kind() != ErrorKind::Connection || !can_hand_over || !has_survivor {
                return Err(error);
            }
            log::warn!("Another connection takes over the work of one that failed: {error}");
            match queue.idle.pop() {
                Some(session) => self.session = session,
                None => {
                    queue.working -= 1;
                    queue.orphans.extend(self.chunk);
                    return Ok(());
                }
            }
        }
    }
}
