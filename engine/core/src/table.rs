//! Rows that SQL can ask for in part: some columns, and the rows that pass some filters.

use std::any::Any;
use std::sync::Arc;

use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::{Applies, Collation, Filter, Job, Result, Scan, Source};

/// Anything that SQL can read: a database's table, files, or a table of a lake.
pub trait Table: Send + Sync {
    /// The columns of its primary key are marked.
    fn schema(&self) -> SchemaRef;

    /// How a text column compares, if not by its bytes.
    fn collation(&self, _column: usize) -> Option<Arc<dyn Collation>> {
        None
    }

    fn applies(&self, _filter: &Filter) -> Applies {
        Applies::Not
    }

    /// Splits the rows into at most `shares` shares, or returns `None` if the table cannot be split.
    fn split(&self, _shares: usize, _job: &Job) -> Result<Option<Split>> {
        Ok(None)
    }

    /// Prepares a scan. `columns` must not be empty, and the table must be able to apply every filter. The scan returns
    /// either those columns in that order, or all of the table's columns. The limit is only a hint.
    fn scan(&self, columns: &[usize], filters: &[Filter], limit: Option<usize>) -> Result<Scan>;
}

/// A table's rows, cut up for several processes to read.
pub struct Split {
    pub shares: Vec<RowShare>,
    /// Whether all shares see the table at the same point in time.
    pub is_consistent: bool,
    /// Anything that must be kept alive while the shares are read, such as an exported snapshot.
    pub held: Option<Box<dyn Any>>,
}

/// The rows that one process reads.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum RowShare {
    All,
    /// The database rows that meet this SQL condition, read in the named snapshot if there is one.
    Range {
        condition: String,
        snapshot: Option<String>,
    },
    /// One of `count` shares of the files whose listing has this hash.
    Files {
        listing: String,
        index: usize,
        count: usize,
    },
}

/// The comments on a table and on its columns.
#[derive(Clone, Default)]
pub struct Comments {
    pub table: String,
    pub columns: Vec<(String, String)>,
}

/// A table that can only be read whole.
pub struct WholeTable<F> {
    pub schema: SchemaRef,
    pub open: F,
    /// A table that starts with the same columns, and knows their collations.
    pub described_by: Option<Arc<dyn Table>>,
}

impl<F: Fn() -> Result<Box<dyn Source + Send>> + Send + Sync> Table for WholeTable<F> {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn collation(&self, column: usize) -> Option<Arc<dyn Collation>> {
        self.described_by.as_ref()?.collation(column)
    }

    fn scan(&self, _: &[usize], _: &[Filter], _: Option<usize>) -> Result<Scan> {
        (self.open)().map(Scan::Alone)
    }
}
