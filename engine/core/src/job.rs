//! The state that a running job shares with whoever watches it: progress, tallies and cancellation.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicI64, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::RecordBatch;

use crate::{Error, ErrorKind, Remedy, Result, describe_row, origin};

/// Something that was done to values or rows without being asked for, and that the summary must report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display, serde::Serialize, serde::Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Tally {
    Quoted,
    ZeroDateAsNull,
    ZeroDateRounded,
    OffsetAppended,
    BlankRowSkipped,
    /// Not every reader of Hive's text undoes this.
    LineBreakEscaped,
    /// Spark takes every timestamp in Hive's Parquet and Avro for an instant.
    WallTimeAsInstant,
    /// An update found no row with the key.
    Unmatched,
    /// An interrupted run had committed the row already.
    LoadedBefore,
    /// An interrupted run had read the row, in another snapshot.
    EarlierSnapshot,
    /// A merge was given a newer row with the same key.
    Superseded,
    /// Every value but the key is NULL, and the target keeps no such row.
    NoCell,
    Deleted,
}

/// A bad record that was set aside.
#[derive(Clone)]
pub struct Reject {
    pub reason: String,
    pub record: Vec<u8>,
}

/// A cheap handle; clones refer to the same job.
#[derive(Clone, Default)]
pub struct Job(Arc<State>);

type Interrupt = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    rows: AtomicI64,
    bytes: AtomicU64,
    tallies: Mutex<BTreeMap<(Tally, String), u64>>,
    most_rejects: AtomicU64,
    rejects: Mutex<Vec<Reject>>,
    /// Set when the caller cancels the job, and also when a worker fails.
    cancelled: AtomicBool,
    cancelled_by_caller: AtomicBool,
    committing: AtomicBool,
    interrupts: Mutex<Vec<Interrupt>>,
}

/// Locks a mutex even if it is poisoned: a worker's panic already fails the job, and the others still have to wind
/// down.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    /// A job of its own, with its own counts and commit, that is cancelled with this one.
    pub fn child(&self) -> Self {
        let child = Self::default();
        let weak = Arc::downgrade(&child.0);
        self.on_cancel(move || weak.upgrade().into_iter().for_each(|state| Self(state).cancel()));
        child
    }

    /// Adds the counts of a child that has ended.
    pub fn absorb(&self, child: &Self) {
        self.add_rows(child.rows() as usize);
        self.add_bytes(child.bytes() as usize);
        child.tallies().into_iter().for_each(|((what, column), count)| self.tally(what, &column, count));
    }

    /// Rows that the sink has taken so far.
    pub fn rows(&self) -> u64 {
        self.0.rows.load(Ordering::Relaxed).max(0) as u64
    }

    /// Bytes written to, or read from, files so far.
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Ordering::Relaxed)
    }

    pub fn add_rows(&self, rows: usize) {
        self.0.rows.fetch_add(rows as i64, Ordering::Relaxed);
    }

    pub fn add_bytes(&self, bytes: usize) {
        self.0.bytes.fetch_add(bytes as u64, Ordering::Relaxed);
    }

    pub fn tally(&self, what: Tally, column: &str, count: u64) {
        if count > 0 {
            *lock(&self.0.tallies).entry((what, column.to_owned())).or_default() += count;
        }
    }

    /// The counts by kind and column.
    pub fn tallies(&self) -> BTreeMap<(Tally, String), u64> {
        lock(&self.0.tallies).clone()
    }

    /// Lets this many bad records be set aside before one fails the job.
    pub fn allow_rejects(&self, most: u64) {
        self.0.most_rejects.store(most, Ordering::Relaxed);
    }

    pub fn allows_rejects(&self) -> bool {
        self.0.most_rejects.load(Ordering::Relaxed) > 0
    }

    /// Sets aside the row of `batch` that caused the error, or fails if the limit on bad records has been reached.
    pub fn reject(&self, batch: &RecordBatch, error: Error) -> Result<()> {
        let Some(row) = error.row() else { return Err(error) };
        let error = error.locate(|row| describe_row(batch, row));
        let (mut rejects, most) = (lock(&self.0.rejects), self.0.most_rejects.load(Ordering::Relaxed));
        match most {
            0 => Err(error.with_remedy(Remedy::AllowErrors)),
            _ if rejects.len() as u64 >= most => Err(error.context(format!("more than {most} records are bad"))),
            _ => {
                rejects.push(Reject { reason: error.to_string(), record: origin::record(batch, row) });
                Ok(())
            }
        }
    }

    pub fn rejects(&self) -> MutexGuard<'_, Vec<Reject>> {
        lock(&self.0.rejects)
    }

    /// Subtracts from the row count the rows that the sink was given but did not keep.
    pub fn discount_rows(&self, rows: usize) {
        self.0.rows.fetch_sub(rows as i64, Ordering::Relaxed);
    }

    /// Stops the job unless its commit has begun. Returns once every interrupt has run, on whichever thread.
    pub fn cancel(&self) {
        self.0.cancelled_by_caller.store(true, Ordering::SeqCst);
        self.abort();
    }

    /// Readies a job that failed for another attempt, unless the caller has cancelled it.
    pub fn restart(&self) -> Result<()> {
        let _no_cancel_meanwhile = lock(&self.0.interrupts);
        self.0.cancelled.store(self.0.cancelled_by_caller.load(Ordering::SeqCst), Ordering::SeqCst);
        self.0.rows.store(0, Ordering::Relaxed);
        self.0.bytes.store(0, Ordering::Relaxed);
        lock(&self.0.tallies).clear();
        lock(&self.0.rejects).clear();
        self.check()
    }

    pub fn abort(&self) {
        let mut interrupts = lock(&self.0.interrupts);
        self.0.cancelled.store(true, Ordering::SeqCst);
        interrupts.drain(..).for_each(|interrupt| interrupt());
    }

    /// Registers a way to wake a worker that is blocked on a server.
    pub fn on_cancel(&self, interrupt: impl FnOnce() + Send + 'static) {
        let mut interrupts = lock(&self.0.interrupts);
        if self.0.cancelled.load(Ordering::SeqCst) {
            interrupt();
        } else {
            interrupts.push(Box::new(interrupt));
        }
    }

    /// Fails once the job is cancelled.
    pub fn check(&self) -> Result<()> {
        if self.0.cancelled.load(Ordering::SeqCst) {
            return Err(Error::new(ErrorKind::Cancelled, "the job was cancelled"));
        }
        Ok(())
    }

    /// The point of no return: fails if the job is cancelled, and keeps a later cancel from breaking the commit.
    pub(crate) fn begin_commit(&self) -> Result<()> {
        lock(&self.0.interrupts).clear();
        self.check()?;
        self.0.committing.store(true, Ordering::SeqCst);
        Ok(())
    }

    pub fn is_committing(&self) -> bool {
        self.0.committing.load(Ordering::SeqCst)
    }
}
