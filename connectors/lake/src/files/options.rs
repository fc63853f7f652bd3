//! What a job may choose about the files that it writes.

use ladle_core::{Error, IfExists, Result, Setting};
use ladle_formats::text::TextFormat;
use ladle_formats::{Codec, Naming};
use ladle_storage::Location;
use serde::{Deserialize, Serialize};

use super::layout::{FileFormat, Types};
use super::partitions::PartitionKey;
use super::target::FileTarget;
use crate::Opening;

/// The files of a directory or a Hive table. By default they are Sqoop's plain text.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FileOptions {
    pub format: FileFormat,
    /// With none, Parquet and ORC are compressed with Snappy and the rest not at all.
    pub codec: Option<Codec>,
    /// The column types of a typed format. Those of the files that are there win over this.
    pub types: Types,
    /// Whether `types` holds even when it differs from that of the files which are replaced.
    pub types_are_chosen: bool,
    /// Lays the rows out in `key=value` directories.
    pub partition_by: Vec<PartitionKey>,
    /// What part files' names start with.
    pub base_name: String,
    /// They name Avro's record and a SequenceFile's class, as those of Sqoop's generated class do.
    pub class_name: Option<String>,
    pub package_name: Option<String>,
    /// What stands for line breaks and `\001` in strings.
    pub delimiter_replacement: Option<String>,
    /// The columns of the text that is there, if the source has gained some since.
    pub old_columns: Option<Vec<String>>,
}

impl Default for FileOptions {
    fn default() -> Self {
        Self::new(FileFormat::Text(TextFormat::default()))
    }
}

impl FileOptions {
    pub fn new(format: FileFormat) -> Self {
        Self {
            format,
            codec: None,
            types: Types::Real,
            types_are_chosen: false,
            partition_by: Vec::new(),
            base_name: "part".into(),
            class_name: None,
            package_name: None,
            delimiter_replacement: None,
            old_columns: None,
        }
    }

    pub(crate) fn in_directory(self, directory: Location, opening: &Opening<'_>) -> Result<FileTarget> {
        let base_name = self.base_name;
        if base_name.is_empty() || base_name.contains('/') || base_name.starts_with(['.', '_']) {
            let setting = Setting("base_name");
            return Err(Error::usage(format!("{setting} must be a file name that does not start with . or _")));
        }
        let table = opening.source_table.map(str::to_owned);
        Ok(FileTarget {
            directory,
            if_exists: opening.write.if_exists.unwrap_or(IfExists::Fail),
            format: self.format,
            codec: self.codec,
            types: self.types,
            types_are_chosen: self.types_are_chosen,
            prefix: format!("{base_name}-m-"),
            naming: Naming { table, class: self.class_name, package: self.package_name },
            identity: opening.identity.into(),
            partition_by: self.partition_by,
            old_columns: self.old_columns,
            merges_onto: None,
            merge: None,
            is_incremental: false,
        })
    }
}

/// The directory that the opening names.
pub fn target(opening: &Opening<'_>, options: Option<FileOptions>) -> Result<FileTarget> {
    let named = Location::resolve(opening.name, opening.properties)?;
    let directory = opening.named_after.map_or(named.clone(), |table| named.join_table(table));
    options.unwrap_or_default().in_directory(directory, opening)
}
