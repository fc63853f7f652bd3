//! A database by its URL, and what can be asked of any of them.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_engine::{Error, Job, Result, Source};

use crate::connectorx::{self, sqlite};
use crate::mysql::{self, MySqlSource};
use crate::table::{Collation, Table, WholeTable};
use crate::values::convert::find_column;
use crate::values::{JavaType, Spelling};

/// It displays without its password.
#[derive(Clone)]
pub enum Database {
    MySql(Box<mysql::Options>),
    Sqlite(PathBuf),
}

/// What to read.
#[derive(Clone)]
pub struct Selection {
    pub rows: Rows,
    /// The column to share the rows out by, where the source has no better one.
    pub split_by: Option<String>,
    /// Gives the least and greatest value of the split column to read.
    pub boundary_query: Option<String>,
    /// SQL on the columns of the table or of the query's result, which the rows must pass too.
    pub condition: Option<String>,
    /// A hint that so many rows are enough.
    pub limit: Option<usize>,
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

    /// Adds a column to those that are listed, unless it is among them. Returns whether it did.
    pub fn include(&mut self, column: &str) -> bool {
        let Rows::Table { columns: Some(columns), .. } = &mut self.rows else { return false };
        let is_lacking = find_column(columns.iter().map(|name| name.trim_matches('`')), column).is_none();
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
    /// It may hold Sqoop's `$CONDITIONS`.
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
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Consistency {
    /// All rows are of one moment.
    #[default]
    Snapshot,
    /// Each chunk is of its own moment.
    None,
    /// Even uncommitted changes are read.
    Uncommitted,
}

impl ReadOptions {
    fn mysql_reader(&self) -> mysql::Reader {
        if self.through_connectorx { connectorx::mysql::READER } else { mysql::Reader::DIRECT }
    }
}

pub trait DatabaseSource: Source + Send {
    /// The zone in which instants are to be written as text. Finding the server's may take some queries.
    fn time_zone(&mut self) -> Result<TimeZone>;

    /// The columns of the table's key, in its order, whether or not they are selected.
    fn key(&self) -> Vec<String>;
}

/// Where rows go, and how.
#[derive(Clone)]
pub struct Load {
    pub destination: Destination,
    /// The columns that the rows have, in their order. With none, all of the table's.
    pub columns: Option<Vec<String>>,
    pub mappings: Vec<(String, JavaType)>,
    pub update: Option<Update>,
    pub staging: Option<Staging>,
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

#[derive(Clone)]
pub struct Update {
    pub key: Vec<String>,
    /// Whether a row whose key matches none is inserted.
    pub inserts: bool,
}

/// A table that takes the rows first, from which they move in one transaction.
#[derive(Clone)]
pub struct Staging {
    pub table: String,
    /// Whether rows that are in it at the start are deleted, or else are an error.
    pub clear: bool,
}

/// What a load needs to know of its rows beforehand.
pub struct LoadInput {
    pub parts: usize,
    /// Guesses, to hold against the server's caps on a transaction.
    pub bytes: u64,
    pub rows: Option<u64>,
    /// The same only for sources that give each part the same rows. Without it, one connection loads them all.
    pub identity: Option<String>,
}

/// What a table says of itself and of its columns.
#[derive(Clone, Default)]
pub struct Comments {
    pub table: String,
    pub columns: Vec<(String, String)>,
}

/// A piece of a statement's reply.
pub enum Answer<'a> {
    /// Each column's name, and how many characters its values may have.
    Columns(&'a [(String, usize)]),
    Row(&'a [Option<String>]),
    Updated(u64),
}

impl Database {
    /// `parameters` are JDBC properties, `user` and `password` among them, which win over the URL's.
    pub fn parse(url: &str, parameters: &[(String, String)]) -> Result<Self> {
        let (scheme, rest) = url.trim().trim_start_matches("jdbc:").split_once(':').unwrap_or_default();
        match (scheme.to_ascii_lowercase().as_str(), rest.split_once("//")) {
            (
                "mysql" | "mariadb",
                Some(("" | "loadbalance:" | "replication:" | "sequential:" | "failover:" | "aurora:", address)),
            ) => Ok(Self::MySql(Box::new(mysql::Options::parse(address, parameters)?))),
            ("sqlite", _) => Ok(Self::Sqlite(rest.strip_prefix("//").unwrap_or(rest).into())),
            _ => Err(Error::usage(
                "the connection URL is not one that ladle knows; it takes jdbc:mysql://host/database, \
                 jdbc:mariadb://host/database, mysql://host/database and jdbc:sqlite:file",
            )),
        }
    }

    /// Connects, and checks the selection. No row is read yet.
    pub fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>> {
        Ok(match self {
            Self::MySql(options) => Box::new(MySqlSource::open(options, read.mysql_reader(), selection, read, job)?),
            Self::Sqlite(path) => Box::new(sqlite::SqliteSource::open(path, selection, read, job)?),
        })
    }

    /// The same database, whose sources all read one snapshot through a pool of connections. Its tables come with it,
    /// largest first.
    pub fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        connections: usize,
        job: &Job,
    ) -> Result<(Self, Vec<String>)> {
        match self {
            Self::MySql(options) => {
                let (options, tables) =
                    mysql::hold_tables(options, read.mysql_reader(), read.consistency, excluded, connections)?;
                Ok((Self::MySql(Box::new(options)), tables))
            }
            Self::Sqlite(_) => {
                Ok((self.clone(), self.tables(job)?.into_iter().filter(|name| !excluded.contains(name)).collect()))
            }
        }
    }

    /// The same, for the tables of one selection.
    pub fn hold(&self, selection: &Selection, read: &ReadOptions, connections: usize, job: &Job) -> Result<Self> {
        let Self::MySql(options) = self else { return Ok(self.clone()) };
        Ok(Self::MySql(Box::new(
            MySqlSource::open(options, read.mysql_reader(), selection, read, job)?.hold(connections)?,
        )))
    }

    /// Conditions that share out the selection's rows, also as they change: a table is cut along its key.
    pub fn ranges(&self, selection: &Selection, connections: usize, most: usize, job: &Job) -> Result<Vec<String>> {
        let Self::MySql(options) = self else { return Ok(vec!["TRUE".into()]) };
        let mut whole = selection.clone();
        if let Rows::Table { filter, .. } = &mut whole.rows {
            (*filter, whole.boundary_query) = (None, None);
        }
        MySqlSource::open(options, mysql::Reader::DIRECT, &whole, &ReadOptions::default(), job)?
            .ranges(connections, most)
    }

    /// Where the server's log stands, as far as this account may see.
    pub fn position(&self, job: &Job) -> Vec<(&'static str, String)> {
        let first_row = |sql: &&str| {
            let mut row = None;
            let mut keep = |answer: Answer<'_>| {
                row = row.take().or(if let Answer::Row(cells) = answer { Some(cells.to_vec()) } else { None });
                Ok(())
            };
            self.eval(sql, job, &mut keep).ok().and(row)
        };
        let asks: [(&[&'static str], [&str; 2]); 2] = [
            (&["gtids"], ["SELECT @@gtid_executed", "SELECT @@gtid_current_pos"]),
            (&["log_file", "log_position"], ["SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"]),
        ];
        let answers = asks.iter().filter(|_| matches!(self, Self::MySql(_))).flat_map(|(names, statements)| {
            names.iter().copied().zip(statements.iter().find_map(first_row).unwrap_or_default())
        });
        answers.filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?))).collect()
    }

    /// The selection as a table for SQL to scan.
    pub fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>> {
        let read = ReadOptions { spelling: None, ..read };
        Ok(match self {
            Self::MySql(options) => {
                let source = MySqlSource::open(options, read.mysql_reader(), &selection, &read, job)?;
                Arc::new(mysql::MySqlTable::new(source, read.mysql_reader(), selection, read, job)?)
            }
            Self::Sqlite(path) => {
                let (path, job) = (path.clone(), job.clone());
                let open = move || {
                    Ok(Box::new(sqlite::SqliteSource::open(&path, &selection, &read, &job)?) as Box<dyn Source + Send>)
                };
                Arc::new(WholeTable { schema: open()?.schema(), open, described_by: None })
            }
        })
    }

    /// The zone in which the database writes instants, and how it compares texts that are no column's.
    pub fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        match self {
            Self::MySql(options) => mysql::conventions(options),
            Self::Sqlite(_) => Ok((TimeZone::UTC, None)),
        }
    }

    /// Connects, and checks the destination. Nothing is changed yet.
    pub fn target(&self, load: Load) -> Result<mysql::MySqlTarget> {
        match self {
            Self::MySql(options) => mysql::MySqlTarget::open(options, load),
            Self::Sqlite(_) => Err(Error::usage("ladle writes to MySQL and MariaDB, and only reads SQLite")),
        }
    }

    /// Runs and commits one statement.
    pub fn eval(&self, sql: &str, job: &Job, answer: &mut dyn FnMut(Answer<'_>) -> Result<()>) -> Result<()> {
        match self {
            Self::MySql(options) => mysql::eval(options, sql, job, answer),
            Self::Sqlite(path) => sqlite::eval(path, sql, job, answer),
        }
    }

    /// A condition that about this share of the rows pass.
    pub fn sample_condition(&self, share: f64) -> String {
        let draw = if matches!(self, Self::MySql(_)) { "RAND()" } else { "(random() & 1048575) / 1048576.0" };
        format!("{draw} < {share:e}")
    }

    pub fn comments(&self, table: &str) -> Result<Comments> {
        match self {
            Self::MySql(options) => mysql::comments(options, table),
            Self::Sqlite(_) => Ok(Comments::default()),
        }
    }

    /// Views too.
    pub fn tables(&self, job: &Job) -> Result<Vec<String>> {
        self.names(if matches!(self, Self::MySql(_)) { "SHOW TABLES" } else { sqlite::LIST_TABLES }, job)
    }

    pub fn databases(&self, job: &Job) -> Result<Vec<String>> {
        self.names(if matches!(self, Self::MySql(_)) { "SHOW DATABASES" } else { sqlite::LIST_DATABASES }, job)
    }

    fn names(&self, sql: &str, job: &Job) -> Result<Vec<String>> {
        let mut names = Vec::new();
        self.eval(sql, job, &mut |answer| {
            if let Answer::Row([Some(name), ..]) = answer {
                names.push(name.clone());
            }
            Ok(())
        })?;
        Ok(names)
    }
}

impl fmt::Display for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::MySql(options) => options.fmt(f),
            Self::Sqlite(path) => write!(f, "sqlite:{}", path.display()),
        }
    }
}
