//! Recognizing tables such as Delta's and Iceberg's, whose metadata says which files count. Reading all their files
//! gives wrong rows, and a file that is added or removed behind the metadata's back is lost or breaks the table.

use std::collections::HashSet;

use ladle_core::{Error, Result};

use crate::contract::Entry;
use crate::location::Location;
use crate::names::is_hidden;

const SYMLINKS: &str = "_symlink_format_manifest";
const SYMLINK_TABLE: &str = "a table of symlink manifests";
const ICEBERG_TABLE: &str = "an Iceberg table";
/// Names in a table's directory, and the kinds of table that have them.
const SIGNS: [(&str, &str); 8] = [
    ("_delta_log", "a Delta table"),
    (".hoodie", "a Hudi table"),
    ("_spark_metadata", "the table of a Spark stream"),
    (SYMLINKS, SYMLINK_TABLE),
    ("symlink.txt", SYMLINK_TABLE),
    (".hoodie_partition_metadata", "a Hudi table"),
    (".hoodie_partition_metadata.parquet", "a Hudi table"),
    (".hoodie_partition_metadata.orc", "a Hudi table"),
];
/// The first signs, up to this count, are found only in a table's root directory.
const AT_ROOT: usize = 3;

/// Refuses a directory that is such a table or lies inside one. `entries` is its listing.
pub fn require_plain_files(directory: &Location, entries: &[Entry]) -> Result<()> {
    FormatCheck::default().require_plain_files(directory, entries)
}

/// Checks many directories, and looks only once at each directory above them.
#[derive(Default)]
pub struct FormatCheck {
    looked_at: HashSet<String>,
}

impl FormatCheck {
    pub fn require_plain_files(&mut self, directory: &Location, entries: &[Entry]) -> Result<()> {
        let own = kind_of(directory, entries)?.map(|kind| (directory.clone(), kind));
        let Some((root, kind)) = own.or_else(|| self.table_above(directory)) else { return Ok(()) };
        Err(Error::usage(format!(
            "{root} belongs to {kind}, which ladle cannot treat as plain files; use another directory, and move the \
             rows with an engine that knows that format"
        )))
    }

    /// Delta keeps files in partitions or in one folder of a random name, and Iceberg at any depth below `data`. None
    /// keeps them in a hidden folder. The account may have no rights above its own directory.
    fn table_above(&mut self, directory: &Location) -> Option<(Location, &'static str)> {
        let mut is_near = true;
        for own in directory.upwards().take_while(|own| !own.name().is_empty() && !is_hidden(own.name())) {
            let root = own.parent();
            let mut is_new = |name: &str| self.looked_at.insert(root.join(name).path().into());
            let may_be_icebergs = own.name() == "data" || (is_near && own.name().contains('='));
            if may_be_icebergs && is_new("metadata") && is_icebergs(&root.join("metadata")).unwrap_or(false) {
                return Some((root, ICEBERG_TABLE));
            }
            for (name, kind) in SIGNS[..AT_ROOT].iter().filter(|(name, _)| is_near && is_new(name)) {
                if root.join(name).status().is_ok_and(|entry| entry.is_some()) {
                    return Some((root, kind));
                }
            }
            is_near &= own.name().contains('=');
        }
        None
    }
}

fn kind_of(directory: &Location, entries: &[Entry]) -> Result<Option<&'static str>> {
    const TRANSACTIONAL: Option<&str> = Some("a transactional Hive table");
    if directory.path().split('/').any(|name| name == SYMLINKS) {
        return Ok(Some(SYMLINK_TABLE));
    } else if transaction_digits(directory.name()) >= 7 && entries.iter().any(is_of_transaction) {
        return Ok(TRANSACTIONAL);
    }
    for entry in entries {
        let child = || directory.join(&entry.name);
        // A longer number may as well be a date in the name of someone's own folder.
        let digits = if entry.is_directory { transaction_digits(&entry.name) } else { 0 };
        if digits == 7 || (digits > 7 && child().list()?.iter().any(is_of_transaction)) {
            return Ok(TRANSACTIONAL);
        } else if entry.name == "metadata" && entry.is_directory && is_icebergs(&child())? {
            return Ok(Some(ICEBERG_TABLE));
        } else if let Some((_, kind)) = SIGNS.iter().find(|(name, _)| *name == entry.name) {
            return Ok(Some(kind));
        }
    }
    Ok(None)
}

fn is_icebergs(metadata: &Location) -> Result<bool> {
    Ok(metadata.list()?.iter().any(|entry| entry.name.contains(".metadata.json") || entry.name == "version-hint.text"))
}

/// How long the first number is in a name like `base_0000005` or `delta_0000001_0000001_0000`, or else 0.
fn transaction_digits(name: &str) -> usize {
    let numbers = ["base_", "delta_", "delete_delta_"].iter().find_map(|start| name.strip_prefix(start));
    let first = numbers.and_then(|numbers| numbers.split('_').next()).unwrap_or_default();
    if first.bytes().all(|byte| byte.is_ascii_digit()) { first.len() } else { 0 }
}

/// Whether Hive gives this name to a file in a transaction's folder.
fn is_of_transaction(file: &Entry) -> bool {
    let is_tasks = |(task, _): (&str, &str)| task.len() == 6 && task.bytes().all(|byte| byte.is_ascii_digit());
    ["bucket_", "_orc_acid_version", "_metadata_acid"].iter().any(|start| file.name.starts_with(start))
        || file.name.split_once('_').is_some_and(is_tasks)
}
