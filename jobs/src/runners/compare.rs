//! Comparing two sets of rows by their checksums, and two directories in that way.

use std::sync::Arc;

use arrow_schema::Schema;
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, Setting, Source, drain};
use ladle_lake::files::{Dataset, Description, Wanted, columns_beyond, require_no_more};
use ladle_storage::Location;
use ladle_values::convert::require_column;
use ladle_values::foreign_types::require_readable;
use ladle_values::time_zone;

use super::merge::{numbered, texts};
use super::{refuse_any, trimmed};
use crate::checks::{Checks, Checksums};
use crate::context::Context;
use crate::events::{Event, Outcome};
use crate::spec::Compare;

pub(super) struct Side {
    pub name: String,
    pub rows: Box<dyn Source>,
}

/// Fails unless both have the same rows. A difference is located by the `key` column, if they have it. With
/// `are_files`, any text may be a TIME, since files do not say which is one.
pub(super) fn compare_sides(
    [first, second]: [Side; 2],
    key: Option<&str>,
    zone: &TimeZone,
    are_files: bool,
    checks: &Checks,
    context: Context<'_>,
) -> Result<Outcome> {
    let (schema, options, job) = (first.rows.schema(), context.spec.options(), context.job);
    refuse_any(
        &[("dry_run", options.dry_run)],
        "cannot be followed, since a comparison changes nothing and has no plan",
    )?;
    let key = key.and_then(|name| require_column(schema.fields().iter().map(|field| field.name().as_str()), name).ok());
    let mut sums = Checksums::new(schema.clone(), key.map(|column| vec![column]), zone);
    sums.has_unmarked_times = are_files;
    let others = sums.empty_twin();
    drain(second.rows, options.num_mappers, job, |batch| others.add(batch, None))?;
    drain(checks.throttled(first.rows), options.num_mappers, job, |batch| sums.add(batch, None))?;
    job.add_rows(sums.rows() as usize);
    context.notify(Event::Compared { source: &first.name, target: &second.name })?;
    sums.require_same(&others, [&first.name, &second.name], &[])?;
    checks.require_rows(sums.rows())?;
    Ok(Outcome { source: first.name, target: second.name, columns: schema.fields().len(), ..Outcome::default() })
}

/// The directories are compared in the truest types that either has. Text alone is compared as it is spelled.
pub(super) fn run(spec: &Compare, context: Context<'_>) -> Result<Outcome> {
    let ([first, second], text) = (spec.directories.each_ref().map(|path| context.site.locate(path)), &spec.text);
    let places = [first?, second?];
    let described =
        places.iter().filter_map(|place| Description::of(place, text).transpose()).collect::<Result<Vec<_>>>()?;
    let listed = spec.columns.as_deref().map(trimmed);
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
    let fields = match best {
        None => texts(listed.unwrap_or(vec!["1".into()])),
        Some(best) => {
            let named = listed.filter(|_| picked.is_none()).map(|mut names| {
                names.retain(|name| best.partition_keys.iter().all(|key| !key.eq_ignore_ascii_case(name)));
                names
            });
            if let Some(names) = named.as_ref().filter(|names| names.len() != best.field_count) {
                let counts = format!(
                    "{} has {} name(s), and the text {} field(s)",
                    Setting("columns"),
                    names.len(),
                    best.field_count
                );
                return Err(Error::usage(counts));
            }
            [
                named.map(texts).or(best.columns).unwrap_or_else(|| numbered(best.field_count)),
                texts(best.partition_keys),
            ]
            .concat()
        }
    };
    let (schema, zone) =
        (Arc::new(Schema::new(fields)), spec.time_zone.as_deref().map(time_zone).transpose()?.unwrap_or(TimeZone::UTC));
    let (mut wanted, names) = (Wanted::all(&schema, &zone), schema.fields().iter().map(|field| field.name().as_str()));
    spec.split_by.iter().try_for_each(|name| require_column(names.clone(), name).map(drop))?;
    if let Some(picked) = picked {
        let kept = picked.iter().map(|name| require_column(names.clone(), name)).collect::<Result<Vec<_>>>()?;
        wanted.columns.iter_mut().enumerate().for_each(|(index, (_, is_kept))| *is_kept = kept.contains(&index));
    }
    let [first, second] = places.map(|place| {
        let rows = Box::new(Dataset::list(&place, text.clone())?.source(wanted.clone()));
        Ok::<_, Error>(Side { name: place.to_string(), rows })
    });
    let checks = Checks::new(&spec.options, None, context)?;
    compare_sides([first?, second?], spec.split_by.as_deref(), &zone, true, &checks, context)
}

/// Fails unless both directories have the same columns, as far as their files tell.
fn require_same_columns(places: &[Location; 2], sides: [&Description; 2]) -> Result<()> {
    let named = |side: &Description| {
        let keys = texts(side.partition_keys.clone());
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
            require_no_more(&others[wider], &places[wider], &places[1 - wider])?;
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
