//! Collects the hashes of the rows that the next run will read again, so that it can recognize them.

use std::collections::VecDeque;
use std::sync::Mutex;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_select::filter::filter_record_batch;
use ladle_core::{Result, lock};

use super::delivered::{Hashed, NULL, Row};

/// Hashing is put off until this many bytes wait, since later rows often move the next run's start past earlier ones.
const MOST_WAITING_BYTES: usize = 16 << 20;
/// With more rows than this, only the first column keeps a hash of its own, to limit the size of the mark.
const MOST_ROWS_WITH_CELLS: usize = 200_000;

pub struct Recent {
    pub hashed: Hashed,
    /// If more rows than this have a NULL check column, none of them is remembered.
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
    /// The rank of each row, or `None` for a row that is not to be remembered.
    ranks: Vec<Option<i128>>,
    /// The batch can be dropped once the next run's start is above this rank, since none of its rows will be read
    /// again.
    reach: i128,
}

pub fn is_read_from(rank: i128, from: i128) -> bool {
    rank >= from || rank == NULL
}

impl Recent {
    pub fn new(hashed: Hashed, most_nulls: usize) -> Self {
        Self { hashed, most_nulls, kept: Mutex::default() }
    }

    /// Adds a batch. The next run will start at `from` or later, so rows below that rank can be forgotten.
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

    /// Returns, sorted, the collected and `missed` rows that a run starting at `from` will read again. The boolean says
    /// whether the rows with a NULL check column are included.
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
