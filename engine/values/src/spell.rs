//! A column of any type as a column of text.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray};
use arrow_schema::{DataType, Field, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
pub use ladle_core::Spelling;
use ladle_core::{Error, Remedy, Result, SqlType};

use super::build::{Cells, Why, as_bytes, byte_array, used_bytes};
use super::calendar::{self, DateWriter, Fraction, MICROS_PER_SECOND};
use super::number::{SLOT, Slot, write_bytes, write_float, write_scaled};

pub struct Speller {
    pub spelling: Spelling,
    /// The zone in which instants are written.
    pub zone: TimeZone,
}

/// Where the spelled values of a column go.
pub trait CellOutput {
    /// Takes the values of the rows from `first` on. An error names the row.
    fn put<T>(
        &mut self,
        first: usize,
        values: impl Iterator<Item = T>,
        write: impl Fn(T, &mut Slot) -> Result<usize, Why>,
    ) -> Result<(), (usize, Why)>;
}

impl Speller {
    /// Text and binary columns come back as they are.
    pub fn spell(&self, array: &dyn Array, field: &Field) -> Result<BinaryArray> {
        if let Some(cells) = as_bytes(array) {
            let trims = self.spelling == Spelling::Java && SqlType::of(field).is_time();
            return if trims { trim_fractions(&cells) } else { Ok(cells) };
        }
        let mut output =
            ArrayOutput { array, offsets: vec![0; array.len() + 1], bytes: vec![0; array.len() * 10 + SLOT] };
        self.spell_onto(&self.prepare(array, field)?, field, 0..array.len(), &mut output)?;
        Ok(byte_array(output.offsets, output.bytes, array.nulls().cloned()))
    }

    /// The column as [`Speller::spell_onto`] takes it.
    pub fn prepare(&self, array: &dyn Array, field: &Field) -> Result<ArrayRef> {
        let is_flag = self.spelling == Spelling::Java
            && *array.data_type() == DataType::Int8
            && SqlType::of(field) == SqlType::Flag;
        Ok(if is_flag { Arc::new(flags_as_booleans(array, field)?) } else { array.slice(0, array.len()) })
    }

    /// Spells some rows of a column that is neither text nor binary.
    pub fn spell_onto(
        &self,
        array: &dyn Array,
        field: &Field,
        rows: Range<usize>,
        output: &mut impl CellOutput,
    ) -> Result<()> {
        fn values<T: ArrowPrimitiveType>(array: &dyn Array, rows: Range<usize>) -> impl Iterator<Item = T::Native> {
            array.as_primitive::<T>().values()[rows].iter().copied()
        }
        #[inline(always)]
        fn integer(value: impl Into<i128>, out: &mut Slot) -> Result<usize, Why> {
            Ok(write_scaled(value.into(), 0, out))
        }
        let (first, spelling) = (rows.start, self.spelling);
        let java = spelling == Spelling::Java;
        let spelled = match array.data_type() {
            DataType::Boolean => {
                let (words, bits) = (
                    if java { [(b"false", 5), (b"true ", 4)] } else { [(b"0    ", 1), (b"1    ", 1)] },
                    array.as_boolean(),
                );
                output.put(first, rows.map(|row| words[usize::from(bits.value(row))]), |(word, length), out| {
                    write_bytes(word, out);
                    Ok(length)
                })
            }
            DataType::Int8 => output.put(first, values::<Int8Type>(array, rows), integer),
            DataType::Int16 => output.put(first, values::<Int16Type>(array, rows), integer),
            DataType::Int32 => output.put(first, values::<Int32Type>(array, rows), integer),
            DataType::Int64 => output.put(first, values::<Int64Type>(array, rows), integer),
            &DataType::Decimal128(_, scale @ 0..) => {
                output.put(first, values::<Decimal128Type>(array, rows), |value, out| {
                    Ok(write_scaled(value, scale as usize, out))
                })
            }
            DataType::Float32 => output
                .put(first, values::<Float32Type>(array, rows), |value, out| Ok(write_float(value, spelling, out))),
            DataType::Float64 => output
                .put(first, values::<Float64Type>(array, rows), |value, out| Ok(write_float(value, spelling, out))),
            DataType::Date32 => {
                let dates = DateWriter::default();
                output.put(first, values::<Date32Type>(array, rows), |days, out| dates.write(days.into(), out))
            }
            DataType::Timestamp(TimeUnit::Microsecond, zone) => {
                let (dates, shifts) = (DateWriter::default(), zone.is_some() && self.zone != TimeZone::UTC);
                let declared = ladle_core::second_decimals(field).filter(|_| !java).map(Fraction::Exactly);
                let fraction = declared.unwrap_or(Fraction::AtLeast(usize::from(java)));
                output.put(first, values::<TimestampMicrosecondType>(array, rows), |micros, out| {
                    let wall = if shifts { wall_time(&self.zone, micros) } else { micros };
                    dates.write_with_time(wall, fraction, out)
                })
            }
            other => {
                return Err(Error::usage(format!("column {} has type {other}, which has no text form", field.name())));
            }
        };
        spelled
            .map_err(|(row, why)| Error::data(format!("column {} holds a value which {why}", field.name())).at_row(row))
    }

    /// Whether the column has instants, and the zone has clocks that may go back.
    pub fn may_repeat(&self, array: &dyn Array) -> bool {
        matches!(array.data_type(), DataType::Timestamp(TimeUnit::Microsecond, Some(_)))
            && self.zone.to_fixed_offset().is_err()
    }

    /// The rows whose instant is the second to show its wall time in the zone, with the offset that tells it apart.
    pub fn repeated_wall_times(&self, array: &dyn Array) -> Vec<(usize, i32)> {
        if !self.may_repeat(array) {
            return Vec::new();
        }
        let instants = array.as_primitive::<TimestampMicrosecondType>().iter().enumerate();
        let repeated = instants.filter_map(|(row, micros)| {
            let micros = micros?;
            let first = calendar::first_instant(&self.zone, wall_time(&self.zone, micros));
            first.is_ok_and(|first| first != micros).then(|| (row, calendar::offset_at(&self.zone, micros)))
        });
        repeated.collect()
    }
}

pub fn wall_time(zone: &TimeZone, instant: i64) -> i64 {
    instant.saturating_add(i64::from(calendar::offset_at(zone, instant)) * MICROS_PER_SECOND)
}

/// Appends its offset to each of the listed cells.
pub fn append_offsets(cells: &BinaryArray, offsets: &[(usize, i32)]) -> Result<BinaryArray> {
    let mut offsets = offsets.iter().peekable();
    rewrite(cells, |row, cell, out| {
        out.extend_from_slice(cell);
        if let Some((_, offset)) = offsets.next_if(|(next, _)| *next == row) {
            let mut slot = [0; SLOT];
            let length = calendar::write_offset(*offset, &mut slot);
            out.extend_from_slice(&slot[..length]);
        }
        Ok(())
    })
}

/// Rewrites every cell that is not NULL.
pub fn rewrite(
    cells: &BinaryArray,
    mut write: impl FnMut(usize, &[u8], &mut Vec<u8>) -> Result<()>,
) -> Result<BinaryArray> {
    let mut rewritten = Cells::with_capacity(cells.len(), used_bytes(cells).len() + 256);
    for (row, cell) in cells.iter().enumerate() {
        if let Some(cell) = cell {
            write(row, cell, &mut rewritten.bytes).map_err(|error| error.at_row(row))?;
        }
        rewritten.end_cell();
    }
    rewritten.finish(cells.nulls().cloned())
}

pub fn write_hex(cell: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + cell.len() * 2, 0);
    hex::encode_to_slice(cell, &mut out[start..]).expect("there are two digits for each byte");
}

/// Sqoop's text for binary values: `00 ff 1a`.
pub fn spaced_hex(cells: &BinaryArray) -> Result<BinaryArray> {
    const DIGITS: &[u8; 16] = b"0123456789abcdef";
    const TRIPLES: [[u8; 3]; 256] = {
        let mut triples = [[b' '; 3]; 256];
        let mut byte = 0;
        while byte < 256 {
            triples[byte] = [DIGITS[byte >> 4], DIGITS[byte & 15], b' '];
            byte += 1;
        }
        triples
    };
    rewrite(cells, |_, cell, out| {
        let start = out.len();
        out.resize(start + cell.len() * 3, 0);
        for (triple, byte) in out[start..].as_chunks_mut().0.iter_mut().zip(cell) {
            *triple = TRIPLES[usize::from(*byte)];
        }
        out.truncate(start + (cell.len() * 3).saturating_sub(1));
        Ok(())
    })
}

/// Hive's text for binary values.
pub fn base64(cells: &BinaryArray) -> Result<BinaryArray> {
    let mut text = String::new();
    rewrite(cells, |_, cell, out| {
        text.clear();
        BASE64_STANDARD.encode_string(cell, &mut text);
        out.extend_from_slice(text.as_bytes());
        Ok(())
    })
}

/// Sqoop prints TIME without a fraction, so only one that is not zero is kept.
pub fn trim_fractions(cells: &BinaryArray) -> Result<BinaryArray> {
    rewrite(cells, |_, mut cell, out| {
        if cell.ends_with(b"0") && cell.contains(&b'.') && super::calendar::parse_time(cell).is_ok() {
            while let [rest @ .., b'0'] = cell {
                cell = rest;
            }
            cell = cell.strip_suffix(b".").unwrap_or(cell);
        }
        out.extend_from_slice(cell);
        Ok(())
    })
}

/// A TINYINT(1) column as the booleans that JDBC makes of it.
pub fn flags_as_booleans(array: &dyn Array, field: &Field) -> Result<arrow_array::BooleanArray> {
    let numbers = array.as_primitive::<Int8Type>();
    if let Some(row) = numbers.iter().position(|value| !matches!(value, None | Some(0 | 1))) {
        let (name, value) = (field.name(), numbers.value(row));
        let error = Error::data(format!("column {name} is TINYINT(1), written as true or false, but holds {value}"));
        return Err(error.at_row(row).with_remedy(Remedy::TinyIntAsNumber));
    }
    Ok(arrow_array::BooleanArray::from_unary(numbers, |value| value == 1))
}

/// Makes a column of the spelled values.
struct ArrayOutput<'a> {
    array: &'a dyn Array,
    offsets: Vec<i32>,
    bytes: Vec<u8>,
}

impl CellOutput for ArrayOutput<'_> {
    /// Spells the value under each NULL too, which is cheaper than asking.
    #[inline(never)]
    fn put<T>(
        &mut self,
        _: usize,
        values: impl Iterator<Item = T>,
        write: impl Fn(T, &mut Slot) -> Result<usize, Why>,
    ) -> Result<(), (usize, Why)> {
        let mut end = 0;
        for (row, (offset, value)) in self.offsets[1..].iter_mut().zip(values).enumerate() {
            let slot = loop {
                match self.bytes.get_mut(end..).and_then(<[u8]>::first_chunk_mut) {
                    Some(slot) => break slot,
                    None => self.bytes.resize(self.bytes.len() * 2, 0),
                }
            };
            match write(value, slot) {
                Ok(length) => end += length,
                Err(why) if self.array.is_valid(row) => return Err((row, why)),
                Err(_) => {}
            }
            *offset = end as i32;
        }
        Ok(())
    }
}
