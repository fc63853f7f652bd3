//! Running a job of the library, and telling its events and its outcome in Sqoop's words, which schedulers search for.

use std::sync::Mutex;

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Checkpoint, Job, Result, Sink, lock};
use ladle_jobs::spec::{Import, IncrementSpec};
use ladle_jobs::{Event, Observer, Outcome, Spec};
use serde_json::{Value, json};

use crate::arguments::JobTool;
use crate::invocation::Invocation;
use crate::signals::cancellable_job;
use crate::terminal::{Printer, Progress, Report, Watch, log_tallies, preview_lines, print_lines};
use crate::{specs, unused_flags};

const IMPORT_TOOL: &str = "tool.ImportTool";
const IMPORT_JOB: &str = "mapreduce.ImportJobBase";
const EXPORT_JOB: &str = "mapreduce.ExportJobBase";
const HIVE_IMPORT: &str = "hive.HiveImport";

pub fn run_job(tool: &JobTool, invocation: &Invocation) -> Result<()> {
    let (name, operation) = match tool {
        JobTool::Import(flags) => ("import", Some(&flags.operation)),
        JobTool::ImportAllTables(flags) => ("import-all-tables", Some(&flags.import.operation)),
        JobTool::Export(flags) => ("export", Some(&flags.operation)),
        JobTool::Sql(flags) => ("sql", Some(&flags.operation)),
        JobTool::Merge(flags) => ("merge", Some(&flags.operation)),
        JobTool::Verify(flags) => ("verify", Some(&flags.import.operation)),
        JobTool::CreateHiveTable(_) => ("create-hive-table", None),
    };
    if !matches!(tool, JobTool::Sql(_) | JobTool::Verify(_)) {
        super::announce();
    }
    let job = &cancellable_job()?;
    Report::around(operation.and_then(|operation| operation.report.as_ref()), name, job, |report| {
        unused_flags::check(tool, invocation)?.iter().for_each(|warning| log::warn!("{warning}"));
        let (spec, watch) = (&specs::of(tool, invocation)?, Watch::start());
        let narrator = Narrator { spec, invocation, report, job, progress: Mutex::default(), tables: Mutex::default() };
        let outcome = ladle_jobs::run_observed(spec, &invocation.site, job, &narrator);
        lock(&narrator.tables).take().into_iter().for_each(|tables| report.note("tables", || tables.into()));
        narrator.conclude(&outcome?, &watch)
    })
}

struct Narrator<'a> {
    spec: &'a Spec,
    invocation: &'a Invocation,
    report: &'a Report,
    job: &'a Job,
    progress: Mutex<Option<Progress>>,
    /// The report's entries for the tables of a whole database, once those are known.
    tables: Mutex<Option<Vec<Value>>>,
}

impl Observer for Narrator<'_> {
    fn notify(&self, event: Event<'_>) -> Result<()> {
        match event {
            Event::Connected(database) => {
                let table = self.import().and_then(|import| import.table.as_ref());
                self.report.note("source", || json!({"database": database.to_string(), "table": table}));
                self.report.note("snapshot", || database.position(self.job).into_iter().collect());
            }
            Event::Increment { column, lower_bound } => {
                log::info!(target: IMPORT_TOOL, "Incremental import based on column `{column}`");
                lower_bound.inspect(|value| log::info!(target: IMPORT_TOOL, "Lower bound value: {value}"));
            }
            Event::Beginning { table } => match (self.spec, table) {
                (Spec::Export(_), Some(table)) => log::info!(target: EXPORT_JOB, "Beginning export of {table}"),
                (_, Some(table)) => log::info!(target: IMPORT_JOB, "Beginning import of {table}"),
                (Spec::Import(_), None) => log::info!(target: IMPORT_JOB, "Beginning query import."),
                _ => {}
            },
            Event::Moving { estimated_rows } => *lock(&self.progress) = Some(Progress::start(self.job, estimated_rows)),
            Event::Moved => *lock(&self.progress) = None,
            Event::TablesFound => *lock(&self.tables) = Some(Vec::new()),
            Event::TableImported { table, outcome, took } => self.note_table(table, outcome, took.as_secs_f64()),
            Event::Compared { source, target } => self.note_source_and_target(source, target),
            Event::Preview(preview) => print_lines(preview_lines(preview, self.spec))?,
            Event::Explained(lines) => print_lines(lines)?,
        }
        Ok(())
    }

    fn result_sink(&self, schema: SchemaRef, zone: &TimeZone) -> Result<Box<dyn Sink + '_>> {
        Ok(Box::new(Printer::new(schema, zone)))
    }
}

impl Narrator<'_> {
    fn import(&self) -> Option<&Import> {
        match self.spec {
            Spec::Import(import) => Some(import),
            Spec::ImportAllTables(all) => Some(&all.each),
            _ => None,
        }
    }

    fn note_source_and_target(&self, source: &str, target: &str) {
        self.report.note("source", || source.into());
        self.report.note("target", || target.into());
    }

    fn note_table(&self, table: &str, Outcome { rows, bytes, target, checkpoint, .. }: &Outcome, seconds: f64) {
        self.note_hive();
        log::info!(target: IMPORT_JOB, "Retrieved {rows} records.");
        log::info!("Table {table}: {rows} rows, {bytes} bytes, to {target} in {seconds:.2} s.");
        let last_value = checkpoint.as_ref().map(|checkpoint| &checkpoint.last_value);
        let entry = json!({"table": table, "target": target, "rows": rows, "bytes": bytes, "seconds": seconds, "last_value": last_value});
        lock(&self.tables).get_or_insert_default().push(entry);
    }

    fn note_hive(&self) {
        if self.import().and_then(|import| import.target.options.hive.as_ref()).is_some_and(|hive| !hive.is_hcatalog) {
            log::info!(target: HIVE_IMPORT, "Loading uploaded data into Hive");
            log::info!(target: HIVE_IMPORT, "Hive import complete.");
        }
    }

    fn conclude(&self, outcome: &Outcome, watch: &Watch) -> Result<()> {
        let (Outcome { rows, source, target, tables, columns, .. }, job) = (outcome, self.job);
        if let Spec::Export(_) = self.spec {
            self.note_source_and_target(source, target);
        }
        if self.spec.options().dry_run {
            return Ok(());
        } else if !target.is_empty() {
            self.report.note("target", || json!(target));
        }
        match self.spec {
            Spec::Import(import) => {
                self.note_hive();
                watch.summarize(job, IMPORT_JOB, "Retrieved", &format!("Imported {rows} rows to {target}"));
                if let Some((asked, checkpoint)) = import.incremental.as_ref().zip(outcome.checkpoint.as_ref()) {
                    self.conclude_increment(asked, checkpoint, target)?;
                }
            }
            Spec::ImportAllTables(_) => watch.conclude(job, &format!("Imported {tables} tables with {rows} rows")),
            Spec::Export(_) => {
                watch.summarize(job, EXPORT_JOB, "Exported", &format!("Exported {rows} rows from {source} to {target}"))
            }
            Spec::Sql(sql) if sql.target.is_none() => log_tallies(job),
            Spec::Sql(_) => watch.summarize(job, IMPORT_JOB, "Retrieved", &format!("Wrote {rows} rows to {target}")),
            Spec::Merge(_) => {
                watch.summarize(job, "tool.MergeTool", "Merged", &format!("Merged {rows} rows into {target}"))
            }
            Spec::Verify(_) | Spec::Compare(_) => watch
                .conclude(job, &format!("Found the same {rows} rows of {columns} columns in {source} and {target}")),
            Spec::CreateHiveTable(_) => {
                match tables {
                    0 => log::info!("Nothing was changed, since {target} exists."),
                    _ => log::info!("Created {target}."),
                }
                log::info!(target: HIVE_IMPORT, "Hive import complete.");
            }
        }
        Ok(())
    }

    /// Schedulers read the next `--last-value` from these lines.
    fn conclude_increment(&self, asked: &IncrementSpec, checkpoint: &Checkpoint, target: &str) -> Result<()> {
        let (column, value) = (&asked.check_column, &checkpoint.last_value);
        self.report.note("mark", || json!({"check_column": column, "last_value": value}));
        log::info!(target: IMPORT_TOOL, "Upper bound value: {value}");
        if self.job.rows() == 0 {
            log::info!(target: IMPORT_TOOL, "No new rows detected since last import.");
        }
        if let Some(saved) = &self.invocation.saved {
            log::info!(target: IMPORT_TOOL, "Saving incremental import state to the metastore");
            saved.save_mark(checkpoint, target)?;
            log::info!(target: IMPORT_TOOL, "Updated data for job: {}", saved.name);
            return Ok(());
        }
        log::info!(target: IMPORT_TOOL, "Incremental import complete! The next one goes on from the stored mark, or from these:");
        log::info!(target: IMPORT_TOOL, " --incremental {}", asked.kind);
        log::info!(target: IMPORT_TOOL, "  --check-column {column}");
        log::info!(target: IMPORT_TOOL, "  --last-value {value}");
        Ok(())
    }
}
