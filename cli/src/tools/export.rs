//! `export`: files into a table.

use jiff::tz::TimeZone;
use ladle_connectors::database::{Database, Destination, Load, LoadInput};
use ladle_connectors::files::{Dataset, Wanted};
use ladle_connectors::hive::HiveTable;
use ladle_connectors::table::Table;
use ladle_engine::{Job, Result, Source};

use super::query::{self, Tables};
use super::table::{self, Rejects};
use crate::arguments::Export;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, print_lines};

const LOGGER: &str = "mapreduce.ExportJobBase";

pub fn export(arguments: &Export, settings: &Settings) -> Result<()> {
    super::announce();
    arguments.class.warn_of_jar();
    let database = arguments.connection.database(settings)?;
    let name = arguments.table.as_ref().or(arguments.call.as_ref()).cloned().unwrap_or_default();
    let destination = if arguments.call.is_some() { Destination::Procedure } else { Destination::Table }(name.clone());
    let load = Load {
        columns: arguments.columns.as_deref().map(super::trimmed),
        mappings: arguments.map_column_java.clone(),
        ..table::load(&arguments.writing, destination, None)
    };
    let (watch, job) = (terminal::Watch::start(), cancellable_job()?);
    let run = || {
        let (rejects, text) =
            (Rejects::allow(&arguments.writing, settings, &job)?, arguments.text.input(arguments.direct));
        let (origin, dataset, columns) = match arguments.hive.hcatalog_name()? {
            Some(name) => {
                let table = HiveTable::open(&arguments.hive.metastore(settings)?, &name, text, TimeZone::UTC)?;
                let dataset = table.dataset(&table.fixing(&arguments.hive.partition_keys()?)?)?;
                let columns = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
                (format!("the Hive table {name}"), dataset, Some(columns))
            }
            None => {
                let directory = settings.locate(arguments.export_dir.as_deref().unwrap_or_default())?;
                (
                    directory.to_string(),
                    Dataset::list(&directory, text)?,
                    arguments.source_schema.clone().map(|schema| schema.0),
                )
            }
        };
        let zone = arguments.time_zone.clone().map_or_else(|| dataset.marked_zone(), |zone| Ok(Some(zone)))?;
        let load = Load { time_zone: zone.clone(), ..load };
        let only_shows = arguments.dry_run || arguments.engine.explain;
        if !only_shows {
            log::info!(target: LOGGER, "Beginning export of {name}");
        }
        if let Some(sql) = &arguments.transform {
            let settings = query::settings(&arguments.engine, arguments.num_mappers, zone, Some(&database))?;
            let tables = Tables::in_flight(Some(&name), dataset.table(columns, settings.zone.clone())?);
            query::plan(sql, &tables, &settings, only_shows)?
                .map_or(Ok(()), |query| table::write_query(query, &database, load, &rejects, &job))?;
        } else {
            load_files(&dataset, &database, load, arguments.num_mappers, only_shows, &rejects, &job)?;
        }
        if !only_shows {
            watch.summarize(
                &job,
                LOGGER,
                "Exported",
                &format!("Exported {} rows from {origin} to {name} in {database}", job.rows()),
            );
        }
        Ok(())
    };
    run().map_err(|error| terminal::cause_of(error, &job))
}

fn load_files(
    dataset: &Dataset,
    database: &Database,
    load: Load,
    parts: usize,
    only_shows: bool,
    rejects: &Rejects,
    job: &Job,
) -> Result<()> {
    let mut target = database.target(load)?;
    let wanted = Wanted { columns: target.columns(), has_all: false, zone: target.time_zone(), keeps_origin: true };
    dataset.require_columns(&wanted)?;
    let (mut source, parts) = (dataset.source(wanted.clone()), dataset.useful_parts(parts)?);
    let input = LoadInput {
        parts,
        bytes: dataset.plain_bytes()?,
        rows: source.estimated_rows(),
        identity: Some(dataset.identity()),
    };
    if only_shows {
        let columns = terminal::column_lines(&source.schema(), &source.schema());
        let (files, steps) = (
            terminal::step_lines("Files", source.explain(parts)?),
            terminal::step_lines("Load", target.explain(&input)?),
        );
        return print_lines([columns, files, steps].concat());
    }
    let keep_rejects = || rejects.publish(&dataset.markers(), job);
    terminal::with_progress(job, input.rows, || {
        target.load(&mut || Ok(Box::new(dataset.source(wanted.clone()))), &input, &keep_rejects, job)
    })
}
