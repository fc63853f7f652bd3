//! SQLite through ConnectorX. One statement reads all rows, which makes them one snapshot.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use connectorx::sources::sqlite::{SQLiteSourcePartitionParser, SQLiteTypeSystem};
use jiff::tz::TimeZone;
use ladle_core::{
    Collation, Emit, Equality, Error, ErrorKind, Job, Partition, Result, ResultExt, Source, SqlType, Table, WholeTable,
    lock, mark_key,
};
use ladle_values::convert::{convert_batch, mapped_schema, require_column, resolve_mappings};
use ladle_values::parse::Parser;
use ladle_values::{JavaType, WALL_TIME, ZeroDates};
use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;

use super::sqlite_connections::{Connection, Readers, connect, failed};
use crate::database::{
    Answer, Answers, Consistency, Database, DatabaseSource, Dialect, Driver, Lexicon, Load, ReadOptions, Rows,
    Selection, TableTarget, values_of,
};

const LIST_TABLES: &str = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name";

#[derive(Clone)]
pub struct Sqlite {
    path: PathBuf,
    /// Connections in one snapshot, through which all sources read.
    held: Option<Arc<Readers>>,
    /// The scans that are open and not yet begun. The first to be read starts them all in one snapshot.
    waiting: Arc<Mutex<Vec<Weak<Readers>>>>,
}

impl Sqlite {
    pub fn new(path: &str) -> Result<Self> {
        // The error repeats nothing, since a parameter may be a password.
        if path.contains(['?', ';']) && path.contains('=') && !Path::new(path).exists() {
            return Err(Error::usage("a SQLite URL takes no parameters; write it as jdbc:sqlite:file"));
        }
        Ok(Self { path: path.into(), held: None, waiting: Arc::default() })
    }

    fn readers(&self, job: &Job) -> Result<Arc<Readers>> {
        self.held.clone().map_or_else(|| Readers::open(&self.path, 1, job), Ok)
    }

    fn held(&self, read: &ReadOptions, connections: usize, job: &Job) -> Result<Self> {
        let readers = Readers::open(&self.path, connections, job)?;
        if read.consistency == Consistency::Snapshot {
            Readers::begin_together(std::slice::from_ref(&readers), &self.path)?;
        }
        Ok(Self { held: Some(readers), ..self.clone() })
    }
}

impl Driver for Sqlite {
    fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>> {
        Ok(Box::new(SqliteSource::open(self, selection, read, job)?))
    }

    fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>> {
        let (own, job) = (self.clone(), job.clone());
        let open = move || Ok(own.source(&selection, &read, &job)? as Box<dyn Source + Send>);
        Ok(Arc::new(WholeTable { schema: open()?.schema(), open, described_by: None }))
    }

    fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        connections: usize,
        job: &Job,
    ) -> Result<(Database, Vec<String>)> {
        let held = self.held(read, connections, job)?;
        let list = |connection: &Connection| {
            let mut names = connection.prepare(LIST_TABLES).map_err(failed)?;
            names.query_map([], |row| row.get(0)).and_then(Iterator::collect).map_err(failed)
        };
        let mut tables: Vec<String> = held.readers(job)?.with(list)?;
        tables.retain(|name| !excluded.contains(name));
        Ok((Database::of(held), tables))
    }

    fn hold(&self, _: &Selection, read: &ReadOptions, connections: usize, job: &Job) -> Result<Database> {
        self.held(read, connections, job).map(Database::of)
    }

    fn identity(&self, _: &Job) -> Result<String> {
        let file = std::fs::metadata(&self.path).or_fail(ErrorKind::Connection, format!("cannot open {self}"))?;
        Ok(format!("sqlite {} {}", file.dev(), file.ino()))
    }

    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        Ok((TimeZone::UTC, None))
    }

    fn target(&self, _: Load) -> Result<Box<dyn TableTarget>> {
        Err(Error::usage("ladle writes to MySQL, MariaDB and PostgreSQL, and only reads SQLite"))
    }

    fn eval(&self, sql: &str, job: &Job, answer: Answers<'_>) -> Result<()> {
        eval(&self.path, sql, job, answer)
    }

    fn tables(&self, job: &Job) -> Result<Vec<String>> {
        values_of(self, LIST_TABLES, job)
    }

    fn databases(&self, job: &Job) -> Result<Vec<String>> {
        values_of(self, "SELECT name FROM pragma_database_list", job)
    }

    fn equality(&self, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
        equality(self, selection, column, job)
    }

    fn dialect(&self) -> &'static Dialect {
        // No column of SQLite's is read as instants.
        &Dialect { quote, random: "(random() & 1048575) / 1048576.0", instants_from: |_| "''".into() }
    }
}

impl std::fmt::Display for Sqlite {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "sqlite:{}", self.path.display())
    }
}

fn quote(name: &str) -> String {
    // Backticks, since a name in double quotes that matches no column is taken for a string.
    format!("`{}`", name.replace('`', "``"))
}

fn eval(path: &Path, sql: &str, job: &Job, answer: &mut dyn FnMut(Answer<'_>) -> Result<()>) -> Result<()> {
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, job)?;
    let mut statement = connection.prepare(sql).map_err(failed)?;
    let columns: Vec<_> = statement.column_names().into_iter().map(|name| (name.to_owned(), usize::MAX)).collect();
    if columns.is_empty() {
        return answer(Answer::Updated(statement.execute([]).map_err(failed)? as u64));
    }
    answer(Answer::Columns(&columns))?;
    let mut rows = statement.query([]).map_err(failed)?;
    while let Some(row) = rows.next().map_err(failed)? {
        let cells = (0..columns.len()).map(|index| match row.get_ref_unwrap(index) {
            ValueRef::Null => None,
            ValueRef::Integer(number) => Some(number.to_string()),
            ValueRef::Real(number) => Some(format!("{number:?}")),
            ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes).into_owned()),
        });
        answer(Answer::Row(&cells.collect::<Vec<_>>()))?;
    }
    Ok(())
}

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
    fn open(database: &Sqlite, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Self> {
        if selection.boundary_query.is_some() {
            return Err(Error::usage("SQLite takes no boundary query; filter the rows instead"));
        }
        let readers = database.readers(job)?;
        let (query, key) = match &selection.rows {
            Rows::Query(query) => {
                (Lexicon::Standard.fill_conditions(query.trim_end().trim_end_matches(';'), "1 = 1"), Vec::new())
            }
            Rows::Table { name, columns, filter } => {
                let filter = filter.iter().chain(&selection.condition).map(|sql| format!("(\n{sql}\n)"));
                let filter = filter.reduce(|a, b| format!("{a} AND {b}"));
                readers.with(|connection| table_query(connection, name, columns.as_deref(), filter.as_deref()))?
            }
        };
        let query = match (&selection.rows, &selection.condition) {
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
        super::drain(&mut rows, &self.fetched, &self.parser, failed, &mut |batch| {
            emit(convert_batch(&batch, &self.output, &self.parser)?)
        })
    }
}

/// SQLite does not name a column's collation, but a union takes that of its first part, and so shows what it does.
fn equality(sqlite: &dyn Driver, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
    let quote = sqlite.dialect().quote;
    let from = match &selection.rows {
        Rows::Table { name, .. } => quote(name),
        Rows::Query(query) => {
            format!("(\n{}\n)", Lexicon::Standard.fill_conditions(query.trim_end().trim_end_matches(';'), "1 = 1"))
        }
    };
    let sample = format!("SELECT {} AS own FROM {from} WHERE 0 UNION ALL SELECT 'a' LIMIT 1", quote(column));
    let answers = values_of(sqlite, &format!("SELECT own = 'A', own = 'a ' FROM ({sample})"), job)?;
    let [ignores_case, ignores_trailing_spaces] = [0, 1].map(|at| answers.get(at).is_some_and(|own| own == "1"));
    Ok((ignores_case || ignores_trailing_spaces).then_some(Equality::Ascii { ignores_case, ignores_trailing_spaces }))
}
