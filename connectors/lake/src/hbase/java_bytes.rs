//! Encoding columns as Java's `Bytes.toBytes` does. A column that is read from HBase in that encoding is written back
//! in it.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray};
use arrow_schema::{DataType, Field};
use ladle_core::{Result, SqlType};
use ladle_values::build::Cells;
use ladle_values::java_time::java_micros;
use ladle_values::spell::Speller;

pub fn to_bytes(array: &ArrayRef, field: &Field, speller: &Speller) -> Result<BinaryArray> {
    if SqlType::of(field).has_date() || SqlType::of(field).is_time() {
        let micros = java_micros(array, field, &speller.zone, 1000, i64::MIN..i64::MAX)?;
        return each::<Int64Type>(&micros, |micros, bytes| bytes.extend((micros / 1000).to_be_bytes()));
    }
    match field.data_type() {
        DataType::Boolean => {
            Ok(array.as_boolean().iter().map(|truth| truth.map(|truth| [if truth { 0xff } else { 0 }])).collect())
        }
        DataType::Int8 => each::<Int8Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        DataType::Int16 => each::<Int16Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        DataType::Int32 => each::<Int32Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        DataType::Int64 => each::<Int64Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        DataType::Float32 => each::<Float32Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        DataType::Float64 => each::<Float64Type>(array, |value, bytes| bytes.extend(value.to_be_bytes())),
        // The scale, and then the digits in as few bytes as keep their sign.
        DataType::Decimal128(_, scale) => each::<Decimal128Type>(array, |digits, bytes| {
            let sign_bits = if digits < 0 { digits.leading_ones() } else { digits.leading_zeros() };
            bytes.extend(i32::from(*scale).to_be_bytes());
            bytes.extend(&digits.to_be_bytes()[(sign_bits as usize - 1) / 8..]);
        }),
        _ => speller.spell(array, field),
    }
}

fn each<T: ArrowPrimitiveType>(array: &ArrayRef, write: impl Fn(T::Native, &mut Vec<u8>)) -> Result<BinaryArray> {
    let mut cells = Cells::with_capacity(array.len(), array.len() * 8);
    for value in array.as_primitive::<T>().values() {
        write(*value, &mut cells.bytes);
        cells.end_cell();
    }
    cells.finish(array.nulls().cloned())
}
