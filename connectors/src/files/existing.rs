//! What a target directory already holds, and whether a job may add to it or replace it.

use arrow_schema::{Schema, SchemaRef};
use ladle_engine::{Error, ErrorKind, Remedy, Result, ResultExt};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;

use crate::formats::Window;
use crate::formats::sqoop_types::{DOC_PREFIX, PARQUET_SCHEMA_KEY};
use crate::storage::{Entry, HIDDEN_FOLDER, Location, SUCCESS};

/// Hadoop's readers skip these.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.'])
}

/// Refuses to replace someone's own files on the strength of a missing Hadoop configuration.
pub fn require_earlier_import(directory: &Location, entries: &[Entry], base_name: &str) -> Result<()> {
    let has = |name: &str| entries.iter().any(|entry| entry.name == name);
    let is_marked = has(SUCCESS) || has(".metadata") || has(HIDDEN_FOLDER);
    let is_ours = |entry: &Entry| match entry.name.as_str() {
        SUCCESS | HIDDEN_FOLDER | ".metadata" | ".signals" => true,
        _ if entry.is_directory => false,
        name if has(".metadata") && name.ends_with(".parquet") => true,
        name => {
            [base_name, "part-m-", "part-r-", "_ladle_"].iter().any(|start| name.starts_with(start))
                || name.ends_with(".crc")
        }
    };
    if !directory.is_local_by_default() || entries.iter().all(|entry| is_marked && is_ours(entry)) {
        return Ok(());
    }
    let message =
        format!("no Hadoop configuration was found, so the target is {directory}, which is not an earlier import");
    Err(Error::usage(message).with_remedy(Remedy::ExplicitLocalPath(directory.to_string())))
}

/// The first data file of a directory, standing for all.
pub struct Sample {
    pub file: Location,
    /// `None` for text.
    pub schema: Option<SchemaRef>,
    pub has_sqoop_types: bool,
}

impl Sample {
    pub fn take(directory: &Location, entries: &[Entry]) -> Result<Option<Self>> {
        let first = entries.iter().find(|entry| !entry.is_directory && entry.length > 0 && !is_hidden(&entry.name));
        let Some(file) = first.map(|entry| directory.join(&entry.name)) else { return Ok(None) };
        if !file.name().ends_with(".parquet") {
            return Ok(Some(Self { file, schema: None, has_sqoop_types: false }));
        }
        let reader = ParquetRecordBatchReaderBuilder::try_new(Window::new(file.open()?));
        let schema = reader.or_fail(ErrorKind::Storage, format!("cannot read {file}"))?.schema().clone();
        let has_sqoop_types = schema.metadata().get(PARQUET_SCHEMA_KEY).is_some_and(|avro| avro.contains(DOC_PREFIX));
        Ok(Some(Self { file, schema: Some(schema), has_sqoop_types }))
    }

    /// Files of another format or with other types would break the directory's readers.
    pub fn require_same(&self, schema: Option<&Schema>) -> Result<()> {
        let clash = match (&self.schema, schema) {
            (None, None) => None,
            (Some(old), Some(new)) => new.fields().iter().find_map(|field| {
                let old = old.field_with_name(field.name()).ok()?.data_type();
                let (name, new) = (field.name(), field.data_type());
                (canonical(old) != canonical(new)).then(|| format!("has column {name} as {old}, not {new}"))
            }),
            _ => Some("is in another format".into()),
        };
        clash.map_or(Ok(()), |clash| {
            Err(Error::usage(format!("cannot append: {} {clash}; import to a new directory", self.file)))
        })
    }
}

/// Readers name UTC in more than one way.
fn canonical(data_type: &arrow_schema::DataType) -> arrow_schema::DataType {
    match data_type {
        arrow_schema::DataType::Timestamp(unit, Some(_)) => {
            arrow_schema::DataType::Timestamp(*unit, Some("UTC".into()))
        }
        other => other.clone(),
    }
}
