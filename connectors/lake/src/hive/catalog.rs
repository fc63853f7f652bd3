//! The metastore's part in a commit.
//!
//! Before the commit point, the table is created or given its new columns, since that may be refused and shows no
//! row. After it, partitions are added and statistics set.

use std::collections::HashMap;

use ladle_core::{Error, ErrorKind, Result, ResultExt, Setting, quoted};
use ladle_storage::{Catalog, LeafChange, data_below, overtaken};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{PartitionDefinition, TableDefinition, TableName};
use super::statistics::{self, Statistics, known_rows};
use super::storage::StorageFormat;
use super::target::{Creation, HiveTarget};
use crate::files::partitions::{DEFAULT_PARTITION, key_and_value};

/// The property that marks a table which was created for a job whose commit is not finished. It holds that job's hash.
pub const UNFILLED: &str = "ladle.unfilled";
/// The longest name of a partition that the metastore's own database can store.
const MOST_NAME_BYTES: usize = 767;

pub struct HiveCatalog {
    pub target: HiveTarget,
    /// The definition that the files were written for.
    pub planned: Option<TableDefinition>,
    pub job: String,
    /// Whether the new rows replace the old ones in the partitions that they go to.
    pub replaces: bool,
}

/// What a commit's plan stores for the metastore, so that another run can finish or undo the commit.
#[derive(Serialize, Deserialize)]
struct CatalogEntry {
    name: TableName,
    location: String,
    /// The table to put in the place of the one that is there.
    replacement: Option<TableDefinition>,
    /// The table's [`UNFILLED`] before the commit.
    #[serde(default)]
    unfilled: Option<String>,
    leaves: Vec<LeafStatistics>,
}

#[derive(Serialize, Deserialize)]
struct LeafStatistics {
    path: String,
    #[serde(flatten)]
    after: Statistics,
    /// `None` for a partition that the metastore did not have.
    #[serde(default)]
    before: Option<Statistics>,
}

impl CatalogEntry {
    fn read(entry: &Value) -> Result<Self> {
        Self::deserialize(entry).or_fail(ErrorKind::Storage, "an unfinished commit is damaged")
    }
}

fn values_of(path: &str) -> Vec<String> {
    path.split('/').filter_map(key_and_value).map(|(_, value)| value.unwrap_or(DEFAULT_PARTITION.into())).collect()
}

impl HiveCatalog {
    fn planned(&self) -> Result<&TableDefinition> {
        self.planned.as_ref().ok_or_else(|| Error::internal("no table was planned"))
    }

    fn is_anew(&self) -> bool {
        self.target.creation == Creation::Anew
    }

    fn partitions<'a>(
        &self,
        name: &TableName,
        paths: impl Iterator<Item = &'a str>,
    ) -> Result<HashMap<Vec<String>, PartitionDefinition>> {
        let paths: Vec<&str> = paths.filter(|path| !path.is_empty()).collect();
        let partitions = self.target.metastore.partitions(name, &paths)?;
        Ok(partitions.into_iter().map(|partition| (partition.values.clone(), partition)).collect())
    }

    /// Creates and drops the table under another name, so that a refusal comes while the old one still stands.
    fn try_definition(&self, planned: &TableDefinition) -> Result<()> {
        let (metastore, mut name) = (&self.target.metastore, self.target.name.clone());
        name.table = format!("ladle_trial_{}", ladle_core::digest(&name.table));
        let trial =
            TableDefinition::new(true, planned.storage.clone(), planned.keys.clone(), planned.properties.clone());
        metastore.drop_table(&name, false)?;
        metastore.create_table(trial.to_create(&name, &metastore.user()))?;
        metastore.drop_table(&name, false)
    }

    fn require_own_partitions(&self, table: &TableDefinition, leaves: &[&str]) -> Result<()> {
        let partitions = self.partitions(&self.target.name, leaves.iter().copied())?;
        for (path, partition) in leaves.iter().filter_map(|path| Some((path, partitions.get(&values_of(path))?))) {
            let (own, usual) = (&partition.storage, format!("{}/{path}", table.storage.location.trim_end_matches('/')));
            let is_alike = || {
                StorageFormat::of(table, own)
                    .is_ok_and(|own| StorageFormat::of(table, &table.storage).is_ok_and(|usual| own.is_like(&usual)))
            };
            let why = if !self.target.metastore.is_same_place(&own.location, &usual)? {
                format!("lies at {}, not in the table's directory", own.location)
            } else if !(self.replaces || is_alike() && table.storage.columns.starts_with(&own.columns)) {
                format!("is stored in another way than the table; {} replaces it", Setting("IfExists::Replace"))
            } else {
                continue;
            };
            return Err(Error::usage(format!("cannot write {}: its partition {path} {why}", self.target)));
        }
        Ok(())
    }

    /// Whether dropping a table with its files surely leaves those at `new`. Any doubt keeps them all.
    fn is_apart(&self, name: &TableName, old: &TableDefinition, new: &str) -> Result<bool> {
        let metastore = &self.target.metastore;
        let names = if old.keys.is_empty() { Vec::new() } else { metastore.partition_names(name)? };
        let partitions = metastore.partitions(name, &names.iter().map(String::as_str).collect::<Vec<_>>())?;
        let (new, inside) = (metastore.locate(new)?, format!("{}/", old.storage.location.trim_end_matches('/')));
        let outside =
            partitions.iter().map(|partition| &partition.storage.location).filter(|own| !own.starts_with(&inside));
        let is_apart = |uri: &String| metastore.locate(uri).and_then(|old| new.is_apart_from(&old)).unwrap_or(false);
        Ok(outside.chain([&old.storage.location]).all(is_apart))
    }

    /// Gives each of these directories its statistics. It adds the partitions that are missing.
    fn record(
        &self,
        entry: &CatalogEntry,
        leaves: &[(&str, Statistics)],
        mut table: TableDefinition,
        unfilled: Option<&String>,
    ) -> Result<()> {
        let (metastore, name) = (&self.target.metastore, &entry.name);
        let old = self.partitions(name, leaves.iter().map(|(path, _)| *path))?;
        let (mut added, mut altered, found) = (Vec::new(), Vec::new(), table.properties.clone());
        table.properties.remove(UNFILLED);
        table.properties.extend(unfilled.map(|job| (UNFILLED.into(), job.clone())));
        for (path, statistics) in leaves {
            if path.is_empty() {
                statistics.record(&mut table.properties);
                continue;
            }
            statistics::forget_totals(&mut table.properties);
            let (values, location) = (values_of(path), format!("{}/{path}", entry.location.trim_end_matches('/')));
            let old = old.get(&values);
            let mut properties = old.map(|old| old.properties.clone()).unwrap_or_default();
            statistics.record(&mut properties);
            if old.is_some() { &mut altered } else { &mut added }.push(table.partition(
                old,
                &values,
                &location,
                &properties,
            ));
        }
        metastore.add_partitions(name, &added)?;
        metastore.alter_partitions(name, &altered)?;
        if table.properties != found { metastore.alter_table(name, table.to_alter()) } else { Ok(()) }
    }
}

impl Catalog for HiveCatalog {
    fn prepare(&self, leaves: &[&str]) -> Result<()> {
        let (HiveTarget { metastore, name, .. }, planned) = (&self.target, self.planned()?);
        // The metastore's own database may take `a` and `a ` for one name.
        let is_refused = |path: &&&str| path.len() > MOST_NAME_BYTES || path.split('/').any(|name| name.ends_with(' '));
        if let Some(path) = leaves.iter().find(is_refused) {
            return Err(Error::data(format!(
                "the partition {} is too long for the metastore, or has a value that ends with a space",
                quoted(path)
            )));
        }
        let mut is_new = false;
        let mut found = metastore.table(name)?;
        if found.is_none() {
            let mut table = planned.clone();
            table.properties.insert(UNFILLED.into(), self.job.clone());
            is_new = metastore.create_table(table.to_create(name, &metastore.user()))?;
            found = metastore.table(name)?;
        }
        let mut table = found.ok_or_else(|| overtaken(&self.target))?;
        if self.is_anew() {
            return if is_new { Ok(()) } else { self.try_definition(planned) };
        } else if self.target.creation == Creation::Always && table.properties.get(UNFILLED) != Some(&self.job) {
            return Err(self.target.already_exists());
        }
        let place = |table: &TableDefinition| {
            metastore.locate(&table.storage.location).map(|location| location.path().to_owned())
        };
        let is_as_planned = StorageFormat::of(&table, &table.storage)
            .is_ok_and(|own| StorageFormat::of(planned, &planned.storage).is_ok_and(|other| own.is_like(&other)))
            && place(&table)? == place(planned)?
            && table.keys == planned.keys
            && planned.storage.columns.starts_with(&table.storage.columns);
        if !is_as_planned && is_new {
            metastore.drop_table(name, false)?;
            return Err(Error::usage(format!(
                "the metastore changed {} as it created it; create it in Hive first, or give {}",
                self.target,
                Setting("external_table_dir")
            )));
        } else if !is_as_planned {
            return Err(overtaken(&self.target));
        }
        self.require_own_partitions(&table, leaves)?;
        if table.storage.columns.len() < planned.storage.columns.len() {
            let gained = &planned.storage.columns[table.storage.columns.len()..];
            gained
                .iter()
                .for_each(|column| log::info!("Adding the column {} {} to {name}.", column.name, column.hive_type));
            table.storage.columns.extend_from_slice(gained);
            // Spark would go on with its own copy of the columns.
            table.properties.retain(|key, _| !key.starts_with("spark.sql.sources.schema"));
            metastore.alter_table(name, table.to_alter())?;
        }
        Ok(())
    }

    fn entry(&self, changes: &[LeafChange]) -> Result<Value> {
        let name = &self.target.name;
        let table = self.target.metastore.table(name)?.ok_or_else(|| overtaken(&self.target))?;
        let partitions = self.partitions(name, changes.iter().map(|change| change.path.as_str()))?;
        let leaves =
            changes.iter().map(|LeafChange { path, rows_gained, files_before, bytes_before, files, bytes }| {
                let properties = if path.is_empty() {
                    Some(&table.properties)
                } else {
                    partitions.get(&values_of(path)).map(|old| &old.properties)
                };
                let rows = if *bytes_before == 0 {
                    Some(0)
                } else {
                    properties.and_then(|properties| known_rows(properties, *bytes_before))
                };
                let rows_after = rows.and_then(|rows| rows.checked_add_signed(*rows_gained));
                LeafStatistics {
                    path: path.clone(),
                    after: Statistics { files: *files, bytes: *bytes, rows: rows_after },
                    before: properties.map(|_| Statistics { files: *files_before, bytes: *bytes_before, rows }),
                }
            });
        let unfilled = table.properties.get(UNFILLED).cloned();
        let replacement = self.planned.clone().filter(|_| self.is_anew());
        let location = replacement.as_ref().unwrap_or(&table).storage.location.clone();
        serde_json::to_value(CatalogEntry {
            name: name.clone(),
            location,
            replacement,
            unfilled,
            leaves: leaves.collect(),
        })
        .map_err(Error::internal)
    }

    fn register(&self, entry: &Value, is_current: &dyn Fn() -> Result<bool>) -> Result<()> {
        let entry = CatalogEntry::read(entry)?;
        let (metastore, name) = (&self.target.metastore, &entry.name);
        if let Some(replacement) = &entry.replacement {
            // Dropping a managed table deletes its directory, which by now may hold the new rows.
            let is_apart =
                metastore.table(name)?.map_or(Ok(false), |old| self.is_apart(name, &old, &entry.location))?;
            if !is_current()? {
                return Ok(());
            }
            metastore.drop_table(name, is_apart)?;
            metastore.create_table(replacement.to_create(name, &metastore.user()))?;
        }
        // Whoever dropped the table meanwhile wants none.
        let Some(table) = metastore.table(name)? else { return Ok(()) };
        let mut leaves: Vec<_> = entry.leaves.iter().map(|leaf| (leaf.path.as_str(), leaf.after)).collect();
        self.record(&entry, &leaves, table, None)?;
        if is_current()? {
            return Ok(());
        }
        // Another run has finished this commit, and its own statistics may just have been overwritten.
        leaves.iter_mut().for_each(|(_, statistics)| statistics.rows = None);
        metastore.table(name)?.map_or(Ok(()), |table| self.record(&entry, &leaves, table, None))
    }

    fn withdraw(&self, entry: &Value) -> Result<()> {
        let entry = CatalogEntry::read(entry)?;
        let (metastore, name) = (&self.target.metastore, &entry.name);
        let Some(table) = metastore.table(name)? else { return Ok(()) };
        let partitions = self.partitions(name, entry.leaves.iter().map(|leaf| leaf.path.as_str()))?;
        let (root, mut leaves) = (metastore.locate(&entry.location)?, Vec::new());
        for LeafStatistics { path, after, before } in &entry.leaves {
            let properties = match partitions.get(&values_of(path)) {
                _ if path.is_empty() => &table.properties,
                Some(partition) => &partition.properties,
                None => continue,
            };
            match before {
                None if root.join(path).list()?.is_empty() => metastore.drop_partition(name, path)?,
                Some(before) if before.are_stated_in(properties) => {}
                Some(before) if after.are_stated_in(properties) => leaves.push((path.as_str(), *before)),
                // Somebody else has written there since, or the plan is of version 1.
                _ => {
                    let files = data_below(&root, path)?;
                    let bytes = files.iter().map(|(_, length)| length).sum();
                    leaves.push((path.as_str(), Statistics { files: files.len(), bytes, rows: None }));
                }
            }
        }
        let unfilled = entry.unfilled.clone().or(table.properties.get(UNFILLED).cloned());
        self.record(&entry, &leaves, table, unfilled.as_ref())
    }

    fn purges(&self) -> bool {
        self.planned.as_ref().is_some_and(|table| table.is_true("auto.purge") || table.is_true("skip.trash"))
    }
}
