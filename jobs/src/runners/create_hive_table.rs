//! The Hive table that an import would create, with no rows.

use ladle_core::{Error, Result, Target};
use ladle_lake::hive;

use super::source_table::ImportedTable;
use super::{import, refuse_any};
use crate::context::Context;
use crate::endpoints::{Incoming, UrlKind, opening, require_no_options};
use crate::events::Outcome;
use crate::spec::Import;

pub(super) fn run(spec: &Import, context: Context<'_>) -> Result<Outcome> {
    if UrlKind::of(&spec.target.url) != UrlKind::Table("hive") {
        return Err(Error::usage("the target is no Hive table"));
    }
    refuse_any(&[("transform", spec.transform.is_some()), ("dry_run", spec.options.dry_run)], "is for an import")?;
    let (mut selection, read) = (import::selection(spec)?, spec.reading.for_driver()?);
    let (database, job) = (&import::database(spec, context)?, context.job);
    let source = database.source(&selection, &read, job)?;
    let (incoming, mut options) =
        (Incoming { table: spec.table.as_deref(), ..Incoming::default() }, spec.target.options.clone());
    let mut target =
        hive::target(&opening(&spec.target, &incoming, context)?, options.files.take(), options.hive.take())?;
    require_no_options(&options, &target)?;
    target.adapt_to(&mut ImportedTable { spec, database, selection: &mut selection, read: &read, job })?;
    let tables = usize::from(target.create(&source.schema())?);
    Ok(Outcome { source: database.to_string(), target: target.to_string(), tables, ..Outcome::default() })
}
