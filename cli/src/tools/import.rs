//! `import`: a database source into a directory of files.

use ladle_connectors::database::{Database, DatabaseSource, ReadOptions, Rows, Selection};
use ladle_connectors::files::{FileFormat, FileTarget, PlannedTarget, Types};
use ladle_connectors::formats::text::TextFormat;
use ladle_connectors::formats::{Codec, Naming};
use ladle_connectors::storage::IfExists;
use ladle_connectors::values::Spelling;
use ladle_engine::{Error, Result};

use crate::arguments::{Import, Reader, TypeLayout};
use crate::grammar::literals;
use crate::settings::Settings;
use crate::signals::cancellable_job;
use crate::terminal::{self, print_lines};

const LOGGER: &str = "mapreduce.ImportJobBase";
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

pub fn import(arguments: &Import, settings: &Settings) -> Result<()> {
    super::announce();
    arguments.class.warn_of_jar();
    let (selection, read) = (selection(arguments)?, read_options(arguments, settings)?);
    let database = arguments.connection.database(settings)?;
    let target = target(arguments, settings, &database)?;
    let (directory, parts, job) = (target.directory.to_string(), arguments.num_mappers, cancellable_job()?);

    let watch = terminal::Watch::start();
    let outcome = database.source(&selection, &read, &job).and_then(|mut source| {
        let target = target.plan(source.schema(), || source.time_zone())?;
        if arguments.dry_run {
            return show_plan(source.as_mut(), &target, &directory, parts);
        }
        match &arguments.table {
            Some(table) => log::info!(target: LOGGER, "Beginning import of {table}"),
            None => log::info!(target: LOGGER, "Beginning query import."),
        }
        let Some(sink) = target.open(parts, &job)? else {
            log::info!("That run was this same append, so nothing is added to {directory} again.");
            return Ok(());
        };
        terminal::with_progress(&job, source.estimated_rows(), || ladle_engine::run(source, sink, parts, &job))?;
        watch.summarize(&job, LOGGER, "Retrieved", &format!("Imported {} rows to {directory}", job.rows()));
        Ok(())
    });
    outcome.map_err(|error| terminal::cause_of(error, &job))
}

fn selection(arguments: &Import) -> Result<Selection> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let columns = arguments.columns.as_deref().map(super::trimmed);
    let rows = match (given(&arguments.table), given(&arguments.query)) {
        (Some(name), _) => Rows::Table { name, columns, filter: given(&arguments.filter) },
        (None, Some(query)) => {
            if columns.is_some() || arguments.filter.is_some() {
                log::warn!("As in Sqoop, --where and --columns do not apply to --query. Write them into the query.");
            }
            Rows::Query(query)
        }
        (None, None) => return Err(Error::usage("--table or --query is empty; is a shell variable unset?")),
    };
    Ok(Selection { rows, split_by: given(&arguments.split_by), boundary_query: given(&arguments.boundary_query) })
}

/// Sqoop runs mysqldump only for a whole table as text, and otherwise spells values as without `--direct`.
fn spelling(arguments: &Import) -> Spelling {
    let is_dump = arguments.direct && arguments.query.is_none() && arguments.columns.is_none() && is_text(arguments);
    if is_dump { Spelling::MySql } else { Spelling::Java }
}

fn is_text(arguments: &Import) -> bool {
    !arguments.as_parquetfile && !arguments.as_avrodatafile && (arguments.as_textfile || !arguments.as_sequencefile)
}

fn read_options(arguments: &Import, settings: &Settings) -> Result<ReadOptions> {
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
        consistency: arguments.consistency(),
        mappings: arguments.map_column_java.clone(),
        spelling: is_text(arguments).then(|| spelling(arguments)),
        time_zone: arguments.time_zone.clone().or(dumps_in_utc.then_some(jiff::tz::TimeZone::UTC)),
    })
}

fn target(arguments: &Import, settings: &Settings, database: &Database) -> Result<FileTarget> {
    let properties = &settings.properties;
    let directory = match (&arguments.target_dir, &arguments.table) {
        (Some(path), _) => settings.locate(path)?,
        (None, Some(table)) => settings.locate(arguments.warehouse_dir.as_deref().unwrap_or("."))?.join_table(table),
        (None, None) => return Err(Error::usage("--query needs --target-dir")),
    };
    if properties.get("sqoop.bigdecimal.format.string").is_some_and(|plain| plain.trim().eq_ignore_ascii_case("false"))
    {
        return Err(Error::usage(
            "sqoop.bigdecimal.format.string=false is not supported; decimals are always written in full",
        ));
    }
    let base_name = properties.get("mapreduce.output.basename").unwrap_or("part".into());
    if base_name.is_empty() || base_name.contains('/') || base_name.starts_with(['.', '_']) {
        return Err(Error::usage("mapreduce.output.basename must be a file name that does not start with . or _"));
    }
    let default_types = if settings.is_run_as_sqoop { TypeLayout::Sqoop } else { TypeLayout::Real };
    let source = (&arguments.table, &arguments.query, &arguments.columns, &arguments.filter, &arguments.boundary_query);
    Ok(FileTarget {
        directory,
        if_exists: match (arguments.append, arguments.delete_target_dir) {
            (true, _) => IfExists::Append,
            (_, true) => IfExists::Replace,
            _ => IfExists::Fail,
        },
        format: format(arguments),
        codec: codec(arguments, settings)?,
        types: match arguments.types.unwrap_or(default_types) {
            TypeLayout::Real => Types::Real,
            TypeLayout::Sqoop => {
                Types::Sqoop { real_decimals: properties.is_true("sqoop.avro.logical_types.decimal.enable") }
            }
        },
        types_are_chosen: arguments.types.is_some(),
        base_name,
        naming: Naming {
            table: arguments.table.clone(),
            class: arguments.class.class_name.clone(),
            package: arguments.class.package_name.clone(),
        },
        identity: format!("{database} {source:?}"),
    })
}

/// Of several, Sqoop takes Parquet, then Avro, then text.
fn format(arguments: &Import) -> FileFormat {
    if arguments.as_parquetfile {
        return FileFormat::Parquet;
    } else if !is_text(arguments) {
        return if arguments.as_avrodatafile { FileFormat::Avro } else { FileFormat::Sequence };
    }
    FileFormat::Text(TextFormat {
        dialect: arguments.text.dialect(),
        nulls: arguments.text.nulls(),
        spelling: spelling(arguments),
        allow_ambiguous: arguments.allow_ambiguous_text,
        hive_delimiters: arguments
            .hive_delims_replacement
            .clone()
            .or(arguments.hive_drop_import_delims.then(String::new)),
    })
}

fn codec(arguments: &Import, settings: &Settings) -> Result<Option<Codec>> {
    const COMPRESS: [&str; 2] = ["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
    const CODEC: [&str; 2] = ["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];
    let properties = &settings.properties;
    Ok(match arguments.compression_codec {
        Some(codec) => Some(codec),
        None if arguments.as_parquetfile => None,
        None if arguments.compress => Some(if is_text(arguments) { Codec::Gzip } else { Codec::Deflate }),
        None if COMPRESS.iter().any(|key| properties.is_true(key)) => {
            let class = CODEC.iter().find_map(|key| properties.get(key)).unwrap_or("default".into());
            Some(
                literals::codec(&class)
                    .map_err(|problem| Error::usage(format!("{} is {class}; {problem}", CODEC[0])))?,
            )
        }
        None => None,
    })
}

fn show_plan(source: &mut dyn DatabaseSource, target: &PlannedTarget, directory: &str, parts: usize) -> Result<()> {
    let mut lines = terminal::column_lines(&source.schema(), target.schema());
    lines.extend(source.estimated_rows().map(|rows| format!("Rows: about {rows}")));
    lines.extend(terminal::step_lines("Splits", source.explain(parts)?));
    lines.push(format!("Target: {directory}, as up to {parts} files named like {}", target.file_name(0)));
    print_lines(lines)
}
