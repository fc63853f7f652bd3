//! A table or query as a source: connections in one snapshot take its chunks in turn, each by a binary COPY.

use std::sync::Arc;

use arrow_schema::{Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Emit, Job, Partition, Result, Source, mark_key};
use ladle_values::JavaType;
use ladle_values::convert::{convert_batch, mapped_schema, resolve_mappings};
use ladle_values::parse::Parser;

use super::columns::{expression, natural_field};
use super::connection::Connection;
use super::decode::RowBuffer;
use super::relation::Relation;
use super::snapshot::Snapshot;
use super::{changes, fetch};
use crate::database::{ChunkProgress, ChunkReader, DatabaseSource, ReadOptions, Selection, schedule};

/// Many more chunks than connections, so that the last one to finish holds up little.
const CHUNKS_PER_CONNECTION: usize = 32;

pub struct PostgresSource {
    snapshot: Arc<Snapshot>,
    /// A connection in the snapshot. Its locks keep the tables from being altered.
    pub(super) connection: Arc<Connection>,
    pub(super) relation: Relation,
    pub(super) expressions: Vec<String>,
    fetched: SchemaRef,
    pub(super) output: SchemaRef,
    zone: Option<TimeZone>,
}

impl PostgresSource {
    pub fn open(
        snapshot: Arc<Snapshot>,
        selection: &Selection,
        apart: &[String],
        read: &ReadOptions,
        job: &Job,
    ) -> Result<Self> {
        // A snapshot that is this source's alone needs no idle keeper.
        let own_keeper = snapshot.keeper.clone().filter(|_| Arc::strong_count(&snapshot) == 1);
        let is_held = own_keeper.is_none();
        let mut connection = own_keeper.map_or_else(|| snapshot.join(job), Ok)?;
        // Another of the job's sources may be holding up an ALTER TABLE, behind which this one would wait for ever.
        let bound_waits = |own: &Connection| if is_held { own.run("SET LOCAL lock_timeout = '10s'") } else { Ok(()) };
        bound_waits(&connection)?;
        let is_alone = !is_held || Arc::strong_count(&connection) == 1;
        let mut relation = Relation::resolve(&connection, is_alone, selection, apart)?;
        // On one connection, all the job's foreign tables of one server are read in one snapshot there.
        if let Some(keeper) = snapshot.keeper.as_ref().filter(|_| is_held && is_alone && relation.is_remote()) {
            bound_waits(keeper)?;
            (relation, connection) = (Relation::resolve(keeper, false, selection, apart)?, keeper.clone());
        }
        let (mappings, key) =
            (resolve_mappings(relation.columns().map(|(column, _)| column.name()), &read.mappings)?, relation.key());
        let fetch = |((column, name), mapping): ((_, &str), &Option<JavaType>)| {
            let natural = natural_field(column);
            let natural = if key.contains(natural.name()) { mark_key(natural) } else { natural };
            // The server's own text also has NaN, infinity and the years before 1.
            let is_special = natural.data_type().is_temporal() || natural.data_type().is_decimal();
            let field = mapping
                .filter(|mapping| *mapping == JavaType::String && is_special)
                .map_or(natural.clone(), |mapping| mapping.apply(&natural));
            (expression(column, name, &field), field)
        };
        let (expressions, fields): (_, Vec<Field>) = relation.columns().zip(&mappings).map(fetch).unzip();
        let (output, fetched) = (mapped_schema(fields.iter().cloned(), &mappings), Arc::new(Schema::new(fields)));
        Ok(Self { snapshot, connection, relation, expressions, fetched, output, zone: read.time_zone.clone() })
    }

    /// The statement of each chunk, and a description of the split for the log.
    fn chunks(&self, parts: usize) -> Result<(Vec<String>, String)> {
        let list = self.expressions.join(", ");
        Ok(match self.relation.split(&self.connection, [parts, parts * CHUNKS_PER_CONNECTION], true)? {
            Ok((ranges, by)) => (
                ranges.iter().map(|range| self.relation.statement(&list, Some(range))).collect(),
                format!("{parts} connections, which take {by} in turn"),
            ),
            Err(reason) => (vec![self.relation.whole(&list)], format!("one connection, since {reason}")),
        })
    }
}

impl DatabaseSource for PostgresSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        self.zone.clone().map_or_else(|| self.connection.time_zone(), Ok)
    }

    fn key(&self) -> Vec<String> {
        self.relation.key()
    }
}

impl Source for PostgresSource {
    fn schema(&self) -> SchemaRef {
        self.output.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.relation.estimated_rows()
    }

    fn explain(&mut self, parts: usize) -> Result<Vec<String>> {
        self.chunks(parts).map(|(statements, heading)| [vec![heading], statements].concat())
    }

    fn open(mut self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (chunks, how) = self.chunks(parts)?;
        if parts > 1 {
            log::info!("Reading through {how}.");
        }
        let zone = if self
            .fetched
            .fields()
            .iter()
            .zip(self.output.fields())
            .all(|(from, to)| from.data_type() == to.data_type())
        {
            TimeZone::UTC
        } else {
            self.time_zone()?
        };
        let Self { snapshot, connection, relation, fetched, output, .. } = *self;
        let mut connections = vec![connection];
        while connections.len() < parts.min(chunks.len()) {
            // The first connection's locks may be holding up an ALTER TABLE, behind which this one would wait for ever.
            let enter = |own: Arc<Connection>| {
                own.run("SET LOCAL lock_timeout = '1s'").and_then(|()| relation.enter(&own)).map(|()| own)
            };
            match snapshot.join_spare(job).and_then(enter) {
                Ok(connection) => connections.push(connection),
                Err(error) => {
                    log::warn!("Reading through only {} connection(s): {error}", connections.len());
                    break;
                }
            }
        }
        let is_parallel = connections.len() > 1;
        let scan = Arc::new(PlannedScan {
            late_faults: relation.late_faults(is_parallel),
            fetched,
            output,
            parser: Parser::strict(&zone),
            is_parallel,
            job: job.clone(),
        });
        let readers = connections.into_iter().map(|connection| PostgresChunkReader { connection, scan: scan.clone() });
        schedule(readers.collect(), chunks.into_iter(), is_parallel, job)
    }
}

/// What all the connections of one scan need to know.
struct PlannedScan {
    /// The changes to tables that each connection must rule out once it has read its rows.
    late_faults: Vec<(&'static str, String)>,
    fetched: SchemaRef,
    output: SchemaRef,
    parser: Parser,
    is_parallel: bool,
    job: Job,
}

struct PostgresChunkReader {
    connection: Arc<Connection>,
    scan: Arc<PlannedScan>,
}

impl ChunkReader for PostgresChunkReader {
    type Chunks = std::vec::IntoIter<String>;

    /// Any error aborts the transaction. A savepoint would keep it, but a standby would then end the whole session
    /// where it otherwise cancels a statement.
    const SURVIVES_ERRORS: bool = false;

    fn next_chunk(&mut self, chunks: &mut Self::Chunks) -> Result<Option<String>> {
        Ok(chunks.next())
    }

    fn read(&mut self, sql: &str, progress: &mut ChunkProgress, emit: Emit<'_>) -> Result<()> {
        log::debug!("{sql}");
        let Self { connection, scan } = &*self;
        let fetch = if Arc::strong_count(connection) == 1 { fetch::by_copy } else { fetch::by_cursor };
        fetch(connection, sql, &mut |rows: &mut RowBuffer| {
            scan.job.check()?;
            // Chunks have no ORDER BY. They nearly always repeat their order, but a parallel or synchronized scan does
            // not. With one connection, no chunk is read twice.
            if scan.is_parallel {
                progress.verify(rows.len(), |range| rows.bytes_of(range))?;
            }
            let new_rows = progress.new_rows(rows.take(&scan.fetched)?);
            new_rows.map_or(Ok(()), |batch| emit(convert_batch(&batch, &scan.output, &scan.parser)?))
        })
    }

    /// The check covers the tables that its own connection has locked, which include those that functions read.
    fn needs_confirmation(&self) -> bool {
        !self.scan.late_faults.is_empty()
    }

    fn confirm(&mut self) -> Result<()> {
        changes::report(&self.connection, &self.scan.late_faults)
    }
}
