//! Running a job: a worker per part, every worker joined, then one commit.

use std::sync::Mutex;
use std::thread;

use crate::fan_out::fan_out;
use crate::workers::Workers;
use crate::{Job, Result, Sink, Source, lock};

/// Moves every row of `source` into at most `parts` parts of `sink`, and commits. On an error nothing is committed.
pub fn run(source: Box<dyn Source>, sink: Box<dyn Sink + '_>, parts: usize, job: &Job) -> Result<()> {
    let mut partitions = source.open(parts, job)?;
    let workers = Workers { sink: sink.as_ref(), job, failure: Mutex::new(None) };
    thread::scope(|scope| {
        let workers = &workers;
        if partitions.len() == 1 && parts > 1 {
            let only = partitions.remove(0);
            return workers.attempt(|| fan_out(only, parts, workers, scope));
        }
        for (part, partition) in partitions.into_iter().enumerate() {
            scope.spawn(move || workers.write_part(part, |emit| partition.read(emit)));
        }
    });
    if let Some(error) = lock(&workers.failure).take() {
        return Err(error);
    }
    conclude(sink, job)
}

/// Commits a sink that has all its rows.
pub fn conclude(mut sink: Box<dyn Sink + '_>, job: &Job) -> Result<()> {
    sink.prepare()?;
    job.begin_commit()?;
    sink.commit()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;
    use std::sync::Arc;

    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use arrow_array::{Int64Array, RecordBatch};
    use arrow_schema::SchemaRef;

    use super::*;
    use crate::{Emit, Error, PartWriter, Partition};

    fn batch(ids: impl IntoIterator<Item = i64>) -> RecordBatch {
        RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(ids)) as _)]).unwrap()
    }

    /// Counts up in batches, as one partition, and then ends with `end`.
    struct Counter {
        rows: i64,
        step: usize,
        end: fn() -> Result<()>,
    }

    impl Source for Counter {
        fn schema(&self) -> SchemaRef {
            batch([]).schema()
        }
        fn estimated_rows(&self) -> Option<u64> {
            None
        }
        fn explain(&mut self, _: usize) -> Result<Vec<String>> {
            Ok(Vec::new())
        }
        fn open(self: Box<Self>, _: usize, _: &Job) -> Result<Vec<Box<dyn Partition>>> {
            Ok(vec![self])
        }
    }

    impl Partition for Counter {
        fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
            for start in (0..self.rows).step_by(self.step) {
                emit(batch(start..self.rows.min(start + self.step as i64)))?;
            }
            (self.end)()
        }
    }

    #[derive(Default)]
    struct Memory {
        parts: Mutex<BTreeMap<usize, Vec<i64>>>,
        refuses: Option<i64>,
        committed: Mutex<bool>,
    }

    impl Sink for &Memory {
        fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>> {
            lock(&self.parts).insert(part, Vec::new());
            Ok(Box::new((*self, part)))
        }
        fn commit(self: Box<Self>) -> Result<()> {
            *lock(&self.committed) = true;
            Ok(())
        }
    }

    impl PartWriter for (&Memory, usize) {
        fn write(&mut self, batch: &RecordBatch) -> Result<()> {
            let ids = batch.column(0).as_primitive::<Int64Type>().values();
            if let Some(row) = ids.iter().position(|&id| Some(id) == self.0.refuses) {
                return Err(Error::data("refused").at_row(row));
            }
            lock(&self.0.parts).entry(self.1).or_default().extend(ids);
            Ok(())
        }
        fn finish(self: Box<Self>) -> Result<()> {
            Ok(())
        }
    }

    fn count(sink: &Memory, rows: i64, step: usize, end: fn() -> Result<()>) -> Result<Vec<Vec<i64>>> {
        run(Box::new(Counter { rows, step, end }), Box::new(sink), 4, &Job::default())?;
        Ok(lock(&sink.parts).values().cloned().collect())
    }

    #[test]
    fn a_small_stream_is_cut_evenly_and_in_order() {
        for rows in 0..40 {
            let parts = count(&Memory::default(), rows, 3, || Ok(())).unwrap();
            assert_eq!(parts.len() as i64, rows.clamp(1, 4));
            assert_eq!(parts.concat(), (0..rows).collect::<Vec<_>>());
            assert!(parts.iter().all(|part| part.len().abs_diff(parts[0].len()) <= 1));
        }
    }

    #[test]
    fn a_large_stream_reaches_the_parts_exactly_once() {
        let parts = count(&Memory::default(), 3_000_000, 100_000, || Ok(())).unwrap();
        assert_eq!(parts.len(), 4);
        let mut ids = parts.concat();
        ids.sort();
        assert!(ids.into_iter().eq(0..3_000_000));
    }

    #[test]
    fn a_source_that_fails_or_panics_commits_nothing() {
        for end in [(|| Err(Error::data("cut short"))) as fn() -> _, || panic!("cut short")] {
            let sink = Memory::default();
            assert!(count(&sink, 3_000_000, 100_000, end).is_err());
            assert!(!*lock(&sink.committed));
        }
    }

    #[test]
    fn a_refused_value_is_reported_with_its_row() {
        let sink = Memory { refuses: Some(2_500_000), ..Memory::default() };
        let error = count(&sink, 9_000_000, 100_000, || Ok(())).unwrap_err();
        assert_eq!(error.to_string(), "in the row with id = 2500000: refused");
        assert!(!*lock(&sink.committed));
    }
}
