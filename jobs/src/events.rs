//! What a job tells its caller: events while it runs, and an outcome at its end.

use std::time::Duration;

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Checkpoint, Error, Result, Sink};
use ladle_databases::database::Database;

/// The program that runs a job. Warnings do not come here, but go to the `log` crate.
pub trait Observer: Sync {
    /// An error fails the job, except at [`Event::Moved`], when the rows may be committed. Events may come from several threads.
    fn notify(&self, _event: Event<'_>) -> Result<()> {
        Ok(())
    }

    /// Takes the rows of SQL that has no target, as one part. `zone` is that in which its instants have their wall times.
    fn result_sink(&self, _schema: SchemaRef, _zone: &TimeZone) -> Result<Box<dyn Sink + '_>> {
        Err(Error::usage("the SQL has no target, and no observer takes its rows"))
    }
}

/// It observes nothing.
impl Observer for () {}

pub enum Event<'a> {
    /// An import has found its database.
    Connected(&'a Database),
    /// An incremental import reads the rows from this value of the check column on, or all of them.
    Increment {
        column: &'a str,
        lower_bound: Option<String>,
    },
    /// The job has been checked, and begins on this table or else on a query.
    Beginning {
        table: Option<&'a str>,
    },
    /// Rows move from now until [`Event::Moved`]. The job's handle counts them.
    Moving {
        estimated_rows: Option<u64>,
    },
    Moved,
    /// The tables of a whole database are known, and are about to be imported.
    TablesFound,
    /// One of them is committed.
    TableImported {
        table: &'a str,
        outcome: &'a Outcome,
        took: Duration,
    },
    /// Both sides of a comparison have been read.
    Compared {
        source: &'a str,
        target: &'a str,
    },
    /// What a dry run would do.
    Preview(Preview),
    /// The plan of a dry run's SQL, a line per step.
    Explained(Vec<String>),
}

pub struct Preview {
    /// The columns as they are read, and as they would be stored.
    pub read: SchemaRef,
    pub written: SchemaRef,
    pub estimated_rows: Option<u64>,
    /// A line per step. The first of each is a summary of the others.
    pub reading: Vec<String>,
    pub writing: Vec<String>,
}

/// What a job that succeeded has done.
#[derive(Debug, Clone, Default)]
pub struct Outcome {
    pub rows: u64,
    /// Written to files, or read from them.
    pub bytes: u64,
    /// Where the rows came from and went to, in words and with no password. They are empty where there is no one place.
    pub source: String,
    pub target: String,
    /// Where an incremental import ended.
    pub checkpoint: Option<Checkpoint>,
    /// How many tables were imported or created, by the jobs that may do more or less than one.
    pub tables: usize,
    /// How many columns were compared.
    pub columns: usize,
}
