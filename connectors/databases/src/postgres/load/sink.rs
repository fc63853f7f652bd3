//! The connection of a load, as the engine's sink. Dropping it has the server roll back.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use bytes::Bytes;
use futures::SinkExt;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, PartWriter, Result, Sink, describe_row, lock, quoted};
use ladle_values::number::WOULD_ROUND;
use tokio_postgres::types::Type;

use super::audit::{Audit, UncountedRows};
use super::refusal::blame;
use super::rows::{TargetColumn, checked, copy_text};
use super::sequences::Sequence;
use super::steps::{CHANGES, Step};
use crate::database::BeforeCommit;
use crate::database::loading::commit_in_doubt;
use crate::postgres::connection::Connection;
use crate::postgres::server_error::translate;
use crate::postgres::settings::Purpose;

const COPY_BYTES: usize = 6 << 20;

#[derive(Clone)]
pub struct LoadPlan {
    /// What each transaction runs first.
    pub start: String,
    /// The COPY statement that takes the rows.
    pub copy: String,
    /// The name of the table that `copy` writes to, without its schema and quotes.
    pub copied_to: String,
    /// The steps that move the copied rows into the target. With none, they were copied straight into it.
    pub steps: Vec<Step>,
    pub only_inserts: bool,
    pub audit: Option<Audit>,
    /// These two create and fill a temporary table with the rows that the audit must look for, when rows are copied
    /// straight into the target.
    pub create_changes: String,
    pub copy_changes: String,
    pub sequences: Vec<Sequence>,
    pub columns: Vec<TargetColumn>,
    pub zone: TimeZone,
    pub commit_every: Option<usize>,
}

struct Transaction {
    connection: Connection,
    rows: usize,
    sequences: Vec<Sequence>,
    uncounted: Option<UncountedRows>,
}

/// Runs one COPY, and gives the server's count of rows or its refusal.
fn send(connection: &Connection, copy: &str, text: &Bytes) -> Result<Result<u64, tokio_postgres::Error>> {
    connection.watch(async {
        let mut input = std::pin::pin!(connection.client.copy_in(copy).await?);
        input.send(text.clone()).await?;
        input.finish().await
    })
}

pub struct PostgresSink<'a> {
    transaction: Mutex<Transaction>,
    has_failed: AtomicBool,
    plan: LoadPlan,
    before_commit: BeforeCommit<'a>,
    job: Job,
}

impl<'a> PostgresSink<'a> {
    pub fn new(connection: Connection, plan: LoadPlan, before_commit: BeforeCommit<'a>, job: &Job) -> Self {
        Self {
            transaction: Mutex::new(Transaction {
                connection,
                rows: 0,
                sequences: plan.sequences.clone(),
                uncounted: None,
            }),
            has_failed: false.into(),
            plan,
            before_commit,
            job: job.clone(),
        }
    }

    /// Copies the rows, and checks that none was dropped or rounded. An error about one row carries that row's index.
    fn copy(&self, connection: &Connection, rows: &RecordBatch, text: &Bytes) -> Result<Option<UncountedRows>> {
        let LoadPlan { copy, copied_to, columns, steps, audit, .. } = &self.plan;
        let names = || columns.iter().map(|column| column.field.name().as_str()).collect::<Vec<_>>();
        let insert =
            || send(connection, copy, text)?.map_err(|cause| blame(cause, copied_to, &names(), rows.num_rows()));
        let uncounted = match audit.as_ref().filter(|_| steps.is_empty()) {
            Some(audit) => audit.insert(connection, rows.num_rows() as u64, insert)?,
            None => insert().map(|_| None)?,
        };
        for (column, array) in columns.iter().zip(rows.columns()) {
            let Some([plain, narrow]) = &column.narrowing else { continue };
            let values: Vec<Option<&str>> = array.as_string::<i32>().iter().collect();
            let sql = format!(
                "SELECT min(place) FROM unnest($1::text[]) WITH ORDINALITY AS own(value, place) \
                 WHERE value::{plain} <> value::{narrow}"
            );
            let found = connection.wait(connection.client.query_typed_one(&sql, &[(&values, Type::TEXT_ARRAY)]))?;
            if let Some(place) = found.get::<_, Option<i64>>(0) {
                let (row, name) = (place as usize - 1, column.field.name());
                return Err(Error::data(format!(
                    "column {name} holds {}, which {WOULD_ROUND}",
                    quoted(values[row].unwrap_or_default())
                ))
                .at_row(row));
            }
        }
        Ok(uncounted)
    }

    /// Sets bad rows aside, if the job allows that.
    fn copy_good_rows(&self, transaction: &mut Transaction, mut rows: RecordBatch, mut text: Bytes) -> Result<()> {
        let Transaction { connection, rows: copied, sequences, uncounted: all_uncounted } = transaction;
        // Many savepoints in one transaction slow the server's other sessions, so there are none unless needed.
        let keep = |statement| if self.job.allows_rejects() { connection.run(statement) } else { Ok(()) };
        keep("SAVEPOINT ladle")?;
        let uncounted = loop {
            let error = match self.copy(connection, &rows, &text) {
                Ok(uncounted) => break uncounted,
                Err(error) => error,
            };
            let is_good: BooleanArray = (0..rows.num_rows()).map(|row| Some(row) != error.row()).collect();
            self.job.reject(&rows, error)?;
            self.job.discount_rows(1);
            keep("ROLLBACK TO ladle")?;
            rows = arrow_select::filter::filter_record_batch(&rows, &is_good)?;
            text = copy_text(&rows, &self.plan.columns)?.into();
        };
        // Rows that the server did not count are kept, and looked for once before the commit, since that may take a
        // scan.
        if let Some((uncounted, audit)) = uncounted.zip(self.plan.audit.as_ref()) {
            if !audit.may_keep_rows {
                return Err(
                    audit.unsettled(&uncounted, "the others cannot be looked for without the TEMPORARY privilege")
                );
            } else if all_uncounted.is_none() {
                connection.run(&self.plan.create_changes)?;
            }
            send(connection, &self.plan.copy_changes, &text)?.map_err(translate)?;
            all_uncounted.get_or_insert_default().add(uncounted);
        }
        *copied += rows.num_rows();
        sequences.iter_mut().try_for_each(|sequence| sequence.note(&rows))?;
        if self.plan.only_inserts {
            sequences.iter().try_for_each(Sequence::require_access)?;
        }
        keep("RELEASE ladle")
    }

    fn load(&self, batch: &RecordBatch) -> Result<()> {
        let PostgresSink { plan, job, .. } = self;
        let rows = checked(batch, &plan.columns, &plan.zone, job)?;
        let every = plan.commit_every.unwrap_or(usize::MAX);
        for start in (0..rows.num_rows()).step_by(every) {
            let some = rows.slice(start, every.min(rows.num_rows() - start));
            let text = copy_text(&some, &plan.columns)?;
            let transaction = &mut *lock(&self.transaction);
            // The writer that failed says why. This one could only echo that the transaction is over.
            if self.has_failed.load(Relaxed) {
                return Ok(());
            }
            let is_full = transaction.rows + some.num_rows() > every;
            let committed = if is_full { self.commit_and_go_on(transaction) } else { Ok(()) };
            committed
                .and_then(|()| self.copy_good_rows(transaction, some, text.into()))
                .inspect_err(|_| self.has_failed.store(true, Relaxed))?;
        }
        Ok(())
    }

    /// Commits and begins again in one message, so that a pooler has no moment in which to take the session away.
    fn commit_and_go_on(&self, transaction: &mut Transaction) -> Result<()> {
        self.apply(transaction)?;
        let connection = &transaction.connection;
        connection.run(&format!("COMMIT; {}; {}", connection.opening(Purpose::Load), self.plan.start))
    }

    /// Does all that must precede a commit. Deferred constraints are checked here too, so that the commit does not fail
    /// on them.
    fn apply(&self, Transaction { connection, rows, sequences, uncounted }: &mut Transaction) -> Result<()> {
        let (LoadPlan { steps, audit, .. }, copied) = (&self.plan, std::mem::take(rows) as u64);
        if let Some((uncounted, audit)) = uncounted.take().zip(audit.as_ref()) {
            audit.settle(connection, &uncounted, &format!("pg_temp.{CHANGES}"))?;
        }
        let mut has_inserted = steps.is_empty();
        for step in steps {
            has_inserted |= step.run(connection, audit.as_ref(), copied, &self.job)?;
        }
        connection.run("SET CONSTRAINTS ALL IMMEDIATE")?;
        sequences.iter_mut().try_for_each(|sequence| sequence.advance(connection, has_inserted))
    }
}

impl Sink for PostgresSink<'_> {
    fn writer(&self, _: usize) -> Result<Box<dyn PartWriter + '_>> {
        Ok(Box::new(CopyWriter { sink: self, pending: Vec::new(), bytes: 0 }))
    }

    fn prepare(&mut self) -> Result<()> {
        self.apply(&mut lock(&self.transaction))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let connection = &lock(&self.transaction).connection;
        (self.before_commit)()?.map_or(Ok(()), |last| connection.run(&last))?;
        connection.run("COMMIT").map_err(commit_in_doubt)
    }
}

/// Joins small batches, since the server idles between one COPY and the next.
struct CopyWriter<'a> {
    sink: &'a PostgresSink<'a>,
    pending: Vec<RecordBatch>,
    bytes: usize,
}

impl CopyWriter<'_> {
    fn flush(&mut self) -> Result<()> {
        let (batches, _) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.bytes));
        let Some(first) = batches.first() else { return Ok(()) };
        let rows = arrow_select::concat::concat_batches(first.schema_ref(), &batches)?;
        self.sink.load(&rows).map_err(|error| error.locate(|row| describe_row(&rows, row)))
    }
}

impl PartWriter for CopyWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // Each file's rows have their own origin column.
        if self.pending.first().is_some_and(|first| first.schema_ref() != batch.schema_ref()) {
            self.flush()?;
        }
        self.bytes += batch.get_array_memory_size();
        self.pending.push(batch.clone());
        // Where rows may be rejected, batches stay small, since each bad row has its whole COPY sent again.
        if self.bytes >= COPY_BYTES || self.sink.job.allows_rejects() { self.flush() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()
    }
}
