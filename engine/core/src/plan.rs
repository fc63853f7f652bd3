//! A target that has been checked against its rows: writing them, reading them back, and the commit.

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;

use crate::{Emit, Error, Job, NewCheckpoint, PartWriter, Result, Sink, Source, Step};

/// Gives the rows. It is asked again if a write has to start over.
pub type Sources<'a> = &'a mut dyn FnMut() -> Result<Box<dyn Source>>;

/// Has other processes write their shares, given the ticket for [`TargetPlan::as_share`]. Returns their receipts.
pub type RunShares<'a> = &'a mut dyn FnMut(String) -> Result<Vec<String>>;

pub trait TargetPlan {
    /// The columns as they will be stored.
    fn schema(&self) -> SchemaRef;

    /// What a write would do, a line per fact.
    fn describe(&mut self, volume: &Volume) -> Result<Vec<String>>;

    /// Writes the rows and commits them, if the guard agrees. Most targets do it by [`write_staged`].
    fn write(&mut self, rows: Sources<'_>, volume: &Volume, guard: &dyn CommitGuard, job: &Job) -> Result<()>;

    /// All that the target holds, as the columns that it was planned for.
    fn read(&self, job: &Job) -> Result<Box<dyn Source>>;

    /// How the rows that are read back compare with those that were written.
    fn read_back(&self) -> Result<ReadBack>;

    /// For [`Ability::Resume`](crate::Ability::Resume). `cut` gives the chunks' conditions, unless an earlier run has.
    fn in_chunks(&self, _cut: &mut dyn FnMut() -> Result<Vec<String>>, _job: &Job) -> Result<Box<dyn Chunks>> {
        Err(Error::internal("this target is not written in chunks"))
    }

    /// Prepares for so many shares, has them written, and then does what is left to commit them.
    fn in_shares(self: Box<Self>, _count: usize, _run: RunShares<'_>, _job: &Job) -> Result<()> {
        Err(Error::internal("this target is not written in shares"))
    }

    /// In another process: turns this into the plan for one attempt at a share, and returns its receipt. Only the
    /// target that made a ticket or a receipt can read it.
    fn as_share(&mut self, _ticket: &str, _index: usize) -> Result<String> {
        Err(Error::internal("this target is not written in shares"))
    }
}

/// What a target needs to know of its rows beforehand.
#[derive(Clone)]
pub struct Volume {
    /// On how many threads they come.
    pub parts: usize,
    /// How many threads write in all, where other jobs of this process do so at the same time. They share its memory.
    pub writers: usize,
    /// Guesses, for showing progress and to hold against a server's caps on a transaction.
    pub bytes: u64,
    pub rows: Option<u64>,
    /// The same only for sources that give each part the same rows. Without it, a table is loaded by one connection.
    pub identity: Option<String>,
}

impl Volume {
    /// Of rows of which nothing is known.
    pub fn in_parts(parts: usize) -> Self {
        Self { parts, writers: parts, bytes: 0, rows: None, identity: None }
    }
}

/// How several processes can write one target.
#[derive(Clone, Copy)]
pub enum Sharing {
    /// They cannot, for this reason. One writes all the rows, which is safe to repeat.
    Whole(&'static str),
    /// Each stages a share, and one commit publishes them all.
    OneCommit,
    /// Each commits its own share, exactly once. With `needs_all_rows` there can be only one share.
    CommitEach { needs_all_rows: bool },
}

pub struct ReadBack {
    /// The types in which values are compared, if not the source's, and the zone of their wall times.
    pub schema: Option<SchemaRef>,
    pub zone: TimeZone,
    /// The columns by which a difference is located, if not the source's key.
    pub key: Option<Vec<usize>>,
    pub among: Among,
    /// Makes of the source's rows what reading them back should give, where the user has asked for a difference.
    pub as_stored: Option<Step>,
    /// The columns whose values the target writes anew, so that their text is not what it was given.
    pub unchecked: Vec<usize>,
}

impl Default for ReadBack {
    fn default() -> Self {
        let zone = TimeZone::UTC;
        Self { schema: None, zone, key: None, among: Among::Nothing, as_stored: None, unchecked: Vec::new() }
    }
}

/// What else is read back with a job's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Among {
    Nothing,
    /// Rows with other keys.
    OtherKeys,
    /// All the rows that were there before.
    EarlierRows,
}

/// The checks that stand between a job's rows and their commit.
pub trait CommitGuard: Sync {
    /// With fewer rows, the job will fail. Where rows show as they are written, none is until so many have come.
    fn min_rows(&self) -> u64;

    /// Once the target has taken the last row.
    fn after_last_row(&self) -> Result<()>;

    /// Just before the commit. A target that can show the job's rows by then passes them.
    fn before_commit(&self, staged: Option<&dyn StagedSink>) -> Result<Decision>;
}

pub enum Decision {
    Commit(Option<Box<NewCheckpoint>>),
    /// There is neither a row nor a new checkpoint, so the target stays untouched.
    Skip,
}

/// A sink whose rows can be read before they are committed.
pub trait StagedSink: Sink {
    /// Once it is prepared: what this job wrote, as the columns that it was planned for.
    fn read_back(&self) -> Result<Box<dyn Source>>;

    /// Emits the rows that it took and did not write, since newer ones of their keys came with them.
    fn left_out(&self, _emit: Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// Has the commit store it too.
    fn set_checkpoint(&mut self, checkpoint: NewCheckpoint) -> Result<()>;
}

/// Runs a source into a sink, with the guard's checks before the commit.
pub fn write_staged(
    source: Box<dyn Source>,
    sink: Box<dyn StagedSink>,
    parts: usize,
    guard: &dyn CommitGuard,
    job: &Job,
) -> Result<()> {
    crate::run(source, Box::new(GuardedSink { sink, guard, is_skipped: false }), parts, job)
}

struct GuardedSink<'a> {
    sink: Box<dyn StagedSink>,
    guard: &'a dyn CommitGuard,
    is_skipped: bool,
}

impl Sink for GuardedSink<'_> {
    fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>> {
        self.sink.writer(part)
    }

    fn prepare(&mut self) -> Result<()> {
        self.guard.after_last_row()?;
        self.sink.prepare()?;
        match self.guard.before_commit(Some(self.sink.as_ref()))? {
            Decision::Commit(Some(checkpoint)) => self.sink.set_checkpoint(*checkpoint)?,
            Decision::Commit(None) => {}
            Decision::Skip => self.is_skipped = true,
        }
        Ok(())
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if self.is_skipped { Ok(()) } else { self.sink.commit() }
    }
}

/// A target whose rows come in chunks, each of which outlives a failure. One commit at the end publishes them all.
pub trait Chunks: Sync {
    /// For each chunk, the source's condition that picks its rows.
    fn conditions(&self) -> &[String];

    /// How many rows a chunk has, if it is finished and still whole.
    fn finished_rows(&self, chunk: usize) -> Result<Option<u64>>;

    /// The plan for one chunk's rows.
    fn chunk(&self, chunk: usize) -> Box<dyn TargetPlan>;

    /// Takes all chunks, and gives the sink that publishes them.
    fn gather(self: Box<Self>) -> Result<Box<dyn Sink>>;
}
