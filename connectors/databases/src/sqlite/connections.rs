//! Connections to a SQLite file, and starting several in one snapshot.

use std::path::Path;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use ladle_core::{Error, ErrorKind, Job, Result, ResultExt, lock};
use r2d2_sqlite::SqliteConnectionManager;
use rusqlite::OpenFlags;
use rusqlite::functions::{Context, FunctionFlags};

pub type Connection = r2d2::PooledConnection<SqliteConnectionManager>;

/// Starting takes microseconds, so even a busy writer seldom commits in between.
const ATTEMPTS: usize = 1000;

pub fn failed(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
    let cause = cause.into();
    Error::new(ErrorKind::Database, format!("SQLite: {cause}")).with_cause(cause)
}

pub fn open(path: &Path, flags: OpenFlags, job: &Job) -> Result<Connection> {
    let doing = format!("cannot open the SQLite database {}", path.display());
    // Closing a handle of our own on the file would drop the locks of every connection in this process.
    rustix::fs::access(path, rustix::fs::Access::READ_OK).or_fail(ErrorKind::Connection, &doing)?;
    let pool = r2d2::Pool::builder().max_size(1).connection_timeout(Duration::from_secs(5));
    let pool = pool.build(SqliteConnectionManager::file(path).with_flags(flags | OpenFlags::SQLITE_OPEN_NO_MUTEX));
    let connection = pool.and_then(|pool| pool.get()).or_fail(ErrorKind::Connection, &doing)?;
    // SQLite's own text for a real has either too few digits or wrong last ones.
    let digits = |call: &Context<'_>| Ok(zmij::Buffer::new().format(call.get::<f64>(0)?).to_owned());
    connection
        .create_scalar_function("ladle_digits", 1, FunctionFlags::SQLITE_DETERMINISTIC, digits)
        .map_err(failed)?;
    let handle = connection.get_interrupt_handle();
    job.on_cancel(move || handle.interrupt());
    Ok(connection)
}

/// Connections for reading, each of which serves one user at a time.
pub struct Readers {
    idle: Mutex<Vec<Connection>>,
    returned: Condvar,
}

impl Readers {
    pub fn open(path: &Path, count: usize, job: &Job) -> Result<Arc<Self>> {
        let connections = (0..count).map(|_| open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, job));
        Ok(Arc::new(Self { idle: Mutex::new(connections.collect::<Result<_>>()?), returned: Condvar::new() }))
    }

    pub fn with<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        let idle = self.returned.wait_while(lock(&self.idle), |idle| idle.is_empty());
        let connection = idle.map_err(Error::internal)?.remove(0);
        let outcome = work(&connection);
        lock(&self.idle).push(connection);
        self.returned.notify_one();
        outcome
    }

    /// Starts them all in one snapshot, which lasts until they are dropped. SQLite cannot share one, but it tells a
    /// connection whether anyone has committed since it last asked.
    pub fn begin_together(all: &[Arc<Self>], path: &Path) -> Result<()> {
        let guards: Vec<_> = all.iter().map(|readers| lock(&readers.idle)).collect();
        let each =
            |sql| guards.iter().flat_map(|idle| idle.iter()).try_for_each(|own| own.execute_batch(sql).map_err(failed));
        let witness = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY, &Job::default())?;
        let version = || witness.pragma_query_value(None, "data_version", |row| row.get::<_, i64>(0)).map_err(failed);
        for _ in 0..ATTEMPTS {
            let before = version()?;
            each("BEGIN; PRAGMA schema_version")?;
            if version()? == before {
                return Ok(());
            }
            each("ROLLBACK")?;
        }
        Err(failed("the database is written too often for its tables to be read at one moment; read a copy of it"))
    }
}
