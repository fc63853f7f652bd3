//! The flags and properties for files, as their options.

use ladle_core::{Error, Result};
use ladle_jobs::spec::{Codec, FileFormat, FileOptions, PartitionKey, Spelling, TextFormat, Types};

use crate::arguments::{Output, TextOut, TypeLayout, literals};
use crate::invocation::Invocation;

pub fn options(output: &Output, text: &TextOut, spelling: Spelling, invocation: &Invocation) -> Result<FileOptions> {
    let properties = invocation.site.properties();
    if properties.get("sqoop.bigdecimal.format.string").is_some_and(|plain| plain.trim().eq_ignore_ascii_case("false"))
    {
        return Err(Error::usage(
            "sqoop.bigdecimal.format.string=false is not supported; decimals are always written in full",
        ));
    }
    let default_types = if invocation.is_run_as_sqoop { TypeLayout::Sqoop } else { TypeLayout::Real };
    let replacement = output.hive_delims_replacement.clone().or(output.hive_drop_import_delims.then(String::new));
    let keys = super::trimmed(&output.partition_by).into_iter().map(|name| PartitionKey { name, value: None });
    Ok(FileOptions {
        format: format(output, text, spelling),
        codec: codec(output, invocation)?,
        types: match output.types.unwrap_or(default_types) {
            TypeLayout::Real => Types::Real,
            TypeLayout::Hive => Types::Hive,
            TypeLayout::Sqoop => {
                Types::Sqoop { real_decimals: properties.is_true("sqoop.avro.logical_types.decimal.enable") }
            }
        },
        types_are_chosen: output.types.is_some(),
        partition_by: keys.collect(),
        base_name: properties.get("mapreduce.output.basename").unwrap_or("part".into()),
        class_name: output.class.class_name.clone(),
        package_name: output.class.package_name.clone(),
        // As in Sqoop, typed formats keep their strings as they are.
        delimiter_replacement: replacement.filter(|_| output.is_text()),
        old_columns: None,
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

fn codec(output: &Output, invocation: &Invocation) -> Result<Option<Codec>> {
    const COMPRESS: [&str; 2] = ["mapreduce.output.fileoutputformat.compress", "mapred.output.compress"];
    const CODEC: [&str; 2] = ["mapreduce.output.fileoutputformat.compress.codec", "mapred.output.compression.codec"];
    let properties = invocation.site.properties();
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
