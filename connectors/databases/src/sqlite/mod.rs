//! SQLite, which ladle only reads.

mod connections;
mod source;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};

use connections::{Connection, Readers, failed};
use jiff::tz::TimeZone;
use ladle_core::{Collation, Equality, Error, ErrorKind, Job, Result, ResultExt, Source, Table, WholeTable};
use rusqlite::OpenFlags;
use rusqlite::types::ValueRef;
use source::SqliteSource;

use crate::database::{
    Answer, Answers, Consistency, Database, DatabaseSource, Dialect, Driver, Identity, Lexicon, Load, Product,
    ReadOptions, Rows, Selection, TableLoader, split_scheme, values_of,
};

const LIST_TABLES: &str = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY name";

/// The database of a `jdbc:sqlite:` URL. The file is opened when it is first used. It has no login, so parameters
/// mean nothing to it.
pub fn connect(url: &str, _parameters: &[(String, String)]) -> Result<Database> {
    let (_, path) = split_scheme(url);
    Sqlite::new(path.strip_prefix("//").unwrap_or(path)).map(Database::of)
}

#[derive(Clone)]
struct Sqlite {
    path: PathBuf,
    /// Connections in one snapshot, through which all sources read.
    held: Option<Arc<Readers>>,
    /// The scans that are open and not yet begun. The first to be read starts them all in one snapshot.
    waiting: Arc<Mutex<Vec<Weak<Readers>>>>,
}

impl Sqlite {
    fn new(path: &str) -> Result<Self> {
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

    fn identity(&self, _: &Job) -> Result<Identity> {
        let file = std::fs::metadata(&self.path).or_fail(ErrorKind::Connection, format!("cannot open {self}"))?;
        Ok(Identity::unique(format!("sqlite {} {}", file.dev(), file.ino())))
    }

    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        Ok((TimeZone::UTC, None))
    }

    fn target(&self, _: Load) -> Result<Box<dyn TableLoader>> {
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

    fn is_relative(&self) -> bool {
        self.path.is_relative()
    }

    fn product(&self) -> Product {
        Product::Sqlite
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
    let connection = connections::open(path, OpenFlags::SQLITE_OPEN_READ_WRITE, job)?;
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
