//! Starting several connections in the same snapshot.
//!
//! MySQL cannot share a snapshot, and equal log positions do not prove two alike. So another connection holds a read
//! lock on the tables while the readers start theirs: no transaction that changed those tables commits in between.

use std::sync::mpsc;
use std::time::Duration;

use ladle_core::{Error, Result};

use super::catalog::TableStatus;
use super::connection::Connection;
use super::metadata_locks::{self, is_conflict};
use super::server_error::{has_code, refusal_code};
use super::session::Session;
use super::views::ViewDependencies;
use super::wire::unless_refused;

const DENIED: [u16; 3] = [1044, 1142, 1227];
const TABLE_NOT_LOCKED: u16 = 1100;
const INTERRUPTED: u16 = 1317;
/// Leaves time to start the readers within the second that writers may be held up in all.
const LOCK_WAIT: Duration = Duration::from_millis(850);
const TOO_SLOW: &str = "the lock that a shared snapshot needs would have held up writers for over a second";

/// `Ok(Err(..))` says why the readers do not share a snapshot. Each also takes the metadata locks of `kept`.
pub fn share(
    locker: &mut Connection,
    tables: &[TableStatus],
    kept: &[TableStatus],
    readers: &mut [Box<dyn Session>],
) -> Result<Result<(), String>> {
    if readers.iter().any(|reader| reader.peer().server != locker.peer.server) {
        return Ok(Err("the connections reached different servers".into()));
    }
    let plain = match tables.iter().rfind(|status| !status.is_view) {
        Some(status) => Some(status.clone()),
        None => ViewDependencies::find(locker, tables)?.tables.pop(),
    };
    let Some(plain) = plain else { return Ok(Err("the query names no table to take a snapshot of".into())) };
    // One NOW() for all, so that a filter on the clock picks the same rows in every chunk.
    let now: String = locker.query("SELECT UNIX_TIMESTAMP(NOW(6))")?.into_iter().flatten().flatten().collect();
    for reader in readers.iter_mut() {
        if let Err(error) = unless_refused(reader.query(&format!("SET timestamp = {now}")))? {
            return Ok(Err(format!("the connections cannot share one clock: {error}")));
        }
    }
    if let Err(error) = unless_refused(lock_tables(locker, tables, readers[0].as_mut()))? {
        let database = tables.last().and_then(|status| status.table.database.as_deref()).unwrap_or("database");
        return Ok(Err(match refusal_code(&error) {
            Some(code) if DENIED.contains(&code) => format!(
                "a shared snapshot needs a brief lock, which `GRANT LOCK TABLES ON {database}.* TO` this account would allow"
            ),
            code if code == Some(INTERRUPTED) || is_conflict(&error) => TOO_SLOW.into(),
            _ => format!("the lock that a shared snapshot needs was refused: {error}"),
        }));
    }
    let begin = |reader: &mut dyn Session| match kept {
        [] => start(reader),
        _ => start(reader).and_then(|()| metadata_locks::briefly(reader, |reader| metadata_locks::take(reader, kept))),
    };
    // All at once, so that the lock is held no longer however many readers there are.
    let started = all_at_once(readers.iter_mut().map(|reader| reader.as_mut() as &mut dyn Session), begin);
    // Some servers say yes to the lock and ignore it. One that holds it refuses any name that was not locked.
    let probe = locker.query(&format!("SELECT 1 FROM {} AS ladle_unlocked WHERE FALSE", plain.table.sql()));
    let unlocked = locker.query("UNLOCK TABLES");
    Ok(match started {
        Err(error) if is_conflict(&error) => Err(TOO_SLOW.into()),
        Err(error) => return Err(error),
        Ok(()) if unlocked.is_err() => Err("the lock that a shared snapshot needs was lost".into()),
        Ok(()) if probe.is_err_and(|error| has_code(&error, &[TABLE_NOT_LOCKED])) => Ok(()),
        Ok(()) => Err("the server does not show that it holds the lock that a shared snapshot needs".into()),
    })
}

/// The server's own limit is for each table in turn, so `timer` interrupts the wait for all of them.
fn lock_tables(locker: &mut Connection, tables: &[TableStatus], timer: &mut dyn Session) -> Result<()> {
    // Without autocommit, InnoDB takes its own table lock, which MariaDB needs in order to wait for open writers.
    // The idle timeout frees the lock if this process freezes while holding it.
    locker.query("SET autocommit = 0, innodb_table_locks = 1, lock_wait_timeout = 1, innodb_lock_wait_timeout = 1, wait_timeout = 1")?;
    let names: Vec<String> = tables.iter().map(|status| format!("{} READ", status.table.sql())).collect();
    let ((waiting, ended), id) = (mpsc::channel::<()>(), locker.peer.connection_id);
    let locked = std::thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(LOCK_WAIT) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = timer.query(&format!("KILL QUERY {id}"));
            }
        });
        let _ends_the_timer = waiting;
        locker.query(&format!("LOCK TABLES {}", names.join(", ")))
    });
    // InnoDB keeps the locks that it got until the transaction ends.
    locked.map(drop).inspect_err(|_| drop(locker.query("ROLLBACK")))
}

/// Runs `work` on each session, on a thread of its own.
pub fn all_at_once<'a>(
    sessions: impl Iterator<Item = &'a mut dyn Session>,
    work: impl Fn(&mut dyn Session) -> Result<()> + Sync,
) -> Result<()> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads: Vec<_> = sessions.map(|session| scope.spawn(move || work(session))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().map_err(|_| Error::internal("a worker panicked"))?)
    })
}

/// Starts the transaction of a lone reader. Its snapshot begins with its first row, so no table can be swapped after it.
pub fn start_alone(reader: &mut dyn Session, tables: &[TableStatus]) -> Result<()> {
    reader.query("START TRANSACTION READ ONLY")?;
    metadata_locks::take(reader, tables)
}

pub fn start(reader: &mut dyn Session) -> Result<()> {
    reader.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY").map(drop)
}

/// Lets the reader see even uncommitted changes.
pub fn forgo(reader: &mut dyn Session) -> Result<()> {
    reader.query("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").map(drop)
}
