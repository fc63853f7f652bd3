//! A table or query as a source: connections that take chunks in turn, within one snapshot.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_engine::{Emit, ErrorKind, Job, Partition, Result, Source, lock};

use super::catalog::{TableStatus, without_transactions};
use super::columns::{Choices, Layout};
use super::connection::Connection;
use super::options::Options;
use super::relation::Relation;
use super::session::{Reader, Session, kill, kill_on_cancel};
use super::split::Splitter;
use super::{snapshot, zone};
use crate::database::{Consistency, DatabaseSource, ReadOptions, Selection};

const TOO_MANY_CONNECTIONS: [u16; 3] = [1040, 1203, 1226];

pub struct MySqlSource {
    options: Options,
    reader: Reader,
    consistency: Consistency,
    connection: Connection,
    relation: Relation,
    layout: Layout,
    chosen_zone: Option<TimeZone>,
    session_is_utc: bool,
}

enum Strategy {
    /// One statement, for this reason.
    Whole(String),
    Chunks {
        splitter: Box<Splitter>,
        by: String,
        tables: Vec<TableStatus>,
    },
}

impl MySqlSource {
    pub fn open(
        options: &Options,
        reader: Reader,
        selection: &Selection,
        read: &ReadOptions,
        job: &Job,
    ) -> Result<Self> {
        let mut connection = Connection::open(options)?;
        let options = Options { hosts: vec![connection.peer.address.clone()], ..options.clone() };
        kill_on_cancel(job, &options, [&connection as &dyn Session].into_iter());
        let mut relation = Relation::resolve(&mut connection, selection)?;
        let session_is_utc = zone::fixed_zone(&mut connection)? == Some(TimeZone::UTC);
        let choices = Choices {
            options: &options,
            mappings: &read.mappings,
            spelling: read.spelling,
            reads_text: reader.reads_text,
            session_is_utc,
            key: &relation.key_names,
        };
        let layout = Layout::new(&relation.columns, &choices, job)?;
        relation.select_as(&layout);
        let chosen_zone = read.time_zone.clone().or(options.time_zone.clone());
        let mut source = Self {
            options,
            reader,
            consistency: read.consistency,
            connection,
            relation,
            layout,
            chosen_zone,
            session_is_utc,
        };
        // Text in the session's own zone shows the wall time, which is right for either instant.
        let shows_instants = read.spelling.is_none() || source.chosen_zone.is_some();
        if shows_instants && source.layout.fetches_micros() && source.relation.is_copied(&source.connection) {
            source.layout.copied_through = Some(zone::session_zone(&mut source.connection)?);
        }
        if source.layout.needs_zone() {
            source.layout.zone = source.time_zone()?;
        }
        Ok(source)
    }

    fn strategy(&mut self, parts: usize) -> Result<Strategy> {
        if parts == 1 {
            return Ok(Strategy::Whole("one was asked for".into()));
        }
        let (splitter, by) = match self.relation.split(&mut self.connection, parts, self.session_is_utc)? {
            Ok((splitter, by)) => (Box::new(splitter), by),
            Err(reason) => return Ok(Strategy::Whole(reason.into())),
        };
        if self.consistency != Consistency::Snapshot {
            return Ok(Strategy::Chunks { splitter, by, tables: Vec::new() });
        }
        let tables = self.relation.tables(&mut self.connection)?;
        Ok(match without_transactions(&mut self.connection, &tables)? {
            Some(reason) => Strategy::Whole(reason),
            None if tables.is_empty() => Strategy::Whole("the query names no table to take a snapshot of".into()),
            None => Strategy::Chunks { splitter, by, tables },
        })
    }

    /// As many sessions as there are parts, or else why there cannot be.
    fn connect_all(&mut self, parts: usize, tables: &[TableStatus]) -> Result<Result<Vec<Box<dyn Session>>, String>> {
        let mut sessions = match (0..parts).map(|_| (self.reader.connect)(&self.options)).collect::<Result<Vec<_>>>() {
            Err(error) if matches!(error.kind(), ErrorKind::Database(code) if TOO_MANY_CONNECTIONS.contains(&code)) => {
                return Ok(Err(format!("the server refused {} connections: {error}", parts + 1)));
            }
            sessions => sessions?,
        };
        if self.consistency == Consistency::Snapshot
            && let Err(reason) = snapshot::share(&mut self.connection, tables, &mut sessions)?
        {
            log::warn!("Reading through one connection, since {reason}.");
            sessions.truncate(1);
        }
        Ok(Ok(sessions))
    }
}

impl DatabaseSource for MySqlSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        let zone = self.chosen_zone.take().map_or_else(|| zone::session_zone(&mut self.connection), Ok)?;
        Ok(self.chosen_zone.insert(zone).clone())
    }
}

impl Source for MySqlSource {
    fn schema(&self) -> SchemaRef {
        self.layout.output.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.relation.estimated_rows
    }

    fn explain(&mut self, parts: usize) -> Result<Vec<String>> {
        let (mut splitter, heading) = match self.strategy(parts)? {
            Strategy::Whole(reason) => {
                (Splitter::whole(self.relation.scan.clone()), format!("one connection, since {reason}"))
            }
            Strategy::Chunks { splitter, by, .. } => (*splitter, format!("{parts} connections take {by} in turn")),
        };
        let statements = std::iter::from_fn(|| splitter.next(&mut |sql| self.connection.query(sql)).transpose());
        [Ok(heading)].into_iter().chain(statements).collect()
    }

    fn open(mut self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (mut sessions, mut splitter) = (Vec::new(), None);
        match self.strategy(parts)? {
            Strategy::Whole(_) if parts == 1 => {}
            Strategy::Whole(reason) => log::info!("Reading through one connection, since {reason}."),
            Strategy::Chunks { splitter: chunks, by, tables } => match self.connect_all(parts, &tables)? {
                Err(reason) => log::warn!("Reading through one connection, since {reason}."),
                Ok(connected) => {
                    sessions = connected;
                    if sessions.len() > 1 {
                        log::info!("Reading through {parts} connections, which take {by} in turn.");
                        splitter = Some(*chunks);
                    }
                }
            },
        }
        let Self { options, reader, consistency, connection, relation, layout, .. } = *self;
        if sessions.is_empty() {
            sessions.push(if reader.reads_text { (reader.connect)(&options)? } else { Box::new(connection) });
        }
        kill_on_cancel(job, &options, sessions.iter().map(AsRef::as_ref));
        if consistency == Consistency::Uncommitted {
            sessions.iter_mut().try_for_each(|session| {
                session.query("SET SESSION TRANSACTION ISOLATION LEVEL READ UNCOMMITTED").map(drop)
            })?;
        }
        let can_resume = consistency == Consistency::Snapshot && relation.scan.is_repeatable;
        let mut splitter = splitter.unwrap_or_else(|| Splitter::whole(relation.scan));
        // Each connection starts with a chunk of its own, so that a slow start leaves no part empty.
        let firsts = sessions
            .iter_mut()
            .map(|session| splitter.next(&mut |sql| session.query(sql)))
            .collect::<Result<Vec<_>>>()?;
        let queue = Mutex::new(Queue { splitter, orphans: Vec::new(), idle: Vec::new(), working: sessions.len() });
        let shared = Arc::new(Shared { options, layout, can_resume, queue, job: job.clone() });
        let workers = sessions.into_iter().zip(firsts).map(|(session, first)| Worker {
            shared: shared.clone(),
            session,
            chunk: first.map(Chunk::new),
        });
        Ok(workers.map(|worker| Box::new(worker) as _).collect())
    }
}

struct Chunk {
    sql: String,
    /// How many of its first rows have been emitted.
    delivered: usize,
}

impl Chunk {
    fn new(sql: String) -> Self {
        Self { sql, delivered: 0 }
    }
}

struct Shared {
    options: Options,
    layout: Layout,
    /// Whether a chunk that is read again repeats its rows in order, so that those delivered can be skipped.
    can_resume: bool,
    queue: Mutex<Queue>,
    job: Job,
}

struct Queue {
    splitter: Splitter,
    /// Chunks whose connection was lost. It cannot rejoin the snapshot, so a surviving one reads them.
    orphans: Vec<Chunk>,
    /// Connections whose worker has finished.
    idle: Vec<Box<dyn Session>>,
    working: usize,
}

struct Worker {
    shared: Arc<Shared>,
    session: Box<dyn Session>,
    chunk: Option<Chunk>,
}

impl Worker {
    fn read_chunk(&mut self, emit: Emit<'_>) -> Result<()> {
        let Some(chunk) = &mut self.chunk else { return Ok(()) };
        let (Shared { options, layout, .. }, peer) = (&*self.shared, [self.session.peer().clone()]);
        let mut to_skip = chunk.delivered;
        let mut deliver = |batch: arrow_array::RecordBatch| {
            let skipped = to_skip.min(batch.num_rows());
            let fresh = batch.num_rows() - skipped;
            to_skip -= skipped;
            chunk.delivered += fresh;
            if fresh > 0 {
                emit(layout.finish(if skipped > 0 { batch.slice(skipped, fresh) } else { batch })?)
            } else {
                Ok(())
            }
        };
        self.session.read(&chunk.sql, layout, &mut deliver, &|| kill(options, &peer))?;
        self.chunk = None;
        Ok(())
    }
}

impl Partition for Worker {
    fn read(mut self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let shared = self.shared.clone();
        loop {
            let mut sink_failed = false;
            let outcome = self.read_chunk(&mut |batch| emit(batch).inspect_err(|_| sink_failed = true));
            shared.job.check()?;
            let mut queue = lock(&shared.queue);
            let next = outcome.and_then(|()| match queue.orphans.pop() {
                Some(orphan) => Ok(Some(orphan)),
                None => Ok(queue.splitter.next(&mut |sql| self.session.query(sql))?.map(Chunk::new)),
            });
            let error = match next {
                Ok(Some(chunk)) => {
                    self.chunk = Some(chunk);
                    continue;
                }
                Ok(None) => {
                    queue.working -= 1;
                    queue.idle.push(self.session);
                    return Ok(());
                }
                Err(error) => error,
            };
            let can_hand_over = shared.can_resume || self.chunk.as_ref().is_none_or(|chunk| chunk.delivered == 0);
            let has_survivor = queue.working > 1 || !queue.idle.is_empty();
            if sink_failed || error.kind() != ErrorKind::Connection || !can_hand_over || !has_survivor {
                return Err(error);
            }
            log::warn!("Another connection takes over the work of one that failed: {error}");
            match queue.idle.pop() {
                Some(session) => self.session = session,
                None => {
                    queue.working -= 1;
                    queue.orphans.extend(self.chunk);
                    return Ok(());
                }
            }
        }
    }
}
