//! A column of text as a column of its field's type. A value that the type would change is a fault.

use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray};
use arrow_schema::{DataType, Field, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result};

use super::ZeroDates;
use super::build::{Faults, Why, primitives, utf8};
use super::calendar::{self, Civil, MICROS_PER_DAY, MICROS_PER_SECOND};
use super::number::{Float, OUT_OF_RANGE, ShortDecimals, parse_float, parse_scaled};

#[derive(Clone)]
pub struct Parser {
    /// The zone of instants that are written without an offset.
    pub zone: TimeZone,
    pub zero_dates: ZeroDates,
    pub job: Job,
}

impl Parser {
    /// A parser to which a zero date is a fault, for values that do not come straight from a database.
    pub fn strict(zone: &TimeZone) -> Self {
        Self { zone: zone.clone(), zero_dates: ZeroDates::Refuse, job: Job::default() }
    }

    pub fn parse(&self, cells: &BinaryArray, field: &Field, faults: &mut Faults) -> Result<ArrayRef> {
        let mut column = TextColumn { cells, field, faults };
        Ok(match field.data_type() {
            DataType::Utf8 => utf8(cells.clone(), field, faults),
            DataType::Binary => Arc::new(cells.clone()),
            DataType::Boolean => {
                let bools = column.each(|text, _| parse_boolean(text).map(Some).ok_or("is neither true nor false"));
                Arc::new(bools.collect::<BooleanArray>())
            }
            DataType::Int8 => column.integers::<Int8Type>(),
            DataType::Int16 => column.integers::<Int16Type>(),
            DataType::Int32 => column.integers::<Int32Type>(),
            DataType::Int64 => column.integers::<Int64Type>(),
            DataType::Decimal128(precision, scale) => {
                let limit = 10i128.pow(u32::from(*precision));
                column.scaled::<Decimal128Type>(*scale, |value| (value.abs() < limit).then_some(value))
            }
            DataType::Float32 => column.floats::<Float32Type>(),
            DataType::Float64 => column.floats::<Float64Type>(),
            DataType::Date32 => {
                self.times::<Date32Type>(column, |micros, offset| match (micros % MICROS_PER_DAY, offset) {
                    (0, None) => Ok((micros / MICROS_PER_DAY) as i32),
                    _ => Err("has a time of day that a date would drop"),
                })
            }
            DataType::Timestamp(TimeUnit::Microsecond, None) => {
                self.times::<TimestampMicrosecondType>(column, |micros, offset| match offset {
                    None | Some(0) => Ok(micros),
                    Some(_) => Err("has an offset from UTC that a wall time would drop"),
                })
            }
            DataType::Timestamp(TimeUnit::Microsecond, Some(_)) => {
                self.times::<TimestampMicrosecondType>(column, |micros, offset| match offset {
                    Some(offset) => Ok(micros - i64::from(offset) * MICROS_PER_SECOND),
                    None if self.zone == TimeZone::UTC => Ok(micros),
                    None => calendar::first_instant(&self.zone, micros),
                })
            }
            other => return Err(Error::usage(format!("column {} cannot be read from text as {other}", field.name()))),
        })
    }

    fn times<T: ArrowPrimitiveType>(
        &self,
        mut column: TextColumn<'_>,
        finish: impl Fn(i64, Option<i32>) -> Result<T::Native, Why>,
    ) -> ArrayRef {
        let (field, mut zeros) = (column.field, 0);
        let values = column.each(|text, _| {
            let (civil, offset) = Civil::parse(text)?;
            if civil.is_zero() {
                zeros += 1;
                return self.zero_dates.stand_in()?.map(|micros| finish(micros, None)).transpose();
            }
            finish(civil.micros()?, offset).map(Some)
        });
        let array = primitives::<T>(field.data_type(), values);
        self.zero_dates.tally(&self.job, field, zeros);
        array
    }
}

fn parse_boolean(text: &[u8]) -> Option<bool> {
    let is_any = |words: [&str; 5]| words.iter().any(|word| text.eq_ignore_ascii_case(word.as_bytes()));
    let (yes, no) = (is_any(["1", "true", "t", "yes", "on"]), is_any(["0", "false", "f", "no", "off"]));
    (yes || no).then_some(yes)
}

struct TextColumn<'a> {
    cells: &'a BinaryArray,
    field: &'a Field,
    faults: &'a mut Faults,
}

impl TextColumn<'_> {
    /// `read` gets each cell without the spaces around it, and the cell's row.
    #[inline(always)]
    fn each<T>(
        &mut self,
        mut read: impl FnMut(&[u8], usize) -> Result<Option<T>, Why>,
    ) -> impl ExactSizeIterator<Item = Option<T>> {
        self.cells.iter().enumerate().map(move |(row, cell)| {
            let cell = cell?;
            read(cell.trim_ascii(), row).inspect_err(|why| self.faults.add(self.field, row, cell, why)).ok()?
        })
    }

    fn integers<T: ArrowPrimitiveType<Native: TryFrom<i128>>>(&mut self) -> ArrayRef {
        self.scaled::<T>(0, |value| value.try_into().ok())
    }

    fn scaled<T: ArrowPrimitiveType>(&mut self, scale: i8, narrow: impl Fn(i128) -> Option<T::Native>) -> ArrayRef {
        let (data_type, bytes, offsets) = (self.field.data_type(), self.cells.value_data(), self.cells.value_offsets());
        let short = ShortDecimals::new(scale);
        let values = self.each(|text, row| {
            let value = short
                .parse(bytes, offsets[row] as usize..offsets[row + 1] as usize)
                .map_or_else(|| parse_scaled(text, scale), |value| Ok(value.into()))
                .or_else(|why| parse_boolean(text).filter(|_| scale == 0).map(i128::from).ok_or(why))?;
            narrow(value).map(Some).ok_or(OUT_OF_RANGE)
        });
        primitives::<T>(data_type, values)
    }

    fn floats<T: ArrowPrimitiveType<Native: Float>>(&mut self) -> ArrayRef {
        primitives::<T>(self.field.data_type(), self.each(|text, _| parse_float(text).map(Some)))
    }
}

/// Undoes [`super::spell::base64`]. As in Hive, text that is not Base64 stands for its own bytes.
pub fn unbase64(cells: &BinaryArray) -> Result<BinaryArray> {
    super::spell::rewrite(cells, |_, cell, out| {
        let start = out.len();
        if BASE64_STANDARD.decode_vec(cell, out).is_err() {
            out.truncate(start);
            out.extend_from_slice(cell);
        }
        Ok(())
    })
}

/// Undoes [`super::spell::spaced_hex`].
pub fn unhex(cells: &BinaryArray, field: &Field, faults: &mut Faults) -> Result<BinaryArray> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16).map(|digit| digit as u8);
    super::spell::rewrite(cells, |row, cell, out| {
        for pair in cell.trim_ascii().chunks(3) {
            match pair {
                [high, low] | [high, low, b' '] if let (Some(high), Some(low)) = (digit(high), digit(low)) => {
                    out.push(high << 4 | low);
                }
                _ => {
                    faults.add(field, row, cell, "is not binary data written as hex pairs, like 00 ff 1a");
                    break;
                }
            }
        }
        Ok(())
    })
}
