//! Fans a source that can only be read as one stream out to several parts, so that encoding is still parallel.

use std::collections::VecDeque;
use std::thread::Scope;

use arrow_array::RecordBatch;
use crossbeam_channel::{Receiver, bounded};

use crate::workers::Workers;
use crate::{Error, Partition, Result};

/// A stream that ends within this many bytes is cut evenly, and keeps its order across the parts.
const LOOK_AHEAD_BYTES: usize = 16 << 20;

pub(crate) fn fan_out<'scope>(
    partition: Box<dyn Partition>,
    parts: usize,
    workers: &'scope Workers<'_>,
    scope: &'scope Scope<'scope, '_>,
) -> Result<()> {
    // With no queue between them, the reader and each worker hold one batch at most, however large its rows.
    let (sender, receiver) = bounded(0);
    let mut fan_out = FanOut { workers, scope, parts, started: 0, receiver: Some(receiver) };
    let (mut ahead, mut ahead_bytes) = (VecDeque::new(), 0);
    let outcome = partition.read(&mut |batch| {
        workers.job.check()?;
        if fan_out.started == parts {
            return sender.send(batch).map_err(|_| Error::internal("no worker is left"));
        }
        ahead_bytes += batch.get_array_memory_size();
        ahead.push_back(batch);
        if ahead_bytes > LOOK_AHEAD_BYTES {
            fan_out.distribute(&mut ahead);
        }
        Ok(())
    });
    if outcome.is_ok() {
        fan_out.distribute(&mut ahead);
        if fan_out.started == 0 {
            fan_out.start(Vec::new());
        }
    }
    outcome
}

/// Starts each worker with rows in hand, so that no part stays empty.
struct FanOut<'scope, 'env, 'workers> {
    workers: &'scope Workers<'workers>,
    scope: &'scope Scope<'scope, 'env>,
    parts: usize,
    started: usize,
    /// The last worker takes this, so that sending fails rather than hangs once all workers have failed.
    receiver: Option<Receiver<RecordBatch>>,
}

impl FanOut<'_, '_, '_> {
    fn distribute(&mut self, batches: &mut VecDeque<RecordBatch>) {
        let mut rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        while rows > 0 {
            let share = rows.div_ceil(self.parts - self.started);
            self.start(take_rows(batches, share));
            rows -= share;
        }
    }

    fn start(&mut self, first: Vec<RecordBatch>) {
        let (workers, part) = (self.workers, self.started);
        self.started += 1;
        let more = if self.started == self.parts { self.receiver.take() } else { self.receiver.clone() };
        let mut batches = first.into_iter().chain(more.into_iter().flatten());
        self.scope.spawn(move || workers.write_part(part, |emit| batches.try_for_each(emit)));
    }
}

fn take_rows(batches: &mut VecDeque<RecordBatch>, mut rows: usize) -> Vec<RecordBatch> {
    let mut taken = Vec::new();
    while rows > 0
        && let Some(batch) = batches.pop_front()
    {
        let length = rows.min(batch.num_rows());
        if length < batch.num_rows() {
            batches.push_front(batch.slice(length, batch.num_rows() - length));
        }
        taken.push(batch.slice(0, length));
        rows -= length;
    }
    taken
}
