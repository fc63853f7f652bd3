//! `verify`: what a target holds against its source, or one directory against another.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_connectors::database::ReadOptions;
use ladle_connectors::files::{Dataset, Description, FileFormat, TextInput, Wanted};
use ladle_connectors::hive::Creation;
use ladle_connectors::nightly::Checksums;
use ladle_connectors::values::Spelling;
use ladle_connectors::values::convert::require_column;
use ladle_engine::{Error, Job, Result, Source, Stepped, drain};
use serde_json::json;

use super::deliver::cleaned;
use super::destination::{Contents, Destination};
use super::import::Importer;
use super::query::{self, Tables};
use super::{directory, reading};
use crate::arguments::{Import, Verify};
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{Report, Watch};

struct Side {
    name: String,
    rows: Box<dyn Source>,
}

pub fn verify(arguments: &Verify, settings: &Settings) -> Result<()> {
    let (flags, job, watch) = (&arguments.import, cancellable_job()?, Watch::start());
    Report::around(flags.operation.report.as_ref(), "verify", &job, |report| {
        let (sides, zone) = match &arguments.against {
            Some(other) => directories(flags, other, settings)?,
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
        Destination::Directory(files) => files.plan_reading(source.schema(), engine.zone.clone())?,
        other => other.target().plan(source.schema(), &mut || Ok(engine.zone.clone()))?,
    };
    source = cleaned(source, &flags.output);
    for step in [planned.as_stored(), importer.checks.throttle].into_iter().flatten() {
        source = Stepped::new(source, step);
    }
    let target = Side { name: destination.target().to_string(), rows: planned.read()? };
    Ok(([Side { name: "the source".into(), rows: source }, target], engine.zone))
}

/// They are compared in the truest types that either has. Text alone is compared as it is spelled.
fn directories(flags: &Import, other: &str, settings: &Settings) -> Result<([Side; 2], TimeZone)> {
    let places = [settings.locate(flags.output.target_dir.as_deref().unwrap_or_default())?, settings.locate(other)?];
    let contents = Contents { spelling: reading::spelling(flags), ..Contents::default() };
    let text = match directory::files(places[0].clone(), &flags.output, &flags.text, &contents, settings)?.format {
        FileFormat::Text(format) => TextInput::of(&format),
        _ => TextInput::default(),
    };
    let described =
        places.iter().filter_map(|place| Description::of(place, &text).transpose()).collect::<Result<Vec<_>>>()?;
    let width = |described: &Description| described.field_count + described.partition_keys.len();
    if let [first, second] = &described[..]
        && width(first) != width(second)
    {
        return Err(Error::data(format!(
            "{} has {} columns, and {} has {}",
            places[0],
            width(first),
            places[1],
            width(second)
        )));
    }
    let best = described
        .into_iter()
        .min_by_key(|own| (own.format.is_none(), own.has_sqoop_types, own.columns.is_none(), own.partition_keys.len()));
    let texts =
        |names: Vec<String>| names.into_iter().map(|name| Field::new(name, DataType::Utf8, true)).collect::<Vec<_>>();
    let fields = best.map_or_else(
        || texts(vec!["1".into()]),
        |best| {
            let named = flags
                .columns
                .as_deref()
                .map(super::trimmed)
                .filter(|names| best.format.is_none() && names.len() == best.field_count);
            let numbered = || texts((1..=best.field_count).map(|number| format!("#{number}")).collect());
            [named.map(texts).or(best.columns).unwrap_or_else(numbered), texts(best.partition_keys)].concat()
        },
    );
    let (schema, zone) = (Arc::new(Schema::new(fields)), flags.time_zone.clone().unwrap_or(TimeZone::UTC));
    let [first, second] = places.map(|place| {
        let rows = Box::new(Dataset::list(&place, text.clone())?.source(Wanted::all(&schema, &zone)));
        Ok::<_, Error>(Side { name: place.to_string(), rows })
    });
    Ok(([first?, second?], zone))
}
