//! Connections that stay in one snapshot while source after source reads through them.

use std::collections::HashSet;
use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use ladle_core::{Emit, Error, ErrorKind, Job, Result, lock};

use super::catalog::TableStatus;
use super::columns::Layout;
use super::connection::Connection;
use super::metadata_locks::{TableLocks, briefly, is_conflict};
use super::options::Options;
use super::session::{Peer, Reader, Session, patiently};
use super::{server, snapshot};
use crate::database::{Consistency, TextRows};

const MOST_PLANNERS: usize = 3;
/// A change to a table that comes just as the locks are taken goes first, and the pool starts over.
const ATTEMPTS: usize = 3;

/// A connection outside the snapshot, for questions about tables. Several sources may take turns with it.
pub type Planner = Arc<Mutex<Connection>>;

impl Options {
    /// A planner from the pool if there is one, and else a new connection. The pool's need no further login, and
    /// never wait behind a change to a held table.
    pub(super) fn planner(&self) -> Result<Planner> {
        let least_used =
            self.pool.as_ref().and_then(|pool| pool.planners.iter().min_by_key(|own| Arc::strong_count(own)));
        let Some(planner) = least_used.cloned() else { return Ok(Arc::new(Mutex::new(Connection::open(self)?))) };
        let mut connection = lock(&planner);
        if connection.is_lost() {
            *connection = Connection::open(&Options { pool: None, ..self.clone() })?;
        }
        drop(connection);
        Ok(planner)
    }
}

pub struct Pool {
    state: Mutex<PoolState>,
    returned: Condvar,
    /// A caller holds this while it waits for sessions, so that callers who want fewer do not keep overtaking it.
    waiting_line: Mutex<()>,
    planners: Vec<Planner>,
    /// The tables that every connection keeps from being changed, where there is a snapshot.
    held: Option<TableLocks>,
}

struct PoolState {
    idle: Vec<Box<dyn Session>>,
    alive: usize,
    finished: HashSet<String>,
    /// How many groups of the held tables are no longer needed.
    released: usize,
}

impl Pool {
    /// Up to `count` connections, in one snapshot of the tables if that is wanted. The tables come in the order of
    /// their reading.
    pub fn open(
        options: &Options,
        planner: Planner,
        reader: Reader,
        consistency: Consistency,
        tables: &[TableStatus],
        count: usize,
    ) -> Result<Arc<Self>> {
        let held = (consistency == Consistency::Snapshot).then(|| TableLocks::new(tables));
        let mut attempts = 1..ATTEMPTS;
        let Connections { mut sessions, others } = loop {
            let planner = &mut *lock(&planner);
            match connect(options, planner, reader, held.as_ref(), tables, count) {
                Err(error) if is_conflict(&error) && attempts.next().is_some() => planner.query("ROLLBACK")?,
                Err(error) if is_conflict(&error) => return Err(error.context("the tables keep being altered")),
                connected => break connected?,
            };
        };
        if consistency == Consistency::Uncommitted {
            sessions.iter_mut().try_for_each(|session| snapshot::forgo(session.as_mut()))?;
        }
        let planners = others.into_iter().map(|other| Arc::new(Mutex::new(other))).chain([planner]).collect();
        let state =
            Mutex::new(PoolState { alive: sessions.len(), idle: sessions, finished: HashSet::new(), released: 0 });
        Ok(Arc::new(Self { state, returned: Condvar::new(), waiting_line: Mutex::new(()), planners, held }))
    }

    pub fn size(&self) -> usize {
        lock(&self.state).alive
    }

    /// Lets the table be altered, once those before it are finished too. A busy connection follows when it is next free.
    pub fn release(&self, table: &str) {
        let (Some(held), state) = (&self.held, &mut *lock(&self.state)) else { return };
        state.finished.insert(table.into());
        let finished = held.finished(|name| state.finished.contains(name));
        if finished > std::mem::replace(&mut state.released, finished) {
            state.idle.iter_mut().for_each(|session| TableLocks::release(session.as_mut(), finished));
            for mut planner in self.planners.iter().filter_map(|planner| planner.try_lock().ok()) {
                TableLocks::release(&mut *planner, finished);
            }
        }
    }

    /// Takes back a planner, which may have been busy while tables were released.
    pub fn return_planner(&self, planner: Planner) {
        let released = lock(&self.state).released;
        if released > 0
            && let Ok(mut connection) = planner.try_lock()
        {
            TableLocks::release(&mut *connection, released);
        }
    }

    /// Waits for `count` sessions, or for all that are left. Each comes back when it is dropped.
    pub fn lease(self: &Arc<Self>, count: usize, job: &Job) -> Result<Vec<Box<dyn Session>>> {
        let (_first_in_line, mut state) = (lock(&self.waiting_line), lock(&self.state));
        while state.idle.len() < count.min(state.alive) {
            job.check()?;
            state = self.returned.wait_timeout(state, Duration::from_millis(100)).map_err(Error::internal)?.0;
        }
        if state.alive == 0 {
            return Err(Error::new(ErrorKind::Connection, "every connection of the snapshot is lost"));
        }
        let kept = state.idle.len().saturating_sub(count);
        let lease = |session: Box<dyn Session>| {
            Box::new(LeasedSession { peer: session.peer().clone(), session: Some(session), pool: self.clone() }) as _
        };
        Ok(state.idle.drain(kept..).map(lease).collect())
    }
}

struct Connections {
    sessions: Vec<Box<dyn Session>>,
    /// The planners beside the first.
    others: Vec<Connection>,
}

/// Opens the pool's connections. The server may allow fewer than `count`.
fn connect(
    options: &Options,
    planner: &mut Connection,
    reader: Reader,
    held: Option<&TableLocks>,
    tables: &[TableStatus],
    count: usize,
) -> Result<Connections> {
    let mut sessions = vec![patiently(|| (reader.connect)(options))?];
    let locker = match held {
        Some(_) if let Some(reason) = server::why_locks_leak(planner)? => Err(reason.to_owned()),
        // Its place stays free afterwards, for a connection that ends queries or asks about a silent one.
        _ => Connection::open_once(options).map_err(|error| format!("the server refused another: {error}")),
    };
    if locker.is_ok() {
        sessions.extend((1..count).map_while(|_| (reader.connect)(options).ok()));
    }
    let wanted = (sessions.len() / 2).min(tables.len()).min(MOST_PLANNERS);
    let mut others: Vec<Connection> = (1..wanted).map_while(|_| Connection::open_once(options).ok()).collect();
    let Some(held) = held else { return Ok(Connections { sessions, others }) };

    let hold = |planner: &mut dyn Session| {
        planner.query("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")?;
        planner.query("START TRANSACTION READ ONLY")?;
        held.take(planner)
    };
    // The first planner holds the tables from before the snapshot until the sessions hold them too.
    hold(planner)?;
    let shared = match locker {
        Ok(_) if sessions.len() == 1 => Err("the server refused more".into()),
        Ok(mut locker) => snapshot::share(&mut locker, tables, &[], &mut sessions)?,
        Err(reason) => Err(reason),
    };
    if let Err(reason) = shared {
        log::warn!("Reading through one connection, since {reason}.");
        sessions.truncate(1);
        others.clear();
        snapshot::start(sessions[0].as_mut())?;
    }
    let (readers, planners) = (sessions.iter_mut().map(|own| own.as_mut() as _), others.iter_mut().map(|own| own as _));
    snapshot::all_at_once(readers, |session| briefly(session, |session| held.take(session)))?;
    snapshot::all_at_once(planners, |planner| briefly(planner, hold))?;
    Ok(Connections { sessions, others })
}

struct LeasedSession {
    /// `None` once a statement has failed, because the connection may have rows left unread.
    session: Option<Box<dyn Session>>,
    peer: Peer,
    pool: Arc<Pool>,
}

impl LeasedSession {
    fn using<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        let mut session =
            self.session.take().ok_or_else(|| Error::new(ErrorKind::Connection, "the connection has failed"))?;
        work(session.as_mut()).inspect(|_| self.session = Some(session))
    }
}

impl Session for LeasedSession {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn query(&mut self, sql: &str) -> Result<TextRows> {
        self.using(|session| session.query(sql))
    }

    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, abandon: &dyn Fn()) -> Result<()> {
        self.using(|session| session.read(sql, layout, emit, abandon))
    }

    fn socket(&self) -> Option<TcpStream> {
        self.session.as_ref()?.socket()
    }
}

impl Drop for LeasedSession {
    fn drop(&mut self) {
        let pool = self.pool.clone();
        let mut state = lock(&pool.state);
        if pool.held.is_some() {
            TableLocks::release(self, state.released);
        }
        state.alive -= usize::from(self.session.is_none());
        state.idle.extend(self.session.take());
        self.pool.returned.notify_all();
    }
}
