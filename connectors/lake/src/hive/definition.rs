//! Tables and partitions as the metastore describes them, read from and written as Thrift structs.

use std::fmt;

use ladle_core::{Error, Result, Setting};
use serde::{Deserialize, Serialize};
use thrift::protocol::TType;

use super::fields::{DB_NAME, TBL_NAME, field_schema, partition, sd, serde_info, skewed_info, table};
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
                "{name:?} is no name for Hive, which takes letters, digits and _; choose one with {}",
                Setting("hive://database.table")
            )));
        }
        Ok(Self { database, table })
    }

    /// The arguments that most calls start with: the names of the database and the table.
    pub(super) fn arguments(&self) -> Struct {
        Struct::default().with(DB_NAME, self.database.as_str()).with(TBL_NAME, self.table.as_str())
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
    let column = |column: Struct| Column {
        name: column.text(field_schema::NAME),
        hive_type: column.text(field_schema::TYPE),
        comment: column.text(field_schema::COMMENT),
    };
    columns.iter().map(Value::part).map(column).collect()
}

fn write_columns(columns: &[Column]) -> Value {
    Value::parts(columns.iter().map(|column| {
        let written = Struct::default()
            .with(field_schema::NAME, column.name.as_str())
            .with(field_schema::TYPE, column.hive_type.as_str());
        if column.comment.is_empty() { written } else { written.with(field_schema::COMMENT, column.comment.as_str()) }
    }))
}

/// Where the files of a table or partition are, and the classes that read and write them.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct StorageDescriptor {
    pub columns: Vec<Column>,
    pub location: String,
    pub input_format: String,
    pub output_format: String,
    pub serde: String,
    pub serde_properties: Properties,
    pub is_bucketed: bool,
    pub is_skewed: bool,
}

impl StorageDescriptor {
    fn read(storage: &Struct) -> Self {
        Self {
            columns: read_columns(storage.list(sd::COLS)),
            location: storage.text(sd::LOCATION),
            input_format: storage.text(sd::INPUT_FORMAT),
            output_format: storage.text(sd::OUTPUT_FORMAT),
            serde: storage.part(sd::SERDE_INFO).text(serde_info::SERIALIZATION_LIB),
            serde_properties: storage.part(sd::SERDE_INFO).properties(serde_info::PARAMETERS),
            is_bucketed: !storage.list(sd::BUCKET_COLS).is_empty(),
            is_skewed: matches!(storage.0.get(&sd::STORED_AS_SUB_DIRECTORIES), Some(Value::Bool(true))),
        }
    }

    fn write(&self) -> Struct {
        const NOT_BUCKETED: i32 = -1;
        let serde = Struct::default()
            .with(serde_info::SERIALIZATION_LIB, self.serde.as_str())
            .with(serde_info::PARAMETERS, &self.serde_properties);
        let skew = Struct::default()
            .with(skewed_info::SKEWED_COL_NAMES, Value::texts([]))
            .with(skewed_info::SKEWED_COL_VALUES, Value::List(TType::List, Vec::new()))
            .with(skewed_info::SKEWED_COL_VALUE_LOCATION_MAPS, Value::Map(TType::List, TType::String, Vec::new()));
        Struct::default()
            .with(sd::COLS, write_columns(&self.columns))
            .with(sd::LOCATION, self.location.as_str())
            .with(sd::INPUT_FORMAT, self.input_format.as_str())
            .with(sd::OUTPUT_FORMAT, self.output_format.as_str())
            .with(sd::COMPRESSED, Value::Bool(false))
            .with(sd::NUM_BUCKETS, Value::I32(NOT_BUCKETED))
            .with(sd::SERDE_INFO, serde)
            .with(sd::BUCKET_COLS, Value::texts([]))
            .with(sd::SORT_COLS, Value::parts([]))
            .with(sd::PARAMETERS, &Properties::new())
            .with(sd::SKEWED_INFO, skew)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct TableDefinition {
    pub kind: String,
    pub storage: StorageDescriptor,
    pub keys: Vec<Column>,
    pub properties: Properties,
    /// The struct as the metastore gave it. It has fields that ladle does not know, which an alteration must send back.
    #[serde(skip)]
    original: Struct,
}

impl TableDefinition {
    pub fn new(is_external: bool, storage: StorageDescriptor, keys: Vec<Column>, mut properties: Properties) -> Self {
        properties.extend(is_external.then(|| ("EXTERNAL".into(), "TRUE".into())));
        let kind = if is_external { "EXTERNAL_TABLE" } else { "MANAGED_TABLE" }.into();
        Self { kind, storage, keys, properties, original: Struct::default() }
    }

    pub fn read(table: Struct) -> Self {
        let (storage, keys) =
            (StorageDescriptor::read(&table.part(table::SD)), read_columns(table.list(table::PARTITION_KEYS)));
        Self {
            kind: table.text(table::TABLE_TYPE),
            storage,
            keys,
            properties: table.properties(table::PARAMETERS),
            original: table,
        }
    }

    pub fn is_true(&self, property: &str) -> bool {
        self.properties.get(property).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// The Thrift struct that creates this table.
    pub fn to_create(&self, name: &TableName, owner: &str) -> Struct {
        Struct::default()
            .with(table::TABLE_NAME, name.table.as_str())
            .with(table::DB_NAME, name.database.as_str())
            .with(table::OWNER, owner)
            .with(table::SD, self.storage.write())
            .with(table::PARTITION_KEYS, write_columns(&self.keys))
            .with(table::PARAMETERS, &self.properties)
            .with(table::TABLE_TYPE, self.kind.as_str())
    }

    /// The Thrift struct that alters the table to have this definition's columns and properties.
    pub fn to_alter(&self) -> Struct {
        let storage = self.original.part(table::SD).with(sd::COLS, write_columns(&self.storage.columns));
        self.original.clone().with(table::SD, storage).with(table::PARAMETERS, &self.properties)
    }

    /// The Thrift struct of a partition that is stored as this table is. It keeps the other fields of `old`.
    pub fn partition(
        &self,
        old: Option<&PartitionDefinition>,
        values: &[String],
        location: &str,
        properties: &Properties,
    ) -> Struct {
        let partition = old.map_or_else(
            || {
                let values = Value::texts(values.iter().map(String::as_str));
                Struct::default()
                    .with(partition::VALUES, values)
                    .with(partition::DB_NAME, &*self.original.text(table::DB_NAME))
                    .with(partition::TABLE_NAME, &*self.original.text(table::TABLE_NAME))
            },
            |old| old.original.clone(),
        );
        let storage = self.original.part(table::SD).with(sd::LOCATION, location);
        partition.with(partition::SD, storage).with(partition::PARAMETERS, properties)
    }
}

pub struct PartitionDefinition {
    pub values: Vec<String>,
    pub storage: StorageDescriptor,
    pub properties: Properties,
    original: Struct,
}

impl PartitionDefinition {
    pub fn read(partition: Struct) -> Self {
        let (values, storage) = (
            partition.list(partition::VALUES).iter().map(Value::text).collect(),
            StorageDescriptor::read(&partition.part(partition::SD)),
        );
        Self { values, storage, properties: partition.properties(partition::PARAMETERS), original: partition }
    }
}
