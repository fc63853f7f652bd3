//! The choice of how to share a relation out among connections.

use ladle_core::{ErrorKind, Result, is_volatile};
use mysql_common::packets::Column;

use super::{Relation, SMALL_ROWS, ScannedTable};
use crate::database::Lexicon::MySql;
use crate::mysql::catalog;
use crate::mysql::catalog::TableName;
use crate::mysql::connection::Connection;
use crate::mysql::key::{Key, KeyPart};
use crate::mysql::scan::ScanStatement;
use crate::mysql::split::{Scale, SplitIndex, Splitter};
use crate::mysql::sql::quote;
use crate::mysql::views::{ViewDependencies, function_called_by};

/// With one of these, a query gives other rows or another order when run per range, or is computed whole each time.
const UNSPLITTABLE: [&str; 8] = ["ORDER", "GROUP", "DISTINCT", "UNION", "EXCEPT", "INTERSECT", "OVER", "RECURSIVE"];
/// With one of these, SQL gives other rows each time that it runs.
const UNREPEATABLE: [&str; 17] = [
    "LIMIT",
    "FETCH",
    "OVER",
    "ROWNUM",
    "RAND",
    "RANDOM_BYTES",
    "UUID",
    "UUID_SHORT",
    "UUID_V4",
    "UUID_V7",
    "SYS_GUID",
    "SYSDATE",
    "NEXTVAL",
    "LASTVAL",
    "CONNECTION_ID",
    "LAST_INSERT_ID",
    "@",
];
/// These order hexadecimal digits by their value. Danish, for one, puts `aa` last.
const PLAIN_COLLATIONS: [&str; 8] =
    ["bin", "general_ci", "swedish_ci", "unicode_ci", "unicode_520_ci", "0900_ai_ci", "0900_bin", "uca1400_ai_ci"];

impl Relation {
    /// Why a view or function might give other rows each time that it runs, even in one snapshot. The clock counts
    /// only where the runs do not share one.
    pub fn why_it_varies(&self, connection: &mut Connection, shares_clock: bool) -> Result<Option<String>> {
        if let Some(name) = catalog::function_called_in(connection, &self.user_sql)? {
            return Ok(Some(format!("the SQL calls the stored function {name}, so it must run once")));
        }
        let tables = self.tables(connection)?;
        let behind = ViewDependencies::find(connection, &tables)?;
        let varies = |(view, definition): &(String, String)| match function_called_by(definition) {
            Some(name) => Some(format!("the view {view} calls the stored function {name}, so it must run once")),
            // A group's other columns come from any one of its rows.
            None => (MySql.has_keyword(definition, &[&UNREPEATABLE[..], &["GROUP"]].concat())
                || (!shares_clock && is_volatile(definition)))
            .then(|| format!("the view {view} limits, groups or draws its rows, so it must run once")),
        };
        Ok(behind.views.iter().find_map(varies).or(behind.hidden))
    }

    /// A splitter and a description of its chunks. The inner error says why one connection should read it all.
    pub fn split(
        &mut self,
        connection: &mut Connection,
        connections: usize,
        session_is_utc: bool,
    ) -> Result<Result<(Splitter, String), String>> {
        if self.table.as_ref().is_some_and(|table| table.is_small) || self.scan.limit.is_some() {
            return Ok(Err("there are few rows".into()));
        } else if MySql.has_keyword(&self.user_sql, &UNREPEATABLE)
            || (self.table.is_none() && MySql.has_keyword(&self.user_sql, &UNSPLITTABLE))
        {
            return Ok(Err("the SQL orders, limits, groups or draws its rows, so it must run once".into()));
        } else if let Some(reason) = self.why_it_varies(connection, true)? {
            return Ok(Err(reason));
        }
        let mut key: Vec<KeyPart> =
            self.split_by.iter().filter_map(|column| KeyPart::new(column, session_is_utc)).collect();
        if let Some(table @ ScannedTable { index: Some(index), columns, is_costly: false, .. }) = &self.table {
            let column = |name: &str| columns.iter().find(|column| column.name_str() == name);
            let parts = || {
                index
                    .parts
                    .iter()
                    .map(|part| (part, column(&part.column).and_then(|column| KeyPart::new(column, session_is_utc))))
            };
            let indexed = parts().map_while(|(part, key)| {
                key.filter(|key| key.can_use_index() && !part.is_prefix && !part.is_descending)
            });
            let (indexed, name) = (Key(indexed.map(KeyPart::on_index).collect()), quote(&index.name));
            if !indexed.0.is_empty() {
                self.scan.index = Some(name.clone());
                let (rows, row_bytes) =
                    (self.estimated_rows.unwrap_or(0), table.status.bytes / table.status.rows.max(1));
                let along = SplitIndex { scale: scale(&indexed.0[0], table), key: indexed, rows, row_bytes };
                let splitter = Splitter::along_index(self.scan.clone(), along, connections, connection)?;
                return Ok(Ok((splitter, format!("ranges of the index {name}"))));
            }
            key = parts().map_while(|(_, key)| key).collect();
        }
        if key.is_empty() {
            return Ok(Err("there is no key or split column to share the rows by".into()));
        } else if self.is_computed_anew(connection, &key[0])? {
            return Ok(Err("the split column is computed anew at each reading".into()));
        }
        // Not every query can be a derived table: its column names may repeat, or be too long.
        match connection.describe(&self.scan.probe(&self.scan.select_list, &[], true)) {
            Err(error) if error.kind() == ErrorKind::Database => {
                return Ok(Err("the query cannot be cut into ranges".into()));
            }
            other => other?,
        };
        let by = format!("sampled ranges of {}", Key(key.clone()).order());
        let sampled = self.cheaper_to_sample(connection).unwrap_or(self.scan.clone());
        let splitter = Splitter::by_sample(self.scan.clone(), &sampled, Key(key), connections, connection)?;
        Ok(splitter.map(|splitter| (splitter, by)).ok_or("there are few rows".into()))
    }

    /// MariaDB lets a virtual column call `RAND()` and its like. One that is indexed may not.
    fn is_computed_anew(&self, connection: &mut Connection, part: &KeyPart) -> Result<bool> {
        let is_split = |column: &&Column| connection.peer.is_mariadb && quote(&column.name_str()) == part.column();
        let Some(column) = self.split_by.as_ref().filter(is_split) else { return Ok(false) };
        let table = TableName { database: Some(column.schema_str().into()), name: column.org_table_str().into() };
        let expressions = connection.query(&format!(
            "SELECT GENERATION_EXPRESSION FROM information_schema.COLUMNS WHERE {} AND EXTRA LIKE 'VIRTUAL%'",
            table.condition()
        ))?;
        Ok(expressions.iter().flatten().flatten().any(|sql| MySql.has_keyword(sql, &UNREPEATABLE)))
    }

    /// Sampling a join would run all of it. If it keeps much of the split column's own table, that stands in for it.
    fn cheaper_to_sample(&self, connection: &mut Connection) -> Option<ScanStatement> {
        let column =
            self.split_by.as_ref().filter(|column| self.table.is_none() && !column.org_table_ref().is_empty())?;
        let plan = catalog::records(connection, &self.scan.explain(&[])).ok().filter(|plan| plan.len() > 1)?;
        let kept = |step: &catalog::Record| {
            step.get("rows").parse().unwrap_or(1.0) * step.get("filtered").parse().unwrap_or(100.0) / 100.0
        };
        let name = TableName { database: Some(column.schema_str().into()), name: column.org_table_str().into() };
        let rows = catalog::table_status(connection, &name).ok().filter(|status| !status.is_view)?.rows;
        let from = format!(
            "(SELECT {} AS {} FROM {}) AS ladle_rows",
            quote(&column.org_name_str()),
            quote(&column.name_str()),
            name.sql()
        );
        (rows > SMALL_ROWS && plan.iter().map(kept).product::<f64>() * 4.0 >= rows as f64)
            .then(|| ScanStatement { from, ..ScanStatement::default() })
    }
}

fn scale(first: &KeyPart, table: &ScannedTable) -> Option<Scale> {
    if first.is_integer() {
        return Some(Scale::Integer);
    }
    let declared = table.declared.iter().find(|column| quote(column.get("field")) == first.column())?;
    let (kind, length) = declared.get("type").strip_suffix(')')?.split_once('(')?;
    match kind {
        _ if length.parse::<usize>().ok()? < 16 => None,
        "binary" | "varbinary" => Some(Scale::Bytes),
        "char" | "varchar" => {
            PLAIN_COLLATIONS.contains(&declared.get("collation").split_once('_')?.1).then_some(Scale::HexText)
        }
        _ => None,
    }
}
