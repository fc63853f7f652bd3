//! SQL over ladle's tables, run by DataFusion and answered as MySQL would.
//!
//! A statement is parsed as MySQL's, and `dialect` rewrites it into calls of `functions`, which have MySQL's types
//! and refuse to overflow. Once DataFusion has resolved its names, `compare` makes comparisons follow each column's
//! collation. `scan` feeds the plan from the tables, and `query` turns its result into a source.

mod collated;
mod compare;
mod dialect;
mod errors;
mod functions;
mod lineage;
mod memory;
mod pushdown;
mod query;
mod refusals;
mod result;
mod scan;
mod spill;

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_core::{Collation, Result, Table};
pub use query::Query;

/// The tables that a statement may name.
pub trait Catalog {
    /// The name is as it was typed, and may be `database.table`.
    fn table(&self, name: &str) -> Result<Arc<dyn Table>>;
}

#[derive(Clone)]
pub struct QueryOptions {
    /// How many threads work on the rows.
    pub parts: usize,
    /// The bytes that sorts, joins and aggregates may hold together.
    pub memory_limit: usize,
    /// The zone in which instants have their wall times.
    pub zone: TimeZone,
    /// How texts compare that come from no column.
    pub collation: Option<Arc<dyn Collation>>,
    /// Whether tables are given the filters and limits that they can apply. The answer is the same either way.
    pub pushes_down: bool,
}
