//! The metastore's part in a commit.
//!
//! Before the commit point, the table is created or given its new columns, since that may be refused and shows no
//! row. After it, partitions are added and statistics set.

use std::collections::HashMap;

use ladle_engine::{Error, Result, quoted};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{Partition, Table, TableName};
use super::storage::Stored;
use super::target::{Creation, HiveTarget};
use super::wire::Properties;
use crate::files::partitions::{DEFAULT_PARTITION, key_and_value};
use crate::storage::{Catalog, LeafChange, overtaken};

/// On a table that was created for a job whose commit is not finished. It holds that job's hash.
pub const UNFILLED: &str = "ladle.unfilled";
const ACCURATE: &str = "COLUMN_STATS_ACCURATE";
/// What the metastore's own database keeps of a partition's name.
const MOST_NAME_BYTES: usize = 767;

pub struct Registrar {
    pub target: HiveTarget,
    /// The table as the files were written for it.
    pub planned: Option<Table>,
    pub job: String,
    /// Whether the partitions that get rows lose those that they have.
    pub replaces: bool,
}

/// It is stored in an unfinished commit.
#[derive(Serialize, Deserialize)]
struct Entry {
    name: TableName,
    location: String,
    /// The table to put in the place of the one that is there.
    replacement: Option<Table>,
    leaves: Vec<Leaf>,
}

#[derive(Serialize, Deserialize)]
struct Leaf {
    path: String,
    files: usize,
    bytes: u64,
    /// Unknown where Hive did not know those that were there.
    rows: Option<u64>,
}

fn values_of(path: &str) -> Vec<String> {
    path.split('/').filter_map(key_and_value).map(|(_, value)| value.unwrap_or(DEFAULT_PARTITION.into())).collect()
}

impl Leaf {
    /// Hive answers some queries from statistics that it takes to be accurate, so those of columns lose that mark.
    fn record(&self, properties: &mut Properties, is_known: bool) {
        for stale in [ACCURATE, "numRows", "rawDataSize", "transient_lastDdlTime", UNFILLED] {
            properties.remove(stale);
        }
        properties.retain(|key, _| !key.starts_with("spark.sql.statistics."));
        properties.extend([("numFiles".into(), self.files.to_string()), ("totalSize".into(), self.bytes.to_string())]);
        // Without this one, Hive 4 counts the files again and forgets the rows.
        properties.entry("numFilesErasureCoded".into()).or_insert("0".into());
        if let Some(rows) = self.rows.filter(|_| is_known) {
            properties
                .extend([("numRows".into(), rows.to_string()), (ACCURATE.into(), r#"{"BASIC_STATS":"true"}"#.into())]);
        }
    }
}

/// The rows that statistics state, if they are marked accurate and are of files of this size.
fn known_rows(properties: &Properties, bytes: u64) -> Option<u64> {
    let number = |key| properties.get(key)?.parse::<u64>().ok();
    let is_accurate = properties.get(ACCURATE).is_some_and(|marks| marks.contains(r#""BASIC_STATS":"true""#));
    number("numRows").filter(|_| is_accurate && number("totalSize") == Some(bytes))
}

impl Registrar {
    fn planned(&self) -> Result<&Table> {
        self.planned.as_ref().ok_or_else(|| Error::internal("no table was planned"))
    }

    fn is_anew(&self) -> bool {
        self.target.creation == Creation::Anew
    }

    fn partitions<'a>(
        &self,
        name: &TableName,
        paths: impl Iterator<Item = &'a str>,
    ) -> Result<HashMap<Vec<String>, Partition>> {
        let paths: Vec<&str> = paths.filter(|path| !path.is_empty()).collect();
        let partitions = self.target.metastore.partitions(name, &paths)?;
        Ok(partitions.into_iter().map(|partition| (partition.values.clone(), partition)).collect())
    }

    /// Creates and drops the table under another name, so that a refusal comes while the old one still stands.
    fn try_definition(&self, planned: &Table) -> Result<()> {
        let (metastore, mut name) = (&self.target.metastore, self.target.name.clone());
        name.table = format!("ladle_trial_{}", crate::digest(&name.table));
        let trial = Table::new(true, planned.storage.clone(), planned.keys.clone(), planned.properties.clone());
        metastore.drop_table(&name, false)?;
        metastore.create_table(trial.to_create(&name, &metastore.user()))?;
        metastore.drop_table(&name, false)
    }

    fn require_own_partitions(&self, table: &Table, leaves: &[&str]) -> Result<()> {
        let partitions = self.partitions(&self.target.name, leaves.iter().copied())?;
        for (path, partition) in leaves.iter().filter_map(|path| Some((path, partitions.get(&values_of(path))?))) {
            let (own, usual) = (&partition.storage, format!("{}/{path}", table.storage.location.trim_end_matches('/')));
            let is_alike = || {
                Stored::of(table, own)
                    .is_ok_and(|own| Stored::of(table, &table.storage).is_ok_and(|usual| own.is_like(&usual)))
            };
            let why = if own.location.trim_end_matches('/') != usual {
                format!("lies at {}, not in the table's directory", own.location)
            } else if !(self.replaces || is_alike() && table.storage.columns.starts_with(&own.columns)) {
                "is stored in another way than the table; --hive-overwrite replaces it".into()
            } else {
                continue;
            };
            return Err(Error::usage(format!("cannot write {}: its partition {path} {why}", self.target)));
        }
        Ok(())
    }

    fn record(&self, entry: &Entry, mut table: Table, is_known: bool) -> Result<()> {
        let (metastore, name) = (&self.target.metastore, &entry.name);
        let old = self.partitions(name, entry.leaves.iter().map(|leaf| leaf.path.as_str()))?;
        let (mut added, mut altered) = (Vec::new(), Vec::new());
        let mut alters_table = table.properties.remove(UNFILLED).is_some();
        for leaf in &entry.leaves {
            if leaf.path.is_empty() {
                leaf.record(&mut table.properties, is_known);
                alters_table = true;
                continue;
            }
            let (values, location) =
                (values_of(&leaf.path), format!("{}/{}", entry.location.trim_end_matches('/'), leaf.path));
            let old = old.get(&values);
            let mut properties = old.map(|old| old.properties.clone()).unwrap_or_default();
            leaf.record(&mut properties, is_known);
            if old.is_some() { &mut altered } else { &mut added }.push(table.partition(
                old,
                &values,
                &location,
                &properties,
            ));
        }
        metastore.add_partitions(name, &added)?;
        metastore.alter_partitions(name, &altered)?;
        if alters_table { metastore.alter_table(name, table.to_alter()) } else { Ok(()) }
    }
}

impl Catalog for Registrar {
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
        let place =
            |table: &Table| metastore.locate(&table.storage.location).map(|location| location.path().to_owned());
        let is_as_planned = Stored::of(&table, &table.storage)
            .is_ok_and(|own| Stored::of(planned, &planned.storage).is_ok_and(|other| own.is_like(&other)))
            && place(&table)? == place(planned)?
            && table.keys == planned.keys
            && planned.storage.columns.starts_with(&table.storage.columns);
        if !is_as_planned && is_new {
            metastore.drop_table(name, false)?;
            return Err(Error::usage(format!(
                "the metastore changed {} as it created it; create it in Hive first, or give --external-table-dir",
                self.target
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
        let partitions = self.partitions(
            name,
            changes.iter().filter(|change| change.bytes_before > 0).map(|change| change.path.as_str()),
        )?;
        let leaves = changes.iter().map(|LeafChange { path, rows_gained, bytes_before, files, bytes }| {
            let properties = if path.is_empty() {
                Some(&table.properties)
            } else {
                partitions.get(&values_of(path)).map(|old| &old.properties)
            };
            let before = if *bytes_before == 0 {
                Some(0)
            } else {
                properties.and_then(|properties| known_rows(properties, *bytes_before))
            };
            Leaf {
                path: path.clone(),
                files: *files,
                bytes: *bytes,
                rows: before.and_then(|rows| rows.checked_add_signed(*rows_gained)),
            }
        });
        let replacement = self.planned.clone().filter(|_| self.is_anew());
        let location = replacement.as_ref().unwrap_or(&table).storage.location.clone();
        serde_json::to_value(Entry { name: name.clone(), location, replacement, leaves: leaves.collect() })
            .map_err(Error::internal)
    }

    fn register(&self, entry: &Value, is_current: &dyn Fn() -> Result<bool>) -> Result<()> {
        let entry = Entry::deserialize(entry)
            .map_err(|_| Error::storage("an unfinished commit is of a newer ladle; run that version"))?;
        let (metastore, name) = (&self.target.metastore, &entry.name);
        if let Some(replacement) = &entry.replacement {
            let is_elsewhere = metastore.table(name)?.is_some_and(|old| {
                !old.storage.location.starts_with(&entry.location) && !entry.location.starts_with(&old.storage.location)
            });
            metastore.drop_table(name, is_elsewhere)?;
            metastore.create_table(replacement.to_create(name, &metastore.user()))?;
        }
        // Whoever dropped the table meanwhile wants none.
        let Some(table) = metastore.table(name)? else { return Ok(()) };
        self.record(&entry, table, true)?;
        if is_current()? {
            return Ok(());
        }
        // Another run has finished this commit, and its own statistics may just have been overwritten.
        metastore.table(name)?.map_or(Ok(()), |table| self.record(&entry, table, false))
    }
}
