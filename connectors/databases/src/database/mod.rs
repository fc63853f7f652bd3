//! A database by its URL, and what can be asked of any of them.

mod address;
mod condition;
mod identity;
mod lexicon;
mod load;
pub(crate) mod loading;
mod progress;
mod query;
mod scheduler;
mod selection;
mod shards;
mod share_ledger;
mod target;
mod volatile;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

pub use address::{Address, split_scheme};
pub use condition::Condition;
pub use identity::Identity;
use jiff::tz::TimeZone;
use ladle_core::{Collation, Comments, Equality, Job, Result, RowShare, Split, Table};
pub(crate) use lexicon::Lexicon;
pub(crate) use load::{BeforeCommit, Sources, Volume};
pub use load::{Destination, Load, StagingTable, TableLoader, Update};
pub(crate) use progress::ChunkProgress;
pub use query::{ParsedQuery, ResultKey};
pub(crate) use scheduler::{ChunkReader, schedule};
pub(crate) use selection::bounds;
pub use selection::{Consistency, DatabaseSource, ReadOptions, Rows, Selection};
pub use target::DatabaseTarget;
pub use volatile::{Definitions, Volatile};

/// A handle on a driver, which is cheap to clone. It displays without its password.
#[derive(Clone)]
pub struct Database(Arc<dyn Driver>);

/// What ladle asks of every kind of database. A driver displays as its URL, without the password.
pub trait Driver: fmt::Display + Send + Sync {
    /// Connects, and checks the selection. No row is read yet.
    fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>>;

    /// The selection as a table for SQL to scan. `read.spelling` must be `None`, since SQL needs typed values.
    fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>>;

    /// A handle on this database whose sources all read one snapshot, through at most `connections` connections. Also
    /// returns the tables that are not excluded, largest first.
    fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        connections: usize,
        job: &Job,
    ) -> Result<(Database, Vec<String>)>;

    /// Like [`Driver::hold_tables`], for the tables of one selection.
    fn hold(&self, selection: &Selection, read: &ReadOptions, connections: usize, job: &Job) -> Result<Database>;

    /// Says that one of the held tables will not be read again, so that it may be altered.
    fn release(&self, _table: &str) {}

    /// A handle that keeps a snapshot open, and the name by which other processes can join it until the handle is dropped.
    fn export_snapshot(&self, _job: &Job) -> Result<Option<(Database, String)>> {
        Ok(None)
    }

    /// Up to `most` values for [`Selection::condition`]. Each row is in exactly one, even if the table changes.
    fn ranges(&self, _selection: &Selection, _connections: usize, _most: usize, _job: &Job) -> Result<Vec<Condition>> {
        Ok(vec![Condition::all_rows()])
    }

    /// Where the server's log stands, as far as this account may see.
    fn position(&self, _job: &Job) -> Vec<(&'static str, String)> {
        Vec::new()
    }

    /// What tells this database from every other, whichever host name, port or proxy leads to it.
    fn identity(&self, job: &Job) -> Result<Identity>;

    /// For how long the oldest transaction of another session has been open: zero if there is none, and `None` if the
    /// server does not show this account all of them.
    fn oldest_open_transaction(&self, _job: &Job) -> Result<Option<Duration>> {
        Ok(None)
    }

    /// The zone in which the database writes instants, and how it compares texts that are no column's.
    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)>;

    /// Whether its URL is a relative path, which names another database in a process with another directory.
    fn is_relative(&self) -> bool {
        false
    }

    /// Connects, and checks the destination. Nothing is changed yet.
    fn target(&self, load: Load) -> Result<Box<dyn TableLoader>>;

    /// Runs and commits one statement.
    fn eval(&self, sql: &str, job: &Job, answer: Answers<'_>) -> Result<()>;

    fn comments(&self, _table: &str) -> Result<Comments> {
        Ok(Comments::default())
    }

    /// The names of the tables and views.
    fn tables(&self, job: &Job) -> Result<Vec<String>>;

    fn databases(&self, job: &Job) -> Result<Vec<String>>;

    /// How a column of the selection that is read as text compares, if not by its bytes.
    fn equality(&self, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
        let table = self.table(selection.clone(), ReadOptions::default(), job)?;
        let collation = table.schema().index_of(column).ok().and_then(|place| table.collation(place));
        drop(table);
        // This makes the collation open its connection now, before the readers take all that the account may have.
        collation.iter().try_for_each(|collation| collation.key("a", &mut Vec::new()))?;
        Ok(collation.map(Equality::Collated))
    }

    fn product(&self) -> Product;

    fn dialect(&self) -> &'static Dialect;
}

/// Whose SQL a database speaks.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Product {
    MySql,
    Postgres,
    Sqlite,
}

/// How to write the conditions that ladle adds to a selection.
pub struct Dialect {
    pub quote: fn(&str) -> String,
    /// A number from 0 to 1, drawn anew for each row.
    pub random: &'static str,
    /// SQL for a lower bound that lets through every instant from the given one (microseconds since 1970) onwards.
    pub instants_from: fn(i64) -> String,
}

pub type Answers<'a> = &'a mut dyn FnMut(Answer<'_>) -> Result<()>;

/// A piece of a statement's reply.
pub enum Answer<'a> {
    /// Each column's name, and how many characters its values may have.
    Columns(&'a [(String, usize)]),
    Row(&'a [Option<String>]),
    Updated(u64),
}

impl Database {
    /// The same tables in several databases, read as one. `column` is added to the rows, with their shard's name.
    pub fn shards(shards: Vec<(String, Self)>, column: Option<String>) -> Result<Self> {
        shards::Shards::new(shards, column).map(Self::of)
    }

    /// Cuts the selection's rows into ranges for other processes, which share a snapshot if the database can.
    pub fn split(&self, selection: &Selection, shares: usize, job: &Job) -> Result<Split> {
        let (held, snapshot) = self.export_snapshot(job)?.unzip();
        let conditions = held.as_ref().unwrap_or(self).ranges(selection, shares, shares, job)?;
        let share = |range: Condition| RowShare::Range { condition: range.to_string(), snapshot: snapshot.clone() };
        Ok(Split {
            shares: conditions.into_iter().map(share).collect(),
            is_consistent: snapshot.is_some(),
            held: held.map(|database| Box::new(database) as _),
        })
    }

    pub fn of(driver: impl Driver + 'static) -> Self {
        Self(Arc::new(driver))
    }
}

/// A small result as text, in which `None` is NULL.
pub type TextRows = Vec<Vec<Option<String>>>;

/// All the rows that a statement gives.
pub(crate) fn rows_of(driver: &dyn Driver, sql: &str, job: &Job) -> Result<TextRows> {
    let mut rows = Vec::new();
    driver.eval(sql, job, &mut |answer| {
        if let Answer::Row(cells) = answer {
            rows.push(cells.to_vec());
        }
        Ok(())
    })?;
    Ok(rows)
}

/// The values of a statement that gives one column, without its NULLs.
pub fn values_of(driver: &dyn Driver, sql: &str, job: &Job) -> Result<Vec<String>> {
    Ok(rows_of(driver, sql, job)?.into_iter().flatten().flatten().collect())
}

impl Deref for Database {
    type Target = dyn Driver;

    fn deref(&self) -> &Self::Target {
        self.0.as_ref()
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
