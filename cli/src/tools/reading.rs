//! The flags of an import, as what to read and how.

use ladle_core::{Error, Result};
use ladle_databases::database::{ReadOptions, Rows, Selection};
use ladle_values::Spelling;

use crate::arguments::{Import, Reader};
use crate::settings::Settings;

/// mysqldump's options that change nothing about the rows.
const HARMLESS_DUMP_OPTIONS: [&str; 12] = [
    "default-character-set",
    "lock-tables",
    "skip-lock-tables",
    "single-transaction",
    "quick",
    "compress",
    "C",
    "opt",
    "max-allowed-packet",
    "set-gtid-purged",
    "column-statistics",
    "no-tablespaces",
];

/// `table` stands in for `--table`.
pub fn selection(arguments: &Import, table: Option<&String>) -> Result<Selection> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let columns = arguments.columns.as_deref().map(super::trimmed);
    let rows = match (given(&table.cloned()), given(&arguments.query)) {
        (Some(name), _) => Rows::Table { name, columns, filter: given(&arguments.filter) },
        (None, Some(query)) => {
            if columns.is_some() || arguments.filter.is_some() {
                log::warn!("As in Sqoop, --where and --columns do not apply to --query. Write them into the query.");
            }
            Rows::Query(query)
        }
        (None, None) => return Err(Error::usage("--table or --query is missing or empty; is a shell variable unset?")),
    };
    Ok(Selection {
        rows,
        split_by: given(&arguments.split_by),
        boundary_query: given(&arguments.boundary_query),
        condition: None,
        limit: None,
    })
}

fn is_plain_text(arguments: &Import) -> bool {
    arguments.output.is_text() && !arguments.output.is_hive()
}

/// Sqoop runs mysqldump only for a whole table as text, and otherwise spells values as without `--direct`.
pub fn spelling(arguments: &Import) -> Spelling {
    let is_dump = arguments.direct
        && !arguments.connection.is_postgres()
        && arguments.query.is_none()
        && arguments.columns.is_none()
        && is_plain_text(arguments)
        && arguments.output.hbase.layout.hbase_table.is_none();
    if is_dump { Spelling::MySql } else { Spelling::Java }
}

pub fn read_options(arguments: &Import, settings: &Settings) -> Result<ReadOptions> {
    let dump_spelling = spelling(arguments) == Spelling::MySql;
    let mut dumps_in_utc = dump_spelling;
    for extra in settings.extras.iter().filter(|extra| dump_spelling && extra.starts_with('-')) {
        let name = extra.split('=').next().unwrap_or_default().trim_start_matches('-').replace('_', "-");
        match name.as_str() {
            "skip-tz-utc" => dumps_in_utc = false,
            name if HARMLESS_DUMP_OPTIONS.contains(&name) => {}
            name => {
                let shown = if extra.starts_with("--") { name } else { &name[..name.ceil_char_boundary(1)] };
                return Err(Error::usage(format!(
                    "the mysqldump option {shown} after -- is not supported, since ladle runs no mysqldump"
                )));
            }
        }
    }
    Ok(ReadOptions {
        through_connectorx: arguments.reader == Reader::Connectorx,
        consistency: arguments.snapshot.consistency(&arguments.connection),
        mappings: arguments.map_column_java.clone(),
        spelling: is_plain_text(arguments).then(|| spelling(arguments)),
        snapshot: None,
        time_zone: arguments.time_zone.clone().or(dumps_in_utc.then_some(jiff::tz::TimeZone::UTC)),
    })
}
