//! Starting an incremental import from its flags and its target, and telling where it ended.

use std::sync::Arc;
use std::time::Duration;

use ladle_core::{Error, Job, Result};
use ladle_databases::database::{
    Condition, DatabaseSource, Definitions, ParsedQuery, Product, ReadOptions, ResultKey, Rows, Selection,
};
use ladle_jobs::nightly::{Increment, IncrementKind, Incremental, last_value_of, stored_for};
use ladle_storage::IfExists;
use ladle_values::convert::find_column;
use serde_json::{Value, json};

use super::destination::Destination;
use super::import::Importer;
use crate::arguments::{Import, IncrementalMode};
use crate::settings::Settings;
use crate::terminal::Report;

const LOGGER: &str = "tool.ImportTool";
const DEFAULT_WINDOW: Duration = Duration::from_secs(600);

/// SQL takes values in their own types.
pub fn read_options(importer: &Importer<'_>) -> ReadOptions {
    ReadOptions {
        spelling: importer.read.spelling.filter(|_| importer.arguments.transform.is_none()),
        ..importer.read.clone()
    }
}

pub fn bare_name(column: &str) -> &str {
    column.rsplit('.').next().unwrap_or(column).trim().trim_matches(['`', '"'])
}

/// The mark would pass the rows that a limit leaves out.
fn require_no_limit(importer: &Importer<'_>, rows: &Rows, column: &str) -> Result<()> {
    let own = match rows {
        Rows::Query(query) => Some(("--query", query.clone())),
        Rows::Table { filter, .. } => filter.as_ref().map(|filter| ("--where", format!("SELECT 1 WHERE ({filter}\n)"))),
    };
    let own = own.map(|(flag, sql)| (flag, ParsedQuery::new(&sql, importer.database.product())));
    let transform =
        importer.arguments.transform.iter().map(|sql| ("--transform", ParsedQuery::new(sql, Product::MySql)));
    match own.into_iter().chain(transform).find_map(|(flag, query)| Some((flag, query.row_limit(column)?))) {
        Some((flag, clause)) => Err(Error::usage(format!(
            "with {clause} in {flag}, the mark would pass rows that are not imported, or never reach them; leave out \
             every such LIMIT, FETCH and OFFSET"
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

/// Narrows the selection to the rows that may be new. Returns also how many columns were added to it for that.
pub fn begin(
    importer: &Importer<'_>,
    selection: &mut Selection,
    destination: &mut Destination,
    job: &Job,
) -> Result<Option<(Arc<Increment>, usize)>> {
    let (Importer { arguments, database, settings, .. }, flags) = (importer, &importer.arguments.increments);
    let (Some(mode), Some(column)) = (flags.incremental, &flags.check_column) else {
        if flags.last_value.is_some() {
            log::warn!("As in Sqoop, --last-value does nothing without --incremental.");
        }
        return Ok(None);
    };
    let column = bare_name(column);
    require_no_limit(importer, &selection.rows, column)?;
    let (overwrites, mut converges) = (arguments.output.hive.hive_overwrite, !flags.merge_key.is_empty());
    match destination {
        Destination::HBase(table) => (table.is_incremental, converges) = (true, true),
        Destination::Hive(table) => table.files.is_incremental = true,
        Destination::Directory(files) => {
            files.is_incremental = true;
            files.if_exists = if files.if_exists == IfExists::Fail { IfExists::Append } else { files.if_exists };
        }
    }
    let read_stored = |name: &str| match arguments.only_shows() {
        true => destination.target().foreseen(name),
        false => destination.target().stored(name),
    };
    let (stored, names) = stored_for(&read_stored, database, &selection.rows, column, job)?;
    let mut extra_columns = usize::from(selection.include(column));
    let asked = Incremental {
        kind: if mode == IncrementalMode::Append { IncrementKind::Append } else { IncrementKind::LastModified },
        column: column.into(),
        last_value: flags.last_value.clone(),
        window: flags.late_window.unwrap_or(DEFAULT_WINDOW),
        open_for: database.oldest_open_transaction(job)?.unwrap_or_default(),
        // A target that has rows and has lost the job's mark was loaded anew, and holds who knows what.
        remembered: settings.saved.as_ref().and_then(|saved| {
            let is_reloaded = stored.has_data && saved.marked_target == Some(destination.target().to_string());
            saved.mark.clone().filter(|_| converges || !is_reloaded)
        }),
        nearby: match (&flags.last_value, &stored.mark) {
            (Some(_), None) if !stored.has_data => {
                names.iter().flat_map(|name| destination.target().marks_nearby(name)).collect()
            }
            _ => Vec::new(),
        },
        converges,
        source: names[0].clone(),
    };
    // A merge replaces the rows that come again.
    let definitions = (!converges).then(|| Definitions::find(database, &selection.rows, job));
    let mut source = database.source(selection, &read_options(importer), job)?;
    // Rows are known again by their key, so that is read too, where the account may.
    let mut keyed = selection.clone();
    let added = source.key().iter().filter(|name| keyed.include(name)).count();
    if added > 0 && mode == IncrementalMode::Append {
        drop(source);
        source = match database.source(&keyed, &read_options(importer), job) {
            Ok(source) => {
                (*selection, extra_columns) = (keyed, extra_columns + added);
                source
            }
            Err(_) => database.source(selection, &read_options(importer), job)?,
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
    let replaces = match destination {
        Destination::Hive(_) => overwrites || arguments.output.hive.drop_and_create_hcatalog_table,
        _ => overwrites && !arguments.output.partition_by.is_empty(),
    };
    let why = match (increment.is_first(), replaces) {
        _ if !stored.has_data => None,
        (true, false) => {
            Some("but no mark for this table, condition and check column; say with --last-value where they end")
        }
        (false, true) => Some(
            "which overwriting would replace by the new ones alone; leave that flag out, or pick the rows with --where",
        ),
        (false, false) if mode == IncrementalMode::LastModified && !converges && !arguments.output.append => {
            Some("so --incremental lastmodified needs --merge-key, or --append to keep every version of a row")
        }
        _ => None,
    };
    if let Some(why) = why {
        return Err(Error::usage(format!("{} has rows, {why}", destination.target())));
    }
    log::info!(target: LOGGER, "Incremental import based on column `{column}`");
    increment.lower_bound()?.inspect(|value| log::info!(target: LOGGER, "Lower bound value: {value}"));
    selection.condition = increment.condition(database)?.map(Condition::new);
    Ok(Some((Arc::new(increment), extra_columns)))
}

/// In Sqoop's words, which schedulers read the next `--last-value` from.
pub fn announce(
    mark: &Value,
    target: &str,
    arguments: &Import,
    settings: &Settings,
    report: &Report,
    job: &Job,
) -> Result<()> {
    let (flags, value) = (&arguments.increments, last_value_of(mark));
    let column = flags.check_column.as_deref().unwrap_or_default();
    report.note("mark", || json!({"check_column": column, "last_value": value}));
    log::info!(target: LOGGER, "Upper bound value: {value}");
    if job.rows() == 0 {
        log::info!(target: LOGGER, "No new rows detected since last import.");
    }
    if let Some(saved) = &settings.saved {
        log::info!(target: LOGGER, "Saving incremental import state to the metastore");
        saved.save_mark(mark, target)?;
        log::info!(target: LOGGER, "Updated data for job: {}", saved.name);
        return Ok(());
    }
    log::info!(target: LOGGER, "Incremental import complete! The next one goes on from the stored mark, or from these:");
    flags.incremental.inspect(|mode| log::info!(target: LOGGER, " --incremental {mode}"));
    log::info!(target: LOGGER, "  --check-column {column}");
    log::info!(target: LOGGER, "  --last-value {value}");
    Ok(())
}
