//! A table or query as a source, read through ConnectorX. One statement reads all rows, so they are of one moment.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use connectorx::sources::sqlite::{SQLiteSourcePartitionParser, SQLiteTypeSystem};
use jiff::tz::TimeZone;
use ladle_core::{Emit, Error, Job, Partition, Result, Source, SqlType, lock, mark_key};
use ladle_values::convert::{convert_batch, mapped_schema, require_column, resolve_mappings};
use ladle_values::parse::Parser;
use ladle_values::{JavaType, WALL_TIME, ZeroDates};

use super::connections::{Connection, Readers, failed};
use super::{Sqlite, quote};
use crate::connectorx::drain;
use crate::database::{DatabaseSource, Lexicon, ReadOptions, Rows, Selection};

/// The type for a declared one, by SQLite's rules of affinity and the usual names. A column may hold anything; a
/// value that does not fit stops the job.
fn declared_type(declared: &str) -> (DataType, SqlType) {
    let upper = declared.to_ascii_uppercase();
    let has = |parts: &[&str]| parts.iter().any(|part| upper.contains(part));
    let sizes: Vec<u8> =
        upper.split(|character: char| !character.is_ascii_digit()).filter_map(|size| size.parse().ok()).collect();
    match sizes[..] {
        _ if has(&["INT"]) => (DataType::Int64, SqlType::BigInt),
        _ if has(&["CHAR", "CLOB", "TEXT"]) => (DataType::Utf8, SqlType::VarChar),
        _ if has(&["BLOB", "BINARY"]) => (DataType::Binary, SqlType::VarBinary),
        _ if has(&["REAL", "FLOA", "DOUB"]) => (DataType::Float64, SqlType::Double),
        _ if has(&["BOOL"]) => (DataType::Boolean, SqlType::Boolean),
        _ if has(&["DATETIME", "TIMESTAMP"]) => (WALL_TIME, SqlType::DateTime),
        _ if has(&["DATE"]) => (DataType::Date32, SqlType::Date),
        _ if !has(&["DEC", "NUMERIC"]) => (DataType::Utf8, SqlType::VarChar),
        [precision @ 1..=38] => (DataType::Decimal128(precision, 0), SqlType::Decimal),
        [precision @ 1..=38, scale] if scale <= precision => {
            (DataType::Decimal128(precision, scale as i8), SqlType::Decimal)
        }
        _ => (DataType::Utf8, SqlType::Decimal),
    }
}

pub struct SqliteSource {
    database: Sqlite,
    readers: Arc<Readers>,
    sql: String,
    fetched: SchemaRef,
    output: SchemaRef,
    key: Vec<String>,
    parser: Parser,
}

impl SqliteSource {
    pub(super) fn open(database: &Sqlite, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Self> {
        if selection.boundary_query.is_some() {
            return Err(Error::usage("SQLite takes no boundary query; filter the rows instead"));
        }
        let readers = database.readers(job)?;
        let (query, key) = match &selection.rows {
            Rows::Query(query) => {
                (Lexicon::Standard.fill_conditions(query.trim_end().trim_end_matches(';'), "1 = 1"), Vec::new())
            }
            Rows::Table { name, columns, filter } => {
                let filter =
                    filter.as_deref().into_iter().chain(selection.condition_sql()).map(|sql| format!("(\n{sql}\n)"));
                let filter = filter.reduce(|a, b| format!("{a} AND {b}"));
                readers.with(|connection| table_query(connection, name, columns.as_deref(), filter.as_deref()))?
            }
        };
        let query = match (&selection.rows, selection.condition_sql()) {
            (Rows::Query(_), Some(condition)) => format!("SELECT * FROM (\n{query}\n) WHERE {condition}"),
            _ => query,
        };
        let declared = readers.with(|connection| declared_columns(connection, &query).map_err(failed))?;
        let mappings = resolve_mappings(declared.iter().map(|(name, _)| name.as_str()), &read.mappings)?;
        let fields = declared.iter().zip(&mappings).map(|((name, declared), mapping)| {
            let (data_type, sql_type) = declared_type(declared);
            let field = sql_type.record_on(Field::new(name, data_type, true));
            let field = if *mapping == Some(JavaType::String) { JavaType::String.apply(&field) } else { field };
            if key.contains(name) { mark_key(field) } else { field }
        });
        let fields: Vec<Field> = fields.collect();
        let aliases: Vec<String> = (0..fields.len()).map(|index| format!("c{index}")).collect();
        let cells = aliases
            .iter()
            .map(|alias| format!("CAST(iif(typeof({alias}) = 'real', ladle_digits({alias}), {alias}) AS BLOB)"));
        let (aliases, cells) = (aliases.join(", "), cells.collect::<Vec<_>>().join(", "));
        Ok(Self {
            database: database.clone(),
            sql: format!("WITH ladle_rows({aliases}) AS (\n{query}\n) SELECT {cells} FROM ladle_rows"),
            output: mapped_schema(fields.iter().cloned(), &mappings),
            fetched: Arc::new(Schema::new(fields)),
            parser: Parser {
                zone: read.time_zone.clone().unwrap_or(TimeZone::UTC),
                zero_dates: ZeroDates::Null,
                job: job.clone(),
            },
            key,
            readers,
        })
    }
}

/// The query for a table, and the names of its key.
fn table_query(
    connection: &Connection,
    table: &str,
    wanted: Option<&[String]>,
    filter: Option<&str>,
) -> Result<(String, Vec<String>)> {
    let all = declared_columns(connection, &format!("SELECT * FROM {}", quote(table))).map_err(failed)?;
    let names = || all.iter().map(|(name, _)| name.as_str());
    let columns: Vec<String> = match wanted {
        Some(wanted) => {
            wanted.iter().map(|name| Ok(quote(&all[require_column(names(), name)?].0))).collect::<Result<_>>()?
        }
        None => names().map(quote).collect(),
    };
    let mut keys =
        connection.prepare("SELECT name FROM pragma_table_info(?) WHERE pk > 0 ORDER BY pk").map_err(failed)?;
    let key: Vec<String> = keys.query_map([table], |row| row.get(0)).and_then(Iterator::collect).map_err(failed)?;
    let mut query = format!("SELECT {} FROM {}", columns.join(", "), quote(table));
    query.extend(filter.map(|filter| format!(" WHERE (\n{filter}\n)")));
    if !key.is_empty() {
        query += &format!(" ORDER BY {}", key.iter().map(|name| quote(name)).collect::<Vec<_>>().join(", "));
    }
    Ok((query, key))
}

/// Each column's name and declared type. An expression has none, so it gets that of its first value.
fn declared_columns(connection: &Connection, query: &str) -> rusqlite::Result<Vec<(String, String)>> {
    let mut statement = connection.prepare(query)?;
    let declared =
        statement.columns().into_iter().map(|column| (column.name().to_owned(), column.decl_type().map(str::to_owned)));
    let declared: Vec<_> = declared.collect();
    let needs_values = statement.readonly() && declared.iter().any(|(_, declared)| declared.is_none());
    let mut rows = statement.query([])?;
    let first = if needs_values { rows.next()? } else { None };
    let of_value = |index| first.map(|row| row.get_ref_unwrap(index).data_type().to_string()).unwrap_or_default();
    Ok(declared
        .into_iter()
        .enumerate()
        .map(|(index, (name, declared))| (name, declared.unwrap_or_else(|| of_value(index))))
        .collect())
}

impl DatabaseSource for SqliteSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        Ok(self.parser.zone.clone())
    }

    fn key(&self) -> Vec<String> {
        self.key.clone()
    }
}

impl Source for SqliteSource {
    fn schema(&self) -> SchemaRef {
        self.output.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        None
    }

    fn explain(&mut self, _: usize) -> Result<Vec<String>> {
        Ok(vec![format!("one connection to {}", self.database.path.display()), self.sql.replace('\n', " ")])
    }

    fn open(self: Box<Self>, _: usize, _: &Job) -> Result<Vec<Box<dyn Partition>>> {
        if self.database.held.is_none() {
            lock(&self.database.waiting).push(Arc::downgrade(&self.readers));
        }
        Ok(vec![self])
    }
}

impl Partition for SqliteSource {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let mut waiting = lock(&self.database.waiting);
        let scans: Vec<_> = waiting.drain(..).filter_map(|readers| readers.upgrade()).collect();
        if scans.len() > 1 {
            Readers::begin_together(&scans, &self.database.path)?;
        }
        drop((scans, waiting));
        self.readers.with(|connection| self.read_through(connection, emit))
    }
}

impl SqliteSource {
    fn read_through(&self, connection: &Connection, emit: Emit<'_>) -> Result<()> {
        let encoding: String = connection.pragma_query_value(None, "encoding", |row| row.get(0)).map_err(failed)?;
        if encoding != "UTF-8" {
            return Err(Error::usage(format!(
                "{} is encoded in {encoding}; ladle reads SQLite databases in UTF-8",
                self.database.path.display()
            )));
        }
        let types = vec![SQLiteTypeSystem::Blob(true); self.fetched.fields().len()];
        let mut rows = SQLiteSourcePartitionParser::new(connection, &self.sql, &types).map_err(failed)?;
        drain(&mut rows, &self.fetched, &self.parser, failed, &mut |batch| {
            emit(convert_batch(&batch, &self.output, &self.parser)?)
        })
    }
}
