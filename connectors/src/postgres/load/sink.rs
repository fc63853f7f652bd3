//! The connection of a load, as the engine's sink. Dropping it has the server roll back.

use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use arrow_array::cast::AsArray;
use arrow_array::{BooleanArray, RecordBatch};
use bytes::Bytes;
use futures::SinkExt;
use jiff::tz::TimeZone;
use ladle_engine::{Error, Job, PartWriter, Result, Sink, Tally, describe_row, lock, quoted};

use super::rows::{TargetColumn, checked, copy_text};
use crate::database::BeforeCommit;
use crate::postgres::connection::{Connection, translate};
use crate::values::number::WOULD_ROUND;

const COPY_BYTES: usize = 6 << 20;

pub struct Plan {
    pub begin: String,
    pub copy: String,
    /// Moves the rows on from where they were copied to.
    pub apply: String,
    /// Counts the rows that an update finds no key for.
    pub unmatched: Option<String>,
    pub columns: Vec<TargetColumn>,
    pub zone: TimeZone,
    pub commit_every: Option<usize>,
}

pub struct TableSink<'a> {
    /// With how many rows its transaction has.
    connection: Mutex<(Connection, usize)>,
    has_failed: AtomicBool,
    plan: Plan,
    before_commit: BeforeCommit<'a>,
    job: Job,
}

impl<'a> TableSink<'a> {
    pub fn new(connection: Connection, plan: Plan, before_commit: BeforeCommit<'a>, job: &Job) -> Self {
        Self {
            connection: Mutex::new((connection, 0)),
            has_failed: false.into(),
            plan,
            before_commit,
            job: job.clone(),
        }
    }

    /// An error about one row has its index.
    fn copy(&self, connection: &Connection, rows: &RecordBatch, text: Vec<u8>) -> Result<()> {
        let copied = connection.block_on(async {
            let mut input = std::pin::pin!(connection.client.copy_in(&self.plan.copy).await?);
            input.send(Bytes::from(text)).await?;
            input.finish().await
        });
        copied.map_err(|cause| {
            // As in: COPY orders, line 7, column price: "x"
            let place = cause.as_db_error().and_then(|refusal| {
                refusal.where_()?.lines().rfind(|line| line.starts_with("COPY "))?.split_once(", line ")
            });
            let (line, column) = place
                .map(|(_, rest)| rest.split_at(rest.bytes().take_while(u8::is_ascii_digit).count()))
                .unwrap_or_default();
            let column = column.strip_prefix(", ").and_then(|rest| rest.split(':').next()).map(str::to_owned);
            let row = line.parse::<usize>().ok().filter(|line| (1..=rows.num_rows()).contains(line));
            let error = column.into_iter().fold(translate(cause), Error::context);
            row.into_iter().fold(error, |error, line| error.at_row(line - 1))
        })?;
        for (column, array) in self.plan.columns.iter().zip(rows.columns()) {
            let Some([plain, narrow]) = &column.narrowing else { continue };
            let values: Vec<Option<&str>> = array.as_string::<i32>().iter().collect();
            let sql = format!(
                "SELECT min(place) FROM unnest($1::text[]) WITH ORDINALITY AS own(value, place) WHERE value::{plain} <> value::{narrow}"
            );
            if let Some(place) =
                connection.wait(connection.client.query_one(&sql, &[&values]))?.get::<_, Option<i64>>(0)
            {
                let (row, name) = (place as usize - 1, column.field.name());
                return Err(Error::data(format!(
                    "column {name} holds {}, which {WOULD_ROUND}",
                    quoted(values[row].unwrap_or_default())
                ))
                .at_row(row));
            }
        }
        Ok(())
    }

    /// Sets bad rows aside, if the job allows that.
    fn copy_good_rows(&self, connection: &Connection, mut rows: RecordBatch, mut text: Vec<u8>) -> Result<()> {
        // Many savepoints in one transaction slow the server's other sessions, so there are none unless needed.
        let keep = |statement| if self.job.allows_rejects() { connection.run(statement) } else { Ok(()) };
        keep("SAVEPOINT ladle")?;
        while let Err(error) = self.copy(connection, &rows, text) {
            let is_good: BooleanArray = (0..rows.num_rows()).map(|row| Some(row) != error.row()).collect();
            self.job.reject(&rows, error)?;
            self.job.discount_rows(1);
            keep("ROLLBACK TO ladle")?;
            rows = arrow_select::filter::filter_record_batch(&rows, &is_good)?;
            text = copy_text(&rows, &self.plan.columns)?;
        }
        keep("RELEASE ladle")
    }

    fn load(&self, batch: &RecordBatch) -> Result<()> {
        let TableSink { plan, job, .. } = self;
        let rows = checked(batch, &plan.columns, &plan.zone, job)?;
        job.discount_rows(batch.num_rows() - rows.num_rows());
        let every = plan.commit_every.unwrap_or(usize::MAX);
        for start in (0..rows.num_rows()).step_by(every) {
            let some = rows.slice(start, every.min(rows.num_rows() - start));
            let text = copy_text(&some, &plan.columns)?;
            let (connection, uncommitted) = &mut *lock(&self.connection);
            // The writer that failed says why. This one could only echo that the transaction is over.
            if self.has_failed.load(Relaxed) {
                return Ok(());
            }
            if *uncommitted + some.num_rows() > every {
                self.apply(connection).and_then(|()| connection.run(&format!("COMMIT; {}", plan.begin)))?;
                *uncommitted = 0;
            }
            *uncommitted += some.num_rows();
            self.copy_good_rows(connection, some, text).inspect_err(|_| self.has_failed.store(true, Relaxed))?;
        }
        Ok(())
    }

    /// Constraints that are deferred fail here too, and not in the commit.
    fn apply(&self, connection: &Connection) -> Result<()> {
        for sql in self.plan.unmatched.as_slice() {
            self.job.tally(Tally::Unmatched, "", connection.values(sql)?.concat().parse().unwrap_or(0));
        }
        connection.run(&format!("{}; SET CONSTRAINTS ALL IMMEDIATE", self.plan.apply))
    }
}

impl Sink for TableSink<'_> {
    fn writer(&self, _: usize) -> Result<Box<dyn PartWriter + '_>> {
        Ok(Box::new(Writer { sink: self, pending: Vec::new(), bytes: 0 }))
    }

    fn prepare(&mut self) -> Result<()> {
        self.apply(&lock(&self.connection).0)
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let (connection, _) = &*lock(&self.connection);
        (self.before_commit)()?.map_or(Ok(()), |last| connection.run(&last))?;
        connection
            .run("COMMIT")
            .map_err(|error| error.context("the commit was interrupted, so look in the table whether it took place"))
    }
}

/// Joins small batches, since the server idles between one COPY and the next.
struct Writer<'a> {
    sink: &'a TableSink<'a>,
    pending: Vec<RecordBatch>,
    bytes: usize,
}

impl Writer<'_> {
    fn flush(&mut self) -> Result<()> {
        let (batches, _) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.bytes));
        let Some(first) = batches.first() else { return Ok(()) };
        let rows = arrow_select::concat::concat_batches(first.schema_ref(), &batches)?;
        self.sink.load(&rows).map_err(|error| error.locate(|row| describe_row(&rows, row)))
    }
}

impl PartWriter for Writer<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        // Each file's rows have their own origin column.
        if self.pending.first().is_some_and(|first| first.schema_ref() != batch.schema_ref()) {
            self.flush()?;
        }
        self.bytes += batch.get_array_memory_size();
        self.pending.push(batch.clone());
        // Each bad row has its whole COPY sent again.
        if self.bytes >= COPY_BYTES || self.sink.job.allows_rejects() { self.flush() } else { Ok(()) }
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.flush()
    }
}
