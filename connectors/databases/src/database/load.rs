//! Writing rows to a database: where they go, and what every kind of table promises.

use arrow_schema::{Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Remedy, Result};
use ladle_values::JavaType;

/// Where rows go, and how.
#[derive(Clone)]
pub struct Load {
    pub destination: Destination,
    /// The columns that the rows have, in their order. With none, all of the table's.
    pub columns: Option<Vec<String>>,
    pub mappings: Vec<(String, JavaType)>,
    pub update: Option<Update>,
    pub staging: Option<StagingTable>,
    /// Commit after so many rows on each connection, and so give up all or nothing.
    pub commit_every: Option<usize>,
    /// The zone of wall times that become instants, in place of the server's.
    pub time_zone: Option<TimeZone>,
}

#[derive(Clone)]
pub enum Destination {
    Table(String),
    /// Called once for each row.
    Procedure(String),
}

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Update {
    pub key: Vec<String>,
    /// Whether a row whose key matches none is inserted.
    pub inserts: bool,
}

/// A table that takes the rows first, from which they move in one transaction.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StagingTable {
    pub table: String,
    /// Whether rows that are in it at the start are deleted, or else are an error.
    pub clear: bool,
}

impl StagingTable {
    /// `table` is its name in SQL, and `gives_rows` runs a statement.
    pub fn prepare(&self, table: &str, mut gives_rows: impl FnMut(&str) -> Result<bool>) -> Result<()> {
        if gives_rows(&if self.clear {
            format!("DELETE FROM {table}")
        } else {
            format!("SELECT 1 FROM {table} LIMIT 1")
        })? {
            return Err(
                Error::usage(format!("the staging table {table} is not empty")).with_remedy(Remedy::ClearStagingTable)
            );
        }
        Ok(())
    }
}

pub(crate) use ladle_core::{Sources, Volume};

/// Runs once every row is in. It may give a last statement for the transaction, where there is only one.
pub type BeforeCommit<'a> = &'a (dyn Fn() -> Result<Option<String>> + Sync);

/// A driver's way into one table or procedure. It takes rows exactly, and all or nothing.
pub trait TableLoader {
    /// The columns in the order of a file's fields, each with whether it takes a value. Generated ones do not.
    fn columns(&self) -> Vec<(Field, bool)>;

    /// The columns that take a value.
    fn schema(&self) -> SchemaRef {
        let fields = self.columns().into_iter().filter_map(|(field, takes_value)| takes_value.then_some(field));
        Schema::new(fields.collect::<Vec<_>>()).into()
    }

    /// The columns that `SELECT *` leaves out, and that rows from elsewhere may therefore lack.
    fn invisible_columns(&self) -> Vec<String> {
        Vec::new()
    }

    /// The columns whose values the server writes anew, so that their text is not what it was given.
    fn reworded_columns(&self) -> Vec<String>;

    /// The columns of the table's key, in its order.
    fn key(&self) -> Vec<String>;

    /// The zone of wall times that become instants.
    fn time_zone(&self) -> TimeZone;

    /// What a load would do, a line per fact.
    fn explain(&mut self, input: &Volume) -> Result<Vec<String>>;

    /// The source has the columns that take a value.
    fn load(&mut self, source: Sources<'_>, input: &Volume, before_commit: BeforeCommit<'_>, job: &Job) -> Result<()>;
}
