//! The flags for files, as a directory to write.

use ladle_core::{Error, Result};
use ladle_formats::text::TextFormat;
use ladle_formats::{Codec, Naming};
use ladle_lake::files::{FileFormat, FileTarget, PartitionKey, Types};
use ladle_storage::{IfExists, Location};
use ladle_values::Spelling;

use super::destination::Contents;
use crate::arguments::{Output, TextOut, TypeLayout};
use crate::grammar::literals;
use crate::settings::Settings;

pub fn files(
    directory: Location,
    output: &Output,
    text: &TextOut,
    contents: &Contents,
    settings: &Settings,
) -> Result<FileTarget> {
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
        if_exists: match (output.append, output.delete_target_dir) {
            (true, _) => IfExists::Append,
            (_, true) => IfExists::Replace,
            _ if output.hive.hive_overwrite && !output.partition_by.is_empty() => IfExists::ReplacePartitions,
            _ => IfExists::Fail,
        },
        codec: codec(output, settings)?,
        types: match output.types.unwrap_or(default_types) {
            TypeLayout::Real => Types::Real,
            TypeLayout::Hive => Types::Hive,
            TypeLayout::Sqoop => {
                Types::Sqoop { real_decimals: properties.is_true("sqoop.avro.logical_types.decimal.enable") }
            }
        },
        types_are_chosen: output.types.is_some(),
        prefix: format!("{base_name}-m-"),
        naming: Naming {
            table: contents.table.clone(),
            class: output.class.class_name.clone(),
            package: output.class.package_name.clone(),
        },
        identity: contents.identity.clone(),
        partition_by: super::trimmed(&output.partition_by)
            .into_iter()
            .map(|name| PartitionKey { name, value: None })
            .collect(),
        ..FileTarget::new(directory, format(output, text, contents.spelling))
    })
}

fn format(output: &Output, text: &TextOut, spelling: Spelling) -> FileFormat {
    match output {
        Output { as_parquetfile: true, .. } => FileFormat::Parquet,
        Output { as_avrodatafile: true, .. } => FileFormat::Avro,
        Output { as_orcfile: true, .. } => FileFormat::Orc,
        _ if !output.is_text() => FileFormat::Sequence,
        _ => FileFormat::Text(TextFormat {
            dialect: text.dialect(),
            nulls: text.nulls(),
            spelling,
            allow_ambiguous: output.allow_ambiguous_text,
            ..TextFormat::default()
        }),
    }
}

fn codec(output: &Output, settings: &Settings) -> Result<Option<Codec>> {
    const COMPRESS: [&str; 2] = ["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
    const CODEC: [&str; 2] = ["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];
    let properties = &settings.properties;
    Ok(match output.compression_codec {
        Some(codec) => Some(codec),
        None if output.as_parquetfile || output.as_orcfile => None,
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
