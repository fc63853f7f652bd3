//! Rows that SQL can ask for in part: some columns, and the rows that pass some filters.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use ladle_engine::{Result, Source};

use crate::database::{Database, Selection};
pub use crate::database::{OpenScan, Scan};
use crate::files::Dataset;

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

    fn origin(&self) -> Origin<'_> {
        Origin::Other
    }

    /// `columns` is not empty, and every filter applies. The scan has those columns, in that order, or else all of the
    /// table's. The limit is a hint.
    fn scan(&self, columns: &[usize], filters: &[Filter], limit: Option<usize>) -> Result<Scan>;
}

/// What a table's rows can be shared out by.
pub enum Origin<'a> {
    Database(Database, &'a Selection),
    Files(&'a Dataset),
    Other,
}

/// What a table makes of a filter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Applies {
    Not,
    /// It keeps every row that passes, and maybe more.
    Loosely,
    Exactly,
}

#[derive(Debug, Clone)]
pub enum Filter {
    /// The value is text, as MySQL writes the column's type. Text compares by the column's collation.
    Compare {
        column: usize,
        operator: &'static str,
        value: String,
    },
    IsNull {
        column: usize,
        negated: bool,
    },
    All(Vec<Filter>),
    Any(Vec<Filter>),
}

impl Filter {
    /// As a condition, and how closely that follows it, given the same for each comparison and test for NULL.
    pub(crate) fn as_sql(&self, single: &dyn Fn(&Self) -> Option<(String, Applies)>) -> Option<(String, Applies)> {
        let (parts, word) = match self {
            Self::All(parts) => (parts, " AND "),
            Self::Any(parts) => (parts, " OR "),
            _ => return single(self),
        };
        let (conditions, closeness): (Vec<String>, Vec<Applies>) =
            parts.iter().map(|part| part.as_sql(single)).collect::<Option<_>>()?;
        Some((format!("({})", conditions.join(word)), closeness.into_iter().min()?))
    }

    /// Whether a comparison holds of two values in this order.
    pub(crate) fn holds(operator: &str, order: std::cmp::Ordering) -> bool {
        operator.contains(['<', '=', '>'][(order as i8 + 1) as usize])
    }
}

/// A database's rules for which texts are equal, and which comes first.
pub trait Collation: Send + Sync {
    fn name(&self) -> &str;

    /// Appends bytes that compare as the text does.
    fn key(&self, text: &str, out: &mut Vec<u8>) -> Result<()>;

    /// One character for all that count as the same. `%`, `_` and `\` stand only for themselves.
    fn fold(&self, character: char) -> Result<char>;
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
        (self.open)().map(Scan::from)
    }
}
