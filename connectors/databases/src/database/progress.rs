//! How far a chunk has been delivered, so that reading it again emits no row twice.

use std::hash::Hasher;
use std::ops::Range;

use arrow_array::RecordBatch;
use ladle_core::{Error, ErrorKind, Result};
use twox_hash::XxHash64;

#[derive(Default)]
pub struct ChunkProgress {
    /// How many of the chunk's first rows have been emitted, by this reading or an earlier one.
    delivered: usize,
    /// How many rows this reading has received.
    received: usize,
    /// The checksum of the delivered rows. Only [`ChunkProgress::verify`] keeps it.
    delivered_checksum: u64,
    received_checksum: XxHash64,
    has_diverged: bool,
}

impl ChunkProgress {
    /// The rows of the next batch that no earlier reading has delivered. The caller must emit them.
    pub fn new_rows(&mut self, batch: RecordBatch) -> Option<RecordBatch> {
        let (rows, repeated) = (batch.num_rows(), self.repeated(batch.num_rows()));
        self.received += rows;
        self.delivered = self.delivered.max(self.received);
        (repeated < rows).then(|| if repeated > 0 { batch.slice(repeated, rows - repeated) } else { batch })
    }

    /// For a server that promises no order: fails unless the rows to be skipped are the very ones that were delivered.
    ///
    /// Call it for every batch, before [`ChunkProgress::new_rows`]. `bytes_of` gives a range of the batch's `rows` as the
    /// server sent them.
    pub fn verify<'a>(&mut self, rows: usize, bytes_of: impl Fn(Range<usize>) -> &'a [u8]) -> Result<()> {
        let repeated = self.repeated(rows);
        if repeated > 0 {
            self.received_checksum.write(bytes_of(0..repeated));
            let has_caught_up = self.received + repeated == self.delivered;
            if has_caught_up && self.received_checksum.finish() != self.delivered_checksum {
                return Err(self.diverge());
            }
        }
        if repeated < rows {
            self.received_checksum.write(bytes_of(repeated..rows));
            self.delivered_checksum = self.received_checksum.finish();
        }
        Ok(())
    }

    /// Starts a reading from the chunk's first row.
    pub(super) fn rewind(&mut self) {
        (self.received, self.received_checksum) = (0, XxHash64::default());
    }

    /// Ends a reading. It must not have had fewer rows than an earlier one.
    pub(super) fn finish(&mut self) -> Result<()> {
        if self.received < self.delivered { Err(self.diverge()) } else { Ok(()) }
    }

    pub(super) fn has_delivered(&self) -> bool {
        self.delivered > 0
    }

    /// Whether a reading gave other rows than those that were delivered.
    pub(super) fn has_diverged(&self) -> bool {
        self.has_diverged
    }

    /// How many of the next `rows` an earlier reading has delivered.
    fn repeated(&self, rows: usize) -> usize {
        (self.delivered - self.received).min(rows)
    }

    fn diverge(&mut self) -> Error {
        self.has_diverged = true;
        Error::new(
            ErrorKind::Connection,
            "a connection was lost, and the server gave its rows in another order when they were read again, so some \
             would be doubled or missing; run the job again",
        )
    }
}
