//! Planning the SQL of `sql` and of `--transform`.

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_core::{Error, Result, Table};
use ladle_databases::database::Database;
use ladle_sql::{Catalog, Query};
use ladle_values::convert::find_column;

use crate::arguments::SqlEngine;
use crate::terminal::print_lines;

pub type OpenTable<'a> = dyn Fn(&str) -> Result<Arc<dyn Table>> + 'a;

/// Tables by the names that the user gave them, and then those of a database.
#[derive(Default)]
pub struct Tables<'a> {
    pub named: Vec<(String, Arc<dyn Table>)>,
    pub database: Option<&'a OpenTable<'a>>,
}

impl Tables<'_> {
    /// The rows in flight, as `source` and under the table's own name.
    pub fn in_flight(name: Option<&String>, table: Arc<dyn Table>) -> Self {
        let names = ["source"]
            .into_iter()
            .chain(name.into_iter().flat_map(|name| [name.as_str(), name.rsplit('.').next().unwrap_or(name)]));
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

/// `None` if the query was only to be explained.
pub fn plan(sql: &str, tables: &Tables<'_>, settings: &ladle_sql::Settings, explains: bool) -> Result<Option<Query>> {
    let mut query = Query::plan(sql, tables, settings)?;
    if explains {
        return print_lines(query.source()?.explain(settings.parts)?).map(|()| None);
    }
    Ok(Some(query))
}

/// `database` lends its collation, and its zone unless one is chosen.
pub fn settings(
    engine: &SqlEngine,
    parts: usize,
    zone: Option<TimeZone>,
    database: Option<&Database>,
) -> Result<ladle_sql::Settings> {
    let (own_zone, collation) = database.map_or(Ok((TimeZone::UTC, None)), |database| database.conventions())?;
    Ok(ladle_sql::Settings {
        parts,
        memory_limit: engine.memory_limit,
        zone: zone.unwrap_or(own_zone),
        collation,
        pushes_down: !engine.no_pushdown,
    })
}
