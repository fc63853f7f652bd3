//! Starting an incremental import from its spec and from what its target has stored.

use std::sync::Arc;
use std::time::Duration;

use ladle_core::{Error, IfExists, Result, Setting};
use ladle_databases::database::{Condition, DatabaseSource, Definitions, ParsedQuery, Product, ResultKey, Rows};
use ladle_values::convert::find_column;

use super::import::{Importer, Narrowing};
use crate::events::Event;
use crate::incremental::{Increment, Incremental, stored_for};
use crate::spec::IncrementKind;

const DEFAULT_WINDOW: Duration = Duration::from_secs(600);

pub fn bare_name(column: &str) -> &str {
    column.rsplit('.').next().unwrap_or(column).trim().trim_matches(['`', '"'])
}

/// The mark would pass the rows that a limit leaves out.
fn require_no_limit(importer: &Importer<'_>, column: &str) -> Result<()> {
    let own = match &importer.selection.rows {
        Rows::Query(query) => Some(("query", query.clone())),
        Rows::Table { filter, .. } => filter.as_ref().map(|filter| ("filter", format!("SELECT 1 WHERE ({filter}\n)"))),
    };
    let own = own.map(|(setting, sql)| (setting, ParsedQuery::new(&sql, importer.database.product())));
    let transform = importer.spec.transform.iter().map(|sql| ("transform", ParsedQuery::new(sql, Product::MySql)));
    match own.into_iter().chain(transform).find_map(|(setting, query)| Some((setting, query.row_limit(column)?))) {
        Some((setting, clause)) => Err(Error::usage(format!(
            "with {clause} in {}, the mark would pass rows that are not imported, or never reach them; leave out \
             every such LIMIT, FETCH and OFFSET",
            Setting(setting)
        ))),
        None => Ok(()),
    }
}

fn key_of_table(source: &dyn DatabaseSource) -> Option<ResultKey> {
    let schema = source.schema();
    let place = |name: &String| find_column(schema.fields().iter().map(|field| field.name().as_str()), name);
    let columns: Vec<usize> = source.key().iter().map(place).collect::<Option<_>>()?;
    Some(ResultKey { is_unique: !columns.is_empty(), columns })
}

/// Narrows the importer's selection to the rows that may be new.
pub fn begin(importer: &mut Importer<'_>) -> Result<Option<Narrowing>> {
    let Some(wanted) = &importer.spec.incremental else { return Ok(None) };
    let column = bare_name(&wanted.check_column);
    require_no_limit(importer, column)?;
    let Importer { spec, database, selection, read, target, context } = importer;
    let (job, converges) = (context.job, target.always_upserts() || !spec.target.write.merge_key.is_empty());
    let read_stored = |name: &str| if spec.options.dry_run { target.inspect(name) } else { target.recover(name) };
    let (stored, names) = stored_for(&read_stored, database, &selection.rows, column, job)?;
    let mut extra_columns = usize::from(selection.include(column));
    let asked = Incremental {
        kind: wanted.kind,
        column: column.into(),
        last_value: wanted.last_value.clone(),
        window: wanted.late_window.unwrap_or(DEFAULT_WINDOW),
        open_for: database.oldest_open_transaction(job)?.unwrap_or_default(),
        // A target that has rows and has lost the job's mark was loaded anew, and holds who knows what.
        remembered: wanted.remembered.clone().and_then(|remembered| {
            let is_reloaded = stored.has_data && remembered.target == Some(target.to_string());
            (converges || !is_reloaded).then_some(remembered.checkpoint)
        }),
        nearby: match (&wanted.last_value, &stored.checkpoint) {
            (Some(_), None) if !stored.has_data => {
                names.iter().flat_map(|name| target.checkpoints_nearby(name)).collect()
            }
            _ => Vec::new(),
        },
        converges,
        source: names[0].clone(),
    };
    // A merge replaces the rows that come again.
    let definitions = (!converges).then(|| Definitions::find(database, &selection.rows, job));
    let mut source = database.source(selection, read, job)?;
    // Rows are known again by their key, so that is read too, where the account may.
    let mut keyed = selection.clone();
    let added = source.key().iter().filter(|name| keyed.include(name)).count();
    if added > 0 && wanted.kind == IncrementKind::Append {
        drop(source);
        source = match database.source(&keyed, read, job) {
            Ok(source) => {
                (*selection, extra_columns) = (keyed, extra_columns + added);
                source
            }
            Err(_) => database.source(selection, read, job)?,
        };
    }
    let key = match &selection.rows {
        Rows::Table { .. } => key_of_table(source.as_ref()),
        Rows::Query(query) => {
            ParsedQuery::new(query, database.product()).key_beside(column, &source.schema(), database, job)
        }
    };
    // What has a key is no view.
    let is_plain = matches!(selection.rows, Rows::Table { .. }) && !source.key().is_empty();
    let volatile = definitions.filter(|_| !is_plain).map(|found| found.volatile(&source.schema())).unwrap_or_default();
    let increment = Increment::begin(asked, &stored, source.as_mut(), key.unwrap_or_default(), &volatile)?;
    let keeps_versions = spec.target.write.if_exists == Some(IfExists::Append);
    let why = match (increment.is_first(), target.replaces_rows()) {
        _ if !stored.has_data => None,
        (true, false) => Some(format!(
            "but no mark for this table, condition and check column; say with {} where they end",
            Setting("last_value")
        )),
        (false, true) => Some(format!(
            "which overwriting would replace by the new ones alone; do not overwrite, or pick the rows with {}",
            Setting("filter")
        )),
        (false, false) if wanted.kind == IncrementKind::LastModified && !converges && !keeps_versions => Some(format!(
            "so {} lastmodified needs {}, or {} to keep every version of a row",
            Setting("incremental"),
            Setting("merge_key"),
            Setting("IfExists::Append")
        )),
        _ => None,
    };
    if let Some(why) = why {
        return Err(Error::usage(format!("{target} has rows, {why}")));
    }
    context.notify(Event::Increment { column, lower_bound: increment.lower_bound()? })?;
    selection.condition = increment.condition(database)?.map(Condition::new);
    Ok(Some((Arc::new(increment), extra_columns)))
}
