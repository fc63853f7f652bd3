//! Where a batch's rows came from, so that an error can name the file and line, and a bad record can be set aside.
//!
//! On request, a source adds this origin as an extra last column, which its schema does not list.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch, StructArray};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field, Schema};

use crate::Result;

const COLUMN: &str = "ladle.origin";

/// Adds the origin column. `place` is the text that messages put before a row's number, such as "/data/part-0, line".
/// `records` has the original rows, either as bytes or as a struct of their values.
pub fn with_origin(
    batch: &RecordBatch,
    place: &str,
    numbers: Int64Array,
    records: Option<ArrayRef>,
) -> Result<RecordBatch> {
    let parts = [(place, Arc::new(numbers) as ArrayRef)].into_iter().chain(records.map(|records| ("record", records)));
    let origin = StructArray::try_from(parts.collect::<Vec<_>>())?;
    let field = Arc::new(Field::new(COLUMN, origin.data_type().clone(), false));
    let fields: Vec<_> = batch.schema_ref().fields().iter().cloned().chain([field]).collect();
    let columns = batch.columns().iter().cloned().chain([Arc::new(origin) as ArrayRef]).collect();
    Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), columns)?)
}

fn origin(batch: &RecordBatch) -> Option<&StructArray> {
    batch.schema_ref().fields().last().filter(|field| field.name() == COLUMN)?;
    batch.columns().last()?.as_struct_opt()
}

pub fn describe(batch: &RecordBatch, row: usize) -> Option<String> {
    let origin = origin(batch)?;
    Some(format!("{} {}", origin.fields()[0].name(), origin.column(0).as_primitive::<Int64Type>().value(row)))
}

/// The row's own bytes, or else a line of its values.
pub fn record(batch: &RecordBatch, row: usize) -> Vec<u8> {
    let whole: ArrayRef = Arc::new(StructArray::from(batch.clone()));
    let records = origin(batch).and_then(|origin| origin.columns().get(1)).unwrap_or(&whole);
    if *records.data_type() == DataType::Binary {
        return records.as_binary::<i32>().value(row).to_vec();
    }
    let options = FormatOptions::new().with_null("NULL");
    let values = ArrayFormatter::try_new(records, &options).map(|values| values.value(row).to_string());
    format!("{}\n", values.unwrap_or_default().escape_debug()).into_bytes()
}
