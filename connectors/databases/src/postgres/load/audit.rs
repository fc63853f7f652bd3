//! Whether each row has landed, in a table whose triggers, rules or row security may drop rows without an error.
//!
//! The server's count leaves out the rows that a trigger or a rule has written elsewhere. The transaction's statistics
//! show which tables were written. Where those numbers fit a dropped row too, the rows are looked for.

use std::collections::{BTreeMap, BTreeSet};

use ladle_core::{Error, Result};

use crate::postgres::catalog::{CatalogTable, family};
use crate::postgres::connection::Connection;
use crate::postgres::sql::{literal, quoted_list, row_text, same_values};

const WAY_OUT: &str = "leave such rows out, or if that is what the table is meant to do, add allowDroppedRows=true \
    to the URL";
/// Matches the code of a trigger that returns the old row, which the server still counts as updated.
const KEEPS_OLD: &str = r"(\mreturn\M[^;]*|\mnew\s*:?=\s*)\mold\M(?!\s*\.)";

#[derive(Clone)]
pub struct Audit {
    table: String,
    /// The ids of the table, its children, and the table beneath it if it is a view.
    members: Vec<String>,
    columns: Vec<String>,
    /// The primary key, if it is loaded and the account may see which transaction wrote a row.
    key: Option<Vec<String>>,
    may_keep_old: bool,
    /// Whether rows that are in doubt can be put in a temporary table.
    pub may_keep_rows: bool,
}

/// Rows that the server has not counted, although it wrote enough for all of them.
#[derive(Default)]
pub struct UncountedRows {
    rows: u64,
    taken: u64,
    /// The ids of the other tables that may have them.
    tables: BTreeSet<String>,
}

impl UncountedRows {
    pub fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.taken += other.taken;
        self.tables.extend(other.tables);
    }
}

/// The session's inserts and updates in each table. Those that were rolled back count too.
fn writes(connection: &Connection) -> Result<BTreeMap<String, [u64; 2]>> {
    let found = connection.values(
        "SELECT oid, inserted, updated FROM (SELECT oid, pg_stat_get_xact_tuples_inserted(oid) AS inserted, \
         pg_stat_get_xact_tuples_updated(oid) AS updated FROM pg_class WHERE relkind = 'r' AND oid >= 16384) AS own \
         WHERE inserted + updated > 0",
    )?;
    let count = |text: &String| text.parse().unwrap_or_default();
    Ok(found
        .as_chunks()
        .0
        .iter()
        .map(|[oid, inserted, updated]| (oid.clone(), [inserted, updated].map(count)))
        .collect())
}

impl Audit {
    pub fn of(connection: &Connection, table: &CatalogTable, columns: &[&str]) -> Result<Option<Self>> {
        let members = family(&table.with_base(), &[]);
        // The bits of a trigger's type are 1 for each row, 2 for before, 16 for update and 64 for instead.
        let may_drop = format!(
            "EXISTS (SELECT FROM {members} WHERE relkind IN ('v', 'f') OR relhasrules OR row_security_active(own.oid) \
             OR EXISTS (SELECT FROM pg_trigger WHERE tgrelid = own.oid AND tgtype & 3 = 3))"
        );
        if connection.options.allows_dropped_rows || !connection.holds(&may_drop)? {
            return Ok(None);
        }
        let has_key = !table.key.is_empty() && table.key.iter().all(|name| columns.contains(&name.as_str()));
        Ok(Some(Self {
            table: table.name.clone(),
            members: connection.values(&format!("SELECT member FROM {members}"))?,
            columns: columns.iter().map(|name| name.to_string()).collect(),
            key: (has_key && table.shows_writer(connection)?).then(|| table.key.clone()),
            may_keep_old: connection.holds(&format!(
                "EXISTS (SELECT FROM {members} JOIN pg_trigger ON tgrelid = own.oid JOIN pg_proc AS code \
                 ON code.oid = tgfoid WHERE tgtype & 17 = 17 AND tgtype & 66 <> 0 AND tgenabled <> 'D' \
                 AND prosrc ~* {})",
                literal(KEEPS_OLD)
            ))?,
            may_keep_rows: connection.holds("has_database_privilege(current_database(), 'TEMPORARY')")?,
        }))
    }

    /// Runs `insert`, which gives the server's count of rows. If rows are missing from that count but may have been
    /// written elsewhere, they are returned for [`Self::settle`] to look for.
    pub fn insert(
        &self,
        connection: &Connection,
        rows: u64,
        insert: impl FnOnce() -> Result<u64>,
    ) -> Result<Option<UncountedRows>> {
        let before = writes(connection)?;
        let taken = insert()?;
        if taken >= rows {
            return Ok(None);
        }
        let (mut inserted, mut updated, mut elsewhere) = (0, 0, BTreeMap::new());
        for (oid, after) in writes(connection)? {
            let before = before.get(&oid).copied().unwrap_or_default();
            let [inserts, updates] = [0, 1].map(|kind| after[kind].saturating_sub(before[kind]));
            if self.members.contains(&oid) {
                (inserted, updated) = (inserted + inserts, updated + updates);
            } else if inserts + updates > 0 {
                elsewhere.insert(oid, inserts + updates);
            }
        }
        let is_passed_on = taken + inserted + updated == 0 && elsewhere.values().min() >= Some(&rows);
        if inserted >= rows || is_passed_on {
            return Ok(None);
        }
        let taken = taken.max(inserted);
        if taken + updated + elsewhere.values().sum::<u64>() < rows {
            return Err(self.shortfall("inserted", taken, rows));
        }
        // A table that got more rows than are missing is a log, which has the dropped ones too.
        elsewhere.retain(|_, written| *written <= rows - taken);
        Ok(Some(UncountedRows { rows, taken, tables: elsewhere.into_keys().collect() }))
    }

    /// Looks for each row of `from` in the table, and in the others that were written and have its columns.
    pub fn settle(&self, connection: &Connection, uncounted: &UncountedRows, from: &str) -> Result<()> {
        let Self { table, columns, .. } = self;
        let others = connection.values(&format!(
            "SELECT oid::regclass FROM pg_class AS own WHERE oid = ANY ('{{{}}}'::oid[]) \
             AND has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE') \
             AND ARRAY[{}]::name[] <@ ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = own.oid)",
            Vec::from_iter(uncounted.tables.iter().cloned()).join(","),
            columns.iter().map(|name| literal(name)).collect::<Vec<_>>().join(", ")
        ))?;
        // An upsert may store other values than it was given, but then this transaction has written that key.
        let by_key = self.key.iter().map(|key| {
            format!("NOT EXISTS (SELECT FROM {table} AS old WHERE {} AND age(old.xmin) <= 0)", same_values(key))
        });
        let whole: Vec<String> = (others.iter().chain(self.key.is_none().then_some(table)))
            .map(|name| format!("SELECT {} FROM {name} AS old", row_text("old", columns)))
            .collect();
        let by_values = (!whole.is_empty()).then(|| {
            let (whole, sent) = (whole.join(" UNION ALL "), row_text("new", columns));
            format!("NOT EXISTS (SELECT FROM ({whole}) AS found(cells) WHERE cells = {sent})")
        });
        let absent = format!(
            "SELECT count(*) FROM (SELECT {} FROM {from}) AS new WHERE {}",
            quoted_list(columns),
            by_key.chain(by_values).collect::<Vec<_>>().join(" AND ")
        );
        match connection.attempt(|| connection.counts(&absent))? {
            Ok([0]) => Ok(()),
            Ok(_) => Err(self.unsettled(uncounted, "not all of the others are found in the tables that it can read")),
            Err(error) => Err(self.unsettled(uncounted, &format!("the others cannot be looked for ({error})"))),
        }
    }

    pub fn unsettled(&self, UncountedRows { rows, taken, .. }: &UncountedRows, reason: &str) -> Error {
        Error::data(format!(
            "the server inserted only {taken} of {rows} rows in {}, and {reason}, so a trigger or a rule may have \
             dropped some; {WAY_OUT}",
            self.table
        ))
    }

    /// A trigger may skip a row that would not change. `matched` counts the rows to update, and those of them that
    /// still wait for their new values. `stale` selects the text of each row that differs from its new values.
    pub fn update(&self, connection: &Connection, sql: &str, matched: &str, stale: &str) -> Result<()> {
        let [rows, _] = connection.counts(matched)?;
        if self.may_keep_old {
            connection.run(&format!("CREATE TEMPORARY TABLE ladle_stale ON COMMIT DROP AS {stale}"))?;
        }
        let taken = connection.change(sql)?;
        if taken < rows && connection.counts::<2>(matched)?[1] > 0 {
            return Err(self.shortfall("updated", taken, rows));
        } else if !self.may_keep_old {
            return Ok(());
        }
        match connection.counts(&format!("SELECT count(*) FROM ({stale} INTERSECT ALL TABLE ladle_stale) AS kept"))? {
            [0] => Ok(()),
            [kept] => Err(self.shortfall("updated", rows.saturating_sub(kept), rows)),
        }
    }

    fn shortfall(&self, done: &str, taken: u64, rows: u64) -> Error {
        Error::data(format!(
            "the server {done} only {taken} of {rows} rows in {}, as a trigger, a rule or row security dropped rows; \
             {WAY_OUT}",
            self.table
        ))
    }
}
