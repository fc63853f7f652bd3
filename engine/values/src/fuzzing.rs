//! What the fuzz targets of several parsers share.

use arrow_schema::{DataType, Field, Schema};

use crate::{WALL_TIME, instant_type};

/// A column for each byte, which chooses its type.
pub fn schema(choices: &[u8]) -> Schema {
    use DataType::*;
    let types = [
        Utf8,
        Binary,
        Boolean,
        Int16,
        Int32,
        Int64,
        Float32,
        Float64,
        Decimal128(38, 3),
        Decimal128(5, 0),
        Date32,
        WALL_TIME,
        instant_type(),
    ];
    let field = |(index, choice): (usize, &u8)| {
        Field::new(format!("c{index}"), types[usize::from(*choice) % types.len()].clone(), true)
    };
    Schema::new(choices.iter().enumerate().map(field).collect::<Vec<_>>())
}
