//! Delivering a source to a target, with checks before the commit and a mark in it.

use std::sync::Arc;

use arrow_array::RecordBatch;
use jiff::tz::TimeZone;
use ladle_core::{Error, ErrorKind, Job, PartWriter, Result, Sink, Source, Step, Stepped, drain};
use ladle_lake::target::{Planned, TargetSink};
use serde_json::Value;

use super::checksums::{Checksums, Keys};
use super::increment::Increment;

#[derive(Clone, Default)]
pub struct Checks {
    pub min_rows: u64,
    /// Whether the rows are read back, and held against those that went in.
    pub validates: bool,
    /// Whether a difference is then only logged.
    pub only_warns: bool,
    pub throttle: Option<Step>,
}

pub fn require_rows(rows: u64, least: u64) -> Result<()> {
    if rows < least {
        return Err(Error::data(format!(
            "there are {rows} row(s), fewer than the {least} of --min-rows, so nothing is committed"
        )));
    }
    Ok(())
}

impl Checks {
    pub fn judge(&self, comparison: Result<()>) -> Result<()> {
        match comparison {
            Ok(()) => log::info!(target: "validation.RowCountValidator", "Data successfully validated"),
            Err(error) if self.only_warns && error.kind() == ErrorKind::Data => {
                log::warn!("Validation failed: {error}")
            }
            Err(error) => return Err(error.context("validation failed")),
        }
        Ok(())
    }
}

/// Runs the job on `parts` threads, with its memory shared out as for `peers` of them. Returns the increment's mark.
pub fn deliver(
    mut source: Box<dyn Source>,
    target: Box<dyn Planned>,
    checks: &Checks,
    increment: Option<&Increment>,
    [parts, peers]: [usize; 2],
    job: &Job,
) -> Result<Option<Value>> {
    if let Some(throttle) = &checks.throttle {
        source = Stepped::new(source, throttle.clone());
    }
    let (key, as_stored) = (target.shared_key(), target.as_stored());
    let keys = key.as_ref().map(|_| Keys::default());
    let sent = checks.validates.then(|| Arc::new(Checksums::new(source.schema(), key, &TimeZone::UTC)));
    if let Some(sent) = sent.clone() {
        let (keys, as_stored) = (keys.clone(), as_stored.clone());
        let sum = move |batch: RecordBatch| {
            let stored = as_stored.as_ref().map_or(Ok(batch.clone()), |step| step(batch.clone()))?;
            sent.add(&stored, keys.as_ref()).map(|()| batch)
        };
        source = Stepped::new(source, Arc::new(sum));
    }
    let mut sink = target.open(peers, job)?;
    sink.hold_back(checks.min_rows);
    let mut mark = None;
    let guard = Guard { sink, checks, sent, keys, as_stored, increment, mark: &mut mark, is_idle: false, parts, job };
    ladle_core::run(source, Box::new(guard), parts, job)?;
    Ok(mark)
}

struct Guard<'a> {
    sink: Box<dyn TargetSink>,
    checks: &'a Checks,
    sent: Option<Arc<Checksums>>,
    keys: Option<Keys>,
    as_stored: Option<Step>,
    increment: Option<&'a Increment>,
    mark: &'a mut Option<Value>,
    /// Whether there is neither a row nor a new mark to commit.
    is_idle: bool,
    parts: usize,
    job: &'a Job,
}

impl Sink for Guard<'_> {
    fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>> {
        self.sink.writer(part)
    }

    fn prepare(&mut self) -> Result<()> {
        require_rows(self.job.rows(), self.checks.min_rows)?;
        self.sink.prepare()?;
        if let Some(sent) = &self.sent {
            let (stored, parts) =
                (sent.empty_twin(), self.parts.max(std::thread::available_parallelism().map_or(1, usize::from).min(4)));
            let read = self
                .sink
                .read_back()
                .and_then(|rows| drain(rows, parts, self.job, |batch| stored.add_among(batch, self.keys.as_ref())));
            let mut add_left_out = |batch: RecordBatch| {
                stored.add(&self.as_stored.as_ref().map_or(Ok(batch.clone()), |step| step(batch))?, None)
            };
            let read = read.and_then(|()| self.sink.left_out(&mut add_left_out));
            self.checks
                .judge(read.and_then(|()| sent.require_same(&stored, ["the source", "what was written"], &[])))?;
        }
        if let Some(increment) = self.increment {
            let ((mark, has_moved), (source, generation)) = (increment.finish()?, increment.place());
            self.sink.set_mark(source, mark.clone(), generation);
            (self.is_idle, *self.mark) = (!has_moved && self.job.rows() == 0, Some(mark));
        }
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if self.is_idle { Ok(()) } else { self.sink.commit() }
    }
}
