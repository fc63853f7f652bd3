//! The local file system.

use std::fs::{self, File};
use std::io::{self, Write};
use std::num::NonZeroU64;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use rustix::fs::{Advice, CWD, RenameFlags};
use rustix::io::Errno;

use super::{Entry, Storage};
use crate::formats::{Input, Output};

/// Writing to the disk starts this often, so that little is left to wait for when the file closes.
const WRITE_BACK_BYTES: u64 = 8 << 20;

pub struct Local;

fn entry(path: &Path) -> io::Result<Entry> {
    // A dangling link is still an entry, which a replacement has to remove.
    let metadata = fs::metadata(path).or_else(|_| fs::symlink_metadata(path))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    Ok(Entry { name, is_directory: metadata.is_dir(), length: metadata.len(), modified: metadata.modified()? })
}

impl Storage for Local {
    fn status(&self, path: &str) -> io::Result<Entry> {
        entry(Path::new(path))
    }

    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        let entries = fs::read_dir(path)?.map(|child| entry(&child?.path()));
        entries.filter(|entry| !matches!(entry, Err(cause) if cause.kind() == io::ErrorKind::NotFound)).collect()
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>> {
        let file = File::open(path)?;
        Ok(Arc::new(LocalInput { length: file.metadata()?.len(), file }))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Output>> {
        Ok(Box::new(LocalOutput { file: File::create_new(path)?, written: 0, written_back: 0 }))
    }

    fn make_directory(&self, path: &str, with_parents: bool) -> io::Result<()> {
        match fs::DirBuilder::new().recursive(with_parents).create(path) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists && Path::new(path).is_dir() => Ok(()),
            outcome => outcome,
        }
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        match rustix::fs::renameat_with(CWD, from, CWD, to, RenameFlags::NOREPLACE) {
            // NFS and some FUSE file systems lack the flag.
            Err(Errno::INVAL | Errno::NOSYS) if Path::new(to).exists() => Err(io::ErrorKind::AlreadyExists.into()),
            Err(Errno::INVAL | Errno::NOSYS) => fs::rename(from, to),
            outcome => Ok(outcome?),
        }
    }

    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()> {
        if with_contents { fs::remove_dir_all(path) } else { fs::remove_dir(path) }
    }

    fn sync_directory(&self, path: &str) -> io::Result<()> {
        File::open(path)?.sync_all()
    }
}

struct LocalInput {
    file: File,
    length: u64,
}

impl Input for LocalInput {
    fn length(&self) -> u64 {
        self.length
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        let mut bytes = vec![0; length];
        self.file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes.into())
    }
}

struct LocalOutput {
    file: File,
    written: u64,
    written_back: u64,
}

impl Write for LocalOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.file.write(bytes)?;
        self.written += length as u64;
        if self.written - self.written_back >= WRITE_BACK_BYTES {
            // Only a hint. The range reaches back, so that pages written out since the last one leave the cache.
            let start = self.written_back.saturating_sub(4 * WRITE_BACK_BYTES);
            let _ = rustix::fs::fadvise(&self.file, start, NonZeroU64::new(self.written - start), Advice::DontNeed);
            self.written_back = self.written;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for LocalOutput {
    fn close(self: Box<Self>) -> io::Result<()> {
        if self.written > 0 { self.file.sync_data() } else { Ok(()) }
    }
}
