//! Writing unsorted rows to many partitions, in bounded memory and with few files.
//!
//! Each worker gathers rows, and then sorts them by partition. A partition with a large share goes straight to an open
//! file. The others are set aside as one sorted run, and at the end each gets one file from its pieces of all runs.

use std::collections::HashMap;
use std::sync::Mutex;

use arrow_array::{Array, RecordBatch};
use arrow_select::concat::concat_batches;
use arrow_select::interleave::interleave_record_batch;
use ladle_core::spill::{Block, Spill};
use ladle_core::{Job, Result, describe_row, in_parallel, lock};
use ladle_formats::BATCH_BYTES;

use super::partitions::spell_values;
use super::planned::PlannedFiles;
use super::staged::{StagedFile, StagedFiles};

/// How many bytes of rows all workers together gather before they sort.
const GATHERED_BYTES: usize = 128 << 20;
/// At the end, each thread holds one block of each run.
const BLOCK_BYTES: usize = 256 << 10;
/// How many files a worker keeps open. A partition gets one if it has at least 1 in this many of the gathered rows.
const MOST_OPEN: usize = 4;

/// What a job's partitioned writers share: the partitions that they have seen, and the rows that they set aside.
#[derive(Default)]
pub struct PartitionedOutput {
    partitions: Mutex<Partitions>,
    runs: Mutex<Vec<Run>>,
    spill: Spill,
}

#[derive(Default)]
struct Partitions {
    numbers: HashMap<String, u32>,
    paths: Vec<String>,
}

#[derive(Default)]
struct Run {
    /// Each but the last has `block_rows` rows.
    blocks: Vec<Block>,
    block_rows: usize,
    /// Each partition that has rows here, in order, and where they end.
    ends: Vec<(u32, usize)>,
}

fn write_located(file: &mut StagedFile<'_>, batch: &RecordBatch) -> Result<()> {
    file.write(batch).map_err(|error| error.locate(|row| describe_row(batch, row)))
}

impl PartitionedOutput {
    pub fn writer<'a>(&'a self, plan: &'a PlannedFiles, files: &'a StagedFiles, parts: usize) -> PartitionedWriter<'a> {
        let (known, batches, numbers, open) = Default::default();
        let most_bytes = (GATHERED_BYTES / parts).max(8 << 20);
        PartitionedWriter { output: self, plan, files, most_bytes, known, batches, numbers, bytes: 0, open }
    }

    /// Writes what was set aside.
    pub fn finish(&self, files: &StagedFiles, threads: usize, job: &Job) -> Result<()> {
        let (paths, runs) = (std::mem::take(&mut lock(&self.partitions).paths), std::mem::take(&mut *lock(&self.runs)));
        let numbers: Vec<u32> = (0..paths.len() as u32).collect();
        in_parallel(numbers.chunks(numbers.len().div_ceil(threads * 4).max(1)), threads, |numbers| {
            let mut held = vec![None; runs.len()];
            numbers.iter().try_for_each(|&number| {
                job.check()?;
                self.write_partition(number, &runs, &mut held, files.file(&paths[number as usize], None))
            })
        })
    }

    /// `held` has the last block that was read of each run, where the next partition is likely to begin.
    fn write_partition(
        &self,
        number: u32,
        runs: &[Run],
        held: &mut [Option<(usize, RecordBatch)>],
        mut file: StagedFile<'_>,
    ) -> Result<()> {
        const MOST_HELD: usize = 256;
        let (mut pieces, mut bytes) = (Vec::<RecordBatch>::new(), 0);
        let mut flush = |pieces: &mut Vec<RecordBatch>| match std::mem::take(pieces).as_slice() {
            [] => Ok(()),
            pieces => write_located(&mut file, &concat_batches(pieces[0].schema_ref(), pieces)?),
        };
        for (run_index, (run, held)) in runs.iter().zip(held).enumerate() {
            let Ok(index) = run.ends.binary_search_by_key(&number, |(number, _)| *number) else { continue };
            let (mut row, end) = (index.checked_sub(1).map_or(0, |before| run.ends[before].1), run.ends[index].1);
            while row < end {
                let (place, start) = (row / run.block_rows, row % run.block_rows);
                let block = match held.take() {
                    Some((own, block)) if own == place => block,
                    _ => self.spill.get(&run.blocks[place])?,
                };
                let length = (end - row).min(block.num_rows() - start);
                pieces.push(block.slice(start, length));
                (row, bytes) = (row + length, bytes + length * BLOCK_BYTES / run.block_rows);
                if bytes >= BATCH_BYTES || pieces.len() >= MOST_HELD {
                    bytes = 0;
                    flush(&mut pieces)?;
                }
                *held = (run_index < MOST_HELD).then_some((place, block));
            }
        }
        flush(&mut pieces)?;
        file.finish()
    }
}

/// Sorts one worker's rows into their partitions.
pub struct PartitionedWriter<'a> {
    output: &'a PartitionedOutput,
    plan: &'a PlannedFiles,
    files: &'a StagedFiles,
    most_bytes: usize,
    /// Partitions' numbers by their keys' bytes.
    known: foldhash::HashMap<Vec<u8>, u32>,
    batches: Vec<RecordBatch>,
    /// The partition number of each row of each batch.
    numbers: Vec<Vec<u32>>,
    bytes: usize,
    /// The open files by partition number, with the least recently used first.
    open: Vec<(u32, StagedFile<'a>)>,
}

impl PartitionedWriter<'_> {
    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let plan = self.plan;
        let values = plan.key_columns.iter().map(|column| spell_values(batch, *column, &plan.layout.zone));
        let (values, mut key) = (values.collect::<Result<Vec<_>>>()?, Vec::new());
        let numbers = (0..batch.num_rows()).map(|row| {
            key.clear();
            for values in &values {
                // Neither byte occurs in UTF-8.
                key.extend_from_slice(if values.is_null(row) { &[0xfe] } else { values.value(row) });
                key.push(0xff);
            }
            if let Some(number) = self.known.get(&key) {
                return Ok(*number);
            }
            let (path, mut partitions) = (plan.leaf(&values, row)?, lock(&self.output.partitions));
            let Partitions { numbers, paths } = &mut *partitions;
            let number = *numbers.entry(path).or_insert_with_key(|path| {
                paths.push(path.clone());
                paths.len() as u32 - 1
            });
            self.known.insert(key.clone(), number);
            Ok(number)
        });
        let numbers = numbers.collect::<Result<_>>()?;
        self.numbers.push(numbers);
        let stored = batch.project(&plan.stored_columns)?;
        // Each row also takes 20 bytes for its partition number and its place in the sorted order.
        self.bytes += stored.get_array_memory_size() + batch.num_rows() * 20;
        self.batches.push(stored);
        if self.bytes >= self.most_bytes { self.sort(false) } else { Ok(()) }
    }

    pub fn finish(mut self) -> Result<()> {
        self.sort(true)?;
        self.open.into_iter().try_for_each(|(_, file)| file.finish())
    }

    fn sort(&mut self, is_last: bool) -> Result<()> {
        let (batches, numbers) = (std::mem::take(&mut self.batches), std::mem::take(&mut self.numbers));
        let batches: Vec<&RecordBatch> = batches.iter().collect();
        let mut places = vec![Vec::new(); lock(&self.output.partitions).paths.len()];
        for (batch, numbers) in numbers.iter().enumerate() {
            numbers.iter().enumerate().for_each(|(row, number)| places[*number as usize].push((batch, row)));
        }
        let rows: usize = numbers.iter().map(Vec::len).sum();
        let block_rows = (BLOCK_BYTES * rows / std::mem::take(&mut self.bytes).max(1)).max(1);
        let (mut run, mut rest) = (Run { block_rows, ..Run::default() }, Vec::new());
        for (number, places) in (0..).zip(places).filter(|(_, places)| !places.is_empty()) {
            let open = self.open.iter().position(|(own, _)| *own == number);
            if open.is_none() && (is_last || places.len() * MOST_OPEN < rows) {
                rest.extend(places);
                run.ends.push((number, rest.len()));
                continue;
            }
            let mut file = match open {
                Some(index) => self.open.remove(index).1,
                None => self.files.file(&lock(&self.output.partitions).paths[number as usize], None),
            };
            for places in places.chunks(block_rows * (BATCH_BYTES / BLOCK_BYTES)) {
                write_located(&mut file, &interleave_record_batch(&batches, places)?)?;
            }
            self.open.push((number, file));
            if self.open.len() > MOST_OPEN {
                self.open.remove(0).1.finish()?;
            }
        }
        let (spill, blocks) = (&self.output.spill, rest.chunks(block_rows));
        let blocks = blocks.map(|places| {
            let block = interleave_record_batch(&batches, places)?;
            if is_last && !spill.is_used() { Ok(Block::Held(block)) } else { spill.put(&block) }
        });
        run.blocks = blocks.collect::<Result<_>>()?;
        lock(&self.output.runs).push(run);
        Ok(())
    }
}
