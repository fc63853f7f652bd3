//! A column of any type as a column of text.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, BinaryArray};
use arrow_schema::{DataType, Field, TimeUnit};
use jiff::tz::TimeZone;
use ladle_engine::{Error, Remedy, Result, SqlType};

use super::build::{Cells, Why, as_bytes, byte_array};
use super::calendar::{self, Civil, Fraction, MICROS_PER_DAY, MICROS_PER_SECOND};
use super::number::{SLOT, Slot, write_bytes, write_float, write_scaled};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    /// Sqoop's, which is Java's: `true`, `1.0E7`, `07:08:09.0`.
    Java,
    /// The server's and mysqldump's: `1`, `10000000`, `07:08:09`.
    MySql,
}

pub struct Speller {
    pub spelling: Spelling,
    /// The zone in which instants are written.
    pub zone: TimeZone,
}

impl Speller {
    /// Text and binary columns come back as they are.
    pub fn spell(&self, array: &dyn Array, field: &Field) -> Result<BinaryArray> {
        let java = self.spelling == Spelling::Java;
        let fraction = Fraction::AtLeast(usize::from(java));
        let spelled = match array.data_type() {
            DataType::Int8 if java && SqlType::of(field) == SqlType::Flag => {
                return flags(array, field);
            }
            DataType::Boolean => {
                let words: [&[u8]; 2] = if java { [b"false", b"true"] } else { [b"0", b"1"] };
                let values = array.as_boolean().values();
                each(array, values.iter(), |value, out| Ok(write_bytes(words[usize::from(value)], out)))
            }
            DataType::Int8 => scaled::<Int8Type>(array, 0),
            DataType::Int16 => scaled::<Int16Type>(array, 0),
            DataType::Int32 => scaled::<Int32Type>(array, 0),
            DataType::Int64 => scaled::<Int64Type>(array, 0),
            DataType::Decimal128(_, scale @ 0..) => scaled::<Decimal128Type>(array, *scale as usize),
            DataType::Float32 => values::<Float32Type>(array, |value, out| Ok(write_float(value, self.spelling, out))),
            DataType::Float64 => values::<Float64Type>(array, |value, out| Ok(write_float(value, self.spelling, out))),
            DataType::Date32 => values::<Date32Type>(array, |days, out| {
                let civil = match calendar::DAY_RANGE.contains(&days) {
                    true => Civil::from_days(days),
                    false => Civil::from_micros(i64::from(days).saturating_mul(MICROS_PER_DAY))?,
                };
                Ok(civil.write_date(out))
            }),
            DataType::Timestamp(TimeUnit::Microsecond, zone) => {
                let shifts = zone.is_some() && self.zone != TimeZone::UTC;
                values::<TimestampMicrosecondType>(array, |micros, out| {
                    let wall = if shifts { wall_time(&self.zone, micros) } else { micros };
                    Ok(Civil::from_micros(wall)?.write(fraction, out))
                })
            }
            other => {
                let cells = as_bytes(array).ok_or_else(|| {
                    Error::usage(format!("column {} has type {other}, which has no text form", field.name()))
                })?;
                let trims = java && SqlType::of(field) == SqlType::Time;
                return if trims { trim_fractions(&cells) } else { Ok(cells) };
            }
        };
        spelled
            .map_err(|(row, why)| Error::data(format!("column {} holds a value which {why}", field.name())).at_row(row))
    }

    /// The rows whose instant is the second to show its wall time in the zone, with the offset that tells it apart.
    pub fn repeated_wall_times(&self, array: &dyn Array) -> Vec<(usize, i32)> {
        let is_instant = matches!(array.data_type(), DataType::Timestamp(TimeUnit::Microsecond, Some(_)));
        if !is_instant || self.zone.to_fixed_offset().is_ok() {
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

/// The part of the value buffer that a possibly sliced array refers to.
pub fn used_bytes(cells: &BinaryArray) -> &[u8] {
    let offsets = cells.value_offsets();
    &cells.value_data()[offsets[0] as usize..offsets[cells.len()] as usize]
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

/// Sqoop prints TIME without a fraction, so only one that is not zero is kept.
fn trim_fractions(cells: &BinaryArray) -> Result<BinaryArray> {
    rewrite(cells, |_, mut cell, out| {
        if cell.contains(&b'.') {
            while let [rest @ .., b'0'] = cell {
                cell = rest;
            }
        }
        out.extend_from_slice(cell.strip_suffix(b".").unwrap_or(cell));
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

fn flags(array: &dyn Array, field: &Field) -> Result<BinaryArray> {
    Speller { spelling: Spelling::Java, zone: TimeZone::UTC }.spell(&flags_as_booleans(array, field)?, field)
}

type Spelled = Result<BinaryArray, (usize, Why)>;

fn scaled<T: ArrowPrimitiveType<Native: Into<i128>>>(array: &dyn Array, scale: usize) -> Spelled {
    values::<T>(array, |value, out| Ok(write_scaled(value.into(), scale, out)))
}

#[inline(always)]
fn values<T: ArrowPrimitiveType>(
    array: &dyn Array,
    write: impl Fn(T::Native, &mut Slot) -> Result<usize, Why>,
) -> Spelled {
    each(array, array.as_primitive::<T>().values().iter().copied(), write)
}

/// Spells the value under each NULL too, which is cheaper than asking. The bytes end with spare room, so that
/// cells can be copied out at a fixed width.
#[inline(always)]
fn each<T>(
    array: &dyn Array,
    values: impl Iterator<Item = T>,
    write: impl Fn(T, &mut Slot) -> Result<usize, Why>,
) -> Spelled {
    let mut offsets = vec![0; array.len() + 1];
    let mut bytes = vec![0; array.len() * 10 + SLOT];
    let mut end = 0;
    for (row, (offset, value)) in offsets[1..].iter_mut().zip(values).enumerate() {
        let slot = loop {
            match bytes.get_mut(end..).and_then(<[u8]>::first_chunk_mut) {
                Some(slot) => break slot,
                None => bytes.resize(bytes.len() * 2, 0),
            }
        };
        match write(value, slot) {
            Ok(length) => end += length,
            Err(why) if array.is_valid(row) => return Err((row, why)),
            Err(_) => {}
        }
        *offset = end as i32;
    }
    Ok(byte_array(offsets, bytes, array.nulls().cloned()))
}
