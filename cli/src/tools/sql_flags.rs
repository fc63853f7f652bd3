//! Refusing the flags of `sql` that its destination or its sources would not honour.

use clap::{Args, Command};
use ladle_core::{Error, Result};

use super::sql_sources::is_database;
use crate::arguments::{HiveAccess, Output, Sql, TableWriting, TextIn, TextOut};
use crate::settings::Settings;

/// The long names of a group's flags.
fn names<Group: Args>() -> Vec<String> {
    Group::augment_args(Command::new("")).get_arguments().filter_map(|flag| Some(flag.get_long()?.into())).collect()
}

pub fn check(arguments: &Sql, settings: &Settings) -> Result<()> {
    let refuse = |flags: &[String], exempt: &[&str], why: &str| match settings
        .typed
        .iter()
        .find(|flag| flags.contains(flag) && !exempt.contains(&flag.as_str()))
    {
        Some(flag) => Err(Error::usage(format!("--{flag} would do nothing, since {why}"))),
        None => Ok(()),
    };
    let output = &arguments.output;
    let is_hbase = output.hbase.layout.hbase_table.is_some();
    let is_stored = output.target_dir.is_some() || output.is_hive() || is_hbase;
    if arguments.target_table.is_none() {
        // Bad records are also those of the files that are read.
        refuse(&names::<TableWriting>(), &["max-errors", "reject-dir"], "it is for --target-table")?;
    }
    if !output.is_hive() {
        refuse(&names::<HiveAccess>(), &["hive-metastore", "hive-home"], "it is for --hive-import")?;
    }
    if !is_stored {
        let why = "it is for --target-dir, Hive or HBase";
        refuse(&names::<Output>(), &["hive-metastore", "hive-home"], why)?;
    }
    if !is_stored || is_hbase || !output.is_text() {
        let why = "no text is written; the flags for the files that are read start with --input-";
        refuse(&names::<TextOut>(), &[], why)?;
    }
    if !is_stored && arguments.target_table.is_none() {
        refuse(&["validate".into(), "max-rows-per-second".into()], &[], "the rows are only printed")?;
    }
    let is_file = |uri: &str| !is_database(uri) && !uri.starts_with("hbase://");
    if !arguments.source.iter().any(|source| source.split_once('=').is_none_or(|(_, uri)| is_file(uri))) {
        refuse(&names::<TextIn>(), &[], "no --source names files")?;
        // The terminal always gets the columns' names.
        if arguments.target_table.is_some() || output.is_hive() || is_hbase || !output.is_text() {
            refuse(&["header".into()], &[], "no text file is read or written")?;
        }
    }
    let mut sources: Vec<String> = Vec::new();
    for name in arguments.source.iter().filter_map(|source| Some(source.split_once('=')?.0)) {
        if sources.iter().any(|other| other.eq_ignore_ascii_case(name)) && !name.contains([':', '/']) {
            return Err(Error::usage(format!("two of --source are named {name}")));
        }
        sources.push(name.into());
    }
    for schema in &arguments.source_schema {
        // Each source takes one list of columns.
        let named = schema.split_once('=').and_then(|(name, _)| sources.iter().position(|source| source == name));
        let why = "each --source-schema is written NAME=COLUMNS, for another NAME of --source";
        sources.swap_remove(named.ok_or_else(|| Error::usage(why))?);
    }
    Ok(())
}
