//! The flags for HBase, as a table to write or to read.

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Source};
use ladle_databases::database::{Condition, Database, ReadOptions, Rows, Selection};
use ladle_lake::hbase::{HBaseTable, HBaseTarget, TableName};

use crate::arguments::{NullMode, Output};
use crate::grammar::literals;
use crate::settings::Settings;

pub fn target(name: &str, output: &Output, settings: &Settings, job: &Job) -> Result<HBaseTarget> {
    if !output.is_text() || !output.partition_by.is_empty() {
        return Err(Error::usage(
            "HBase's cells are text in one table; leave out the flags for files' formats and partitions",
        ));
    }
    let flags = &output.hbase;
    Ok(HBaseTarget {
        cluster: settings.hbase(job)?,
        name: TableName::new(name)?,
        mapping: flags.layout.mapping(settings),
        unique_key: Vec::new(),
        unstored: Vec::new(),
        deleted_if: flags.hbase_delete_column.clone(),
        deletes_nulls: flags.hbase_null_incremental_mode == NullMode::Delete,
        creates: flags.hbase_create_table,
        regions: flags.hbase_regions.map(usize::from),
        estimated_rows: None,
        sampler: None,
        is_incremental: false,
    })
}

/// Tells the target what the database knows of the rows, and has the selection read the columns that the target needs.
pub fn suit_to_source(
    target: &mut HBaseTarget,
    selection: &mut Selection,
    database: &Database,
    read: &ReadOptions,
    job: &Job,
) -> Result<()> {
    let source = database.source(selection, read, job)?;
    (target.unique_key, target.estimated_rows) = (source.key(), source.estimated_rows());
    let key = &mut target.mapping.key;
    if key.is_empty() {
        let split_by = selection.split_by.iter().filter_map(|name| name.rsplit('.').next());
        *key = split_by.map(|name| vec![name.to_owned()]).next().unwrap_or(source.key());
        if selection.split_by.is_some() {
            log::info!("As in Sqoop, the row key is the --split-by column; --hbase-row-key names another.");
        }
    }
    let (mut sampled, database, mut read) = (selection.clone(), database.clone(), read.clone());
    if let Rows::Table { columns, .. } = &mut sampled.rows {
        *columns = Some(key.clone());
        read.mappings.retain(|(name, _)| key.iter().any(|own| own.eq_ignore_ascii_case(name)));
    }
    target.unstored = key.iter().chain(&target.deleted_if).filter(|name| selection.include(name)).cloned().collect();
    let job = job.clone();
    target.sampler = Some(Arc::new(move |share| {
        let sampled = Selection {
            condition: Some(Condition::new(format!("{} < {share:e}", database.dialect().random))),
            ..sampled.clone()
        };
        Ok(database.source(&sampled, &read, &job)? as Box<dyn Source>)
    }));
    Ok(())
}

/// With no declared `columns`, it has a row for each cell.
pub fn table(name: &str, columns: Option<&str>, zone: TimeZone, settings: &Settings, job: &Job) -> Result<HBaseTable> {
    let columns = columns.map(literals::hbase_columns).transpose().map_err(Error::usage)?;
    HBaseTable::open(&settings.hbase(job)?, &TableName::new(name)?, columns, zone)
}
