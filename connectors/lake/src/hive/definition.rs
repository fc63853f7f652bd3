//! Tables and partitions as the metastore describes them, with the numbers of their Thrift fields.

use std::fmt;

use ladle_core::{Error, Result};
use serde::{Deserialize, Serialize};
use thrift::protocol::TType;

use super::wire::{Properties, Struct, Value};

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableName {
    pub(super) database: String,
    pub(super) table: String,
}

impl TableName {
    /// `table` may be `database.table`, which wins over `database`.
    pub fn new(database: Option<&str>, table: &str) -> Result<Self> {
        let (database, table) = table.split_once('.').unwrap_or((database.unwrap_or("default"), table));
        let [database, table] = [database, table].map(|name| name.trim().trim_matches('`').to_lowercase());
        let is_legal =
            |name: &str| !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        if let Some(name) = [&database, &table].into_iter().find(|name| !is_legal(name)) {
            return Err(Error::usage(format!(
                "{name:?} is no name for Hive, which takes letters, digits and _; choose one with --hive-table"
            )));
        }
        Ok(Self { database, table })
    }

    /// Most calls start with the two names.
    pub(super) fn arguments(&self) -> Struct {
        Struct::default().with(1, self.database.as_str()).with(2, self.table.as_str())
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Column {
    pub name: String,
    pub hive_type: String,
    pub comment: String,
}

impl PartialEq for Column {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, &self.hive_type) == (&other.name, &other.hive_type)
    }
}

fn read_columns(columns: &[Value]) -> Vec<Column> {
    let column = |column: Struct| Column { name: column.text(1), hive_type: column.text(2), comment: column.text(3) };
    columns.iter().map(Value::part).map(column).collect()
}

fn write_columns(columns: &[Column]) -> Value {
    Value::parts(columns.iter().map(|column| {
        let written = Struct::default().with(1, column.name.as_str()).with(2, column.hive_type.as_str());
        if column.comment.is_empty() { written } else { written.with(3, column.comment.as_str()) }
    }))
}

/// Where and how the files of a table or partition lie.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Storage {
    pub columns: Vec<Column>,
    pub location: String,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_properties: Properties,
    pub is_bucketed: bool,
    pub is_skewed: bool,
}

impl Storage {
    fn read(storage: &Struct) -> Self {
        Self {
            columns: read_columns(storage.list(1)),
            location: storage.text(2),
            input_format: storage.text(3),
            output_format: storage.text(4),
            serde: storage.part(7).text(2),
            serde_properties: storage.part(7).properties(3),
            is_bucketed: !storage.list(8).is_empty(),
            is_skewed: matches!(storage.0.get(&12), Some(Value::Bool(true))),
        }
    }

    fn write(&self) -> Struct {
        let skew = Struct::default()
            .with(1, Value::texts([]))
            .with(2, Value::List(TType::List, Vec::new()))
            .with(3, Value::Map(TType::List, TType::String, Vec::new()));
        Struct::default()
            .with(1, write_columns(&self.columns))
            .with(2, self.location.as_str())
            .with(3, self.input_format.as_str())
            .with(4, self.output_format.as_str())
            .with(5, Value::Bool(false))
            .with(6, Value::I32(-1))
            .with(7, Struct::default().with(2, self.serde.as_str()).with(3, &self.serde_properties))
            .with(8, Value::texts([]))
            .with(9, Value::parts([]))
            .with(10, &Properties::new())
            .with(11, skew)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Table {
    pub kind: String,
    pub storage: Storage,
    pub keys: Vec<Column>,
    pub properties: Properties,
    /// As the metastore gave it.
    #[serde(skip)]
    original: Struct,
}

impl Table {
    pub fn new(is_external: bool, storage: Storage, keys: Vec<Column>, mut properties: Properties) -> Self {
        properties.extend(is_external.then(|| ("EXTERNAL".into(), "TRUE".into())));
        let kind = if is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" }.into();
        Self { kind, storage, keys, properties, original: Struct::default() }
    }

    pub fn read(table: Struct) -> Self {
        let (storage, keys) = (Storage::read(&table.part(7)), read_columns(table.list(8)));
        Self { kind: table.text(12), storage, keys, properties: table.properties(9), original: table }
    }

    pub fn is_true(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    pub fn to_create(&self, name: &TableName, owner: &str) -> Struct {
        Struct::default()
            .with(1, name.table.as_str())
            .with(2, name.database.as_str())
            .with(3, owner)
            .with(7, self.storage.write())
            .with(8, write_columns(&self.keys))
            .with(9, &self.properties)
            .with(12, self.kind.as_str())
    }

    /// With the columns and properties that it has now.
    pub fn to_alter(&self) -> Struct {
        let storage = self.original.part(7).with(1, write_columns(&self.storage.columns));
        self.original.clone().with(7, storage).with(9, &self.properties)
    }

    /// A partition that is stored as this table is.
    pub fn partition(
        &self,
        old: Option<&Partition>,
        values: &[String],
        location: &str,
        properties: &Properties,
    ) -> Struct {
        let partition = old.map_or_else(
            || {
                let values = Value::texts(values.iter().map(String::as_str));
                Struct::default().with(1, values).with(2, &*self.original.text(2)).with(3, &*self.original.text(1))
            },
            |old| old.original.clone(),
        );
        partition.with(6, self.original.part(7).with(2, location)).with(7, properties)
    }
}

pub struct Partition {
    pub values: Vec<String>,
    pub storage: Storage,
    pub properties: Properties,
    original: Struct,
}

impl Partition {
    pub fn read(partition: Struct) -> Self {
        let (values, storage) =
            (partition.list(1).iter().map(Value::text).collect(), Storage::read(&partition.part(6)));
        Self { values, storage, properties: partition.properties(7), original: partition }
    }
}
