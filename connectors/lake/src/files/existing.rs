//! What a target directory already holds, and whether a job may add to it or replace it.

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Error, Remedy, Result};
use ladle_formats::hive_layout::WALL_TIMES_KEY;
use ladle_formats::sqoop_types::DOC_PREFIX;
use ladle_formats::text::TextBlocks;
use ladle_formats::{BATCH_BYTES, position};
use ladle_storage::{Entry, HIDDEN_FOLDER, Location, SUCCESS, State};

use super::detect::FormatKind;
use super::layout::FileFormat;
use super::listing::{DataFile, first_file};
use super::reading::open_text;
use super::source::Dataset;
use super::text_input::TextInput;

/// Refuses to replace someone's own files on the strength of a missing Hadoop configuration.
pub fn require_earlier_import(directory: &Location, entries: &[Entry], base_name: &str) -> Result<()> {
    let has = |name: &str| entries.iter().any(|entry| entry.name == name);
    let is_marked = has(SUCCESS) || has(".metadata") || has(HIDDEN_FOLDER);
    let is_ours = |entry: &Entry| match entry.name.as_str() {
        SUCCESS | HIDDEN_FOLDER | ".metadata" | ".signals" => true,
        name if entry.is_directory => name.contains('='),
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

/// One data file, by which a directory's format is told.
pub struct Sample {
    pub file: DataFile,
    pub kind: FormatKind,
    /// The file's columns, if it states them.
    pub schema: Option<SchemaRef>,
    pub has_sqoop_types: bool,
    pub has_hive_types: bool,
}

impl Sample {
    pub fn take(directory: &Location) -> Result<Option<Self>> {
        first_file(directory, &[])?.map(Self::of).transpose()
    }

    fn of(file: DataFile) -> Result<Self> {
        let window = file.open()?;
        let kind = FormatKind::of(&window, &file.entry.name)?;
        let typed =
            kind.open(window, &|_| true, Some(&[]), &TimeZone::UTC).map_err(|error| error.context(&file.location))?;
        let schema = typed.map(|typed| typed.schema).filter(|schema| !schema.fields().is_empty());
        let has_sqoop_types = match &schema {
            Some(schema) => {
                schema.metadata().iter().any(|(key, value)| key.ends_with("avro.schema") && value.contains(DOC_PREFIX))
            }
            None => kind == FormatKind::SequenceFile,
        };
        let has_hive_types = schema.as_ref().is_some_and(|schema| schema.metadata().contains_key(WALL_TIMES_KEY));
        Ok(Self { file, kind, schema, has_sqoop_types, has_hive_types })
    }

    /// How many fields its first record of text has.
    pub fn count_fields(&self, text: &TextInput) -> Result<Option<usize>> {
        let (file, dialect) = (&self.file, text.for_file(&self.file).syntax(&self.file)?.dialect);
        let input = open_text(file.open()?, file)?;
        let block = TextBlocks::new(input, &dialect, BATCH_BYTES / 16, text.most_record_bytes).next_block()?;
        Ok(block.and_then(|mut block| block.first_record(&dialect, false)).map(|(_, fields)| fields.len()))
    }

    /// Files of another format or with other types would break the directory's readers.
    pub fn require_same(&self, kind: FormatKind, schema: &Schema, keys: &[&str]) -> Result<()> {
        let differs = |field: &std::sync::Arc<Field>| {
            let (old, new) = (self.schema.as_ref()?.field_with_name(field.name()).ok()?.data_type(), field.data_type());
            (canonical(old, kind) != canonical(new, kind))
                .then(|| format!("has column {} as {old}, not {new}", field.name()))
        };
        let own_keys: Vec<&str> = self.file.partition.iter().map(|(key, _)| key.as_str()).collect();
        let clash = match kind {
            _ if own_keys != keys => {
                Some(format!("is partitioned by [{}], not by [{}]", own_keys.join(", "), keys.join(", ")))
            }
            _ if kind != self.kind => Some(format!("is in another format, {}", self.kind)),
            // Each SequenceFile of ladle's lists its own columns, and those of Sqoop list none.
            FormatKind::SequenceFile => None,
            _ => schema.fields().iter().find_map(differs),
        };
        clash.map_or(Ok(()), |clash| {
            Err(Error::usage(format!("cannot append: {} {clash}; import to a new directory", self.file.location)))
        })
    }
}

/// The files' `own` columns that match none of `others`. A file may spell a column's name differently.
pub fn columns_beyond<'a>(own: impl IntoIterator<Item = &'a Field>, others: &Schema) -> Vec<Field> {
    let is_among =
        |own: &Field| others.fields().iter().any(|other| position(other, [own.name().as_str()].into_iter()).is_some());
    own.into_iter().filter(|own| !is_among(own)).cloned().collect()
}

/// Refuses to write a file again as `rows`, if it has a column that they lack.
pub(super) fn require_carried(file: &DataFile, rows: &Schema) -> Result<()> {
    let Some(schema) = Sample::of(file.clone())?.schema else { return Ok(()) };
    let Some(lost) = columns_beyond(schema.fields().iter().map(AsRef::as_ref), rows).pop() else { return Ok(()) };
    Err(Error::usage(format!(
        "{} has the column {}, which the new rows lack; import them to a new directory, which the merge tool can merge onto this one",
        file.location,
        lost.name()
    )))
}

/// What a directory's files say of themselves.
pub struct Description {
    /// `None` for text.
    pub format: Option<FileFormat>,
    pub has_sqoop_types: bool,
    pub has_hive_types: bool,
    /// The columns of all the files together. For text with no header, they are the names that its directory has kept.
    pub columns: Option<Vec<Field>>,
    /// Whether the files name their columns themselves.
    pub states_columns: bool,
    pub field_count: usize,
    /// Whether it is text in which quotes mean nothing.
    pub is_bare_text: bool,
    pub partition_keys: Vec<String>,
}

impl Description {
    /// Describes the files at `location`. It gives `None` if they have no rows.
    pub fn of(location: &Location, text: &TextInput) -> Result<Option<Self>> {
        let files = super::listing::list(location)?;
        let Some(file) = files.first().cloned() else { return Ok(None) };
        let (is_directory, sample) = (location.status()?.is_some_and(|entry| entry.is_directory), Sample::of(file)?);
        let dataset = Dataset { files, text: text.clone(), ..Dataset::default() };
        let stated = dataset.stated_columns()?;
        let states_columns = stated.is_some();
        let remembered = if is_directory && !states_columns { State::read(location)?.columns } else { Vec::new() };
        let columns =
            stated.unwrap_or_else(|| remembered.iter().map(|name| Field::new(name, DataType::Utf8, true)).collect());
        let format = [FileFormat::Parquet, FileFormat::Avro, FileFormat::Orc, FileFormat::Sequence]
            .into_iter()
            .find(|format| format.kind() == sample.kind);
        Ok(Some(Self {
            field_count: if format.is_some() || states_columns {
                columns.len()
            } else {
                sample.count_fields(text)?.unwrap_or(1)
            },
            is_bare_text: format.is_none()
                && text.for_file(&sample.file).syntax(&sample.file)?.dialect.enclose.is_none(),
            format,
            has_sqoop_types: sample.has_sqoop_types,
            has_hive_types: sample.has_hive_types,
            states_columns,
            columns: Some(columns).filter(|columns| !columns.is_empty()),
            partition_keys: dataset.partition_keys(),
        }))
    }
}

impl Dataset {
    /// The same files, which state these columns. Any other that is wanted is NULL.
    pub fn stating(self, columns: &[Field]) -> Self {
        Self { columns: Some(columns.iter().map(|field| field.name().clone()).collect()), ..self }
    }
}

/// Readers name UTC in more than one way, and Avro has no narrow integers.
fn canonical(data_type: &DataType, kind: FormatKind) -> DataType {
    match data_type {
        DataType::Timestamp(unit, Some(_)) => DataType::Timestamp(*unit, Some("UTC".into())),
        DataType::Int8 | DataType::Int16 if kind == FormatKind::Avro => DataType::Int32,
        other => other.clone(),
    }
}
