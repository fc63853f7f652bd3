//! Telling the rows that were delivered, when they are read again, from new ones.
//!
//! A row is known by its check value and its key. With no key, its other columns stand in. Those may have been
//! updated, so a row that matches none is new only if no delivered row of its check value can have turned into it.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use arrow_array::RecordBatch;
use ladle_core::Result;
use ladle_values::digest::{mix, row_hashes};

/// The rank of a row whose check column is NULL.
pub const NULL: i128 = i128::MIN;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Row {
    pub rank: i128,
    /// The hashes of the key, and of the rest.
    pub key: u64,
    pub rest: u64,
    /// Whether a run has missed it since. It may come back, but is not taken to have been updated.
    pub is_gone: bool,
    /// A short hash of each column of the rest, or of only the first.
    pub cells: Box<[u32]>,
}

/// The hash of no columns.
pub fn empty_hash() -> u64 {
    mix(0)
}

/// The places of the columns that rows are hashed by.
#[derive(Clone, Default)]
pub struct Hashed {
    pub key: Vec<usize>,
    /// A column that the source has lost has no place.
    pub rest: Vec<Option<usize>>,
}

impl Hashed {
    /// The batch's rows, which have these ranks.
    pub fn rows(&self, batch: &RecordBatch, ranks: impl Iterator<Item = i128>) -> Result<Vec<Row>> {
        let hashes = |columns: &[usize]| row_hashes(columns.iter().map(|at| batch.column(*at)), batch.num_rows(), 0);
        let (keys, rests) = (hashes(&self.key)?, hashes(&self.rest.iter().flatten().copied().collect::<Vec<_>>())?);
        let columns = self.rest.iter().map(|column| hashes(column.as_slice())).collect::<Result<Vec<_>>>()?;
        let row = |(row, rank): (usize, i128)| {
            let cells = columns.iter().map(|hashes| hashes[row] as u32).collect();
            Row { rank, key: keys[row], rest: rests[row], is_gone: false, cells }
        };
        Ok(ranks.enumerate().map(row).collect())
    }
}

/// What may have become of a delivered row without making it a new one.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// Its columns beside the key may have been updated.
    pub in_rest: bool,
    /// Its key shows it to be the same row when its check value has fallen to this or less, or has been cleared. A
    /// value that has grown, also from NULL, is delivered.
    pub lowered_to: Option<i128>,
    /// Whether its check value and key name it, unless they repeat.
    pub has_names: bool,
    /// Below this id, a row is late only if its id has more rows than were delivered.
    pub counted_below: Option<i128>,
    /// Whether a column that nothing tells of may differ from run to run.
    pub may_vary: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Old,
    New,
    /// It depends on the rows that are yet to be read.
    Unsure,
}

/// The delivered rows that this run has not met yet.
#[derive(Default)]
pub struct Unmet {
    changes: Changes,
    rows: Arc<Vec<Row>>,
    /// Each one's key, rest, rank and place in `rows`.
    left: BTreeSet<(u64, u64, i128, usize)>,
    /// For each rank and key, how many rows are unmet that may have been updated.
    groups: HashMap<(i128, u64), usize>,
    /// Where a column may vary: the ranks of the rows, and one of those at which an unknown row was read.
    ranks: HashSet<i128>,
    contested: Option<i128>,
}

impl Unmet {
    pub fn new(rows: Arc<Vec<Row>>, mut changes: Changes) -> Self {
        let mut groups = HashMap::new();
        for row in rows.iter().filter(|row| changes.in_rest && !row.is_gone) {
            *groups.entry((row.rank, row.key)).or_default() += 1;
        }
        changes.has_names &= groups.iter().all(|(name, count)| *count == 1 || *name == (NULL, empty_hash()));
        let ranks = rows.iter().filter(|_| changes.may_vary).map(|row| row.rank).collect();
        let left = rows.iter().enumerate().map(|(place, row)| (row.key, row.rest, row.rank, place)).collect();
        Self { changes, rows, left, groups, ranks, contested: None }
    }

    fn meet(&mut self, place: usize) {
        let row = &self.rows[place];
        self.left.remove(&(row.key, row.rest, row.rank, place));
        if let Some(unmet) = self.groups.get_mut(&(row.rank, row.key)).filter(|_| !row.is_gone) {
            *unmet -= 1;
        }
    }

    fn is_name(&self, rank: i128, key: u64) -> bool {
        self.changes.has_names && (rank, key) != (NULL, empty_hash())
    }

    fn is_counted(&self, rank: i128) -> bool {
        rank != NULL && Some(rank) < self.changes.counted_below
    }

    /// The places of the unmet rows that have this one's hashes, and a rank between these.
    fn like(&self, row: &Row, [least, greatest]: [i128; 2]) -> impl Iterator<Item = usize> {
        self.left.range((row.key, row.rest, least, 0)..=(row.key, row.rest, greatest, usize::MAX)).map(|own| own.3)
    }

    /// An unmet row that differs from this one only by a greater check value.
    fn before_move(&self, row: &Row) -> Option<usize> {
        (Some(row.rank) <= self.changes.lowered_to).then(|| self.like(row, [row.rank, i128::MAX]).next())?
    }

    pub fn judge(&mut self, row: &Row) -> Verdict {
        let same = self.like(row, [row.rank; 2]).next();
        if let Some(place) = same {
            self.meet(place);
            return Verdict::Old;
        }
        self.contested = self.contested.or(self.ranks.get(&row.rank).copied());
        let may_be_updated = self.groups.get(&(row.rank, row.key)).is_some_and(|unmet| *unmet > 0);
        if may_be_updated || self.before_move(row).is_some() { Verdict::Unsure } else { Verdict::New }
    }

    /// Once all rows are read: which of the unsure ones are new. Fails with a rank at which that cannot be told.
    /// `valued` counts the surely new rows that have a check value.
    pub fn settle(&mut self, unsure: &[Row], valued: usize) -> Result<Vec<bool>, i128> {
        // If even one row is as it was, no column differs from run to run.
        if let Some(rank) = self.contested.filter(|_| self.left.len() == self.rows.len()) {
            return Err(rank);
        }
        let mut is_new = vec![true; unsure.len()];
        let mut groups = BTreeMap::<_, Sides>::new();
        for (index, row) in unsure.iter().enumerate() {
            match self.before_move(row) {
                Some(place) => {
                    self.meet(place);
                    is_new[index] = false;
                }
                None => groups.entry((row.rank, row.key)).or_default().read.push(index),
            }
        }
        for (key, _, rank, place) in self.left.iter().filter(|own| self.changes.in_rest && !self.rows[own.3].is_gone) {
            groups.get_mut(&(*rank, *key)).into_iter().for_each(|group| group.unmet.push(*place));
        }
        for ((rank, key), Sides { unmet, read }) in groups.into_iter().filter(|(_, group)| !group.unmet.is_empty()) {
            // Rows that had NULL are missed because they have got a value, and so leave nothing to explain.
            let have_values_now = (rank, key) == (NULL, empty_hash()) && unmet.len() <= valued;
            if read.len() <= unmet.len() && (self.is_name(rank, key) || self.is_counted(rank)) {
                unmet.into_iter().take(read.len()).for_each(|place| self.meet(place));
                read.into_iter().for_each(|index| is_new[index] = false);
            } else if !have_values_now && (key != empty_hash() || self.resemble(&unmet, &read, unsure)) {
                return Err(rank);
            }
        }
        Ok(is_new)
    }

    /// Whether one of the `read` rows may be an update of an `unmet` one, which keeps at least one of several columns.
    fn resemble(&self, unmet: &[usize], read: &[usize], unsure: &[Row]) -> bool {
        let cells: HashSet<_> = unmet.iter().flat_map(|place| self.rows[*place].cells.iter().enumerate()).collect();
        self.rows[unmet[0]].cells.len() < 2
            || read.iter().flat_map(|index| unsure[*index].cells.iter().enumerate()).any(|cell| cells.contains(&cell))
    }

    /// The rows that were not read again, and that would be no new ones if they came back. Most of those with NULL
    /// have got a value, and would stay in the mark for good.
    pub fn missed(&self) -> impl Iterator<Item = Row> {
        let is_known = |row: &&Row| row.key != empty_hash() || self.changes.has_names || self.is_counted(row.rank);
        let rows = self.left.iter().map(|(.., place)| &self.rows[*place]).filter(|row| row.rank != NULL);
        rows.filter(is_known).map(|row| Row { is_gone: true, ..row.clone() })
    }
}

/// Places among the delivered rows, and among the unsure ones.
#[derive(Default)]
struct Sides {
    unmet: Vec<usize>,
    read: Vec<usize>,
}
