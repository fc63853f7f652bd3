//! Finding a row key that two source rows share, in bounded memory.

use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::types::Decimal128Type;
use arrow_array::{Array, ArrayRef, BinaryArray, Decimal128Array, RecordBatch};
use ladle_core::spill::{Block, Spill};
use ladle_core::{Error, Result, Setting, lock, quoted};
use ladle_values::digest::key_hashes;

/// The most hashes that are kept in memory. They fill a hash table of 2^21 slots, which takes 36 MB.
const MOST_HELD: usize = 7 << 18;
const BUCKETS: usize = 256;

fn advice() -> String {
    format!("name columns that tell the rows apart with {}", Setting("mapping.key"))
}

#[derive(Default)]
pub struct DistinctKeys {
    held: Mutex<foldhash::HashSet<u128>>,
    /// The hashes that have been moved to disk, by their first byte.
    buckets: Mutex<Vec<Vec<Block>>>,
    spill: Spill,
}

impl DistinctKeys {
    /// Records the keys that `may_repeat`. It fails at once for a duplicate of a key that is still in memory.
    pub fn note(&self, keys: &BinaryArray, may_repeat: impl Fn(&[u8]) -> bool) -> Result<()> {
        let hashes = key_hashes(&[Arc::new(keys.clone()) as ArrayRef], keys.len())?;
        let mut held = lock(&self.held);
        for (row, hash) in hashes.into_iter().enumerate().filter(|(row, _)| may_repeat(keys.value(*row))) {
            if held.len() == MOST_HELD {
                self.set_aside(&mut held)?;
            }
            if !held.insert(hash) {
                let key = quoted(keys.value(row));
                return Err(Error::data(format!("another row has the row key {key} too; {}", advice())).at_row(row));
            }
        }
        Ok(())
    }

    fn set_aside(&self, held: &mut foldhash::HashSet<u128>) -> Result<()> {
        let mut hashes = vec![Vec::new(); BUCKETS];
        held.drain().for_each(|hash| hashes[(hash >> 120) as usize].push(hash as i128));
        let mut buckets = lock(&self.buckets);
        buckets.resize_with(BUCKETS, Vec::new);
        for (bucket, hashes) in buckets.iter_mut().zip(hashes) {
            bucket.push(
                self.spill.put(&RecordBatch::try_from_iter([("", Arc::new(Decimal128Array::from(hashes)) as _)])?)?,
            );
        }
        Ok(())
    }

    /// Fails if there is a duplicate among the keys that were moved to disk.
    pub fn finish(&self) -> Result<()> {
        if self.spill.is_used() {
            self.set_aside(&mut lock(&self.held))?;
        }
        for bucket in lock(&self.buckets).iter() {
            let mut hashes = Vec::new();
            for block in bucket {
                hashes.extend_from_slice(self.spill.get(block)?.column(0).as_primitive::<Decimal128Type>().values());
            }
            hashes.sort_unstable();
            if hashes.windows(2).any(|pair| pair[0] == pair[1]) {
                return Err(Error::data(format!(
                    "some rows share a row key, and were written over each other; {}",
                    advice()
                )));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_twin_of_a_key_that_was_set_aside_is_found_at_the_end() {
        for (last, is_distinct) in [("c", true), ("a", false)] {
            let keys = DistinctKeys::default();
            keys.note(&BinaryArray::from_iter_values(["a", "b"]), |_| true).unwrap();
            keys.set_aside(&mut lock(&keys.held)).unwrap();
            keys.note(&BinaryArray::from_iter_values([last]), |_| true).unwrap();
            assert_eq!(keys.finish().is_ok(), is_distinct);
        }
    }
}
