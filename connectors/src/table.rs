//! Rows that SQL can ask for in part: some columns, and the rows that pass some filters.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use ladle_engine::{Job, Partition, Result, Source};

use crate::database::{Database, Selection};
use crate::files::Dataset;
use crate::mysql::{self, MySqlSource};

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

pub struct Scan(pub(crate) ScanKind);

pub(crate) enum ScanKind {
    MySql(Box<MySqlSource>),
    Other(Box<dyn Source + Send>),
}

/// The partitions of one scan.
pub struct OpenScan {
    pub partitions: Vec<Box<dyn Partition>>,
    /// Whether it shares its connection with other scans, and so holds them up until it has been read to its end.
    pub takes_turns: bool,
}

impl Scan {
    pub fn new(source: impl Source + Send + 'static) -> Self {
        Self(ScanKind::Other(Box::new(source)))
    }

    pub fn source(&mut self) -> &mut dyn Source {
        match &mut self.0 {
            ScanKind::MySql(source) => source.as_mut(),
            ScanKind::Other(source) => source.as_mut(),
        }
    }

    pub(crate) fn into_source(self) -> Box<dyn Source + Send> {
        match self.0 {
            ScanKind::MySql(source) => source,
            ScanKind::Other(source) => source,
        }
    }

    /// Starts the scans, those of each database server in one snapshot.
    pub fn open_together(scans: Vec<Self>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
        let (mut opened, mut servers) = (Vec::new(), Vec::<(Vec<usize>, Vec<MySqlSource>)>::new());
        for (index, scan) in scans.into_iter().enumerate() {
            match scan.0 {
                ScanKind::Other(source) => {
                    opened.push((index, OpenScan { partitions: source.open(parts, job)?, takes_turns: false }))
                }
                ScanKind::MySql(source) => {
                    match servers.iter_mut().find(|(_, others)| others[0].shares_login_with(&source)) {
                        Some((indices, others)) => {
                            indices.push(index);
                            others.push(*source);
                        }
                        None => servers.push((vec![index], vec![*source])),
                    }
                }
            }
        }
        for (indices, sources) in servers {
            opened.extend(indices.into_iter().zip(mysql::open_together(sources, parts, job)?));
        }
        opened.sort_by_key(|(index, _)| *index);
        Ok(opened.into_iter().map(|(_, scan)| scan).collect())
    }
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
        Ok(Scan(ScanKind::Other((self.open)()?)))
    }
}
