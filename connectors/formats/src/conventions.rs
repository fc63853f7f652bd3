//! What Hive, Spark and Arrow say of a Parquet or Avro column beside its type, and the values that follow from it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use ladle_core::{Error, Result};
use ladle_values::foreign_types::{Calendar, mark_unreadable};
use ladle_values::{WALL_TIME, instant_type};

use super::hive_layout::{WALL_TIMES_KEY, WRITER_ZONE_KEY};
use super::writer_zone::WriterZone;

pub const SPARK_VERSION_KEY: &str = "org.apache.spark.version";
pub const SPARK_JULIAN_KEY: &str = "org.apache.spark.legacyDateTime";
pub const SPARK_JULIAN_INT96_KEY: &str = "org.apache.spark.legacyINT96";
pub const SPARK_ZONE_KEY: &str = "org.apache.spark.timeZone";
/// The attribute of an Avro or ORC type that holds Spark's own type.
pub const SPARK_TYPE_KEY: &str = "spark.sql.catalyst.type";

/// The column as Spark's type, where the file has only an integer for it.
pub fn with_spark_type(field: Field, spark_type: &str) -> Field {
    match (field.data_type(), spark_type) {
        (DataType::Int64, "timestamp_ntz") => Calendar::Gregorian.record_on(field.with_data_type(WALL_TIME)),
        (DataType::Int64, name) if name.starts_with("interval ") => {
            field.with_data_type(DataType::Duration(TimeUnit::Microsecond))
        }
        (_, name) if name.starts_with("interval ") => mark_unreadable(field, name),
        _ => field,
    }
}

/// How the stored instants of a column become its values.
#[derive(Clone)]
pub enum Shift {
    /// Hive stores a wall time as the instant that it is in the writer's zone.
    ToWallTime(WriterZone),
    SparkRebase(WriterZone),
}

/// A file's key-value metadata.
pub struct Conventions<'a>(pub &'a dyn Fn(&str) -> Option<String>);

impl Conventions<'_> {
    /// Whether Spark wrote on the Julian calendar: before version `since`, or later with `key`.
    pub fn is_sparks_julian(&self, key: &str, since: &str) -> bool {
        (self.0)(key).is_some() || (self.0)(SPARK_VERSION_KEY).is_some_and(|version| version.as_str() < since)
    }

    /// The field and the shift for a column of instants. `may_be_hives` is for the types in which Hive keeps times.
    pub fn instants(&self, field: Field, may_be_hives: bool, is_sparks_julian: bool) -> Result<(Field, Option<Shift>)> {
        let says = self.0;
        if says(WALL_TIMES_KEY).is_some() {
            Ok((field, None))
        } else if let Some(name) = says(WRITER_ZONE_KEY).filter(|_| may_be_hives) {
            let has_old_rules = says("writer.zone.conversion.legacy").is_some_and(|legacy| legacy == "true");
            Ok((field.with_data_type(WALL_TIME), Some(Shift::ToWallTime(WriterZone::named(&name, has_old_rules)?))))
        } else if let Some(name) = says(SPARK_ZONE_KEY).filter(|_| is_sparks_julian) {
            let field = Calendar::Gregorian.record_on(field.with_data_type(instant_type()));
            Ok((field, Some(Shift::SparkRebase(WriterZone::named(&name, true)?))))
        } else {
            Ok((field, None))
        }
    }
}

/// The batch as `schema` describes it. `shifts` has an entry for each column.
pub fn settle(batch: &RecordBatch, schema: &Schema, shifts: &[Option<Shift>]) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(schema.fields()).zip(shifts).map(|((array, field), shift)| match shift {
        Some(shift) => shifted(array, field, shift),
        None if array.data_type() == field.data_type() => Ok(array.clone()),
        None => {
            let strict = arrow_cast::CastOptions { safe: false, ..Default::default() };
            arrow_cast::cast_with_options(array, field.data_type(), &strict)
                .map_err(|cause| Error::data(format!("column {}: {cause}", field.name())))
        }
    });
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(schema.clone()), columns.collect::<Result<_>>()?, &options)?)
}

fn shifted(array: &ArrayRef, field: &Field, shift: &Shift) -> Result<ArrayRef> {
    let unit = if matches!(array.data_type(), DataType::Timestamp(TimeUnit::Millisecond, _)) { 1000 } else { 1 };
    let counts = arrow_cast::cast(array, &DataType::Int64)?;
    let micros =
        counts.as_primitive::<Int64Type>().try_unary::<_, TimestampMicrosecondType, _>(|count| match shift {
            Shift::ToWallTime(zone) => Ok(zone.wall_time(count.saturating_mul(unit))),
            Shift::SparkRebase(zone) => zone
                .rebase(count.saturating_mul(unit))
                .map_err(|why| Error::data(format!("column {} holds the time {count}, which {why}", field.name()))),
        })?;
    Ok(Arc::new(micros.with_data_type(field.data_type().clone())))
}
