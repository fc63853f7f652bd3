//! What to read from a database, and how.

use arrow_schema::Schema;
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, Source};
use ladle_values::convert::find_column;
use ladle_values::{JavaType, Spelling};

use super::Condition;

/// What to read.
#[derive(Clone)]
pub struct Selection {
    pub rows: Rows,
    /// The column to share the rows out by, where the source has no better one.
    pub split_by: Option<String>,
    /// Gives the least and greatest value of the split column to read.
    pub boundary_query: Option<String>,
    /// A further condition that the rows must pass, such as one range of them or an increment.
    pub condition: Option<Condition>,
    /// A hint that the reader needs no more than this many rows.
    pub limit: Option<usize>,
}

impl ReadOptions {
    pub(crate) fn maps(&self, schema: &Schema, column: usize) -> bool {
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        self.mappings.iter().any(|(name, _)| find_column(names(), name) == Some(column))
    }
}

impl Selection {
    pub fn table(name: &str) -> Self {
        Self {
            rows: Rows::Table { name: name.into(), columns: None, filter: None },
            split_by: None,
            boundary_query: None,
            condition: None,
            limit: None,
        }
    }

    pub(crate) fn condition_sql(&self) -> Option<&str> {
        self.condition.as_ref().map(|condition| condition.sql.as_str())
    }

    /// The selection and options for a scan by SQL of only some of the `schema`'s columns. A query is always read whole.
    pub(crate) fn narrowed(
        &self,
        read: &ReadOptions,
        schema: &Schema,
        columns: &[usize],
        conditions: impl Iterator<Item = String>,
        limit: Option<usize>,
    ) -> (Self, ReadOptions) {
        let (mut selection, mut read) = (self.clone(), read.clone());
        if let Rows::Table { columns: wanted, filter, .. } = &mut selection.rows {
            let names: Vec<String> = columns.iter().map(|&index| schema.field(index).name().clone()).collect();
            read.mappings.retain(|(name, _)| find_column(names.iter().map(String::as_str), name).is_some());
            // The line break ends a trailing comment.
            let conditions: Vec<String> = filter.iter().map(|own| format!("({own}\n)")).chain(conditions).collect();
            (*wanted, *filter) = (Some(names), (!conditions.is_empty()).then(|| conditions.join(" AND ")));
            selection.limit = limit;
        }
        (selection, read)
    }

    /// Adds a column to those that are listed, unless it is among them. Returns whether it did.
    pub fn include(&mut self, column: &str) -> bool {
        let Rows::Table { columns: Some(columns), .. } = &mut self.rows else { return false };
        let is_lacking = find_column(columns.iter().map(|name| name.trim_matches(['`', '"'])), column).is_none();
        columns.extend(is_lacking.then(|| column.to_owned()));
        is_lacking
    }
}

#[derive(Clone)]
pub enum Rows {
    Table {
        name: String,
        columns: Option<Vec<String>>,
        filter: Option<String>,
    },
    /// A query, which may hold Sqoop's `$CONDITIONS`.
    Query(String),
}

#[derive(Clone, Default)]
pub struct ReadOptions {
    pub through_connectorx: bool,
    pub consistency: Consistency,
    pub mappings: Vec<(String, JavaType)>,
    /// How the rows will be spelled, if they are bound for text. Columns that the server already sends in that
    /// spelling then stay text, and mysqldump's zero dates and padding are kept.
    pub spelling: Option<Spelling>,
    /// The zone in which instants become text, in place of the server's.
    pub time_zone: Option<TimeZone>,
    /// A snapshot that another process has exported, to read in.
    pub snapshot: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Consistency {
    /// All rows are of one moment.
    #[default]
    Snapshot,
    /// Each chunk is of its own moment.
    None,
    /// Even uncommitted changes are read.
    Uncommitted,
}

pub trait DatabaseSource: Source + Send {
    /// The zone in which instants are to be written as text. Finding the server's may take some queries.
    fn time_zone(&mut self) -> Result<TimeZone>;

    /// The columns of the table's key, in its order, whether or not they are selected.
    fn key(&self) -> Vec<String>;
}

/// The split column, and the two values of a boundary query for it.
pub(crate) fn bounds<C, T>(
    query: &str,
    column: Option<C>,
    first_row: impl FnOnce() -> Result<Vec<T>>,
) -> Result<(C, [T; 2])> {
    let column =
        column.ok_or_else(|| Error::usage("a boundary query needs a split column, or a table with a primary key"))?;
    log::info!(target: "db.DataDrivenDBInputFormat", "BoundingValsQuery: {query}");
    let mut row = first_row().map_err(|error| error.context("the boundary query failed"))?;
    row.truncate(2);
    Ok((column, row.try_into().map_err(|_| Error::usage("the boundary query must give a row of two values"))?))
}
