//! What every store must do. The commit is written against these traits, and knows no store by name.

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

use ladle_core::io::{Input, Output};

use crate::names::is_hidden;

/// A file or a directory, as a listing shows it.
#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub is_directory: bool,
    pub length: u64,
    pub modified: SystemTime,
    /// The object's ETag on S3, which changes whenever its bytes do.
    pub tag: Option<String>,
    /// Whether it is a pipe, a socket or a device. Their length does not tell how much can be read.
    pub is_stream: bool,
}

impl Entry {
    pub fn is_data(&self) -> bool {
        !self.is_directory && self.length > 0 && !is_hidden(&self.name)
    }
}

/// A file system or an object store. Paths are absolute. Errors must have the kinds `NotFound` and `AlreadyExists`
/// where those apply, because the commit depends on them.
pub trait Storage: Send + Sync {
    fn status(&self, path: &str) -> io::Result<Entry>;

    fn list(&self, path: &str) -> io::Result<Vec<Entry>>;

    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>>;

    /// Creates a new file in a directory that must exist.
    fn create(&self, path: &str) -> io::Result<Box<dyn Output>>;

    /// Creates a small file that is soon to be deleted. It returns once others can read it whole, and it is stored.
    fn write_short_lived(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut output = self.create(path)?;
        output.write_all(bytes)?;
        output.close()
    }

    /// Succeeds if the directory is there already.
    fn make_directory(&self, path: &str, with_parents: bool) -> io::Result<()>;

    /// Renames atomically. It never overwrites, and creates no parent directory.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()>;

    /// Makes the changes to a directory's entries survive a power cut.
    fn sync_directory(&self, path: &str) -> io::Result<()>;

    /// Keeps other runs from committing to a directory while the result lives, if the storage can. The commit needs
    /// this only where a path can be looked up first and acted on later, as on a local disk and on S3.
    fn exclude_others(&self, _directory: &str) -> io::Result<Option<Box<dyn Any>>> {
        Ok(None)
    }

    /// Whether others than its owner may write to a directory.
    fn is_shared(&self, _directory: &str) -> bool {
        false
    }

    /// Gives a directory the permissions of another.
    fn share_like(&self, _directory: &str, _model: &str) -> io::Result<()> {
        Ok(())
    }

    /// Makes an empty directory in the user's trash for a directory's old files, if the storage keeps a trash.
    fn place_in_trash(&self, _directory: &str) -> io::Result<Option<String>> {
        Ok(None)
    }

    /// `Some` for a store that has no directories and no atomic rename. Commits copy there.
    fn as_bucket(&self) -> Option<&dyn ObjectStorage> {
        None
    }
}

/// What a commit uses in place of renames, on a store that has only objects.
pub trait ObjectStorage {
    /// The paths and lengths of all objects below a directory.
    fn objects_below(&self, path: &str) -> io::Result<Vec<(String, u64)>>;

    /// Copies objects in any order, and overwrites those that exist.
    fn copy(&self, copies: &[ObjectCopy]) -> io::Result<()>;

    /// Deletes objects in the order given. It is no error if one does not exist.
    fn delete(&self, paths: &[String]) -> io::Result<()>;
}

pub struct ObjectCopy {
    pub from: String,
    pub to: String,
    /// The length of the object, which decides whether the server can copy it.
    pub length: u64,
}

/// Turns the error for a path that does not exist into `None`.
pub fn found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
