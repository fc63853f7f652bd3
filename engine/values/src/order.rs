//! Numbers, dates and times as integers that order as they do.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, BinaryArray, PrimitiveArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, SqlType};

use super::build::Faults;
use super::calendar::MICROS_PER_DAY;
use super::convert::convert;
use super::parse::Parser;
use super::spell::Speller;
use super::{Spelling, WALL_TIME, ZeroDates, instant_type};

/// The type in which a column's values are ranked, if they have ranks. Text may stand for a date or a decimal.
pub fn ranked_field(field: &Field) -> Option<Field> {
    let data_type = match (SqlType::of(field), field.data_type()) {
        (SqlType::Date | SqlType::DateTime, DataType::Utf8) => WALL_TIME,
        (SqlType::Timestamp, DataType::Utf8) => instant_type(),
        (SqlType::Decimal, DataType::Utf8) => DataType::Decimal128(38, ladle_core::wide_scale(field).unwrap_or(0)),
        (_, own) if own.is_numeric() || own.is_temporal() => own.clone(),
        _ => return None,
    };
    Some(Field::new(field.name(), data_type, true))
}

/// The rank of each value of a column. Dates and times are ranked by their microseconds.
pub fn ranks(batch: &RecordBatch, column: usize, zone: &TimeZone) -> Result<Vec<Option<i128>>> {
    fn each<T: ArrowPrimitiveType>(array: &dyn Array, rank: impl Fn(T::Native) -> i128) -> Vec<Option<i128>> {
        array.as_primitive::<T>().iter().map(|value| value.map(&rank)).collect()
    }
    let from = batch.schema_ref().field(column);
    let to =
        ranked_field(from).ok_or_else(|| Error::usage(format!("column {} is no number, date or time", from.name())))?;
    let (parser, mut faults) =
        (Parser { zero_dates: ZeroDates::Null, ..Parser::strict(zone) }, Faults::for_fixed_target());
    let array = convert(batch.column(column), from, &to, &parser, &mut faults)?;
    faults.errors.into_iter().next().map_or(Ok(()), Err)?;
    Ok(match array.data_type() {
        DataType::Int8 => each::<Int8Type>(&array, i128::from),
        DataType::Int16 => each::<Int16Type>(&array, i128::from),
        DataType::Int32 => each::<Int32Type>(&array, i128::from),
        DataType::Int64 => each::<Int64Type>(&array, i128::from),
        DataType::Decimal128(..) => each::<Decimal128Type>(&array, i128::from),
        DataType::Float32 => {
            each::<Float32Type>(&array, |value| flip((f64::from(value) + 0.0).to_bits() as i64).into())
        }
        DataType::Float64 => each::<Float64Type>(&array, |value| flip((value + 0.0).to_bits() as i64).into()),
        DataType::Date32 => each::<Date32Type>(&array, |days| i128::from(days) * i128::from(MICROS_PER_DAY)),
        _ => each::<TimestampMicrosecondType>(&array, i128::from),
    })
}

/// Like [`ranks`], but plain text is taken for the numbers or the dates that it spells.
pub fn ranks_as_spelled(batch: &RecordBatch, column: usize, zone: &TimeZone) -> Result<Vec<Option<i128>>> {
    let (field, array) = (batch.schema_ref().field(column), batch.column(column));
    let Some(texts) = array.as_string_opt::<i32>().filter(|_| ranked_field(field).is_none()) else {
        return ranks(batch, column, zone);
    };
    let is_dated = texts.iter().flatten().next().is_some_and(|text| text.bytes().skip(1).any(|byte| byte == b'-'));
    let field = match is_dated {
        true => SqlType::DateTime.record_on(field.clone()),
        false => ladle_core::mark_wide_scale(SqlType::Decimal.record_on(field.clone()), 18),
    };
    ranks(&RecordBatch::try_new(Arc::new(Schema::new(vec![field])), vec![array.clone()])?, 0, zone)
}

/// Turns a double's bits into its rank, and a rank back into the bits.
fn flip(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// The rank of a value of a [`ranked_field`]. A date may be written with a time, and a whole number with a fraction of
/// zeros.
pub fn parse_rank(text: &str, field: &Field, zone: &TimeZone) -> Result<i128> {
    let data_type = match field.data_type() {
        DataType::Date32 => WALL_TIME,
        own if own.is_integer() => DataType::Decimal128(38, 0),
        own => own.clone(),
    };
    let (field, mut faults) = (Field::new(field.name(), data_type, true), Faults::for_fixed_target());
    let array = Parser::strict(zone).parse(&BinaryArray::from_iter_values([text]), &field, &mut faults)?;
    let batch = RecordBatch::try_from_iter([(field.name(), array)])?;
    let unreadable =
        || Error::usage(format!("{} is no value of the column {}", ladle_core::quoted(text), field.name()));
    ranks(&batch, 0, zone)?[0].ok_or_else(unreadable)
}

/// Undoes [`parse_rank`].
pub fn spell_rank(rank: i128, field: &Field, speller: &Speller) -> Result<String> {
    fn one<T: ArrowPrimitiveType>(value: T::Native, data_type: DataType) -> Arc<dyn Array> {
        Arc::new(PrimitiveArray::<T>::from_value(value, 1).with_data_type(data_type))
    }
    let array = match field.data_type().clone() {
        DataType::Date32 => one::<Date32Type>(rank.div_euclid(MICROS_PER_DAY.into()) as i32, DataType::Date32),
        own @ DataType::Timestamp(..) => one::<TimestampMicrosecondType>(rank as i64, own),
        own @ DataType::Decimal128(..) => one::<Decimal128Type>(rank, own),
        own if own.is_floating() => one::<Float64Type>(f64::from_bits(flip(rank as i64) as u64), DataType::Float64),
        _ => one::<Decimal128Type>(rank, DataType::Decimal128(38, 0)),
    };
    let mut text = speller.spell(&array, field)?;
    if speller.spelling == Spelling::Java {
        text = super::spell::append_offsets(&text, &speller.repeated_wall_times(&array))?;
    }
    Ok(String::from_utf8_lossy(text.value(0)).into_owned())
}
