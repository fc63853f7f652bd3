//! A Hive table as a source. Only the partitions that may pass a scan's filters are listed.

use std::cmp::Ordering;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Applies, Comparison, Error, Filter, Result, Scan, Table};
use ladle_formats::TableColumns;
use ladle_values::convert::{find_column, require_column};
use ladle_values::order::{parse_rank, ranked_field};

use super::defaults::{constant, spark_defaults};
use super::definition::{StorageDescriptor, TableDefinition, TableName};
use super::metastore::Metastore;
use super::storage::StorageFormat;
use super::types::{avro_columns, read_field};
use crate::files::partitions::{DEFAULT_PARTITION, key_and_value};
use crate::files::{Dataset, LastCommit, PartitionKey, TableDirectory, TextInput, Wanted};

pub struct HiveTable {
    metastore: Metastore,
    name: TableName,
    table: TableDefinition,
    avro_schema: Option<serde_json::Value>,
    /// The partition keys come last.
    schema: SchemaRef,
    text: TextInput,
    zone: TimeZone,
    last_commit: LastCommit,
}

impl HiveTable {
    /// `text` overrides how text files are read. What it leaves unset comes from the table's definition.
    pub fn open(metastore: &Metastore, name: &TableName, text: TextInput, zone: TimeZone) -> Result<Self> {
        let mut table = metastore.table(name)?.ok_or_else(|| Error::usage(format!("Hive has no table {name}")))?;
        let avro_schema = StorageFormat::of(&table, &table.storage)
            .and_then(|stored| stored.avro_schema(metastore))
            .map_err(|error| error.context(format!("cannot read the Hive table {name}")))?;
        if let Some(record) = &avro_schema {
            table.storage.columns = avro_columns(record);
            table.storage.columns.retain(|column| table.keys.iter().all(|key| key.name != column.name));
        }
        let fields: Vec<Field> = table.storage.columns.iter().chain(&table.keys).map(read_field).collect();
        let (metastore, schema) = (metastore.clone(), Arc::new(Schema::new(fields)));
        Ok(Self {
            metastore,
            name: name.clone(),
            table,
            avro_schema,
            schema,
            text,
            zone,
            last_commit: LastCommit::default(),
        })
    }

    /// The table's columns, and how to find them in files that have this storage descriptor.
    pub fn columns(&self, storage: &StorageDescriptor) -> Result<Arc<TableColumns>> {
        let stored = StorageFormat::of(&self.table, storage)?;
        let fields: Vec<Field> = self.table.storage.columns.iter().map(read_field).collect();
        let defaults = spark_defaults(&stored)?.into_iter().filter_map(|(name, sql)| {
            let column = find_column(fields.iter().map(|field| field.name().as_str()), &name)?;
            Some((column, constant(&sql, &fields[column]).ok_or(sql)))
        });
        let (defaults, matching) = (defaults.collect(), stored.matching(self.avro_schema.as_ref()));
        Ok(Arc::new(TableColumns { fields, matching, defaults }))
    }

    /// The filters that pick the partitions with these values.
    pub fn fixing(&self, keys: &[PartitionKey]) -> Result<Vec<Filter>> {
        let filter = |key: &PartitionKey| {
            let place = require_column(self.table.keys.iter().map(|key| key.name.as_str()), &key.name);
            let column =
                self.table.storage.columns.len() + place.map_err(|error| error.context("cannot pick a partition"))?;
            Ok(Filter::Compare { column, operator: Comparison::Equal, value: key.value.clone().unwrap_or_default() })
        };
        keys.iter().map(filter).collect()
    }

    pub fn dataset(&self, filters: &[Filter]) -> Result<Dataset> {
        let root = self.metastore.locate(&self.table.storage.location)?;
        self.last_commit.hold(&root)?;
        let directory = |storage: &StorageDescriptor, values: &[String]| {
            let keys = self.table.keys.iter().map(|key| key.name.clone());
            Ok(TableDirectory {
                location: root
                    .resolve_near(&storage.location)
                    .map_or_else(|| self.metastore.locate(&storage.location), Ok)?,
                partition: keys
                    .zip(values.iter().map(|value| Some(value.clone()).filter(|value| value != DEFAULT_PARTITION)))
                    .collect(),
                text: StorageFormat::of(&self.table, storage)?.text_input()?,
                table: self.columns(storage)?,
            })
        };
        let directories = if self.table.keys.is_empty() {
            vec![directory(&self.table.storage, &[])?]
        } else {
            let names = self.metastore.partition_names(&self.name)?;
            let wanted = names.iter().map(String::as_str).filter(|name| {
                let values: Vec<_> = name.split('/').filter_map(key_and_value).map(|(_, value)| value).collect();
                filters.iter().all(|filter| self.may_pass(filter, &values))
            });
            let mut partitions = self.metastore.partitions(&self.name, &wanted.collect::<Vec<_>>())?;
            partitions.sort_by(|a, b| a.values.cmp(&b.values));
            partitions
                .iter()
                .map(|partition| directory(&partition.storage, &partition.values))
                .collect::<Result<_>>()?
        };
        let columns = self.table.storage.columns.iter().map(|column| column.name.clone()).collect();
        let dataset = Dataset::of_table(&root, directories, columns, self.text.clone())?;
        self.last_commit.hold(&root).map(|()| dataset)
    }

    fn may_pass(&self, filter: &Filter, values: &[Option<String>]) -> bool {
        let value = |column: &usize| values.get(column.checked_sub(self.table.storage.columns.len())?);
        match filter {
            Filter::All(parts) => parts.iter().all(|part| self.may_pass(part, values)),
            Filter::Any(parts) => parts.iter().any(|part| self.may_pass(part, values)),
            Filter::IsNull { column, negated } => value(column).is_none_or(|own| own.is_some() == *negated),
            Filter::Compare { column, operator, value: other } => match value(column) {
                None => true,
                Some(None) => false,
                Some(Some(own)) => {
                    self.order(self.schema.field(*column), own, other).is_none_or(|order| operator.holds(order))
                }
            },
        }
    }

    fn order(&self, field: &Field, own: &str, other: &str) -> Option<Ordering> {
        if *field.data_type() == DataType::Utf8 {
            return Some(own.cmp(other));
        }
        let field = ranked_field(field).filter(|field| !field.data_type().is_floating())?;
        Some(parse_rank(own, &field, &self.zone).ok()?.cmp(&parse_rank(other, &field, &self.zone).ok()?))
    }
}

impl Table for HiveTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn applies(&self, _: &Filter) -> Applies {
        if self.table.keys.is_empty() { Applies::Not } else { Applies::Loosely }
    }

    fn scan(&self, columns: &[usize], filters: &[Filter], _: Option<usize>) -> Result<Scan> {
        Ok(Scan::new(self.dataset(filters)?.source(Wanted::some(&self.schema, columns, &self.zone))))
    }
}
