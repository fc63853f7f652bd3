//! One column of an ORC stripe, as its streams.

use std::mem::take;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, Remedy, Result};
use ladle_values::build::{as_bytes, used_bytes};
use orc_rust::proto::r#type::Kind;
use orc_rust::proto::{StringPair, Type, stream};

use super::statistics::Statistics;
use super::stream::StreamBytes;
use super::{runs, times};
use crate::conventions::SPARK_TYPE_KEY;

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
        DataType::Timestamp(_, Some(_)) if has_instants => {
            // Spark has no name for this type, and cannot open the file unless it is told which of its own to take.
            orc_type.attributes.push(StringPair { key: Some(SPARK_TYPE_KEY.into()), value: Some("timestamp".into()) });
            Kind::TimestampInstant
        }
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
    data: StreamBytes,
    /// Lengths, scales or nanoseconds.
    secondary: StreamBytes,
    groups: Vec<Group>,
}

/// The rows of one entry in the row index, and how long each of the column's buffers was before them.
struct Group {
    rows: usize,
    booleans: usize,
    data: usize,
    secondary: usize,
    statistics: Statistics,
}

pub struct Stream {
    pub kind: stream::Kind,
    pub bytes: StreamBytes,
    /// For each group, the offset at which it starts, and what a reader then skips: values of a run, and bits.
    pub starts: Vec<(usize, Vec<u64>)>,
}

impl Stream {
    /// `skips` has a zero if the bytes are runs.
    fn new(kind: stream::Kind, bytes: StreamBytes, offsets: impl Iterator<Item = usize>, skips: &[u64]) -> Self {
        Self { kind, bytes, starts: offsets.map(|offset| (offset, skips.to_vec())).collect() }
    }

    fn of_booleans(kind: stream::Kind, values: &[bool], firsts: Vec<usize>) -> Self {
        let mut bytes = Vec::new();
        let starts = runs::booleans(values, &firsts, &mut bytes).into_iter().zip(firsts);
        Self {
            kind,
            bytes: bytes.into(),
            starts: starts.map(|(offset, first)| (offset, vec![0, first as u64 % 8])).collect(),
        }
    }
}

impl Column {
    pub fn memory(&self) -> usize {
        self.present.len() + self.booleans.len() + self.data.plain_length() + self.secondary.plain_length()
    }

    /// The streams that grow as rows are written. The others are made when the stripe ends.
    pub fn growing_streams(&mut self) -> [&mut StreamBytes; 2] {
        [&mut self.data, &mut self.secondary]
    }

    /// Must come before the first rows. No run spans two writes, so a reader can start here.
    pub fn start_group(&mut self) {
        let (booleans, data, secondary) =
            (self.booleans.len(), self.data.plain_length(), self.secondary.plain_length());
        self.groups.push(Group { rows: self.rows, booleans, data, secondary, statistics: Statistics::default() });
    }

    pub fn write(&mut self, array: &ArrayRef) -> Result<()> {
        fn own<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        fn widened<T: ArrowPrimitiveType<Native: Into<i64>>>(array: &dyn Array) -> Vec<i64> {
            own::<T>(array).iter().map(|value| (*value).into()).collect()
        }
        let mut values = array.clone();
        if let Some(nulls) = array.nulls().filter(|nulls| nulls.null_count() > 0) {
            self.present.resize(self.rows, true);
            self.present.extend(nulls);
            values = arrow_select::filter::filter(array, &nulls.inner().clone().into())?;
        }
        self.rows += array.len();
        if let Some(group) = self.groups.last_mut() {
            group.statistics.add(&Statistics::of(&values, values.len() < array.len()));
        }
        let (data, secondary) = (&mut self.data.open, &mut self.secondary.open);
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
                own::<Decimal128Type>(&values).iter().for_each(|value| crate::varint(runs::zigzag(*value), data));
                runs::integers(&vec![i64::from(*scale); values.len()], true, secondary);
            }
            DataType::Timestamp(..) => {
                let (seconds, nanos): (Vec<_>, Vec<_>) =
                    own::<TimestampMicrosecondType>(&values).iter().copied().map(times::encode).unzip();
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

    /// The stripe's streams, and the statistics of its groups. The column starts over, empty.
    pub fn close(&mut self, field: &Field) -> (Vec<Stream>, Vec<Statistics>) {
        use stream::Kind::{Data, Length, Present, Secondary};
        let Self { rows, mut present, booleans, data, secondary, groups } = take(self);
        let each = |start: fn(&Group) -> usize| groups.iter().map(start);
        let mut streams = Vec::new();
        if !present.is_empty() {
            present.resize(rows, true);
            streams.push(Stream::of_booleans(Present, &present, each(|group| group.rows).collect()));
        }
        streams.push(match field.data_type() {
            DataType::Boolean => Stream::of_booleans(Data, &booleans, each(|group| group.booleans).collect()),
            own if own.is_integer() || own.is_temporal() => Stream::new(Data, data, each(|group| group.data), &[0]),
            _ => Stream::new(Data, data, each(|group| group.data), &[]),
        });
        let second = match field.data_type() {
            DataType::Utf8 | DataType::Binary => Some(Length),
            DataType::Decimal128(..) | DataType::Timestamp(..) => Some(Secondary),
            _ => None,
        };
        streams.extend(second.map(|kind| Stream::new(kind, secondary, each(|group| group.secondary), &[0])));
        (streams, groups.into_iter().map(|group| group.statistics).collect())
    }
}

/// As readers take a second off the times before 1970 that have milliseconds, no encoding gives one in its last second.
pub fn require_storable(array: &ArrayRef, field: &Field) -> Result<()> {
    let mut times = array.as_primitive_opt::<TimestampMicrosecondType>().into_iter().flatten();
    let Some(row) = times.position(|micros| matches!(micros, Some(-999_000..0))) else { return Ok(()) };
    let message = format!("column {} holds a fraction of 1969-12-31 23:59:59, which ORC cannot carry", field.name());
    Err(Error::data(message).at_row(row).with_remedy(Remedy::MapToText(field.name().clone())))
}
