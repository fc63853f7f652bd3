//! `import --resume`: the rows in chunks, of which a rerun reads only those that are not finished.

use ladle_core::{Error, Job, Result, Tally, conclude, in_parallel};
use ladle_databases::database::{Condition, DatabaseSource, Selection};
use ladle_jobs::nightly::{Checks, require_rows, with_retries};
use ladle_lake::target::Planned;

use super::deliver::{Delivery, SPARE_CONNECTIONS};
use super::import::Importer;
use crate::terminal;

const MOST_CHUNKS: usize = 32;

/// `whole` is the source that the target was planned for.
pub fn write(
    importer: &Importer<'_>,
    selection: &Selection,
    whole: Box<dyn DatabaseSource>,
    target: &dyn Planned,
    job: &Job,
) -> Result<()> {
    let (Importer { database, read, .. }, parts) = (importer, importer.arguments.num_mappers);
    let (schema, estimated_rows) = (whole.schema(), whole.estimated_rows());
    drop(whole);
    let sink = target.in_chunks()?.open(
        || {
            Ok(database
                .ranges(selection, parts, MOST_CHUNKS.max(parts), job)?
                .iter()
                .map(Condition::to_string)
                .collect())
        },
        job,
    )?;
    let (chunks, mut left) = (sink.conditions().len(), Vec::new());
    for chunk in 0..chunks {
        sink.finished_rows(chunk)?.map_or_else(|| left.push(chunk), |rows| job.add_rows(rows as usize));
    }
    let (finished, kept_rows) = (chunks - left.len(), job.rows());
    if finished > 0 {
        log::info!("Going on from {finished} of {chunks} chunks, which an earlier run finished.");
    }
    let database = database.hold(selection, read, parts.min(left.len()) + SPARE_CONNECTIONS, job)?;
    let checks = Checks { min_rows: 0, ..importer.checks.clone() };
    let delivery = Delivery { checks: &checks, ..importer.delivery() };
    let import = |chunk: usize, job: &Job| {
        let source = database.source(
            &Selection { condition: Some(Condition::from_stored(&sink.conditions()[chunk])), ..selection.clone() },
            read,
            job,
        )?;
        if source.schema() != schema {
            return Err(Error::data("the table's columns changed during the import"));
        }
        delivery.write(source, sink.chunk(chunk), [1, parts], job)
    };
    terminal::with_progress(job, estimated_rows, || {
        in_parallel(left, parts, |chunk| with_retries(job, |own| import(chunk, own)).map(drop))
    })
    .map_err(|error| error.context("the same command goes on from the finished chunks"))?;
    drop(database);
    let gathered = sink.gather()?;
    require_rows(job.rows(), importer.checks.min_rows)?;
    job.tally(Tally::EarlierSnapshot, "", kept_rows);
    conclude(gathered, job)?;
    Ok(())
}
