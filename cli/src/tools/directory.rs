//! Writing a source to a directory, as `import` and `sql` do.

use jiff::tz::TimeZone;
use ladle_connectors::files::{FileFormat, FileTarget, PlannedTarget, Types};
use ladle_connectors::formats::text::TextFormat;
use ladle_connectors::formats::{Codec, Naming};
use ladle_connectors::storage::{IfExists, Location};
use ladle_connectors::values::Spelling;
use ladle_engine::{Error, Job, Result, Source};
use ladle_sql::Query;

use crate::arguments::{FileOutput, TextOut, TypeLayout};
use crate::grammar::literals;
use crate::settings::Settings;
use crate::terminal;

/// What is to be written, beside the flags that say how.
pub struct Contents {
    pub directory: Location,
    pub table: Option<String>,
    pub spelling: Spelling,
    pub identity: String,
}

pub fn target(output: &FileOutput, text: &TextOut, contents: Contents, settings: &Settings) -> Result<FileTarget> {
    let properties = &settings.properties;
    output.class.warn_of_jar();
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
    Ok(FileTarget {
        directory: contents.directory,
        if_exists: match (output.append, output.delete_target_dir) {
            (true, _) => IfExists::Append,
            (_, true) => IfExists::Replace,
            _ => IfExists::Fail,
        },
        format: format(output, text, contents.spelling),
        codec: codec(output, settings)?,
        types: match output.types.unwrap_or(default_types) {
            TypeLayout::Real => Types::Real,
            TypeLayout::Sqoop => {
                Types::Sqoop { real_decimals: properties.is_true("sqoop.avro.logical_types.decimal.enable") }
            }
        },
        types_are_chosen: output.types.is_some(),
        base_name,
        naming: Naming {
            table: contents.table,
            class: output.class.class_name.clone(),
            package: output.class.package_name.clone(),
        },
        identity: contents.identity,
    })
}

pub fn write(source: Box<dyn Source>, target: PlannedTarget, parts: usize, job: &Job) -> Result<()> {
    let Some(sink) = target.open(parts, job)? else {
        log::info!("That run was this same append, so nothing is added again.");
        return Ok(());
    };
    terminal::with_progress(job, source.estimated_rows(), || ladle_engine::run(source, sink, parts, job))
}

pub fn write_query(mut query: Query, target: &FileTarget, zone: &TimeZone, job: &Job) -> Result<()> {
    query.run(job, true, |query| {
        let target = target.clone().plan(query.schema(), || Ok(zone.clone()))?;
        write(query.source()?, target, query.parts(), job)
    })
}

fn format(output: &FileOutput, text: &TextOut, spelling: Spelling) -> FileFormat {
    match output {
        FileOutput { as_parquetfile: true, .. } => FileFormat::Parquet,
        FileOutput { as_avrodatafile: true, .. } => FileFormat::Avro,
        _ if !output.is_text() => FileFormat::Sequence,
        _ => FileFormat::Text(TextFormat {
            dialect: text.dialect(),
            nulls: text.nulls(),
            spelling,
            allow_ambiguous: output.allow_ambiguous_text,
            hive_delimiters: output
                .hive_delims_replacement
                .clone()
                .or(output.hive_drop_import_delims.then(String::new)),
        }),
    }
}

fn codec(output: &FileOutput, settings: &Settings) -> Result<Option<Codec>> {
    const COMPRESS: [&str; 2] = ["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
    const CODEC: [&str; 2] = ["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];
    let properties = &settings.properties;
    Ok(match output.compression_codec {
        Some(codec) => Some(codec),
        None if output.as_parquetfile => None,
        None if output.compress => Some(if output.is_text() { Codec::Gzip } else { Codec::Deflate }),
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
