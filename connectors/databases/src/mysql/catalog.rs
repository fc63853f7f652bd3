//! What the server says about its tables.

use std::collections::HashMap;

use ladle_core::{Comments, Error, ErrorKind, Result, lock};

use super::connection::{Connection, Reply};
use super::options::Options;
use super::server_error::has_code;
use super::sql::{quote, text_literal, unquote};
use super::wire::unless_refused;
use crate::database::Lexicon;

const NO_SUCH_TABLE: [u16; 4] = [1046, 1103, 1142, 1146];

#[derive(Clone, PartialEq, Eq)]
pub struct TableName {
    /// `None` means the connection's own database.
    pub database: Option<String>,
    pub name: String,
}

impl TableName {
    pub fn sql(&self) -> String {
        let database = self.database.as_ref().map(|database| format!("{}.", quote(database)));
        format!("{}{}", database.unwrap_or_default(), quote(&self.name))
    }

    /// The condition that finds the table in `information_schema`.
    pub fn condition(&self) -> String {
        let database = self.database.as_deref().map_or("DATABASE()".into(), text_literal);
        format!("TABLE_SCHEMA = {database} AND TABLE_NAME = {}", text_literal(&self.name))
    }
}

/// A row of a SHOW or EXPLAIN statement, by the lower-case names of its columns. NULLs are left out.
pub struct Record(HashMap<String, String>);

impl Record {
    pub fn get(&self, column: &str) -> &str {
        self.0.get(column).map_or("", String::as_str)
    }
}

pub fn records(connection: &mut Connection, sql: &str) -> Result<Vec<Record>> {
    let (mut names, mut records) = (Vec::new(), Vec::new());
    connection.stream(sql, &mut |reply| {
        match reply {
            Reply::Columns(columns) => names = columns.iter().map(|column| column.name_str().to_lowercase()).collect(),
            Reply::Row(cells) => {
                let pairs = names.iter().zip(cells);
                let present = pairs
                    .filter_map(|(name, cell)| Some((name.clone(), String::from_utf8_lossy((*cell)?).into_owned())));
                records.push(Record(present.collect()));
            }
        }
        Ok(())
    })?;
    Ok(records)
}

/// The table that the user means, by its own name or as `database.table`, and its columns, invisible ones too.
pub fn find_table(connection: &mut Connection, typed: &str) -> Result<(TableName, Vec<Record>)> {
    let own = TableName { database: None, name: unquote(typed) };
    let qualified = typed
        .split_once('.')
        .map(|(database, name)| TableName { database: Some(unquote(database)), name: unquote(name) });
    let mut failure = Error::internal("no name was tried");
    for table in [Some(own), qualified].into_iter().flatten() {
        match records(connection, &format!("SHOW FULL COLUMNS FROM {}", table.sql())) {
            Ok(columns) => return Ok((table, columns)),
            Err(error) if has_code(&error, &NO_SUCH_TABLE) => failure = error,
            Err(error) => return Err(error),
        }
    }
    let Ok(tables) = connection.query("SHOW TABLES") else {
        return Err(failure.context(format!("cannot find table {typed}, and the connection URL names no database")));
    };
    let mut names: Vec<String> = tables.into_iter().flatten().flatten().collect();
    names.sort_by_key(|name| !name.eq_ignore_ascii_case(typed));
    let listed =
        names.iter().take(10).map(String::as_str).chain(names.get(10).map(|_| "...")).collect::<Vec<_>>().join(", ");
    Err(Error::new(failure.kind(), format!("{failure}; the tables that this account sees are: {listed}"))
        .with_cause(failure))
}

pub fn comments(options: &Options, typed: &str) -> Result<Comments> {
    let planner = options.planner()?;
    let mut connection = lock(&planner);
    let (table, columns) = find_table(&mut connection, typed)?;
    let sql = format!(
        "SELECT TABLE_COMMENT FROM information_schema.TABLES WHERE {} AND TABLE_TYPE <> 'VIEW'",
        table.condition()
    );
    Ok(Comments {
        table: connection.query(&sql)?.into_iter().flatten().flatten().collect(),
        columns: columns.iter().map(|column| (column.get("field").into(), column.get("comment").into())).collect(),
    })
}

#[derive(Clone)]
pub struct Index {
    pub name: String,
    pub is_unique: bool,
    /// Whether a query can read ranges along it.
    pub is_ordered: bool,
    pub parts: Vec<IndexPart>,
}

#[derive(Clone)]
pub struct IndexPart {
    /// Empty for an expression.
    pub column: String,
    pub is_nullable: bool,
    pub is_descending: bool,
    /// Whether only the start of the value is indexed.
    pub is_prefix: bool,
}

impl Index {
    /// Whether it orders the rows completely.
    pub fn identifies_rows(&self) -> bool {
        self.is_unique && self.parts.iter().all(|part| !part.is_nullable && !part.is_prefix && !part.column.is_empty())
    }
}

/// The table's indexes. The one that InnoDB orders the rows by comes first.
pub fn indexes(connection: &mut Connection, table: &TableName) -> Result<Vec<Index>> {
    let parts = match records(connection, &format!("SHOW INDEX FROM {}", table.sql())) {
        // An account with privileges on single columns may not look.
        Err(error) if error.kind() == ErrorKind::Database => Vec::new(),
        other => other?,
    };

    let index = |parts: &[Record]| Index {
        name: parts[0].get("key_name").into(),
        is_unique: parts[0].get("non_unique") == "0",
        is_ordered: parts[0].get("index_type") == "BTREE"
            && parts[0].get("visible") != "NO"
            && parts[0].get("ignored") != "YES",
        parts: (parts.iter())
            .map(|part| IndexPart {
                column: part.get("column_name").into(),
                is_nullable: part.get("null") == "YES",
                is_descending: part.get("collation") == "D",
                is_prefix: !part.get("sub_part").is_empty(),
            })
            .collect(),
    };
    Ok(parts.chunk_by(|a, b| a.get("key_name") == b.get("key_name")).map(index).collect())
}

#[derive(Clone)]
pub struct TableStatus {
    pub table: TableName,
    pub is_view: bool,
    pub engine: String,
    pub has_transactions: bool,
    pub rows: u64,
    pub bytes: u64,
}

pub fn table_status(connection: &mut Connection, table: &TableName) -> Result<TableStatus> {
    ask_for_fresh_sizes(connection)?;
    statuses(connection, &table.condition())?
        .pop()
        .ok_or_else(|| Error::usage(format!("{} is not a table or view", table.sql())))
}

pub fn all_tables(connection: &mut Connection) -> Result<Vec<TableStatus>> {
    ask_for_fresh_sizes(connection)?;
    let mut tables = statuses(connection, "TABLE_SCHEMA = DATABASE() AND TABLE_TYPE <> 'SEQUENCE'")?;
    tables.retain(|status| !["_ladle_export", "_ladle_shares_"].iter().any(|own| status.table.name.starts_with(own)));
    Ok(tables)
}

/// MySQL otherwise answers with sizes up to a day old.
fn ask_for_fresh_sizes(connection: &mut Connection) -> Result<()> {
    if connection.peer.caches_sizes {
        unless_refused(connection.query("SET information_schema_stats_expiry = 0"))?.ok();
    }
    Ok(())
}

pub fn statuses(connection: &mut Connection, condition: &str) -> Result<Vec<TableStatus>> {
    let sql = format!(
        "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE, ENGINE, TABLE_ROWS, DATA_LENGTH FROM information_schema.TABLES WHERE {condition}"
    );
    let status = |record: Record| TableStatus {
        table: TableName { database: Some(record.get("table_schema").into()), name: record.get("table_name").into() },
        is_view: record.get("table_type").contains("VIEW"),
        has_transactions: ["InnoDB", "RocksDB", "TokuDB"]
            .iter()
            .any(|engine| engine.eq_ignore_ascii_case(record.get("engine"))),
        engine: record.get("engine").into(),
        rows: record.get("table_rows").parse().unwrap_or(0),
        bytes: record.get("data_length").parse().unwrap_or(0),
    };
    Ok(records(connection, &sql)?.into_iter().map(status).collect())
}

/// Every table or view whose name stands in the SQL. Naming one too many costs only a moment's lock on it.
pub fn tables_named_in(connection: &mut Connection, sql: &str) -> Result<Vec<TableStatus>> {
    let mut names: Vec<String> = Lexicon::MySql.words(sql).into_iter().map(|word| word.text).collect();
    names.extend(names.iter().map(|name| name.to_lowercase()).collect::<Vec<_>>());
    names.retain(|name| !name.bytes().all(|byte| byte.is_ascii_digit()) || sql.contains(&quote(name)));
    let Some(list) = name_list(names) else { return Ok(Vec::new()) };
    statuses(connection, &format!("TABLE_NAME IN ({list}) AND (TABLE_SCHEMA = DATABASE() OR TABLE_SCHEMA IN ({list}))"))
}

/// A stored function that the SQL may call. An account sees all those that it may run.
pub fn function_called_in(connection: &mut Connection, sql: &str) -> Result<Option<String>> {
    let calls =
        Lexicon::MySql.words(sql).into_iter().filter(|word| sql[word.place.end..].trim_start().starts_with('('));
    let Some(list) = name_list(calls.map(|word| word.text).collect()) else { return Ok(None) };
    let found = connection.query(&format!(
        "SELECT ROUTINE_NAME FROM information_schema.ROUTINES WHERE ROUTINE_TYPE = 'FUNCTION' AND ROUTINE_NAME IN ({list})"
    ))?;
    Ok(found.into_iter().flatten().flatten().next())
}

/// The words that could be names, as literals for `IN`.
fn name_list(mut names: Vec<String>) -> Option<String> {
    // Names are at most 64 characters of the Basic Multilingual Plane, and the server refuses to compare with others.
    names.retain(|name| name.chars().count() <= 64 && name.chars().all(|character| character <= '\u{ffff}'));
    names.sort();
    names.dedup();
    names.iter().map(|name| text_literal(name)).reduce(|list, name| list + ", " + &name)
}
