//! Where files live: local disk and HDFS behind one trait, and the commit that publishes a directory on either.

mod commit;
mod configuration;
mod disk_output;
mod hdfs;
mod local;
mod location;
mod run_id;

use std::io;
use std::sync::Arc;
use std::time::SystemTime;

pub use commit::IfExists;
pub(crate) use commit::{HIDDEN_FOLDER, SUCCESS, Staging, has_unfinished_commit};
pub use configuration::Configuration;
pub use location::Location;

use crate::formats::{Input, Output};

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub name: String,
    pub is_directory: bool,
    pub length: u64,
    pub modified: SystemTime,
}

/// Paths are absolute. Errors use `NotFound` and `AlreadyExists` where those apply, for the commit depends on them.
trait Storage: Send + Sync {
    fn status(&self, path: &str) -> io::Result<Entry>;

    fn list(&self, path: &str) -> io::Result<Vec<Entry>>;

    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>>;

    /// Creates a new file in a directory that must exist.
    fn create(&self, path: &str) -> io::Result<Box<dyn Output>>;

    /// Succeeds if the directory is there already.
    fn make_directory(&self, path: &str, with_parents: bool) -> io::Result<()>;

    /// Atomic. It never overwrites, and creates no parent.
    fn rename(&self, from: &str, to: &str) -> io::Result<()>;

    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()>;

    /// Makes the changes to a directory's entries survive a power cut.
    fn sync_directory(&self, path: &str) -> io::Result<()>;

    /// Keeps other runs from committing to a directory while the result lives. The commit needs this only where a
    /// path can be looked up first and acted on later, as on a local disk.
    fn exclude_others(&self, _directory: &str) -> Option<std::fs::File> {
        None
    }
}
