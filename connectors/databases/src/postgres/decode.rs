//! Rows in COPY's binary format, as Arrow columns. A row is its number of cells, and then each cell's length and bytes.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::*;
use arrow_array::{ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use ladle_core::{Error, ErrorKind, Result};
use ladle_values::build::{Faults, Nulls, WIDE_COPY, Why, byte_array, copy_cell, primitives, utf8};
use ladle_values::calendar::{DAY_RANGE, MICROS_PER_DAY};
use ladle_values::number::OUT_OF_RANGE;

/// Its signature, no flags and no extension.
pub const HEADER: &[u8] = b"PGCOPY\n\xff\r\n\0\0\0\0\0\0\0\0\0";
const TRAILER: &[u8] = b"\xff\xff";
/// Each column takes a pass over the rows, so they must stay in a core's own cache.
const BATCH_BYTES: usize = 384 << 10;
/// From 1970 to 2000, from which the server counts.
const EPOCH_DAYS: i32 = 10_957;

/// The rows that have arrived, one after another.
#[derive(Default)]
pub struct RowBuffer {
    bytes: Vec<u8>,
    /// Where each row's next cell starts.
    cursors: Vec<usize>,
    has_header: bool,
    is_malformed: bool,
}

impl RowBuffer {
    /// The server sends each row in a message of its own.
    #[inline]
    pub fn push(&mut self, mut message: &[u8]) {
        if !std::mem::replace(&mut self.has_header, true) {
            self.is_malformed = !message.starts_with(HEADER);
            message = message.get(HEADER.len()..).unwrap_or_default();
        }
        if message != TRAILER && !message.is_empty() {
            self.cursors.push(self.bytes.len() + 2);
            self.bytes.extend_from_slice(message);
        }
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= BATCH_BYTES
    }

    pub fn is_empty(&self) -> bool {
        self.cursors.is_empty()
    }

    pub fn len(&self) -> usize {
        self.cursors.len()
    }

    /// These rows as the server sent them.
    pub fn bytes_of(&self, rows: Range<usize>) -> &[u8] {
        let start = |row: usize| self.cursors.get(row).map_or(self.bytes.len(), |cursor| cursor - 2);
        &self.bytes[start(rows.start)..start(rows.end)]
    }

    /// Empties the buffer.
    pub fn take(&mut self, schema: &SchemaRef) -> Result<RecordBatch> {
        let ends: Vec<usize> = self.cursors.iter().skip(1).map(|cursor| cursor - 2).chain([self.bytes.len()]).collect();
        let mut faults = Faults::default();
        let columns = schema.fields().iter().map(|field| self.column(field, &mut faults)).collect();
        if self.is_malformed || self.cursors != ends {
            return Err(Error::new(
                ErrorKind::Connection,
                "the server's rows do not have the columns that it announced",
            ));
        }
        self.bytes.clear();
        self.cursors.clear();
        faults.into_batch(schema, columns)
    }

    /// Where each row's next cell is. One that overruns leaves its cursor past all rows.
    #[inline(always)]
    fn cells<'a>(bytes: &'a [u8], cursors: &'a mut [usize]) -> impl ExactSizeIterator<Item = Option<Range<usize>>> {
        cursors.iter_mut().map(|cursor| {
            let length =
                bytes.get(*cursor..).and_then(<[u8]>::first_chunk).map_or(-1, |length| i32::from_be_bytes(*length));
            let start = *cursor + 4;
            *cursor = start + length.max(0) as usize;
            (length >= 0 && *cursor <= bytes.len()).then_some(start..*cursor)
        })
    }

    fn column(&mut self, field: &Field, faults: &mut Faults) -> ArrayRef {
        let times = i64::from(*DAY_RANGE.start()) * MICROS_PER_DAY..i64::from(*DAY_RANGE.end() + 1) * MICROS_PER_DAY;
        const FAR: BadCell = BadCell("infinity, or a date outside the years 1 to 9999", OUT_OF_RANGE);
        match *field.data_type() {
            DataType::Boolean => {
                let cells = Self::cells(&self.bytes, &mut self.cursors);
                Arc::new(cells.map(|cell| Some(self.bytes[cell?] == [1])).collect::<BooleanArray>())
            }
            DataType::Int16 => self.fixed::<Int16Type>(field, faults, |cell| Ok(i16::from_be_bytes(array(cell)?))),
            DataType::Int32 => self.fixed::<Int32Type>(field, faults, |cell| Ok(i32::from_be_bytes(array(cell)?))),
            DataType::Int64 => self.fixed::<Int64Type>(field, faults, |cell| Ok(i64::from_be_bytes(array(cell)?))),
            DataType::Float32 => self.fixed::<Float32Type>(field, faults, |cell| Ok(f32::from_be_bytes(array(cell)?))),
            DataType::Float64 => self.fixed::<Float64Type>(field, faults, |cell| Ok(f64::from_be_bytes(array(cell)?))),
            DataType::Decimal128(_, scale) => {
                self.fixed::<Decimal128Type>(field, faults, |cell| numeric(cell, scale.into()))
            }
            DataType::Date32 => self.fixed::<Date32Type>(field, faults, |cell| {
                Some(i32::from_be_bytes(array(cell)?).saturating_add(EPOCH_DAYS))
                    .filter(|days| DAY_RANGE.contains(days))
                    .ok_or(FAR)
            }),
            DataType::Timestamp(..) => self.fixed::<TimestampMicrosecondType>(field, faults, |cell| {
                let micros = i64::from_be_bytes(array(cell)?).saturating_add(i64::from(EPOCH_DAYS) * MICROS_PER_DAY);
                Some(micros).filter(|micros| times.contains(micros)).ok_or(FAR)
            }),
            DataType::Binary => Arc::new(self.variable()),
            _ => utf8(self.variable(), field, faults),
        }
    }

    #[inline(always)]
    fn fixed<T: ArrowPrimitiveType>(
        &mut self,
        field: &Field,
        faults: &mut Faults,
        read: impl Fn(&[u8]) -> Result<T::Native, BadCell>,
    ) -> ArrayRef {
        let values = Self::cells(&self.bytes, &mut self.cursors).enumerate().map(|(row, cell)| {
            read(&self.bytes[cell?]).inspect_err(|BadCell(value, why)| faults.add(field, row, value, why)).ok()
        });
        primitives::<T>(field.data_type(), values)
    }

    fn variable(&mut self) -> BinaryArray {
        let (rows, mut end) = (self.cursors.len(), 0);
        let (mut nulls, mut offsets) = (Nulls::new(rows), vec![0; rows + 1]);
        for (row, cell) in Self::cells(&self.bytes, &mut self.cursors).enumerate() {
            match cell {
                Some(cell) if end + cell.len() <= self.bytes.len() => end += cell.len(),
                _ => nulls.set(row),
            }
            offsets[row + 1] = end as i32;
        }
        let mut values = vec![0; end + WIDE_COPY];
        for (cursor, place) in self.cursors.iter().zip(offsets.windows(2)).filter(|(_, place)| place[0] < place[1]) {
            copy_cell::<WIDE_COPY>(
                &self.bytes,
                cursor - (place[1] - place[0]) as usize..*cursor,
                &mut values,
                place[0] as usize,
            );
        }
        values.truncate(end);
        byte_array(offsets, values, nulls.finish())
    }
}

/// What a cell holds, and why that cannot be taken.
#[derive(Debug, PartialEq)]
struct BadCell(&'static str, Why);

const MISFIT: BadCell = BadCell("a value", "does not fit the column's type");

#[inline(always)]
fn array<const N: usize>(cell: &[u8]) -> Result<[u8; N], BadCell> {
    cell.try_into().map_err(|_| MISFIT)
}

/// A count, the first digit's power, a sign and a scale, and then the digits, in base 10,000.
#[inline(always)]
fn numeric(cell: &[u8], scale: i32) -> Result<i128, BadCell> {
    const POWERS: [u32; 4] = [1, 10, 100, 1000];
    let (&[_, weight, sign, _], digits) = cell.as_chunks::<2>().0.split_first_chunk().ok_or(MISFIT)?;
    let is_negative = match u16::from_be_bytes(sign) {
        0 => false,
        0x4000 => true,
        _ => return Err(BadCell("NaN", "a decimal cannot hold")),
    };
    let Some((last, leading)) = digits.split_last() else { return Ok(0) };
    let digit = |digit: &[u8; 2]| u32::from(u16::from_be_bytes(*digit));
    let shift = 4 * (i32::from(i16::from_be_bytes(weight)) - leading.len() as i32) + scale;
    // The last digit may end in zeros past the scale, with which the widest values would overflow.
    let dropped = shift.min(0).unsigned_abs() as usize;
    let (unit, last) = (*POWERS.get(dropped).ok_or(MISFIT)?, digit(last));
    let (base, kept) = (10_000 / unit, last / unit);
    let magnitude = if leading.len() < 3 && shift < 4 {
        let leading = leading.iter().fold(0, |value, own| value * 10_000 + u64::from(digit(own)));
        Some(i128::from((leading * u64::from(base) + u64::from(kept)) * u64::from(POWERS[shift.max(0) as usize])))
    } else {
        let leading =
            leading.iter().try_fold(0i128, |value, own| value.checked_mul(10_000)?.checked_add(digit(own).into()));
        leading.and_then(|leading| {
            leading
                .checked_mul(base.into())?
                .checked_add(kept.into())?
                .checked_mul(10i128.checked_pow(shift.max(0) as u32)?)
        })
    };
    magnitude
        .filter(|_| kept * unit == last)
        .map(|magnitude| if is_negative { -magnitude } else { magnitude })
        .ok_or(MISFIT)
}

#[cfg(test)]
mod tests {
    use arrow_schema::Schema;

    use super::*;

    #[test]
    fn any_bytes_give_a_batch_or_an_error() {
        let mut random = fastrand::Rng::with_seed(9);
        let types = [DataType::Boolean, DataType::Int32, DataType::Decimal128(38, 3), DataType::Date32, DataType::Utf8];
        let mut batches = 0;
        for _ in 0..20_000 {
            let fields: Vec<_> =
                (0..2).map(|_| Field::new("c", random.choice(&types).unwrap().clone(), true)).collect();
            let mut rows = RowBuffer::default();
            rows.push(HEADER);
            for _ in 0..random.usize(1..3) {
                let mut row = vec![0, 2];
                for length in [0; 2].map(|_| random.choice([-1, 0, 4, 10, 30]).unwrap()) {
                    row.extend(i32::to_be_bytes(if random.u8(..) < 20 { random.i32(..) } else { length }));
                    row.extend((0..length).map(|_| random.choice([0, 0, 0, 1, 0x40, 0xff]).unwrap()));
                }
                rows.push(&row);
            }
            batches += usize::from(rows.take(&Arc::new(Schema::new(fields))).is_ok());
        }
        assert!((1000..19_000).contains(&batches), "{batches}");
    }
}
