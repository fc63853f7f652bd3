//! The fields of Sqoop's generated class, as it writes them: a byte that says NULL, or else the value, big-endian.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, BinaryArray, BooleanArray, RecordBatch};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{DataType, Field, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Error, Remedy, Result, SqlType};
use ladle_values::build::{Cells, Faults, as_bytes, primitives, utf8};
use ladle_values::calendar::{MICROS_PER_DAY, MICROS_PER_SECOND};
use ladle_values::foreign_types::from_epoch;
use ladle_values::java_time::java_micros;
use ladle_values::{WALL_TIME, instant_type};
use serde::{Deserialize, Serialize};

use super::container::{read_length, write_text};
use crate::sqoop_types::sqoop_column;

/// A field's Java type. Files record these names, so they never change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum JavaType {
    Boolean,
    Integer,
    Long,
    Float,
    Double,
    BigDecimal,
    String,
    Date,
    Time,
    /// A `Timestamp` that stands for a wall time.
    DateTime,
    Timestamp,
    Bytes,
    Blob,
}

impl JavaType {
    pub fn of(field: &Field, is_real: bool) -> Self {
        match SqlType::of(field) {
            SqlType::Bits | SqlType::BigInt if is_real && field.data_type().is_decimal() => Self::BigDecimal,
            SqlType::FineTime if is_real => Self::String,
            SqlType::Flag | SqlType::Boolean => Self::Boolean,
            SqlType::TinyInt | SqlType::SmallInt | SqlType::Int | SqlType::Year => Self::Integer,
            SqlType::Bits | SqlType::BigInt => Self::Long,
            SqlType::Float => Self::Float,
            SqlType::Double => Self::Double,
            SqlType::Decimal => Self::BigDecimal,
            SqlType::Date => Self::Date,
            SqlType::Time | SqlType::FineTime => Self::Time,
            SqlType::DateTime => Self::DateTime,
            SqlType::Timestamp => Self::Timestamp,
            SqlType::Char | SqlType::VarChar | SqlType::Text => Self::String,
            SqlType::Binary | SqlType::VarBinary => Self::Bytes,
            SqlType::Blob => Self::Blob,
        }
    }

    pub fn data_type(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::Integer => DataType::Int32,
            Self::Long => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::BigDecimal | Self::String | Self::Time => DataType::Utf8,
            Self::Date => DataType::Date32,
            Self::DateTime => WALL_TIME,
            Self::Timestamp => instant_type(),
            Self::Bytes | Self::Blob => DataType::Binary,
        }
    }

    pub fn sql_type(self) -> SqlType {
        match self {
            Self::BigDecimal => SqlType::Decimal,
            Self::Time => SqlType::Time,
            _ => SqlType::of(&Field::new("", self.data_type(), true)),
        }
    }

    /// Each value's bytes in a record.
    pub fn encode(self, array: &ArrayRef, field: &Field, zone: &TimeZone, is_real: bool) -> Result<BinaryArray> {
        let times = if is_real { i64::MIN..i64::MAX } else { 0..MICROS_PER_DAY };
        let array = match self {
            Self::Date | Self::Time => java_micros(array, field, zone, 1000, times)?,
            Self::DateTime | Self::Timestamp => java_micros(array, field, zone, 1, times)?,
            _ => sqoop_column(array, field, &Field::new(field.name(), self.data_type(), true))?,
        };
        let (mut cells, text) = (Cells::with_capacity(array.len(), array.len() * 16), as_bytes(&array));
        let long = |row| array.as_primitive::<Int64Type>().value(row);
        for row in 0..array.len() {
            let out = &mut cells.bytes;
            out.push(array.is_null(row).into());
            match (self, text.as_ref().map(|text| text.value(row))) {
                _ if array.is_null(row) => {}
                (Self::BigDecimal, Some(text)) => write_decimal(text, out),
                (Self::String, Some(text)) => write_text(text, out),
                (_, Some(bytes)) => {
                    out.extend((self == Self::Blob).then_some(0).into_iter().chain((bytes.len() as u32).to_be_bytes()));
                    out.extend_from_slice(bytes);
                }
                (Self::Boolean, _) => out.push(array.as_boolean().value(row).into()),
                (Self::Integer, _) => out.extend(array.as_primitive::<Int32Type>().value(row).to_be_bytes()),
                (Self::Float, _) => out.extend(array.as_primitive::<Float32Type>().value(row).to_be_bytes()),
                (Self::Double, _) => out.extend(array.as_primitive::<Float64Type>().value(row).to_be_bytes()),
                (Self::Long, _) => out.extend(long(row).to_be_bytes()),
                (Self::Date | Self::Time, _) => out.extend((long(row) / 1000).to_be_bytes()),
                _ => {
                    out.extend(long(row).div_euclid(1000).to_be_bytes());
                    out.extend((long(row).rem_euclid(MICROS_PER_SECOND) as i32 * 1000).to_be_bytes());
                }
            }
            cells.end_cell();
        }
        cells.finish(None)
    }

    /// Moves one value from a record to `out`: a number as its eight bytes, anything else as its text or bytes.
    fn take(self, record: &mut &[u8], out: &mut Vec<u8>) -> Option<()> {
        fn fixed<const N: usize>(record: &mut &[u8]) -> Option<[u8; N]> {
            record.split_off(..N)?.try_into().ok()
        }
        fn text<'a>(record: &mut &'a [u8]) -> Option<&'a [u8]> {
            let length = read_length(record).ok()?;
            record.split_off(..length as usize)
        }
        match self {
            Self::Boolean => out.extend(i64::from(fixed::<1>(record).filter(|[byte]| *byte < 2)?[0]).to_be_bytes()),
            Self::Integer | Self::Float => out.extend(i64::from(i32::from_be_bytes(fixed(record)?)).to_be_bytes()),
            Self::Long | Self::Double => out.extend(fixed::<8>(record)?),
            Self::Date | Self::Time => out.extend(i64::from_be_bytes(fixed(record)?).checked_mul(1000)?.to_be_bytes()),
            Self::DateTime | Self::Timestamp => {
                let (millis, nanos) = (i64::from_be_bytes(fixed(record)?), u32::from_be_bytes(fixed(record)?));
                let part =
                    Some(i64::from(nanos) / 1000).filter(|part| *part < MICROS_PER_SECOND && nanos % 1000 == 0)?;
                out.extend(millis.div_euclid(1000).checked_mul(MICROS_PER_SECOND)?.checked_add(part)?.to_be_bytes());
            }
            Self::BigDecimal => {
                let scale = i32::from_be_bytes(fixed(record)?);
                match fixed(record)? {
                    [1] => out.extend(itoa::Buffer::new().format(i64::from_be_bytes(fixed(record)?)).bytes()),
                    _ => out.extend(text(record)?),
                }
                out.push(b'e');
                out.extend(itoa::Buffer::new().format(scale.checked_neg()?).bytes());
            }
            Self::String => out.extend(text(record)?),
            Self::Bytes | Self::Blob => {
                // Otherwise it refers to a file of large objects.
                (self == Self::Bytes || fixed(record)? == [0]).then_some(())?;
                let length = u32::from_be_bytes(fixed(record)?);
                out.extend(record.split_off(..length as usize)?);
            }
        }
        Some(())
    }

    fn finish(self, cells: BinaryArray, field: &Field, zone: &TimeZone, faults: &mut Faults) -> Result<ArrayRef> {
        let words = || cells.iter().map(|cell| Some(i64::from_be_bytes(*cell?.first_chunk()?)));
        let data_type = field.data_type();
        Ok(match self {
            Self::Boolean => Arc::new(words().map(|word| Some(word? == 1)).collect::<BooleanArray>()),
            Self::Integer => primitives::<Int32Type>(data_type, words().map(|word| Some(word? as i32))),
            Self::Long => primitives::<Int64Type>(data_type, words()),
            Self::Float => primitives::<Float32Type>(data_type, words().map(|word| Some(f32::from_bits(word? as u32)))),
            Self::Double => {
                primitives::<Float64Type>(data_type, words().map(|word| Some(f64::from_bits(word? as u64))))
            }
            Self::Date | Self::Time | Self::DateTime | Self::Timestamp => {
                from_epoch(&primitives::<Int64Type>(&DataType::Int64, words()), 1, field, zone, faults)?
            }
            Self::BigDecimal => utf8(
                ladle_values::spell::rewrite(&cells, |_, cell, out| write_without_exponent(cell, out))?,
                field,
                faults,
            ),
            Self::String => utf8(cells, field, faults),
            Self::Bytes | Self::Blob => Arc::new(cells),
        })
    }
}

/// The scale, then the digits as a long if they fit strictly within one, or else as text.
fn write_decimal(text: &[u8], out: &mut Vec<u8>) {
    let text = String::from_utf8_lossy(text);
    let (mantissa, power) =
        text.split_once(['e', 'E']).map_or((&*text, 0), |(mantissa, power)| (mantissa, power.parse().unwrap_or(0)));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    out.extend((fraction.len() as i32 - power).to_be_bytes());
    let digits = [whole, fraction].concat();
    match digits.parse::<i64>() {
        Ok(unscaled) if unscaled != i64::MIN && unscaled != i64::MAX => {
            out.extend([1].into_iter().chain(unscaled.to_be_bytes()))
        }
        _ => {
            out.push(0);
            let sign = if digits.starts_with('-') { "-" } else { "" };
            write_text([sign, digits.trim_start_matches(['-', '+', '0'])].concat().as_bytes(), out);
        }
    }
}

/// `-125e-2` as `-1.25`.
fn write_without_exponent(text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    let text = String::from_utf8_lossy(text);
    match text
        .rsplit_once("e-")
        .or(text.strip_suffix("e0").map(|digits| (digits, "0")))
        .map(|(digits, scale)| (digits, scale.parse::<u8>()))
    {
        Some((digits, Ok(scale))) => {
            let (sign, digits) = digits.split_at(usize::from(digits.starts_with('-')));
            let padded = format!("{digits:0>0$}", usize::from(scale) + 1).into_bytes();
            let (whole, fraction) = padded.split_at(padded.len() - usize::from(scale));
            out.extend([sign.as_bytes(), whole, if scale > 0 { b"." } else { b"" }, fraction].concat());
        }
        _ => out.extend(text.bytes()),
    }
    Ok(())
}

pub fn decode(records: &[Vec<u8>], kinds: &[JavaType], schema: &SchemaRef, zone: &TimeZone) -> Result<RecordBatch> {
    let misfit = |row: usize, place: String| {
        let message = format!(
            "the record does not fit the columns {place}; a SequenceFile needs the columns and mappings of its import, in their order"
        );
        Error::data(message).at_row(row).with_remedy(Remedy::ListColumns)
    };
    let mut rests: Vec<&[u8]> = records.iter().map(Vec::as_slice).collect();
    let (mut columns, mut faults) = (Vec::new(), Faults::for_fixed_target());
    for (kind, field) in kinds.iter().zip(schema.fields()) {
        let (mut cells, mut valid) =
            (Cells::with_capacity(rests.len(), rests.len() * 8), NullBufferBuilder::new(rests.len()));
        for (row, rest) in rests.iter_mut().enumerate() {
            let is_null = rest.split_off_first().filter(|flag| **flag < 2).map(|flag| *flag == 1);
            let taken = is_null.filter(|is_null| *is_null || kind.take(rest, &mut cells.bytes).is_some());
            valid.append(!taken.ok_or_else(|| misfit(row, format!("at {}", field.name())))?);
            cells.end_cell();
        }
        columns.push(kind.finish(cells.finish(valid.finish())?, field, zone, &mut faults)?);
    }
    if let Some(row) = rests.iter().position(|rest| !rest.is_empty()) {
        return Err(misfit(row, "and has bytes left over".into()));
    }
    faults.errors.into_iter().next().map_or_else(|| Ok(RecordBatch::try_new(schema.clone(), columns)?), Err)
}

#[cfg(test)]
mod tests {
    use arrow_array::StringArray;
    use arrow_schema::Schema;

    use super::*;

    const KINDS: [JavaType; 13] = {
        use JavaType::*;
        [Boolean, Integer, Long, Float, Double, BigDecimal, String, Date, Time, DateTime, Timestamp, Bytes, Blob]
    };

    fn schema(kind: JavaType) -> SchemaRef {
        Arc::new(Schema::new(vec![kind.sql_type().record_on(Field::new("c", kind.data_type(), true))]))
    }

    #[test]
    fn noise_is_decoded_or_refused_without_a_panic() {
        let (mut random, mut decoded) = (fastrand::Rng::with_seed(12), 0);
        for kind in KINDS.repeat(2000) {
            let record = (0..random.usize(..16))
                .map(|_| *random.choice(&[0, 0, 0, 1, 2, 0x7f, 0x80, 0x8f, 0xff]).unwrap())
                .collect();
            decoded += usize::from(decode(&[record], &[kind], &schema(kind), &TimeZone::UTC).is_ok());
        }
        assert!(decoded > 100);
    }

    #[test]
    fn decimals_of_any_size_round_trip() {
        let texts =
            ["0", "-0.05", "9223372036854775807", "-0.000000000000000000000123456789012345678901234567", "12.50"];
        let (array, schema): (ArrayRef, _) =
            (Arc::new(StringArray::from(texts.to_vec())), schema(JavaType::BigDecimal));
        let cells = JavaType::BigDecimal.encode(&array, schema.field(0), &TimeZone::UTC, true).unwrap();
        let records: Vec<Vec<u8>> = cells.iter().flatten().map(<[u8]>::to_vec).collect();
        assert_eq!(decode(&records, &[JavaType::BigDecimal], &schema, &TimeZone::UTC).unwrap().column(0), &array);
    }
}
