//! `sql`: a query over tables and files, to a directory, a table or the terminal.

use std::sync::Arc;

use ladle_connectors::database::{self, Database, ReadOptions, Selection};
use ladle_connectors::files::Dataset;
use ladle_connectors::hive::{HiveTable, TableName};
use ladle_connectors::table::Table;
use ladle_connectors::values::Spelling;
use ladle_engine::{Error, Job, Result};

use super::deliver::Delivery;
use super::destination::{Contents, Destination};
use super::query::{self, Tables};
use super::table::{self, Loader, Rejects};
use crate::arguments::Sql;
use crate::grammar::{literals, options_file};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, Printer, Report};

pub fn sql(arguments: &Sql, settings: &Settings) -> Result<()> {
    let text =
        arguments.file.as_deref().map_or(Ok(arguments.query.clone().unwrap_or_default()), options_file::read_text)?;
    let login = arguments.connection.parameters(settings)?;
    let database = arguments.connection.connect.as_ref().map(|url| Database::parse(url, &login)).transpose()?;
    let (watch, job) = (terminal::Watch::start(), cancellable_job()?);
    Report::around(arguments.operation.report.as_ref(), "sql", &job, |report| {
        let checks = arguments.operation.checks(&job)?;
        let sql_settings =
            query::settings(&arguments.engine, arguments.num_mappers, arguments.time_zone.clone(), database.as_ref())?;
        let read = ReadOptions {
            consistency: arguments.snapshot.consistency(&arguments.connection),
            time_zone: Some(sql_settings.zone.clone()),
            ..ReadOptions::default()
        };
        let rejects = Rejects::allow(&arguments.writing, settings, &job)?;
        let named = arguments
            .source
            .iter()
            .map(|source| named_source(source, arguments, &login, &read, settings, &job))
            .collect::<Result<_>>()?;
        let tables = Tables { named, database: database.as_ref().map(|database| (database, read.clone(), &job)) };
        let Some(mut query) = query::plan(&text, &tables, &sql_settings, arguments.engine.explain)? else {
            return Ok(());
        };
        let identity = format!("{:?} {text} {:?}", database.as_ref().map(Database::to_string), arguments.source);
        let contents = Contents { table: None, database: None, warehouse: None, spelling: Spelling::Java, identity };
        let destination = Destination::of(&arguments.output, &arguments.text.output, &contents, settings, &job)?;
        let written_to = match (destination, arguments.target_table.as_ref().zip(database.as_ref())) {
            (Some(destination), _) => {
                let delivery =
                    Delivery { output: &arguments.output, checks: &checks, increment: None, shows_progress: true };
                delivery.write_query(query, destination.target(), &sql_settings.zone, &job)?;
                rejects.publish(&[], &job).map(|()| destination.target().to_string())?
            }
            (None, Some((name, database))) => {
                let load = table::load(
                    &arguments.writing,
                    database::Destination::Table(name.clone()),
                    Some(sql_settings.zone.clone()),
                );
                Loader { database, rejects, checks, job: &job }
                    .write_query(query, load)
                    .map(|()| format!("{name} in {database}"))?
            }
            (None, None) => {
                query.run(&job, false, |query| {
                    ladle_engine::run(
                        query.source()?,
                        Box::new(Printer::new(query.schema(), &sql_settings.zone)),
                        1,
                        &job,
                    )
                })?;
                terminal::log_tallies(&job);
                ladle_connectors::nightly::require_rows(job.rows(), checks.min_rows)?;
                return rejects.publish(&[], &job);
            }
        };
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

fn named_source(
    source: &str,
    arguments: &Sql,
    login: &[(String, String)],
    read: &ReadOptions,
    settings: &Settings,
    job: &Job,
) -> Result<(String, Arc<dyn Table>)> {
    let (name, uri) = source
        .split_once('=')
        .filter(|(name, _)| !name.contains([':', '/']))
        .ok_or_else(|| Error::usage("--source is written NAME=URI"))?;
    let zone = read.time_zone.clone().unwrap_or(jiff::tz::TimeZone::UTC);
    let declared = arguments.source_schema.iter().find_map(|schema| schema.strip_prefix(name)?.strip_prefix('='));
    let table = if ["jdbc:", "mysql:", "mariadb:", "sqlite:"].iter().any(|scheme| uri.starts_with(scheme)) {
        let (url, table) = uri.rsplit_once('#').unwrap_or((uri, name));
        // A URL with a login of its own does not get that of the flags.
        let has_login = url.contains('@') || url.contains("user=");
        Database::parse(url, if has_login { &[] } else { login })
            .and_then(|database| database.table(Selection::table(table), read.clone(), job))
    } else if let Some(table) = uri.strip_prefix("hbase://") {
        super::hbase::table(table, declared, zone, settings, job).map(|table| Arc::new(table) as _)
    } else if let Some(table) = uri.strip_prefix("hive://") {
        let (metastore, text) = (arguments.output.hive.access.metastore(settings)?, arguments.text.input_only());
        HiveTable::open(&metastore, &TableName::new(None, table)?, text, zone).map(|table| Arc::new(table) as _)
    } else {
        let declared = declared.map(|columns| literals::columns(columns).map_err(Error::usage)).transpose();
        let dataset = settings.locate(uri).and_then(|location| Dataset::list(&location, arguments.text.input_only()));
        dataset.and_then(|dataset| dataset.table(declared?, zone))
    };
    Ok((name.to_owned(), table.map_err(|error| error.context(format!("--source {name}")))?))
}
