//! Arrow columns as Parquet's physical values, their plain encoding, and their bounds.

use std::borrow::Cow;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_buffer::{BooleanBuffer, ToByteSlice};
use arrow_schema::{DataType, TimeUnit};
use ladle_core::{Error, Result};
use ladle_values::build::{WIDE_COPY, copy_cell};
use ladle_values::calendar::MICROS_PER_DAY;
use parquet::basic::Type;
use parquet::data_type::{ByteArray, FixedLenByteArray};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescriptor;

/// Values with no NULL among them.
pub enum Values<'a> {
    Bools(&'a BooleanBuffer),
    Int32(Cow<'a, [i32]>),
    Int64(Cow<'a, [i64]>),
    Float(&'a [f32]),
    Double(&'a [f64]),
    /// Values of a fixed length, as the last bytes of big-endian integers.
    Wide {
        numbers: Cow<'a, [i128]>,
        width: usize,
    },
    Bytes {
        offsets: &'a [i32],
        bytes: &'a [u8],
    },
}

impl<'a> Values<'a> {
    pub fn of(array: &'a dyn Array, column: &ColumnDescriptor) -> Result<Self> {
        fn own<T: ArrowPrimitiveType>(array: &dyn Array) -> &[T::Native] {
            array.as_primitive::<T>().values()
        }
        Ok(match (array.data_type(), column.physical_type()) {
            (DataType::Boolean, _) => Self::Bools(array.as_boolean().values()),
            (DataType::Int8, _) => Self::Int32(own::<Int8Type>(array).iter().map(|&value| i32::from(value)).collect()),
            (DataType::Int16, _) => {
                Self::Int32(own::<Int16Type>(array).iter().map(|&value| i32::from(value)).collect())
            }
            (DataType::Int32, _) => Self::Int32(own::<Int32Type>(array).into()),
            (DataType::Date32, _) => Self::Int32(own::<Date32Type>(array).into()),
            (DataType::Int64, _) => Self::Int64(own::<Int64Type>(array).into()),
            (DataType::Timestamp(TimeUnit::Microsecond, _), Type::INT96) => Self::Wide {
                numbers: own::<TimestampMicrosecondType>(array).iter().copied().map(int96).collect(),
                width: 12,
            },
            (DataType::Timestamp(TimeUnit::Microsecond, _), _) => {
                Self::Int64(own::<TimestampMicrosecondType>(array).into())
            }
            (DataType::Float32, _) => Self::Float(own::<Float32Type>(array)),
            (DataType::Float64, _) => Self::Double(own::<Float64Type>(array)),
            // The physical type was chosen by the precision, which every value is within.
            (DataType::Decimal128(..), Type::INT32) => {
                Self::Int32(own::<Decimal128Type>(array).iter().map(|&value| value as i32).collect())
            }
            (DataType::Decimal128(..), Type::INT64) => {
                Self::Int64(own::<Decimal128Type>(array).iter().map(|&value| value as i64).collect())
            }
            (DataType::Decimal128(..), _) => {
                Self::Wide { numbers: own::<Decimal128Type>(array).into(), width: column.type_length() as usize }
            }
            (DataType::Utf8, _) => {
                let text = array.as_string::<i32>();
                Self::Bytes { offsets: text.value_offsets(), bytes: text.value_data() }
            }
            (DataType::Binary, _) => {
                let binary = array.as_binary::<i32>();
                Self::Bytes { offsets: binary.value_offsets(), bytes: binary.value_data() }
            }
            (other, _) => {
                return Err(Error::usage(format!(
                    "column {} has type {other}, which ladle does not write",
                    column.name()
                )));
            }
        })
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Bools(values) => values.len(),
            Self::Int32(values) => values.len(),
            Self::Int64(values) => values.len(),
            Self::Float(values) => values.len(),
            Self::Double(values) => values.len(),
            Self::Wide { numbers, .. } => numbers.len(),
            Self::Bytes { offsets, .. } => offsets.len() - 1,
        }
    }

    pub fn plain_size(&self) -> usize {
        match self {
            Self::Bools(_) => self.len(),
            Self::Int32(_) | Self::Float(_) => self.len() * 4,
            Self::Int64(_) | Self::Double(_) => self.len() * 8,
            Self::Wide { width, .. } => self.len() * width,
            Self::Bytes { offsets, .. } => self.len() * 4 + (offsets[self.len()] - offsets[0]) as usize,
        }
    }

    /// Booleans take a byte each here, and are packed when their page ends.
    pub fn write_plain(&self, out: &mut Vec<u8>, bounds: &mut Bounds) {
        fn words<W: Word>(words: &[W], out: &mut Vec<u8>, bounds: &mut Bounds) {
            const { assert!(cfg!(target_endian = "little")) };
            out.extend_from_slice(words.to_byte_slice());
            W::widen(bounds, words);
        }
        match self {
            Self::Bools(values) => {
                out.extend(values.iter().map(u8::from));
                let set = values.count_set_bits();
                bounds.add_integers((set == values.len()).into(), (set > 0).into());
            }
            Self::Int32(values) => words(values, out, bounds),
            Self::Int64(values) => words(values, out, bounds),
            Self::Float(values) => words(values, out, bounds),
            Self::Double(values) => words(values, out, bounds),
            Self::Wide { numbers, width } => {
                for number in numbers.iter() {
                    out.extend_from_slice(&number.to_be_bytes()[16 - width..]);
                    bounds.add_integers(*number, *number);
                }
            }
            Self::Bytes { offsets, bytes } => {
                let mut end = out.len();
                out.resize(end + self.plain_size() + WIDE_COPY, 0);
                for span in offsets.windows(2) {
                    let range = span[0] as usize..span[1] as usize;
                    let length = range.len();
                    out[end..end + 4].copy_from_slice(&(length as u32).to_le_bytes());
                    bounds.add_bytes(&bytes[range.clone()]);
                    copy_cell::<WIDE_COPY>(bytes, range, out, end + 4);
                    end += 4 + length;
                }
                out.truncate(end);
            }
        }
    }
}

/// The nanoseconds of the day and then the Julian day, each little-endian.
fn int96(micros: i64) -> i128 {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let (day, nanos) =
        (micros.div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_1970, micros.rem_euclid(MICROS_PER_DAY) * 1000);
    i128::from((nanos as u64).swap_bytes()) << 32 | i128::from((day as u32).swap_bytes())
}

/// A number that fits a machine word.
pub trait Word: arrow_buffer::ArrowNativeType {
    fn bits(self) -> u64;
    fn widen(bounds: &mut Bounds, words: &[Self]);
}

impl Word for i32 {
    fn bits(self) -> u64 {
        self as u64
    }

    fn widen(bounds: &mut Bounds, words: &[Self]) {
        widen_integers(bounds, words);
    }
}

impl Word for i64 {
    fn bits(self) -> u64 {
        self as u64
    }

    fn widen(bounds: &mut Bounds, words: &[Self]) {
        widen_integers(bounds, words);
    }
}

impl Word for f32 {
    fn bits(self) -> u64 {
        self.to_bits().into()
    }

    fn widen(bounds: &mut Bounds, words: &[Self]) {
        words.iter().for_each(|word| bounds.add_float((*word).into()));
    }
}

impl Word for f64 {
    fn bits(self) -> u64 {
        self.to_bits()
    }

    fn widen(bounds: &mut Bounds, words: &[Self]) {
        words.iter().for_each(|word| bounds.add_float(*word));
    }
}

fn widen_integers<W: Copy + Ord + Into<i128>>(bounds: &mut Bounds, words: &[W]) {
    if let Some(&first) = words.first() {
        let (min, max) = words.iter().fold((first, first), |(min, max), &word| (min.min(word), max.max(word)));
        bounds.add_integers(min.into(), max.into());
    }
}

/// The least and greatest value of a column chunk, by which readers skip row groups.
#[derive(Default)]
pub enum Bounds {
    #[default]
    Empty,
    Integers(i128, i128),
    Floats(f64, f64),
    Bytes(Vec<u8>, Vec<u8>),
    /// A NaN has no place in the order, and a long value would bloat the footer.
    Unknown,
}

impl Bounds {
    const LONGEST: usize = 256;

    pub fn add_integers(&mut self, least: i128, greatest: i128) {
        *self = match *self {
            Self::Integers(min, max) => Self::Integers(min.min(least), max.max(greatest)),
            _ => Self::Integers(least, greatest),
        };
    }

    #[inline]
    fn add_float(&mut self, value: f64) {
        match self {
            _ if value.is_nan() => *self = Self::Unknown,
            Self::Floats(min, max) => (*min, *max) = (min.min(value), max.max(value)),
            Self::Empty => *self = Self::Floats(value, value),
            _ => {}
        }
    }

    #[inline]
    pub fn add_bytes(&mut self, value: &[u8]) {
        match self {
            // The first byte settles nearly every comparison without a call.
            Self::Bytes(min, max) if value.first() > min.first() && value.first() < max.first() => {}
            Self::Bytes(min, max) if value >= min.as_slice() && value <= max.as_slice() => {}
            _ if value.len() > Self::LONGEST => *self = Self::Unknown,
            Self::Bytes(min, max) => value.clone_into(if value < min.as_slice() { min } else { max }),
            Self::Empty => *self = Self::Bytes(value.to_vec(), value.to_vec()),
            _ => {}
        }
    }

    pub fn statistics(&self, column: &ColumnDescriptor, nulls: u64) -> Statistics {
        let (integers, floats, bytes) = match self {
            Self::Integers(min, max) => (Some([*min, *max]), None, None),
            // The format asks for the zeros to be signed so that both lie within.
            Self::Floats(min, max) => (None, Some([if *min == 0.0 { -0.0 } else { *min }, *max + 0.0]), None),
            Self::Bytes(min, max) => (None, None, Some([min, max])),
            Self::Empty | Self::Unknown => (None, None, None),
        };
        type Constructor<T> = fn(Option<T>, Option<T>, Option<u64>, Option<u64>, bool) -> Statistics;
        fn build<S, T>(new: Constructor<T>, pair: Option<[S; 2]>, nulls: u64, narrow: impl Fn(S) -> T) -> Statistics {
            let (min, max) = pair.map(|[min, max]| (narrow(min), narrow(max))).unzip();
            new(min, max, None, Some(nulls), false)
        }
        match column.physical_type() {
            Type::BOOLEAN => build(Statistics::boolean, integers, nulls, |value| value != 0),
            Type::INT32 => build(Statistics::int32, integers, nulls, |value| value as i32),
            Type::INT64 => build(Statistics::int64, integers, nulls, |value| value as i64),
            Type::INT96 => Statistics::int96(None, None, None, Some(nulls), false),
            Type::FLOAT => build(Statistics::float, floats, nulls, |value| value as f32),
            Type::DOUBLE => build(Statistics::double, floats, nulls, |value| value),
            Type::BYTE_ARRAY => build(Statistics::byte_array, bytes, nulls, |value| ByteArray::from(value.clone())),
            Type::FIXED_LEN_BYTE_ARRAY => build(Statistics::fixed_len_byte_array, integers, nulls, |value| {
                FixedLenByteArray::from(value.to_be_bytes()[16 - column.type_length() as usize..].to_vec())
            }),
        }
    }
}
