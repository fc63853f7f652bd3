//! The flags for a job's rows, as a directory, a Hive table or an HBase table to write.

pub(super) mod unused;

use ladle_core::{Comments, Error, Job, Result, pinned};
use ladle_databases::database::Database;
use ladle_lake::files::{FileFormat, FileTarget};
use ladle_lake::hbase::HBaseTarget;
use ladle_lake::hive::{Creation, HiveTarget, Stanza, TableName};
use ladle_lake::target::Target;
use ladle_storage::Location;
use ladle_values::Spelling;

use super::{directory, hbase};
use crate::arguments::{Output, TextOut};
use crate::settings::Settings;

/// What is to be written, beside the flags that say how.
#[derive(Default)]
pub struct Contents<'a> {
    pub table: Option<String>,
    pub database: Option<&'a Database>,
    /// Where a directory that is named after the table goes.
    pub warehouse: Option<&'a str>,
    pub spelling: Spelling,
    pub identity: String,
}

pub enum Destination {
    Directory(Box<FileTarget>),
    Hive(Box<HiveTarget>),
    HBase(Box<HBaseTarget>),
}

impl Destination {
    /// `None` if the flags name none, and there is no table to name one after.
    pub fn of(
        output: &Output,
        text: &TextOut,
        contents: &Contents<'_>,
        settings: &Settings,
        job: &Job,
    ) -> Result<Option<Self>> {
        unused::check(output, text, settings)?;
        if let Some(name) = &output.hbase.layout.hbase_table {
            return Ok(Some(Self::HBase(Box::new(hbase::target(name, output, settings, job)?))));
        }
        if output.is_hive() {
            return Ok(Some(Self::Hive(Box::new(hive(output, text, contents, settings)?))));
        }
        let Some(directory) = own_directory(output, contents, settings)? else { return Ok(None) };
        Ok(Some(Self::Directory(Box::new(directory::files(directory, output, text, contents, settings)?))))
    }

    pub fn files_mut(&mut self) -> Option<&mut FileTarget> {
        match self {
            Self::Directory(files) => Some(files),
            Self::Hive(table) => Some(&mut table.files),
            Self::HBase(_) => None,
        }
    }

    pub fn target(&self) -> &dyn Target {
        match self {
            Self::Directory(files) => files.as_ref(),
            Self::Hive(table) => table.as_ref(),
            Self::HBase(table) => table.as_ref(),
        }
    }
}

fn own_directory(output: &Output, contents: &Contents<'_>, settings: &Settings) -> Result<Option<Location>> {
    Ok(match (&output.target_dir, &contents.table) {
        (Some(path), _) => Some(settings.locate(path)?),
        (None, Some(table)) => Some(settings.locate(contents.warehouse.unwrap_or("."))?.join_table(table)),
        (None, None) => None,
    })
}

pub fn hive(output: &Output, text: &TextOut, contents: &Contents<'_>, settings: &Settings) -> Result<HiveTarget> {
    let (flags, access) = (&output.hive, &output.hive.access);
    let own_name = contents.table.as_deref().and_then(|table| table.rsplit('.').next());
    let (hcatalog_name, database) = (access.hcatalog_name()?, flags.hive_database.as_deref());
    let is_hcatalog = hcatalog_name.is_some();
    let name = match (hcatalog_name, flags.hive_table.as_deref().or(own_name)) {
        (Some(name), _) => name,
        (None, Some(table)) => TableName::new(database, table)?,
        (None, None) => return Err(Error::usage("the Hive table needs a name; give --hive-table")),
    };
    let creation = match is_hcatalog {
        true if flags.drop_and_create_hcatalog_table => Creation::Anew,
        true if !flags.create_hcatalog_table => Creation::Never,
        false if !flags.create_hive_table => Creation::IfAbsent,
        _ => Creation::Always,
    };
    // Sqoop's --target-dir only holds the files on their way into the table, and ladle needs no such place.
    let directory = settings.locate(flags.external_table_dir.as_deref().unwrap_or("file:///"))?;
    let mut files = directory::files(directory, output, text, contents, settings)?;
    let fixed = access.partition_keys()?;
    files.partition_by.retain(|key| fixed.iter().all(|other| !other.name.eq_ignore_ascii_case(&key.name)));
    files.partition_by.splice(..0, fixed);
    let keys = files.partition_by.iter().map(|key| {
        let (name, value) = (pinned::quoted(&key.name), pinned::optional(key.value.as_deref().map(pinned::quoted)));
        format!("PartitionKey {{ name: {name}, value: {value} }}")
    });
    files.identity += &format!(" {}", pinned::list(keys));
    if is_hcatalog && output.is_text() && !output.as_textfile {
        files.format = FileFormat::Orc;
    }
    let stanza = flags.hcatalog_storage_stanza.as_ref().filter(|_| is_hcatalog && creation != Creation::Never);
    let stanza = stanza.map_or(Ok(Stanza::default()), |stanza| stanza.parse());
    Ok(HiveTarget {
        stanza: stanza.map_err(|problem| Error::usage(format!("--hcatalog-storage-stanza: {problem}")))?,
        metastore: access.metastore(settings)?,
        name,
        files,
        is_external: flags.hcatalog_external_table,
        has_own_directory: flags.external_table_dir.is_some(),
        creation,
        overwrites: flags.hive_overwrite,
        emptied: if output.delete_target_dir { own_directory(output, contents, settings)? } else { None },
        is_hcatalog,
        adds_columns: flags.add_columns,
        types: access.map_column_hive.clone().map(|types| types.0).unwrap_or_default(),
        comments: match contents.database.zip(contents.table.as_ref()) {
            Some((database, table)) => database.comments(table)?,
            None => Comments::default(),
        },
    })
}
