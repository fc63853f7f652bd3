//! Typed files as Hive 2 and 3 need them. Days before October 1582 are counted on Java's calendar. There is one
//! timestamp type, which holds wall times as they are and instants in UTC; the file says which is which.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType, TimestampMillisecondType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use jiff::tz::TimeZone;
use ladle_core::{Job, PartWriter, Result, Tally};
use ladle_values::calendar::MICROS_PER_DAY;
use ladle_values::java_time::{FIRST_GREGORIAN_DAY, java_micros};
use ladle_values::{WALL_TIME, instant_type};

use super::conventions::{SPARK_JULIAN_INT96_KEY, SPARK_JULIAN_KEY, SPARK_VERSION_KEY, SPARK_ZONE_KEY};

/// A JSON list of the columns that hold wall times. The file's other timestamps are instants.
pub const WALL_TIMES_KEY: &str = "ladle.wall_times.v1";
pub const WRITER_ZONE_KEY: &str = "writer.time.zone";
pub const PROLEPTIC_KEY: &str = "writer.date.proleptic";

/// The columns and metadata of the file. Hive's Avro has only milliseconds.
pub fn schema(source: &Schema, is_avro: bool) -> SchemaRef {
    let walls = source.fields().iter().filter(|field| *field.data_type() == WALL_TIME).map(|field| field.name());
    let metadata = [
        (WALL_TIMES_KEY, serde_json::json!(walls.collect::<Vec<_>>()).to_string()),
        (WRITER_ZONE_KEY, "UTC".into()),
        (if is_avro { "writer.proleptic" } else { PROLEPTIC_KEY }, "false".into()),
    ];
    let fields = source.fields().iter().map(|field| match field.data_type() {
        DataType::Timestamp(..) if is_avro => {
            Field::new(field.name(), DataType::Timestamp(TimeUnit::Millisecond, Some("+00:00".into())), true)
        }
        _ => field.as_ref().clone(),
    });
    let metadata = metadata.map(|(key, value)| (key.to_owned(), value));
    Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), metadata))
}

/// What tells Spark the calendar of a Parquet or Avro file's dates. Spark looks for it only in a file that names a
/// version of Spark, and without it misreads or refuses the dates before 1582 and the instants before 1900.
pub fn spark_keys(schema: &Schema) -> Vec<(&'static str, &'static str)> {
    let mut keys = Vec::new();
    if schema.fields().iter().any(|field| field.data_type().is_temporal()) {
        keys.push((SPARK_VERSION_KEY, "3.2.0"));
        if schema.metadata().contains_key(WALL_TIMES_KEY) {
            keys.extend([(SPARK_JULIAN_KEY, ""), (SPARK_JULIAN_INT96_KEY, ""), (SPARK_ZONE_KEY, "UTC")]);
        }
    }
    keys
}

/// A file's columns, with its timestamps as what they were before [`schema`].
pub fn restore(file: SchemaRef) -> SchemaRef {
    let walls = file.metadata().get(WALL_TIMES_KEY).and_then(|list| serde_json::from_str::<Vec<String>>(list).ok());
    let Some(walls) = walls else { return file };
    let fields = file.fields().iter().map(|field| match field.data_type() {
        DataType::Timestamp(..) => {
            field.as_ref().clone().with_data_type(if walls.contains(field.name()) { WALL_TIME } else { instant_type() })
        }
        _ => field.as_ref().clone(),
    });
    Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), file.metadata().clone()))
}

/// Lets a writer of a [`schema`] take the source's batches.
pub struct Adapter {
    pub schema: SchemaRef,
    pub writer: Box<dyn PartWriter>,
    /// The job whose summary counts the wall times. It is set for the formats in which Spark reads them as instants.
    pub tallied_in: Option<Job>,
}

impl PartWriter for Adapter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for (array, field) in batch.columns().iter().zip(batch.schema_ref().fields()) {
            if let Some(job) = self.tallied_in.as_ref().filter(|_| *field.data_type() == WALL_TIME) {
                job.tally(Tally::WallTimeAsInstant, field.name(), (array.len() - array.null_count()) as u64);
            }
        }
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(self.schema.fields());
        let columns = columns.map(|((array, from), to)| column(array, from, to)).collect::<Result<_>>()?;
        self.writer.write(&RecordBatch::try_new(self.schema.clone(), columns)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.writer.finish()
    }
}

fn column(array: &ArrayRef, from: &Field, to: &Field) -> Result<ArrayRef> {
    // An instant is its wall time in UTC here, and so is on Java's calendar too.
    let micros = |unit| match array.as_primitive_opt::<TimestampMicrosecondType>() {
        Some(times) => java_micros(
            &(Arc::new(times.clone().with_data_type(WALL_TIME)) as ArrayRef),
            from,
            &TimeZone::UTC,
            unit,
            0..0,
        ),
        None => java_micros(array, from, &TimeZone::UTC, unit, 0..0),
    };
    let has_old_days =
        || array.as_primitive::<Date32Type>().values().iter().any(|day| i64::from(*day) < FIRST_GREGORIAN_DAY);
    Ok(match to.data_type() {
        DataType::Date32 if has_old_days() => {
            Arc::new(micros(1)?.as_primitive::<Int64Type>().unary::<_, Date32Type>(|at| (at / MICROS_PER_DAY) as i32))
        }
        DataType::Timestamp(TimeUnit::Millisecond, zone) => {
            let millis = micros(1000)?.as_primitive::<Int64Type>().unary::<_, TimestampMillisecondType>(|at| at / 1000);
            Arc::new(millis.with_timezone_opt(zone.clone()))
        }
        DataType::Timestamp(_, zone) => Arc::new(
            micros(1)?
                .as_primitive::<Int64Type>()
                .reinterpret_cast::<TimestampMicrosecondType>()
                .with_timezone_opt(zone.clone()),
        ),
        _ => array.clone(),
    })
}
