//! A query over tables and files, into any target or to the observer.

use jiff::tz::TimeZone;
use ladle_core::pinned::{list, optional, quoted};
use ladle_core::{Error, Result, Setting, Target};
use ladle_databases::database::{Database, ReadOptions};

use super::export::upsert;
use super::refuse_any;
use crate::checks::Checks;
use crate::context::Context;
use crate::endpoints::{Incoming, SourceReading, connect, database_table, open_source, open_target};
use crate::events::{Event, Outcome};
use crate::spec::{NamedSource, Sql, TargetSpec, Validation};
use crate::transfer::{Delivery, Input, QueryInput, Tables, Transfer, query_options};

pub(super) fn run(spec: &Sql, context: Context<'_>) -> Result<Outcome> {
    let database = spec.database.as_ref().map(|database| connect(database, context)).transpose()?;
    let checks = Checks::new(&spec.options, spec.rejects.as_ref(), context)?;
    let options = query_options(&spec.options, spec.reading.zone()?, database.as_ref())?;
    let zone = options.zone.clone();
    let reading = SourceReading::new(ReadOptions { time_zone: Some(zone.clone()), ..spec.reading.for_driver()? });
    let mut tables = Tables::default();
    for NamedSource { name, source } in &spec.sources {
        if tables.named.iter().any(|(other, _)| other.eq_ignore_ascii_case(name)) {
            return Err(Error::usage(format!("two of {} are named {name}", Setting("sources"))));
        }
        let table = open_source(source, name, &reading, context).and_then(|(_, opened)| opened.into_table(&zone));
        tables
            .named
            .push((name.clone(), table.map_err(|error| error.context(format!("{} {name}", Setting("sources"))))?));
    }
    let open = database.as_ref().map(|database| |name: &str| database_table(database, name, &reading, context));
    let tables = Tables { database: open.as_ref().map(|open| open as _), ..tables };
    let mut input = QueryInput::plan(&spec.query, &tables, options, spec.reading.consistency)?;
    if spec.options.dry_run {
        return context.notify(Event::Explained(input.explain()?.unwrap_or_default())).map(|()| Outcome::default());
    }
    let Some(wanted) = &spec.target else {
        reading.require_all_mapped()?;
        return to_observer(spec, input, &zone, &checks, context).map(|()| Outcome::default());
    };
    let incoming = Incoming { identity: &identity(spec, database.as_ref()), zone: Some(zone), ..Incoming::default() };
    let target = mapped_target(wanted, incoming, &reading, context)?;
    reading.require_all_mapped()?;
    Transfer { upsert: upsert(wanted), ..Transfer::new(Box::new(input), target, Delivery::new(wanted, &checks)) }
        .run(context)
}

fn identity(spec: &Sql, database: Option<&Database>) -> String {
    let source = |NamedSource { name, source }: &NamedSource| {
        let table = source.table.as_ref().map(|table| format!("#{table}")).unwrap_or_default();
        quoted(&format!("{name}={}{table}", &*source.url))
    };
    let database = optional(database.map(|database| quoted(&database.to_string())));
    format!("{database} {} {}", spec.query, list(spec.sources.iter().map(source)))
}

/// A table that is written takes the mappings of its own columns too.
fn mapped_target(
    spec: &TargetSpec,
    incoming: Incoming<'_>,
    reading: &SourceReading,
    context: Context<'_>,
) -> Result<Box<dyn Target>> {
    let mut target = open_target(spec, &incoming, context)?;
    if reading.read.mappings.is_empty() {
        return Ok(target);
    }
    let Some(fixed) = target.fixed_columns()? else { return Ok(target) };
    drop(target);
    let mappings = &reading.mappings_for(fixed.columns.iter().map(|(field, _)| field));
    open_target(spec, &Incoming { mappings, ..incoming }, context)
}

fn to_observer(
    spec: &Sql,
    mut input: QueryInput,
    zone: &TimeZone,
    checks: &Checks,
    context: Context<'_>,
) -> Result<()> {
    if spec.options.cluster.is_some() {
        let (target, cluster) = (Setting("target.url"), Setting("cluster"));
        return Err(Error::usage(format!(
            "executors cannot print here; give {target} or another destination, or leave out {cluster}"
        )));
    }
    refuse_any(&[("validate", spec.options.validate != Validation::Off)], "needs a target to read back")?;
    let job = context.job;
    loop {
        let sink = context.observer.result_sink(input.schema(), zone)?;
        match ladle_core::run(checks.throttled(input.source()?), sink, 1, job) {
            Ok(()) => break,
            Err(error) => input.prepare_retry(error, false, job)?,
        }
    }
    checks.require_rows(job.rows())?;
    checks.publish_rejects(&[], job)
}
