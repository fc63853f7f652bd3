//! Building Arrow columns from cells, of which some may be bad.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::{Array, ArrayRef, ArrowPrimitiveType, BinaryArray, PrimitiveArray, RecordBatch, StringArray};
use arrow_buffer::{BooleanBufferBuilder, NullBuffer, OffsetBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ladle_core::{Error, Job, Remedy, Result, SqlType, describe_row, quoted};

use super::calendar;

/// Why a value cannot be taken, worded to follow "which" in a message.
pub type Why = &'static str;

/// The bad values of one batch. Each stands as NULL in its column, so that the rest of its row can still name it.
#[derive(Default)]
pub struct Faults {
    pub errors: Vec<Error>,
    /// Whether the types are those of an existing table, so that keeping a column as text is no way out.
    pub target_is_fixed: bool,
    /// The row, column and text of each bad value.
    values: Vec<(usize, String, String)>,
}

impl Faults {
    pub fn for_fixed_target() -> Self {
        Self { target_is_fixed: true, ..Self::default() }
    }

    #[cold]
    pub fn add(&mut self, field: &Field, row: usize, value: impl AsRef<[u8]>, why: Why) {
        let error = Error::data(format!("column {} holds {}, which {why}", field.name(), quoted(&value))).at_row(row);
        self.values.push((row, field.name().clone(), String::from_utf8_lossy(value.as_ref()).into()));
        let is_zero_date = SqlType::of(field).has_date() && calendar::has_zero_part(value.as_ref());
        let text_would_do = is_zero_date || !(self.target_is_fixed || SqlType::of(field).is_string());
        self.errors.push(match value.as_ref() {
            _ if text_would_do => error.with_remedy(Remedy::MapToText(field.name().clone())),
            token @ (b"\\N" | b"NULL" | b"null") => {
                error.with_remedy(Remedy::UseNullToken(String::from_utf8_lossy(token).into()))
            }
            _ => error,
        });
    }

    /// Adds a fault for each cell that `check` refuses. NULLs pass.
    #[inline]
    pub fn check_cells<T: AsRef<[u8]> + Copy>(
        &mut self,
        field: &Field,
        cells: impl IntoIterator<Item = Option<T>>,
        check: impl Fn(T) -> Result<(), Why>,
    ) {
        for (row, cell) in cells.into_iter().enumerate() {
            if let Some(cell) = cell
                && let Err(why) = check(cell)
            {
                self.add(field, row, cell, why);
            }
        }
    }

    /// The batch without its bad rows, which the job sets aside or fails on.
    pub fn sift(mut self, batch: RecordBatch, job: &Job) -> Result<RecordBatch> {
        if self.errors.is_empty() {
            return Ok(batch);
        }
        self.errors.sort_by_key(Error::row);
        self.errors.dedup_by_key(|error| error.row());
        let mut keep = vec![true; batch.num_rows()];
        for error in self.errors {
            error.row().into_iter().for_each(|row| keep[row] = false);
            job.reject(&batch, error)?;
        }
        Ok(arrow_select::filter::filter_record_batch(&batch, &keep.into())?)
    }

    /// The batch, unless one of its values was bad.
    pub fn into_batch(self, schema: &SchemaRef, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
        let batch = RecordBatch::try_new(schema.clone(), columns)?;
        match self.errors.into_iter().min_by_key(Error::row) {
            Some(error) => Err(error.locate(|row| describe_bad_row(&batch, row, &self.values))),
            None => Ok(batch),
        }
    }
}

/// Names a row by what its cells held, and not by the NULLs that stand for the bad ones.
fn describe_bad_row(batch: &RecordBatch, row: usize, bad: &[(usize, String, String)]) -> String {
    let cells = batch.schema_ref().fields().iter().zip(batch.columns()).map(|(field, array)| {
        let text = bad.iter().find(|(own, name, _)| *own == row && name == field.name());
        let cell = text.map_or(array.slice(row, 1), |(.., text)| Arc::new(StringArray::from(vec![text.as_str()])));
        (field.as_ref().clone().with_data_type(cell.data_type().clone()), cell)
    });
    let (fields, cells): (Vec<_>, Vec<_>) = cells.unzip();
    let schema = Schema::new_with_metadata(fields, batch.schema_ref().metadata().clone());
    RecordBatch::try_new(Arc::new(schema), cells).map_or_else(|_| describe_row(batch, row), |own| describe_row(&own, 0))
}

/// A null buffer that costs nothing until the first NULL.
pub struct Nulls {
    rows: usize,
    valid: Option<BooleanBufferBuilder>,
}

impl Nulls {
    pub fn new(rows: usize) -> Self {
        Self { rows, valid: None }
    }

    #[inline]
    pub fn set(&mut self, row: usize) {
        let valid = self.valid.get_or_insert_with(|| all_valid(self.rows));
        valid.set_bit(row, false);
    }

    pub fn finish(self) -> Option<NullBuffer> {
        self.valid.map(|mut valid| NullBuffer::new(valid.finish()))
    }
}

#[cold]
fn all_valid(rows: usize) -> BooleanBufferBuilder {
    let mut valid = BooleanBufferBuilder::new(rows);
    valid.append_n(rows, true);
    valid
}

#[inline(always)]
pub fn primitives<T: ArrowPrimitiveType>(
    data_type: &DataType,
    cells: impl ExactSizeIterator<Item = Option<T::Native>>,
) -> ArrayRef {
    let mut nulls = Nulls::new(cells.len());
    let mut values = vec![T::Native::default(); cells.len()];
    for (row, (value, cell)) in values.iter_mut().zip(cells).enumerate() {
        match cell {
            Some(cell) => *value = cell,
            None => nulls.set(row),
        }
    }
    Arc::new(PrimitiveArray::<T>::new(values.into(), nulls.finish()).with_data_type(data_type.clone()))
}

/// A copy of this fixed size is a few instructions, where `memcpy` is a call and a branch on the length.
pub const WIDE_COPY: usize = 48;
/// The size of that copy for columns of short cells.
pub const NARROW_COPY: usize = 16;

/// Copies `source[range]` to `target[at..]`, and may overwrite up to `WIDTH` bytes from there.
#[inline(always)]
pub fn copy_cell<const WIDTH: usize>(source: &[u8], range: Range<usize>, target: &mut [u8], at: usize) {
    let length = range.end - range.start;
    if length <= WIDTH
        && let Some(from) = source.get(range.start..).and_then(<[u8]>::first_chunk::<WIDTH>)
        && let Some(to) = target.get_mut(at..).and_then(<[u8]>::first_chunk_mut)
    {
        *to = *from;
    } else {
        target[at..at + length].copy_from_slice(&source[range]);
    }
}

/// Variable-length cells being written one after another.
pub struct Cells {
    pub bytes: Vec<u8>,
    offsets: Vec<i32>,
}

impl Cells {
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let mut offsets = Vec::with_capacity(rows + 1);
        offsets.push(0);
        Self { bytes: Vec::with_capacity(bytes), offsets }
    }

    #[inline]
    pub fn end_cell(&mut self) {
        self.offsets.push(self.bytes.len() as i32);
    }

    pub fn finish(self, nulls: Option<NullBuffer>) -> Result<BinaryArray> {
        if i32::try_from(self.bytes.len()).is_err() {
            return Err(Error::data("a value is longer than 2 GB once written out, which is past ladle's limit"));
        }
        Ok(byte_array(self.offsets, self.bytes, nulls))
    }
}

/// Builds a binary array. It checks the offsets itself, because Arrow's check stops at the first fault and so is not
/// vectorized.
#[allow(unsafe_code)]
pub fn byte_array(offsets: Vec<i32>, bytes: Vec<u8>, nulls: Option<NullBuffer>) -> BinaryArray {
    let rises = offsets.iter().zip(&offsets[1..]).fold(offsets[0] >= 0, |rises, (start, end)| rises & (start <= end));
    assert!(rises, "cell offsets must not fall");
    // SAFETY: the offsets were just found to be present, not negative, and never falling.
    let offsets = unsafe { OffsetBuffer::new_unchecked(offsets.into()) };
    BinaryArray::new(offsets, bytes.into(), nulls)
}

/// The part of the value buffer that a possibly sliced array refers to.
pub fn used_bytes(cells: &BinaryArray) -> &[u8] {
    let offsets = cells.value_offsets();
    &cells.value_data()[offsets[0] as usize..offsets[cells.len()] as usize]
}

/// The same bytes as a column of text.
#[allow(unsafe_code)]
pub fn utf8(cells: BinaryArray, field: &Field, faults: &mut Faults) -> ArrayRef {
    let (bytes, offsets) = (used_bytes(&cells), cells.value_offsets());
    let cuts_cleanly = |text: &str| offsets.iter().all(|offset| text.is_char_boundary((offset - offsets[0]) as usize));
    if bytes.is_ascii() || simdutf8::basic::from_utf8(bytes).is_ok_and(cuts_cleanly) {
        let (offsets, bytes, nulls) = cells.into_parts();
        // SAFETY: the parts are those of a valid binary array, and every cell was just found to be UTF-8.
        return Arc::new(unsafe { StringArray::new_unchecked(offsets, bytes, nulls) });
    }
    let checked = cells.iter().enumerate().map(|(row, cell)| {
        let cell = cell?;
        str::from_utf8(cell).inspect_err(|_| faults.add(field, row, cell, "is not valid UTF-8")).ok()
    });
    Arc::new(checked.collect::<StringArray>())
}

/// The bytes of a text or binary column.
pub fn as_bytes(array: &dyn Array) -> Option<BinaryArray> {
    let text = array.as_any().downcast_ref::<StringArray>();
    let bytes =
        |text: &StringArray| BinaryArray::new(text.offsets().clone(), text.values().clone(), text.nulls().cloned());
    text.map(bytes).or_else(|| array.as_any().downcast_ref::<BinaryArray>().cloned())
}
