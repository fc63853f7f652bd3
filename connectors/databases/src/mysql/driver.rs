//! MySQL as one of the databases.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use ladle_core::{Collation, Comments, Job, Result, Table};
use ladle_values::calendar::MICROS_PER_SECOND;

use super::load::MySqlTarget;
use super::options::Options;
use super::session::Reader;
use super::source::{MySqlSource, hold_tables};
use super::table::{MySqlTable, conventions};
use crate::database::{
    Answers, Condition, Database, DatabaseSource, Dialect, Driver, Identity, Load, Product, ReadOptions, Rows,
    Selection, TableLoader, rows_of, split_scheme, values_of,
};

/// The database of a `jdbc:mysql:` or `jdbc:mariadb:` URL. No connection is made until it is used. `parameters` are
/// JDBC properties, `user` and `password` among them, which win over the URL's.
pub fn connect(url: &str, parameters: &[(String, String)]) -> Result<Database> {
    let (scheme, rest) = split_scheme(url);
    match rest.split_once("//") {
        Some(("" | "loadbalance:" | "replication:" | "sequential:" | "failover:" | "aurora:", address)) => {
            Options::parse_as(&scheme, address, parameters).map(Database::of)
        }
        _ => Err(ladle_core::Error::usage(format!(
            "the connection URL is of a form that ladle does not support; write it as jdbc:{scheme}://host/database"
        ))),
    }
}

fn reader(read: &ReadOptions) -> Reader {
    if read.through_connectorx { super::connectorx::READER } else { Reader::DIRECT }
}

/// Where the server's clocks go back, a later instant has an earlier wall time.
fn instants_from(micros: i64) -> String {
    let seconds = micros.div_euclid(MICROS_PER_SECOND).clamp(0, i64::from(i32::MAX) - 7200);
    format!("LEAST(FROM_UNIXTIME({seconds}), FROM_UNIXTIME({}) - INTERVAL 2 HOUR)", seconds + 7200)
}

impl Driver for Options {
    fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>> {
        Ok(Box::new(MySqlSource::open(self, reader(read), selection, read, job)?))
    }

    fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>> {
        let source = MySqlSource::open(self, reader(&read), &selection, &read, job)?;
        Ok(Arc::new(MySqlTable::new(source, reader(&read), selection, read, job)?))
    }

    fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        connections: usize,
        _: &Job,
    ) -> Result<(Database, Vec<String>)> {
        let (options, tables) = hold_tables(self, reader(read), read.consistency, excluded, connections)?;
        Ok((Database::of(options), tables))
    }

    fn hold(&self, selection: &Selection, read: &ReadOptions, connections: usize, job: &Job) -> Result<Database> {
        MySqlSource::open(self, reader(read), selection, read, job)?.hold(connections).map(Database::of)
    }

    fn release(&self, table: &str) {
        self.pool.iter().for_each(|pool| pool.release(table));
    }

    /// A table is cut along its key.
    fn ranges(&self, selection: &Selection, connections: usize, most: usize, job: &Job) -> Result<Vec<Condition>> {
        let mut whole = selection.clone();
        if let Rows::Table { filter, .. } = &mut whole.rows {
            (*filter, whole.boundary_query) = (None, None);
        }
        MySqlSource::open(self, Reader::DIRECT, &whole, &ReadOptions::default(), job)?.ranges(connections, most)
    }

    fn position(&self, job: &Job) -> Vec<(&'static str, String)> {
        let first_row = |sql: &&str| rows_of(self, sql, job).ok()?.into_iter().next();
        let asks: [(&[&'static str], [&str; 2]); 2] = [
            (&["gtids"], ["SELECT @@gtid_executed", "SELECT @@gtid_current_pos"]),
            (&["log_file", "log_position"], ["SHOW BINARY LOG STATUS", "SHOW MASTER STATUS"]),
        ];
        let answers = asks.iter().flat_map(|(names, statements)| {
            names.iter().copied().zip(statements.iter().find_map(first_row).unwrap_or_default())
        });
        answers.filter_map(|(name, value)| Some((name, value.filter(|value| !value.is_empty())?))).collect()
    }

    fn identity(&self, _: &Job) -> Result<Identity> {
        super::server::identity(self).map(Identity::unique)
    }

    fn oldest_open_transaction(&self, _: &Job) -> Result<Option<Duration>> {
        super::server::oldest_open_transaction(self)
    }

    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        conventions(self)
    }

    fn target(&self, load: Load) -> Result<Box<dyn TableLoader>> {
        Ok(Box::new(MySqlTarget::open(self, load)?))
    }

    fn eval(&self, sql: &str, job: &Job, answer: Answers<'_>) -> Result<()> {
        super::eval::eval(self, sql, job, answer)
    }

    fn comments(&self, table: &str) -> Result<Comments> {
        super::catalog::comments(self, table)
    }

    fn tables(&self, job: &Job) -> Result<Vec<String>> {
        values_of(self, "SHOW TABLES", job)
    }

    fn databases(&self, job: &Job) -> Result<Vec<String>> {
        values_of(self, "SHOW DATABASES", job)
    }

    fn product(&self) -> Product {
        Product::MySql
    }

    fn dialect(&self) -> &'static Dialect {
        &Dialect { quote: super::sql::quote, random: "RAND()", instants_from }
    }
}
