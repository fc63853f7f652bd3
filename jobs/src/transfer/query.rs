//! SQL as a job's input, and the tables that it may name.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Source, Table, Volume};
use ladle_databases::database::{Consistency, Database};
use ladle_sql::{Catalog, Query, QueryOptions};
use ladle_values::convert::find_column;

use super::input::Input;
use crate::cluster::Shares;
use crate::spec::RunOptions;

pub type OpenTable<'a> = dyn Fn(&str) -> Result<Arc<dyn Table>> + 'a;

/// Tables by the names that the user gave them, and then those of a database.
#[derive(Default)]
pub struct Tables<'a> {
    pub named: Vec<(String, Arc<dyn Table>)>,
    pub database: Option<&'a OpenTable<'a>>,
}

impl Tables<'_> {
    /// The rows in flight, as `source` and under the table's own name.
    pub fn in_flight(name: Option<&str>, table: Arc<dyn Table>) -> Self {
        let names = ["source"]
            .into_iter()
            .chain(name.into_iter().flat_map(|name| [name, name.rsplit('.').next().unwrap_or(name)]));
        Self { named: names.map(|name| (name.to_owned(), table.clone())).collect(), database: None }
    }
}

impl Catalog for Tables<'_> {
    fn table(&self, name: &str) -> Result<Arc<dyn Table>> {
        let mut names: Vec<&str> = self.named.iter().map(|(name, _)| name.as_str()).collect();
        match (find_column(names.iter().copied(), name), &self.database) {
            (Some(index), _) => Ok(self.named[index].1.clone()),
            (None, Some(open)) => open(name),
            (None, None) => {
                names.dedup();
                Err(Error::usage(format!("there is no such table; the tables here are: {}", names.join(", "))))
            }
        }
    }
}

/// `database` lends its collation, and its zone unless one is chosen.
pub fn query_options(
    options: &RunOptions,
    zone: Option<TimeZone>,
    database: Option<&Database>,
) -> Result<QueryOptions> {
    let (own_zone, collation) = database.map_or(Ok((TimeZone::UTC, None)), |database| database.conventions())?;
    Ok(QueryOptions {
        parts: options.num_mappers,
        memory_limit: options.sql.memory_limit,
        zone: zone.unwrap_or(own_zone),
        collation,
        pushes_down: options.sql.pushdown,
    })
}

pub struct QueryInput {
    query: Query,
    options: QueryOptions,
    /// That with which its tables are read.
    consistency: Consistency,
}

impl QueryInput {
    pub fn plan(sql: &str, tables: &Tables<'_>, options: QueryOptions, consistency: Consistency) -> Result<Self> {
        Ok(Self { query: Query::plan(sql, tables, &options)?, options, consistency })
    }
}

impl Input for QueryInput {
    fn schema(&self) -> SchemaRef {
        self.query.schema()
    }

    fn zone(&mut self) -> Result<TimeZone> {
        Ok(self.options.zone.clone())
    }

    fn volume(&self) -> Volume {
        Volume::in_parts(self.query.parts())
    }

    fn source(&mut self) -> Result<Box<dyn Source>> {
        self.query.source()
    }

    fn split(self: Box<Self>, shares: usize, job: &Job) -> Result<Shares> {
        let table = self.query.row_wise_table();
        drop(self.query);
        match table {
            Some(table) => Shares::of(table.split(shares, job)?, self.consistency),
            None => Ok(Shares::whole("its SQL joins, groups, orders, limits or reads the clock")),
        }
    }

    fn explain(&mut self) -> Result<Option<Vec<String>>> {
        self.query.source()?.explain(self.options.parts).map(Some)
    }

    fn prepare_retry(&mut self, error: Error, can_restart: bool, job: &Job) -> Result<()> {
        self.query.prepare_retry(error, can_restart, job)
    }
}
