//! An export: files or a lake's table into a database table.

use ladle_core::{Error, FixedColumns, Result, Target, Upsert, Volume};
use ladle_databases::database::Database;
use ladle_lake::files::{Dataset, Wanted};

use super::trimmed;
use crate::checks::Checks;
use crate::context::Context;
use crate::endpoints::{Incoming, OpenedSource, SourceReading, connect, open_source, open_target};
use crate::events::Outcome;
use crate::spec::{DatabaseSpec, Export, TargetSpec};
use crate::transfer::{Delivery, Input, QueryInput, RepeatedInput, Tables, Transfer, query_options};

pub(super) fn run(spec: &Export, context: Context<'_>) -> Result<Outcome> {
    let not_a_table = || Error::usage("an export's target is a database's table; SQL writes to any other");
    let table = spec.target.options.table.as_ref().ok_or_else(not_a_table)?;
    let database = connect(&DatabaseSpec { url: spec.target.url.clone(), login: table.login.clone() }, context)?;
    let checks = Checks::new(&spec.options, spec.rejects.as_ref(), context)?;
    let needs_sql = spec.transform.is_some() || spec.source.source_schema.is_some();
    let (mut read, chosen_zone) = (spec.reading.for_driver()?, spec.reading.zone()?);
    if needs_sql {
        read.time_zone = Some(query_options(&spec.options, chosen_zone.clone(), Some(&database))?.zone);
    }
    let reading = SourceReading { is_export: true, is_typed_by_target: !needs_sql, ..SourceReading::new(read) };
    let (source, opened) = open_source(&spec.source, &table.name, &reading, context)?;
    let zone = match (&chosen_zone, &opened) {
        (None, OpenedSource::Files(dataset, _)) => dataset.marked_zone()?,
        (chosen, _) => chosen.clone(),
    };
    let incoming = Incoming { mappings: &spec.reading.map_column_java, zone: zone.clone(), ..Incoming::default() };
    let (mut target, parts) = (open_target(&spec.target, &incoming, context)?, spec.options.num_mappers);
    let input: Box<dyn Input> = match opened {
        OpenedSource::Files(dataset, _) if !needs_sql => Box::new(files(dataset, columns_of(target.as_mut())?, parts)?),
        OpenedSource::Untyped(decode) => {
            let columns = columns_of(target.as_mut())?;
            let zone = columns.zone.clone();
            Box::new(RepeatedInput::new(decode(columns)?, zone, Volume::in_parts(parts)))
        }
        other => Box::new(through_sql(spec, &table.name, other, zone, &database)?),
    };
    let transfer = Transfer::new(input, target, Delivery::new(&spec.target, &checks));
    let outcome = Transfer { upsert: upsert(&spec.target), table: Some(&table.name), ..transfer }.run(context)?;
    Ok(Outcome { source, ..outcome })
}

/// For rows of which no key is known.
pub(super) fn upsert(target: &TargetSpec) -> Option<Upsert> {
    let key = trimmed(&target.write.merge_key);
    (!key.is_empty()).then(|| Upsert { key, ..Upsert::default() })
}

fn columns_of(target: &mut dyn Target) -> Result<FixedColumns> {
    target.fixed_columns()?.ok_or_else(|| Error::internal("a table does not tell its columns"))
}

/// The files, read as the table's columns.
fn files(dataset: Dataset, table: FixedColumns, parts: usize) -> Result<RepeatedInput> {
    let FixedColumns { columns, is_listed, invisible, zone, .. } = table;
    let mut wanted = Wanted { columns, has_all: false, is_listed, zone, keeps_origin: true };
    if !is_listed {
        // The server fills the invisible columns that the files do not hold.
        let lacking = dataset.lacking(&wanted, &invisible)?;
        wanted.columns.retain(|(field, _)| !lacking.contains(field.name()));
    }
    dataset.require_columns(&wanted)?;
    let (bytes, identity) = (dataset.plain_bytes()?, Some(dataset.identity()));
    let volume = Volume { bytes, identity, ..Volume::in_parts(dataset.useful_parts(parts)?) };
    Ok(RepeatedInput::of_files(dataset, wanted, volume))
}

fn through_sql(
    spec: &Export,
    table: &str,
    source: OpenedSource,
    zone: Option<jiff::tz::TimeZone>,
    database: &Database,
) -> Result<QueryInput> {
    let options = query_options(&spec.options, zone, Some(database))?;
    let tables = Tables::in_flight(Some(table), source.into_table(&options.zone)?);
    QueryInput::plan(
        spec.transform.as_deref().unwrap_or("SELECT * FROM source"),
        &tables,
        options,
        spec.reading.consistency,
    )
}
