//! Hashes of cells, for keys and checksums. Marks store them, so they never change.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::DataType;
use ladle_core::{Error, Result};
use twox_hash::XxHash64;

use super::build::{as_bytes, copy_cell};

/// Mixes each cell into its row's hash. A number hashes the same in every width.
pub fn fold(array: &dyn Array, hashes: &mut [u64]) -> Result<()> {
    #[inline(always)]
    fn each<T>(array: &dyn Array, cells: impl Iterator<Item = T>, hashes: &mut [u64], add: impl Fn(u64, T) -> u64) {
        let pairs = hashes.iter_mut().zip(cells);
        match array.nulls().filter(|nulls| nulls.null_count() > 0) {
            None => pairs.for_each(|(hash, cell)| *hash = add(*hash, cell)),
            Some(nulls) => pairs.zip(nulls).for_each(|((hash, cell), is_valid)| {
                *hash = if is_valid { add(*hash, cell) } else { mix(!hash.rotate_left(17)) }
            }),
        }
    }
    fn numbers<T: ArrowPrimitiveType>(array: &dyn Array, hashes: &mut [u64], widen: impl Fn(T::Native) -> i128) {
        each(array, array.as_primitive::<T>().values().iter(), hashes, |hash, value| {
            let value = widen(*value);
            let low = mix(hash ^ value as u64);
            if i64::try_from(value).is_ok() { low } else { mix(low ^ (value >> 64) as u64) }
        });
    }
    match array.data_type() {
        DataType::Boolean => {
            each(array, array.as_boolean().values().iter(), hashes, |hash, bit| mix(hash ^ u64::from(bit)))
        }
        DataType::Int8 => numbers::<Int8Type>(array, hashes, i128::from),
        DataType::Int16 => numbers::<Int16Type>(array, hashes, i128::from),
        DataType::Int32 => numbers::<Int32Type>(array, hashes, i128::from),
        DataType::Int64 => numbers::<Int64Type>(array, hashes, i128::from),
        DataType::Date32 => numbers::<Date32Type>(array, hashes, i128::from),
        DataType::Timestamp(..) => numbers::<TimestampMicrosecondType>(array, hashes, i128::from),
        DataType::Decimal128(..) => numbers::<Decimal128Type>(array, hashes, i128::from),
        // Databases and formats differ on whether zero has a sign.
        DataType::Float32 => numbers::<Float32Type>(array, hashes, |value| (f64::from(value) + 0.0).to_bits().into()),
        DataType::Float64 => numbers::<Float64Type>(array, hashes, |value| (value + 0.0).to_bits().into()),
        other => {
            let cells = as_bytes(array).ok_or_else(|| Error::internal(format!("{other} has no hash")))?;
            let ranges = cells.value_offsets().windows(2).map(|ends| ends[0] as usize..ends[1] as usize);
            each(array, ranges, hashes, |hash, range| fold_bytes(hash, cells.value_data(), range));
        }
    }
    Ok(())
}

/// Short cells, which are the commonest, are hashed without a branch on their length.
#[inline(always)]
fn fold_bytes(hash: u64, bytes: &[u8], cell: Range<usize>) -> u64 {
    let length = cell.end - cell.start;
    if length >= 16 {
        return XxHash64::oneshot(hash, &bytes[cell]);
    }
    let mut window = [0; 16];
    copy_cell::<16>(bytes, cell, &mut window, 0);
    let word = u128::from_le_bytes(window) & ((1 << (8 * length)) - 1) | (length as u128) << 120;
    mix(mix(hash ^ word as u64) ^ (word >> 64) as u64)
}

/// A hash for each of the `rows` of these columns.
pub fn row_hashes<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>, rows: usize, seed: u64) -> Result<Vec<u64>> {
    let mut hashes = vec![mix(seed); rows];
    columns.into_iter().try_for_each(|column| fold(column, &mut hashes))?;
    Ok(hashes)
}

/// A hash of 128 bits for each row, which is enough to stand for the key itself among any number of rows.
pub fn key_hashes(columns: &[ArrayRef], rows: usize) -> Result<Vec<u128>> {
    let halves = row_hashes(columns, rows, 1)?.into_iter().zip(row_hashes(columns, rows, 2)?);
    Ok(halves.map(|(high, low)| u128::from(high) << 64 | u128::from(low)).collect())
}

/// One step of SplitMix64.
#[inline(always)]
pub fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
