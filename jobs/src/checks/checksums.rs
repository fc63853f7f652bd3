//! Row counts and per-column checksums, for each range of a key. The order of the rows does not matter. Each value is
//! hashed together with its row's key, so a value that moves to another row is detected.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, SqlType, is_key, lock, quoted};
use ladle_values::Spelling;
use ladle_values::build::{Faults, as_bytes};
use ladle_values::convert::convert;
use ladle_values::digest::{fold, mix, row_hashes};
use ladle_values::order::{ranked_field, ranks, spell_rank};
use ladle_values::parse::Parser;
use ladle_values::spell::{Speller, trim_fractions};

const MOST_RANGES: usize = 4096;
const MOST_NAMED: usize = 5;

pub struct Checksums {
    schema: SchemaRef,
    /// The indices of the key columns. The first one decides which range a row belongs to.
    key: Vec<usize>,
    parser: Parser,
    /// Whether any text column may hold a TIME. Text files trim a TIME's fraction and do not record column types, so
    /// all text is then trimmed the same way before it is compared.
    pub has_unmarked_times: bool,
    ranges: Mutex<Ranges>,
}

/// Rows share a range if their places (their keys as numbers) differ only in the last `shift` bits. `shift` grows as
/// keys come in, to keep the number of ranges bounded.
#[derive(Clone, Default)]
struct Ranges {
    shift: u32,
    sums: BTreeMap<i128, Sums>,
}

#[derive(Clone)]
struct Sums {
    least: i128,
    greatest: i128,
    rows: u64,
    /// One checksum per column, then one of whole rows. The last catches values swapped between rows with the same key.
    columns: Vec<u64>,
}

impl Ranges {
    fn add(&mut self, sums: Sums) {
        match self.sums.entry(sums.least >> self.shift) {
            std::collections::btree_map::Entry::Vacant(place) => drop(place.insert(sums)),
            std::collections::btree_map::Entry::Occupied(mut place) => {
                let own = place.get_mut();
                (own.least, own.greatest, own.rows) =
                    (own.least.min(sums.least), own.greatest.max(sums.greatest), own.rows + sums.rows);
                own.columns.iter_mut().zip(sums.columns).for_each(|(own, sum)| *own = own.wrapping_add(sum));
            }
        }
    }

    fn widen(&mut self, shift: u32) {
        self.shift = shift;
        std::mem::take(&mut self.sums).into_values().for_each(|sums| self.add(sums));
    }

    fn absorb(&mut self, other: Self) {
        if other.shift > self.shift {
            self.widen(other.shift);
        }
        other.sums.into_values().for_each(|sums| self.add(sums));
        while self.sums.len() > MOST_RANGES {
            self.widen(self.shift + 1);
        }
    }
}

impl Checksums {
    /// If `key` is `None`, the columns marked as key are used, or else the first column.
    pub fn new(schema: SchemaRef, key: Option<Vec<usize>>, zone: &TimeZone) -> Self {
        let marked = || (0..schema.fields().len()).filter(|column| is_key(schema.field(*column))).collect::<Vec<_>>();
        let key = Some(key.unwrap_or_else(marked)).filter(|key| !key.is_empty()).unwrap_or(vec![0]);
        Self { schema, key, parser: Parser::strict(zone), has_unmarked_times: false, ranges: Mutex::default() }
    }

    /// Makes empty checksums with the same columns and key, so that the two can be compared.
    pub fn empty_twin(&self) -> Self {
        Self {
            has_unmarked_times: self.has_unmarked_times,
            ..Self::new(self.schema.clone(), Some(self.key.clone()), &self.parser.zone)
        }
    }

    pub fn rows(&self) -> u64 {
        lock(&self.ranges).sums.values().map(|sums| sums.rows).sum()
    }

    pub fn absorb(&self, other: &Self) {
        lock(&self.ranges).absorb(lock(&other.ranges).clone());
    }

    /// Converts the batch's leading columns to the schema's types, so that equal values hash alike on both sides.
    fn canonical(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let mut faults = Faults::for_fixed_target();
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(self.schema.fields()).map(
            |((array, from), to)| {
                let array = convert(array, from, to, &self.parser, &mut faults)?;
                let may_be_time = self.has_unmarked_times || SqlType::of(to).is_time();
                match as_bytes(&array).filter(|_| may_be_time && *to.data_type() == DataType::Utf8) {
                    Some(cells) => self.parser.parse(&trim_fractions(&cells)?, to, &mut faults),
                    None => Ok(array),
                }
            },
        );
        let columns = columns.collect::<Result<_>>()?;
        faults.into_batch(&self.schema, columns)
    }

    fn ranked_key(&self) -> Option<Field> {
        let field = self.schema.field(self.key[0]);
        ranked_field(field).filter(|_| *field.data_type() != DataType::Utf8)
    }

    /// Maps each row's first key column to a number that sorts the same way. Text uses its first 15 bytes; NULL is
    /// least.
    fn places(&self, batch: &RecordBatch) -> Result<Vec<i128>> {
        let column = self.key[0];
        let start =
            |text: &[u8]| (0..15).fold(0, |place, at| place << 8 | i128::from(text.get(at).copied().unwrap_or(0)));
        Ok(match as_bytes(batch.column(column)) {
            Some(texts) => texts.iter().map(|text| text.map_or(i128::MIN, start)).collect(),
            None if self.ranked_key().is_none() => vec![0; batch.num_rows()],
            None => {
                ranks(batch, column, &self.parser.zone)?.into_iter().map(|rank| rank.unwrap_or(i128::MIN)).collect()
            }
        })
    }

    fn spell_place(&self, place: i128) -> Result<String> {
        match self.ranked_key() {
            _ if place == i128::MIN => Ok("NULL".into()),
            Some(field) => {
                spell_rank(place, &field, &Speller { spelling: Spelling::MySql, zone: self.parser.zone.clone() })
            }
            None => Ok(quoted(String::from_utf8_lossy(&place.to_be_bytes()[1..]).trim_end_matches('\0'))),
        }
    }

    fn key_hashes(&self, batch: &RecordBatch) -> Result<Vec<u64>> {
        row_hashes(self.key.iter().map(|column| batch.column(*column)), batch.num_rows(), 0)
    }

    /// Adds rows, and notes their keys in `keys`.
    pub fn add(&self, batch: &RecordBatch, keys: Option<&Keys>) -> Result<()> {
        let batch = self.canonical(batch)?;
        let salts = self.key_hashes(&batch)?;
        keys.into_iter().for_each(|keys| lock(&keys.0).extend(&salts));
        self.sum(&batch, &salts)
    }

    /// Adds only the rows whose key is in `keys`, or all rows if `keys` is `None`.
    pub fn add_among(&self, batch: &RecordBatch, keys: Option<&Keys>) -> Result<()> {
        let Some(keys) = keys else { return self.add(batch, None) };
        let batch = self.canonical(batch)?;
        let (hashes, keys) = (self.key_hashes(&batch)?, lock(&keys.0));
        let is_among = hashes.iter().map(|hash| keys.contains(hash)).collect();
        drop(keys);
        self.add(&arrow_select::filter::filter_record_batch(&batch, &is_among)?, None)
    }

    fn sum(&self, batch: &RecordBatch, salts: &[u64]) -> Result<()> {
        let (shift, columns): (_, &[ArrayRef]) = (lock(&self.ranges).shift, batch.columns());
        // Consecutive rows in one range are summed together, which is fast when the rows come in key order.
        let (places, mut slots, mut sums) = (self.places(batch)?, foldhash::HashMap::default(), Vec::<Sums>::new());
        let runs = places.chunk_by(|a, b| a >> shift == b >> shift).map(|run| {
            let slot = *slots.entry(run[0] >> shift).or_insert_with(|| {
                sums.push(Sums { least: run[0], greatest: run[0], rows: 0, columns: vec![0; columns.len() + 1] });
                sums.len() - 1
            });
            let own = &mut sums[slot];
            run.iter().for_each(|place| (own.least, own.greatest) = (own.least.min(*place), own.greatest.max(*place)));
            own.rows += run.len() as u64;
            (slot, run.len())
        });
        let (runs, mut hashes): (Vec<_>, _) = (runs.collect(), Vec::new());
        let mut add = |index: usize, hashes: &[u64]| {
            let mut rest = hashes.iter();
            for (slot, length) in &runs {
                let sum = &mut sums[*slot].columns[index];
                *sum = rest.by_ref().take(*length).fold(*sum, |sum, hash| sum.wrapping_add(*hash));
            }
        };
        let mut rows = vec![0; batch.num_rows()];
        for (index, column) in columns.iter().enumerate() {
            salts.clone_into(&mut hashes);
            fold(column, &mut hashes)?;
            add(index, &hashes);
            rows.iter_mut().zip(&hashes).for_each(|(row, hash)| *row = hash ^ u64::rotate_left(*row, 7));
        }
        rows.iter_mut().for_each(|row| *row = mix(*row));
        add(columns.len(), &rows);
        let sums = sums.into_iter().map(|sums| (sums.least >> shift, sums)).collect();
        lock(&self.ranges).absorb(Ranges { shift, sums });
        Ok(())
    }

    /// Fails if the checksums differ, naming the first ranges that do. `sides` names `self` and `other` in the message.
    pub fn require_same(&self, other: &Self, sides: [&str; 2], unchecked: &[usize]) -> Result<()> {
        let [mut own, mut others] = [self, other].map(|side| lock(&side.ranges).clone());
        let shift = own.shift.max(others.shift);
        own.widen(shift);
        others.widen(shift);
        let ranges: std::collections::BTreeSet<&i128> = own.sums.keys().chain(others.sums.keys()).collect();
        let mut differences = Vec::new();
        for pair in ranges.into_iter().map(|range| [own.sums.get(range), others.sums.get(range)]) {
            let [rows, other_rows] = pair.map(|sums| sums.map_or(0, |sums| sums.rows));
            let what = match pair {
                [Some(a), Some(b)] if rows == other_rows => {
                    let differs =
                        |column: &usize| a.columns[*column] != b.columns[*column] && !unchecked.contains(column);
                    let columns: Vec<usize> = (0..self.schema.fields().len()).filter(differs).collect();
                    let names: Vec<&str> =
                        columns.iter().map(|column| self.schema.field(*column).name().as_str()).collect();
                    match names.len() {
                        0 if a.columns.last() == b.columns.last() || !unchecked.is_empty() => continue,
                        0 => "the same values in other rows".into(),
                        _ if columns.iter().any(|column| self.key.contains(column)) => "other keys".into(),
                        _ => format!("other values in column {}", names.join(", ")),
                    }
                }
                _ => format!("{rows} row(s) in {} and {other_rows} in {}", sides[0], sides[1]),
            };
            let ends = pair.into_iter().flatten().flat_map(|sums| [sums.least, sums.greatest]);
            differences.push((what, [ends.clone().min().unwrap_or(0), ends.max().unwrap_or(0)]));
        }
        if differences.is_empty() {
            return Ok(());
        }
        let key = self.schema.field(self.key[0]).name();
        let named = differences.iter().take(MOST_NAMED).map(|(what, [least, greatest])| {
            Ok(format!("{what} for {key} from {} to {}", self.spell_place(*least)?, self.spell_place(*greatest)?))
        });
        let more = differences
            .len()
            .checked_sub(MOST_NAMED)
            .filter(|more| *more > 0)
            .map(|more| Ok(format!("{more} more range(s)")));
        let named = named.chain(more).collect::<Result<Vec<_>>>()?.join("; ");
        Err(Error::data(format!(
            "{} ({} rows) and {} ({} rows) differ: {named}",
            sides[0],
            self.rows(),
            sides[1],
            other.rows()
        )))
    }
}

/// The key hashes of the rows that were written, used to pick those rows out of a target that holds others too.
#[derive(Clone, Default)]
pub struct Keys(Arc<Mutex<foldhash::HashSet<u64>>>);
