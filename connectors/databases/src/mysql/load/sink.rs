//! The connections of a load, as the engine's sink.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_select::filter::filter_record_batch;
use ladle_core::{Job, PartWriter, Result, Sink, Tally, lock};
use ladle_values::lines::LineWriter;

use super::check::RowChecker;
use super::ledger::Ledger;
use super::statement::{Action, Statements};
use super::writer::Loader;
use crate::database::BeforeCommit;
use crate::database::loading::commit_in_doubt;
use crate::mysql::connection::Connection;
use crate::mysql::options::Options;
use crate::mysql::session::{Peer, Session, is_over_limit, kill_on_cancel};

pub struct LoadPlan {
    /// How many parts the source is read in.
    pub shares: usize,
    /// There is either a connection for each share, or one for all of them.
    pub connections: usize,
    /// The shares that an interrupted run has committed.
    pub done: Vec<usize>,
    /// During recovery, these statements load the committed shares into a copy, and the target gets no rows.
    pub copy: Option<Statements>,
    pub is_load_data_refused: AtomicBool,
    /// The statement that sets up each connection.
    pub session: String,
    pub statements: Statements,
    pub checker: RowChecker,
    pub commit_every: Option<usize>,
}

impl LoadPlan {
    /// Splits the rows into those that a second load would double, and those that it would only update again.
    fn by_repeatability(&self, rows: &RecordBatch) -> Result<[RecordBatch; 2]> {
        let Statements { key, inserts, .. } = &self.statements;
        let is_new = |row| *inserts && (key.is_empty() || key.iter().any(|column| rows.column(*column).is_null(row)));
        let those = |wanted: bool| {
            let chosen: Vec<bool> = (0..rows.num_rows()).map(|row| is_new(row) == wanted).collect();
            filter_record_batch(rows, &chosen.into())
        };
        Ok([those(true)?, those(false)?])
    }
}

/// Opens up to `count` connections to the same server as `control`. If it opens fewer, or none, it gives the reason
/// too.
pub fn connect(options: &Options, control: &Connection, count: usize) -> Result<(Vec<Connection>, Option<String>)> {
    let mut connections = Vec::new();
    while connections.len() < count {
        match Connection::open_once(options) {
            Err(error) if is_over_limit(&error) => {
                return Ok((connections, Some(format!("the server refused more: {error}"))));
            }
            // The servers of a cluster would each commit or refuse their own share.
            Ok(other) if other.peer.server != control.peer.server => {
                return Ok((Vec::new(), Some("the connections reached different servers".into())));
            }
            other => connections.push(other?),
        }
    }
    Ok((connections, None))
}

/// The sink only borrows its connections. After a failure, their owner must roll them back.
pub struct MySqlSink<'a> {
    plan: LoadPlan,
    connections: Vec<Mutex<&'a mut Connection>>,
    ledger: Option<&'a Ledger>,
    before_commit: BeforeCommit<'a>,
    job: Job,
}

impl<'a> MySqlSink<'a> {
    pub fn open(
        options: &Options,
        mut connections: Vec<&'a mut Connection>,
        plan: LoadPlan,
        ledger: Option<&'a Ledger>,
        before_commit: BeforeCommit<'a>,
        job: &Job,
    ) -> Result<Self> {
        for connection in &mut connections {
            // A key with no unique index needs gap locks, so that two connections do not both insert it.
            let needs_gap_locks = matches!(plan.statements.action, Action::Update { inserts: true, .. });
            if plan.connections > 1 && plan.statements.allows_read_committed {
                let level = if needs_gap_locks { "REPEATABLE READ" } else { "READ COMMITTED" };
                connection.query(&format!("SET SESSION TRANSACTION ISOLATION LEVEL {level}"))?;
            }
            connection.query(&plan.session)?;
        }
        kill_on_cancel(job, options, connections.iter().map(|connection| &**connection as &dyn Session));
        let connections = connections.into_iter().map(Mutex::new).collect();
        Ok(Self { plan, connections, ledger, before_commit, job: job.clone() })
    }
}

impl Sink for MySqlSink<'_> {
    fn writer(&self, share: usize) -> Result<Box<dyn PartWriter + '_>> {
        let connection = &self.connections[share % self.connections.len()];
        Ok(Box::new(ShareWriter { sink: self, connection, share, line_writer: LineWriter::default(), uncommitted: 0 }))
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
                None => commit_in_doubt(error),
            }
        })
    }
}

struct ShareWriter<'a, 'b> {
    sink: &'a MySqlSink<'b>,
    connection: &'a Mutex<&'b mut Connection>,
    share: usize,
    line_writer: LineWriter,
    uncommitted: usize,
}

impl PartWriter for ShareWriter<'_, '_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let MySqlSink { plan, job, .. } = self.sink;
        let mut rows = plan.checker.check(batch, job)?;
        if plan.done.contains(&self.share) {
            let [loaded, repeatable] = plan.by_repeatability(&rows)?;
            job.tally(Tally::LoadedBefore, "", loaded.num_rows() as u64);
            rows = if plan.copy.is_some() { loaded } else { repeatable };
        } else if plan.copy.is_some() {
            return Ok(());
        }
        let mut connection = lock(self.connection);
        while rows.num_rows() > 0 {
            let count = plan.commit_every.map_or(usize::MAX, |every| every - self.uncommitted).min(rows.num_rows());
            Loader::new(&mut connection, plan, &mut self.line_writer, job).load(&rows.slice(0, count))?;
            (rows, self.uncommitted) = (rows.slice(count, rows.num_rows() - count), self.uncommitted + count);
            if Some(self.uncommitted) == plan.commit_every {
                connection.query("COMMIT")?;
                self.uncommitted = 0;
            }
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        let MySqlSink { plan, ledger, .. } = self.sink;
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
