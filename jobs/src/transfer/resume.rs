//! An import in chunks, of which a rerun reads only those that are not finished.

use ladle_core::{Error, Job, Result, Tally, TargetPlan, conclude, in_parallel};
use ladle_databases::database::{Condition, Database, ReadOptions, Selection};

use super::delivery::Delivery;
use super::input::{DatabaseInput, Input};
use super::retries::with_retries;
use crate::context::Context;

const MOST_CHUNKS: usize = 32;

/// Connections beyond those that read, to take the place of any that are lost.
pub(crate) const SPARE_CONNECTIONS: usize = 2;

/// The rows to cut into chunks.
pub(crate) struct Resume {
    pub database: Database,
    pub selection: Selection,
    pub read: ReadOptions,
}

impl Resume {
    /// `whole` is the input that the target was planned for.
    pub fn write(
        &self,
        whole: Box<dyn Input>,
        plan: &dyn TargetPlan,
        delivery: &Delivery<'_>,
        context: Context<'_>,
    ) -> Result<()> {
        let (Self { database, selection, read }, job) = (self, context.job);
        let (schema, volume) = (whole.schema(), whole.volume());
        let parts = volume.parts;
        drop(whole);
        let ranges = || database.ranges(selection, parts, MOST_CHUNKS.max(parts), job);
        let chunks = plan.in_chunks(&mut || Ok(ranges()?.iter().map(Condition::to_string).collect()), job)?;
        let (count, mut left) = (chunks.conditions().len(), Vec::new());
        for chunk in 0..count {
            chunks.finished_rows(chunk)?.map_or_else(|| left.push(chunk), |rows| job.add_rows(rows as usize));
        }
        let (finished, kept_rows) = (count - left.len(), job.rows());
        if finished > 0 {
            log::info!("Going on from {finished} of {count} chunks, which an earlier run finished.");
        }
        let database = database.hold(selection, read, parts.min(left.len()) + SPARE_CONNECTIONS, job)?;
        let mut checks = delivery.checks.clone();
        checks.min_rows = 0;
        let of_chunk = Delivery { checks: &checks, shows_progress: false, ..*delivery };
        let import = |chunk: usize, job: &Job| {
            let condition = Some(Condition::from_stored(&chunks.conditions()[chunk]));
            let selection = Selection { condition, ..selection.clone() };
            let mut input = DatabaseInput::open(&database, selection, read.clone(), None, 1, job)?;
            if input.schema() != schema {
                return Err(Error::data("the table's columns changed during the import"));
            }
            input.volume.writers = parts;
            of_chunk.write(&mut input, chunks.chunk(chunk), Context { job, ..context })
        };
        let import_left = || in_parallel(left, parts, |chunk| with_retries(job, |own| import(chunk, own)).map(drop));
        context
            .moving(volume.rows, import_left)
            .map_err(|error| error.context("the same command goes on from the finished chunks"))?;
        drop(database);
        let gathered = chunks.gather()?;
        delivery.checks.require_rows(job.rows())?;
        job.tally(Tally::EarlierSnapshot, "", kept_rows);
        conclude(gathered, job)
    }
}
