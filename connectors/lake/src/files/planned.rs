//! A directory that has been checked against the rows that it is to take.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{BinaryArray, RecordBatch};
use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{
    Chunks, CommitGuard, Error, IfExists, Job, ReadBack, Result, RunShares, Source, Sources, SqlType, Step, Stepped,
    TargetPlan, Volume, write_staged,
};
use ladle_storage::{Catalog, Location, Staging};
use ladle_values::fit::Fit;

use super::chunked::Chunked;
use super::layout::{FileFormat, Layout};
use super::listing::{DataFile, list};
use super::partitions::directory_name;
use super::shares::{self};
use super::sink::FileSink;
use super::source::{Dataset, Wanted};
use super::target::FileTarget;
use super::text_input::TextInput;

#[derive(Clone)]
pub struct PlannedFiles {
    pub(crate) target: FileTarget,
    /// The columns that the source gives.
    pub(crate) source: SchemaRef,
    /// The same once they are fitted to the table, if there is one.
    pub(super) rows: SchemaRef,
    /// Of `rows`: those whose values name directories, and those that go into the files.
    pub(super) key_columns: Vec<usize>,
    pub(super) stored_columns: Vec<usize>,
    pub(super) layout: Layout,
    /// The columns of the files that are there, if they are not those of the new ones.
    pub(super) old_columns: Option<Vec<String>>,
    pub(crate) table: Option<InTable>,
    /// Whether its directory only holds one chunk of the rows, on their way to the real one.
    pub(super) is_chunk: bool,
}

/// What makes a directory a table's.
#[derive(Clone)]
pub(crate) struct InTable {
    pub fit: Fit,
    pub catalog: Arc<dyn Catalog>,
    /// The files of the directories that the catalog lists.
    pub listed: Arc<dyn Fn() -> Result<Dataset> + Send + Sync>,
}

impl PlannedFiles {
    pub(super) fn zone_of_instants(&self) -> Option<&TimeZone> {
        let mut fields = self.layout.source.fields().iter();
        fields.any(|field| SqlType::of(field) == SqlType::Timestamp).then_some(&self.layout.zone)
    }

    pub(super) fn catalog(&self) -> Option<Arc<dyn Catalog>> {
        self.table.as_ref().filter(|_| !self.is_chunk).map(|table| table.catalog.clone())
    }

    pub(super) fn column_names(&self) -> Vec<String> {
        self.layout.source.fields().iter().map(|field| field.name().clone()).collect()
    }

    /// The relative path of a row's directory, given the spelled values of the key columns.
    pub(super) fn leaf(&self, values: &[BinaryArray], row: usize) -> Result<String> {
        let mut values = values.iter().map(|values| {
            values.slice(row, 1).iter().flatten().next().map(|value| String::from_utf8_lossy(value).into_owned())
        });
        let names = self
            .target
            .partition_by
            .iter()
            .map(|key| directory_name(&key.name, key.value.clone().or_else(|| values.next().flatten()).as_deref()));
        Ok(names.collect::<Result<Vec<_>>>().map_err(|error: Error| error.at_row(row))?.join("/"))
    }

    pub(super) fn fit(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.table.as_ref().map_or(Ok(batch.clone()), |table| table.fit.apply(batch))
    }

    /// Files that have the `columns`, or else those of the new files.
    pub(super) fn dataset(&self, files: Vec<DataFile>, columns: Option<Vec<String>>) -> Dataset {
        let text = match &self.target.format {
            FileFormat::Text(text) => TextInput::of(text),
            _ => TextInput::default(),
        };
        Dataset { files, text, columns: columns.or_else(|| self.table.as_ref().map(|_| self.column_names())) }
    }

    /// The files that the rows are among: those of the fixed partition, if there is one.
    pub(super) fn files_there(&self, directory: &Location) -> Result<Vec<DataFile>> {
        let mut files = match &self.table {
            Some(table) => (table.listed)()?.files,
            None if directory.status_as_target()?.is_some() => list(directory)?,
            None => Vec::new(),
        };
        let fixed = self.target.partition_by.iter().enumerate().filter(|(_, key)| key.value.is_some());
        files.retain(|file| {
            fixed.clone().all(|(index, key)| file.partition.get(index).is_some_and(|(_, own)| *own == key.value))
        });
        Ok(files)
    }

    /// The files' rows as the source's columns.
    pub(super) fn read_files(&self, mut files: Vec<DataFile>, columns: Option<Vec<String>>) -> Box<dyn Source> {
        files.iter_mut().for_each(|file| file.may_have_header = false);
        let zone = self.table.as_ref().map_or(&self.layout.zone, |table| &table.fit.parser.zone);
        let source = Box::new(self.dataset(files, columns).source(Wanted::all(&self.rows, zone)));
        let Some(InTable { fit, .. }) = self.table.clone() else { return source };
        let schema = self.source.clone();
        Box::new(Stepped {
            source,
            schema: schema.clone(),
            step: Arc::new(move |batch| fit.undo(&batch, &schema)),
            finish: None,
        })
    }

    /// In ambiguous text, a string that equals the text which the user chose for NULL is read as NULL.
    fn as_stored(&self) -> Option<Step> {
        let FileFormat::Text(text) = &self.target.format else { return None };
        let token = text.nulls.string.clone().filter(|_| text.allow_ambiguous)?;
        Some(Arc::new(move |batch| {
            let columns = batch.columns().iter().zip(batch.schema_ref().fields()).map(|(array, field)| {
                let Some(texts) = array.as_string_opt::<i32>().filter(|_| SqlType::of(field).is_string()) else {
                    return Ok(array.clone());
                };
                arrow_select::nullif::nullif(array, &texts.iter().map(|text| text == Some(&token)).collect())
            });
            Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_, _>>()?)?)
        }))
    }

    pub(super) fn as_chunk(&self, directory: Location) -> Self {
        let target = FileTarget { directory, if_exists: IfExists::Fail, ..self.target.clone() };
        Self { is_chunk: true, target, ..self.clone() }
    }

    pub(super) fn sink(self, parts: usize, job: &Job) -> Result<FileSink> {
        let FileTarget { directory, if_exists, identity, .. } = &self.target;
        let staging = Staging::begin(directory, *if_exists, &ladle_core::digest(identity), self.catalog())?;
        FileSink::new(self, staging, parts, job)
    }
}

impl TargetPlan for PlannedFiles {
    fn schema(&self) -> SchemaRef {
        match &self.table {
            None if self.key_columns.is_empty() => self.layout.schema.clone(),
            _ => self.rows.clone(),
        }
    }

    fn describe(&mut self, &Volume { parts, .. }: &Volume) -> Result<Vec<String>> {
        let (directory, name) = (&self.target.directory, self.layout.file_name(0));
        let keys: String = self
            .target
            .partition_by
            .iter()
            .map(|key| format!("{}={}/", key.name, key.value.as_deref().unwrap_or("...")))
            .collect();
        let count = if self.key_columns.is_empty() { format!("up to {parts} ") } else { String::new() };
        Ok(vec![format!("{directory}, as {count}files named like {keys}{name}")])
    }

    fn write(&mut self, rows: Sources<'_>, volume: &Volume, guard: &dyn CommitGuard, job: &Job) -> Result<()> {
        write_staged(rows()?, Box::new(self.clone().sink(volume.writers, job)?), volume.parts, guard, job)
    }

    fn read_back(&self) -> Result<ReadBack> {
        Ok(ReadBack { as_stored: self.as_stored(), ..ReadBack::default() })
    }

    fn in_chunks(&self, cut: &mut dyn FnMut() -> Result<Vec<String>>, job: &Job) -> Result<Box<dyn Chunks>> {
        Ok(Box::new(Chunked::new(self.clone())?.open(cut, job)?))
    }

    fn in_shares(self: Box<Self>, _: usize, run: RunShares<'_>, job: &Job) -> Result<()> {
        shares::write(*self, run, job)
    }

    fn as_share(&mut self, ticket: &str, _: usize) -> Result<String> {
        let (directory, receipt) = shares::new_attempt(&self.target.directory, ticket)?;
        *self = self.as_chunk(directory);
        Ok(receipt)
    }

    fn read(&self, _: &Job) -> Result<Box<dyn Source>> {
        let directory = &self.target.directory;
        directory.status()?.ok_or_else(|| Error::storage(format!("{directory} does not exist")))?;
        Ok(self.read_files(self.files_there(directory)?, self.old_columns.clone()))
    }
}
