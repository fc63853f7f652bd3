//! Functions that are written for one row at a time, and are NULL where any argument is.

use std::sync::Arc;

use datafusion::arrow::array::*;
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType};
use ladle_core::Result;

use super::{Argument, Function};

enum ArgumentValues {
    Text(StringArray),
    Bytes(BinaryArray),
    Integers(Int64Array),
    Floats(Float64Array),
    Times(TimestampMicrosecondArray),
}

/// One row's arguments. Each is asked for as the kind that the function declared.
pub struct Row<'a> {
    columns: &'a [ArgumentValues],
    index: usize,
}

impl Row<'_> {
    pub fn count(&self) -> usize {
        self.columns.len()
    }

    pub fn text(&self, argument: usize) -> &str {
        if let ArgumentValues::Text(column) = &self.columns[argument] { column.value(self.index) } else { "" }
    }

    pub fn bytes(&self, argument: usize) -> &[u8] {
        if let ArgumentValues::Bytes(column) = &self.columns[argument] { column.value(self.index) } else { &[] }
    }

    /// `None` for an optional argument that is not given.
    pub fn optional(&self, argument: usize) -> Option<i64> {
        match self.columns.get(argument)? {
            ArgumentValues::Integers(column) => Some(column.value(self.index)),
            ArgumentValues::Times(column) => Some(column.value(self.index)),
            _ => None,
        }
    }

    /// A time is its microseconds since 1970.
    pub fn integer(&self, argument: usize) -> i64 {
        self.optional(argument).unwrap_or(0)
    }

    pub fn float(&self, argument: usize) -> f64 {
        if let ArgumentValues::Floats(column) = &self.columns[argument] { column.value(self.index) } else { 0.0 }
    }
}

/// `kinds` has a letter per argument: text, bytes, integer, float or date. A `?` makes the last optional, and a `*`
/// lets it repeat.
fn counts(kinds: &str) -> std::ops::RangeInclusive<usize> {
    match kinds.as_bytes() {
        [.., b'?'] => kinds.len() - 2..=kinds.len() - 1,
        [.., b'*'] => kinds.len() - 1..=usize::MAX,
        _ => kinds.len()..=kinds.len(),
    }
}

fn each_row(
    kinds: &str,
    arguments: &[Argument<'_>],
    mut take: impl FnMut(Option<&Row<'_>>) -> Result<()>,
) -> Result<()> {
    let kinds = kinds.trim_end_matches(['?', '*']).as_bytes();
    let mut nulls = None;
    let mut column = |(index, argument): (usize, &Argument<'_>)| {
        let mut noted = |array: &dyn Array| nulls = NullBuffer::union(nulls.as_ref(), array.nulls());
        Ok(match kinds[index.min(kinds.len() - 1)] {
            b't' => ArgumentValues::Text(argument.text().inspect(|array| noted(array))?),
            b'b' => ArgumentValues::Bytes(argument.bytes().inspect(|array| noted(array))?),
            b'i' => ArgumentValues::Integers(argument.integers().inspect(|array| noted(array))?),
            b'f' => ArgumentValues::Floats(argument.floats().inspect(|array| noted(array))?),
            _ => ArgumentValues::Times(argument.times().inspect(|array| noted(array))?),
        })
    };
    let columns = arguments.iter().enumerate().map(&mut column).collect::<Result<Vec<_>>>()?;
    let rows = arguments.first().map_or(1, |first| first.array.len());
    (0..rows).try_for_each(|index| {
        take(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(index)).then_some(&Row { columns: &columns, index }))
    })
}

/// A function that appends its text, or gives `None` for NULL.
pub fn to_text(
    names: &str,
    kinds: &'static str,
    write: impl Fn(&Row<'_>, &mut String) -> Option<()> + Send + Sync + 'static,
) -> Function {
    try_to_text(names, kinds, move |row, out| Ok(write(row, out)))
}

pub fn try_to_text(
    names: &str,
    kinds: &'static str,
    write: impl Fn(&Row<'_>, &mut String) -> Result<Option<()>> + Send + Sync + 'static,
) -> Function {
    Function::new(
        names,
        counts(kinds),
        |_| Ok(DataType::Utf8),
        move |arguments, _| {
            let (mut texts, mut text) = (StringBuilder::new(), String::new());
            each_row(kinds, arguments, |row| {
                text.clear();
                let written = row.map(|row| write(row, &mut text)).transpose()?.flatten();
                texts.append_option(written.map(|()| &text));
                Ok(())
            })?;
            Ok(Arc::new(texts.finish()))
        },
    )
}

pub fn to_value<T: ArrowPrimitiveType>(
    names: &str,
    kinds: &'static str,
    compute: impl Fn(&Row<'_>) -> Option<T::Native> + Send + Sync + 'static,
) -> Function {
    Function::new(
        names,
        counts(kinds),
        |_| Ok(T::DATA_TYPE),
        move |arguments, _| values::<T>(kinds, arguments, &compute),
    )
}

pub fn values<T: ArrowPrimitiveType>(
    kinds: &str,
    arguments: &[Argument<'_>],
    compute: impl Fn(&Row<'_>) -> Option<T::Native>,
) -> Result<ArrayRef> {
    let mut values = PrimitiveBuilder::<T>::new();
    each_row(kinds, arguments, |row| {
        values.append_option(row.and_then(&compute));
        Ok(())
    })?;
    Ok(Arc::new(values.finish()))
}
