//! The flags of `import`.

use clap::{Args, ValueEnum};
use jiff::tz::TimeZone;
use ladle_connectors::database::Consistency;
use ladle_connectors::formats::Codec;
use ladle_connectors::values::{JavaType, time_zone};

use super::Connection;
use super::java::GeneratedClass;
use super::text::{TextIn, TextOut};
use crate::grammar::literals;

#[derive(Args)]
pub struct Import {
    #[command(flatten)]
    pub connection: Connection,

    /// The table or view to read
    #[arg(long, help_heading = "Source", required_unless_present = "query", conflicts_with = "query")]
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
    /// With `none`, connections read in parallel without a shared snapshot
    #[arg(long, help_heading = "Source", value_enum, default_value_t)]
    consistency: SnapshotChoice,
    /// The zone in which TIMESTAMP columns are written as text [default: the server's]
    #[arg(long, help_heading = "Source", value_name = "ZONE", value_parser = time_zone)]
    pub time_zone: Option<TimeZone>,

    /// The directory to write [default: the table's name]
    #[arg(long, help_heading = "Target", value_name = "PATH", conflicts_with = "warehouse_dir")]
    pub target_dir: Option<String>,
    /// Write to the table's name under this directory
    #[arg(long, help_heading = "Target", value_name = "PATH")]
    pub warehouse_dir: Option<String>,
    /// Add part files to the directory if it exists
    #[arg(long, help_heading = "Target", conflicts_with = "delete_target_dir")]
    pub append: bool,
    /// Replace the directory if it exists, once the new data is whole
    #[arg(long, help_heading = "Target")]
    pub delete_target_dir: bool,
    /// Write delimited text (the default)
    #[arg(long, help_heading = "Target")]
    pub as_textfile: bool,
    /// Write Parquet
    #[arg(long, help_heading = "Target")]
    pub as_parquetfile: bool,
    /// Write Avro
    #[arg(long, help_heading = "Target")]
    pub as_avrodatafile: bool,
    /// Write SequenceFiles of Sqoop's records
    #[arg(long, help_heading = "Target")]
    pub as_sequencefile: bool,
    /// The column types of typed formats [default: real, or sqoop when run as `sqoop`]
    #[arg(long, help_heading = "Target", value_enum)]
    pub types: Option<TypeLayout>,
    /// Compress; text with gzip, and Avro and SequenceFiles with deflate, unless a codec is named
    #[arg(short = 'z', long, help_heading = "Target")]
    pub compress: bool,
    /// gzip, deflate, bzip2, snappy, lz4, zstd or none, or a Hadoop codec's class
    #[arg(long, help_heading = "Target", value_name = "CODEC", value_parser = literals::codec)]
    pub compression_codec: Option<Codec>,
    /// Show the columns, the splits and the target, and move nothing
    #[arg(long, help_heading = "Target")]
    pub dry_run: bool,

    #[command(flatten)]
    pub text: TextOut,
    /// Spell values as mysqldump does
    #[arg(long, help_heading = "Text")]
    pub direct: bool,
    /// Drop line breaks and \001 from strings
    #[arg(long, help_heading = "Text", conflicts_with = "hive_delims_replacement")]
    pub hive_drop_import_delims: bool,
    /// Replace line breaks and \001 in strings by this
    #[arg(long, help_heading = "Text", value_name = "TEXT", value_parser = literals::replacement)]
    pub hive_delims_replacement: Option<String>,
    /// Write exactly what Sqoop would, even where it cannot be read back
    #[arg(long, help_heading = "Text")]
    pub allow_ambiguous_text: bool,

    #[command(flatten)]
    _text_in: TextIn,
    #[command(flatten)]
    pub class: GeneratedClass,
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

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TypeLayout {
    Real,
    Sqoop,
}

impl Import {
    pub fn consistency(&self) -> Consistency {
        match self.consistency {
            _ if self.connection.relaxed_isolation => Consistency::Uncommitted,
            SnapshotChoice::Snapshot => Consistency::Snapshot,
            SnapshotChoice::None => Consistency::None,
        }
    }
}
