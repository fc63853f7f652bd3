//! The flags of `import`.

use clap::{Args, ValueEnum};
use ladle_databases::database::Consistency;
use ladle_values::JavaType;

use super::increments::Increments;
use super::output::Output;
use super::sql::SqlEngine;
use super::text::{TextIn, TextOut};
use super::{Connection, Operation, literals};

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    pub connection: Connection,

    /// The table or view to read
    #[arg(long, help_heading = "Source", conflicts_with = "query")]
    pub table: Option<String>,
    /// A query to read instead; $CONDITIONS in it is optional
    #[arg(short = 'e', long, help_heading = "Source", value_name = "SQL")]
    pub query: Option<String>,
    /// The table's columns to read, in this order
    #[arg(long, help_heading = "Source", value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// A condition on the table's rows
    #[arg(long = "where", help_heading = "Source", value_name = "SQL")]
    pub filter: Option<String>,
    /// With --connect given for each of several shards: add a column of this name, which names the row's shard
    #[arg(long, help_heading = "Source", value_name = "COLUMN")]
    pub shard_column: Option<String>,
    /// Their names, in the order of --connect [default: their URLs]
    #[arg(long, help_heading = "Source", value_name = "A,B", value_delimiter = ',', requires = "shard_column")]
    pub shard_names: Option<Vec<String>>,
    /// How many connections, and part files
    #[arg(short = 'm', long, help_heading = "Source", value_name = "N", default_value = "4", value_parser = literals::mappers)]
    pub num_mappers: usize,
    /// The column to share the rows out by, where there is no key
    #[arg(long, help_heading = "Source", value_name = "COLUMN")]
    pub split_by: Option<String>,
    /// Gives the least and greatest value of the split column to import
    #[arg(long, help_heading = "Source", value_name = "SQL")]
    pub boundary_query: Option<String>,
    /// Change columns' types, to String, Integer, Long, Double and so on
    #[arg(long, help_heading = "Source", value_name = "COLUMN=TYPE,...", value_delimiter = ',', value_parser = literals::mapping)]
    pub map_column_java: Vec<(String, JavaType)>,
    /// How MySQL's rows are read
    #[arg(long, help_heading = "Source", value_enum, default_value_t)]
    pub reader: Reader,
    #[command(flatten)]
    pub snapshot: Snapshot,
    /// The zone in which TIMESTAMP columns are written as text [default: the server's]
    #[arg(long, help_heading = "Source", value_name = "ZONE", value_parser = literals::time_zone)]
    pub time_zone: Option<String>,

    /// SQL to run here on the rows, which it sees under the table's name and as `source`
    #[arg(long, help_heading = "SQL", value_name = "SQL")]
    pub transform: Option<String>,
    #[command(flatten)]
    pub engine: SqlEngine,

    #[command(flatten)]
    pub output: Output,
    /// Write to the table's name under this directory [default: your home]
    #[arg(long, help_heading = "Target", value_name = "PATH", conflicts_with = "target_dir")]
    pub warehouse_dir: Option<String>,
    /// Show the columns, the splits and the target, and move nothing
    #[arg(long, help_heading = "Target")]
    pub dry_run: bool,

    #[command(flatten)]
    pub text: TextOut,
    /// Spell values as mysqldump does
    #[arg(long, help_heading = "Text")]
    pub direct: bool,
    #[command(flatten)]
    _text_in: TextIn,
    #[command(flatten)]
    pub increments: Increments,
    #[command(flatten)]
    pub operation: Operation,
    #[command(flatten)]
    pub distribution: super::Distribution,
}

#[derive(Args)]
pub struct Snapshot {
    /// With `none`, connections read in parallel without a shared snapshot
    #[arg(long, help_heading = "Source", value_enum, default_value_t)]
    consistency: SnapshotChoice,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Reader {
    #[default]
    Direct,
    Connectorx,
}

#[derive(Clone, Copy, Default, ValueEnum)]
enum SnapshotChoice {
    #[default]
    Snapshot,
    None,
}

impl Snapshot {
    pub fn consistency(&self, connection: &Connection) -> Consistency {
        match self.consistency {
            _ if connection.relaxed_isolation => Consistency::Uncommitted,
            SnapshotChoice::Snapshot => Consistency::Snapshot,
            SnapshotChoice::None => Consistency::None,
        }
    }
}
