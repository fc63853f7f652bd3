//! `import-all-tables`: every table of a database, in one snapshot and through one pool of connections.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Instant;

use ladle_core::{Error, Job, Result, in_parallel, lock};
use ladle_databases::database::{ReadOptions, Selection};
use ladle_jobs::nightly::{last_value_of, with_retries};
use ladle_values::convert::find_column;
use serde_json::json;

use super::deliver::SPARE_CONNECTIONS;
use super::import::{Importer, LOGGER};
use crate::arguments::{Import, ImportAllTables};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, Report, Watch};

pub fn import_all_tables(arguments: &ImportAllTables, settings: &Settings) -> Result<()> {
    super::announce();
    let (flags, job) = (&arguments.import, cancellable_job()?);
    Report::around(flags.operation.report.as_ref(), "import-all-tables", &job, |report| {
        require_no_single_table(flags)?;
        let (importer, watch, parts) = (Importer::new(flags, settings, &job)?, Watch::start(), flags.num_mappers);
        importer.note_source(report, &job);
        let (excluded, all) = (super::trimmed(&arguments.exclude_tables), importer.database.tables(&job)?);
        for name in &excluded {
            match all.contains(name) {
                true => log::info!("Skipping table: {name}"),
                false => log::warn!("There is no table {name} to exclude."),
            }
        }
        let wanted: Vec<&String> = all.iter().filter(|name| !excluded.contains(name)).collect();
        let lacking = unmapped_columns(&importer, &wanted, &job)?;
        let (database, tables) =
            importer.database.hold_tables(&excluded, &importer.read, parts + SPARE_CONNECTIONS, &job)?;
        let (importer, done) = (Importer { database, ..importer }, Mutex::new(Vec::new()));
        let only_shows = flags.only_shows();
        let import = |table: &String| {
            let start = Instant::now();
            let (mut importer, lacking) = (importer.clone(), lacking.get(table).cloned().unwrap_or_default());
            importer.read.mappings.retain(|(name, _)| !lacking.contains(name));
            importer.other_tables_columns = lacking;
            let outcome = with_retries(&job, |own| importer.run(Some(table), false, own)).inspect_err(|_| job.cancel());
            importer.database.release(table);
            let (own, Some(imported)) = outcome.map_err(|error| error.context(format!("table {table}")))? else {
                return Ok(());
            };
            let (rows, target, seconds) = (own.rows(), imported.target, start.elapsed().as_secs_f64());
            log::info!(target: LOGGER, "Retrieved {rows} records.");
            log::info!("Table {table}: {rows} rows, {} bytes, to {target} in {seconds:.2} s.", own.bytes());
            let last_value = imported.mark.as_ref().map(last_value_of);
            lock(&done).push(json!({"table": table, "target": target, "rows": rows, "bytes": own.bytes(), "seconds": seconds, "last_value": last_value}));
            Ok(())
        };
        let outcome =
            terminal::with_progress(&job, None, || in_parallel(&tables, if only_shows { 1 } else { parts }, import));
        let done = lock(&done);
        report.note("tables", || json!(*done));
        outcome.map_err(|error| error.context(format!("{} of {} tables are imported", done.len(), tables.len())))?;
        if !only_shows {
            watch.conclude(&job, &format!("Imported {} tables with {} rows", tables.len(), job.rows()));
        }
        Ok(())
    })
}

/// For each table, the columns of `--map-column-java` and `--map-column-hive` that only other tables have.
fn unmapped_columns(importer: &Importer<'_>, tables: &[&String], job: &Job) -> Result<HashMap<String, Vec<String>>> {
    let hive_types = importer.arguments.output.hive.access.map_column_hive.iter().flat_map(|types| &types.0);
    let mapped: Vec<&String> =
        importer.read.mappings.iter().map(|(name, _)| name).chain(hive_types.map(|(name, _)| name)).collect();
    if mapped.is_empty() {
        return Ok(HashMap::new());
    }
    let (read, mut lacking) = (ReadOptions { mappings: Vec::new(), ..importer.read.clone() }, HashMap::new());
    for table in tables {
        let source = importer.database.source(&Selection::table(table), &read, &Job::default());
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

fn require_no_single_table(flags: &Import) -> Result<()> {
    let (output, increments) = (&flags.output, &flags.increments);
    let singles = [
        ("table", flags.table.is_some()),
        ("query", flags.query.is_some()),
        ("columns", flags.columns.is_some()),
        ("boundary-query", flags.boundary_query.is_some()),
        ("transform", flags.transform.is_some()),
        ("target-dir", output.target_dir.is_some()),
        ("hive-table", output.hive.hive_table.is_some()),
        ("hcatalog-table", output.hive.access.hcatalog_table.is_some()),
        ("external-table-dir", output.hive.external_table_dir.is_some()),
        ("hbase-table", output.hbase.layout.hbase_table.is_some()),
        ("last-value", increments.last_value.is_some()),
        ("resume", increments.resume),
        ("cluster", flags.distribution.cluster.is_some()),
    ];
    let given = singles.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(flag, _)| {
        Err(Error::usage(format!("--{flag} is for one table; --warehouse-dir or --hive-import takes all")))
    })
}
