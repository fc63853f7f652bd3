//! The statements that move copied rows into the table.

use ladle_core::{Error, Job, Result, Tally};

use super::audit::Audit;
use crate::database::Update;
use crate::postgres::catalog::CatalogTable;
use crate::postgres::connection::Connection;
use crate::postgres::server_error::{ONLY_VISIBLE_ROWS, is_hidden_rows_error};
use crate::postgres::settings;
use crate::postgres::sql::{literal, quote, quoted_list, row_text, same_values};

/// The temporary table that takes the rows first, where COPY cannot do all.
pub const CHANGES: &str = "ladle_changes";

#[derive(Clone)]
pub enum Step {
    Run(String),
    /// Counts the rows that an update finds no key for.
    Unmatched(String),
    /// A query and a reason. If the query gives a row, the load stops for that reason.
    Refuse(String, String),
    /// `sql` inserts the rows of `from`. The query `pending` counts them, and is `None` if they are all the copied
    /// rows.
    Insert {
        sql: String,
        from: String,
        pending: Option<String>,
    },
    /// `sql` updates the table. [`Audit::update`] checks its result by the queries `matched` and `stale`.
    Update {
        sql: String,
        matched: String,
        stale: String,
    },
}

impl Step {
    /// The statement, if it changes anything.
    pub fn change(&self) -> Option<&str> {
        match self {
            Self::Run(sql) | Self::Insert { sql, .. } | Self::Update { sql, .. } => Some(sql),
            Self::Unmatched(_) | Self::Refuse(..) => None,
        }
    }

    /// Runs the step, and returns whether it had rows to insert.
    pub fn run(&self, connection: &Connection, audit: Option<&Audit>, copied: u64, job: &Job) -> Result<bool> {
        match (self, audit) {
            (Self::Insert { sql, .. }, None) => return Ok(connection.change(sql)? > 0),
            (Self::Insert { sql, from, pending }, Some(audit)) => {
                let [rows] = pending.as_ref().map_or(Ok([copied]), |pending| connection.counts(pending))?;
                if let Some(uncounted) = audit.insert(connection, rows, || connection.change(sql))? {
                    audit.settle(connection, &uncounted, from)?;
                }
                return Ok(rows > 0);
            }
            (Self::Update { sql, matched, stale }, Some(audit)) => audit.update(connection, sql, matched, stale)?,
            (Self::Run(sql) | Self::Update { sql, .. }, _) => connection.run(sql)?,
            (Self::Unmatched(sql), _) => job.tally(Tally::Unmatched, "", connection.counts::<1>(sql)?[0]),
            (Self::Refuse(sql, reason), _) => {
                if let Some(key) = connection.values(&format!("{sql} LIMIT 1"))?.first() {
                    return Err(Error::data(format!("the row with the key {key} {reason}")));
                }
            }
        }
        Ok(false)
    }
}

pub fn insert(table: &CatalogTable, columns: &[&str], from: &str, pending: Option<String>) -> Step {
    let list = quoted_list(columns);
    let sql = format!("INSERT INTO {} ({list}) OVERRIDING SYSTEM VALUE SELECT {list} FROM {from}", table.name);
    Step::Insert { sql, from: from.into(), pending }
}

pub fn update(connection: &Connection, table: &CatalogTable, columns: &[&str], update: &Update) -> Result<Vec<Step>> {
    let (Update { key, inserts }, name, changes) = (update, &table.name, format!("pg_temp.{CHANGES}"));
    let key: Vec<&str> = key.iter().map(String::as_str).collect();
    let (same_key, shown_key) = (same_values(&key), row_text("new", &key));
    let unmatched = format!("{changes} AS new WHERE NOT EXISTS (SELECT FROM {name} AS old WHERE {same_key})");
    let (pairs, count_unmatched) =
        (format!("{name} AS old JOIN {changes} AS new ON {same_key}"), format!("SELECT count(*) FROM {unmatched}"));
    let mut steps = vec![Step::Run(format!("ANALYZE {changes}"))];
    if hides_rows(connection, table)? {
        // Under a unique key a row that is seen has no hidden twin, and the server refuses to insert one.
        if !is_unique(connection, table, &key)? {
            return Err(Error::usage(format!(
                "row security may hide rows of {name} that have the update's keys, as no unique index covers those; \
                 {ONLY_VISIBLE_ROWS}"
            )));
        }
        let reason = format!("matches no row that row security shows; {ONLY_VISIBLE_ROWS}");
        steps.extend((!inserts).then(|| Step::Refuse(format!("SELECT {shown_key} FROM {unmatched}"), reason)));
    }
    steps.extend((!inserts).then(|| Step::Unmatched(count_unmatched.clone())));
    // Of rows with one key the last wins, as if each had its own statement.
    steps.push(Step::Run(format!(
        "DELETE FROM {changes} WHERE ladle_place IN (SELECT ladle_place FROM (SELECT ladle_place, row_number() OVER \
         (PARTITION BY {0} ORDER BY ladle_place DESC) AS rank FROM {changes} WHERE ({0}) IS NOT NULL) AS ranked \
         WHERE rank > 1)",
        quoted_list(&key)
    )));
    // The server refuses to set a GENERATED ALWAYS column, even to the value that it has.
    let always = connection.values(&format!(
        "SELECT attname FROM pg_attribute WHERE attidentity = 'a' AND attrelid IN {}",
        table.with_base()
    ))?;
    let (fixed, others): (Vec<&str>, Vec<&str>) =
        columns.iter().filter(|own| !key.contains(own)).partition(|own| always.iter().any(|name| name == **own));
    steps.extend(fixed.iter().map(|column| {
        Step::Refuse(
            format!("SELECT {shown_key} FROM {pairs} WHERE old.{0} IS DISTINCT FROM new.{0}", quote(column)),
            format!("would change the column {column}, which is GENERATED ALWAYS; leave that column out"),
        )
    }));
    // A trigger may store other values than it was given, but a table's row tells which transaction wrote it.
    let is_untouched =
        if table.shows_writer(connection)? { " AND old.xmin::text::bigint <> txid_current() & 4294967295" } else { "" };
    let differs = format!("{} <> {}", row_text("old", &others), row_text("new", &others));
    let changed: Vec<String> = others.iter().map(|name| format!("{0} = new.{0}", quote(name))).collect();
    steps.extend((!others.is_empty()).then(|| Step::Update {
        sql: format!("UPDATE {name} AS old SET {} FROM {changes} AS new WHERE {same_key}", changed.join(", ")),
        matched: format!("SELECT count(*), count(*) FILTER (WHERE {differs}{is_untouched}) FROM {pairs}"),
        stale: format!("SELECT {} FROM {pairs} WHERE {differs}", row_text("old", columns)),
    }));
    steps.extend(inserts.then(|| insert(table, columns, &unmatched, Some(count_unmatched))));
    Ok(steps)
}

/// Whether row security keeps rows from this account, also beneath a view, and the user has not asked for that.
fn hides_rows(connection: &Connection, table: &CatalogTable) -> Result<bool> {
    if table.is_open_to_all || settings::is_on(&connection.options, "row_security") {
        return Ok(false);
    }
    let read = connection.attempt(|| {
        connection.run("SET LOCAL row_security = off")?;
        connection.describe(&format!("SELECT FROM {}", table.name))
    })?;
    Ok(read.is_err_and(|error| is_hidden_rows_error(&error)))
}

fn is_unique(connection: &Connection, table: &CatalogTable, key: &[&str]) -> Result<bool> {
    let names: Vec<String> = key.iter().map(|name| literal(name)).collect();
    connection.holds(&format!(
        "EXISTS (SELECT FROM pg_index WHERE indrelid IN {} AND indisunique AND indisvalid AND indpred IS NULL \
         AND (indkey::int2[])[0:indnkeyatts - 1] <@ ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = indrelid \
         AND attname IN ({})))",
        table.with_base(),
        names.join(", ")
    ))
}
