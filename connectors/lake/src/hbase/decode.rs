//! Scanned cells as batches: a row for each row key, or a row for each cell.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, RecordBatch, TimestampMicrosecondArray,
};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ladle_core::{Error, Result, SqlType, quoted};
use ladle_values::build::{Faults, primitives};
use ladle_values::convert::convert;
use ladle_values::instant_type;
use ladle_values::java_bytes::mark_bytes;
use ladle_values::parse::{Parser, unhex};

use super::client::cells::Cell;
use super::columns::{ColumnPlacement, Declared, SEPARATOR};

/// The columns of the view with a row for each cell.
pub fn cell_view() -> Schema {
    let text = ["row_key", "family", "qualifier", "value"].map(|name| Field::new(name, DataType::Utf8, true));
    let bytes = ["row_key_bytes", "qualifier_bytes", "value_bytes"]
        .map(|name| mark_bytes(Field::new(name, DataType::Binary, true)));
    Schema::new([&text[..], &[Field::new("written_at", instant_type(), true)], &bytes].concat())
}

/// Makes a row of each cell. `schema` has some of the columns of [`cell_view`].
pub fn cells(cells: &[Cell<'_>], schema: &SchemaRef, parser: &Parser) -> Result<RecordBatch> {
    let mut faults = Faults::for_fixed_target();
    let columns = schema.fields().iter().map(|field| {
        let part: for<'a> fn(&Cell<'a>) -> &'a [u8] = match field.name().trim_end_matches("_bytes") {
            "row_key" => |cell| cell.row,
            "family" => |cell| cell.family,
            "qualifier" => |cell| cell.qualifier,
            "value" => |cell| cell.value,
            _ => {
                let times = TimestampMicrosecondArray::from_iter_values(
                    cells.iter().map(|cell| cell.timestamp.saturating_mul(1000)),
                );
                return Ok(Arc::new(times.with_data_type(instant_type())) as ArrayRef);
            }
        };
        parser.parse(&BinaryArray::from_iter_values(cells.iter().map(part)), field, &mut faults)
    });
    let columns = columns.collect::<Result<_>>()?;
    finish(schema, columns, faults, |row| cells[row].row)
        .map_err(|error| error.context("the columns that end in _bytes take any value"))
}

fn finish<'a>(
    schema: &SchemaRef,
    columns: Vec<ArrayRef>,
    faults: Faults,
    key: impl Fn(usize) -> &'a [u8],
) -> Result<RecordBatch> {
    match faults.errors.into_iter().min_by_key(Error::row) {
        Some(error) => Err(error.locate(|row| format!("in the row {}", quoted(key(row))))),
        None => Ok(RecordBatch::try_new(schema.clone(), columns)?),
    }
}

/// Makes a row of each row key's cells.
pub struct RowDecoder {
    pub columns: Vec<Declared>,
    pub schema: SchemaRef,
    pub key_parts: usize,
    /// The only part of the row key that can hold the separator, if that is known.
    pub free_part: Option<usize>,
    pub parser: Parser,
}

impl RowDecoder {
    pub fn decode(&self, cells: &[Cell<'_>]) -> Result<RecordBatch> {
        let rows: Vec<&[Cell<'_>]> = cells.chunk_by(|a, b| a.row == b.row).collect();
        let mut places: Vec<_> = super::columns::cells(&self.columns)
            .map(|(column, family, qualifier)| ((family.as_bytes(), qualifier.as_bytes()), column))
            .collect();
        places.sort();
        let mut values = vec![vec![None; rows.len()]; self.columns.len()];
        for (row, cells) in rows.iter().enumerate() {
            // A row's cells come in the same order as the places.
            let mut cells = cells.iter().peekable();
            for (place, column) in &places {
                while let Some(cell) = cells.peek() {
                    match (cell.family, cell.qualifier).cmp(place) {
                        std::cmp::Ordering::Less => drop(cells.next()),
                        order => {
                            values[*column][row] = order.is_eq().then_some(cell.value);
                            break;
                        }
                    }
                }
            }
        }
        let mut faults = Faults::for_fixed_target();
        let columns = self.columns.iter().zip(values).map(|(column, mut values)| {
            if let ColumnPlacement::Key(part) = column.place {
                for (row, (value, cells)) in values.iter_mut().zip(&rows).enumerate() {
                    *value = self.key_part(cells[0].row, part);
                    if value.is_none() {
                        faults.add(
                            &column.field,
                            row,
                            cells[0].row,
                            "cannot be cut into the row key's columns in just one way",
                        );
                    }
                }
            }
            self.column(&values.into(), column, &mut faults)
        });
        let columns = columns.collect::<Result<_>>()?;
        finish(&self.schema, columns, faults, |row| rows[row][0].row)
    }

    fn key_part<'a>(&self, key: &'a [u8], part: usize) -> Option<&'a [u8]> {
        if self.key_parts == 1 {
            return Some(key);
        }
        let (count, end) = (memchr::memchr_iter(SEPARATOR, key).count(), |nth| {
            memchr::memchr_iter(SEPARATOR, key).nth(nth).unwrap_or(key.len())
        });
        let extra = (count + 1).checked_sub(self.key_parts)?;
        let free = if extra == 0 { 0 } else { self.free_part? };
        let last = |part: usize| if part >= free { part + extra } else { part };
        key.get(part.checked_sub(1).map_or(0, |before| end(last(before)) + 1)..end(last(part)))
    }

    fn column(&self, cells: &BinaryArray, column: &Declared, faults: &mut Faults) -> Result<ArrayRef> {
        let field = &column.field;
        match field.data_type() {
            DataType::Binary if !column.is_bytes => Ok(Arc::new(unhex(cells, field, faults)?)),
            DataType::Utf8 | DataType::Binary => self.parser.parse(cells, field, faults),
            _ if !column.is_bytes => self.parser.parse(cells, field, faults),
            DataType::Boolean => {
                let bytes = fixed::<Int8Type, 1>(cells, field, faults, i8::from_be_bytes);
                Ok(Arc::new(BooleanArray::from_unary(
                    arrow_array::cast::as_primitive_array::<Int8Type>(&bytes),
                    |byte| byte != 0,
                )))
            }
            DataType::Int8 => Ok(fixed::<Int8Type, 1>(cells, field, faults, i8::from_be_bytes)),
            DataType::Int16 => Ok(fixed::<Int16Type, 2>(cells, field, faults, i16::from_be_bytes)),
            DataType::Int32 => Ok(fixed::<Int32Type, 4>(cells, field, faults, i32::from_be_bytes)),
            DataType::Float32 => Ok(fixed::<Float32Type, 4>(cells, field, faults, f32::from_be_bytes)),
            DataType::Float64 => Ok(fixed::<Float64Type, 8>(cells, field, faults, f64::from_be_bytes)),
            DataType::Decimal128(..) => {
                let texts = cells
                    .iter()
                    .map(|cell| cell.map(|cell| big_decimal(cell).unwrap_or_else(|| cell.escape_ascii().to_string())));
                let from = SqlType::Decimal.record_on(Field::new(field.name(), DataType::Utf8, true));
                convert(
                    &(Arc::new(texts.collect::<arrow_array::StringArray>()) as ArrayRef),
                    &from,
                    field,
                    &self.parser,
                    faults,
                )
            }
            // A long, or a time as its epoch milliseconds.
            _ => {
                let (longs, from) = (
                    fixed::<Int64Type, 8>(cells, field, faults, i64::from_be_bytes),
                    Field::new(field.name(), DataType::Int64, true),
                );
                ladle_values::foreign_types::adapt(&longs, &from, field, &self.parser, faults)
            }
        }
    }
}

fn fixed<T: ArrowPrimitiveType, const N: usize>(
    cells: &BinaryArray,
    field: &Field,
    faults: &mut Faults,
    read: fn([u8; N]) -> T::Native,
) -> ArrayRef {
    let values = (0..cells.len()).map(|row| {
        let cell = cells.is_valid(row).then(|| cells.value(row))?;
        cell.try_into()
            .inspect_err(|_| faults.add(field, row, cell, "has not as many bytes as the type"))
            .ok()
            .map(read)
    });
    primitives::<T>(&T::DATA_TYPE, values)
}

/// Reads Java's `BigDecimal` as text. Its bytes are the scale, and then the digits as a signed big-endian number.
fn big_decimal(bytes: &[u8]) -> Option<String> {
    let (scale, digits) = bytes.split_first_chunk::<4>().filter(|(_, digits)| (1..=16).contains(&digits.len()))?;
    let unscaled = digits[1..].iter().fold(i128::from(digits[0] as i8), |number, byte| number << 8 | i128::from(*byte));
    Some(format!("{unscaled}e{}", -i64::from(i32::from_be_bytes(*scale))))
}
