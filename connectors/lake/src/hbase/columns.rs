//! Where a table's columns lie in HBase: in the row key, or in cells.

use arrow_schema::{Field, Schema};
use ladle_core::{Error, Result, Setting};
use ladle_values::convert::{find_column, require_column};
use ladle_values::java_bytes::{is_bytes, mark_bytes};

use super::client::{Cluster, Families, TableName};

/// What Sqoop puts between the parts of a row key.
pub const SEPARATOR: u8 = b'_';

/// Where the user wants the columns of a table to be stored.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Mapping {
    pub key: Vec<String>,
    /// The family of the columns that `places` does not list.
    pub family: Option<String>,
    /// Columns, each with its family, and with its qualifier if that is not the column's name.
    pub places: Vec<(String, String, Option<String>)>,
    /// Whether the key's columns are cells too.
    pub stores_key: bool,
}

#[derive(Clone)]
pub enum ColumnPlacement {
    /// One of the parts of the row key.
    Key(usize),
    Cell {
        family: String,
        qualifier: String,
    },
    Nowhere,
}

#[derive(Clone)]
pub struct Declared {
    pub field: Field,
    pub place: ColumnPlacement,
    /// Whether it is encoded by Java's `Bytes.toBytes`, and not as text.
    pub is_bytes: bool,
}

impl Declared {
    /// A name with a colon is `family:qualifier`, and gives the column that qualifier's name. Any other is the next
    /// part of the row key.
    pub fn list(columns: Vec<(Field, bool, Option<String>)>) -> Vec<Self> {
        let mut parts = 0..;
        let declared = columns.into_iter().map(|(field, is_bytes, alias)| {
            let (place, name) = match field.name().split_once(':') {
                Some((family, qualifier)) => {
                    (ColumnPlacement::Cell { family: family.into(), qualifier: qualifier.into() }, qualifier)
                }
                None => (ColumnPlacement::Key(parts.next().unwrap_or(0)), field.name().as_str()),
            };
            let named = field.clone().with_name(alias.as_deref().unwrap_or(name));
            Self { field: if is_bytes { mark_bytes(named) } else { named }, place, is_bytes }
        });
        declared.collect()
    }
}

impl Mapping {
    pub(super) fn key_columns(&self, schema: &Schema) -> Result<Vec<usize>> {
        if self.key.is_empty() {
            return Err(Error::usage(format!(
                "the rows have no primary key, so name the row key's columns with {}",
                Setting("mapping.key")
            )));
        }
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        self.key
            .iter()
            .map(|name| require_column(names(), name).map_err(|error| error.context("the row key")))
            .collect()
    }

    /// The place of each of the columns. Those in `unstored` get no cell.
    pub fn declare(&self, schema: &Schema, unstored: &[String]) -> Result<Vec<Declared>> {
        let (key, names) = (self.key_columns(schema)?, || schema.fields().iter().map(|field| field.name().as_str()));
        let mut own = vec![None; schema.fields().len()];
        for (name, family, qualifier) in &self.places {
            own[require_column(names(), name).map_err(|error| error.context(Setting("mapping.places")))?] =
                Some((family, qualifier));
        }
        let declared = schema.fields().iter().zip(own).enumerate().map(|(index, (field, own))| {
            let cell = |family: &String, qualifier: &Option<String>| ColumnPlacement::Cell {
                family: family.clone(),
                qualifier: qualifier.clone().unwrap_or(field.name().clone()),
            };
            let is_unstored = find_column(unstored.iter().map(String::as_str), field.name()).is_some();
            let place = match (own, key.iter().position(|column| *column == index), &self.family) {
                (Some((family, qualifier)), ..) => cell(family, qualifier),
                (None, Some(part), _) if is_unstored || !self.stores_key => ColumnPlacement::Key(part),
                _ if is_unstored => ColumnPlacement::Nowhere,
                (None, _, Some(family)) => cell(family, &None),
                _ => {
                    return Err(Error::usage(format!(
                        "column {} has no family; give {}, or add it to {}",
                        field.name(),
                        Setting("mapping.family"),
                        Setting("mapping.places")
                    )));
                }
            };
            Ok(Declared { field: field.as_ref().clone(), place, is_bytes: is_bytes(field) })
        });
        let declared: Vec<Declared> = declared.collect::<Result<_>>()?;
        let mut seen = std::collections::HashSet::new();
        if let Some((_, family, qualifier)) =
            cells(&declared).find(|(_, family, qualifier)| !seen.insert((*family, *qualifier)))
        {
            return Err(Error::usage(format!("two columns would share the cell {family}:{qualifier}")));
        }
        Ok(declared)
    }
}

/// Each column that is a cell, with its family and qualifier.
pub fn cells(columns: &[Declared]) -> impl Iterator<Item = (usize, &str, &str)> {
    columns.iter().enumerate().filter_map(|(index, column)| match &column.place {
        ColumnPlacement::Cell { family, qualifier } => Some((index, family.as_str(), qualifier.as_str())),
        _ => None,
    })
}

pub fn families(columns: &[Declared]) -> Vec<String> {
    let families: std::collections::BTreeSet<_> = cells(columns).map(|(_, family, _)| family.to_owned()).collect();
    families.into_iter().collect()
}

/// Returns the table's families, and fails if it does not exist or lacks a `wanted` one. The list is empty for an
/// account that may not see them. The region servers then refuse a family that is not there.
pub fn require_families(cluster: &Cluster, table: &TableName, wanted: &[String], advice: &str) -> Result<Vec<String>> {
    let own = match cluster.families(table)? {
        Families::NoTable => return Err(Error::usage(format!("HBase has no table {table}{advice}"))),
        Families::Hidden => return Ok(Vec::new()),
        Families::Known(own) => own,
    };
    match wanted.iter().find(|family| !own.contains(family)) {
        Some(lacking) => {
            Err(Error::usage(format!("the HBase table {table} has no family {lacking:?}, only {own:?}{advice}")))
        }
        None => Ok(own),
    }
}
