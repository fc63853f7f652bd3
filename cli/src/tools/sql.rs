//! `sql`: a query over tables and files, to a directory, a table or the terminal.

use std::cell::RefCell;

use ladle_core::{Error, Job, Result};
use ladle_databases::database;
use ladle_databases::database::ReadOptions;
use ladle_lake::files::FileFormat;

use super::deliver::Delivery;
use super::destination::{Contents, Destination};
use super::query::{self, Tables};
use super::sql_sources::{Sources, is_database};
use super::table::{self, Loader, Rejects};
use crate::arguments::{Sql, is_postgres, open_database};
use crate::cluster::{Cluster, Sharing};
use crate::grammar::options_file;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, Printer, Report};

pub fn sql(arguments: &Sql, settings: &Settings) -> Result<()> {
    let (watch, job) = (terminal::Watch::start(), cancellable_job()?);
    Report::around(arguments.operation.report.as_ref(), "sql", &job, |report| {
        let Some(written_to) = run_sql(arguments, settings, &job)? else { return Ok(()) };
        report.note("target", || written_to.as_str().into());
        watch.summarize(
            &job,
            "mapreduce.ImportJobBase",
            "Retrieved",
            &format!("Wrote {} rows to {written_to}", job.rows()),
        );
        Ok(())
    })
}

/// Returns where the rows went, in words, unless they were printed.
pub fn run_sql(arguments: &Sql, settings: &Settings, job: &Job) -> Result<Option<String>> {
    super::sql_flags::check(arguments, settings)?;
    let uris = arguments.source.iter().filter_map(|source| Some(source.split_once('=')?.1));
    let urls = uris.filter(|uri| is_database(uri));
    if !settings.extras.is_empty() && !arguments.connection.is_postgres() && !urls.into_iter().any(is_postgres) {
        return Err(Error::usage("the words after -- are for PostgreSQL, which this query does not read"));
    }
    let text =
        arguments.file.as_deref().map_or(Ok(arguments.query.clone().unwrap_or_default()), options_file::read_text)?;
    let mut cluster = Cluster::of(&arguments.distribution, &arguments.operation, arguments.num_mappers, settings)?;
    if let Some(Cluster { flags, .. }) = cluster.as_mut().filter(|_| arguments.file.is_some()) {
        flags.retain(|word| !word.starts_with("--file="));
        flags.push(format!("--query={text}\n"));
    }
    let login = arguments.connection.parameters(settings)?;
    let database = arguments.connection.connect.first().map(|url| open_database(url, &login, settings)).transpose()?;
    let checks = arguments.operation.checks(job)?;
    let sql_settings =
        query::settings(&arguments.engine, arguments.num_mappers, arguments.time_zone.clone(), database.as_ref())?;
    let (consistency, zone) = (arguments.snapshot.consistency(&arguments.connection), &sql_settings.zone);
    let read = ReadOptions { consistency, time_zone: Some(zone.clone()), ..ReadOptions::default() };
    let rejects = Rejects::allow(&arguments.writing, settings, job)?;
    let sources = Sources { arguments, login: &login, read: &read, settings, job, mapped: RefCell::default() };
    let named = arguments.source.iter().map(|source| sources.named(source)).collect::<Result<_>>()?;
    let open = database.as_ref().map(|database| |name: &str| sources.database_table(database, name));
    let tables = Tables { named, database: open.as_ref().map(|open| open as _) };
    let Some(mut query) = query::plan(&text, &tables, &sql_settings, arguments.engine.explain)? else {
        return Ok(None);
    };
    let mut load = arguments
        .target_table
        .as_ref()
        .map(|name| table::load(&arguments.writing, database::Destination::Table(name.clone()), Some(zone.clone())));
    if let Some((load, database)) =
        load.as_mut().zip(database.as_ref()).filter(|_| !arguments.map_column_java.is_empty())
    {
        let columns = database.target(load.clone())?.columns();
        load.mappings = sources.mappings_for(columns.iter().map(|(field, _)| field.name().as_str()).collect());
    }
    sources.require_all_mapped()?;
    let identity = format!("{:?} {text} {:?}", database.as_ref().map(ToString::to_string), arguments.source);
    let contents = Contents { identity, ..Contents::default() };
    if let Some(mut destination) = Destination::of(&arguments.output, &arguments.text.output, &contents, settings, job)?
    {
        if let Destination::Directory(files) = &mut destination
            && let FileFormat::Text(format) = &mut files.format
        {
            format.has_header = arguments.text.header;
        }
        let target = destination.target();
        match &cluster {
            Some(cluster) if matches!(destination, Destination::HBase(_)) => {
                drop(query);
                cluster.run_whole("HBase's own servers set the pace", job)?;
            }
            Some(cluster) => {
                let planned = target.plan(query.schema(), &mut || Ok(zone.clone()))?;
                let sharing = match job.allows_rejects() {
                    true => {
                        drop(query);
                        Sharing::whole("--max-errors counts in one place")
                    }
                    false => cluster.share_query(query, consistency, job)?,
                };
                cluster.write_files(sharing, planned.as_ref(), job)?
            }
            None => {
                let delivery = Delivery {
                    settings,
                    output: &arguments.output,
                    checks: &checks,
                    increment: None,
                    shows_progress: true,
                };
                delivery.write_query(query, target, zone, job).and_then(|_| rejects.publish(&[], job))?
            }
        }
        return Ok(Some(target.to_string()));
    } else if let (Some(name), Some(load), Some(database)) = (&arguments.target_table, load, &database) {
        match &cluster {
            Some(cluster) => cluster.load_table(
                || cluster.share_query(query, consistency, job),
                database,
                &arguments.writing,
                job,
            )?,
            None => Loader { settings, database, rejects, checks, job }.write_query(query, load)?,
        }
        return Ok(Some(format!("{name} in {database}")));
    } else if cluster.is_some() {
        return Err(Error::usage(
            "executors cannot print here; give --target-dir or another destination, or leave out --cluster",
        ));
    }
    query.run(job, false, |query| {
        ladle_core::run(query.source()?, Box::new(Printer::new(query.schema(), zone)), 1, job)
    })?;
    terminal::log_tallies(job);
    ladle_jobs::nightly::require_rows(job.rows(), checks.min_rows)?;
    rejects.publish(&[], job).map(|()| None)
}
