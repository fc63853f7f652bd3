//! The mark of an incremental import, and its conversion to and from a stored [`Checkpoint`].

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use base64::prelude::{BASE64_STANDARD, Engine};
use ladle_core::{Checkpoint, Error, Result};

use super::delivered::{Row, empty_hash};
use super::gaps::Gap;

const VERSION: u32 = 2;
const GAP_BYTES: usize = 48;
/// The stored size of a delivered row, not counting its per-column hashes.
const ROW_BYTES: usize = 33;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mark {
    /// The greatest rank that has been read so far.
    pub greatest: Option<i128>,
    /// The rank that is reported to the user as the last value. It is `greatest`, except that future stamps are
    /// ignored.
    pub told: Option<i128>,
    /// The last value that the user passed to the run that stored this mark, if any.
    pub given: Option<i128>,
    /// The next run reads the rows whose rank is at least this, and the rows in the gaps.
    pub from: i128,
    pub gaps: Vec<Gap>,
    /// The delivered rows that the next run will read again, sorted. There may be millions, so clones share them.
    pub seen: Arc<Vec<Row>>,
    /// `key` has the name and kind of each column in the rows' key hash. `hashed` names the columns in their other
    /// hash.
    pub key: Vec<(String, String)>,
    pub hashed: Vec<String>,
    /// Whether `seen` includes the delivered rows whose check column is NULL.
    pub has_nulls: bool,
    /// This is false for a mark of version 1, which stores only one hash per row. Its rows are all given rank 0.
    pub has_ranks: bool,
}

fn unit_of(ranked: &Field) -> String {
    match ranked.data_type() {
        DataType::Timestamp(_, Some(_)) => "microsecond since the epoch".into(),
        own if own.is_temporal() => "microsecond of wall time".into(),
        own if own.is_floating() => "step between doubles".into(),
        DataType::Decimal128(_, scale) => format!("1e{}", -scale),
        _ => "1e0".into(),
    }
}

/// Whether a stored mark's ranks are in the unit that the check column has now. A change of type can alter the unit.
pub fn suits(mark: &Checkpoint, ranked: &Field) -> bool {
    mark.unit == unit_of(ranked)
}

fn pack(bytes: &[u8]) -> Result<String> {
    Ok(BASE64_STANDARD.encode(zstd::encode_all(bytes, 1).map_err(Error::internal)?))
}

fn unpack(text: &str) -> Option<Vec<u8>> {
    zstd::decode_all(&BASE64_STANDARD.decode(text).ok()?[..]).ok()
}

fn read_rows(bytes: &[u8], cells: usize) -> Option<Vec<Row>> {
    let mut rank = 0i128;
    let row = |bytes: &[u8]| {
        let (step, bytes) = bytes.split_first_chunk()?;
        let (key, bytes) = bytes.split_first_chunk()?;
        let (rest, bytes) = bytes.split_first_chunk()?;
        let (is_gone, bytes) = bytes.split_first().filter(|(_, bytes)| bytes.len() == 4 * cells)?;
        rank = rank.wrapping_add(i128::from_le_bytes(*step));
        let cells = bytes.as_chunks().0.iter().map(|cell| u32::from_le_bytes(*cell)).collect();
        Some(Row {
            rank,
            key: u64::from_le_bytes(*key),
            rest: u64::from_le_bytes(*rest),
            is_gone: *is_gone == 1,
            cells,
        })
    };
    bytes.chunks(ROW_BYTES + 4 * cells).map(row).collect()
}

fn read_rows_of_version_1(bytes: &[u8]) -> Vec<Row> {
    let mut rest = 0u64;
    let row = |step: &[u8; 8]| {
        rest = rest.wrapping_add(u64::from_le_bytes(*step));
        Row { rank: 0, key: empty_hash(), rest, is_gone: false, cells: Box::default() }
    };
    bytes.as_chunks().0.iter().map(row).collect()
}

impl Mark {
    /// Makes a mark with no history, for a run that reads from the rank `from` on.
    pub fn starting(greatest: Option<i128>, from: i128) -> Self {
        Self { greatest, told: greatest, given: greatest, from, has_ranks: true, ..Self::default() }
    }

    pub fn read(stored: &Checkpoint) -> Result<Self> {
        let read = || {
            (1..=VERSION).contains(&stored.version).then_some(())?;
            let rank = |text: &Option<String>| text.as_ref().map(|text| text.parse()).transpose().ok();
            let (mut last, seen, has_ranks) = (0i128, unpack(&stored.seen)?, stored.version > 1);
            let mut gap = |bytes: &[u8; GAP_BYTES]| {
                let [step, length, since] =
                    std::array::from_fn(|index| i128::from_le_bytes(bytes.as_chunks().0[index]));
                let first = last.wrapping_add(step);
                last = first.wrapping_add(length);
                Gap { first, last, since: since as i64 }
            };
            Some(Self {
                greatest: rank(&stored.greatest)?,
                told: rank(&stored.told)?,
                given: rank(&stored.given)?,
                from: stored.from.parse().ok()?,
                gaps: unpack(&stored.gaps)?.as_chunks().0.iter().map(&mut gap).collect(),
                seen: Arc::new(if has_ranks {
                    read_rows(&seen, stored.cells.into())?
                } else {
                    read_rows_of_version_1(&seen)
                }),
                key: stored.key.clone(),
                has_nulls: stored.has_nulls,
                has_ranks,
                hashed: stored.hashed.clone(),
            })
        };
        read().ok_or_else(Checkpoint::unreadable)
    }

    pub fn write(&self, check_column: &Field, last_value: &str) -> Result<Checkpoint> {
        let (mut gaps, mut seen, mut before) = (Vec::new(), Vec::new(), (0, 0, 0));
        for gap in &self.gaps {
            let numbers = [gap.first.wrapping_sub(before.0), gap.last.wrapping_sub(gap.first), gap.since.into()];
            gaps.extend_from_slice(numbers.map(i128::to_le_bytes).as_flattened());
            before.0 = gap.last;
        }
        for row in self.seen.iter() {
            if self.has_ranks {
                seen.extend(row.rank.wrapping_sub(std::mem::replace(&mut before.1, row.rank)).to_le_bytes());
                seen.extend([row.key, row.rest].map(u64::to_le_bytes).as_flattened());
                seen.push(row.is_gone.into());
                seen.extend(row.cells.iter().flat_map(|cell| cell.to_le_bytes()));
            } else {
                seen.extend(row.rest.wrapping_sub(std::mem::replace(&mut before.2, row.rest)).to_le_bytes());
            }
        }
        Ok(Checkpoint {
            version: if self.has_ranks { VERSION } else { 1 },
            check_column: check_column.name().clone(),
            unit: unit_of(check_column),
            told: self.told.map(|rank| rank.to_string()),
            last_value: last_value.into(),
            stored_at: jiff::Timestamp::now().to_string(),
            greatest: self.greatest.map(|rank| rank.to_string()),
            given: self.given.map(|rank| rank.to_string()),
            from: self.from.to_string(),
            gaps: pack(&gaps)?,
            seen: pack(&seen)?,
            hashed: self.hashed.clone(),
            key: self.key.clone(),
            cells: self.seen.first().map_or(0, |row| row.cells.len() as u16),
            has_nulls: self.has_nulls,
        })
    }
}
