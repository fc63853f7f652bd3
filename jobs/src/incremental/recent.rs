//! The rows of a run that the next one may read again.

use std::collections::VecDeque;
use std::sync::Mutex;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use ladle_core::{Result, lock};

use super::delivered::{Hashed, NULL, Row};

/// Rows wait to be hashed, since in a growing table later ones soon take their place.
const MOST_WAITING_BYTES: usize = 16 << 20;
/// Of more rows than this, only the first cell has a hash of its own.
const MOST_ROWS_WITH_CELLS: usize = 200_000;

pub struct Recent {
    pub hashed: Hashed,
    /// If there are more rows whose check column is NULL, none of them is kept.
    most_nulls: usize,
    kept: Mutex<Kept>,
}

#[derive(Default)]
struct Kept {
    waiting: VecDeque<Waiting>,
    rows: Vec<Row>,
    rows_when_pruned: usize,
    nulls: usize,
}

struct Waiting {
    batch: RecordBatch,
    bytes: usize,
    /// `None` for the rows that do not count.
    ranks: Vec<Option<i128>>,
    /// The greatest start from which one of them is read again.
    reach: i128,
}

pub fn is_read_from(rank: i128, from: i128) -> bool {
    rank >= from || rank == NULL
}

impl Recent {
    pub fn new(hashed: Hashed, most_nulls: usize) -> Self {
        Self { hashed, most_nulls, kept: Mutex::default() }
    }

    /// The next run starts at `from`, or later.
    pub fn add(&self, batch: &RecordBatch, mut ranks: Vec<Option<i128>>, from: i128) -> Result<()> {
        let nulls = ranks.iter().filter(|rank| **rank == Some(NULL)).count();
        let greatest = ranks.iter().flatten().copied().max().unwrap_or(NULL);
        let mut kept = lock(&self.kept);
        kept.nulls += nulls;
        let keeps_nulls = nulls > 0 && kept.nulls <= self.most_nulls;
        if nulls > 0 && !keeps_nulls {
            ranks.iter_mut().for_each(|rank| *rank = rank.filter(|rank| *rank != NULL));
        }
        let (reach, bytes) = (if keeps_nulls { i128::MAX } else { greatest }, batch.get_array_memory_size());
        kept.waiting.push_back(Waiting { batch: batch.clone(), bytes, ranks, reach });
        kept.waiting.retain(|waiting| waiting.reach >= from);
        let is_full = kept.waiting.iter().map(|waiting| waiting.bytes).sum::<usize>() > MOST_WAITING_BYTES;
        let Some(oldest) = is_full.then(|| kept.waiting.pop_front()).flatten() else { return Ok(()) };
        drop(kept);
        let rows = self.hash(&oldest, from)?;
        let mut kept = lock(&self.kept);
        kept.rows.extend(rows);
        if kept.rows.len() > 2 * kept.rows_when_pruned + 4096 {
            kept.rows.retain(|row| is_read_from(row.rank, from));
            kept.rows_when_pruned = kept.rows.len();
        }
        Ok(())
    }

    fn hash(&self, waiting: &Waiting, from: i128) -> Result<Vec<Row>> {
        let ranks = || waiting.ranks.iter().map(|rank| rank.filter(|rank| is_read_from(*rank, from)));
        let is_kept: BooleanArray = ranks().map(|rank| rank.is_some()).collect();
        self.hashed.rows(&filter_record_batch(&waiting.batch, &is_kept)?, ranks().flatten())
    }

    /// Those and the `missed` rows that are read again from here, in order, and whether the NULLs are among them.
    pub fn finish(&self, missed: Vec<Row>, from: i128) -> Result<(Vec<Row>, bool)> {
        let Kept { waiting, mut rows, nulls, .. } = std::mem::take(&mut *lock(&self.kept));
        for waiting in &waiting {
            rows.extend(self.hash(waiting, from)?);
        }
        rows.extend(missed);
        let has_nulls = nulls <= self.most_nulls;
        rows.retain(|row| if row.rank == NULL { has_nulls } else { row.rank >= from });
        let width = self.hashed.rest.len().min(if rows.len() > MOST_ROWS_WITH_CELLS { 1 } else { usize::MAX });
        for row in rows.iter_mut().filter(|row| row.cells.len() != width) {
            row.cells = row.cells.iter().copied().chain(std::iter::repeat(0)).take(width).collect();
        }
        rows.sort_unstable();
        Ok((rows, has_nulls))
    }
}
