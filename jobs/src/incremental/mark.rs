//! Where an incremental import stands, and its [`Checkpoint`]. All values of the check column are held as their ranks.

use std::sync::Arc;

use arrow_schema::{DataType, Field};
use base64::prelude::{BASE64_STANDARD, Engine};
use ladle_core::{Checkpoint, Error, Result};

use super::delivered::{Row, empty_hash};
use super::gaps::Gap;

const VERSION: u32 = 2;
const GAP_BYTES: usize = 48;
/// Of a row without its cells.
const ROW_BYTES: usize = 33;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Mark {
    /// The greatest value so far.
    pub greatest: Option<i128>,
    /// What is told as the last value: the same, but never a stamp in the future.
    pub told: Option<i128>,
    /// The last value that the user gave the run which stored this.
    pub given: Option<i128>,
    /// Rows from this value on are read by the next run, and so are those in the gaps.
    pub from: i128,
    pub gaps: Vec<Gap>,
    /// The rows from there on that have been delivered, in order. They may be millions, so copies share them.
    pub seen: Arc<Vec<Row>>,
    /// The names and kinds of the columns of their key, and the names of the rest.
    pub key: Vec<(String, String)>,
    pub hashed: Vec<String>,
    /// Whether those whose check column is NULL are among them.
    pub has_nulls: bool,
    /// Version 1 has one hash for each row, and no ranks. They are all read as 0.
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

/// Whether the ranks of a stored mark are those that the column has now.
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
    /// Of a run that starts after, or at, a value.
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
