//! Encoding rows as row keys and cells. Values become Sqoop's text, unless they were read as Java's bytes.

use arrow_array::{Array, BinaryArray, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, Result};
use ladle_values::build::{Cells, Faults};
use ladle_values::convert::convert;
use ladle_values::java_bytes::is_bytes;
use ladle_values::parse::Parser;
use ladle_values::spell::{Speller, append_offsets, spaced_hex};

use super::columns::SEPARATOR;
use super::java_bytes::to_bytes;

const MOST_KEY_BYTES: usize = i16::MAX as usize;

pub fn texts(batch: &RecordBatch, column: usize, speller: &Speller) -> Result<BinaryArray> {
    let (array, field) = (batch.column(column), batch.schema_ref().field(column));
    if is_bytes(field) {
        return to_bytes(array, field, speller);
    }
    let texts = speller.spell(array, field)?;
    match speller.repeated_wall_times(array).as_slice() {
        _ if *array.data_type() == DataType::Binary => spaced_hex(&texts),
        [] => Ok(texts),
        repeated => append_offsets(&texts, repeated),
    }
}

pub fn row_keys(batch: &RecordBatch, key: &[usize], speller: &Speller) -> Result<BinaryArray> {
    let parts = key.iter().map(|column| texts(batch, *column, speller)).collect::<Result<Vec<_>>>()?;
    let mut keys = Cells::with_capacity(batch.num_rows(), batch.num_rows() * 16);
    for row in 0..batch.num_rows() {
        let start = keys.bytes.len();
        for (part, column) in parts.iter().zip(key) {
            if part.is_null(row) {
                let name = batch.schema_ref().field(*column).name();
                return Err(Error::data(format!("column {name} is NULL, and is part of the row key")).at_row(row));
            }
            keys.bytes.extend_from_slice(part.value(row));
            keys.bytes.push(SEPARATOR);
        }
        keys.bytes.pop();
        if !(1..=MOST_KEY_BYTES).contains(&(keys.bytes.len() - start)) {
            return Err(Error::data(format!(
                "the row key is empty or over {MOST_KEY_BYTES} bytes, which HBase does not take"
            ))
            .at_row(row));
        }
        keys.end_cell();
    }
    keys.finish(None)
}

/// Converts a column to booleans. NULL counts as false.
pub fn truths(batch: &RecordBatch, column: usize, speller: &Speller) -> Result<BooleanArray> {
    let (from, mut faults) = (batch.schema_ref().field(column), Faults::for_fixed_target());
    let to = Field::new(from.name(), DataType::Boolean, true);
    let truths = convert(batch.column(column), from, &to, &Parser::strict(&speller.zone), &mut faults)?;
    let truths = arrow_array::cast::as_boolean_array(&truths).iter().map(|truth| truth == Some(true));
    faults.errors.into_iter().next().map_or(Ok(truths.collect()), Err)
}
