//! DataFusion's spill files, with no names, so that even a process that is killed leaves none behind.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::Stream;
use ladle_core::lock;
use ladle_core::spill::spill_failure;
use rustix::fs::{FallocateFlags, fallocate};

use crate::errors::carry;

/// All of a query's spills lie in one file, since a sort may make more of them than a process may have open.
#[derive(Default)]
pub struct SpillFactory(Arc<SharedFile>);

#[derive(Default)]
struct SharedFile {
    file: OnceLock<io::Result<File>>,
    length: AtomicU64,
}

impl SharedFile {
    fn file(&self) -> io::Result<&File> {
        self.file.get_or_init(tempfile::tempfile).as_ref().map_err(|cause| io::Error::other(cause.to_string()))
    }
}

impl TempFileFactory for SpillFactory {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(SpillHandle(Arc::new(Extents { shared: self.0.clone(), extents: Mutex::default() }))))
    }
}

/// Where one spill's bytes lie in the shared file, as offsets and lengths.
struct Extents {
    shared: Arc<SharedFile>,
    extents: Mutex<Vec<(u64, usize)>>,
}

impl Drop for Extents {
    /// Gives the space back. Where the file system cannot, that happens when the query ends.
    fn drop(&mut self) {
        let Some(Ok(file)) = self.shared.file.get() else { return };
        for &(offset, length) in lock(&self.extents).iter() {
            let _ = fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, offset, length as u64);
        }
    }
}

/// The most that is read at once, and the least that is written at once.
const EXTENT_BYTES: usize = 128 << 10;

struct SpillHandle(Arc<Extents>);

impl SpillFile for SpillHandle {
    fn size(&self) -> Option<u64> {
        Some(lock(&self.0.extents).iter().map(|(_, length)| *length as u64).sum())
    }

    /// It also gives what is written while it is being read.
    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let spill = self.0.clone();
        let read = move |index: usize| {
            let (offset, length) = *lock(&spill.extents).get(index)?;
            let mut bytes = vec![0; length];
            let outcome = spill.shared.file().and_then(|file| file.read_exact_at(&mut bytes, offset));
            Some(outcome.map(|()| bytes.into()).map_err(|cause| carry(spill_failure(cause))))
        };
        Ok(Box::pin(futures::stream::iter((0..).map_while(read))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(BufferedSpill(io::BufWriter::with_capacity(EXTENT_BYTES, SpillHandle(self.0.clone())))))
    }
}

impl Write for SpillHandle {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let (Extents { shared, extents }, bytes) = (&*self.0, &bytes[..bytes.len().min(EXTENT_BYTES)]);
        let offset = shared.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        // Arrow's writer passes on only an error's text, so it is worded here.
        let written = shared.file().and_then(|file| file.write_all_at(bytes, offset));
        written.map_err(|cause| io::Error::other(spill_failure(cause)))?;
        lock(extents).push((offset, bytes.len()));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct BufferedSpill(io::BufWriter<SpillHandle>);

impl Write for BufferedSpill {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl SpillWriter for BufferedSpill {
    fn finish(&mut self) -> Result<()> {
        Ok(self.flush()?)
    }
}
