//! Running a source into a target, as `import` and `sql` do.

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_connectors::formats::text::replace_hive_delimiters;
use ladle_connectors::target::{Planned, Target};
use ladle_engine::{Job, Result, Source, Stepped};
use ladle_sql::Query;

use crate::arguments::Output;
use crate::terminal;

pub fn write(
    mut source: Box<dyn Source>,
    target: Box<dyn Planned>,
    output: &Output,
    parts: usize,
    job: &Job,
) -> Result<()> {
    let Some(sink) = target.open(parts, job)? else {
        log::info!("That run was this same append, so nothing is added again.");
        return Ok(());
    };
    if let Some(replacement) = output.replacement() {
        source = Stepped::new(source, Arc::new(move |batch| replace_hive_delimiters(batch, &replacement)));
    }
    terminal::with_progress(job, source.estimated_rows(), || ladle_engine::run(source, sink, parts, job))
}

pub fn write_query(mut query: Query, target: &dyn Target, output: &Output, zone: &TimeZone, job: &Job) -> Result<()> {
    query.run(job, true, |query| {
        let target = target.plan(query.schema(), &mut || Ok(zone.clone()))?;
        write(query.source()?, target, output, query.parts(), job)
    })
}
