//! Separates new rows from delivered rows that are read again.
//!
//! A row is identified by its check value and its key. If there is no key, its other columns are used instead. Those
//! may have been updated, so a row that matches no delivered row is new only if it cannot be an update of a delivered
//! row with the same check value.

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
    /// `key` is the hash of the key columns, and `rest` is the hash of the other compared columns.
    pub key: u64,
    pub rest: u64,
    /// Whether a later run did not find the row. It is recognized if it returns, but no other row counts as its update.
    pub is_gone: bool,
    /// A short hash of each column in `rest`, to detect partial updates. A large mark keeps only the first column's.
    pub cells: Box<[u32]>,
}

/// The hash of an empty list of columns, which is the key hash of every row that has no key.
pub fn empty_hash() -> u64 {
    mix(0)
}

/// The indices of the columns that go into a row's two hashes.
#[derive(Clone, Default)]
pub struct Hashed {
    pub key: Vec<usize>,
    /// An entry is `None` if the source no longer has that column, or if it now differs from run to run.
    pub rest: Vec<Option<usize>>,
}

impl Hashed {
    /// Hashes each row of the batch. `ranks` gives one rank per row.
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

/// The ways in which a delivered row may have changed and still count as the same row.
#[derive(Clone, Copy, Default)]
pub struct Changes {
    /// Whether its non-key columns may have been updated.
    pub in_rest: bool,
    /// A row with the same hashes is the same row if its check value has dropped to this rank or below, or to NULL. A
    /// row whose check value has grown, even from NULL, is delivered again.
    pub lowered_to: Option<i128>,
    /// Whether the check value and the key together identify a row. It is turned off if delivered rows share such a
    /// pair.
    pub has_names: bool,
    /// Below this id, a row is new only if its id now has more rows than were delivered.
    pub counted_below: Option<i128>,
    /// Whether some column may differ on every run without our knowing which one.
    pub may_vary: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    Old,
    New,
    /// The row may be an update of a delivered one. That can be decided only once all rows have been read.
    Unsure,
}

/// The delivered rows that no row read in this run has matched yet.
#[derive(Default)]
pub struct Unmet {
    changes: Changes,
    rows: Arc<Vec<Row>>,
    /// For each unmatched row: its key hash, its other hash, its rank, and its index in `rows`.
    left: BTreeSet<(u64, u64, i128, usize)>,
    /// For each rank and key, the number of unmatched rows that may have been updated.
    groups: HashMap<(i128, u64), usize>,
    /// These are used only if a column may vary. `ranks` has the ranks of the delivered rows, and `contested` is the
    /// first of them at which a row was read that matched none.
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

    /// The indices of the unmatched rows that have the same hashes as `row` and a rank in this inclusive range.
    fn like(&self, row: &Row, [least, greatest]: [i128; 2]) -> impl Iterator<Item = usize> {
        self.left.range((row.key, row.rest, least, 0)..=(row.key, row.rest, greatest, usize::MAX)).map(|own| own.3)
    }

    /// Finds the unmatched row that `row` was before its check value was lowered, if there is one.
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

    /// Decides, once all rows are read, which of the unsure rows are new. If that cannot be decided, the error is the
    /// rank in question. `valued` is the number of certainly new rows whose check value is not NULL.
    pub fn settle(&mut self, unsure: &[Row], valued: usize) -> Result<Vec<bool>, i128> {
        // If no delivered row matched at all, a column may differ on every run. A single match would rule that out.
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
            // Keyless rows that had NULL may be missing just because they have a check value now, and came as new rows.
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

    /// Whether a `read` row may be an update of an `unmet` row. An update is assumed to leave at least one column
    /// unchanged. With fewer than two column hashes there is no evidence, so the answer is yes.
    fn resemble(&self, unmet: &[usize], read: &[usize], unsure: &[Row]) -> bool {
        let cells: HashSet<_> = unmet.iter().flat_map(|place| self.rows[*place].cells.iter().enumerate()).collect();
        self.rows[unmet[0]].cells.len() < 2
            || read.iter().flat_map(|index| unsure[*index].cells.iter().enumerate()).any(|cell| cells.contains(&cell))
    }

    /// The delivered rows that this run did not find, and that must be recognized if they return. Rows whose check
    /// value was NULL are left out: most have a value by now, and they would stay in the mark forever.
    pub fn missed(&self) -> impl Iterator<Item = Row> {
        let is_known = |row: &&Row| row.key != empty_hash() || self.changes.has_names || self.is_counted(row.rank);
        let rows = self.left.iter().map(|(.., place)| &self.rows[*place]).filter(|row| row.rank != NULL);
        rows.filter(is_known).map(|row| Row { is_gone: true, ..row.clone() })
    }
}

/// The rows of one rank and key: indices of unmatched delivered rows, and of unsure rows that this run has read.
#[derive(Default)]
struct Sides {
    unmet: Vec<usize>,
    read: Vec<usize>,
}
