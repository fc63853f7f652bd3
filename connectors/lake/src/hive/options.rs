//! What a job may choose about a Hive table.

use ladle_core::{Comments, Error, IfExists, Result, Setting, pinned};
use ladle_storage::{Configuration, Location};
use serde::{Deserialize, Serialize};

use super::definition::TableName;
use super::metastore::Metastore;
use super::stanza::Stanza;
use super::target::{Creation, HiveTarget};
use crate::Opening;
use crate::files::{FileFormat, FileOptions};

/// Where the metastore is. By default, `hive-site.xml` says.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MetastoreOptions {
    /// `thrift://host:port`, or several with commas between.
    pub uris: Option<String>,
    /// Where `conf/hive-site.xml` is, if `HIVE_CONF_DIR` does not say.
    pub home: Option<String>,
}

impl MetastoreOptions {
    pub fn open(&self, properties: &Configuration) -> Result<Metastore> {
        Metastore::new(self.uris.as_deref(), properties.over_site_of("hive", self.home.as_deref())?)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HiveOptions {
    pub metastore: MetastoreOptions,
    pub creation: Creation,
    /// HCatalog's rules: a column that the source lacks is NULL.
    pub is_hcatalog: bool,
    /// Whether a new table is an external one.
    pub is_external: bool,
    /// The directory of a new table, which is then external.
    pub external_table_dir: Option<String>,
    /// The end of a new table's CREATE TABLE, such as `stored as parquet`.
    pub storage_stanza: Option<String>,
    /// Columns, and their types in a new table.
    pub column_types: Vec<(String, String)>,
    /// A directory to empty first. If it is the table's, or its partition's, that is an overwrite; else nothing is done.
    pub emptied: Option<EmptiedDirectory>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum EmptiedDirectory {
    At(String),
    /// The one in this directory that is named after the source's table.
    In(String),
}

/// The table that the opening names, as `database.table`.
pub fn target(opening: &Opening<'_>, files: Option<FileOptions>, options: Option<HiveOptions>) -> Result<HiveTarget> {
    let (options, locate) = (options.unwrap_or_default(), |path: &str| Location::resolve(path, opening.properties));
    let name = match opening.named_after {
        Some(table) => TableName::new(Some(opening.name), table.rsplit('.').next().unwrap_or(table))?,
        None => TableName::new(None, opening.name)?,
    };
    // Without a directory of its own, the files' place is known only once the metastore has been asked.
    let directory = locate(options.external_table_dir.as_deref().unwrap_or("file:///"))?;
    let mut files = files.unwrap_or_default().in_directory(directory, opening)?;
    if matches!(&files.format, FileFormat::Text(text) if text.has_header) {
        let header = Setting("TextFormat::has_header");
        return Err(Error::usage(format!("{header} cannot be followed, since Hive would read each header as a row")));
    }
    let keys = files.partition_by.iter().map(|key| {
        let (name, value) = (pinned::quoted(&key.name), pinned::optional(key.value.as_deref().map(pinned::quoted)));
        format!("PartitionKey {{ name: {name}, value: {value} }}")
    });
    files.identity += &format!(" {}", pinned::list(keys));
    let stanza = options.storage_stanza.map_or(Ok(Stanza::default()), |stanza| stanza.parse());
    let if_exists = opening.write.if_exists;
    Ok(HiveTarget {
        stanza: stanza.map_err(|problem| Error::usage(format!("{}: {problem}", Setting("storage_stanza"))))?,
        metastore: options.metastore.open(opening.properties)?,
        name,
        files,
        is_external: options.is_external,
        has_own_directory: options.external_table_dir.is_some(),
        creation: match options.creation {
            Creation::IfAbsent if if_exists == Some(IfExists::Fail) => Creation::Always,
            asked => asked,
        },
        overwrites: matches!(if_exists, Some(IfExists::Replace | IfExists::ReplacePartitions)),
        emptied: match (options.emptied, opening.source_table) {
            (Some(EmptiedDirectory::At(path)), _) => Some(locate(&path)?),
            (Some(EmptiedDirectory::In(path)), Some(table)) => Some(locate(&path)?.join_table(table)),
            _ => None,
        },
        is_hcatalog: options.is_hcatalog,
        adds_columns: opening.write.add_columns,
        types: options.column_types,
        comments: Comments::default(),
    })
}
