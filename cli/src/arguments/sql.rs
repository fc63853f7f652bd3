//! The flags of `sql`, and those that `--transform` shares with it.

use clap::Args;
use ladle_values::JavaType;

use super::export::TableWriting;
use super::import::Snapshot;
use super::output::Output;
use super::text::TextFiles;
use super::{Connection, Operation, literals};

#[derive(Args)]
#[command(mut_arg("connect", |connect| connect.required(false)))]
pub struct Sql {
    /// A SELECT in MySQL's dialect
    #[arg(short = 'e', long, value_name = "SQL", required_unless_present = "file", conflicts_with = "file")]
    pub query: Option<String>,
    /// A local file that holds it
    #[arg(long)]
    pub file: Option<String>,
    #[command(flatten)]
    pub connection: Connection,

    /// Another table: files by their path, hive://database.table, hbase://table, or a database's URL with #table
    /// after it. It may be repeated.
    #[arg(long, help_heading = "Source", value_name = "NAME=URI")]
    pub source: Vec<String>,
    /// The columns of a source's text or HBase table, such as "t=id INT, name TEXT". It may be repeated.
    #[arg(long, help_heading = "Source", value_name = "NAME=COLUMNS")]
    pub source_schema: Vec<String>,
    /// Change the types of database tables' columns, such as to String to keep zero dates
    #[arg(long, help_heading = "Source", value_name = "COLUMN=TYPE,...", value_delimiter = ',', value_parser = literals::mapping)]
    pub map_column_java: Vec<(String, JavaType)>,
    /// How many threads, connections per large table, and part files
    #[arg(short = 'm', long, help_heading = "Source", value_name = "N", default_value = "4", value_parser = literals::mappers)]
    pub num_mappers: usize,
    #[command(flatten)]
    pub snapshot: Snapshot,
    /// The zone of TIMESTAMP columns' wall times [default: the server's, or UTC]
    #[arg(long, help_heading = "Source", value_name = "ZONE", value_parser = literals::time_zone)]
    pub time_zone: Option<String>,
    #[command(flatten)]
    pub engine: SqlEngine,

    #[command(flatten)]
    pub output: Output,
    /// A table of --connect to write to, in place of a directory
    #[arg(long, help_heading = "Target", value_name = "TABLE", conflicts_with_all = ["target_dir", "hive_import", "hcatalog_table", "hbase_table"], requires = "connect")]
    pub target_table: Option<String>,
    #[command(flatten)]
    pub writing: TableWriting,
    #[command(flatten)]
    pub text: TextFiles,
    #[command(flatten)]
    pub operation: Operation,
    #[command(flatten)]
    pub distribution: super::Distribution,
}

#[derive(Args)]
#[command(next_help_heading = "SQL")]
pub struct SqlEngine {
    /// What sorts, joins and aggregates may hold before they spill to the temporary directory
    #[arg(long, value_name = "SIZE", default_value = "1GB", value_parser = literals::size)]
    pub memory_limit: usize,
    /// Show the plan and the statements for the database, and move nothing
    #[arg(long)]
    pub explain: bool,
    /// Apply all filters and limits here, and none in the database
    #[arg(long)]
    pub no_pushdown: bool,
}
