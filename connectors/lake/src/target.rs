//! Where an import goes: a directory, a Hive table or an HBase table, behind one set of steps.

use std::fmt::Display;

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Emit, Error, Job, Result, Sink, Source, Step};
use ladle_storage::Location;
use serde_json::Value;

use crate::files::{Chunked, Shares};

/// Gives the zone in which instants have their wall times. It may take some queries, so it is asked only if needed.
pub type AskZone<'a> = &'a mut dyn FnMut() -> Result<TimeZone>;

pub trait Target: Display + Sync {
    /// Finishes what an interrupted run left, and tells what the target keeps for one source of incremental imports.
    fn stored(&self, source: &str) -> Result<Stored>;

    /// The same for a dry run, which changes nothing.
    fn foreseen(&self, source: &str) -> Result<Stored>;

    /// That source's marks in the newest targets beside this one, for jobs that take a new one each day.
    fn marks_nearby(&self, _source: &str) -> Vec<Value> {
        Vec::new()
    }

    /// Checks the target against the rows that it is to take, changing nothing.
    fn plan(&self, schema: SchemaRef, zone: AskZone<'_>) -> Result<Box<dyn Planned>>;
}

#[derive(Default)]
pub struct Stored {
    pub has_data: bool,
    pub mark: Option<Value>,
    /// Counts the commits that stored a mark.
    pub generation: u64,
    /// Whether the rows that came with the last mark are still there.
    pub is_intact: bool,
}

pub trait Planned {
    /// The columns as they will be stored.
    fn schema(&self) -> SchemaRef;

    fn describe(&self, parts: usize) -> String;

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Box<dyn TargetSink>>;

    /// All that the target holds, as the columns that it was planned for.
    fn read(&self) -> Result<Box<dyn Source>>;

    /// Makes of the source's rows what reading them back should give, where the user has asked for a difference.
    fn as_stored(&self) -> Option<Step>;

    /// Where a job's rows can be read back only among others: the columns that tell them apart.
    fn shared_key(&self) -> Option<Vec<usize>> {
        None
    }

    /// The same target for rows that come in chunks, each of which outlives a failure.
    fn in_chunks(&self) -> Result<Chunked> {
        Err(Error::usage("--resume is for files and Hive; here a rerun converges by itself"))
    }

    /// The same target for rows that other processes write.
    fn in_shares(&self, _job: &Job) -> Result<Shares> {
        Err(Error::internal("only files are written in shares"))
    }

    /// The target for one attempt at such a share.
    fn as_share(&self, _directory: Location) -> Result<Box<dyn Planned>> {
        Err(Error::internal("only files are written in shares"))
    }
}

pub trait TargetSink: Sink {
    /// Once it is prepared: what this job wrote, as the columns that it was planned for.
    fn read_back(&self) -> Result<Box<dyn Source>>;

    /// Emits the rows that it took and did not write, since newer ones of their keys came with them.
    fn left_out(&self, _emit: Emit<'_>) -> Result<()> {
        Ok(())
    }

    /// Where rows show as they are written: writes none until so many have come.
    fn hold_back(&mut self, _rows: u64) {}

    /// Has the commit store a mark, and fail if another has been stored since `generation`.
    fn set_mark(&mut self, source: &str, mark: Value, generation: u64);
}
