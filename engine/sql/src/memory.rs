//! Dividing the memory limit. In DataFusion's own pools, sorts fill the limit and then fail for want of room to spill.

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryPool, MemoryReservation};

/// A sort's merge needs a few batches at once, however small its share.
const LEAST_FOR_A_MERGE: usize = 16 << 20;

/// The operators that can spill share one half of the limit evenly, and the others take from the second half.
#[derive(Debug, Default)]
pub struct SplitMemoryPool {
    half: usize,
    spillers: AtomicUsize,
    in_shares: AtomicUsize,
    unshared: AtomicUsize,
}

impl SplitMemoryPool {
    pub fn of(limit: usize) -> Self {
        Self { half: limit / 2, ..Self::default() }
    }

    fn counter(&self, consumer: &MemoryConsumer) -> &AtomicUsize {
        if consumer.can_spill() || is_merge(consumer) { &self.in_shares } else { &self.unshared }
    }
}

/// Whether the consumer is a sort's merge, which takes over the sort's share as it is handed the rows.
fn is_merge(consumer: &MemoryConsumer) -> bool {
    consumer.name().starts_with("ExternalSorterMerge")
}

impl fmt::Display for SplitMemoryPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for SplitMemoryPool {
    fn name(&self) -> &str {
        "split"
    }

    fn register(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_add(consumer.can_spill().into(), Relaxed);
    }

    fn unregister(&self, consumer: &MemoryConsumer) {
        self.spillers.fetch_sub(consumer.can_spill().into(), Relaxed);
    }

    fn grow(&self, reservation: &MemoryReservation, additional: usize) {
        self.counter(reservation.consumer()).fetch_add(additional, Relaxed);
    }

    fn shrink(&self, reservation: &MemoryReservation, shrink: usize) {
        self.counter(reservation.consumer()).fetch_sub(shrink, Relaxed);
    }

    fn try_grow(&self, reservation: &MemoryReservation, additional: usize) -> Result<()> {
        let (consumer, wanted) = (reservation.consumer(), reservation.size() + additional);
        let share = self.half / self.spillers.load(Relaxed).max(2);
        let fits = if is_merge(consumer) {
            wanted <= (2 * share).max(LEAST_FOR_A_MERGE)
        } else if consumer.can_spill() {
            // With nothing held there is nothing to spill.
            wanted <= if reservation.size() == 0 { self.half } else { share }
        } else {
            self.unshared.load(Relaxed) + additional <= self.half
        };
        if !fits {
            return resources_err!("{} wants {wanted} bytes", consumer.name());
        }
        self.grow(reservation, additional);
        Ok(())
    }

    fn reserved(&self) -> usize {
        self.in_shares.load(Relaxed) + self.unshared.load(Relaxed)
    }
}
