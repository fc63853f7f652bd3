//! A target that has been checked against its rows: writing them, reading them back, and the commit.

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;

use crate::{Emit, Error, Job, NewCheckpoint, PartWriter, Result, Sink, Source, Step};

/// Opens the source of the rows. It is called again if a write has to start over.
pub type Sources<'a> = &'a mut dyn FnMut() -> Result<Box<dyn Source>>;

/// Makes other processes write their shares of the rows. It takes the ticket that each passes to
/// [`TargetPlan::as_share`], and returns the receipts that they got from it.
pub type RunShares<'a> = &'a mut dyn FnMut(String) -> Result<Vec<String>>;

pub trait TargetPlan {
    /// The columns as they will be stored.
    fn schema(&self) -> SchemaRef;

    /// What a write would do, a line per fact.
    fn describe(&mut self, volume: &Volume) -> Result<Vec<String>>;

    /// Writes the rows and commits them, if the guard agrees. Most targets do it by [`write_staged`].
    fn write(&mut self, rows: Sources<'_>, volume: &Volume, guard: &dyn CommitGuard, job: &Job) -> Result<()>;

    /// Reads all of the target's rows, with the columns that it was planned for.
    fn read(&self, job: &Job) -> Result<Box<dyn Source>>;

    /// How the rows that are read back compare with those that were written.
    fn read_back(&self) -> Result<ReadBack>;

    /// Prepares to write in chunks, for [`Ability::Resume`](crate::Ability::Resume). `cut` gives each chunk's
    /// condition, and is not called if an earlier run has stored them.
    fn in_chunks(&self, _cut: &mut dyn FnMut() -> Result<Vec<String>>, _job: &Job) -> Result<Box<dyn Chunks>> {
        Err(Error::internal("this target is not written in chunks"))
    }

    /// Prepares `count` shares, has `run` write them, and then does what is left to commit them.
    fn in_shares(self: Box<Self>, _count: usize, _run: RunShares<'_>, _job: &Job) -> Result<()> {
        Err(Error::internal("this target is not written in shares"))
    }

    /// Turns this into the plan for one attempt at one share, in the process that writes it, and returns the receipt.
    /// Tickets and receipts are opaque to everything but the target that made them.
    fn as_share(&mut self, _ticket: &str, _index: usize) -> Result<String> {
        Err(Error::internal("this target is not written in shares"))
    }
}

/// What a target needs to know of its rows beforehand.
#[derive(Clone)]
pub struct Volume {
    /// The number of threads on which the rows arrive.
    pub parts: usize,
    /// The number of writing threads in the whole process, including other jobs'. They all share its memory.
    pub writers: usize,
    /// `bytes` and `rows` are estimates, used to show progress and to check a server's limits on a transaction's size.
    pub bytes: u64,
    pub rows: Option<u64>,
    /// Identifies the source: two sources have the same identity only if they give each part the same rows. Without
    /// one, a database table is loaded through a single connection.
    pub identity: Option<String>,
}

impl Volume {
    /// Describes rows of which only the number of parts is known.
    pub fn in_parts(parts: usize) -> Self {
        Self { parts, writers: parts, bytes: 0, rows: None, identity: None }
    }
}

/// How several processes can write one target.
#[derive(Clone, Copy)]
pub enum Sharing {
    /// The target cannot be shared, for the given reason. One process writes all rows, and can safely be retried.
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
    /// Turns source rows into what reading back should give, if the user asked for values to be changed on writing.
    pub as_stored: Option<Step>,
    /// The columns that are not compared, because the target reformats their values.
    pub unchecked: Vec<usize>,
}

impl Default for ReadBack {
    fn default() -> Self {
        let zone = TimeZone::UTC;
        Self { schema: None, zone, key: None, among: Among::Nothing, as_stored: None, unchecked: Vec::new() }
    }
}

/// Which other rows come back along with a job's own when the target is read.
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
    /// The job fails if it has fewer rows. A target whose writes show at once must hold rows back until it has this
    /// many.
    fn min_rows(&self) -> u64;

    /// Called once the target has taken the last row.
    fn after_last_row(&self) -> Result<()>;

    /// Called just before the commit. A target that can read back its uncommitted rows passes them as `staged`.
    fn before_commit(&self, staged: Option<&dyn StagedSink>) -> Result<Decision>;
}

pub enum Decision {
    Commit(Option<Box<NewCheckpoint>>),
    /// There is neither a row nor a new checkpoint, so the target stays untouched.
    Skip,
}

/// A sink whose rows can be read before they are committed.
pub trait StagedSink: Sink {
    /// Reads what this job wrote, with the columns that it was planned for. The sink must have been prepared.
    fn read_back(&self) -> Result<Box<dyn Source>>;

    /// Emits the rows that the sink took but did not write, because the job also had a newer row with the same key.
    fn left_out(&self, _emit: Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// Makes the commit store this checkpoint together with the rows.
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

/// A target that is written in chunks, so that finished chunks survive a failure. One final commit publishes them all.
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
