//! `import`: a table or query into a directory, a Hive table or an HBase table.

use std::sync::Arc;

use arrow_schema::DataType;
use ladle_core::pinned::{list, optional, quoted};
use ladle_core::{Equality, Error, Job, Result, Source, Table, WholeTable};
use ladle_databases::database::{Database, DatabaseSource, Product, ReadOptions, Selection};
use ladle_jobs::nightly::{Checks, Increment};
use ladle_lake::files::Merge;
use ladle_lake::target::Planned;
use ladle_sql::Query;
use ladle_storage::IfExists;
use ladle_values::convert::find_column;
use serde_json::{Value, json};

use super::deliver::Delivery;
use super::destination::{Contents, Destination};
use super::query::{self, Tables};
use super::{increments, reading};
use crate::arguments::Import;
use crate::cluster::Cluster;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, Report, Watch, print_lines};

pub const LOGGER: &str = "mapreduce.ImportJobBase";

/// What is the same for all tables of one command.
#[derive(Clone)]
pub struct Importer<'a> {
    pub arguments: &'a Import,
    pub settings: &'a Settings,
    pub database: Database,
    pub read: ReadOptions,
    pub checks: Checks,
    /// The columns of `--map-column-hive` that only other tables of the command have.
    pub other_tables_columns: Vec<String>,
}

pub struct Imported {
    pub target: String,
    pub mark: Option<Value>,
}

pub fn import(arguments: &Import, settings: &Settings) -> Result<()> {
    super::announce();
    let job = cancellable_job()?;
    Report::around(arguments.operation.report.as_ref(), "import", &job, |report| {
        reading::selection(arguments, arguments.table.as_ref())?;
        let (importer, watch) = (Importer::new(arguments, settings, &job)?, Watch::start());
        importer.note_source(report, &job);
        let Some(Imported { target, mark }) = importer.run(arguments.table.as_ref(), true, &job)? else {
            return Ok(());
        };
        report.note("target", || json!(target));
        watch.summarize(&job, LOGGER, "Retrieved", &format!("Imported {} rows to {target}", job.rows()));
        mark.map_or(Ok(()), |mark| increments::announce(&mark, &target, arguments, settings, report, &job))
    })
}

/// Whether the user gave this flag. A site's default is never refused, since it is for other commands too.
pub fn is_typed(flag: &str, settings: &Settings) -> bool {
    settings.typed.iter().any(|name| flag.strip_prefix("--") == Some(name))
}

/// In an executor. Returns the increment's mark.
pub fn import_share(arguments: &Import, settings: &Settings, job: &Job) -> Result<Option<Value>> {
    let imported = Importer::new(arguments, settings, job)?.run(arguments.table.as_ref(), false, job)?;
    Ok(imported.and_then(|imported| imported.mark))
}

impl<'a> Importer<'a> {
    pub fn new(arguments: &'a Import, settings: &'a Settings, job: &Job) -> Result<Self> {
        let (read, checks) = (reading::read_options(arguments, settings)?, arguments.operation.checks(job)?);
        let database = arguments.database(settings)?;
        if read.through_connectorx && is_typed("--reader", settings) && database.product() == Product::Postgres {
            return Err(Error::usage("--reader connectorx is for MySQL and MariaDB; leave it out"));
        }
        Ok(Self { arguments, settings, database, read, checks, other_tables_columns: Vec::new() })
    }

    pub fn note_source(&self, report: &Report, job: &Job) {
        report.note("source", || json!({"database": self.database.to_string(), "table": self.arguments.table}));
        report.note("snapshot", || self.database.position(job).into_iter().collect());
    }

    pub fn delivery(&self) -> Delivery<'_> {
        Delivery {
            settings: self.settings,
            output: &self.arguments.output,
            checks: &self.checks,
            increment: None,
            shows_progress: false,
        }
    }

    /// What to read, and where it goes.
    pub fn ends(&self, table: Option<&String>, job: &Job) -> Result<(Selection, Destination)> {
        let Self { arguments, settings, database, .. } = self;
        let mut selection = reading::selection(arguments, table)?;
        let text = |text: Option<&String>| optional(text.map(|text| quoted(text)));
        let source = [
            text(table),
            text(arguments.query.as_ref()),
            optional(arguments.columns.as_ref().map(|names| list(names.iter().map(|name| quoted(name))))),
            text(arguments.filter.as_ref()),
            text(arguments.boundary_query.as_ref()),
            text(arguments.transform.as_ref()),
        ];
        let contents = Contents {
            table: table.cloned(),
            database: Some(database),
            warehouse: arguments.warehouse_dir.as_deref(),
            spelling: reading::spelling(arguments),
            identity: format!("{database} ({})", source.join(", ")),
        };
        let destination = Destination::of(&arguments.output, &arguments.text, &contents, settings, job)?;
        let mut destination = destination.ok_or_else(|| Error::usage("--query needs --target-dir"))?;
        match (&mut destination, &arguments.transform) {
            (Destination::HBase(target), None) => {
                super::hbase::suit_to_source(target, &mut selection, database, &self.read, job)?
            }
            (Destination::HBase(target), Some(_)) if target.mapping.key.is_empty() => {
                target.mapping.key = database.source(&selection, &self.read, job)?.key();
            }
            (Destination::Hive(target), _) => {
                target.types.retain(|(name, _)| !self.other_tables_columns.contains(name))
            }
            _ => {}
        }
        self.require_used_flags(&destination)?;
        Ok((selection, destination))
    }

    /// Refuses the flags for increments and merges that this target would not follow.
    fn require_used_flags(&self, destination: &Destination) -> Result<()> {
        let flags = &self.arguments.increments;
        let key = super::trimmed(&flags.merge_key);
        let is_among = |names: &[String], others: &[String]| {
            names.iter().all(|name| find_column(others.iter().map(String::as_str), name).is_some())
        };
        let reads_old_text =
            matches!(destination, Destination::Directory(_)) && (flags.incremental.is_some() || !key.is_empty());
        match destination {
            _ if is_typed("--late-window", self.settings) && flags.incremental.is_none() => {
                Err(Error::usage("--late-window is for --incremental; leave it out"))
            }
            _ if is_typed("--old-columns", self.settings) && !reads_old_text => {
                Err(Error::usage("--old-columns is for --incremental or --merge-key into a directory; leave it out"))
            }
            Destination::HBase(table) if !key.is_empty() && is_typed("--merge-key", self.settings) => {
                let row_key = &table.mapping.key;
                if is_among(&key, row_key)
                    && (is_among(row_key, &key) || (!table.unique_key.is_empty() && is_among(&table.unique_key, &key)))
                {
                    return Ok(());
                }
                Err(Error::usage(format!(
                    "HBase replaces rows by their row key, which is {}, and not by --merge-key; name those columns \
                     with --hbase-row-key",
                    row_key.join(",")
                )))
            }
            _ => Ok(()),
        }
    }

    /// `None` if the import was only shown.
    pub fn run(&self, table: Option<&String>, shows_progress: bool, job: &Job) -> Result<Option<Imported>> {
        let (Self { arguments, settings, .. }, parts) = (self, self.arguments.num_mappers);
        let (mut selection, destination) = self.ends(table, job)?;
        let only_shows = arguments.only_shows();
        if let Some(cluster) =
            Cluster::of(&arguments.distribution, &arguments.operation, parts, settings)?.filter(|_| !only_shows)
        {
            let mark = self.run_on(&cluster, table, selection, &destination, job)?;
            return Ok(Some(self.conclude(&destination, mark)));
        }
        let mut read = self.read.clone();
        settings.assignment.iter().for_each(|assignment| assignment.narrow(&mut selection, &mut read));
        Self { read, ..self.clone() }.run_here(table, selection, destination, shows_progress, job)
    }

    /// Returns the increment's mark.
    fn run_on(
        &self,
        cluster: &Cluster<'_>,
        table: Option<&String>,
        selection: Selection,
        destination: &Destination,
        job: &Job,
    ) -> Result<Option<Value>> {
        let Self { arguments, database, read, .. } = self;
        log::info!(target: LOGGER, "Beginning import of {}", table.map_or("the query", String::as_str));
        if arguments.increments.incremental.is_some() || !arguments.increments.merge_key.is_empty() {
            return cluster.run_whole("an increment or a merge needs all its rows in one place", job);
        } else if matches!(destination, Destination::HBase(_)) {
            return cluster.run_whole("HBase's own servers set the pace", job);
        }
        let (target, sharing) = if let Some(sql) = &arguments.transform {
            let settings =
                query::settings(&arguments.engine, arguments.num_mappers, read.time_zone.clone(), Some(database))?;
            let query = Query::plan(sql, &Tables::in_flight(table, self.table(selection, None, job)?), &settings)?;
            let target = destination.target().plan(query.schema(), &mut || Ok(settings.zone.clone()))?;
            (target, cluster.share_query(query, read.consistency, job)?)
        } else {
            let mut source = database.source(&selection, read, job)?;
            let target = destination.target().plan(source.schema(), &mut || source.time_zone())?;
            // Its locks must not be held while the tasks wait for theirs.
            drop(source);
            (target, cluster.share(|shares| database.split(&selection, shares, job).map(Some), read.consistency)?)
        };
        cluster.write_files(sharing, target.as_ref(), job).map(|()| None)
    }

    fn run_here(
        &self,
        table: Option<&String>,
        mut selection: Selection,
        mut destination: Destination,
        shows_progress: bool,
        job: &Job,
    ) -> Result<Option<Imported>> {
        let (Self { arguments, database, read, .. }, parts) = (self, self.arguments.num_mappers);
        let increment = increments::begin(self, &mut selection, &mut destination, job)?;
        let delivery = Delivery {
            increment: increment.as_ref().map(|(increment, _)| increment.as_ref()),
            shows_progress,
            ..self.delivery()
        };
        let (only_shows, equalities) = (arguments.only_shows(), self.equalities(&selection, job)?);
        let begin = || match table {
            Some(table) => log::info!(target: LOGGER, "Beginning import of {table}"),
            None => log::info!(target: LOGGER, "Beginning query import."),
        };
        let mark = if let Some(sql) = &arguments.transform {
            self.ask_for_merge(&mut destination, &[], equalities);
            let settings = query::settings(&arguments.engine, parts, read.time_zone.clone(), Some(database))?;
            let tables = Tables::in_flight(table, self.table(selection, increment.clone(), job)?);
            let Some(query) = query::plan(sql, &tables, &settings, only_shows)? else { return Ok(None) };
            begin();
            delivery.write_query(query, destination.target(), &settings.zone, job)?
        } else {
            let mut source = database.source(&selection, read, job)?;
            self.ask_for_merge(&mut destination, &source.key(), equalities);
            let columns =
                source.schema().fields().len() - increment.as_ref().map_or(0, |(_, extra_columns)| *extra_columns);
            let schema = source.schema().project(&(0..columns).collect::<Vec<_>>())?;
            let target = destination.target().plan(schema.into(), &mut || source.time_zone())?;
            if only_shows {
                return show_plan(source.as_mut(), target.as_ref(), parts).map(|()| None);
            }
            begin();
            match &increment {
                Some((increment, extra_columns)) => {
                    delivery.write(increment.filter(source, *extra_columns)?, target, [parts; 2], job)?
                }
                None if arguments.increments.resume => {
                    super::resume::write(self, &selection, source, target.as_ref(), job).map(|()| None)?
                }
                None => delivery.write(source, target, [parts; 2], job)?,
            }
        };
        Ok(Some(self.conclude(&destination, mark)))
    }

    fn conclude(&self, destination: &Destination, mark: Option<Value>) -> Imported {
        if self.arguments.output.hive.hive_import {
            log::info!(target: "hive.HiveImport", "Loading uploaded data into Hive");
            log::info!(target: "hive.HiveImport", "Hive import complete.");
        }
        Imported { target: destination.target().to_string(), mark }
    }

    /// The rows in flight, for `--transform`.
    pub fn table(
        &self,
        selection: Selection,
        increment: Option<(Arc<Increment>, usize)>,
        job: &Job,
    ) -> Result<Arc<dyn Table>> {
        let whole = self.database.table(selection.clone(), ReadOptions { spelling: None, ..self.read.clone() }, job)?;
        let Some((increment, extra_columns)) = increment else { return Ok(whole) };
        let (database, read, job) = (self.database.clone(), increments::read_options(self), job.clone());
        let columns: Vec<usize> = (0..whole.schema().fields().len() - extra_columns).collect();
        let open = move || {
            Ok(increment.filter(database.source(&selection, &read, &job)?, extra_columns)? as Box<dyn Source + Send>)
        };
        Ok(Arc::new(WholeTable { schema: whole.schema().project(&columns)?.into(), open, described_by: Some(whole) }))
    }

    /// How the source compares the texts of the merge key.
    fn equalities(&self, selection: &Selection, job: &Job) -> Result<Vec<(String, Equality)>> {
        let (key, mut equalities) = (super::trimmed(&self.arguments.increments.merge_key), Vec::new());
        if key.is_empty() {
            return Ok(equalities);
        }
        let schema =
            self.database.source(selection, &ReadOptions { spelling: None, ..self.read.clone() }, job)?.schema();
        for name in key {
            let place = find_column(schema.fields().iter().map(|field| field.name().as_str()), &name);
            if let Some(field) = place.map(|at| schema.field(at)).filter(|field| *field.data_type() == DataType::Utf8) {
                equalities.extend(self.database.equality(selection, field.name(), job)?.map(|own| (name, own)));
            }
        }
        Ok(equalities)
    }

    /// `own_key` is the source's.
    fn ask_for_merge(&self, destination: &mut Destination, own_key: &[String], equalities: Vec<(String, Equality)>) {
        let flags = &self.arguments.increments;
        let (Some(files), mut key) = (destination.files_mut(), super::trimmed(&flags.merge_key)) else { return };
        files.old_columns = flags.old_columns.as_deref().map(super::trimmed);
        if key.is_empty() {
            return;
        }
        // Shards may repeat each other's keys.
        let shard = self
            .arguments
            .shard_column
            .clone()
            .filter(|name| find_column(key.iter().map(String::as_str), name).is_none());
        key.extend(shard);
        if files.if_exists == IfExists::Fail {
            files.if_exists = IfExists::Append;
        }
        let is_unique = !own_key.is_empty()
            && own_key.iter().all(|name| find_column(key.iter().map(String::as_str), name).is_some());
        let newest_by = flags.check_column.as_deref().map(|name| increments::bare_name(name).into());
        let old_may_win = !own_key.is_empty() && !is_unique;
        files.merge = Some(Merge { key, equalities, newest_by, is_unique, old_may_win, onto: None });
    }
}

fn show_plan(source: &mut dyn DatabaseSource, target: &dyn Planned, parts: usize) -> Result<()> {
    let mut lines = terminal::column_lines(&source.schema(), &target.schema());
    lines.extend(source.estimated_rows().map(|rows| format!("Rows: about {rows}")));
    lines.extend(terminal::step_lines("Splits", source.explain(parts)?));
    lines.push(format!("Target: {}", target.describe(parts)));
    print_lines(lines)
}
