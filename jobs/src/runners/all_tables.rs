//! Every table of a database, in one snapshot and through one pool of connections.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use ladle_core::{Error, Job, Result, Setting, in_parallel};
use ladle_databases::database::{Database, ReadOptions, Selection};
use ladle_values::convert::find_column;

use super::import::{self, Importer};
use super::{refuse_any, trimmed};
use crate::checks::Checks;
use crate::context::Context;
use crate::events::{Event, Outcome};
use crate::spec::{Import, ImportAllTables};
use crate::transfer::{Delivery, SPARE_CONNECTIONS, with_retries};

pub(super) fn run(spec: &ImportAllTables, context: Context<'_>) -> Result<Outcome> {
    let (each, job, parts) = (&spec.each, context.job, spec.each.options.num_mappers);
    require_no_single_table(each)?;
    let (checks, database) = (Checks::new(&each.options, None, context)?, import::database(each, context)?);
    context.notify(Event::Connected(&database))?;
    let (excluded, all) = (trimmed(&spec.exclude_tables), database.tables(job)?);
    for name in &excluded {
        match all.contains(name) {
            true => log::info!("Skipping table: {name}"),
            false => log::warn!("There is no table {name} to exclude."),
        }
    }
    let (wanted, read): (Vec<&String>, _) =
        (all.iter().filter(|name| !excluded.contains(name)).collect(), each.reading.for_driver()?);
    let lacking = unmapped_columns(each, &database, &read, &wanted, job)?;
    let (held, tables) = database.hold_tables(&excluded, &read, parts + SPARE_CONNECTIONS, job)?;
    context.notify(Event::TablesFound)?;
    let done = AtomicUsize::new(0);
    let import = |table: &String| {
        let (start, own) = (Instant::now(), for_table(each, table, lacking.get(table).map_or(&[], Vec::as_slice)));
        let delivery = Delivery { shows_progress: false, ..Delivery::new(&own.target, &checks) };
        let attempt =
            |job: &Job| Importer::new(&own, import::selection(&own)?, &held, Context { job, ..context })?.run(delivery);
        let outcome = with_retries(job, attempt).inspect_err(|_| job.cancel());
        held.release(table);
        let (counts, outcome) = outcome.map_err(|error| error.context(format!("table {table}")))?;
        if each.options.dry_run {
            return Ok(());
        }
        done.fetch_add(1, Ordering::Relaxed);
        let outcome = Outcome { rows: counts.rows(), bytes: counts.bytes(), ..outcome };
        context.notify(Event::TableImported { table, outcome: &outcome, took: start.elapsed() })
    };
    // The plans of a dry run must not be mixed.
    let outcome = context.moving(None, || in_parallel(&tables, if each.options.dry_run { 1 } else { parts }, import));
    let done = done.into_inner();
    outcome.map_err(|error| error.context(format!("{done} of {} tables are imported", tables.len())))?;
    Ok(Outcome { source: database.to_string(), tables: done, ..Outcome::default() })
}

/// `lacking` are the mapped columns that only other tables have.
fn for_table(each: &Import, table: &str, lacking: &[String]) -> Import {
    let mut own = Import { table: Some(table.into()), ..each.clone() };
    own.reading.map_column_java.retain(|(name, _)| !lacking.contains(name));
    if let Some(hive) = &mut own.target.options.hive {
        hive.column_types.retain(|(name, _)| !lacking.contains(name));
    }
    own
}

/// For each table, the columns whose types are mapped, for Java or for Hive, and that only other tables have.
fn unmapped_columns(
    each: &Import,
    database: &Database,
    read: &ReadOptions,
    tables: &[&String],
    job: &Job,
) -> Result<HashMap<String, Vec<String>>> {
    let hive_types = each.target.options.hive.iter().flat_map(|hive| &hive.column_types);
    let mapped: Vec<&String> =
        read.mappings.iter().map(|(name, _)| name).chain(hive_types.map(|(name, _)| name)).collect();
    if mapped.is_empty() {
        return Ok(HashMap::new());
    }
    let (read, mut lacking) = (ReadOptions { mappings: Vec::new(), ..read.clone() }, HashMap::new());
    for table in tables {
        let source = database.source(&Selection::table(table), &read, &Job::default());
        let schema = source.map_err(|error| error.context(format!("table {table}")))?.schema();
        let is_lacking =
            |name: &&&String| find_column(schema.fields().iter().map(|field| field.name().as_str()), name).is_none();
        lacking
            .insert((*table).clone(), mapped.iter().filter(is_lacking).map(|name| (*name).clone()).collect::<Vec<_>>());
        job.check()?;
    }
    match mapped.iter().find(|name| lacking.values().all(|own| own.contains(name))) {
        Some(name) if !tables.is_empty() => {
            Err(Error::usage(format!("cannot map a column's type: no table has a column {name:?}")))
        }
        _ => Ok(lacking),
    }
}

fn require_no_single_table(each: &Import) -> Result<()> {
    let singles = [
        ("table", each.table.is_some()),
        ("query", each.query.is_some()),
        ("columns", each.columns.is_some()),
        ("boundary_query", each.boundary_query.is_some()),
        ("transform", each.transform.is_some()),
        ("external_table_dir", each.target.options.hive.as_ref().is_some_and(|hive| hive.external_table_dir.is_some())),
        ("last_value", each.incremental.as_ref().is_some_and(|asked| asked.last_value.is_some())),
        ("resume", each.resume),
    ];
    refuse_any(&singles, "is for one table")?;
    if !each.target.is_parent {
        return Err(Error::usage(format!("each table needs a target of its own, so give {}", Setting("is_parent"))));
    }
    Ok(())
}
