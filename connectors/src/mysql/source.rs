//! A table or query as a source: planning its scan, and starting its connections within one snapshot.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_engine::{ErrorKind, Job, Partition, Result, Source};

use super::catalog::{TableStatus, without_transactions};
use super::columns::{Choices, Layout};
use super::connection::Connection;
use super::options::Options;
use super::pool::Pool;
use super::relation::Relation;
use super::session::{Reader, Session, kill_on_cancel};
use super::split::Splitter;
use super::sql::quote;
use super::workers::{TakingTurns, Work};
use super::{snapshot, zone};
use crate::database::{Consistency, DatabaseSource, ReadOptions, Selection};
use crate::table::OpenScan;

const TOO_MANY_CONNECTIONS: [u16; 3] = [1040, 1203, 1226];

pub struct MySqlSource {
    pub(super) options: Options,
    reader: Reader,
    consistency: Consistency,
    connection: Connection,
    relation: Relation,
    layout: Layout,
    chosen_zone: Option<TimeZone>,
    pub(super) session_is_utc: bool,
}

enum Strategy {
    /// One statement, for this reason.
    Whole(&'static str),
    Chunks {
        splitter: Box<Splitter>,
        by: String,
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
        let mut connection =
            options.pool.as_ref().and_then(|pool| pool.take_planner()).map_or_else(|| Connection::open(options), Ok)?;
        let options = Options { hosts: vec![connection.peer.address.clone()], ..options.clone() };
        if options.pool.is_none() {
            kill_on_cancel(job, &options, [&connection as &dyn Session].into_iter());
        }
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
        relation.scan.limit = selection.limit;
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
            return Ok(Strategy::Whole("one was asked for"));
        }
        Ok(match self.relation.split(&mut self.connection, parts, self.session_is_utc)? {
            Ok((splitter, by)) => Strategy::Chunks { splitter: Box::new(splitter), by },
            Err(reason) => Strategy::Whole(reason),
        })
    }

    /// The names of the character set and collation of each of the text columns.
    pub(super) fn collations(&mut self, columns: &[&String]) -> Result<Vec<String>> {
        let asks = columns.iter().map(|name| format!("CHARSET(MAX({0})), COLLATION(MAX({0}))", quote(name)));
        let sql = self.relation.scan.probe(
            &asks.chain(["COUNT(*)".into()]).collect::<Vec<_>>().join(", "),
            &["FALSE".into()],
            false,
        );
        Ok(self.connection.query(&sql)?.concat().into_iter().flatten().collect())
    }

    pub fn shares_login_with(&self, other: &Self) -> bool {
        let login = |source: &Self| (source.options.to_string(), source.options.user.clone());
        login(self) == login(other)
    }

    /// Options whose sources read through so many connections, in one snapshot of this source's tables.
    pub fn hold(mut self, connections: usize) -> Result<Options> {
        let tables = self.relation.tables(&mut self.connection)?;
        Ok(Options {
            pool: Some(Pool::open(&self.options, self.reader, self.consistency, &tables, connections)?),
            ..self.options
        })
    }

    /// Conditions that share out the rows in up to `most` adjacent ranges.
    pub fn ranges(mut self, connections: usize, most: usize) -> Result<Vec<String>> {
        match self.strategy(connections.max(2))? {
            Strategy::Chunks { splitter, .. } => splitter.ranges(most, &mut |sql| self.connection.query(sql)),
            Strategy::Whole(reason) => {
                log::info!("The rows are one chunk, since {reason}.");
                Ok(vec!["TRUE".into()])
            }
        }
    }

    fn open_in(mut self, pool: &Arc<Pool>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (parts, mut splitter) = (parts.min(pool.size()).max(1), None);
        if let Strategy::Chunks { splitter: chunks, .. } = self.strategy(parts)? {
            let tables = self.relation.tables(&mut self.connection)?;
            splitter = without_transactions(&mut self.connection, &tables)?.is_none().then_some(*chunks);
        }
        let (count, in_snapshot) =
            (if splitter.is_some() { parts } else { 1 }, self.consistency == Consistency::Snapshot);
        let (work, planner) = self.into_work(splitter);
        pool.return_planner(planner);
        let sessions = pool.lease(count, in_snapshot, job)?;
        kill_on_cancel(job, &work.options, sessions.iter().map(AsRef::as_ref));
        work.share_among(sessions, job)
    }

    /// The work, and the connection that planned it.
    fn into_work(self, splitter: Option<Splitter>) -> (Work, Connection) {
        let can_resume = self.consistency == Consistency::Snapshot && self.relation.scan.is_repeatable;
        let splitter = splitter.unwrap_or_else(|| Splitter::whole(self.relation.scan));
        (Work { options: self.options, layout: self.layout, splitter, can_resume }, self.connection)
    }
}

/// Options whose sources read through so many connections, in one snapshot of all the database's tables but the
/// excluded. Those tables come with them, largest first.
pub fn hold_tables(
    options: &Options,
    reader: Reader,
    consistency: Consistency,
    excluded: &[String],
    connections: usize,
) -> Result<(Options, Vec<String>)> {
    if options.database.is_none() {
        return Err(ladle_engine::Error::usage("the connection URL names no database"));
    }
    let mut connection = Connection::open(options)?;
    let options = Options { hosts: vec![connection.peer.address.clone()], ..options.clone() };
    let mut tables = super::catalog::all_tables(&mut connection)?;
    tables.retain(|status| !excluded.contains(&status.table.name));
    tables.sort_by(|a, b| (b.bytes, b.rows, &a.table.name).cmp(&(a.bytes, a.rows, &b.table.name)));
    let pool =
        (!tables.is_empty()).then(|| Pool::open(&options, reader, consistency, &tables, connections)).transpose()?;
    Ok((Options { pool, ..options }, tables.into_iter().map(|status| status.table.name).collect()))
}

/// Starts scans that have one login, in one snapshot.
pub fn open_together(mut sources: Vec<MySqlSource>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
    let (options, reader, consistency) = (sources[0].options.clone(), sources[0].reader, sources[0].consistency);
    let is_alone = sources.len() == 1;
    let (mut splitters, mut tables) = (Vec::new(), Vec::<TableStatus>::new());
    for source in &mut sources {
        let strategy = source.strategy(parts)?;
        if consistency == Consistency::Snapshot && (!is_alone || matches!(strategy, Strategy::Chunks { .. })) {
            let mut more = source.relation.tables(&mut source.connection)?;
            more.retain(|status| tables.iter().all(|known| known.table != status.table));
            tables.extend(more);
        }
        splitters.push(match strategy {
            Strategy::Whole(reason) => {
                if is_alone && parts > 1 {
                    log::info!("Reading through one connection, since {reason}.");
                }
                None
            }
            Strategy::Chunks { splitter, by } => Some((*splitter, by)),
        });
    }
    let counts: Vec<usize> = splitters.iter().map(|splitter| if splitter.is_some() { parts } else { 1 }).collect();
    let wanted: usize = counts.iter().sum();
    let mut sessions = Vec::new();
    if wanted > 1 {
        match connect_in_snapshot(&mut sources[0], wanted, &tables)? {
            Ok(connected) => sessions = connected,
            Err(reason) => log::warn!("Reading through one connection, since {reason}."),
        }
    }
    let is_parallel = !sessions.is_empty();
    let mut works = Vec::new();
    for (source, splitter) in sources.into_iter().zip(splitters) {
        let splitter = splitter.filter(|_| is_parallel).map(|(splitter, by)| {
            log::info!("Reading through {parts} connections, which take {by} in turn.");
            splitter
        });
        let (work, planner) = source.into_work(splitter);
        works.push(work);
        if sessions.is_empty() {
            // A connection that tried for the lock has changed settings.
            sessions.push(if reader.reads_text || wanted > 1 {
                drop(planner);
                (reader.connect)(&options)?
            } else {
                Box::new(planner)
            });
        }
    }
    kill_on_cancel(job, &options, sessions.iter().map(AsRef::as_ref));
    if consistency == Consistency::Uncommitted {
        sessions.iter_mut().try_for_each(|session| snapshot::forgo(session.as_mut()))?;
    }
    if !is_parallel && !is_alone {
        snapshot::prepare(sessions[0].as_mut()).and_then(|()| snapshot::start(sessions[0].as_mut()))?;
        let session = Arc::new(Mutex::new(sessions.remove(0)));
        let scan =
            |work| OpenScan { partitions: vec![Box::new(TakingTurns(work, session.clone()))], takes_turns: true };
        return Ok(works.into_iter().map(scan).collect());
    }
    let open = |(work, count): (Work, usize)| {
        let own = sessions.drain(..count.min(sessions.len())).collect();
        Ok(OpenScan { partitions: work.share_among(own, job)?, takes_turns: false })
    };
    works.into_iter().zip(counts).map(open).collect()
}

/// So many sessions, in one snapshot if that is wanted, or else why there cannot be.
fn connect_in_snapshot(
    source: &mut MySqlSource,
    count: usize,
    tables: &[TableStatus],
) -> Result<Result<Vec<Box<dyn Session>>, String>> {
    let needs_snapshot = source.consistency == Consistency::Snapshot;
    match without_transactions(&mut source.connection, tables)? {
        Some(reason) => return Ok(Err(reason)),
        None if needs_snapshot && tables.is_empty() => {
            return Ok(Err("the query names no table to take a snapshot of".into()));
        }
        None => {}
    }
    let mut sessions = match (0..count).map(|_| (source.reader.connect)(&source.options)).collect::<Result<Vec<_>>>() {
        Err(error) if matches!(error.kind(), ErrorKind::Database(code) if TOO_MANY_CONNECTIONS.contains(&code)) => {
            return Ok(Err(format!("the server refused {count} more connections: {error}")));
        }
        sessions => sessions?,
    };
    let shared = if needs_snapshot { snapshot::share(&mut source.connection, tables, &mut sessions)? } else { Ok(()) };
    Ok(shared.map(|()| sessions))
}

impl DatabaseSource for MySqlSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        let zone = self.chosen_zone.take().map_or_else(|| zone::session_zone(&mut self.connection), Ok)?;
        Ok(self.chosen_zone.insert(zone).clone())
    }

    fn key(&self) -> Vec<String> {
        self.relation.key_names.clone()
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
            Strategy::Chunks { splitter, by } => (*splitter, format!("{parts} connections take {by} in turn")),
        };
        let statements = std::iter::from_fn(|| splitter.next(&mut |sql| self.connection.query(sql)).transpose());
        [Ok(heading)].into_iter().chain(statements).collect()
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        if let Some(pool) = self.options.pool.clone() {
            return self.open_in(&pool, parts, job);
        }
        Ok(open_together(vec![*self], parts, job)?.into_iter().flat_map(|scan| scan.partitions).collect())
    }
}
