//! Reading Parquet, Hive's and Spark's too.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{DataType, Schema};
use ladle_engine::{Error, Result};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;

use crate::formats::foreign_types::Calendar;
use crate::formats::hive_layout::PROLEPTIC_KEY;
use crate::formats::{BATCH_BYTES, TypedFile, Window, damaged};
use crate::values::instant_type;

/// Reads the columns that `is_wanted` by their names.
pub fn read(window: Window, is_wanted: &dyn Fn(&str) -> bool) -> Result<TypedFile> {
    let natural = ArrowReaderMetadata::load(&window, ArrowReaderOptions::new().with_skip_arrow_metadata(true))
        .map_err(damaged)?;
    let (file, descriptor) = (natural.metadata().clone(), natural.parquet_schema());
    let roots = descriptor.root_schema().get_fields();
    let wanted: Vec<usize> = (0..roots.len()).filter(|index| is_wanted(roots[*index].name())).collect();
    let is_int96 = |index: &usize| roots[*index].is_primitive() && roots[*index].get_physical_type() == Type::INT96;

    // INT96 is an instant in nanoseconds, which 64 bits hold for only three centuries. So it is read as
    // microseconds, and once more as nanoseconds, to see that none is dropped.
    let fields = natural.schema().fields().iter().enumerate();
    let fields = fields.map(|(index, field)| {
        if is_int96(&index) { Arc::new(field.as_ref().clone().with_data_type(instant_type())) } else { field.clone() }
    });
    let options = ArrowReaderOptions::new().with_schema(Arc::new(Schema::new(fields.collect::<Vec<_>>())));
    let exact = ArrowReaderMetadata::try_new(file.clone(), options).map_err(damaged)?;
    let rows = file.file_metadata().num_rows().max(0) as u64;
    let widest =
        file.row_groups().iter().map(|group| group.total_byte_size() / group.num_rows().max(1)).max().unwrap_or(0);
    let batch_rows = (BATCH_BYTES / widest.max(1) as usize).clamp(1, 8192);
    let reader = |metadata: &ArrowReaderMetadata, columns: Vec<usize>| {
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(window.clone(), metadata.clone());
        builder
            .with_projection(ProjectionMask::roots(descriptor, columns))
            .with_batch_size(batch_rows)
            .build()
            .map_err(damaged)
    };
    let legacy: Vec<usize> = wanted.iter().copied().filter(is_int96).collect();
    let mut nanoseconds = if legacy.is_empty() { None } else { Some(reader(&natural, legacy)?) };
    let batches = reader(&exact, wanted.clone())?.map(move |batch| {
        let batch = batch.map_err(damaged)?;
        nanoseconds
            .as_mut()
            .and_then(Iterator::next)
            .map_or(Ok(()), |fine| require_whole_micros(&batch, &fine.map_err(damaged)?))?;
        Ok(batch)
    });

    let pairs = file.file_metadata().key_value_metadata().into_iter().flatten();
    let metadata = pairs.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default())).collect();
    let schema = exact.schema().project(&wanted)?.with_metadata(metadata);
    let says = |key: &str, test: fn(&str) -> bool| schema.metadata().get(key).is_some_and(|value| test(value));
    let is_julian = says("org.apache.spark.legacyDateTime", |_| true)
        || says("org.apache.spark.version", |version| version < "3")
        || says(PROLEPTIC_KEY, |proleptic| proleptic == "false");
    let calendar = if is_julian { Calendar::Julian } else { Calendar::Gregorian };
    Ok(TypedFile { schema: Arc::new(schema), batches: Box::new(batches), rows: Some(rows), calendar })
}

fn require_whole_micros(batch: &RecordBatch, nanoseconds: &RecordBatch) -> Result<()> {
    for (field, fine) in nanoseconds.schema_ref().fields().iter().zip(nanoseconds.columns()) {
        let coarse =
            batch.column_by_name(field.name()).filter(|column| matches!(column.data_type(), DataType::Timestamp(..)));
        let coarse =
            coarse.and_then(|column| column.as_primitive_opt::<TimestampMicrosecondType>()).into_iter().flatten();
        let mut pairs = coarse.zip(fine.as_primitive::<TimestampNanosecondType>());
        if let Some(row) = pairs.position(|(micros, nanos)| micros.map(|micros| micros.wrapping_mul(1000)) != nanos) {
            return Err(Error::data(format!("column {} holds a time that is finer than microseconds", field.name()))
                .at_row(row));
        }
    }
    Ok(())
}
