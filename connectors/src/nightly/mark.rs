//! Where an incremental import stands, as it is stored. All values of the check column are held as their ranks.

use arrow_schema::{DataType, Field};
use base64::prelude::{BASE64_STANDARD, Engine};
use ladle_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::gaps::Gap;

const VERSION: u32 = 1;
const GAP_BYTES: usize = 48;

#[derive(Debug, Clone, PartialEq, Eq)]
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
    /// The hashes, in order, of the rows from there on that have been delivered.
    pub seen: Vec<u64>,
    /// The columns that those are of.
    pub hashed: Vec<String>,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    version: u32,
    check_column: String,
    /// For people; the ranks count.
    last_value: String,
    stored_at: String,
    /// What one step of the ranks stands for.
    unit: String,
    greatest: Option<String>,
    told: Option<String>,
    given: Option<String>,
    from: String,
    /// Little-endian numbers, each as the step from the one before, through zstd and Base64.
    gaps: String,
    seen: String,
    hashed: Vec<String>,
}

pub fn last_value_of(mark: &Value) -> &str {
    mark["last_value"].as_str().unwrap_or("null")
}

pub fn stored_at(mark: &Value) -> Option<jiff::Timestamp> {
    mark["stored_at"].as_str()?.parse().ok()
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
pub fn suits(mark: &Value, ranked: &Field) -> bool {
    mark["unit"] == unit_of(ranked)
}

fn pack(bytes: &[u8]) -> Result<String> {
    Ok(BASE64_STANDARD.encode(zstd::encode_all(bytes, 1).map_err(Error::internal)?))
}

fn unpack(text: &str) -> Option<Vec<u8>> {
    zstd::decode_all(&BASE64_STANDARD.decode(text).ok()?[..]).ok()
}

impl Mark {
    /// Of a run that starts after, or at, a value.
    pub fn starting(greatest: Option<i128>, from: i128) -> Self {
        Self { greatest, told: greatest, given: greatest, from, gaps: Vec::new(), seen: Vec::new(), hashed: Vec::new() }
    }

    pub fn read(stored: &Value) -> Result<Self> {
        let read = || {
            let stored = Stored::deserialize(stored).ok().filter(|stored| stored.version == VERSION)?;
            let rank = |text: Option<String>| text.map(|text| text.parse()).transpose().ok();
            let (mut last, mut hash) = (0i128, 0u64);
            let mut gap = |bytes: &[u8; GAP_BYTES]| {
                let [step, length, since] =
                    std::array::from_fn(|index| i128::from_le_bytes(bytes.as_chunks().0[index]));
                let first = last.wrapping_add(step);
                last = first.wrapping_add(length);
                Gap { first, last, since: since as i64 }
            };
            let seen = |step: &[u8; 8]| {
                hash = hash.wrapping_add(u64::from_le_bytes(*step));
                hash
            };
            Some(Self {
                greatest: rank(stored.greatest)?,
                told: rank(stored.told)?,
                given: rank(stored.given)?,
                from: stored.from.parse().ok()?,
                gaps: unpack(&stored.gaps)?.as_chunks().0.iter().map(&mut gap).collect(),
                seen: unpack(&stored.seen)?.as_chunks().0.iter().map(seen).collect(),
                hashed: stored.hashed,
            })
        };
        read().ok_or_else(|| Error::storage("the stored mark is damaged, or of a newer ladle"))
    }

    pub fn write(&self, check_column: &Field, last_value: &str) -> Result<Value> {
        let (mut gaps, mut seen, mut before) = (Vec::new(), Vec::new(), (0, 0));
        for gap in &self.gaps {
            let numbers = [gap.first.wrapping_sub(before.0), gap.last.wrapping_sub(gap.first), gap.since.into()];
            gaps.extend_from_slice(numbers.map(i128::to_le_bytes).as_flattened());
            before.0 = gap.last;
        }
        for hash in &self.seen {
            seen.extend_from_slice(&hash.wrapping_sub(std::mem::replace(&mut before.1, *hash)).to_le_bytes());
        }
        let stored = Stored {
            version: VERSION,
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
        };
        serde_json::to_value(stored).map_err(Error::internal)
    }
}
