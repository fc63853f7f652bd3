//! What a Parquet column holds, where the `parquet` crate's own type for it does not say.

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use ladle_core::Result;
use ladle_values::foreign_types::{Calendar, mark_unreadable, mark_uuid};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, parquet_to_arrow_schema};
use parquet::basic::{ConvertedType, LogicalType, Type};
use parquet::file::metadata::FileMetaData;
use serde_json::Value;

use crate::conventions::{Conventions, SPARK_JULIAN_INT96_KEY, SPARK_JULIAN_KEY, Shift, with_spark_type};
use crate::damaged;
use crate::hive_layout::{PROLEPTIC_KEY, WRITER_ZONE_KEY};

/// The field and the shift of each `wanted` column, which the crate decodes as `decoded` says.
pub fn columns(file: &FileMetaData, decoded: &Schema, wanted: &[usize]) -> Result<Vec<(Field, Option<Shift>)>> {
    let says = |key: &str| {
        let pair = file.key_value_metadata()?.iter().find(|pair| pair.key == key)?;
        Some(pair.value.clone().unwrap_or_default())
    };
    let conventions = Conventions(&says);
    let arrows = says(ARROW_SCHEMA_META_KEY)
        .filter(|_| wanted.iter().any(|index| decoded.field(*index).data_type().is_integer()))
        .map(|_| parquet_to_arrow_schema(file.schema_descr(), file.key_value_metadata()).map_err(damaged))
        .transpose()?;
    let sparks: Value = says("org.apache.spark.sql.parquet.row.metadata")
        .and_then(|json| serde_json::from_str(&json).ok())
        .unwrap_or_default();
    let is_hives = file.schema().name() == "hive_schema";
    let days = match says(PROLEPTIC_KEY).as_deref() {
        Some("false") => Calendar::Julian,
        // Hive changed its calendar in 3.1, and only later began to say so.
        None if is_hives && says(WRITER_ZONE_KEY).is_none() => Calendar::Unknown,
        _ => Calendar::Gregorian,
    };

    let column = |index: &usize| {
        let (stored, field) = (&file.schema().get_fields()[*index], decoded.field(*index).clone().with_nullable(true));
        let is_int96 = stored.is_primitive() && stored.get_physical_type() == Type::INT96;
        let is_sparks_julian = if is_int96 {
            conventions.is_sparks_julian(SPARK_JULIAN_INT96_KEY, "3.1")
        } else {
            conventions.is_sparks_julian(SPARK_JULIAN_KEY, "3")
        };
        let calendar = if is_sparks_julian || (is_int96 && is_hives) { Calendar::Julian } else { days };
        let info = stored.get_basic_info();
        let field = match field.data_type() {
            DataType::Timestamp(unit, Some(_)) if *unit != TimeUnit::Nanosecond => {
                return conventions.instants(calendar.record_on(field), is_int96, is_sparks_julian);
            }
            DataType::Date32 => calendar.record_on(field),
            DataType::FixedSizeBinary(16) if info.logical_type_ref() == Some(&LogicalType::Uuid) => mark_uuid(field),
            DataType::Binary if info.converted_type() == ConvertedType::ENUM => field.with_data_type(DataType::Utf8),
            own if own.is_integer() => match (&arrows, sparks["fields"][*index]["type"].as_str()) {
                (Some(arrows), _) => with_arrow_type(field, arrows.field(*index)),
                (None, Some(spark_type)) => with_spark_type(field, spark_type),
                (None, None) => field,
            },
            _ => field,
        };
        Ok((field, None))
    };
    wanted.iter().map(column).collect()
}

/// Arrow's writers store a type that Parquet lacks as a bare integer, and keep the real one in the footer.
fn with_arrow_type(field: Field, original: &Field) -> Field {
    let original_type = match original.data_type() {
        DataType::Dictionary(_, values) => values,
        other => other,
    };
    match original.extension_type_name() {
        Some("arrow.bool8") => field.with_data_type(DataType::Boolean),
        Some(name @ "pandas.period") => mark_unreadable(field, name),
        _ if original_type.is_temporal() => field.with_data_type(original_type.clone()),
        _ => field,
    }
}
