//! The flags of `import` and of the tools that take them too, as specs.

use ladle_core::{Error, Result};
use ladle_jobs::Spec;
use ladle_jobs::spec::{
    Compare, FileFormat, Import, ImportAllTables, IncrementKind, IncrementSpec, Reading, RememberedCheckpoint,
    RunOptions, Shards, Spelling, TextInput,
};

use super::connection::{database, has_postgres};
use super::target::LakeFlags;
use super::{checks, cluster, files, path, sql_options, trimmed};
use crate::arguments::{self, IncrementalMode, Reader};
use crate::invocation::Invocation;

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

pub fn import(flags: &arguments::Import, invocation: &Invocation) -> Result<Import> {
    let (output, increments) = (&flags.output, &flags.increments);
    let lake = LakeFlags {
        spelling: spelling(flags),
        has_table: flags.query.is_none(),
        warehouse: flags.warehouse_dir.as_deref(),
        ..LakeFlags::new(output, &flags.text, invocation)
    };
    let mut target = lake.target()?.ok_or_else(|| Error::usage("--query needs --target-dir"))?;
    // HBase has a key of its own, which a site's default need not match.
    if !output.is_hbase() || invocation.is_typed("merge-key") {
        target.write.merge_key.clone_from(&increments.merge_key);
    }
    if let Some(files) = &mut target.options.files {
        files.old_columns = increments.old_columns.as_deref().map(trimmed);
    }
    let others: Vec<_> = flags.connection.connect.iter().skip(1).map(Into::into).collect();
    let has_shards = !others.is_empty() || flags.shard_column.is_some();
    Ok(Import {
        reading: reading(flags, invocation)?,
        options: RunOptions {
            num_mappers: flags.num_mappers,
            dry_run: flags.dry_run || flags.engine.explain,
            sql: flags.transform.as_ref().map(|_| sql_options(&flags.engine)).unwrap_or_default(),
            cluster: cluster(&flags.distribution, false)?,
            ..checks(&flags.operation)?
        },
        database: database(&flags.connection, invocation)?,
        shards: has_shards.then(|| Shards {
            others,
            column: flags.shard_column.clone(),
            names: flags.shard_names.clone(),
        }),
        table: flags.table.clone(),
        query: flags.query.clone(),
        columns: flags.columns.clone(),
        filter: flags.filter.clone(),
        split_by: flags.split_by.clone(),
        boundary_query: flags.boundary_query.clone(),
        transform: flags.transform.clone(),
        incremental: increment(flags, invocation),
        resume: increments.resume,
        target,
    })
}

pub fn all_tables(flags: &arguments::ImportAllTables, invocation: &Invocation) -> Result<ImportAllTables> {
    let mut each = import(&flags.import, invocation)?;
    each.options.cluster = None;
    // One saved mark cannot be that of every table.
    each.incremental.iter_mut().for_each(|increment| increment.remembered = None);
    Ok(ImportAllTables { each, exclude_tables: flags.exclude_tables.clone() })
}

pub fn verify(verify: &arguments::Verify, invocation: &Invocation) -> Result<Spec> {
    let flags = &verify.import;
    let Some(other) = &verify.against else {
        let mut import = import(flags, invocation)?;
        (import.options.dry_run, import.options.cluster, import.resume) = (false, None, false);
        return Ok(Spec::Verify(Box::new(import)));
    };
    Ok(Spec::from(Compare {
        directories: [
            path("target-dir", flags.output.target_dir.as_deref().unwrap_or_default())?,
            path("against", other)?,
        ],
        text: match files::options(&flags.output, &flags.text, spelling(flags), invocation)?.format {
            FileFormat::Text(format) => TextInput::of(&format),
            _ => TextInput::default(),
        },
        columns: flags.columns.clone(),
        split_by: flags.split_by.clone(),
        time_zone: flags.time_zone.clone(),
        options: RunOptions { num_mappers: flags.num_mappers, ..checks(&flags.operation)? },
    }))
}

pub fn create_hive_table(flags: &arguments::CreateHiveTable, invocation: &Invocation) -> Result<Spec> {
    let target = LakeFlags { has_table: true, ..LakeFlags::new(&flags.output, &flags.text, invocation) }.hive()?;
    Ok(Spec::CreateHiveTable(Box::new(Import::table(database(&flags.connection, invocation)?, &flags.table, target))))
}

fn increment(flags: &arguments::Import, invocation: &Invocation) -> Option<IncrementSpec> {
    let flags = &flags.increments;
    Some(IncrementSpec {
        kind: match flags.incremental? {
            IncrementalMode::Append => IncrementKind::Append,
            IncrementalMode::LastModified => IncrementKind::LastModified,
        },
        check_column: flags.check_column.clone()?,
        last_value: flags.last_value.clone(),
        late_window: flags.late_window,
        remembered: invocation.saved.as_ref().and_then(|saved| {
            Some(RememberedCheckpoint { checkpoint: saved.mark.clone()?, target: saved.marked_target.clone() })
        }),
    })
}

/// Sqoop runs mysqldump only for a whole table as plain text, and otherwise spells values as without `--direct`.
fn spelling(flags: &arguments::Import) -> Spelling {
    let is_whole_table = flags.query.is_none() && flags.columns.is_none();
    let is_plain_text = flags.output.is_text() && !flags.output.is_hive() && !flags.output.is_hbase();
    let is_dump = flags.direct && !has_postgres(&flags.connection) && is_whole_table && is_plain_text;
    if is_dump { Spelling::MySql } else { Spelling::Java }
}

fn reading(flags: &arguments::Import, invocation: &Invocation) -> Result<Reading> {
    let dump_spelling = spelling(flags) == Spelling::MySql;
    let mut dumps_in_utc = dump_spelling;
    for extra in invocation.extras.iter().filter(|extra| dump_spelling && extra.starts_with('-')) {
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
    let may_choose_reader = !has_postgres(&flags.connection) || invocation.is_typed("reader");
    Ok(Reading {
        consistency: flags.snapshot.consistency(&flags.connection),
        map_column_java: flags.map_column_java.clone(),
        time_zone: flags.time_zone.clone().or(dumps_in_utc.then(|| "UTC".into())),
        through_connectorx: flags.reader == Reader::Connectorx && may_choose_reader,
    })
}
