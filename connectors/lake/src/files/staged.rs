//! The files that a job has staged, by directory. They are closed in the background, since a close mostly waits.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use arrow_array::RecordBatch;
use ladle_core::io::Output;
use ladle_core::{Error, Job, PartWriter, Result, lock};
use ladle_storage::{Location, Staging};

use super::layout::Layout;

/// What all of a job's open row groups or stripes may hold together. Larger ones scan faster; this keeps a job's
/// memory near 128 MB.
const ROW_GROUPS_MEMORY: usize = 64 << 20;
const MOST_CLOSING: usize = 64;

type Closing = Arc<Mutex<std::collections::VecDeque<JoinHandle<io::Result<()>>>>>;

/// On S3, a file that is closed late would bring back a staging folder that has been removed.
#[derive(Default)]
struct AwaitedOnDrop(Closing);

impl Drop for AwaitedOnDrop {
    fn drop(&mut self) {
        std::mem::take(&mut *lock(&self.0)).into_iter().for_each(|close| drop(close.join()));
    }
}

pub struct StagedFiles {
    /// This comes first, so that the files are closed before the staging folder is dropped.
    closing: AwaitedOnDrop,
    pub staging: Staging,
    layout: Layout,
    parts: usize,
    /// File numbers below this are reserved for the job's parts.
    first_free_number: usize,
    leaves: Mutex<BTreeMap<String, Leaf>>,
    job: Job,
}

#[derive(Default)]
struct Leaf {
    rows: i64,
    files: usize,
}

impl StagedFiles {
    pub fn new(staging: Staging, layout: Layout, parts: usize, first_free_number: usize, job: &Job) -> Self {
        let (leaves, closing) = Default::default();
        Self { staging, layout, parts, first_free_number, leaves, closing, job: job.clone() }
    }

    /// Notes rows that a directory gains, or loses.
    pub fn count(&self, leaf: &str, rows: i64) {
        lock(&self.leaves).entry(leaf.into()).or_default().rows += rows;
    }

    pub fn leaves(&self) -> BTreeMap<String, i64> {
        lock(&self.leaves).iter().map(|(path, leaf)| (path.clone(), leaf.rows)).collect()
    }

    /// Where a directory's next file goes, or the file of one of the job's parts.
    pub fn place(&self, leaf: &str, part: Option<usize>) -> Result<Location> {
        let directory = self.staging.directory(leaf)?;
        let number = part.unwrap_or_else(|| {
            let mut leaves = lock(&self.leaves);
            let leaf = leaves.entry(leaf.into()).or_default();
            leaf.files += 1;
            self.first_free_number + leaf.files - 1
        });
        Ok(directory.join(&self.layout.file_name(number)))
    }

    /// A file that is created when its first rows are written.
    pub fn file(&self, leaf: &str, part: Option<usize>) -> StagedFile<'_> {
        StagedFile { files: self, leaf: leaf.into(), part, rows: 0, writer: None }
    }

    pub fn await_closing(&self) -> Result<()> {
        let closing = std::mem::take(&mut *lock(&self.closing.0));
        let outcomes: Vec<_> = closing.into_iter().map(await_close).collect();
        outcomes
            .into_iter()
            .collect::<io::Result<()>>()
            .map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))
    }
}

fn await_close(close: JoinHandle<io::Result<()>>) -> io::Result<()> {
    close.join().unwrap_or_else(|_| Err(io::Error::other("a closing thread panicked")))
}

pub struct StagedFile<'a> {
    files: &'a StagedFiles,
    leaf: String,
    part: Option<usize>,
    rows: i64,
    writer: Option<Box<dyn PartWriter>>,
}

impl StagedFile<'_> {
    pub fn create(&mut self) -> Result<&mut Box<dyn PartWriter>> {
        let files = self.files;
        let writer = self.writer.take().map_or_else(
            || {
                let location = files.place(&self.leaf, self.part)?;
                let directory = (!self.leaf.is_empty()).then(|| location.parent());
                let output = BackgroundClose {
                    output: location.create(&files.job)?,
                    directory,
                    closing: files.closing.0.clone(),
                };
                files.layout.writer(Box::new(output), (ROW_GROUPS_MEMORY / files.parts).max(8 << 20), &files.job)
            },
            Ok,
        );
        Ok(self.writer.insert(writer?))
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.rows += batch.num_rows() as i64;
        if batch.num_rows() > 0 { self.create()?.write(batch) } else { Ok(()) }
    }

    pub fn finish(self) -> Result<()> {
        self.writer.map_or(Ok(()), |writer| writer.finish().inspect(|()| self.files.count(&self.leaf, self.rows)))
    }
}

struct BackgroundClose {
    output: Box<dyn Output>,
    /// The commit syncs only the top of the staging folder.
    directory: Option<Location>,
    closing: Closing,
}

impl Write for BackgroundClose {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.output.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl Output for BackgroundClose {
    fn close(self: Box<Self>) -> io::Result<()> {
        let Self { output, directory, closing } = *self;
        let close =
            thread::spawn(move || output.close().and(directory.map_or(Ok(()), |directory| directory.sync_directory())));
        let mut closing = lock(&closing);
        closing.push_back(close);
        let (mut open, done): (Vec<_>, Vec<_>) = closing.drain(..).partition(|close| !close.is_finished());
        let oldest = (open.len() > MOST_CLOSING).then(|| open.remove(0));
        closing.extend(open);
        drop(closing);
        done.into_iter().chain(oldest).try_for_each(await_close)
    }
}
