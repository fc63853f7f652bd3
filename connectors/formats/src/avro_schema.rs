//! What an Avro schema says of its fields: their types, as Hive names them, and their defaults.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, Date32Array, Decimal128Array, Float32Array, Float64Array, Int64Array,
    StringArray, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, Result};
use serde_json::Value;

/// The names of a record's fields.
pub fn names(record: &Value) -> impl Iterator<Item = &str> + Clone {
    record["fields"].as_array().into_iter().flatten().map(|field| field["name"].as_str().unwrap_or_default())
}

/// A field's type, without the null that it may be united with.
pub fn value_type(field: &Value) -> &Value {
    let branches: Vec<&Value> = field["type"].as_array().into_iter().flatten().filter(|own| **own != "null").collect();
    if let [only] = branches[..] { only } else { &field["type"] }
}

/// The type that Hive gives one of the record's fields.
pub fn hive_type(record: &Value, field: &Value) -> String {
    let mut own = value_type(field);
    if let Some(name) = own.as_str().and_then(|name| name.rsplit('.').next()) {
        let mut defined = record["fields"].as_array().into_iter().flatten().map(value_type);
        own = defined.find(|other| other["name"] == name).unwrap_or(own);
    }
    match (own.as_str().or(own["type"].as_str()), own["logicalType"].as_str()) {
        (Some("bytes" | "fixed"), Some("decimal")) => {
            return format!("decimal({},{})", own["precision"], own["scale"].as_u64().unwrap_or(0));
        }
        (Some("int"), Some("date")) => "date",
        (Some("long"), Some(logical)) if logical.contains("timestamp-") => "timestamp",
        (_, Some("time-millis" | "time-micros" | "uuid")) | (Some("string" | "enum" | "null"), _) => "string",
        (Some("long"), _) => "bigint",
        (Some("bytes" | "fixed"), _) => "binary",
        (Some(same @ ("boolean" | "int" | "float" | "double")), _) => same,
        (Some("array"), _) => "array<...>",
        (Some("map"), _) => "map<...>",
        (Some(_), _) => "struct<...>",
        (None, _) => "uniontype<...>",
    }
    .into()
}

/// The value that the `declared` field has in files that lack it, as one row. `None` for NULL.
pub fn default_value(declared: &Value, column: &Field) -> Result<Option<ArrayRef>> {
    let may_be_null = declared["type"].as_array().is_some_and(|branches| branches.iter().any(|own| *own == "null"));
    let refusal = |why: &str| Error::data(format!("the file has no column {}, and {why}", column.name()));
    match declared.get("default") {
        None if !may_be_null => Err(refusal("the table's Avro schema gives it no default")),
        None | Some(Value::Null) => Ok(None),
        Some(value) => typed(value, value_type(declared), column.data_type())
            .map(Some)
            .ok_or_else(|| refusal("its default in the table's Avro schema is no value of its type")),
    }
}

fn typed(value: &Value, avro_type: &Value, data_type: &DataType) -> Option<ArrayRef> {
    // Each character of the text stands for one byte.
    let bytes = || value.as_str()?.chars().map(|byte| u8::try_from(byte).ok()).collect::<Option<Vec<u8>>>();
    let array: ArrayRef = match data_type {
        DataType::Boolean => Arc::new(BooleanArray::from(vec![value.as_bool()?])),
        DataType::Int32 | DataType::Int64 => Arc::new(Int64Array::from_value(value.as_i64()?, 1)),
        DataType::Float32 => Arc::new(Float32Array::from_value(value.as_f64()? as f32, 1)),
        DataType::Float64 => Arc::new(Float64Array::from_value(value.as_f64()?, 1)),
        DataType::Date32 => Arc::new(Date32Array::from_value(i32::try_from(value.as_i64()?).ok()?, 1)),
        DataType::Timestamp(..) => {
            let unit = match avro_type["logicalType"].as_str()?.rsplit('-').next()? {
                "millis" => 1000,
                "micros" => 1,
                _ => return None,
            };
            Arc::new(TimestampMicrosecondArray::from_value(value.as_i64()?.checked_mul(unit)?, 1))
        }
        DataType::Decimal128(precision, scale) => {
            let bytes = bytes().filter(|bytes| bytes.len() <= 16)?;
            let sign = if bytes.first().is_some_and(|first| *first >= 0x80) { -1 } else { 0 };
            let unscaled = bytes.iter().fold(sign, |sum: i128, byte| sum << 8 | i128::from(*byte));
            Arc::new(Decimal128Array::from_value(unscaled, 1).with_precision_and_scale(*precision, *scale).ok()?)
        }
        DataType::Binary => Arc::new(BinaryArray::from_iter_values([bytes()?])),
        _ if avro_type["logicalType"] == "decimal" => return None,
        _ => Arc::new(StringArray::from(vec![value.as_str()?])),
    };
    Some(array)
}
