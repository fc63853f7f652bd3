//! Binary-protocol row packets to an Arrow batch, a column at a time: each row has a cursor, and each column is one
//! plain loop that moves them all on by a cell.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field};
use ladle_engine::{Error, ErrorKind, Result};
use mysql_common::constants::{ColumnFlags, ColumnType::*};
use mysql_common::packets::Column;

use super::columns::Layout;
use super::wire::malformed;
use crate::values::build::{Cells, Faults, Nulls, WIDE_COPY, Why, byte_array, copy_cell, primitives};
use crate::values::calendar::{Civil, Fraction, MICROS_PER_DAY, MICROS_PER_SECOND, write_clock};
use crate::values::number::{OUT_OF_RANGE, SLOT, parse_scaled_in};
use crate::values::parse::Parser;

/// The null bitmap starts with this many unused bits.
const BITMAP_OFFSET: usize = 2;

struct Cursor {
    bitmap: usize,
    /// A read past the buffer leaves this past the row's end, which is checked once, after the last column.
    at: usize,
}

pub fn decode(columns: &[Column], bytes: &[u8], rows: &[Range<usize>], layout: &Layout) -> Result<RecordBatch> {
    let fields = layout.fetched.fields();
    let bitmap_length = (columns.len() + BITMAP_OFFSET).div_ceil(8);
    if columns.len() != fields.len() || rows.iter().any(|row| row.len() <= bitmap_length) {
        return Err(malformed());
    }
    let cursor = |row: &Range<usize>| Cursor { bitmap: row.start + 1, at: row.start + 1 + bitmap_length };
    let mut cursors: Vec<Cursor> = rows.iter().map(cursor).collect();
    // Few columns of most tables hold any NULL, and the others need not look.
    let mut any_null = vec![0; bitmap_length];
    for (index, any) in any_null.iter_mut().enumerate() {
        *any = cursors.iter().fold(0, |any, cursor| any | bytes[cursor.bitmap + index]);
    }
    let mut faults = Faults::default();
    let mut arrays = Vec::with_capacity(columns.len());
    for (index, (column, field)) in columns.iter().zip(fields).enumerate() {
        let (byte, mask) = ((index + BITMAP_OFFSET) / 8, 1 << ((index + BITMAP_OFFSET) % 8));
        let null_bit = (any_null[byte] & mask != 0).then_some((byte, mask));
        let cells = ColumnCells { bytes, cursors: &mut cursors, null_bit, field, faults: &mut faults };
        arrays.push(cells.decode(column, &layout.parser)?);
    }
    if cursors.iter().zip(rows).any(|(cursor, row)| cursor.at != row.end) {
        return Err(malformed());
    }
    faults.into_batch(&layout.fetched, arrays)
}

/// The next cell of every row.
struct ColumnCells<'a> {
    bytes: &'a [u8],
    cursors: &'a mut [Cursor],
    null_bit: Option<(usize, u8)>,
    field: &'a Field,
    faults: &'a mut Faults,
}

impl ColumnCells<'_> {
    /// The types on the wire are those of this execution, which for expressions can differ from those planned.
    fn decode(mut self, column: &Column, parser: &Parser) -> Result<ArrayRef> {
        let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
        match (column.column_type(), self.field.data_type()) {
            (MYSQL_TYPE_TINY, _) if unsigned => self.integers(u8::from_le_bytes),
            (MYSQL_TYPE_TINY, _) => self.integers(i8::from_le_bytes),
            (MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR, _) if unsigned => self.integers(u16::from_le_bytes),
            (MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR, _) => self.integers(i16::from_le_bytes),
            (MYSQL_TYPE_LONG | MYSQL_TYPE_INT24, _) if unsigned => self.integers(u32::from_le_bytes),
            (MYSQL_TYPE_LONG | MYSQL_TYPE_INT24, _) => self.integers(i32::from_le_bytes),
            (MYSQL_TYPE_LONGLONG, _) if unsigned => self.integers(u64::from_le_bytes),
            (MYSQL_TYPE_LONGLONG, _) => self.integers(i64::from_le_bytes),
            (MYSQL_TYPE_FLOAT, DataType::Float32) => Ok(self.floats::<Float32Type, 4>(f32::from_le_bytes)),
            (MYSQL_TYPE_FLOAT, DataType::Float64) => {
                Ok(self.floats::<Float64Type, 4>(|bits| f32::from_le_bytes(bits).into()))
            }
            (MYSQL_TYPE_DOUBLE, DataType::Float64) => Ok(self.floats::<Float64Type, 8>(f64::from_le_bytes)),
            (MYSQL_TYPE_DATE, DataType::Date32) => {
                Ok(self.dates::<Date32Type>(parser, Civil::days, |micros| (micros / MICROS_PER_DAY) as i32))
            }
            (MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP, DataType::Timestamp(..)) => {
                Ok(self.dates::<TimestampMicrosecondType>(parser, Civil::micros, |micros| micros))
            }
            (MYSQL_TYPE_TIME, DataType::Utf8) => {
                let text = self.times(usize::from(column.decimals()).min(6))?;
                parser.parse(&text, self.field, self.faults)
            }
            (MYSQL_TYPE_NEWDECIMAL, DataType::Decimal128(precision, scale)) => Ok(self.decimals(*precision, *scale)),
            (MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_TIME, _)
            | (MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP, _) => Err(self.changed()),
            _ => {
                let cells = self.strings()?;
                parser.parse(&cells, self.field, self.faults)
            }
        }
    }

    fn changed(&self) -> Error {
        let message = format!("column {} changed its type while the job was starting; run it again", self.field.name());
        Error::new(ErrorKind::Data, message)
    }

    /// `read` gets the buffer, the cursor to move, and a way to report the cell as bad.
    #[inline(always)]
    fn each<T>(
        &mut self,
        mut read: impl FnMut(&[u8], &mut usize) -> Result<Option<T>, (Vec<u8>, Why)>,
    ) -> impl ExactSizeIterator<Item = Option<T>> {
        let (bytes, null_bit, field, faults) = (self.bytes, self.null_bit, self.field, &mut *self.faults);
        self.cursors.iter_mut().enumerate().map(move |(row, cursor)| {
            if null_bit.is_some_and(|(byte, mask)| bytes[cursor.bitmap + byte] & mask != 0) {
                return None;
            }
            read(bytes, &mut cursor.at).unwrap_or_else(|(value, why)| {
                faults.add(field, row, value, why);
                None
            })
        })
    }

    fn integers<const N: usize, W: Into<i128>>(&mut self, read: impl Fn([u8; N]) -> W) -> Result<ArrayRef> {
        let read = |bytes| read(bytes).into();
        Ok(match self.field.data_type() {
            DataType::Int8 => self.narrowed::<Int8Type, N>(read),
            DataType::Int16 => self.narrowed::<Int16Type, N>(read),
            DataType::Int32 => self.narrowed::<Int32Type, N>(read),
            DataType::Int64 => self.narrowed::<Int64Type, N>(read),
            DataType::Decimal128(20.., 0) => self.narrowed::<Decimal128Type, N>(read),
            DataType::Boolean => {
                Arc::new(self.each(|bytes, at| Ok(Some(read(take(bytes, at)) != 0))).collect::<BooleanArray>())
            }
            _ => return Err(self.changed()),
        })
    }

    fn narrowed<T: ArrowPrimitiveType<Native: TryFrom<i128>>, const N: usize>(
        &mut self,
        read: impl Fn([u8; N]) -> i128,
    ) -> ArrayRef {
        let data_type = self.field.data_type();
        let values = self.each(|bytes, at| {
            let value = read(take(bytes, at));
            value.try_into().map(Some).map_err(|_| (value.to_string().into(), OUT_OF_RANGE))
        });
        primitives::<T>(data_type, values)
    }

    fn floats<T: ArrowPrimitiveType, const N: usize>(&mut self, read: impl Fn([u8; N]) -> T::Native) -> ArrayRef {
        primitives::<T>(self.field.data_type(), self.each(|bytes, at| Ok(Some(read(take(bytes, at))))))
    }

    fn decimals(&mut self, precision: u8, scale: i8) -> ArrayRef {
        let (data_type, limit) = (self.field.data_type(), 10u128.pow(precision.into()));
        let values = self.each(|bytes, at| {
            let cell = take_string(bytes, at);
            match parse_scaled_in(bytes, cell.start, cell.end, scale) {
                Ok(value) if value.unsigned_abs() < limit => Ok(Some(value)),
                other => Err((bytes[cell].to_vec(), other.err().unwrap_or(OUT_OF_RANGE))),
            }
        });
        primitives::<Decimal128Type>(data_type, values)
    }

    fn dates<T: ArrowPrimitiveType>(
        &mut self,
        parser: &Parser,
        convert: impl Fn(Civil) -> Result<T::Native, Why>,
        from_micros: impl Fn(i64) -> T::Native,
    ) -> ArrayRef {
        let (field, mut zeros) = (self.field, 0);
        let values = self.each(|bytes, at| {
            let civil = take_civil(bytes, at);
            match convert(civil) {
                Ok(value) => Ok(Some(value)),
                Err(_) if civil.is_zero() => {
                    zeros += 1;
                    parser
                        .zero_dates
                        .stand_in()
                        .map(|micros| micros.map(&from_micros))
                        .map_err(|why| (civil.text(), why))
                }
                Err(why) => Err((civil.text(), why)),
            }
        });
        let array = primitives::<T>(field.data_type(), values);
        parser.zero_dates.tally(&parser.job, field, zeros);
        array
    }

    fn times(&mut self, decimals: usize) -> Result<BinaryArray> {
        let rows = self.cursors.len();
        let (mut cells, mut nulls, mut slot) = (Cells::with_capacity(rows, rows * 16), Nulls::new(rows), [0; SLOT]);
        for (row, micros) in self.each(|bytes, at| Ok(Some(take_time(bytes, at)))).enumerate() {
            match micros {
                Some(micros) => {
                    let length = write_clock(micros, Fraction::Exactly(decimals), &mut slot);
                    cells.bytes.extend_from_slice(&slot[..length]);
                }
                None => nulls.set(row),
            }
            cells.end_cell();
        }
        cells.finish(nulls.finish())
    }

    fn strings(&mut self) -> Result<BinaryArray> {
        let (bytes, rows) = (self.bytes, self.cursors.len());
        let (mut offsets, mut nulls, mut total) = (vec![0; rows + 1], Nulls::new(rows), 0);
        let lengths = self.each(|bytes, at| Ok(Some(take_string(bytes, at).len())));
        for (row, (offset, length)) in offsets[1..].iter_mut().zip(lengths).enumerate() {
            match length {
                Some(length) => total += length,
                None => nulls.set(row),
            }
            *offset = total as i32;
        }
        if total > bytes.len() {
            return Err(malformed());
        }
        // Each cursor now stands at the end of its cell.
        let mut values = vec![0; total + WIDE_COPY];
        for (cursor, span) in self.cursors.iter().zip(offsets.windows(2)) {
            let end = cursor.at.min(bytes.len());
            copy_cell(bytes, end - (span[1] - span[0]) as usize..end, &mut values, span[0] as usize);
        }
        Ok(byte_array(offsets, values, nulls.finish()))
    }
}

#[inline(always)]
fn take<const N: usize>(bytes: &[u8], at: &mut usize) -> [u8; N] {
    let value = bytes.get(*at..*at + N).and_then(|cell| cell.try_into().ok());
    *at += N;
    value.unwrap_or([0; N])
}

/// The place of a length-prefixed cell; empty if it is not all in the buffer.
#[inline(always)]
fn take_string(bytes: &[u8], at: &mut usize) -> Range<usize> {
    let length = match take(bytes, at) {
        [short @ ..=0xfb] => usize::from(short),
        [0xfc] => u16::from_le_bytes(take(bytes, at)).into(),
        [0xfd] => take::<3>(bytes, at).iter().rev().fold(0, |length, byte| length << 8 | usize::from(*byte)),
        _ => u64::from_le_bytes(take(bytes, at)).min(u32::MAX.into()) as usize,
    };
    let start = *at;
    *at += length;
    if *at <= bytes.len() { start..*at } else { 0..0 }
}

/// The server leaves out trailing parts that are zero.
#[inline(always)]
fn take_civil(bytes: &[u8], at: &mut usize) -> Civil {
    let [year_low, year_high, month, day, ref time @ ..] = bytes[take_string(bytes, at)] else {
        return Civil::default();
    };
    Civil { year: u16::from_le_bytes([year_low, year_high]), month, day, micros_of_day: clock_micros(time) }
}

fn take_time(bytes: &[u8], at: &mut usize) -> i64 {
    let [negative, days, _, _, _, ref time @ ..] = bytes[take_string(bytes, at)] else { return 0 };
    let micros = i64::from(days) * MICROS_PER_DAY + clock_micros(time);
    if negative == 0 { micros } else { -micros }
}

#[inline(always)]
fn clock_micros(time: &[u8]) -> i64 {
    let [hours, minutes, seconds, ref fraction @ ..] = *time else { return 0 };
    let seconds = (i64::from(hours) * 60 + i64::from(minutes)) * 60 + i64::from(seconds);
    seconds * MICROS_PER_SECOND + fraction.first_chunk().map_or(0, |micros| i64::from(u32::from_le_bytes(*micros)))
}
