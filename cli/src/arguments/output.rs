//! The flags that say where rows go, and in which files.

use clap::{Args, ValueEnum};
use ladle_formats::Codec;

use super::hbase::HBaseOutput;
use super::hive::HiveOutput;
use super::java::GeneratedClass;
use super::literals;

#[derive(Args)]
#[command(next_help_heading = "Target")]
pub struct Output {
    /// The directory to write
    #[arg(long, value_name = "PATH")]
    pub target_dir: Option<String>,
    /// Add part files to the directory if it exists
    #[arg(long, conflicts_with = "delete_target_dir")]
    pub append: bool,
    /// Replace the directory if it exists, once the new data is whole
    #[arg(long)]
    pub delete_target_dir: bool,
    /// Write delimited text (the default)
    #[arg(long)]
    pub as_textfile: bool,
    /// Write Parquet
    #[arg(long)]
    pub as_parquetfile: bool,
    /// Write Avro
    #[arg(long)]
    pub as_avrodatafile: bool,
    /// Write ORC
    #[arg(long)]
    pub as_orcfile: bool,
    /// Write SequenceFiles of Sqoop's records
    #[arg(long)]
    pub as_sequencefile: bool,
    /// The column types of typed formats [default: real, or sqoop when run as `sqoop`]
    #[arg(long, value_enum)]
    pub types: Option<TypeLayout>,
    /// Lay the rows out in Hive's key=value directories, by these columns
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub partition_by: Vec<String>,
    /// Compress; text with gzip, and Avro and SequenceFiles with deflate, unless a codec is named
    #[arg(short = 'z', long)]
    pub compress: bool,
    /// gzip, deflate, bzip2, snappy, lz4, zstd or none, or a Hadoop codec's class
    #[arg(long, value_name = "CODEC", value_parser = literals::codec)]
    pub compression_codec: Option<Codec>,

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
    pub class: GeneratedClass,
    #[command(flatten)]
    pub hive: HiveOutput,
    #[command(flatten)]
    pub hbase: HBaseOutput,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum TypeLayout {
    Real,
    /// Real types, stored as Hive 2 and 3 need them
    Hive,
    Sqoop,
}

impl Output {
    pub fn is_hive(&self) -> bool {
        self.hive.hive_import || self.hive.access.hcatalog_table.is_some()
    }

    /// HCatalog's default. A table that exists keeps its own format, and may be text that is to be ambiguous.
    pub fn is_orc_by_default(&self) -> bool {
        let creates = self.hive.create_hcatalog_table || self.hive.drop_and_create_hcatalog_table;
        let asks_for_text = self.as_textfile || (self.allow_ambiguous_text && !creates);
        self.hive.access.hcatalog_table.is_some() && self.is_text() && !asks_for_text
    }

    pub fn is_hbase(&self) -> bool {
        self.hbase.layout.hbase_table.is_some()
    }

    /// Of several formats, Sqoop takes Parquet, then Avro, then text.
    pub fn is_text(&self) -> bool {
        !self.as_parquetfile && !self.as_avrodatafile && !self.as_orcfile && (self.as_textfile || !self.as_sequencefile)
    }
}
