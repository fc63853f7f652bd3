//! Holding rows back until a job's minimum has been read, since HBase cannot take back what it has been sent.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use ladle_core::spill::{Block, Spill};
use ladle_core::{Result, describe_row, lock};

/// Batches beyond this many wait on the disk.
const BATCHES_IN_MEMORY: usize = 8;

#[derive(Default)]
pub struct HeldRows {
    /// How many rows are still missing, and those that have come.
    waiting: Mutex<(u64, Vec<Block>)>,
    spill: Spill,
}

impl HeldRows {
    pub fn until(rows: u64) -> Self {
        Self { waiting: Mutex::new((rows, Vec::new())), spill: Spill::default() }
    }

    /// Keeps the batch while rows are still missing. Otherwise it sends the batches that have waited, and then this
    /// one.
    pub fn pass(&self, batch: &RecordBatch, send: &mut dyn FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let mut waiting = lock(&self.waiting);
        let (missing, blocks) = &mut *waiting;
        *missing = missing.saturating_sub(batch.num_rows() as u64);
        if *missing > 0 {
            blocks.push(if blocks.len() < BATCHES_IN_MEMORY {
                Block::Held(batch.clone())
            } else {
                self.spill.put(batch)?
            });
            return Ok(());
        }
        let blocks = std::mem::take(blocks);
        drop(waiting);
        for block in blocks {
            let earlier = self.spill.get(&block)?;
            send(&earlier).map_err(|error| error.locate(|row| describe_row(&earlier, row)))?;
        }
        send(batch)
    }
}
