//! `export`: files into a table.

use jiff::tz::TimeZone;
use ladle_connectors::database::{Destination, Load, LoadInput, Staging, Update};
use ladle_connectors::files::{Dataset, Wanted, publish_rejects};
use ladle_engine::{Result, Source};

use super::trimmed;
use crate::arguments::{Export, UpdateMode};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, print_lines};

const LOGGER: &str = "mapreduce.ExportJobBase";

pub fn export(arguments: &Export, settings: &Settings) -> Result<()> {
    super::announce();
    arguments.class.warn_of_jar();
    let writing = &arguments.writing;
    let database = arguments.connection.database(settings)?;
    let directory = settings.locate(&arguments.export_dir)?;
    let rejects = writing.reject_dir.as_deref().map(|path| settings.locate(path)).transpose()?;
    let name = arguments.table.as_ref().or(arguments.call.as_ref()).cloned().unwrap_or_default();
    let (watch, job) = (terminal::Watch::start(), cancellable_job()?);
    job.allow_rejects(writing.max_errors.unwrap_or(0));

    let run = || {
        let dataset = Dataset::list(&directory, arguments.text.input(arguments.direct))?;
        let time_zone = arguments.time_zone.clone().map_or_else(|| dataset.marked_zone(), |zone| Ok(Some(zone)))?;
        let mut target = database.target(load(arguments, name.clone(), time_zone))?;
        let wanted = Wanted { columns: target.columns(), zone: target.time_zone(), keeps_origin: true };
        let mut source = dataset.source(wanted.clone());
        let parts = dataset.useful_parts(arguments.num_mappers)?;
        let input = LoadInput {
            parts,
            bytes: dataset.plain_bytes()?,
            rows: source.estimated_rows(),
            identity: Some(dataset.identity()),
        };
        if arguments.dry_run {
            let columns = terminal::column_lines(&source.schema(), &source.schema());
            let (files, steps) = (
                terminal::step_lines("Files", source.explain(parts)?),
                terminal::step_lines("Load", target.explain(&input)?),
            );
            return print_lines([columns, files, steps].concat());
        }
        log::info!(target: LOGGER, "Beginning export of {name}");
        let keep_rejects =
            || rejects.as_ref().map_or(Ok(()), |rejects| publish_rejects(rejects, &dataset.markers(), &job));
        terminal::with_progress(&job, input.rows, || {
            target.load(&mut || Ok(Box::new(dataset.source(wanted.clone()))), &input, &keep_rejects, &job)
        })?;
        if let Some(rejects) = rejects.as_ref().filter(|_| !job.rejects().is_empty()) {
            log::warn!("{} bad record(s) were set aside in {rejects}, with their reasons.", job.rejects().len());
        }
        watch.summarize(
            &job,
            LOGGER,
            "Exported",
            &format!("Exported {} rows from {directory} to {name} in {database}", job.rows()),
        );
        Ok(())
    };
    run().map_err(|error| terminal::cause_of(error, &job))
}

fn load(arguments: &Export, name: String, time_zone: Option<TimeZone>) -> Load {
    let writing = &arguments.writing;
    if writing.update_key.is_none() && writing.update_mode == UpdateMode::AllowInsert {
        log::warn!("As in Sqoop, --update-mode does nothing without --update-key.");
    }
    Load {
        destination: if arguments.call.is_some() { Destination::Procedure(name) } else { Destination::Table(name) },
        columns: arguments.columns.as_deref().map(trimmed),
        mappings: arguments.map_column_java.clone(),
        update: writing
            .update_key
            .as_deref()
            .map(|key| Update { key: trimmed(key), inserts: writing.update_mode == UpdateMode::AllowInsert }),
        staging: writing.staging_table.clone().map(|table| Staging { table, clear: writing.clear_staging_table }),
        commit_every: writing.commit_every.map(usize::from),
        time_zone,
    }
}
