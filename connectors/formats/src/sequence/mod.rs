//! Sqoop's SequenceFiles: a row number as each key, and the fields of Sqoop's generated class as each value.
//!
//! Sqoop's files name only the class, so reading them takes the table's schema. With real types, ladle writes the
//! same fields wherever they hold every value of the column, counts wall times from UTC, and lists the columns in
//! the header, where Hadoop's readers ignore them.

mod container;
mod record;

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
pub use container::MAGIC;
use jiff::tz::TimeZone;
use ladle_core::io::Output;
use ladle_core::{Error, PartWriter, Result, SqlType};
use ladle_values::foreign_types::Calendar;
use record::JavaType;

use super::{BATCH_BYTES, Codec, Naming, TypedFile, Window, damaged, write_failed};

/// Its value is a JSON list of each column's name and kind.
const COLUMNS_KEY: &str = "ladle.columns.v1";

/// With no `sqoop_zone`, the types are real.
pub fn writer(
    schema: &Schema,
    naming: &Naming,
    sqoop_zone: Option<&TimeZone>,
    codec: Codec,
    output: Box<dyn Output>,
) -> Result<Box<dyn PartWriter>> {
    let is_real = sqoop_zone.is_none();
    let kinds: Vec<JavaType> = schema.fields().iter().map(|field| JavaType::of(field, is_real)).collect();
    let columns: Vec<(&String, JavaType)> =
        schema.fields().iter().map(|field| field.name()).zip(kinds.iter().copied()).collect();
    let metadata = is_real.then(|| serde_json::to_string(&columns)).transpose().map_err(Error::internal)?;
    let container = container::ContainerWriter::new(
        &naming.java_class(),
        metadata.as_deref().map(|json| (COLUMNS_KEY, json)),
        codec,
        output,
    );
    let zone = sqoop_zone.cloned().unwrap_or(TimeZone::UTC);
    Ok(Box::new(SequenceWriter {
        container: container.map_err(write_failed)?,
        kinds,
        zone,
        is_real,
        record: Vec::new(),
    }))
}

struct SequenceWriter {
    container: container::ContainerWriter,
    kinds: Vec<JavaType>,
    zone: TimeZone,
    is_real: bool,
    record: Vec<u8>,
}

impl PartWriter for SequenceWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(&self.kinds);
        let columns = columns
            .map(|((array, field), kind)| kind.encode(array, field, &self.zone, self.is_real))
            .collect::<Result<Vec<_>>>()?;
        for row in 0..batch.num_rows() {
            self.record.clear();
            columns.iter().for_each(|cells| self.record.extend_from_slice(cells.value(row)));
            self.container.append(&self.record).map_err(write_failed)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.container.close().map_err(write_failed)
    }
}

/// `expected` and `zone` describe a file that does not list its columns.
pub fn read(window: Window, expected: Option<&[Field]>, zone: &TimeZone) -> Result<TypedFile> {
    let mut reader = container::ContainerReader::open(window).map_err(damaged)?;
    let (columns, zone): (Vec<(String, JavaType)>, _) =
        match (reader.metadata.iter().find(|(key, _)| key == COLUMNS_KEY), expected) {
            (Some((_, json)), _) => (serde_json::from_str(json).map_err(damaged)?, TimeZone::UTC),
            (None, Some(fields)) => {
                (fields.iter().map(|field| (field.name().clone(), JavaType::of(field, false))).collect(), zone.clone())
            }
            (None, None) => {
                return Err(Error::usage(
                    "this SequenceFile does not list its columns, so it can only be read with a table's",
                ));
            }
        };
    let field = |(name, kind): &(String, JavaType)| {
        SqlType::record_on(kind.sql_type(), Field::new(name, kind.data_type(), true))
    };
    let schema: SchemaRef = Arc::new(Schema::new(columns.iter().map(field).collect::<Vec<_>>()));
    let (kinds, batch_schema): (Vec<JavaType>, _) = (columns.iter().map(|(_, kind)| *kind).collect(), schema.clone());
    let batches = std::iter::from_fn(move || match reader.next_records(BATCH_BYTES) {
        Ok(records) if records.is_empty() => None,
        Ok(records) => Some(record::decode(&records, &kinds, &batch_schema, &zone)),
        Err(cause) => Some(Err(damaged(cause))),
    });
    Ok(TypedFile { schema, batches: Box::new(batches), rows: None, calendar: Calendar::Gregorian })
}
