//! Connections that stay in one snapshot while source after source reads through them.

use std::net::TcpStream;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use ladle_engine::{Emit, Error, ErrorKind, Job, Result, lock};

use super::catalog::TableStatus;
use super::columns::Layout;
use super::connection::Connection;
use super::options::Options;
use super::session::{Peer, Reader, Rows, Session};
use super::snapshot;
use crate::database::Consistency;

pub struct Pool {
    state: Mutex<State>,
    returned: Condvar,
    /// Held by the one that waits for sessions, so that those who want few do not keep overtaking it.
    turn: Mutex<()>,
    /// Connections outside the snapshot, for questions about tables.
    planners: Mutex<Vec<Connection>>,
}

struct State {
    idle: Vec<Box<dyn Session>>,
    alive: usize,
}

impl Pool {
    /// Up to `count` connections, in one snapshot of the tables if that is wanted.
    pub fn open(
        options: &Options,
        reader: Reader,
        consistency: Consistency,
        tables: &[TableStatus],
        count: usize,
    ) -> Result<Arc<Self>> {
        let connect = || (reader.connect)(options);
        let mut sessions = vec![connect()?];
        // The server may allow fewer.
        sessions.extend((1..count).map_while(|_| connect().ok()));
        if consistency == Consistency::Snapshot {
            let shared = match tables {
                [] => Err("the query names no table to take a snapshot of".into()),
                _ => snapshot::share(&mut Connection::open(options)?, tables, &mut sessions)?,
            };
            if let Err(reason) = shared {
                log::warn!("Reading through one connection, since {reason}.");
                sessions.truncate(1);
                snapshot::prepare(sessions[0].as_mut()).and_then(|()| snapshot::start(sessions[0].as_mut()))?;
            }
        }
        for session in &mut sessions {
            match consistency {
                Consistency::Snapshot => session.query("SAVEPOINT ladle").map(drop)?,
                Consistency::Uncommitted => snapshot::forgo(session.as_mut())?,
                Consistency::None => {}
            }
        }
        let state = Mutex::new(State { alive: sessions.len(), idle: sessions });
        Ok(Arc::new(Self { state, returned: Condvar::new(), turn: Mutex::new(()), planners: Mutex::default() }))
    }

    pub fn size(&self) -> usize {
        lock(&self.state).alive
    }

    pub fn take_planner(&self) -> Option<Connection> {
        lock(&self.planners).pop()
    }

    pub fn return_planner(&self, planner: Connection) {
        lock(&self.planners).push(planner);
    }

    /// Waits for so many sessions, or for all that are left. Each comes back when it is dropped.
    pub fn lease(self: &Arc<Self>, count: usize, in_snapshot: bool, job: &Job) -> Result<Vec<Box<dyn Session>>> {
        let (_turn, mut state) = (lock(&self.turn), lock(&self.state));
        while state.idle.len() < count.min(state.alive) {
            job.check()?;
            state = self.returned.wait_timeout(state, Duration::from_millis(100)).map_err(Error::internal)?.0;
        }
        if state.alive == 0 {
            return Err(Error::new(ErrorKind::Connection, "every connection of the snapshot is lost"));
        }
        let kept = state.idle.len().saturating_sub(count);
        let lease = |session: Box<dyn Session>| {
            Box::new(Leased { peer: session.peer().clone(), session: Some(session), pool: self.clone(), in_snapshot })
                as _
        };
        Ok(state.idle.drain(kept..).map(lease).collect())
    }
}

struct Leased {
    /// Gone once a statement has failed, for it may have rows left unread.
    session: Option<Box<dyn Session>>,
    peer: Peer,
    pool: Arc<Pool>,
    in_snapshot: bool,
}

impl Leased {
    fn using<T>(&mut self, work: impl FnOnce(&mut dyn Session) -> Result<T>) -> Result<T> {
        let mut session =
            self.session.take().ok_or_else(|| Error::new(ErrorKind::Connection, "the connection has failed"))?;
        work(session.as_mut()).inspect(|_| self.session = Some(session))
    }
}

impl Session for Leased {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn query(&mut self, sql: &str) -> Result<Rows> {
        self.using(|session| session.query(sql))
    }

    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, abandon: &dyn Fn()) -> Result<()> {
        self.using(|session| session.read(sql, layout, emit, abandon))
    }

    fn socket(&self) -> Option<TcpStream> {
        self.session.as_ref()?.socket()
    }
}

impl Drop for Leased {
    fn drop(&mut self) {
        if self.in_snapshot {
            // This gives up the table's metadata lock, which would hold up the application's ALTER TABLE.
            let _ = self.query("ROLLBACK TO SAVEPOINT ladle");
        }
        let mut state = lock(&self.pool.state);
        state.alive -= usize::from(self.session.is_none());
        state.idle.extend(self.session.take());
        self.pool.returned.notify_all();
    }
}
