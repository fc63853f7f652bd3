//! What an import reads, a table or a query, and the conditions that share it out.

use ladle_core::{Error, Result, is_volatile};
use ladle_values::convert::{find_column, require_column};
use serde_json::Value;
use tokio_postgres::{Column, Statement};

use super::catalog::CatalogTable;
use super::changes;
use super::connection::Connection;
use super::server_error::is_hidden_rows_error;
use super::sql::{literal, parenthesized, quote, quoted_list};
use super::volatility::{can_be_split, has_step, uses_index};
use crate::database::Lexicon::Standard;
use crate::database::{Rows, Selection, bounds};

/// A table of up to this many pages is read through one connection, and comes out in key order.
const SMALL_PAGES: u64 = 256;
const SMALL_ROWS: u64 = 10_000;
const SAMPLE_ROWS: u64 = 3000;
const ADMIT_POLICIES: &str = "SET LOCAL row_security = on";

pub struct Relation {
    table: Option<CatalogTable>,
    /// All the columns of the table or query.
    described: Statement,
    /// The columns to read: the position of each in `described`, and its name in SQL.
    wanted: Vec<(usize, String)>,
    from: String,
    filters: Vec<String>,
    /// The condition that keeps to the table's partitions and children.
    members: Option<String>,
    /// Whether row security is let in, since it hides nothing.
    admits_policies: bool,
    /// Whether each table that turns out to be read must be checked for policies that hide rows.
    checks_policies: bool,
    /// The column to share the rows out by, as SQL names it.
    split_by: Option<String>,
    limit: Option<usize>,
    pages: Option<[u64; 2]>,
    plan: Value,
    is_volatile: bool,
}

impl Relation {
    /// Unless `is_alone`, other sources use the connection too, and so its settings must stay.
    pub fn resolve(connection: &Connection, is_alone: bool, selection: &Selection, apart: &[String]) -> Result<Self> {
        let mut filters: Vec<String> = selection.condition_sql().into_iter().map(parenthesized).collect();
        let (table, mut from, listed, user_sql) = match &selection.rows {
            Rows::Table { name, columns, filter } => {
                let table = CatalogTable::find(connection, name, apart)?;
                filters.extend(filter.as_deref().map(parenthesized));
                let (from, _) = table.source();
                (Some(table), from, columns.as_deref(), filter.as_deref().unwrap_or_default())
            }
            Rows::Query(typed) => (None, derived(typed, "1 = 1"), None, typed.as_str()),
        };
        let plain = table.as_ref().filter(|_| !Standard.has_keyword(user_sql, &["select", "table"]));
        let is_open = plain.is_some_and(|table| table.is_open_to_all);
        let checks_policies = is_alone
            && !is_open
            && !plain.is_some_and(CatalogTable::has_fixed_members)
            && meets_policies(connection, &from, &filters)?;
        let admits_policies = checks_policies || (is_alone && is_open);
        if admits_policies {
            connection.run(ADMIT_POLICIES)?;
        }
        let described = connection.describe(&format!("SELECT * FROM {from}")).map_err(|error| {
            let is_hiding = is_hidden_rows_error(&error);
            error.context(match table {
                Some(_) => "cannot read the table",
                None if is_hiding => "cannot run the query",
                None => "the query is not valid (if the shell expanded $CONDITIONS, put it in single quotes)",
            })
        })?;
        let names = || described.columns().iter().map(Column::name);
        // A query's names may repeat, and then only the first of each keeps its own.
        let aliases: Vec<String> = names()
            .enumerate()
            .map(|(index, name)| {
                if names().take(index).any(|earlier| earlier == name) { format!("ladle_{index}") } else { name.into() }
            })
            .collect();
        let position = |typed: &str| {
            find_column(names(), typed).map_or_else(
                || require_column(names(), typed.rsplit('.').next().unwrap_or(typed).trim_matches('"')),
                Ok,
            )
        };
        let places = listed.map_or(Ok((0..aliases.len()).collect()), |listed| {
            listed.iter().map(|typed| position(typed)).collect::<Result<Vec<_>>>()
        })?;
        let split_by = match selection.split_by.as_deref().map(position) {
            Some(Err(error)) if table.is_some() => return Err(error.context("cannot split")),
            Some(place) => place.ok().map(|place| quote(&aliases[place])),
            None => table.iter().flat_map(|table| table.key.first()).next().map(|name| quote(name)),
        };
        if let Some(query) = &selection.boundary_query {
            match &selection.split_by {
                Some(column) if table.is_none() && user_sql.contains("$CONDITIONS") => {
                    from = derived(user_sql, &boundary_condition(connection, query, Some(column))?)
                }
                _ => filters.push(boundary_condition(connection, query, split_by.as_ref())?),
            }
        }
        if places.is_empty() {
            return Err(Error::usage("there is no column to import"));
        } else if table.is_none() {
            from += &format!("({})", quoted_list(&aliases));
        }
        let wanted = places.into_iter().map(|place| (place, quote(&aliases[place]))).collect();
        let pages = table.as_ref().map_or(Ok(None), |table| table.pages(connection, apart))?;
        let (limit, is_volatile) = (selection.limit, is_volatile(user_sql));
        let members = table.as_ref().and_then(|table| table.source().1);
        let mut relation = Self {
            table,
            described,
            wanted,
            from,
            filters,
            members,
            admits_policies,
            checks_policies,
            split_by,
            limit,
            pages,
            plan: Value::Null,
            is_volatile,
        };
        connection
            .describe(&relation.statement("1", None))
            .map_err(|error| error.context("the row filter is not valid"))?;
        let plans = serde_json::from_str::<Value>(&relation.lock_tables(connection)?);
        relation.plan = plans.map(|mut plans| plans[0]["Plan"].take()).unwrap_or_default();
        if checks_policies {
            changes::report(connection, &[changes::hiding_fault()])?;
        }
        Ok(relation)
    }

    /// Readies one more connection of the snapshot to read this relation.
    pub fn enter(&self, connection: &Connection) -> Result<()> {
        if self.admits_policies {
            connection.run(ADMIT_POLICIES)?;
        }
        self.lock_tables(connection).map(drop)
    }

    /// What a connection must check once it has read its rows, for [`changes::report`].
    pub fn late_faults(&self, is_split: bool) -> Vec<(&'static str, String)> {
        let is_plain = self.table.as_ref().is_some_and(CatalogTable::has_fixed_members) && self.filters.is_empty();
        let faults = changes::late_faults(self.table.as_ref()).into_iter().chain(is_split.then(changes::remote_fault));
        faults.filter(|_| !is_plain).chain(self.checks_policies.then(changes::hiding_fault)).collect()
    }

    /// Whether it reads a foreign table, of which each connection would take its own snapshot on the other server.
    pub fn is_remote(&self) -> bool {
        has_step(&self.plan, &["Foreign Scan"])
    }

    /// Planning the statement locks all that it reads, until the transaction ends. Returns the plan as JSON.
    fn lock_tables(&self, connection: &Connection) -> Result<String> {
        let names: Vec<&str> = self.columns().map(|(_, name)| name).collect();
        // The condition on members would spoil the estimate of rows.
        let statement = self.filtered(&names.join(", "), None);
        let plan = connection.values(&format!("EXPLAIN (VERBOSE, FORMAT JSON) {statement}"))?.concat();
        changes::require_unchanged(connection, self.table.as_ref())?;
        Ok(plan)
    }

    /// The columns to read, with their names in SQL.
    pub fn columns(&self) -> impl Iterator<Item = (&Column, &str)> + Clone {
        self.wanted.iter().map(|(place, name)| (&self.described.columns()[*place], name.as_str()))
    }

    pub fn key(&self) -> Vec<String> {
        self.table.as_ref().map(|table| table.key.clone()).unwrap_or_default()
    }

    pub fn estimated_rows(&self) -> Option<u64> {
        self.plan["Plan Rows"].as_f64().map(|rows| rows as u64)
    }

    fn is_small(&self) -> bool {
        self.pages.map_or(self.estimated_rows() <= Some(SMALL_ROWS), |[_, all]| all <= SMALL_PAGES)
    }

    pub fn statement(&self, select_list: &str, range: Option<&str>) -> String {
        self.filtered(select_list, self.members.as_deref().into_iter().chain(range))
    }

    fn filtered<'a>(&'a self, select_list: &str, more: impl IntoIterator<Item = &'a str>) -> String {
        let conditions: Vec<&str> = self.filters.iter().map(String::as_str).chain(more).collect();
        let keyword = if conditions.is_empty() { "" } else { " WHERE " };
        format!("SELECT {select_list} FROM {}{keyword}{}", self.from, conditions.join(" AND "))
    }

    /// The statement for all rows at once.
    pub fn whole(&self, select_list: &str) -> String {
        let (mut statement, key) = (self.statement(select_list, None), self.key());
        if let Some(table) = self.table.as_ref().filter(|_| self.is_small() && !key.is_empty()) {
            // A bare name would mean the column of the result, which may be cast to text.
            statement +=
                &format!(" ORDER BY {}", key.iter().map(|name| table.column(name)).collect::<Vec<_>>().join(", "));
        }
        statement + &self.limit.map(|rows| format!(" LIMIT {rows}")).unwrap_or_default()
    }

    /// Up to `most` ranges and a description of them. The inner error says why one connection should read it all.
    ///
    /// Ranges of a table's pages need no key, and have no skew. But rows move between pages, so those ranges hold in
    /// one snapshot only.
    pub fn split(
        &self,
        connection: &Connection,
        [connections, most]: [usize; 2],
        in_one_snapshot: bool,
    ) -> Result<Result<(Vec<String>, String), &'static str>> {
        if connections.min(most) == 1 {
            return Ok(Err("one was asked for"));
        } else if self.is_small() || self.limit.is_some() {
            return Ok(Err("there are few rows"));
        } else if self.is_remote() {
            return Ok(Err("each would see a foreign table at another moment"));
        } else if self.is_volatile || !can_be_split(connection, &self.plan)? {
            return Ok(Err("the SQL orders, limits, groups, draws or reads the clock, so it must run once"));
        }
        let is_narrowed = uses_index(&self.plan);
        match (self.pages, &self.split_by) {
            (Some([pages, _]), _) if in_one_snapshot && !is_narrowed && connection.version() >= 14 => {
                let count = (most as u64).min(pages / 32).max(connections as u64);
                let bounds = (1..count).map(|share| format!("'({},0)'", pages * share / count));
                Ok(Ok((ranges("ctid", bounds.collect()), "ranges of pages".into())))
            }
            _ if is_narrowed && self.estimated_rows() <= Some(SMALL_ROWS) => Ok(Err("there are few rows")),
            (_, Some(column)) => {
                // Without an index, each range costs a whole scan.
                let count = if self.key().first().is_some_and(|first| quote(first) == *column) {
                    most
                } else {
                    connections.min(most)
                };
                Ok(Ok((
                    ranges(column, self.quantiles(connection, column, count)?),
                    format!("sampled ranges of {column}"),
                )))
            }
            _ => Ok(Err("there is no key or split column to share the rows by")),
        }
    }

    fn quantiles(&self, connection: &Connection, column: &str, count: usize) -> Result<Vec<String>> {
        let sample = match self.pages.filter(|_| self.filters.is_empty()) {
            Some([_, all]) => format!(
                "SELECT {column} FROM {} TABLESAMPLE SYSTEM ({})",
                self.from,
                (SAMPLE_ROWS as f64 * 100.0 / all as f64).min(100.0)
            ),
            None => format!("{} ORDER BY random() LIMIT {SAMPLE_ROWS}", self.statement(column, None)),
        };
        let shares: Vec<String> = (1..count).map(|share| (share as f64 / count as f64).to_string()).collect();
        let mut bounds = connection.values(&format!(
            "SELECT unnest(percentile_disc('{{{}}}'::float8[]) WITHIN GROUP (ORDER BY {column})) \
             FROM ({sample}) AS sample",
            shares.join(",")
        ))?;
        bounds.dedup();
        Ok(bounds.iter().map(|bound| literal(bound)).collect())
    }
}

/// Whether the server refuses the statement because row security applies to some table in it.
fn meets_policies(connection: &Connection, from: &str, filters: &[String]) -> Result<bool> {
    let conditions: String = filters.iter().map(|filter| format!(" AND {filter}")).collect();
    let described =
        connection.attempt(|| connection.describe(&format!("SELECT FROM {from} WHERE TRUE{conditions}")))?;
    Ok(described.is_err_and(|error| is_hidden_rows_error(&error)))
}

fn derived(query: &str, condition: &str) -> String {
    let is_comment = |rest: &str| {
        rest.lines().all(|line| line.trim().is_empty() || (line.trim().starts_with("--") && !line.contains('\'')))
    };
    let query = query.rsplit_once(';').filter(|(_, rest)| is_comment(rest)).map_or(query, |(statement, _)| statement);
    format!("{} AS ladle_rows", parenthesized(&Standard.fill_conditions(query, condition)))
}

/// The ranges are adjacent and open at both ends, so every row is in exactly one, whatever the bounds are.
fn ranges(column: &str, bounds: Vec<String>) -> Vec<String> {
    let (Some(first), Some(last)) = (bounds.first(), bounds.last()) else { return vec!["TRUE".into()] };
    let nulls = if column == "ctid" { String::new() } else { format!(" OR {column} IS NULL") };
    let middle = bounds.windows(2).map(|ends| format!("{column} >= {} AND {column} < {}", ends[0], ends[1]));
    [format!("({column} < {first}{nulls})")].into_iter().chain(middle).chain([format!("{column} >= {last}")]).collect()
}

/// Sqoop imports only the rows within a boundary query's two values. Rows whose column is NULL are kept.
fn boundary_condition(connection: &Connection, query: &str, column: Option<&String>) -> Result<String> {
    let first_row =
        || Ok(connection.query(&Standard.fill_conditions(query, "1 = 1"))?.into_iter().next().unwrap_or_default());
    let (column, values) = bounds(query, column, first_row)?;
    let [least, greatest] = values.map(|value| value.as_deref().map_or("NULL".into(), literal));
    Ok(format!("({column} BETWEEN {least} AND {greatest} OR {column} IS NULL)"))
}
