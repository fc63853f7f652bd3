//! The connections of a load, as the engine's sink.

use std::sync::Mutex;
use std::time::Duration;

use arrow_array::RecordBatch;
use ladle_engine::{Job, PartWriter, Result, Sink, Tally, lock};
use mysql_common::constants::CapabilityFlags;

use super::check::Checker;
use super::ledger::Ledger;
use super::statement::{Action, Statements};
use super::writer::Loader;
use crate::database::BeforeCommit;
use crate::formats::text::loom::Loom;
use crate::mysql::connection::Connection;
use crate::mysql::options::Options;
use crate::mysql::session::{Peer, Session, kill_on_cancel};

pub struct Plan {
    /// The parts of the source.
    pub shares: usize,
    /// One for each share, or one for all.
    pub connections: usize,
    /// The shares that an interrupted run has committed.
    pub done: Vec<usize>,
    pub session: String,
    pub statements: Statements,
    pub checker: Checker,
    pub commit_every: Option<usize>,
}

/// Dropping it closes its connections, and the server rolls their transactions back.
pub struct TableSink<'a> {
    plan: Plan,
    connections: Vec<Mutex<Connection>>,
    ledger: Option<&'a Ledger>,
    before_commit: BeforeCommit<'a>,
    job: Job,
}

impl<'a> TableSink<'a> {
    pub fn open(
        options: &Options,
        plan: Plan,
        ledger: Option<&'a Ledger>,
        before_commit: BeforeCommit<'a>,
        job: &Job,
    ) -> Result<Self> {
        let mut capabilities = CapabilityFlags::empty();
        capabilities.set(
            CapabilityFlags::CLIENT_LOCAL_FILES,
            matches!(plan.statements.action, Action::Insert { load_data: Some(_), .. }),
        );
        let connect = |_| {
            let mut connection = Connection::open_with(options, capabilities)?;
            // A key with no unique index needs gap locks, so that two connections do not both insert it.
            let needs_gap_locks = matches!(plan.statements.action, Action::Update { inserts: true, .. });
            if plan.connections > 1 && plan.statements.allows_read_committed {
                let level = if needs_gap_locks { "REPEATABLE READ" } else { "READ COMMITTED" };
                connection.query(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}"))?;
            }
            connection.query(&plan.session)?;
            Ok(connection)
        };
        let connections: Vec<Connection> = (0..plan.connections).map(connect).collect::<Result<_>>()?;
        kill_on_cancel(job, options, connections.iter().map(|connection| connection as &dyn Session));
        Ok(Self {
            plan,
            connections: connections.into_iter().map(Mutex::new).collect(),
            ledger,
            before_commit,
            job: job.clone(),
        })
    }

    pub fn peers(&self) -> Vec<Peer> {
        self.connections.iter().map(|connection| lock(connection).peer.clone()).collect()
    }
}

impl Sink for TableSink<'_> {
    fn writer(&self, share: usize) -> Result<Box<dyn PartWriter + '_>> {
        let connection = &self.connections[share % self.connections.len()];
        Ok(Box::new(ShareWriter { sink: self, connection, share, loom: Loom::default(), uncommitted: 0 }))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        // A connection that died while it waited is found before any other has committed.
        self.connections.iter().try_for_each(|connection| lock(connection).query("DO 0").map(drop))?;
        if let Some(last) = (self.before_commit)()? {
            lock(&self.connections[0]).query(&last)?;
        }
        self.connections.iter().try_for_each(|connection| lock(connection).query("COMMIT").map(drop)).map_err(|error| {
            match self.ledger {
                Some(_) => error.context(
                    "the commit was interrupted; the same command, run again, loads only the rows that are missing",
                ),
                None => error.context("the commit was interrupted, so look in the table whether it took place"),
            }
        })
    }
}

struct ShareWriter<'a> {
    sink: &'a TableSink<'a>,
    connection: &'a Mutex<Connection>,
    share: usize,
    loom: Loom,
    uncommitted: usize,
}

impl PartWriter for ShareWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let TableSink { plan, job, .. } = self.sink;
        let mut rows = plan.checker.check(batch, job)?;
        job.discount_rows(batch.num_rows() - rows.num_rows());
        if plan.done.contains(&self.share) {
            job.tally(Tally::LoadedBefore, "", rows.num_rows() as u64);
            return Ok(());
        }
        let mut connection = lock(self.connection);
        while rows.num_rows() > 0 {
            let count = plan.commit_every.map_or(usize::MAX, |every| every - self.uncommitted).min(rows.num_rows());
            Loader::new(&mut connection, plan, &mut self.loom, job).load(&rows.slice(0, count))?;
            (rows, self.uncommitted) = (rows.slice(count, rows.num_rows() - count), self.uncommitted + count);
            if Some(self.uncommitted) == plan.commit_every {
                connection.query("COMMIT")?;
                self.uncommitted = 0;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let TableSink { plan, ledger, .. } = self.sink;
        let ledger = ledger.filter(|_| !plan.done.contains(&self.share));
        ledger.map_or(Ok(()), |ledger| ledger.record(&mut lock(self.connection), self.share, plan.shares))
    }
}

/// Waits until the server has undone the work of connections that were closed, and so has freed their locks.
pub fn await_rollback(control: &mut Connection, peers: &[Peer], job: &Job) -> Result<()> {
    let ids: Vec<String> = peers.iter().map(|peer| peer.connection_id.to_string()).collect();
    let is_ours =
        |row: &Vec<Option<String>>| row.first().is_some_and(|id| id.as_ref().is_some_and(|id| ids.contains(id)));
    while control.query("SHOW PROCESSLIST")?.iter().any(is_ours) {
        job.check()?;
        std::thread::sleep(Duration::from_millis(50));
    }
    Ok(())
}
