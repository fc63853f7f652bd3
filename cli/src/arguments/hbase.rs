//! The flags for HBase tables.

use clap::{Args, ValueEnum};
use ladle_jobs::Site;
use ladle_lake::hbase::Mapping;

use super::literals;

/// Which table, and where the columns lie in it.
#[derive(Args)]
#[command(next_help_heading = "HBase")]
pub struct HBaseLayout {
    /// An HBase table, or namespace:table
    #[arg(long, value_name = "TABLE", conflicts_with = "hcatalog_table")]
    pub hbase_table: Option<String>,
    /// The family of the cells
    #[arg(long, value_name = "FAMILY", requires = "hbase_table")]
    column_family: Option<String>,
    /// The columns that make the row key, joined by _ [default: the primary key]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    hbase_row_key: Vec<String>,
    /// Other families for some columns, and other qualifiers
    #[arg(long, value_name = "COLUMN=FAMILY[:QUALIFIER],...", value_delimiter = ',', requires = "hbase_table", value_parser = literals::hbase_place)]
    hbase_map: Vec<(String, String, Option<String>)>,
}

impl HBaseLayout {
    pub fn mapping(&self, site: &Site) -> Mapping {
        Mapping {
            key: self.hbase_row_key.iter().map(|name| name.trim().to_owned()).collect(),
            family: self.column_family.clone(),
            places: self.hbase_map.clone(),
            stores_key: site.properties().is_true("sqoop.hbase.add.row.key"),
        }
    }
}

#[derive(Args)]
#[command(next_help_heading = "HBase")]
pub struct HBaseOutput {
    #[command(flatten)]
    pub layout: HBaseLayout,
    /// Create the table, or a family that it lacks
    #[arg(long)]
    pub hbase_create_table: bool,
    /// How many regions a new table gets [default: by the source's rows]
    #[arg(long, value_name = "N", requires = "hbase_create_table", value_parser = clap::value_parser!(u16).range(1..=4096))]
    pub hbase_regions: Option<u16>,
    /// What a NULL does to the cell that is there
    #[arg(long, value_enum, default_value_t)]
    pub hbase_null_incremental_mode: NullMode,
    /// Delete the rows for which this boolean column is true
    #[arg(long, value_name = "COLUMN", requires = "hbase_table")]
    pub hbase_delete_column: Option<String>,
    /// The same cells are written, through the region servers.
    #[arg(long, hide = true, requires = "hbase_table")]
    hbase_bulkload: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum NullMode {
    #[default]
    Delete,
    Ignore,
}
