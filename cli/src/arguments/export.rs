//! The flags of `export`.

use clap::{Args, ValueEnum};
use ladle_values::JavaType;

use super::java::GeneratedClass;
use super::sql::SqlEngine;
use super::text::TextFiles;
use super::{Connection, HBaseLayout, HiveAccess, Operation, literals};

#[derive(Args)]
pub struct Export {
    #[command(flatten)]
    pub connection: Connection,

    /// The files to read: a directory, a file or a glob
    #[arg(
        long,
        help_heading = "Source",
        value_name = "PATH",
        required_unless_present_any = ["hcatalog_table", "hbase_table"],
        conflicts_with_all = ["hcatalog_table", "hbase_table"]
    )]
    pub export_dir: Option<String>,
    #[command(flatten)]
    pub hive: HiveAccess,
    #[command(flatten)]
    pub hbase: HBaseLayout,
    /// The columns that the files hold, in their order [default: the table's]
    #[arg(long, help_heading = "Source", value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// The types that the import gave its columns
    #[arg(long, help_heading = "Source", value_name = "COLUMN=TYPE,...", value_delimiter = ',', value_parser = literals::mapping)]
    pub map_column_java: Vec<(String, JavaType)>,
    /// The zone of TIMESTAMP text and of epoch milliseconds [default: the server's]
    #[arg(long, help_heading = "Source", value_name = "ZONE", value_parser = literals::time_zone)]
    pub time_zone: Option<String>,
    /// Take \N and NULL for NULL, as MySQL's own tools write it
    #[arg(long, help_heading = "Source")]
    pub direct: bool,

    /// SQL to run here on the files' rows, which it sees under the table's name and as `source`
    #[arg(long, help_heading = "SQL", value_name = "SQL")]
    pub transform: Option<String>,
    /// The columns of an HBase table, or for --transform those of text with no header, such as "id INT, name TEXT"
    #[arg(long, help_heading = "SQL", value_name = "COLUMNS")]
    pub source_schema: Option<String>,
    #[command(flatten)]
    pub engine: SqlEngine,

    /// The table to write to
    #[arg(long, help_heading = "Target", required_unless_present = "call")]
    pub table: Option<String>,
    /// A procedure to call for each row instead
    #[arg(long, help_heading = "Target", value_name = "PROCEDURE", conflicts_with_all = ["table", "update_key", "staging_table", "columns"])]
    pub call: Option<String>,
    #[command(flatten)]
    pub writing: TableWriting,
    /// How many connections
    #[arg(short = 'm', long, help_heading = "Target", value_name = "N", default_value = "4", value_parser = literals::mappers)]
    pub num_mappers: usize,
    /// Show the columns, the files and the statement, and move nothing
    #[arg(long, help_heading = "Target")]
    pub dry_run: bool,
    /// Rows are always sent in batches.
    #[arg(long, hide = true)]
    batch: bool,

    #[command(flatten)]
    pub text: TextFiles,
    #[command(flatten)]
    pub class: GeneratedClass,
    #[command(flatten)]
    pub operation: Operation,
    #[command(flatten)]
    pub distribution: super::Distribution,
}

/// How rows go into a table.
#[derive(Args)]
#[command(next_help_heading = "Target")]
pub struct TableWriting {
    /// Update the rows that have the same values in these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',', conflicts_with = "staging_table")]
    pub update_key: Option<Vec<String>>,
    /// Whether a row that matches none is inserted
    #[arg(long, value_enum, default_value_t)]
    pub update_mode: UpdateMode,
    /// Load this empty table first, then move its rows in one transaction
    #[arg(long, value_name = "TABLE")]
    pub staging_table: Option<String>,
    /// Empty the staging table first
    #[arg(long, requires = "staging_table")]
    pub clear_staging_table: bool,
    /// Commit after this many rows on each connection, giving up all or nothing
    #[arg(long, value_name = "N")]
    pub commit_every: Option<std::num::NonZeroUsize>,
    /// On a cluster, let each task commit its own rows, giving up all or nothing
    #[arg(long, requires = "cluster", conflicts_with = "commit_every")]
    pub commit_each_task: bool,
    /// Set this many bad records aside before failing
    #[arg(long, value_name = "N", requires = "reject_dir", conflicts_with = "validate")]
    pub max_errors: Option<u64>,
    /// Where the bad records go, with their reasons
    #[arg(long, value_name = "PATH", requires = "max_errors")]
    pub reject_dir: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
#[value(rename_all = "lower")]
pub enum UpdateMode {
    #[default]
    UpdateOnly,
    AllowInsert,
}
