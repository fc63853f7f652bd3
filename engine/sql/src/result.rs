//! A plan's rows in the names and types that sinks take.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use ladle_core::{Error, Result, SqlType};
use ladle_values::build::Faults;
use ladle_values::foreign_types::{Calendar, narrow, narrowed_field};

use crate::functions::coerce::cast;

/// `spellings` gives names as the user or the table wrote them, by their lower case.
pub fn schema(planned: &Schema, spellings: &HashMap<String, String>) -> Result<SchemaRef> {
    let field = |field: &Arc<Field>| {
        let name = spellings.get(field.name()).unwrap_or(field.name());
        // What is recorded of a column holds only while it has that column's type.
        let recorded = SqlType::of(field);
        let is_own = match field.data_type() {
            DataType::Boolean => recorded == SqlType::Boolean && !field.metadata().is_empty(),
            DataType::Int8 => recorded == SqlType::Flag,
            DataType::Utf8 => recorded.is_time() || recorded.is_string(),
            DataType::Timestamp(..) | DataType::Binary => true,
            _ => false,
        };
        let plain = match field.data_type() {
            // MySQL's comparisons give 1 and 0.
            DataType::Boolean if !is_own => Field::new(name, DataType::Int8, true),
            other => Field::new(name, other.clone(), true),
        };
        let narrowed = narrowed_field(&plain).ok_or_else(|| {
            Error::usage(format!(
                "column {name} of the result has the type {}, which ladle does not write",
                field.data_type()
            ))
        })?;
        let narrowed = ladle_values::java_bytes::keep_encoding(field, narrowed);
        Ok(if is_own { narrowed.with_metadata(field.metadata().clone()) } else { narrowed })
    };
    Ok(Arc::new(Schema::new(planned.fields().iter().map(field).collect::<Result<Vec<_>>>()?)))
}

pub fn batch(planned: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut faults = Faults::for_fixed_target();
    let columns = planned.columns().iter().zip(schema.fields()).map(|(array, field)| match array.data_type() {
        own if own == field.data_type() => Ok(array.clone()),
        DataType::Boolean => cast(array, field.data_type()),
        _ => narrow(array, field, Calendar::Gregorian, &mut faults),
    });
    let columns = columns.collect::<Result<_>>()?;
    faults.into_batch(schema, columns)
}
