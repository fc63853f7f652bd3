//! The local file system.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use ladle_core::io::{Input, Output};
use rustix::fs::{CWD, RenameFlags};
use rustix::io::Errno;

use super::disk_output::DiskOutput;
use crate::contract::{Entry, Storage};

pub struct Local;

fn entry(path: &Path) -> io::Result<Entry> {
    // A dangling link is still an entry, which a replacement has to remove.
    let metadata = fs::metadata(path).or_else(|_| fs::symlink_metadata(path))?;
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (is_directory, modified) = (metadata.is_dir(), metadata.modified()?);
    let is_stream = !is_directory && !metadata.is_file() && !metadata.is_symlink();
    Ok(Entry { name, is_directory, length: metadata.len(), modified, tag: None, is_stream })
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
        Ok(Box::new(DiskOutput::new(File::create_new(path)?)))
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

    /// The kernel drops the lock with the process. A file system without locks is left to the commit's own checks.
    fn exclude_others(&self, directory: &str) -> io::Result<Option<Box<dyn std::any::Any>>> {
        Ok(File::open(directory).ok().filter(|directory| directory.lock().is_ok()).map(|held| Box::new(held) as _))
    }

    fn is_shared(&self, directory: &str) -> bool {
        fs::metadata(directory).is_ok_and(|metadata| metadata.mode() & 0o022 != 0)
    }

    fn share_like(&self, directory: &str, model: &str) -> io::Result<()> {
        let model = fs::metadata(model)?;
        let regrouped = std::os::unix::fs::chown(directory, None, Some(model.gid()));
        // The group's rights must not go to another group, unless everybody has them.
        if model.mode() & 0o002 == 0 {
            regrouped?;
        }
        fs::set_permissions(directory, model.permissions())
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
