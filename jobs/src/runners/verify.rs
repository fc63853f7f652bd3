//! Comparing what an import wrote with its source.

use ladle_core::{Result, Spelling, Stepped};

use super::compare::{Side, compare_sides};
use super::import::{self, Importer};
use crate::checks::Checks;
use crate::context::Context;
use crate::events::Outcome;
use crate::spec::Import;
use crate::transfer::{Input, query_options, replace_delimiters};

pub(super) fn run(spec: &Import, context: Context<'_>) -> Result<Outcome> {
    let (checks, database) = (Checks::new(&spec.options, None, context)?, import::database(spec, context)?);
    let mut importer = Importer::new(spec, import::selection(spec)?, &database, context)?;
    // Values are compared, not their spellings; only mysqldump's keep more than their types do.
    importer.read.spelling = importer.read.spelling.filter(|spelling| *spelling == Spelling::MySql);
    let zone = query_options(&spec.options, importer.read.time_zone.clone(), Some(&database))?.zone;
    let source = match &spec.transform {
        Some(sql) => importer.transformed(sql, None)?.source()?,
        None => database.source(&importer.selection, &importer.read, context.job)?,
    };
    let plan = importer.target.plan_reading(source.schema(), &zone, spec.columns.is_none())?;
    let source = replace_delimiters(source, &spec.target);
    let rows = plan.read_back()?.as_stored.into_iter().fold(source, |source, step| Stepped::new(source, step));
    let sides = [
        Side { name: "the source".into(), rows },
        Side { name: importer.target.to_string(), rows: plan.read(context.job)? },
    ];
    compare_sides(sides, spec.split_by.as_deref(), &zone, false, &checks, context)
}
