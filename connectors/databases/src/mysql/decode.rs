//! Binary-protocol row packets to an Arrow batch, a column at a time: each row has a cursor, and each column is one
//! plain loop that moves them all on by a cell.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, PrimitiveArray, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, ErrorKind, Result};
use ladle_values::build::{Cells, Faults, NARROW_COPY, Nulls, WIDE_COPY, Why, byte_array, copy_cell};
use ladle_values::calendar::{Civil, Fraction, MICROS_PER_DAY, MICROS_PER_SECOND, write_clock};
use ladle_values::number::{OUT_OF_RANGE, SLOT, ShortDecimals, parse_scaled};
use ladle_values::parse::Parser;
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use super::columns::Layout;
use super::wire::malformed;

/// The null bitmap starts with this many unused bits.
const BITMAP_OFFSET: usize = 2;

/// Kept from one buffer of rows to the next.
#[derive(Default)]
pub struct Decoder {
    /// A read past the buffer leaves a cursor past its row's end, which is checked once, after the last column.
    cursors: Vec<usize>,
    /// Where a column's strings are gathered, before their total length is known.
    strings: Vec<u8>,
}

impl Decoder {
    pub fn decode(
        &mut self,
        columns: &[Column],
        bytes: &[u8],
        rows: &[Range<usize>],
        layout: &Layout,
    ) -> Result<RecordBatch> {
        let fields = layout.fetched.fields();
        let bitmap_length = (columns.len() + BITMAP_OFFSET).div_ceil(8);
        if columns.len() != fields.len() || rows.iter().any(|row| row.len() <= bitmap_length) {
            return Err(malformed());
        }
        self.cursors.clear();
        self.cursors.extend(rows.iter().map(|row| row.start + 1 + bitmap_length));
        if self.strings.len() != bytes.len() + WIDE_COPY {
            self.strings = vec![0; bytes.len() + WIDE_COPY];
        }
        let mut faults = Faults::default();
        let mut arrays = Vec::with_capacity(columns.len());
        let mut flags = Vec::new();
        for (index, (column, field)) in columns.iter().zip(fields).enumerate() {
            let (byte, bit) = ((index + BITMAP_OFFSET) / 8, (index + BITMAP_OFFSET) % 8);
            if bit == 0 || index == 0 {
                flags.clear();
                flags.extend(rows.iter().map(|row| bytes[row.start + 1 + byte]));
            }
            let has_nulls = flags.iter().fold(0, |any, flags| any | flags) >> bit & 1 == 1;
            let valid = has_nulls.then(|| BooleanBuffer::collect_bool(rows.len(), |row| flags[row] >> bit & 1 == 0));
            let (cursors, strings, faults) = (&mut self.cursors, &mut self.strings, &mut faults);
            arrays.push(ColumnCells { bytes, cursors, valid, strings, field, faults }.decode(column, &layout.parser)?);
        }
        if self.cursors.iter().zip(rows).any(|(cursor, row)| *cursor != row.end) {
            return Err(malformed());
        }
        faults.into_batch(&layout.fetched, arrays)
    }
}

/// The next cell of every row.
struct ColumnCells<'a> {
    bytes: &'a [u8],
    cursors: &'a mut [usize],
    /// `None` if no row has a NULL here.
    valid: Option<BooleanBuffer>,
    strings: &'a mut [u8],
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
                let is_short =
                    |at: &usize| self.bytes.get(*at).is_some_and(|length| usize::from(*length) <= NARROW_COPY);
                let looks_short = self.valid.is_none() && self.cursors.iter().take(16).all(is_short);
                let cells = if looks_short { self.strings::<NARROW_COPY>() } else { self.strings::<WIDE_COPY>() }?;
                parser.parse(&cells, self.field, self.faults)
            }
        }
    }

    fn changed(&self) -> Error {
        let message = format!("column {} changed its type while the job was starting; run it again", self.field.name());
        Error::new(ErrorKind::Data, message)
    }

    /// Calls `read` with the row and its cursor, for each cell that is not NULL.
    #[inline(always)]
    fn each(cursors: &mut [usize], valid: &Option<BooleanBuffer>, mut read: impl FnMut(usize, &mut usize)) {
        match valid {
            None => cursors.iter_mut().enumerate().for_each(
                #[inline(always)]
                |(row, at)| read(row, at),
            ),
            Some(valid) => valid.set_indices().for_each(
                #[inline(always)]
                |row| read(row, &mut cursors[row]),
            ),
        }
    }

    /// `read` takes the usual values in a loop with no exits. Whatever it gives up on, `reread` gets, to make a
    /// value, a NULL or a fault of.
    #[inline(never)]
    fn values<T: ArrowPrimitiveType>(
        &mut self,
        read: impl Fn(&[u8], &mut usize) -> Option<T::Native>,
        mut reread: impl FnMut(&[u8], &mut usize) -> Result<Option<T::Native>, (Vec<u8>, Why)>,
    ) -> ArrayRef {
        let (bytes, rows) = (self.bytes, self.cursors.len());
        let (mut values, mut unusual) = (vec![T::Native::default(); rows], Vec::new());
        let slots = &mut values[..rows];
        Self::each(
            self.cursors,
            &self.valid,
            #[inline(always)]
            |row, at| {
                let mut next = *at;
                match read(bytes, &mut next) {
                    Some(value) => (slots[row], *at) = (value, next),
                    None => unusual.push(row),
                }
            },
        );
        let mut nulls = Nulls::new(rows);
        for row in unusual {
            match reread(bytes, &mut self.cursors[row])
                .map_err(|(value, why)| self.faults.add(self.field, row, value, why))
            {
                Ok(Some(value)) => values[row] = value,
                _ => nulls.set(row),
            }
        }
        let nulls = NullBuffer::union(self.nulls().as_ref(), nulls.finish().as_ref());
        Arc::new(PrimitiveArray::<T>::new(values.into(), nulls).with_data_type(self.field.data_type().clone()))
    }

    fn nulls(&self) -> Option<NullBuffer> {
        self.valid.clone().map(NullBuffer::new)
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
                let mut bits = vec![false; self.cursors.len()];
                Self::each(self.cursors, &self.valid, |row, at| bits[row] = read(take(self.bytes, at)) != 0);
                Arc::new(BooleanArray::new(bits.into(), self.nulls()))
            }
            _ => return Err(self.changed()),
        })
    }

    fn narrowed<T: ArrowPrimitiveType<Native: TryFrom<i128>>, const N: usize>(
        &mut self,
        read: impl Fn([u8; N]) -> i128,
    ) -> ArrayRef {
        self.values::<T>(
            |bytes, at| read(take(bytes, at)).try_into().ok(),
            |bytes, at| Err((read(take(bytes, at)).to_string().into(), OUT_OF_RANGE)),
        )
    }

    fn floats<T: ArrowPrimitiveType, const N: usize>(&mut self, read: impl Fn([u8; N]) -> T::Native) -> ArrayRef {
        self.values::<T>(|bytes, at| Some(read(take(bytes, at))), |_, _| Ok(None))
    }

    fn decimals(&mut self, precision: u8, scale: i8) -> ArrayRef {
        let limit = 10u128.pow(precision.into());
        let (short, short_limit) = (ShortDecimals::new(scale), u64::try_from(limit).unwrap_or(u64::MAX));
        self.values::<Decimal128Type>(
            #[inline(always)]
            |bytes, at| {
                short
                    .parse(bytes, take_string(bytes, at))
                    .filter(|value| value.unsigned_abs() < short_limit)
                    .map(i128::from)
            },
            |bytes, at| {
                let text = &bytes[take_string(bytes, at)];
                match parse_scaled(text, scale) {
                    Ok(value) if value.unsigned_abs() < limit => Ok(Some(value)),
                    other => Err((text.to_vec(), other.err().unwrap_or(OUT_OF_RANGE))),
                }
            },
        )
    }

    fn dates<T: ArrowPrimitiveType>(
        &mut self,
        parser: &Parser,
        convert: impl Fn(Civil) -> Result<T::Native, Why>,
        from_micros: impl Fn(i64) -> T::Native,
    ) -> ArrayRef {
        let mut zeros = 0;
        let array = self.values::<T>(
            #[inline(always)]
            |bytes, at| convert(take_civil(bytes, at)).ok(),
            |bytes, at| {
                let civil = take_civil(bytes, at);
                zeros += u64::from(civil.is_zero());
                let micros = if civil.is_zero() { parser.zero_dates.stand_in() } else { civil.micros().map(Some) };
                micros.map(|micros| micros.map(&from_micros)).map_err(|why| (civil.text(), why))
            },
        );
        parser.zero_dates.tally(&parser.job, self.field, zeros);
        array
    }

    fn times(&mut self, decimals: usize) -> Result<BinaryArray> {
        let mut times = vec![0; self.cursors.len()];
        Self::each(self.cursors, &self.valid, |row, at| times[row] = take_time(self.bytes, at));
        let (mut cells, mut slot) = (Cells::with_capacity(times.len(), times.len() * 16), [0; SLOT]);
        for micros in times {
            let length = write_clock(micros, Fraction::Exactly(decimals), &mut slot);
            cells.bytes.extend_from_slice(&slot[..length]);
            cells.end_cell();
        }
        cells.finish(self.nulls())
    }

    #[inline(never)]
    fn strings<const WIDTH: usize>(&mut self) -> Result<BinaryArray> {
        let (bytes, strings, rows) = (self.bytes, &mut *self.strings, self.cursors.len());
        let (mut offsets, mut total) = (vec![0; rows + 1], 0);
        let ends = &mut offsets[1..][..rows];
        Self::each(
            self.cursors,
            &self.valid,
            #[inline(always)]
            |row, at| {
                let cell = take_string(bytes, at);
                let length = cell.end - cell.start;
                // Only cells that overlap, in a damaged reply, add up to more than the buffer.
                if total + length <= bytes.len() {
                    copy_cell::<WIDTH>(bytes, cell, strings, total);
                    total += length;
                }
                ends[row] = total as i32;
            },
        );
        if self.valid.is_some() {
            ends.iter_mut().fold(0, |last, end| {
                *end = last.max(*end);
                *end
            });
        }
        // The spare bytes let the last cells be copied at a fixed width too.
        Ok(byte_array(offsets, strings[..total + WIDE_COPY].to_vec(), self.nulls()))
    }
}

#[inline(always)]
fn take<const N: usize>(bytes: &[u8], at: &mut usize) -> [u8; N] {
    let value = bytes.get(*at..).and_then(<[u8]>::first_chunk).copied();
    *at += N;
    value.unwrap_or([0; N])
}

/// The place of a length-prefixed cell; empty if it is not all in the buffer.
#[inline(always)]
fn take_string(bytes: &[u8], at: &mut usize) -> Range<usize> {
    let (start, length) = match bytes.get(*at) {
        Some(&short @ ..=0xfb) => (*at + 1, usize::from(short)),
        _ => long_string(bytes, *at),
    };
    *at = start + length;
    if *at <= bytes.len() { start..*at } else { 0..0 }
}

fn long_string(bytes: &[u8], mut at: usize) -> (usize, usize) {
    let length = match take(bytes, &mut at) {
        [0xfc] => u16::from_le_bytes(take(bytes, &mut at)).into(),
        [0xfd] => take::<3>(bytes, &mut at).iter().rev().fold(0, |length, byte| length << 8 | usize::from(*byte)),
        _ => u64::from_le_bytes(take(bytes, &mut at)).min(u32::MAX.into()) as usize,
    };
    (at, length)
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
