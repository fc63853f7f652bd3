//! An argument of any type as the type that a function needs, by MySQL's rules.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::*;
use ladle_core::{Error, Result, SqlType, has_members};
use ladle_values::calendar::{Civil, MICROS_PER_DAY, MICROS_PER_SECOND};
use ladle_values::number::Written;
use ladle_values::spell::{Speller, wall_time};
use ladle_values::{Spelling, WALL_TIME};

use super::Argument;

pub const MOST_DIGITS: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Null,
    /// Booleans count as integers too.
    Integer,
    /// Precision and scale.
    Decimal(u8, i8),
    Float,
    Text,
    Bytes,
    Date,
    WallTime,
    Instant,
    Other,
}

impl Class {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Null => Self::Null,
            DataType::UInt64 => Self::Decimal(20, 0),
            DataType::Decimal128(precision, scale) | DataType::Decimal256(precision, scale) => {
                Self::Decimal(MOST_DIGITS.min(*precision), (*scale).max(0))
            }
            own if own.is_integer() || *own == DataType::Boolean => Self::Integer,
            own if own.is_floating() => Self::Float,
            own if own.is_string() => Self::Text,
            own if own.is_binary() => Self::Bytes,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(_, None) => Self::WallTime,
            DataType::Timestamp(_, Some(_)) => Self::Instant,
            _ => Self::Other,
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Date | Self::WallTime | Self::Instant)
    }

    /// The precision and scale of a number that is exact.
    pub fn digits(self) -> Option<(u8, i8)> {
        match self {
            Self::Null | Self::Integer => Some((19, 0)),
            Self::Decimal(precision, scale) => Some((precision, scale)),
            _ => None,
        }
    }

    pub fn is_number(self) -> bool {
        matches!(self, Self::Integer | Self::Decimal(..) | Self::Float)
    }
}

/// A decimal type with so many digits before and after the point, as far as 38 allow.
pub fn decimal_type(whole: i32, scale: i32) -> Result<DataType> {
    if scale > MOST_DIGITS.into() {
        return Err(Error::usage(format!(
            "the result would have {scale} decimals, and ladle keeps {MOST_DIGITS} digits"
        )));
    }
    Ok(DataType::Decimal128((whole.max(0) + scale).clamp(1, MOST_DIGITS.into()) as u8, scale as i8))
}

pub fn overflow() -> Error {
    Error::data("a result is out of its type's range: 64 bits for integers, and 38 digits for decimals")
}

pub fn cast(array: &dyn Array, to: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, to, &options).map_err(|cause| Error::data(cause.to_string()).with_cause(cause))
}

impl Argument<'_> {
    pub fn class(&self) -> Class {
        Class::of(self.array.data_type())
    }

    pub fn bytes(&self) -> Result<BinaryArray> {
        let array = match self.class() {
            Class::Text | Class::Bytes | Class::Null => {
                return Ok(cast(&self.array, &DataType::Binary)?.as_binary().clone());
            }
            _ if matches!(self.array.data_type(), DataType::Decimal256(..) | DataType::UInt64) => {
                cast(&self.array, &DataType::Utf8)?
            }
            _ => self.array.clone(),
        };
        Speller { spelling: Spelling::MySql, zone: self.zone.clone() }.spell(&array, self.field)
    }

    pub fn text(&self) -> Result<StringArray> {
        match self.class() {
            Class::Text | Class::Null => Ok(cast(&self.array, &DataType::Utf8)?.as_string().clone()),
            _ => Ok(cast(&self.bytes()?, &DataType::Utf8)?.as_string().clone()),
        }
    }

    /// The text to read a number from. An ENUM, SET or TIME is refused, since MySQL's number for it is not that of its
    /// text.
    fn numeric_text(&self) -> Result<StringArray> {
        if SqlType::of(self.field).is_time() || has_members(self.field) {
            return Err(Error::data(format!(
                "column {}, an ENUM, SET or TIME, is used as a number; compare it with text",
                self.field.name()
            )));
        }
        self.text()
    }

    /// Text counts as the number that it starts with, or as 0.
    pub fn floats(&self) -> Result<Float64Array> {
        match self.class() {
            Class::Null | Class::Integer | Class::Float => {
                Ok(cast(&self.array, &DataType::Float64)?.as_primitive().clone())
            }
            class if class.is_time() => {
                Err(Error::data("a date or time is used as a number; use DATEDIFF, an INTERVAL or UNIX_TIMESTAMP"))
            }
            // Decimals go through text too, since that gives the nearest double.
            _ => {
                Ok(Float64Array::from_unary(&self.numeric_text()?, |text| leading_number(text).parse().unwrap_or(0.0)))
            }
        }
    }

    /// Each number times 10^scale, rounded half away from zero.
    pub fn scaled(&self, scale: i8) -> Result<Decimal128Array> {
        let to = DataType::Decimal128(MOST_DIGITS, scale);
        let array = match (self.class(), self.array.data_type()) {
            (_, DataType::Decimal128(_, own)) if *own == scale => self.array.clone(),
            (_, DataType::Boolean) => cast(&cast(&self.array, &DataType::Int8)?, &to)?,
            (Class::Null | Class::Integer | Class::Decimal(..), _) => cast(&self.array, &to).map_err(|_| overflow())?,
            (class, _) if class.is_time() => return self.floats().map(|_| Decimal128Array::new_null(0)),
            _ => {
                let numbers = self.numeric_text()?;
                let scaled = numbers.iter().map(|text| {
                    text.map(|text| round_text(leading_number(text), scale).ok_or_else(overflow)).transpose()
                });
                Arc::new(scaled.collect::<Result<Decimal128Array>>()?)
            }
        };
        Ok(array.as_primitive().clone())
    }

    pub fn integers(&self) -> Result<Int64Array> {
        match self.class() {
            Class::Null | Class::Integer => Ok(cast(&self.array, &DataType::Int64)?.as_primitive().clone()),
            _ => self.scaled(0)?.try_unary(|value| i64::try_from(value).map_err(|_| overflow())),
        }
    }

    /// Wall times, in microseconds since 1970. Text that is no date is NULL, as in MySQL.
    pub fn times(&self) -> Result<TimestampMicrosecondArray> {
        Ok(match self.class() {
            Class::Date => self.array.as_primitive::<Date32Type>().unary(|days| i64::from(days) * MICROS_PER_DAY),
            Class::WallTime | Class::Null => cast(&self.array, &WALL_TIME)?.as_primitive().clone(),
            Class::Instant => {
                let instants = cast(&self.array, &ladle_values::instant_type())?;
                instants.as_primitive::<TimestampMicrosecondType>().unary(|instant| wall_time(self.zone, instant))
            }
            _ => self.text()?.iter().map(|text| parse_time(text?, self.zone)).collect(),
        })
    }

    /// The values as `to`, which is one of the types that functions return.
    pub fn converted(&self, to: &DataType) -> Result<ArrayRef> {
        Ok(match to {
            _ if self.array.data_type() == to => self.array.clone(),
            DataType::Utf8 => Arc::new(self.text()?),
            DataType::Binary => Arc::new(self.bytes()?),
            DataType::Int64 => Arc::new(self.integers()?),
            DataType::Float64 => Arc::new(self.floats()?),
            DataType::Decimal128(precision, scale) => {
                let numbers = self.scaled(*scale)?;
                numbers.validate_decimal_precision(*precision).map_err(|_| overflow())?;
                Arc::new(numbers.with_data_type(to.clone()))
            }
            DataType::Date32 => {
                Arc::new(self.times()?.unary::<_, Date32Type>(|micros| micros.div_euclid(MICROS_PER_DAY) as i32))
            }
            DataType::Timestamp(_, None) => Arc::new(self.times()?),
            _ => cast(&self.array, to)?,
        })
    }
}

pub fn parse_time(text: &str, zone: &jiff::tz::TimeZone) -> Option<i64> {
    let text = text.trim();
    let spaced;
    // MySQL also takes a date and time as bare digits.
    let text = match text.len() {
        8 | 14 if text.bytes().all(|byte| byte.is_ascii_digit()) => {
            let digits = format!("{text:0<14}");
            spaced = format!(
                "{}-{}-{} {}:{}:{}",
                &digits[..4],
                &digits[4..6],
                &digits[6..8],
                &digits[8..10],
                &digits[10..12],
                &digits[12..]
            );
            &spaced
        }
        _ => text,
    };
    let (civil, offset) = Civil::parse(text.as_bytes()).ok()?;
    let wall = civil.micros().ok()?;
    Some(offset.map_or(wall, |offset| wall_time(zone, wall - i64::from(offset) * MICROS_PER_SECOND)))
}

fn leading_number(text: &str) -> &str {
    let text = text.trim_start();
    let length = text.bytes().take_while(|byte| byte.is_ascii_digit() || b"+-.eE".contains(byte)).count();
    (1..=length)
        .rev()
        .map(|length| &text[..length])
        .find(|prefix| Written::parse(prefix.as_bytes()).is_ok())
        .unwrap_or("0")
}

fn round_text(text: &str, scale: i8) -> Option<i128> {
    let number = Written::parse(text.as_bytes()).ok()?;
    let Ok(kept) = usize::try_from(number.digit_count() as i32 + number.exponent + i32::from(scale)) else {
        return Some(0);
    };
    let mut digits = number.digits().chain(std::iter::repeat(b'0'));
    let whole = digits
        .by_ref()
        .take(kept)
        .try_fold(0i128, |value, digit| value.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let rounded = whole.checked_add((digits.next() >= Some(b'5')).into())?;
    Some(if number.negative { -rounded } else { rounded })
}
