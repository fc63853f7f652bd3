//! Files as a table for SQL to scan, with the columns that they state or that the user gives them.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_engine::{Error, Result};

use super::detect::Kind;
use super::reading::open_text;
use super::source::{Dataset, Wanted};
use crate::formats::foreign_types::narrowed_field;
use crate::formats::text::TextBlocks;
use crate::formats::{BATCH_BYTES, Window};
use crate::table::{Filter, Origin, Scan, Table};
use crate::values::convert::find_column;

/// No text holds this, so it serves as a delimiter or null token that is never found.
const NONCHARACTER: char = '\u{ffff}';

struct FileTable {
    dataset: Dataset,
    schema: SchemaRef,
    zone: TimeZone,
}

impl Dataset {
    /// With no `declared` columns, those of the first file count. Text with no header then has one, `line`. The keys
    /// of directories come last, as text.
    pub fn table(mut self, declared: Option<Vec<Field>>, zone: TimeZone) -> Result<Arc<dyn Table>> {
        let mut fields = match declared {
            Some(fields) => fields,
            None => self.own_columns(&zone)?,
        };
        for (key, _) in self.files.iter().take(1).flat_map(|file| &file.partition) {
            if find_column(fields.iter().map(|field| field.name().as_str()), key).is_none() {
                fields.push(Field::new(key, DataType::Utf8, true));
            }
        }
        Ok(Arc::new(FileTable { dataset: self, schema: Arc::new(Schema::new(fields)), zone }))
    }

    fn own_columns(&mut self, zone: &TimeZone) -> Result<Vec<Field>> {
        let text = |name: &str| Field::new(name, DataType::Utf8, true);
        if let Some(first) = self.files.first() {
            let window = Window::new(first.location.open()?);
            let typed =
                Kind::of(&window, &first.entry.name).and_then(|kind| kind.open(window.clone(), &|_| true, None, zone));
            if let Some(typed) = typed.map_err(|error| error.context(&first.location))? {
                return Ok(typed.schema.fields().iter().filter_map(|field| narrowed_field(field)).collect());
            }
            if self.text.has_header {
                let dialect = self.text.for_file(first).syntax(first)?.dialect;
                let block =
                    TextBlocks::new(open_text(window, first)?, &dialect, BATCH_BYTES, self.text.most_record_bytes)
                        .next_block()?;
                let (_, names) = block
                    .and_then(|mut block| block.first_record(&dialect, false))
                    .ok_or_else(|| Error::data(format!("{} has no header", first.location)))?;
                return Ok(names.iter().map(|name| text(String::from_utf8_lossy(name).trim())).collect());
            }
        }
        (self.text.field, self.text.enclose, self.text.escape) = (Some(NONCHARACTER), Some('\u{fffe}'), None);
        self.text.nulls.string = Some(NONCHARACTER.into());
        // A line that reads `line` is no header here.
        self.files.iter_mut().for_each(|file| (file.may_have_header, file.markers) = (false, Vec::new()));
        Ok(vec![text("line")])
    }
}

impl Table for FileTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn origin(&self) -> Origin<'_> {
        Origin::Files(&self.dataset)
    }

    fn scan(&self, columns: &[usize], _: &[Filter], _: Option<usize>) -> Result<Scan> {
        Ok(Scan::new(self.dataset.source(Wanted::some(&self.schema, columns, &self.zone))))
    }
}
