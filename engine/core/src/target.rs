//! Where a job's rows go. Directories, Hive, HBase and database tables are all one kind of target.

use std::fmt::Display;
use std::sync::Arc;

use arrow_schema::{Field, SchemaRef};
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use crate::{Checkpoint, Comments, Equality, Result, Sharing, Source, Spelling, Stored, TargetPlan};

/// A destination for rows. Opening one changes nothing. A job asks it only for what it has the [`Ability`] to do.
pub trait Target: Display {
    fn abilities(&self) -> &'static [Ability];

    /// Checks the target against the rows that it is to take, changing nothing.
    fn plan(&mut self, request: Request<'_>) -> Result<Box<dyn TargetPlan>>;

    /// Like `plan`, but only for reading the target. With `has_all_columns`, a column outside `schema` is an error.
    fn plan_reading(
        &mut self,
        schema: SchemaRef,
        zone: &TimeZone,
        _has_all_columns: bool,
    ) -> Result<Box<dyn TargetPlan>> {
        self.plan(Request::new(schema, &mut || Ok(zone.clone())))
    }

    /// Lets the target learn what it needs of the table that is imported, before any row of it is selected.
    fn adapt_to(&mut self, _source: &mut dyn SourceTable) -> Result<()> {
        Ok(())
    }

    /// How it spells values, if it stores them all as text. A source may then keep the text that its server sends.
    fn spelling(&self) -> Option<Spelling> {
        None
    }

    /// The target's own columns, if rows must be converted to fit them.
    fn fixed_columns(&mut self) -> Result<Option<FixedColumns>> {
        Ok(None)
    }

    /// Whether this job replaces the rows that are there, or those of the partitions that it writes.
    fn replaces_rows(&self) -> bool {
        false
    }

    /// Whether a row that is written twice only replaces itself, even if the job asks for no upsert.
    fn always_upserts(&self) -> bool {
        false
    }

    /// How several processes can write it.
    fn sharing(&self) -> Result<Sharing>;

    /// Finishes what an interrupted run left, and tells what the target keeps for one source of incremental imports.
    fn recover(&self, _source: &str) -> Result<Stored> {
        Ok(Stored::default())
    }

    /// What [`Target::recover`] would tell, for a dry run, which changes nothing.
    fn inspect(&self, source: &str) -> Result<Stored> {
        self.recover(source)
    }

    /// The source's checkpoints in the newest neighbouring targets, for jobs that write to a new target each day.
    fn checkpoints_nearby(&self, _source: &str) -> Vec<Checkpoint> {
        Vec::new()
    }
}

/// Something that not every target can do.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Ability {
    Append,
    Replace,
    /// Replacing the rows that have the same key.
    Upsert,
    Delete,
    /// Gaining the source's new columns on request.
    ChangeSchema,
    /// Storing a [`Checkpoint`] together with the rows.
    Checkpoint,
    /// Keeping the finished chunks of a job that failed.
    Resume,
}

/// What becomes of a target that exists.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum IfExists {
    Fail,
    Append,
    Replace,
    /// Replaces only the partitions that get rows.
    ReplacePartitions,
}

/// The options that apply to every kind of target.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WriteOptions {
    /// If this is `None`, a directory must not exist yet, and a table is appended to.
    pub if_exists: Option<IfExists>,
    /// New rows replace the rows that have the same values in these columns.
    pub merge_key: Vec<String>,
    /// A boolean column that marks the rows to delete.
    pub delete_column: Option<String>,
    /// Whether the target gains the columns that only the source has.
    pub add_columns: bool,
}

/// Gives the time zone for converting instants to wall times. That may take queries, so it is called only if needed.
pub type AskZone<'a> = &'a mut dyn FnMut() -> Result<TimeZone>;

/// The rows that a target is to take, and what it is to do with them.
pub struct Request<'a> {
    pub schema: SchemaRef,
    pub zone: AskZone<'a>,
    pub upsert: Option<Upsert>,
    /// Whether the commit will come with a checkpoint.
    pub keeps_checkpoint: bool,
}

impl<'a> Request<'a> {
    pub fn new(schema: SchemaRef, zone: AskZone<'a>) -> Self {
        Self { schema, zone, upsert: None, keeps_checkpoint: false }
    }
}

/// New rows replace the target's rows that have the same key.
#[derive(Clone, Default)]
pub struct Upsert {
    pub key: Vec<String>,
    /// How the source compares the key's texts, where that is not by their bytes.
    pub equalities: Vec<(String, Equality)>,
    /// Among new rows with the same key, the greatest value in this column wins. Without a column, the last row wins.
    pub newest_by: Option<String>,
    /// Whether the source's own key is known to lie within `key`, so that no two new rows share one.
    pub is_unique: bool,
    /// Whether the source is known to have a different key, so that a late row may be older than the stored one.
    pub old_may_win: bool,
}

/// The columns of a target that does not take its columns from the rows.
pub struct FixedColumns {
    /// The columns in the order of a file's fields, each with whether it accepts a value. Generated columns do not.
    pub columns: Vec<(Field, bool)>,
    /// Whether the user listed them.
    pub is_listed: bool,
    /// The invisible columns. `SELECT *` leaves them out, so incoming rows may lack them.
    pub invisible: Vec<String>,
    pub key: Vec<String>,
    /// The zone of wall times that become instants.
    pub zone: TimeZone,
}

/// Opens a sample that has about the given fraction of a source's rows.
pub type Sampler = Arc<dyn Fn(f64) -> Result<Box<dyn Source>> + Send + Sync>;

/// What a target can ask about the table or query that is imported. Each answer may take a query.
pub trait SourceTable {
    fn comments(&self) -> Result<Comments>;

    /// The columns of its key, and a guess at the number of its rows.
    fn key_and_size(&self) -> Result<(Vec<String>, Option<u64>)>;

    /// The column that the user chose for splitting the rows between threads.
    fn split_column(&self) -> Option<&str>;

    /// Whether SQL transforms the rows, so that facts about the source table may not hold for the result.
    fn is_transformed(&self) -> bool;

    /// Returns a sampler whose rows have at least these columns.
    fn sampler(&self, columns: &[String]) -> Sampler;

    /// Makes the import read this column even if the user left it out. Returns whether it had been left out.
    fn include(&mut self, column: &str) -> bool;
}
