//! Starting several connections in the same snapshot.
//!
//! MySQL cannot share a snapshot, and equal log positions do not prove two alike. So another connection holds a read
//! lock on the tables while the readers start theirs: no transaction that changed those tables commits in between.

use ladle_engine::{Error, ErrorKind, Result};

use super::catalog::TableStatus;
use super::connection::Connection;
use super::session::Session;

const DENIED: [u16; 3] = [1044, 1142, 1227];
const LOCK_WAIT_TIMEOUT: u16 = 1205;

/// `Ok(Err(..))` says why the readers do not share a snapshot.
pub fn share(
    locker: &mut Connection,
    tables: &[TableStatus],
    readers: &mut [Box<dyn Session>],
) -> Result<Result<(), String>> {
    if readers.iter().any(|reader| reader.peer().server != locker.peer.server) {
        return Ok(Err("the connections reached different servers".into()));
    }
    // One NOW() for all, so that a filter on the clock picks the same rows in every chunk.
    let now: String = locker.query("SELECT UNIX_TIMESTAMP(NOW(6))")?.into_iter().flatten().flatten().collect();
    for reader in readers.iter_mut() {
        prepare(reader.as_mut())?;
        refused(reader.query(&format!("SET timestamp = {now}")))?;
    }
    // Without autocommit, InnoDB takes its own table lock, which MariaDB needs in order to wait for open writers.
    // The idle timeout frees the lock if this process freezes while holding it.
    locker.query("SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 1")?;
    let names: Vec<String> = tables.iter().map(|status| format!("{} READ", status.table.sql())).collect();
    if let Some(error) = refused(locker.query(&format!("LOCK TABLES {}", names.join(", "))))? {
        let database = tables.last().and_then(|status| status.table.database.as_deref()).unwrap_or("database");
        return Ok(Err(match error.kind() {
            ErrorKind::Database(code) if DENIED.contains(&code) => format!(
                "a shared snapshot needs a brief lock, which `GRANT LOCK TABLES ON {database}.* TO` this account would allow"
            ),
            ErrorKind::Database(LOCK_WAIT_TIMEOUT) => {
                "writers kept the lock that a shared snapshot needs for over a second".into()
            }
            _ => format!("the lock that a shared snapshot needs was refused: {error}"),
        }));
    }
    // All at once, so that the lock is held for one round trip however many readers there are.
    let started: Result<()> = std::thread::scope(|scope| {
        let starts: Vec<_> = (readers.iter_mut()).map(|reader| scope.spawn(|| start(reader.as_mut()))).collect();
        starts.into_iter().try_for_each(|start| start.join().map_err(|_| Error::internal("a worker panicked"))?)
    });
    // If this works, the lock was held all along.
    let unlocked = locker.query("UNLOCK TABLES");
    started?;
    Ok(unlocked.map(drop).map_err(|_| "the lock that a shared snapshot needs was lost".into()))
}

pub fn prepare(reader: &mut dyn Session) -> Result<()> {
    reader.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ").map(drop)
}

pub fn start(reader: &mut dyn Session) -> Result<()> {
    reader.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").map(drop)
}

/// Lets the reader see even uncommitted changes.
pub fn forgo(reader: &mut dyn Session) -> Result<()> {
    reader.query("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").map(drop)
}

/// The server's refusal, apart from failures of the connection.
fn refused<T>(outcome: Result<T>) -> Result<Option<Error>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::Database(_)) => Ok(Some(error)),
        other => other.map(|_| None),
    }
}
