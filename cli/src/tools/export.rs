//! `export`: files, a Hive table or an HBase table into a database table.

use std::sync::Arc;

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_connectors::database::{Destination, Load, LoadInput};
use ladle_connectors::files::{Dataset, Marker, Wanted};
use ladle_connectors::hbase::{HBaseTable, TableName};
use ladle_connectors::hive::HiveTable;
use ladle_connectors::mysql::MySqlTarget;
use ladle_connectors::table::Table;
use ladle_engine::{Error, Result, Source};
use serde_json::json;

use super::query::{self, Tables};
use super::table::{self, Loader, Rejects};
use crate::arguments::Export;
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
}

pub fn export(arguments: &Export, settings: &Settings) -> Result<()> {
    super::announce();
    arguments.class.warn_of_jar();
    let job = &cancellable_job()?;
    Report::around(arguments.operation.report.as_ref(), "export", job, |report| {
        let (database, watch) = (&arguments.connection.database(settings)?, terminal::Watch::start());
        let loader = Loader {
            database,
            rejects: Rejects::allow(&arguments.writing, settings, job)?,
            checks: arguments.operation.checks(job)?,
            job,
        };
        let only_shows = arguments.dry_run || arguments.engine.explain;
        let (origin, target) = Exporter { arguments, settings, loader, only_shows }.run()?;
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

impl<'a> Exporter<'a> {
    /// Returns where the rows came from and went to, in words.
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
        let declared = arguments.source_schema.as_deref();
        match (arguments.transform.as_deref().or(declared.map(|_| "SELECT * FROM source")), origin) {
            (Some(sql), origin) => {
                let settings = query::settings(&arguments.engine, arguments.num_mappers, zone, Some(database))?;
                let zone = settings.zone.clone();
                let rows = match origin {
                    Origin::Files(dataset, columns) => dataset.table(columns, zone)?,
                    Origin::HBase(table) => Arc::new(super::hbase::table(table, declared, zone, self.settings, job)?),
                };
                query::plan(sql, &Tables::in_flight(Some(&name), rows), &settings, self.only_shows)?
                    .map_or(Ok(()), |query| self.loader.write_query(query, load))?;
            }
            (None, Origin::Files(dataset, _)) => self.load_files(&dataset, &load)?,
            (None, Origin::HBase(table)) => self.load_cells(table, &load)?,
        }
        Ok((described, format!("{name} in {database}")))
    }

    fn origin(&self) -> Result<(String, Origin<'a>)> {
        let Self { arguments, settings, .. } = *self;
        let text = arguments.text.input(arguments.direct);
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

    fn load_files(&self, dataset: &Dataset, load: &Load) -> Result<()> {
        let target = self.loader.database.target(load.clone())?;
        let wanted = Wanted { columns: target.columns(), has_all: false, zone: target.time_zone(), keeps_origin: true };
        dataset.require_columns(&wanted)?;
        let source = || Box::new(dataset.source(wanted.clone())) as Box<dyn Source>;
        let input = LoadInput {
            parts: dataset.useful_parts(self.arguments.num_mappers)?,
            bytes: dataset.plain_bytes()?,
            rows: source().estimated_rows(),
            identity: Some(dataset.identity()),
        };
        self.load(load, target, &source, &input, &dataset.markers())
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
        mut target: MySqlTarget,
        source: &dyn Fn() -> Box<dyn Source>,
        input: &LoadInput,
        markers: &[Marker],
    ) -> Result<()> {
        if !self.only_shows {
            return self.loader.load(load, &mut target, &mut || Ok(source()), input, markers);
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
