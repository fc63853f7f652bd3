//! One column of an ORC stripe, as its streams.

use std::mem::take;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, Field};
use ladle_engine::{Error, Remedy, Result};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{Type, stream};

use super::runs;
use crate::values::build::{as_bytes, used_bytes};
use crate::values::calendar::MICROS_PER_SECOND;

/// 2015-01-01, from which ORC counts seconds.
const EPOCH: i64 = 1_420_070_400;

/// Without `has_instants`, an instant is written as its wall time in UTC, for readers that know no other type.
pub fn orc_type(field: &Field, has_instants: bool) -> Result<Type> {
    let mut orc_type = Type::default();
    let kind = match *field.data_type() {
        DataType::Boolean => Kind::Boolean,
        DataType::Int8 => Kind::Byte,
        DataType::Int16 => Kind::Short,
        DataType::Int32 => Kind::Int,
        DataType::Int64 => Kind::Long,
        DataType::Float32 => Kind::Float,
        DataType::Float64 => Kind::Double,
        DataType::Utf8 => Kind::String,
        DataType::Binary => Kind::Binary,
        DataType::Date32 => Kind::Date,
        DataType::Timestamp(_, Some(_)) if has_instants => Kind::TimestampInstant,
        DataType::Timestamp(..) => Kind::Timestamp,
        DataType::Decimal128(precision, scale) => {
            (orc_type.precision, orc_type.scale) = (Some(precision.into()), Some(scale as u32));
            Kind::Decimal
        }
        ref other => {
            return Err(Error::usage(format!("column {} has type {other}, which ladle does not write", field.name())));
        }
    };
    Ok(Type { kind: Some(kind.into()), ..orc_type })
}

#[derive(Default)]
pub struct Column {
    rows: usize,
    /// Empty until the stripe has a NULL.
    present: Vec<bool>,
    booleans: Vec<bool>,
    data: Vec<u8>,
    /// Lengths, scales or nanoseconds.
    secondary: Vec<u8>,
}

impl Column {
    pub fn memory(&self) -> usize {
        self.present.len() + self.booleans.len() + self.data.len() + self.secondary.len()
    }

    pub fn write(&mut self, array: &ArrayRef, field: &Field) -> Result<()> {
        fn own<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        fn widened<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Vec<i64> {
            own::<T>(array).iter().map(|value| (*value).into()).collect()
        }
        require_readable(array, field)?;
        let mut values = array.clone();
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            self.present.resize(self.rows, true);
            self.present.extend(nulls);
            values = arrow_select::filter::filter(array, &nulls.inner().clone().into())?;
        }
        self.rows += array.len();
        let (data, secondary) = (&mut self.data, &mut self.secondary);
        match values.data_type() {
            DataType::Boolean => self.booleans.extend(values.as_boolean().values()),
            DataType::Int8 => runs::bytes(values.as_primitive::<Int8Type>().values().inner(), data),
            DataType::Int16 => runs::integers(&widened::<Int16Type>(&values), true, data),
            DataType::Int32 => runs::integers(&widened::<Int32Type>(&values), true, data),
            DataType::Date32 => runs::integers(&widened::<Date32Type>(&values), true, data),
            DataType::Int64 => runs::integers(own::<Int64Type>(&values), true, data),
            DataType::Float32 => data.extend(own::<Float32Type>(&values).iter().flat_map(|value| value.to_le_bytes())),
            DataType::Float64 => data.extend(own::<Float64Type>(&values).iter().flat_map(|value| value.to_le_bytes())),
            DataType::Decimal128(_, scale) => {
                own::<Decimal128Type>(&values)
                    .iter()
                    .for_each(|value| crate::formats::varint(runs::zigzag(*value), data));
                runs::integers(&vec![i64::from(*scale); values.len()], true, secondary);
            }
            DataType::Timestamp(..) => {
                let (seconds, nanos): (Vec<_>, Vec<_>) =
                    own::<TimestampMicrosecondType>(&values).iter().copied().map(split_time).unzip();
                runs::integers(&seconds, true, data);
                runs::integers(&nanos, false, secondary);
            }
            other => {
                let cells = as_bytes(&values).ok_or_else(|| Error::internal(format!("{other} in ORC")))?;
                data.extend_from_slice(used_bytes(&cells));
                let lengths: Vec<i64> = cells.offsets().lengths().map(|length| length as i64).collect();
                runs::integers(&lengths, false, secondary);
            }
        }
        Ok(())
    }

    /// The stripe's streams. The column starts over, empty.
    pub fn close(&mut self, field: &Field) -> Vec<(stream::Kind, Vec<u8>)> {
        let Self { rows, mut present, booleans, mut data, secondary } = take(self);
        let mut streams = Vec::new();
        if !present.is_empty() {
            present.resize(rows, true);
            let mut encoded = Vec::new();
            runs::booleans(&present, &mut encoded);
            streams.push((stream::Kind::Present, encoded));
        }
        runs::booleans(&booleans, &mut data);
        streams.push((stream::Kind::Data, data));
        match field.data_type() {
            DataType::Utf8 | DataType::Binary => streams.push((stream::Kind::Length, secondary)),
            DataType::Decimal128(..) | DataType::Timestamp(..) => streams.push((stream::Kind::Secondary, secondary)),
            _ => {}
        }
        streams
    }
}

/// Before 1970, readers take a second off a time that has milliseconds, as Java's division rounds towards zero.
fn split_time(micros: i64) -> (i64, i64) {
    let (seconds, fraction) = (micros.div_euclid(MICROS_PER_SECOND), micros.rem_euclid(MICROS_PER_SECOND));
    // The low three bits count the zeros that are left out, less one.
    let nanos = if fraction == 0 { 0 } else { fraction << 3 | 2 };
    (seconds + i64::from(seconds < 0 && fraction >= 1000) - EPOCH, nanos)
}

/// By that rule, no encoding gives the last second of 1969 with milliseconds.
fn require_readable(array: &ArrayRef, field: &Field) -> Result<()> {
    let mut times = array.as_primitive_opt::<TimestampMicrosecondType>().into_iter().flatten();
    let Some(row) = times.position(|micros| matches!(micros, Some(-999_000..0))) else { return Ok(()) };
    let message = format!("column {} holds a fraction of 1969-12-31 23:59:59, which ORC cannot carry", field.name());
    Err(Error::data(message).at_row(row).with_remedy(Remedy::MapToText(field.name().clone())))
}
