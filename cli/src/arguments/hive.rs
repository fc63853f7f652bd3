//! The flags for Hive tables, in Sqoop's two sets: Hive's and HCatalog's.

use clap::Args;
use ladle_core::{Error, Result};
use ladle_lake::files::PartitionKey;
use ladle_lake::hive::{MetastoreOptions, TableName};

use super::literals;

/// Which metastore, and which table or partition in it.
#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct HiveAccess {
    /// thrift://host:port, or several with commas between [default: from hive-site.xml]
    #[arg(long, value_name = "URIS")]
    hive_metastore: Option<String>,
    /// Where conf/hive-site.xml is, if HIVE_CONF_DIR does not say
    #[arg(long, value_name = "DIR")]
    hive_home: Option<String>,
    /// A Hive table, matched to the columns by name
    #[arg(long, value_name = "TABLE")]
    pub hcatalog_table: Option<String>,
    /// Its database [default: default]
    #[arg(long, value_name = "DATABASE")]
    pub hcatalog_database: Option<String>,
    /// Partition keys with fixed values
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "hcatalog_partition_values")]
    hcatalog_partition_keys: Vec<String>,
    /// Those values
    #[arg(long, value_name = "X,Y", value_delimiter = ',', requires = "hcatalog_partition_keys")]
    hcatalog_partition_values: Vec<String>,
    /// One partition key with a fixed value
    #[arg(long, value_name = "KEY")]
    hive_partition_key: Option<String>,
    /// That value
    #[arg(long, value_name = "VALUE", requires = "hive_partition_key")]
    hive_partition_value: Option<String>,
    /// Columns' types in a table that is created, such as price=DECIMAL(10,2)
    #[arg(long, value_name = "COLUMN=TYPE,...", value_parser = |text: &str| literals::hive_types(text).map(HiveTypes))]
    pub map_column_hive: Option<HiveTypes>,
}

#[derive(Clone)]
pub struct HiveTypes(pub Vec<(String, String)>);

impl HiveAccess {
    pub fn metastore(&self) -> MetastoreOptions {
        MetastoreOptions { uris: self.hive_metastore.clone(), home: self.hive_home.clone() }
    }

    pub fn hcatalog_name(&self) -> Result<Option<TableName>> {
        self.hcatalog_table.as_ref().map(|table| TableName::new(self.hcatalog_database.as_deref(), table)).transpose()
    }

    /// As in Sqoop, HCatalog's lists win over Hive's one key.
    pub fn partition_keys(&self) -> Result<Vec<PartitionKey>> {
        let (keys, values) = (&self.hcatalog_partition_keys, &self.hcatalog_partition_values);
        if keys.len() != values.len() {
            return Err(Error::usage(
                "--hcatalog-partition-keys and --hcatalog-partition-values must be lists of one length",
            ));
        } else if keys.is_empty() {
            let key = |name: &String| PartitionKey { name: name.clone(), value: self.hive_partition_value.clone() };
            return Ok(self.hive_partition_key.iter().map(key).collect());
        }
        let key = |(name, value): (&String, &String)| PartitionKey {
            name: name.trim().into(),
            value: Some(value.trim().into()),
        };
        Ok(keys.iter().zip(values).map(key).collect())
    }
}

#[derive(Args)]
#[command(next_help_heading = "Hive")]
pub struct HiveOutput {
    /// Write to a Hive table, which is created if need be
    #[arg(long, conflicts_with_all = ["hcatalog_table", "hbase_table"])]
    pub hive_import: bool,
    /// Its name, or database.name [default: the source table's]
    #[arg(long, value_name = "TABLE")]
    pub hive_table: Option<String>,
    /// Its database [default: default]
    #[arg(long, value_name = "DATABASE")]
    pub hive_database: Option<String>,
    /// Replace the table's rows, or those of the partitions that are written
    #[arg(long)]
    pub hive_overwrite: bool,
    /// Fail if the table exists
    #[arg(long)]
    pub create_hive_table: bool,
    /// Create the table as an external one in this directory
    #[arg(long, value_name = "PATH")]
    pub external_table_dir: Option<String>,
    /// Add the source's new columns to the table
    #[arg(long)]
    pub add_columns: bool,
    /// Create the --hcatalog-table, as ORC unless a format is named
    #[arg(long, requires = "hcatalog_table")]
    pub create_hcatalog_table: bool,
    /// The same, in the place of a table of that name
    #[arg(long, requires = "hcatalog_table", conflicts_with = "create_hcatalog_table")]
    pub drop_and_create_hcatalog_table: bool,
    /// Create it as an external table
    #[arg(long, requires = "hcatalog_table")]
    pub hcatalog_external_table: bool,
    /// The end of its CREATE TABLE, such as "stored as parquet"
    #[arg(long, value_name = "DDL")]
    pub hcatalog_storage_stanza: Option<String>,
    #[command(flatten)]
    pub access: HiveAccess,
}
