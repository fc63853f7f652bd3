//! Running a source into a target, as `import`, `merge` and `sql` do.

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_core::{Job, Result, Source, Stepped};
use ladle_formats::text::replace_hive_delimiters;
use ladle_jobs::nightly::{Checks, Increment, deliver};
use ladle_lake::target::{Planned, Target};
use ladle_sql::Query;
use serde_json::Value;

use crate::arguments::Output;
use crate::settings::Settings;
use crate::terminal;

/// Connections beyond those that read, to take the place of any that are lost.
pub const SPARE_CONNECTIONS: usize = 2;

pub struct Delivery<'a> {
    pub settings: &'a Settings,
    pub output: &'a Output,
    pub checks: &'a Checks,
    pub increment: Option<&'a Increment>,
    pub shows_progress: bool,
}

/// The source with the changes to its values that the flags ask for.
pub fn cleaned(source: Box<dyn Source>, output: &Output) -> Box<dyn Source> {
    match output.replacement() {
        Some(replacement) => Stepped::new(source, Arc::new(move |batch| replace_hive_delimiters(batch, &replacement))),
        None => source,
    }
}

impl Delivery<'_> {
    /// `parts` are as for [`deliver`]. Returns the increment's mark.
    pub fn write(
        &self,
        source: Box<dyn Source>,
        target: Box<dyn Planned>,
        parts: [usize; 2],
        job: &Job,
    ) -> Result<Option<Value>> {
        let rows = source.estimated_rows();
        let (target, is_share) = match &self.settings.assignment {
            Some(assignment) => assignment.redirect(target, self.settings)?,
            None => (target, false),
        };
        let checks = Checks { min_rows: if is_share { 0 } else { self.checks.min_rows }, ..self.checks.clone() };
        let write = || deliver(cleaned(source, self.output), target, &checks, self.increment, parts, job);
        if self.shows_progress { terminal::with_progress(job, rows, write) } else { write() }
    }

    pub fn write_query(
        &self,
        mut query: Query,
        target: &dyn Target,
        zone: &TimeZone,
        job: &Job,
    ) -> Result<Option<Value>> {
        let mut mark = None;
        query.run(job, true, |query| {
            let target = target.plan(query.schema(), &mut || Ok(zone.clone()))?;
            self.write(query.source()?, target, [query.parts(); 2], job).map(|stored| mark = stored)
        })?;
        Ok(mark)
    }
}
