//! The state that a running job shares with whoever watches it: progress, tallies and cancellation.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Error, ErrorKind, Result};

/// Something done to values unasked, which the summary owes the user.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tally {
    Quoted,
    ZeroDateAsNull,
    ZeroDateRounded,
    OffsetAppended,
}

/// A cheap handle; clones refer to the same job.
#[derive(Clone, Default)]
pub struct Job(Arc<State>);

type Interrupt = Box<dyn FnOnce() + Send>;

#[derive(Default)]
struct State {
    rows: AtomicU64,
    bytes: AtomicU64,
    tallies: Mutex<BTreeMap<(Tally, String), u64>>,
    cancelled: AtomicBool,
    committing: AtomicBool,
    interrupts: Mutex<Vec<Interrupt>>,
}

/// Locks through poison: a worker's panic already fails the job, and the others still have to wind down.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Job {
    /// Rows that the sink has taken so far.
    pub fn rows(&self) -> u64 {
        self.0.rows.load(Ordering::Relaxed)
    }

    /// Bytes written to, or read from, files so far.
    pub fn bytes(&self) -> u64 {
        self.0.bytes.load(Ordering::Relaxed)
    }

    pub(crate) fn add_rows(&self, rows: usize) {
        self.0.rows.fetch_add(rows as u64, Ordering::Relaxed);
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

    /// Stops the job unless its commit has begun. Returns once every interrupt has run, on whichever thread.
    pub fn cancel(&self) {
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
