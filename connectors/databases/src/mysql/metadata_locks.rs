//! Keeping tables as they are until they have been read.
//!
//! A snapshot covers rows, but not `RENAME`, `TRUNCATE` or a change of partitions. Those wait for any transaction that
//! has touched the table. Whoever touches it later waits behind them, so every connection has to do so at the start.

use ladle_core::{Error, Result};

use super::catalog::TableStatus;
use super::server_error::has_code;
use super::session::Session;
use super::wire::unless_refused;

/// More tables than this are locked and released in groups, to save round trips.
const MOST_GROUPS: usize = 32;
const MOST_TABLES_IN_GROUP: usize = 50;

/// Whether the statement gave way to another session's lock.
pub fn is_conflict(error: &Error) -> bool {
    /// A wait that timed out, and a deadlock.
    const LOCK_CONFLICTS: [u16; 2] = [1205, 1213];
    has_code(error, &LOCK_CONFLICTS)
}

/// Locks the tables until the session's transaction ends. It reads no row.
pub fn take(session: &mut dyn Session, tables: &[TableStatus]) -> Result<()> {
    if tables.is_empty() {
        return Ok(());
    }
    let touches: Vec<String> =
        tables.iter().map(|status| format!("SELECT 1 FROM {} WHERE FALSE", status.table.sql())).collect();
    match unless_refused(session.query(&touches.join(" UNION ALL ")))? {
        Err(error) if is_conflict(&error) => Err(error),
        // A table that cannot be read will say so itself, if its turn comes.
        Err(_) if tables.len() > 1 => tables.chunks(1).try_for_each(|table| take(session, table)),
        _ => Ok(()),
    }
}

/// Runs `work` with a short lock timeout, so that it does not wait behind a change which waits for another of our
/// sessions.
pub fn briefly(session: &mut dyn Session, work: impl FnOnce(&mut dyn Session) -> Result<()>) -> Result<()> {
    session.query("SET lock_wait_timeout = 1")?;
    let outcome = work(session);
    outcome.and(session.query("SET lock_wait_timeout = DEFAULT").map(drop))
}

/// Tables in the order of their reading. Only a savepoint frees a lock early, so the first to be read is locked last.
pub struct TableLocks {
    groups: Vec<Vec<TableStatus>>,
}

impl TableLocks {
    pub fn new(tables: &[TableStatus]) -> Self {
        let size = tables.len().div_ceil(MOST_GROUPS).clamp(1, MOST_TABLES_IN_GROUP);
        Self { groups: tables.chunks(size).map(<[_]>::to_vec).collect() }
    }

    pub fn take(&self, session: &mut dyn Session) -> Result<()> {
        for (index, group) in self.groups.iter().enumerate().rev() {
            session.query(&format!("SAVEPOINT ladle_{}", index + 1))?;
            take(session, group)?;
        }
        session.query("SAVEPOINT ladle_0").map(drop)
    }

    /// How many of the first groups have only finished tables.
    pub fn finished(&self, is_finished: impl Fn(&str) -> bool) -> usize {
        self.groups.iter().take_while(|group| group.iter().all(|status| is_finished(&status.table.name))).count()
    }

    /// Frees the first `groups` groups. A session that fails here fails again when it is next used.
    pub fn release(session: &mut dyn Session, groups: usize) {
        let _ = session.query(&format!("ROLLBACK TO SAVEPOINT ladle_{groups}"));
    }
}
