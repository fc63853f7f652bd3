//! A table or query as a source: planning its scan, and starting its connections within one snapshot.

use std::sync::{Arc, Mutex};

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Job, OpenScan, Partition, Result, Source, lock};

use super::catalog::TableStatus;
use super::chunks::{PlannedScan, SharedSessionScan};
use super::columns::{Layout, LayoutInputs};
use super::options::Options;
use super::pool::{Planner, Pool};
use super::relation::Relation;
use super::session::{Reader, Session, is_over_limit, kill_on_cancel, patiently};
use super::split::Splitter;
use super::sql::quote;
use super::views::ViewDependencies;
use super::{server, snapshot, zone};
use crate::database::{Condition, Consistency, DatabaseSource, ReadOptions, Selection};

pub struct MySqlSource {
    pub(super) options: Options,
    reader: Reader,
    consistency: Consistency,
    planner: Planner,
    relation: Relation,
    layout: Layout,
    chosen_zone: Option<TimeZone>,
    pub(super) session_is_utc: bool,
}

enum Strategy {
    /// One statement reads all rows. The text says why.
    Whole(String),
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
        let planner = options.planner()?;
        let mut connection = lock(&planner);
        let options = Options { hosts: vec![connection.peer.address.clone()], ..options.clone() };
        if options.pool.is_none() {
            kill_on_cancel(job, &options, [&*connection as &dyn Session].into_iter());
        }
        let mut relation = Relation::resolve(&mut connection, selection)?;
        let session_is_utc = zone::fixed_zone(&mut connection)? == Some(TimeZone::UTC);
        let encodings = relation.encodings(&mut connection)?;
        let choices = LayoutInputs {
            encodings: &encodings,
            options: &options,
            mappings: &read.mappings,
            spelling: read.spelling,
            reads_text: reader.reads_text,
            session_is_utc,
            key: &relation.key_names,
        };
        let layout = Layout::new(&relation.columns, &choices, job)?;
        relation.select_as(&mut connection, &layout)?;
        relation.scan.limit = selection.limit;
        let chosen_zone = read.time_zone.clone().or(options.time_zone.clone());
        let is_copied = relation.is_copied(&connection);
        drop(connection);
        let mut source = Self {
            options,
            reader,
            consistency: read.consistency,
            planner,
            relation,
            layout,
            chosen_zone,
            session_is_utc,
        };
        // Text in the session's own zone shows the wall time, which is right for either instant.
        let shows_instants = read.spelling.is_none() || source.chosen_zone.is_some();
        if shows_instants && source.layout.fetches_micros() && is_copied {
            source.layout.copied_through = Some(zone::session_zone(&mut lock(&source.planner))?);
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
        Ok(match self.relation.split(&mut lock(&self.planner), parts, self.session_is_utc)? {
            Ok((splitter, by)) => Strategy::Chunks { splitter: Box::new(splitter), by },
            Err(reason) => Strategy::Whole(reason),
        })
    }

    fn tables(&self) -> Result<Vec<TableStatus>> {
        self.relation.tables(&mut lock(&self.planner))
    }

    fn without_transactions(&self, tables: &[TableStatus]) -> Result<Option<String>> {
        Ok(ViewDependencies::find(&mut lock(&self.planner), tables)?.without_transactions())
    }

    /// The names of the character set and collation of each of the text columns.
    pub(super) fn collations(&mut self, columns: &[&String]) -> Result<Vec<String>> {
        let asks = columns.iter().map(|name| format!("CHARSET(MAX({0})), COLLATION(MAX({0}))", quote(name)));
        let sql = self.relation.scan.probe(
            &asks.chain(["COUNT(*)".into()]).collect::<Vec<_>>().join(", "),
            &["FALSE".into()],
            false,
        );
        Ok(lock(&self.planner).query(&sql)?.concat().into_iter().flatten().collect())
    }

    pub fn shares_login_with(&self, other: &Self) -> bool {
        let login = |source: &Self| (source.options.to_string(), source.options.user.clone());
        login(self) == login(other)
    }

    /// Options whose sources read through a pool of connections, in one snapshot of this source's tables.
    pub fn hold(self, connections: usize) -> Result<Options> {
        let tables = self.tables()?;
        Ok(Options {
            pool: Some(Pool::open(&self.options, self.planner, self.reader, self.consistency, &tables, connections)?),
            ..self.options
        })
    }

    /// Conditions that share out the rows in up to `most` adjacent ranges.
    pub fn ranges(mut self, connections: usize, most: usize) -> Result<Vec<Condition>> {
        // Each range may be read at a time of its own.
        let varies = self.relation.why_it_varies(&mut lock(&self.planner), false)?;
        let varies = varies.or(self.without_transactions(&self.tables()?)?);
        match varies.map_or_else(|| self.strategy(connections.max(2)), |reason| Ok(Strategy::Whole(reason)))? {
            Strategy::Chunks { splitter, .. } => {
                let ranges = splitter.ranges(most, &mut |sql| lock(&self.planner).query(sql))?;
                Ok(ranges.into_iter().map(Condition::new).collect())
            }
            Strategy::Whole(reason) => {
                log::info!("The rows are one chunk, since {reason}.");
                Ok(vec![Condition::all_rows()])
            }
        }
    }

    fn open_in(mut self, pool: &Arc<Pool>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (parts, mut splitter) = (parts.min(pool.size()).max(1), None);
        if let Strategy::Chunks { splitter: chunks, .. } = self.strategy(parts)? {
            splitter = self.without_transactions(&self.tables()?)?.is_none().then_some(*chunks);
        }
        let count = if splitter.is_some() { parts } else { 1 };
        let (plan, planner) = self.into_plan(splitter);
        pool.return_planner(planner);
        let sessions = pool.lease(count, job)?;
        kill_on_cancel(job, &plan.options, sessions.iter().map(AsRef::as_ref));
        plan.share_among(sessions, job)
    }

    /// The planned scan, and the connection that planned it.
    fn into_plan(self, splitter: Option<Splitter>) -> (PlannedScan, Planner) {
        let can_resume = self.consistency == Consistency::Snapshot && self.relation.scan.is_repeatable;
        let splitter = splitter.unwrap_or_else(|| Splitter::whole(self.relation.scan));
        (PlannedScan { options: self.options, layout: self.layout, splitter, can_resume }, self.planner)
    }
}

/// Options whose sources read through a pool of connections, in one snapshot of all the tables that are not excluded.
/// Also returns those tables, largest first.
pub fn hold_tables(
    options: &Options,
    reader: Reader,
    consistency: Consistency,
    excluded: &[String],
    connections: usize,
) -> Result<(Options, Vec<String>)> {
    if options.database.is_none() {
        return Err(ladle_core::Error::usage("the connection URL names no database"));
    }
    let planner = options.planner()?;
    let options = Options { hosts: vec![lock(&planner).peer.address.clone()], ..options.clone() };
    let mut tables = super::catalog::all_tables(&mut lock(&planner))?;
    tables.retain(|status| !excluded.contains(&status.table.name));
    tables.sort_by(|a, b| (b.bytes, b.rows, &a.table.name).cmp(&(a.bytes, a.rows, &b.table.name)));
    let pool = (!tables.is_empty())
        .then(|| Pool::open(&options, planner, reader, consistency, &tables, connections))
        .transpose()?;
    Ok((Options { pool, ..options }, tables.into_iter().map(|status| status.table.name).collect()))
}

/// Starts scans that have one login, in one snapshot.
pub fn open_together(mut sources: Vec<MySqlSource>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
    let (options, reader, consistency) = (sources[0].options.clone(), sources[0].reader, sources[0].consistency);
    let is_alone = sources.len() == 1;
    let (mut splitters, mut tables) = (Vec::new(), Vec::<TableStatus>::new());
    for source in &mut sources {
        let strategy = source.strategy(parts)?;
        if !is_alone || (consistency == Consistency::Snapshot && matches!(strategy, Strategy::Chunks { .. })) {
            let mut more = source.tables()?;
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
        match connect_in_snapshot(&sources, wanted, &tables)? {
            Ok(connected) => sessions = connected,
            Err(reason) => log::warn!("Reading through one connection, since {reason}."),
        }
    }
    let is_parallel = !sessions.is_empty();
    let (mut plans, mut planners) = (Vec::new(), Vec::new());
    for (source, splitter) in sources.into_iter().zip(splitters) {
        let splitter = splitter.filter(|_| is_parallel).map(|(splitter, by)| {
            log::info!("Reading through {parts} connections, which take {by} in turn.");
            splitter
        });
        let (plan, planner) = source.into_plan(splitter);
        plans.push(plan);
        planners.push(planner);
    }
    // A connection that tried for the lock has changed settings.
    let reusable = planners.into_iter().next().filter(|_| !reader.reads_text && wanted == 1).and_then(Arc::into_inner);
    if !is_parallel {
        sessions.push(match reusable.and_then(|planner| planner.into_inner().ok()) {
            Some(planner) => Box::new(planner),
            None => patiently(|| (reader.connect)(&options))?,
        });
    }
    kill_on_cancel(job, &options, sessions.iter().map(AsRef::as_ref));
    if consistency == Consistency::Uncommitted {
        sessions.iter_mut().try_for_each(|session| snapshot::forgo(session.as_mut()))?;
    }
    if !is_parallel && !is_alone {
        snapshot::start_alone(sessions[0].as_mut(), &tables)?;
        let session = Arc::new(Mutex::new(sessions.remove(0)));
        let scan = |plan| OpenScan {
            partitions: vec![Box::new(SharedSessionScan(plan, session.clone()))],
            shares_connection: true,
        };
        return Ok(plans.into_iter().map(scan).collect());
    }
    let open = |(plan, count): (PlannedScan, usize)| {
        let own = sessions.drain(..count.min(sessions.len())).collect();
        Ok(OpenScan { partitions: plan.share_among(own, job)?, shares_connection: false })
    };
    plans.into_iter().zip(counts).map(open).collect()
}

/// Opens `count` sessions, in one snapshot if that is wanted. The inner error says why only one connection can read.
fn connect_in_snapshot(
    sources: &[MySqlSource],
    count: usize,
    tables: &[TableStatus],
) -> Result<Result<Vec<Box<dyn Session>>, String>> {
    let source = &sources[0];
    let needs_snapshot = source.consistency == Consistency::Snapshot;
    if needs_snapshot && let Some(reason) = why_no_shared_snapshot(sources, tables)? {
        return Ok(Err(reason));
    }
    let mut sessions = match (0..count).map(|_| (source.reader.connect)(&source.options)).collect::<Result<Vec<_>>>() {
        Err(error) if is_over_limit(&error) => {
            return Ok(Err(format!("the server refused {count} more connections: {error}")));
        }
        sessions => sessions?,
    };
    let shared = if needs_snapshot {
        snapshot::share(&mut lock(&source.planner), tables, tables, &mut sessions)?
    } else {
        Ok(())
    };
    Ok(shared.map(|()| sessions))
}

fn why_no_shared_snapshot(sources: &[MySqlSource], tables: &[TableStatus]) -> Result<Option<String>> {
    if let Some(reason) = sources[0].without_transactions(tables)? {
        return Ok(Some(reason));
    }
    // A function may read tables that the lock would miss. A lone scan has been checked before it was split.
    for source in sources.iter().filter(|_| sources.len() > 1) {
        if let Some(reason) = source.relation.why_it_varies(&mut lock(&source.planner), true)? {
            return Ok(Some(reason));
        }
    }
    Ok(server::why_locks_leak(&mut lock(&sources[0].planner))?.map(String::from))
}

impl DatabaseSource for MySqlSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        let zone = self.chosen_zone.take().map_or_else(|| zone::session_zone(&mut lock(&self.planner)), Ok)?;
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
        let statements = std::iter::from_fn(|| splitter.next(&mut |sql| lock(&self.planner).query(sql)).transpose());
        [Ok(heading)].into_iter().chain(statements).collect()
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        if let Some(pool) = self.options.pool.clone() {
            return self.open_in(&pool, parts, job);
        }
        Ok(open_together(vec![*self], parts, job)?.into_iter().flat_map(|scan| scan.partitions).collect())
    }
}
