//! Reading Parquet, Hive's and Spark's too.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{DataType, Schema};
use ladle_core::{Error, Result};
use ladle_values::foreign_types::Calendar;
use ladle_values::instant_type;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::Type;
use parquet::file::metadata::{
    FileMetaData, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader, ParquetStatisticsPolicy,
};

use super::meaning;
use crate::conventions::settle;
use crate::{BATCH_BYTES, TypedFile, Window, damaged};

const MISCOUNTED: &str = "it does not hold the rows that it states";

/// Reads the columns that `is_wanted` by their names.
pub fn read(window: Window, is_wanted: &dyn Fn(&str) -> bool) -> Result<TypedFile> {
    // Nothing here uses statistics, so they are not decoded.
    let unused = ParquetMetaDataOptions::new()
        .with_size_stats_policy(ParquetStatisticsPolicy::SkipAll)
        .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
    let file = Arc::new(with_true_count(
        ParquetMetaDataReader::new().with_metadata_options(Some(unused)).parse_and_finish(&window).map_err(damaged)?,
    )?);
    let natural = ArrowReaderMetadata::try_new(file.clone(), ArrowReaderOptions::new().with_skip_arrow_metadata(true))
        .map_err(damaged)?;
    let descriptor = natural.parquet_schema();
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
    let rows = file.file_metadata().num_rows() as u64;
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
    let (fields, shifts): (Vec<_>, Vec<_>) =
        meaning::columns(file.file_metadata(), exact.schema(), &wanted)?.into_iter().unzip();
    let pairs = file.file_metadata().key_value_metadata().into_iter().flatten();
    let metadata: arrow_schema::Metadata =
        pairs.map(|pair| (pair.key.clone(), pair.value.clone().unwrap_or_default())).collect();
    let (settled, mut decoded) = (Schema::new(fields.clone()), reader(&exact, wanted)?);
    let mut unread = Some(rows);
    let batches = std::iter::from_fn(move || {
        let Some(batch) = decoded.next() else {
            return unread.take().filter(|rows| *rows > 0).map(|_| Err(damaged(MISCOUNTED)));
        };
        Some(batch.map_err(damaged).and_then(|batch| {
            unread = Some(
                unread.and_then(|rows| rows.checked_sub(batch.num_rows() as u64)).ok_or_else(|| damaged(MISCOUNTED))?,
            );
            if let Some(fine) = nanoseconds.as_mut().and_then(Iterator::next) {
                require_whole_micros(&batch, &fine.map_err(damaged)?)?;
            }
            settle(&batch, &settled, &shifts)
        }))
    });
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata));
    // A column on another calendar says so itself.
    Ok(TypedFile { schema, batches: Box::new(batches), rows: Some(rows), calendar: Calendar::Gregorian })
}

/// Some writers leave the file's count of rows at 0, and the crate then reads none. The row groups have the true one.
fn with_true_count(metadata: ParquetMetaData) -> Result<ParquetMetaData> {
    let mut counts = metadata.row_groups().iter().map(|group| group.num_rows());
    let rows = counts.try_fold(0, i64::checked_add).filter(|rows| *rows >= 0).ok_or_else(|| damaged(MISCOUNTED))?;
    let file = metadata.file_metadata();
    if file.num_rows() == rows {
        return Ok(metadata);
    } else if file.num_rows() != 0 {
        return Err(damaged(MISCOUNTED));
    }
    let (writer, pairs) = (file.created_by().map(String::from), file.key_value_metadata().cloned());
    let file = FileMetaData::new(file.version(), rows, writer, pairs, file.schema_descr_ptr(), None);
    Ok(ParquetMetaData::new(file, metadata.row_groups().to_vec()))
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
