//! `verify`: what a target holds against its source, or one directory against another.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Source, Stepped, drain};
use ladle_databases::database::ReadOptions;
use ladle_jobs::nightly::{Checksums, require_rows};
use ladle_lake::files::{Dataset, Description, FileFormat, TextInput, Wanted, columns_beyond};
use ladle_lake::hive::Creation;
use ladle_storage::Location;
use ladle_values::Spelling;
use ladle_values::convert::require_column;
use ladle_values::foreign_types::require_readable;
use serde_json::json;

use super::deliver::cleaned;
use super::destination::{Contents, Destination};
use super::import::{Importer, is_typed};
use super::query::{self, Tables};
use super::{directory, reading};
use crate::arguments::{Import, Verify};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{Report, Watch};

/// The flags that pick or change a database's rows, or name another target.
const NOT_FOR_DIRECTORIES: [&str; 9] = [
    "--where",
    "--boundary-query",
    "--transform",
    "--map-column-java",
    "--shard-column",
    "--incremental",
    "--hive-import",
    "--hcatalog-table",
    "--hbase-table",
];

struct Side {
    name: String,
    rows: Box<dyn Source>,
}

pub fn verify(arguments: &Verify, settings: &Settings) -> Result<()> {
    let (flags, job, watch) = (&arguments.import, cancellable_job()?, Watch::start());
    Report::around(flags.operation.report.as_ref(), "verify", &job, |report| {
        if is_typed("--dry-run", settings) || is_typed("--explain", settings) {
            return Err(Error::usage(
                "verify changes nothing and has no plan to show; leave out --dry-run and --explain",
            ));
        }
        if is_typed("--cluster", settings) {
            return Err(Error::usage("verify reads both sides on this machine; leave out --cluster"));
        }
        let (sides, zone) = match &arguments.against {
            Some(other) => directories(flags, other, settings, &job)?,
            None => source_and_target(flags, settings, &job)?,
        };
        let (schema, [first, second]) = (sides[0].rows.schema(), sides);
        let names = schema.fields().iter().map(|field| field.name().as_str());
        let key = flags.split_by.as_ref().and_then(|name| require_column(names, name).ok());
        let mut sums = Checksums::new(schema.clone(), key.map(|column| vec![column]), &zone);
        sums.has_unmarked_times = arguments.against.is_some();
        let others = sums.empty_twin();
        drain(second.rows, flags.num_mappers, &job, |batch| others.add(batch, None))?;
        drain(first.rows, flags.num_mappers, &job, |batch| sums.add(batch, None))?;
        job.add_rows(sums.rows() as usize);
        report.note("source", || json!(first.name));
        report.note("target", || json!(second.name));
        sums.require_same(&others, [&first.name, &second.name], &[])?;
        require_rows(sums.rows(), flags.operation.min_rows)?;
        watch.conclude(
            &job,
            &format!(
                "Found the same {} rows of {} columns in {} and {}",
                sums.rows(),
                schema.fields().len(),
                first.name,
                second.name
            ),
        );
        Ok(())
    })
}

fn source_and_target(flags: &Import, settings: &Settings, job: &Job) -> Result<([Side; 2], TimeZone)> {
    let mut importer = Importer::new(flags, settings, job)?;
    // Values are compared, not their spellings; only mysqldump's keep more than their types do.
    importer.read = ReadOptions {
        spelling: importer.read.spelling.filter(|spelling| *spelling == Spelling::MySql),
        ..importer.read
    };
    let (selection, mut destination) = importer.ends(flags.table.as_ref(), job)?;
    let engine =
        query::settings(&flags.engine, flags.num_mappers, importer.read.time_zone.clone(), Some(&importer.database))?;
    let mut source: Box<dyn Source> = match &flags.transform {
        Some(sql) => {
            let tables = Tables::in_flight(flags.table.as_ref(), importer.table(selection, None, job)?);
            ladle_sql::Query::plan(sql, &tables, &engine)?.source()?
        }
        None => importer.database.source(&selection, &importer.read, job)?,
    };
    match &mut destination {
        Destination::Hive(table) => {
            (table.creation, table.is_hcatalog, table.adds_columns) = (Creation::Never, true, false)
        }
        Destination::HBase(table) => table.creates = false,
        Destination::Directory(_) => {}
    }
    let planned = match &destination {
        Destination::Directory(files) => {
            if flags.columns.is_none() {
                require_no_others(&files.directory, &source.schema())?;
            }
            files.plan_reading(source.schema(), engine.zone.clone())?
        }
        other => other.target().plan(source.schema(), &mut || Ok(engine.zone.clone()))?,
    };
    source = cleaned(source, &flags.output);
    for step in [planned.as_stored(), importer.checks.throttle].into_iter().flatten() {
        source = Stepped::new(source, step);
    }
    let target = Side { name: destination.target().to_string(), rows: planned.read()? };
    Ok(([Side { name: "the source".into(), rows: source }, target], engine.zone))
}

/// Fails if any file has a column beyond the source's.
fn require_no_others(directory: &Location, source: &Schema) -> Result<()> {
    let stated = Dataset::list(directory, TextInput::default())?.stated_columns()?.unwrap_or_default();
    stated.iter().try_for_each(require_readable)?;
    require_none(columns_beyond(&stated, source), directory, &"the source")
}

fn require_none(others: Vec<Field>, own: &Location, side: &dyn std::fmt::Display) -> Result<()> {
    others.first().map_or(Ok(()), |other| {
        Err(Error::data(format!(
            "{own} and {side} differ: only the first has the column {}; --columns names those to compare",
            other.name()
        )))
    })
}

/// Fails unless both directories have the same columns, as far as their files tell.
fn require_same_columns(places: &[Location; 2], sides: [&Description; 2]) -> Result<()> {
    let named = |side: &Description| {
        let keys = side.partition_keys.iter().map(|name| Field::new(name, DataType::Utf8, true));
        side.columns.iter().flatten().cloned().chain(keys).collect::<Vec<_>>()
    };
    sides.iter().flat_map(|side| side.columns.iter().flatten()).try_for_each(require_readable)?;
    let widths = sides.map(|side| side.field_count + side.partition_keys.len());
    if sides.iter().all(|side| side.states_columns) {
        let [first, second] = sides.map(named);
        let others =
            [(&first, &second), (&second, &first)].map(|(own, other)| columns_beyond(own, &Schema::new(other.clone())));
        // Names that Sqoop has changed are found only from the side that has the true ones.
        if widths[0] != widths[1] || others.iter().all(|others| !others.is_empty()) {
            let wider = usize::from(widths[1] > widths[0]);
            require_none(others[wider].clone(), &places[wider], &places[1 - wider])?;
        }
    }
    if widths[0] != widths[1] {
        return Err(Error::data(format!(
            "{} has {} columns, and {} has {}",
            places[0], widths[0], places[1], widths[1]
        )));
    }
    Ok(())
}

/// They are compared in the truest types that either has. Text alone is compared as it is spelled.
fn directories(flags: &Import, other: &str, settings: &Settings, job: &Job) -> Result<([Side; 2], TimeZone)> {
    if let Some(flag) = NOT_FOR_DIRECTORIES.into_iter().find(|flag| is_typed(flag, settings)) {
        return Err(Error::usage(format!("--against compares two whole directories, so {flag} cannot be followed")));
    }
    let places = [settings.locate(flags.output.target_dir.as_deref().unwrap_or_default())?, settings.locate(other)?];
    let contents = Contents { spelling: reading::spelling(flags), ..Contents::default() };
    let text = match directory::files(places[0].clone(), &flags.output, &flags.text, &contents, settings)?.format {
        FileFormat::Text(format) => TextInput::of(&format),
        _ => TextInput::default(),
    };
    let described =
        places.iter().filter_map(|place| Description::of(place, &text).transpose()).collect::<Result<Vec<_>>>()?;
    let listed = flags.columns.as_deref().map(super::trimmed);
    // Where files name their columns, the list picks some. Else it names the fields of text.
    let picked = listed.clone().filter(|_| described.iter().any(|own| own.states_columns));
    if let [first, second] = &described[..]
        && !(picked.is_some() && first.states_columns && second.states_columns)
    {
        require_same_columns(&places, [first, second])?;
    }
    let best = described.into_iter().min_by_key(|own| {
        (
            own.format.is_none(),
            !own.states_columns,
            own.has_sqoop_types,
            own.columns.is_none(),
            own.partition_keys.len(),
        )
    });
    let texts =
        |names: Vec<String>| names.into_iter().map(|name| Field::new(name, DataType::Utf8, true)).collect::<Vec<_>>();
    let fields = match best {
        None => texts(listed.unwrap_or(vec!["1".into()])),
        Some(best) => {
            let named = listed.filter(|_| picked.is_none()).map(|mut names| {
                names.retain(|name| best.partition_keys.iter().all(|key| !key.eq_ignore_ascii_case(name)));
                names
            });
            if let Some(names) = named.as_ref().filter(|names| names.len() != best.field_count) {
                let counts =
                    format!("--columns has {} name(s), and the text {} field(s)", names.len(), best.field_count);
                return Err(Error::usage(counts));
            }
            let numbered = || texts((1..=best.field_count).map(|number| format!("#{number}")).collect());
            [named.map(texts).or(best.columns).unwrap_or_else(numbered), texts(best.partition_keys)].concat()
        }
    };
    let (schema, zone) = (Arc::new(Schema::new(fields)), flags.time_zone.clone().unwrap_or(TimeZone::UTC));
    let (mut wanted, names) = (Wanted::all(&schema, &zone), schema.fields().iter().map(|field| field.name().as_str()));
    flags.split_by.iter().try_for_each(|name| require_column(names.clone(), name).map(drop))?;
    if let Some(picked) = picked {
        let kept = picked.iter().map(|name| require_column(names.clone(), name)).collect::<Result<Vec<_>>>()?;
        wanted.columns.iter_mut().enumerate().for_each(|(index, (_, is_kept))| *is_kept = kept.contains(&index));
    }
    let mut throttle = flags.operation.checks(job)?.throttle;
    let [first, second] = places.map(|place| {
        let mut rows: Box<dyn Source> = Box::new(Dataset::list(&place, text.clone())?.source(wanted.clone()));
        if let Some(throttle) = throttle.take() {
            rows = Stepped::new(rows, throttle);
        }
        Ok::<_, Error>(Side { name: place.to_string(), rows })
    });
    Ok(([first?, second?], zone))
}
