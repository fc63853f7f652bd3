//! Where files live: local disk, HDFS and S3 behind one trait, and the commit that publishes a directory on each.

mod change;
mod commit;
mod configuration;
mod databricks;
mod disk_output;
mod hdfs;
mod local;
mod location;
mod pending;
mod plan;
pub mod run_id;
mod s3;
mod sameness;
mod sealed;
pub mod security;
mod state;
mod table_formats;
mod trash;

use std::any::Any;
use std::io;
use std::sync::Arc;
use std::time::SystemTime;

pub use change::{Catalog, Change, LeafChange, data_below, last_commit, overtaken};
pub use commit::{IfExists, Staging, recover, recover_above};
pub use configuration::Configuration;
pub use databricks::committed_entries;
use ladle_core::io::{Input, Output};
pub use location::{Location, WORKING_DIRECTORY};
pub use plan::{committing_above, discard, has_unfinished_commit, home_beside};
pub use state::State;
pub use table_formats::{FormatCheck, require_plain_files};

pub const SUCCESS: &str = "_SUCCESS";
pub const HIDDEN_FOLDER: &str = ".ladle";

/// Hadoop's readers skip these. A name with `=` is a partition's, unless it is that of a staging folder beside one.
pub fn is_hidden(name: &str) -> bool {
    let is_staging = name.starts_with('.') && name.ends_with(HIDDEN_FOLDER);
    is_staging || (name.starts_with(['_', '.']) && !name.contains('='))
}

#[derive(Debug, Clone)]
pub struct Entry {
    pub name: String,
    pub is_directory: bool,
    pub length: u64,
    pub modified: SystemTime,
    /// Changes with an object's bytes, on S3.
    pub tag: Option<String>,
    /// A pipe, a socket or a device, whose length says nothing.
    pub is_stream: bool,
}

impl Entry {
    pub fn is_data(&self) -> bool {
        !self.is_directory && self.length > 0 && !is_hidden(&self.name)
    }
}

/// Paths are absolute. Errors use `NotFound` and `AlreadyExists` where those apply, for the commit depends on them.
trait Storage: Send + Sync {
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

    /// Atomic. It never overwrites, and creates no parent.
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

    /// For the storage that has no directories and no atomic rename, where commits copy instead.
    fn as_bucket(&self) -> Option<&s3::Bucket> {
        None
    }
}
