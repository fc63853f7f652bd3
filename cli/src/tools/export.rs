//! `export`: files, a Hive table or an HBase table into a database table.

use std::sync::Arc;

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Source, Table};
use ladle_databases::database::{Consistency, Destination, Load, LoadInput, TableTarget};
use ladle_lake::files::{Dataset, Marker, Wanted};
use ladle_lake::hbase::{HBaseTable, TableName};
use ladle_lake::hive::HiveTable;
use serde_json::json;

use super::query::{self, Tables};
use super::table::{self, Loader, Rejects};
use crate::arguments::Export;
use crate::cluster::{Cluster, Sharing};
use crate::grammar::literals;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, Report, print_lines};

const LOGGER: &str = "mapreduce.ExportJobBase";

enum Origin<'a> {
    /// With the columns that a table or the user gives them.
    Files(Dataset, Option<Vec<Field>>),
    HBase(&'a str),
}

struct Exporter<'a> {
    arguments: &'a Export,
    settings: &'a Settings,
    loader: Loader<'a>,
    only_shows: bool,
    cluster: Option<Cluster<'a>>,
}

pub fn export(arguments: &Export, settings: &Settings) -> Result<()> {
    super::announce();
    arguments.class.warn_of_jar();
    let job = &cancellable_job()?;
    Report::around(arguments.operation.report.as_ref(), "export", job, |report| {
        let (watch, only_shows) = (terminal::Watch::start(), arguments.only_shows());
        let (origin, target) = run_export(arguments, settings, job)?;
        report.note("source", || json!(origin));
        report.note("target", || json!(target));
        if !only_shows {
            watch.summarize(
                job,
                LOGGER,
                "Exported",
                &format!("Exported {} rows from {origin} to {target}", job.rows()),
            );
        }
        Ok(())
    })
}

/// Returns where the rows came from and went to, in words.
pub fn run_export(arguments: &Export, settings: &Settings, job: &Job) -> Result<(String, String)> {
    let (database, only_shows) = (&arguments.connection.database(settings)?, arguments.only_shows());
    let (rejects, checks) = (Rejects::allow(&arguments.writing, settings, job)?, arguments.operation.checks(job)?);
    let cluster = Cluster::of(&arguments.distribution, &arguments.operation, arguments.num_mappers, settings)?
        .filter(|_| !only_shows);
    Exporter { arguments, settings, loader: Loader { settings, database, rejects, checks, job }, only_shows, cluster }
        .run()
}

impl<'a> Exporter<'a> {
    fn run(&self) -> Result<(String, String)> {
        let Self { arguments, loader: Loader { database, job, .. }, .. } = self;
        let name = arguments.table.as_ref().or(arguments.call.as_ref()).cloned().unwrap_or_default();
        let destination =
            if arguments.call.is_some() { Destination::Procedure } else { Destination::Table }(name.clone());
        let (described, origin) = self.origin()?;
        let zone = match (&arguments.time_zone, &origin) {
            (None, Origin::Files(dataset, _)) => dataset.marked_zone()?,
            (chosen, _) => chosen.clone(),
        };
        let load = Load {
            columns: arguments.columns.as_deref().map(super::trimmed),
            mappings: arguments.map_column_java.clone(),
            ..table::load(&arguments.writing, destination, zone.clone())
        };
        if !self.only_shows {
            log::info!(target: LOGGER, "Beginning export of {name}");
        }
        let origin = match (origin, &self.settings.assignment) {
            (Origin::Files(dataset, columns), Some(assignment)) => Origin::Files(assignment.files(dataset), columns),
            (origin, _) => origin,
        };
        let declared = arguments.source_schema.as_deref();
        match (arguments.transform.as_deref().or(declared.map(|_| "SELECT * FROM source")), origin) {
            (None, origin) if let Some(cluster) = &self.cluster => {
                let share = || match &origin {
                    Origin::Files(dataset, _) => {
                        cluster.share(|shares| dataset.split(shares).map(Some), Consistency::None)
                    }
                    Origin::HBase(_) => Ok(Sharing::whole("HBase's own servers set the pace")),
                };
                cluster.load_table(share, database, &arguments.writing, job)?
            }
            (Some(sql), origin) => {
                let settings = query::settings(&arguments.engine, arguments.num_mappers, zone, Some(database))?;
                let zone = settings.zone.clone();
                let rows = match origin {
                    Origin::Files(dataset, columns) => dataset.table(columns, zone)?,
                    Origin::HBase(table) => Arc::new(super::hbase::table(table, declared, zone, self.settings, job)?),
                };
                match (
                    query::plan(sql, &Tables::in_flight(Some(&name), rows), &settings, self.only_shows)?,
                    &self.cluster,
                ) {
                    (Some(query), Some(cluster)) => cluster.load_table(
                        || cluster.share_query(query, Consistency::None, job),
                        database,
                        &arguments.writing,
                        job,
                    )?,
                    (Some(query), None) => self.loader.write_query(query, load)?,
                    (None, _) => {}
                }
            }
            (None, Origin::Files(dataset, _)) => self.load_files(&dataset, load)?,
            (None, Origin::HBase(table)) => self.load_cells(table, &load)?,
        }
        Ok((described, format!("{name} in {database}")))
    }

    fn origin(&self) -> Result<(String, Origin<'a>)> {
        let Self { arguments, settings, .. } = *self;
        let text = arguments.text.input(arguments.direct && !arguments.connection.is_postgres());
        arguments.refuse_unused_flags(text.has_header)?;
        if let Some(table) = &arguments.hbase.hbase_table {
            return Ok((format!("the HBase table {table}"), Origin::HBase(table)));
        } else if let Some(name) = arguments.hive.hcatalog_name()? {
            let table = HiveTable::open(&arguments.hive.metastore(settings)?, &name, text, TimeZone::UTC)?;
            let dataset = table.dataset(&table.fixing(&arguments.hive.partition_keys()?)?)?;
            let columns = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
            return Ok((format!("the Hive table {name}"), Origin::Files(dataset, Some(columns))));
        }
        let directory = settings.locate(arguments.export_dir.as_deref().unwrap_or_default())?;
        let columns = arguments.source_schema.as_deref().map(literals::columns).transpose().map_err(Error::usage)?;
        Ok((directory.to_string(), Origin::Files(Dataset::list(&directory, text)?, columns)))
    }

    fn load_files(&self, dataset: &Dataset, mut load: Load) -> Result<()> {
        let is_listed = load.columns.is_some();
        let wanted_by = |target: &dyn TableTarget| Wanted {
            columns: target.columns(),
            has_all: false,
            is_listed,
            zone: target.time_zone(),
            keeps_origin: true,
        };
        let mut target = self.loader.database.target(load.clone())?;
        if !is_listed {
            let lacking = dataset.lacking(&wanted_by(target.as_ref()), &target.invisible_columns())?;
            target = self.loader.without(&lacking, target, &mut load)?;
        }
        let wanted = wanted_by(target.as_ref());
        dataset.require_columns(&wanted)?;
        let source = || Box::new(dataset.source(wanted.clone())) as Box<dyn Source>;
        let input = LoadInput {
            parts: dataset.useful_parts(self.arguments.num_mappers)?,
            bytes: dataset.plain_bytes()?,
            rows: source().estimated_rows(),
            identity: Some(dataset.identity()),
        };
        self.load(&load, target, &source, &input, &dataset.markers())
    }

    fn load_cells(&self, name: &str, load: &Load) -> Result<()> {
        let (target, mut mapping) =
            (self.loader.database.target(load.clone())?, self.arguments.hbase.mapping(self.settings));
        if mapping.key.is_empty() {
            mapping.key = target.key();
        }
        let cluster = self.settings.hbase(self.loader.job)?;
        let table =
            HBaseTable::mapped(&cluster, &TableName::new(name)?, mapping, &target.schema(), target.time_zone())?;
        let input = LoadInput { parts: self.arguments.num_mappers, bytes: 0, rows: None, identity: None };
        self.load(load, target, &|| Box::new(table.source()), &input, &[])
    }

    fn load(
        &self,
        load: &Load,
        mut target: Box<dyn TableTarget>,
        source: &dyn Fn() -> Box<dyn Source>,
        input: &LoadInput,
        markers: &[Marker],
    ) -> Result<()> {
        if !self.only_shows {
            return self.loader.load(load, target.as_mut(), &mut || Ok(source()), input, markers);
        }
        let mut source = source();
        let columns = terminal::column_lines(&source.schema(), &source.schema());
        let heading = if input.identity.is_some() { "Files" } else { "Read by" };
        let (origin, steps) = (
            terminal::step_lines(heading, source.explain(input.parts)?),
            terminal::step_lines("Load", target.explain(input)?),
        );
        print_lines([columns, origin, steps].concat())
    }
}
