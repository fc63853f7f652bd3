//! Files as a table for SQL to scan, with the columns that they state or that the user gives them.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Error, Filter, Job, Result, RowShare, Scan, Split, Table, digest};
use ladle_values::convert::find_column;

use super::detect::FormatKind;
use super::source::{Dataset, Wanted};

/// No text holds this, so it serves as a delimiter or null token that is never found.
const NONCHARACTER: char = '\u{ffff}';

struct FileTable {
    dataset: Dataset,
    schema: SchemaRef,
    zone: TimeZone,
}

impl Dataset {
    /// With no `declared` columns, those that the files state count. Text with no header then has one, `line`. The keys
    /// of directories come last, as text.
    pub fn table(mut self, declared: Option<Vec<Field>>, zone: TimeZone) -> Result<Arc<dyn Table>> {
        let keys = self.partition_keys();
        let mut fields = match declared {
            Some(fields) => fields,
            None => self.own_columns(&zone)?,
        };
        for key in &keys {
            if find_column(fields.iter().map(|field| field.name().as_str()), key).is_none() {
                fields.push(Field::new(key, DataType::Utf8, true));
            }
        }
        Ok(Arc::new(FileTable { dataset: self, schema: Arc::new(Schema::new(fields)), zone }))
    }

    /// Splits the table into shares of whole files.
    pub fn split(&self, shares: usize) -> Result<Split> {
        let (count, listing) = (self.useful_parts(shares)?.min(self.file_count()).max(1), digest(&self.listing()));
        let share = |index| RowShare::Files { listing: listing.clone(), index, count };
        Ok(Split { shares: (0..count).map(share).collect(), is_consistent: true, held: None })
    }

    fn own_columns(&mut self, zone: &TimeZone) -> Result<Vec<Field>> {
        if let Some(fields) = self.stated_columns()? {
            self.text.has_header |= self.has_marked_headers();
            return Ok(fields);
        } else if let Some(first) = self.files.first() {
            // Opening a typed file that states no columns gives the reason.
            let window = first.open()?;
            let typed =
                FormatKind::of(&window, &first.entry.name).and_then(|kind| kind.open(window, &|_| true, None, zone));
            if typed.map_err(|error| error.context(&first.location))?.is_some() || self.text.has_header {
                return Err(Error::data(format!("{} names no columns", first.location)));
            }
        }
        if self.text.field.or(self.text.enclose).or(self.text.escape).is_some() {
            let schema = ladle_core::Setting("source_schema");
            log::warn!("Text with no header and no {schema} is one column, `line`, so its delimiters do nothing.");
        }
        (self.text.field, self.text.enclose, self.text.escape) = (Some(NONCHARACTER), Some('\u{fffe}'), None);
        self.text.nulls.string = Some(NONCHARACTER.into());
        // A line that reads `line` is no header here.
        self.files.iter_mut().for_each(|file| (file.may_have_header, file.markers) = (false, Vec::new()));
        Ok(vec![Field::new("line", DataType::Utf8, true)])
    }
}

impl Table for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn split(&self, shares: usize, _: &Job) -> Result<Option<Split>> {
        self.dataset.split(shares).map(Some)
    }

    fn scan(&self, columns: &[usize], _: &[Filter], _: Option<usize>) -> Result<Scan> {
        Ok(Scan::new(self.dataset.source(Wanted::some(&self.schema, columns, &self.zone))))
    }
}
