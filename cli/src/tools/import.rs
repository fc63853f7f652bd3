//! `import`: a database source into a directory of files.

use ladle_connectors::database::{Database, DatabaseSource, ReadOptions, Rows, Selection};
use ladle_connectors::target::Planned;
use ladle_connectors::values::Spelling;
use ladle_engine::{Error, Job, Result};

use super::deliver;
use super::destination::{Contents, Destination};
use super::query::{self, Tables};
use crate::arguments::{Import, Reader};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, print_lines};

const LOGGER: &str = "mapreduce.ImportJobBase";
/// mysqldump's options that change nothing about the rows.
const HARMLESS_DUMP_OPTIONS: [&str; 12] = [
    "default-character-set",
    "lock-tables",
    "skip-lock-tables",
    "single-transaction",
    "quick",
    "compress",
    "C",
    "opt",
    "max-allowed-packet",
    "set-gtid-purged",
    "column-statistics",
    "no-tablespaces",
];

pub fn import(arguments: &Import, settings: &Settings) -> Result<()> {
    super::announce();
    let (mut selection, read) = (selection(arguments)?, read_options(arguments, settings)?);
    let database = arguments.connection.database(settings)?;
    let job = cancellable_job()?;
    let mut destination = destination(arguments, settings, &database, &job)?;
    if let (Destination::HBase(target), None) = (&mut destination, &arguments.transform) {
        super::hbase::suit_to_source(target, &mut selection, &database, &read, &job)?;
    }
    let (target, parts) = (destination.target(), arguments.num_mappers);
    let (watch, only_shows) = (terminal::Watch::start(), arguments.dry_run || arguments.engine.explain);
    let begin = || match &arguments.table {
        Some(table) => log::info!(target: LOGGER, "Beginning import of {table}"),
        None => log::info!(target: LOGGER, "Beginning query import."),
    };
    let run = || {
        if let Some(sql) = &arguments.transform {
            let settings = query::settings(&arguments.engine, parts, read.time_zone.clone(), Some(&database))?;
            let tables = Tables::in_flight(arguments.table.as_ref(), database.table(selection, read, &job)?);
            let Some(query) = query::plan(sql, &tables, &settings, only_shows)? else { return Ok(()) };
            begin();
            deliver::write_query(query, target, &arguments.output, &settings.zone, &job)?;
        } else {
            let mut source = database.source(&selection, &read, &job)?;
            let target = target.plan(source.schema(), &mut || source.time_zone())?;
            if only_shows {
                return show_plan(source.as_mut(), target.as_ref(), parts);
            }
            begin();
            deliver::write(source, target, &arguments.output, parts, &job)?;
        }
        if arguments.output.hive.hive_import {
            log::info!(target: "hive.HiveImport", "Loading uploaded data into Hive");
            log::info!(target: "hive.HiveImport", "Hive import complete.");
        }
        watch.summarize(&job, LOGGER, "Retrieved", &format!("Imported {} rows to {target}", job.rows()));
        Ok(())
    };
    run().map_err(|error| terminal::cause_of(error, &job))
}

fn selection(arguments: &Import) -> Result<Selection> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let columns = arguments.columns.as_deref().map(super::trimmed);
    let rows = match (given(&arguments.table), given(&arguments.query)) {
        (Some(name), _) => Rows::Table { name, columns, filter: given(&arguments.filter) },
        (None, Some(query)) => {
            if columns.is_some() || arguments.filter.is_some() {
                log::warn!("As in Sqoop, --where and --columns do not apply to --query. Write them into the query.");
            }
            Rows::Query(query)
        }
        (None, None) => return Err(Error::usage("--table or --query is empty; is a shell variable unset?")),
    };
    Ok(Selection {
        rows,
        split_by: given(&arguments.split_by),
        boundary_query: given(&arguments.boundary_query),
        condition: None,
        limit: None,
    })
}

fn is_plain_text(arguments: &Import) -> bool {
    arguments.output.is_text() && !arguments.output.is_hive()
}

/// Sqoop runs mysqldump only for a whole table as text, and otherwise spells values as without `--direct`.
fn spelling(arguments: &Import) -> Spelling {
    let is_dump = arguments.direct
        && arguments.query.is_none()
        && arguments.columns.is_none()
        && is_plain_text(arguments)
        && arguments.output.hbase.layout.hbase_table.is_none();
    if is_dump { Spelling::MySql } else { Spelling::Java }
}

fn read_options(arguments: &Import, settings: &Settings) -> Result<ReadOptions> {
    let dump_spelling = spelling(arguments) == Spelling::MySql;
    let mut dumps_in_utc = dump_spelling;
    for extra in settings.extras.iter().filter(|extra| dump_spelling && extra.starts_with('-')) {
        let name = extra.split('=').next().unwrap_or_default().trim_start_matches('-').replace('_', "-");
        match name.as_str() {
            "skip-tz-utc" => dumps_in_utc = false,
            name if HARMLESS_DUMP_OPTIONS.contains(&name) => {}
            name => {
                let shown = if extra.starts_with("--") { name } else { &name[..name.ceil_char_boundary(1)] };
                return Err(Error::usage(format!(
                    "the mysqldump option {shown} after -- is not supported, since ladle runs no mysqldump"
                )));
            }
        }
    }
    Ok(ReadOptions {
        through_connectorx: arguments.reader == Reader::Connectorx,
        consistency: arguments.snapshot.consistency(&arguments.connection),
        mappings: arguments.map_column_java.clone(),
        spelling: is_plain_text(arguments).then(|| spelling(arguments)),
        time_zone: arguments.time_zone.clone().or(dumps_in_utc.then_some(jiff::tz::TimeZone::UTC)),
    })
}

fn destination(arguments: &Import, settings: &Settings, database: &Database, job: &Job) -> Result<Destination> {
    let source = (
        &arguments.table,
        &arguments.query,
        &arguments.columns,
        &arguments.filter,
        &arguments.boundary_query,
        &arguments.transform,
    );
    let contents = Contents {
        database: Some(database),
        warehouse: arguments.warehouse_dir.as_deref(),
        table: arguments.table.clone(),
        spelling: spelling(arguments),
        identity: format!("{database} {source:?}"),
    };
    Destination::of(&arguments.output, &arguments.text, &contents, settings, job)?
        .ok_or_else(|| Error::usage("--query needs --target-dir"))
}

fn show_plan(source: &mut dyn DatabaseSource, target: &dyn Planned, parts: usize) -> Result<()> {
    let mut lines = terminal::column_lines(&source.schema(), &target.schema());
    lines.extend(source.estimated_rows().map(|rows| format!("Rows: about {rows}")));
    lines.extend(terminal::step_lines("Splits", source.explain(parts)?));
    lines.push(format!("Target: {}", target.describe(parts)));
    print_lines(lines)
}
