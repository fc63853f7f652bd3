//! Starting an incremental import from its flags and its target, and telling where it ended.

use std::sync::Arc;

use ladle_connectors::database::{ReadOptions, Rows, Selection};
use ladle_connectors::nightly::{Increment, IncrementKind, Incremental, last_value_of};
use ladle_connectors::storage::IfExists;
use ladle_engine::{Error, Job, Result};
use serde_json::{Value, json};

use super::destination::Destination;
use super::import::Importer;
use crate::arguments::{Import, IncrementalMode};
use crate::settings::Settings;
use crate::terminal::Report;

const LOGGER: &str = "tool.ImportTool";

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

/// One inside parentheses belongs to a subquery.
fn ends_with_limit(sql: &str) -> bool {
    let outermost = sql.rsplit(')').next().unwrap_or(sql);
    outermost.split(|own: char| !own.is_alphanumeric() && own != '_').any(|word| word.eq_ignore_ascii_case("limit"))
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
    if arguments.transform.iter().chain(&arguments.query).any(|sql| ends_with_limit(sql)) {
        return Err(Error::usage("with LIMIT, the mark would pass rows that are not imported, or never reach them"));
    }
    let column = bare_name(column);
    let rows = match &selection.rows {
        Rows::Table { name, filter, .. } => format!("{name:?} {filter:?}"),
        Rows::Query(query) => format!("{query:?}"),
    };
    let source = ladle_connectors::digest(&format!("{database} {rows} {}", column.to_lowercase()))[..16].to_owned();
    let (overwrites, mut converges) = (arguments.output.hive.hive_overwrite, !flags.merge_key.is_empty());
    match destination {
        Destination::HBase(table) => (table.is_incremental, converges) = (true, true),
        Destination::Hive(table) => table.files.is_incremental = true,
        Destination::Directory(files) => {
            files.is_incremental = true;
            files.if_exists = if files.if_exists == IfExists::Fail { IfExists::Append } else { files.if_exists };
        }
    }
    let (stored, extra_columns) = (destination.target().stored(&source)?, usize::from(selection.include(column)));
    let asked = Incremental {
        kind: if mode == IncrementalMode::Append { IncrementKind::Append } else { IncrementKind::LastModified },
        column: column.into(),
        last_value: flags.last_value.clone(),
        window: flags.late_window,
        // A target that has rows and has lost the job's mark was loaded anew, and holds who knows what.
        remembered: settings.saved.as_ref().and_then(|saved| {
            let is_reloaded = stored.has_data && saved.marked_target == Some(destination.target().to_string());
            saved.mark.clone().filter(|_| converges || !is_reloaded)
        }),
        nearby: match (&flags.last_value, &stored.mark) {
            (Some(_), None) if !stored.has_data => destination.target().marks_nearby(&source),
            _ => Vec::new(),
        },
        converges,
        source,
    };
    let increment =
        Increment::begin(asked, &stored, database.source(selection, &read_options(importer), job)?.as_mut())?;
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
    selection.condition = increment.condition(database.dialect())?;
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
