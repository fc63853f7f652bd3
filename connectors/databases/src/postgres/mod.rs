//! PostgreSQL.

mod activity;
mod catalog;
mod changes;
mod columns;
mod connection;
pub(crate) mod decode;
mod equality;
mod eval;
mod fetch;
mod link;
mod load;
mod options;
mod relation;
mod server_error;
mod settings;
mod snapshot;
mod source;
mod sql;
mod table;
mod tls;
mod volatility;

use std::fmt;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use connection::{Connection, Requirements};
use jiff::tz::TimeZone;
use ladle_core::{Collation, Comments, Equality, Job, Result, Table, lock};
use options::Options;
pub use server_error::ServerError;
use settings::Purpose;
use snapshot::Snapshot;
use source::PostgresSource;

use crate::database::{
    Answers, Condition, Database, DatabaseSource, Dialect, Driver, Identity, Load, Product, ReadOptions, Rows,
    Selection, TableLoader, split_scheme,
};

/// The database of a `jdbc:postgresql:` or `postgres:` URL. No connection is made until it is used. `parameters` are
/// JDBC properties, `user` and `password` among them, which win over the URL's.
pub fn connect(url: &str, parameters: &[(String, String)]) -> Result<Database> {
    Postgres::parse(split_scheme(url).1, parameters).map(Database::of)
}

#[derive(Clone)]
struct Postgres {
    options: Options,
    /// The snapshot that every source reads in, if this handle holds one.
    held: Option<Arc<Snapshot>>,
    /// The snapshot of the tables that SQL is reading, for the next of them to join.
    of_tables: Arc<Mutex<Weak<Snapshot>>>,
    /// The latest snapshot, whose keeper can answer a question when the server has no connection to spare.
    latest: Arc<Mutex<Weak<Snapshot>>>,
    /// The ids of the child tables that are read by themselves, and so not as part of their parents.
    apart: Arc<[String]>,
}

impl Postgres {
    fn parse(rest: &str, parameters: &[(String, String)]) -> Result<Self> {
        let options = Options::parse(rest, parameters)?;
        Ok(Self { options, held: None, of_tables: Arc::default(), latest: Arc::default(), apart: Arc::default() })
    }

    fn snapshot(&self, read: &ReadOptions, job: &Job) -> Result<Arc<Snapshot>> {
        let named = || read.snapshot.as_deref().map(|name| Arc::new(Snapshot::named(name, &self.options)));
        if let Some(snapshot) = self.held.clone().or_else(named) {
            return Ok(snapshot);
        }
        let snapshot = Arc::new(Snapshot::export(&self.options, job)?);
        *lock(&self.latest) = Arc::downgrade(&snapshot);
        Ok(snapshot)
    }

    /// A connection for a question of ladle's own.
    fn ask(&self, job: &Job) -> Result<Arc<Connection>> {
        let keeper = lock(&self.latest).upgrade().and_then(|snapshot| snapshot.keeper.clone());
        let requirements = Requirements { purpose: Purpose::Ask, server: None, is_spare: keeper.is_some() };
        Connection::open_for(&self.options, requirements, job).map(Arc::new).or_else(|error| keeper.ok_or(error))
    }

    fn in_snapshot(&self, snapshot: Arc<Snapshot>) -> Self {
        Self { held: Some(snapshot), ..self.clone() }
    }

    fn open(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<PostgresSource> {
        PostgresSource::open(self.snapshot(read, job)?, selection, &self.apart, read, job)
    }
}

fn instants_from(micros: i64) -> String {
    format!("to_timestamp({})", (micros.div_euclid(1_000_000) - 1).max(-62_135_596_800))
}

impl Driver for Postgres {
    fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>> {
        Ok(Box::new(self.open(selection, read, job)?))
    }

    fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>> {
        let mut shared = lock(&self.of_tables);
        let snapshot = shared.upgrade().map_or_else(|| self.snapshot(&read, job), Ok)?;
        *shared = Arc::downgrade(&snapshot);
        Ok(Arc::new(table::PostgresTable::new(self.in_snapshot(snapshot), selection, read, job)?))
    }

    fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        _: usize,
        job: &Job,
    ) -> Result<(Database, Vec<String>)> {
        let snapshot = self.snapshot(read, job)?;
        let keeper = snapshot.keeper.clone().map_or_else(|| snapshot.join(job), Ok)?;
        let (tables, children) = catalog::tables_to_import(&keeper, excluded)?;
        Ok((Database::of(Self { apart: children.into(), ..self.in_snapshot(snapshot) }), tables))
    }

    fn hold(&self, _: &Selection, read: &ReadOptions, _: usize, job: &Job) -> Result<Database> {
        Ok(Database::of(self.in_snapshot(self.snapshot(read, job)?)))
    }

    fn export_snapshot(&self, job: &Job) -> Result<Option<(Database, String)>> {
        let snapshot = self.snapshot(&ReadOptions::default(), job)?;
        Ok(Some((Database::of(self.in_snapshot(snapshot.clone())), snapshot.name.clone())))
    }

    fn ranges(&self, selection: &Selection, connections: usize, most: usize, job: &Job) -> Result<Vec<Condition>> {
        let mut whole = selection.clone();
        if let (Rows::Table { filter, .. }, None) = (&mut whole.rows, &self.held) {
            (*filter, whole.boundary_query) = (None, None);
        }
        let source = self.open(&whole, &ReadOptions::default(), job)?;
        let split =
            source.relation.split(&source.connection, [connections.max(2).min(most), most], self.held.is_some())?;
        Ok(split
            .inspect_err(|reason| log::info!("The rows are one chunk, since {reason}."))
            .map_or(vec![Condition::all_rows()], |(ranges, _)| ranges.into_iter().map(Condition::new).collect()))
    }

    fn position(&self, job: &Job) -> Vec<(&'static str, String)> {
        let asked = "SELECT CASE WHEN pg_is_in_recovery() THEN pg_last_wal_replay_lsn() ELSE pg_current_wal_lsn() END";
        self.ask(job)
            .and_then(|own| own.values(asked))
            .into_iter()
            .flatten()
            .map(|place| ("log_position", place))
            .collect()
    }

    fn identity(&self, job: &Job) -> Result<Identity> {
        activity::identity(&*self.ask(job)?)
    }

    fn oldest_open_transaction(&self, job: &Job) -> Result<Option<Duration>> {
        activity::oldest_open_transaction(&*self.ask(job)?)
    }

    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        Ok((self.ask(&Job::default())?.time_zone()?, None))
    }

    fn target(&self, load: Load) -> Result<Box<dyn TableLoader>> {
        Ok(Box::new(load::PostgresTarget::open(&self.options, load)?))
    }

    fn eval(&self, sql: &str, job: &Job, answer: Answers<'_>) -> Result<()> {
        eval::eval(&self.options, sql, job, answer)
    }

    fn comments(&self, table: &str) -> Result<Comments> {
        let connection = self.ask(&Job::default())?;
        catalog::CatalogTable::find(&connection, table, &[])?.comments(&connection)
    }

    fn tables(&self, job: &Job) -> Result<Vec<String>> {
        catalog::tables(&*self.ask(job)?)
    }

    fn databases(&self, job: &Job) -> Result<Vec<String>> {
        self.ask(job)?.values("SELECT datname FROM pg_database WHERE NOT datistemplate ORDER BY datname")
    }

    fn equality(&self, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
        equality::equality(self, selection, column, job)
    }

    fn product(&self) -> Product {
        Product::Postgres
    }

    fn dialect(&self) -> &'static Dialect {
        &Dialect { quote: sql::quote, random: "random()", instants_from }
    }
}

impl fmt::Display for Postgres {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.options.fmt(f)
    }
}
