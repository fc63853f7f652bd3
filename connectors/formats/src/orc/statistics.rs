//! A column's counts and bounds, by which readers skip rows and answer MIN, MAX and COUNT.
//!
//! Every type gets its bounds, since older readers take a column without them to be all NULL.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrowPrimitiveType, StringArray};
use arrow_schema::DataType;
use ladle_values::build::{as_bytes, used_bytes};
use orc_rust::proto::{
    BinaryStatistics, BucketStatistics, ColumnStatistics, DateStatistics, DecimalStatistics, DoubleStatistics,
    IntegerStatistics, StringStatistics, TimestampStatistics,
};

/// A longer text has a shorter one for its bound, to keep the footer small.
const LONGEST_BOUND: usize = 1024;

#[derive(Clone, Default)]
pub struct Statistics {
    values: u64,
    has_null: bool,
    /// How many booleans are true, or how many bytes the text and binary values have.
    total: u64,
    integers: Option<(i128, i128)>,
    /// The least, the greatest and the sum. NaN is the greatest, as it is to Spark.
    floats: Option<(f64, f64, f64)>,
    texts: Option<(String, String)>,
}

impl Statistics {
    pub fn of_rows(rows: u64) -> ColumnStatistics {
        ColumnStatistics { number_of_values: Some(rows), has_null: Some(false), ..Default::default() }
    }

    /// `values` has no NULL.
    pub fn of(values: &dyn Array, has_null: bool) -> Self {
        fn integers<T: ArrowPrimitiveType<Native: Ord + Into<i128>>>(array: &dyn Array) -> Option<(i128, i128)> {
            let values = array.as_primitive::<T>().values();
            Some(((*values.iter().min()?).into(), (*values.iter().max()?).into()))
        }
        fn floats<T: ArrowPrimitiveType<Native: Into<f64>>>(array: &dyn Array) -> Option<(f64, f64, f64)> {
            let values = array.as_primitive::<T>().values().iter().map(|value| (*value).into());
            values.map(|value: f64| (value, value, value)).reduce(merge_floats)
        }
        let mut own = Self { values: values.len() as u64, has_null, ..Self::default() };
        match values.data_type() {
            DataType::Boolean => own.total = values.as_boolean().true_count() as u64,
            DataType::Int8 => own.integers = integers::<Int8Type>(values),
            DataType::Int16 => own.integers = integers::<Int16Type>(values),
            DataType::Int32 => own.integers = integers::<Int32Type>(values),
            DataType::Int64 => own.integers = integers::<Int64Type>(values),
            DataType::Date32 => own.integers = integers::<Date32Type>(values),
            DataType::Decimal128(..) => own.integers = integers::<Decimal128Type>(values),
            DataType::Timestamp(..) => own.integers = integers::<TimestampMicrosecondType>(values),
            DataType::Float32 => own.floats = floats::<Float32Type>(values),
            DataType::Float64 => own.floats = floats::<Float64Type>(values),
            _ => own.total = as_bytes(values).map_or(0, |cells| used_bytes(&cells).len() as u64),
        }
        if let Some(texts) = values.as_string_opt::<i32>().filter(|texts| !texts.is_empty()) {
            let (min, max) = text_bounds(texts);
            own.texts = Some((min[..min.floor_char_boundary(LONGEST_BOUND)].into(), upper_bound(max)));
        }
        own
    }

    pub fn add(&mut self, other: &Self) {
        fn merged<T: Clone>(own: &mut Option<T>, other: &Option<T>, merge: impl Fn(T, T) -> T) {
            *own = own.take().into_iter().chain(other.clone()).reduce(merge);
        }
        self.values += other.values;
        self.has_null |= other.has_null;
        self.total += other.total;
        merged(&mut self.integers, &other.integers, |a, b| (a.0.min(b.0), a.1.max(b.1)));
        merged(&mut self.floats, &other.floats, merge_floats);
        merged(&mut self.texts, &other.texts, |a, b| (a.0.min(b.0), a.1.max(b.1)));
    }

    pub fn message(&self, data_type: &DataType) -> ColumnStatistics {
        let mut message = ColumnStatistics { has_null: Some(self.has_null), ..Self::of_rows(self.values) };
        let (min, max) = self.integers.unzip();
        let sum = Some(self.total as i64);
        match *data_type {
            DataType::Boolean => message.bucket_statistics = Some(BucketStatistics { count: vec![self.total] }),
            DataType::Binary => message.binary_statistics = Some(BinaryStatistics { sum }),
            DataType::Utf8 => {
                let (minimum, maximum) = self.texts.clone().unzip();
                message.string_statistics = Some(StringStatistics { minimum, maximum, sum, ..Default::default() });
            }
            DataType::Float32 | DataType::Float64 => {
                let (minimum, maximum) = self.floats.map(|(min, max, _)| (min, max)).unzip();
                let sum = Some(self.floats.map_or(0.0, |(.., sum)| sum));
                message.double_statistics = Some(DoubleStatistics { minimum, maximum, sum });
            }
            DataType::Date32 => {
                let [minimum, maximum] = [min, max].map(|day| Some(day? as i32));
                message.date_statistics = Some(DateStatistics { minimum, maximum });
            }
            DataType::Decimal128(precision, scale) => {
                let [minimum, maximum] =
                    [min, max].map(|own| Some(Decimal128Type::format_decimal(own?, precision, scale)));
                message.decimal_statistics = Some(DecimalStatistics { minimum, maximum, sum: None });
            }
            DataType::Timestamp(..) => {
                // In milliseconds. Readers allow for a fraction of one above the greatest.
                let [minimum, maximum] = [min, max].map(|micros| Some(micros?.div_euclid(1000) as i64));
                let (minimum_utc, maximum_utc) = (minimum, maximum);
                message.timestamp_statistics =
                    Some(TimestampStatistics { minimum, maximum, minimum_utc, maximum_utc, ..Default::default() });
            }
            _ => {
                let [minimum, maximum] = [min, max].map(|own| Some(own? as i64));
                message.int_statistics = Some(IntegerStatistics { minimum, maximum, sum: None });
            }
        }
        message
    }
}

/// The least and the greatest of some texts. A number made of a text's first 15 bytes and its length orders it, unless
/// both texts are longer.
fn text_bounds(texts: &StringArray) -> (&str, &str) {
    let data = texts.value_data();
    let masks: [u128; 17] = std::array::from_fn(|length| !(u128::MAX >> (8 * length.min(15))));
    let (mut min, mut max) = ((u128::MAX, ""), (0, ""));
    for (row, ends) in texts.value_offsets().windows(2).enumerate() {
        let (rest, length) = (&data[ends[0] as usize..], ((ends[1] - ends[0]) as usize).min(16));
        let bytes = rest.first_chunk().map_or_else(|| padded(rest), |bytes| u128::from_be_bytes(*bytes));
        let (key, is_long) = (bytes & masks[length] | length as u128, length == 16);
        // One branch that is seldom taken, also in a column of few values.
        if (key < min.0) | (key > max.0) | (is_long & ((key == min.0) | (key == max.0))) {
            let own = (key, texts.value(row));
            (min, max) = (min.min(own), max.max(own));
        }
    }
    (min.1, max.1)
}

#[cold]
fn padded(bytes: &[u8]) -> u128 {
    u128::from_be_bytes(std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)))
}

fn merge_floats(a: (f64, f64, f64), b: (f64, f64, f64)) -> (f64, f64, f64) {
    (a.0.min(b.0), if a.1.is_nan() || a.1 > b.1 { a.1 } else { b.1 }, a.2 + b.2)
}

fn upper_bound(text: &str) -> String {
    let cut = text.floor_char_boundary(LONGEST_BOUND);
    match text[cut..].find(|next| next != char::MAX) {
        Some(more) => format!("{}{}", &text[..cut + more], char::MAX),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_of_texts_are_those_by_their_bytes() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let start = ["", "\0", "aaaaaaaaaaaaaa", "aaaaaaaaaaaaaaaa"][random.usize(..4)];
            let texts: Vec<String> = (0..random.usize(2..8))
                .map(|_| {
                    start.chars().chain((0..random.u8(..4)).map(|_| ['\0', 'a', 'é'][random.usize(..3)])).collect()
                })
                .collect();
            let array = StringArray::from(texts.clone()).slice(1, texts.len() - 1);
            let rest = || texts[1..].iter().map(String::as_str);
            assert_eq!(text_bounds(&array), (rest().min().unwrap(), rest().max().unwrap()));
        }
    }
}
