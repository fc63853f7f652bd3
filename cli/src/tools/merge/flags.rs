//! The flags of other tools that `merge` takes too, and refuses where it cannot follow them.

use ladle_core::{Error, Result};
use ladle_formats::text::Dialect;
use ladle_lake::files::{Description, FileFormat, FileTarget};

use crate::arguments::{Merge, TypeLayout};
use crate::settings::Settings;
use crate::tools::import::is_typed;

/// Refuses the flags that a merge would not follow, whatever the files are.
pub fn require_used(arguments: &Merge, settings: &Settings) -> Result<()> {
    let (output, hive, is_table) = (&arguments.output, &arguments.output.hive, arguments.onto.is_none());
    let (read, written, nulls) =
        (arguments.text.dialect(), arguments.text.output.dialect(), arguments.text.output.nulls());
    let read_nulls = arguments.text.input(false).nulls;
    let for_table = [
        ("--target-dir", output.target_dir.is_some()),
        ("--external-table-dir", hive.external_table_dir.is_some()),
        ("--old-columns", arguments.old_columns.is_some()),
        ("--types", output.types.is_some()),
        ("--as-textfile", output.as_textfile),
        ("--as-parquetfile", output.as_parquetfile),
        ("--as-avrodatafile", output.as_avrodatafile),
        ("--as-orcfile", output.as_orcfile),
        ("--as-sequencefile", output.as_sequencefile),
        ("--map-column-hive", hive.access.map_column_hive.is_some() && !hive.add_columns),
    ];
    let for_directory = [
        ("--hive-import", hive.hive_import),
        ("--hive-table", hive.hive_table.is_some()),
        ("--hive-database", hive.hive_database.is_some()),
        ("--hcatalog-table", hive.access.hcatalog_table.is_some()),
        ("--hive-partition-key", !hive.access.partition_keys()?.is_empty()),
        ("--map-column-hive", hive.access.map_column_hive.is_some()),
        ("--external-table-dir", hive.external_table_dir.is_some()),
    ];
    let anew = [
        ("--hive-overwrite", hive.hive_overwrite && output.target_dir.is_none()),
        ("--delete-target-dir", output.delete_target_dir && output.target_dir.is_none()),
        ("--create-hive-table", hive.create_hive_table),
        ("--create-hcatalog-table", hive.create_hcatalog_table),
        ("--drop-and-create-hcatalog-table", hive.drop_and_create_hcatalog_table),
        ("--hcatalog-external-table", hive.hcatalog_external_table),
        ("--hcatalog-storage-stanza", hive.hcatalog_storage_stanza.is_some()),
    ];
    let hbase = [
        ("--hbase-table", output.hbase.layout.hbase_table.is_some()),
        ("--hbase-create-table", output.hbase.hbase_create_table),
    ];
    // Where only another delimiter is given, the written text has the usual ones.
    let plain = Dialect::PLAIN;
    let both = read.as_ref().zip(written.as_ref());
    let respelled = [
        (
            "--fields-terminated-by",
            both.is_some_and(|(read, own)| own.field != read.field && (own.field != plain.field || *own == plain)),
        ),
        ("--lines-terminated-by", both.is_some_and(|(read, own)| ![read.line, plain.line].contains(&own.line))),
        ("--enclosed-by", both.is_some_and(|(read, own)| own.enclose.is_some() && own.enclose != read.enclose)),
        ("--escaped-by", both.is_some_and(|(read, own)| own.escape.is_some() && own.escape != read.escape)),
        ("--null-string", nulls.string.is_some() && nulls.string != read_nulls.string),
        ("--null-non-string", nulls.non_string.is_some() && nulls.non_string != read_nulls.non_string),
    ];
    let groups = [
        (&hbase[..], true, "a merge writes files or a Hive table"),
        (&anew, true, "a merge keeps the older rows where they are"),
        (&for_table, is_table, "a merge into a Hive table changes that table's own files"),
        (&for_directory, !is_table, "--onto names a directory"),
        (&respelled, !is_table, "a merge writes text as it reads it"),
    ];
    for (flags, _, why) in groups.into_iter().filter(|(_, applies, _)| *applies) {
        if let Some((flag, _)) = flags.iter().find(|(flag, is_given)| *is_given && is_typed(flag, settings)) {
            return Err(Error::usage(format!("{flag} cannot be followed, since {why}; leave it out")));
        }
    }
    Ok(())
}

/// Refuses the flags that ask for other files than those which the merge takes after.
pub fn require_same_layout(
    arguments: &Merge,
    asked: &FileTarget,
    model: &Description,
    settings: &Settings,
) -> Result<()> {
    let output = &arguments.output;
    let formats = [
        ("--as-textfile", output.as_textfile, model.format.is_none()),
        ("--as-parquetfile", output.as_parquetfile, matches!(model.format, Some(FileFormat::Parquet))),
        ("--as-avrodatafile", output.as_avrodatafile, matches!(model.format, Some(FileFormat::Avro))),
        ("--as-orcfile", output.as_orcfile, matches!(model.format, Some(FileFormat::Orc))),
        ("--as-sequencefile", output.as_sequencefile, matches!(model.format, Some(FileFormat::Sequence))),
    ];
    let types = match (model.has_sqoop_types, model.has_hive_types) {
        (true, _) => TypeLayout::Sqoop,
        (_, true) => TypeLayout::Hive,
        _ => TypeLayout::Real,
    };
    let keys = asked.partition_by.iter().map(|key| key.name.to_lowercase());
    let others = [
        ("--types", output.types.is_some() && model.format.is_some(), output.types == Some(types)),
        ("--partition-by", keys.len() > 0, keys.eq(model.partition_keys.iter().map(|key| key.to_lowercase()))),
    ];
    match formats
        .into_iter()
        .chain(others)
        .find(|(flag, is_given, holds)| *is_given && !holds && is_typed(flag, settings))
    {
        Some((flag, ..)) => Err(Error::usage(format!(
            "{flag} cannot be followed, since a merge keeps the format, types and partitions of its files; leave it \
             out, and change those afterwards with ladle sql"
        ))),
        None => Ok(()),
    }
}
