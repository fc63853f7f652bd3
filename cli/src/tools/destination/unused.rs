//! Flags that the chosen kind of target has no use for. None is passed over in silence.

use ladle_core::{Error, Result};

use crate::arguments::{NullMode, Output, TextOut};
use crate::settings::Settings;

#[derive(Clone, Copy)]
enum Verdict {
    Refused,
    /// Sqoop ignores it, but the rows would not end up as it asks. It passes only when ladle is run as `sqoop`.
    Misleading,
    /// Sqoop ignores it, and scripts give it to every job.
    Harmless,
}

use Verdict::{Harmless, Misleading, Refused};

/// Flags, whether each is set and unused, and what becomes of it then.
type Flags<'a> = &'a [(&'a str, bool, Verdict)];

/// A site's defaults are for many commands, and need not suit this one.
pub fn is_typed(flag: &str, settings: &Settings) -> bool {
    settings.typed.iter().any(|typed| typed == flag.trim_start_matches('-'))
}

pub fn check(output: &Output, text: &TextOut, settings: &Settings) -> Result<()> {
    let (hive, access, hbase) = (&output.hive, &output.hive.access, &output.hbase);
    let (is_hbase, is_hcatalog) = (hbase.layout.hbase_table.is_some(), access.hcatalog_table.is_some());
    let judge = |applies: bool, why: &str, flags: Flags<'_>| {
        for (flag, _, verdict) in
            flags.iter().filter(|(flag, is_unused, _)| applies && *is_unused && is_typed(flag, settings))
        {
            match (verdict, settings.is_run_as_sqoop) {
                (Harmless, _) | (Misleading, true) => log::warn!("As in Sqoop, {flag} does nothing {why}."),
                _ => return Err(Error::usage(format!("{flag} cannot be followed {why}"))),
            }
        }
        Ok(())
    };
    let replaces_partitions = hive.hive_overwrite && !output.partition_by.is_empty();
    judge(
        !output.is_hive(),
        "without --hive-import",
        &[
            ("--external-table-dir", hive.external_table_dir.is_some(), Refused),
            ("--add-columns", hive.add_columns, Refused),
            ("--hive-overwrite", hive.hive_overwrite && !replaces_partitions, Harmless),
            ("--hive-table", hive.hive_table.is_some(), Harmless),
            ("--hive-database", hive.hive_database.is_some(), Harmless),
            ("--create-hive-table", hive.create_hive_table, Harmless),
            ("--map-column-hive", access.map_column_hive.is_some(), Harmless),
            ("--hive-partition-key", !access.partition_keys()?.is_empty(), Harmless),
        ],
    )?;
    judge(
        !is_hcatalog,
        "without --hcatalog-table",
        &[
            ("--hcatalog-database", access.hcatalog_database.is_some(), Misleading),
            ("--hcatalog-storage-stanza", hive.hcatalog_storage_stanza.is_some(), Misleading),
        ],
    )?;
    judge(
        is_hcatalog,
        "with --hcatalog-table",
        &[
            ("--hive-table", hive.hive_table.is_some(), Harmless),
            ("--hive-database", hive.hive_database.is_some(), Misleading),
            ("--create-hive-table", hive.create_hive_table, Harmless),
        ],
    )?;
    judge(
        is_hcatalog && !hive.create_hcatalog_table && !hive.drop_and_create_hcatalog_table,
        "without --create-hcatalog-table",
        &[
            ("--hcatalog-storage-stanza", hive.hcatalog_storage_stanza.is_some(), Harmless),
            ("--hcatalog-external-table", hive.hcatalog_external_table, Harmless),
        ],
    )?;
    judge(
        !is_hbase,
        "without --hbase-table",
        &[
            ("--hbase-regions", hbase.hbase_regions.is_some(), Refused),
            ("--hbase-create-table", hbase.hbase_create_table, Misleading),
            ("--hbase-row-key", !hbase.layout.mapping(settings).key.is_empty(), Misleading),
            ("--hbase-null-incremental-mode", hbase.hbase_null_incremental_mode == NullMode::Ignore, Misleading),
        ],
    )?;
    let nulls = text.nulls();
    judge(
        is_hbase,
        "with --hbase-table",
        &[
            ("--types", output.types.is_some(), Refused),
            ("--allow-ambiguous-text", output.allow_ambiguous_text, Refused),
            ("--target-dir", output.target_dir.is_some(), Harmless),
            ("--delete-target-dir", output.delete_target_dir, Harmless),
            ("--compress", output.compress, Harmless),
            ("--compression-codec", output.compression_codec.is_some(), Harmless),
            ("--null-string", nulls.string.is_some(), Harmless),
            ("--null-non-string", nulls.non_string.is_some(), Harmless),
            ("--hive-drop-import-delims", output.hive_drop_import_delims, Harmless),
            ("--hive-delims-replacement", output.hive_delims_replacement.is_some(), Harmless),
        ],
    )?;
    judge(
        is_typed("--append", settings),
        "with --append",
        &[
            ("--hive-overwrite", replaces_partitions || (hive.hive_overwrite && output.is_hive()), Refused),
            ("--drop-and-create-hcatalog-table", hive.drop_and_create_hcatalog_table, Refused),
        ],
    )?;
    let others = ["--as-textfile", "--as-sequencefile", "--as-parquetfile", "--as-avrodatafile"];
    judge(
        others.iter().any(|flag| is_typed(flag, settings)),
        "with another format",
        &[("--as-orcfile", output.as_orcfile, Refused)],
    )
}
