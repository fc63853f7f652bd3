//! A path on some storage, and reading and writing there with errors that name it.

mod credential_stores;
mod resolve;
mod sameness;
mod tracked;

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
pub use credential_stores::{PROVIDER_PATH, stored_secret};
use ladle_core::io::{Input, Output};
use ladle_core::{Error, Job, Result};
pub use resolve::WORKING_DIRECTORY;
use tracked::TrackedOutput;

use crate::contract::{Entry, Storage, found};

/// A file or directory on local disk, HDFS or S3, which need not exist. It displays as its full URI.
#[derive(Clone)]
pub struct Location {
    pub(crate) storage: Arc<dyn Storage>,
    pub(crate) root: String,
    pub(crate) path: String,
    local_by_default: bool,
}

impl Location {
    /// The location at a relative path below this directory. An empty path gives the directory itself.
    pub fn join(&self, path: &str) -> Self {
        if path.is_empty() {
            return self.clone();
        }
        Self { path: format!("{}/{path}", self.path.trim_end_matches('/')), ..self.clone() }
    }

    /// The subdirectory for a table, whose name may be any text.
    pub fn join_table(&self, table: &str) -> Self {
        let name = table.replace('/', "%2F");
        self.join(&if matches!(table, "." | "..") { name.replace('.', "%2E") } else { name })
    }

    pub fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    pub fn path(&self) -> &str {
        &self.path
    }

    pub fn parent(&self) -> Self {
        Self { path: normalize(&format!("{}/..", self.path)), ..self.clone() }
    }

    /// This and each directory above it, up to the root.
    pub(crate) fn upwards(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |own| (!own.name().is_empty()).then(|| own.parent()))
    }

    /// Whether this is on the local disk only because no Hadoop configuration was found.
    pub fn is_local_by_default(&self) -> bool {
        self.local_by_default
    }

    pub fn is_in_bucket(&self) -> bool {
        self.storage.as_bucket().is_some()
    }

    pub(crate) fn exclude_others(&self) -> Result<Option<Box<dyn std::any::Any>>> {
        self.storage.exclude_others(&self.path).map_err(|cause| self.failed("write to", cause))
    }

    /// The error for an operation here that failed. `doing` is a verb, such as "create".
    pub fn failed(&self, doing: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Error {
        let cause = cause.into();
        Error::storage(format!("cannot {doing} {self}: {cause}")).with_cause(cause)
    }

    pub fn status(&self) -> Result<Option<Entry>> {
        found(self.storage.status(&self.path)).map_err(|cause| self.failed("look up", cause))
    }

    /// The status of a directory that is about to be written. On S3, a policy that grants the keys below a prefix
    /// denies the key of the prefix itself. That denial does not stop a write there, so it is no error here.
    pub fn status_as_target(&self) -> Result<Option<Entry>> {
        match found(self.storage.status(&self.path)) {
            Err(cause) if self.is_in_bucket() && cause.kind() == io::ErrorKind::PermissionDenied => {
                if self.list()?.is_empty() { Ok(None) } else { self.status() }
            }
            outcome => outcome.map_err(|cause| self.failed("look up", cause)),
        }
    }

    /// The entries in name order; none if the directory is not there.
    pub fn list(&self) -> Result<Vec<Entry>> {
        let entries = found(self.storage.list(&self.path)).map_err(|cause| self.failed("list", cause))?;
        let mut entries = entries.unwrap_or_default();
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    pub fn open(&self) -> Result<Arc<dyn Input>> {
        self.storage.open(&self.path).map_err(|cause| self.failed("open", cause))
    }

    /// The whole of a small file.
    pub fn read(&self) -> Result<Bytes> {
        self.try_read().map_err(|cause| self.failed("read", cause))
    }

    pub(crate) fn try_read(&self) -> io::Result<Bytes> {
        self.try_read_up_to(64 << 20)
    }

    pub(crate) fn try_read_up_to(&self, most_bytes: u64) -> io::Result<Bytes> {
        let input = self.storage.open(&self.path)?;
        if input.length() > most_bytes {
            return Err(io::Error::other(format!("it is larger than {} MB", most_bytes >> 20)));
        }
        input.read_range(0, input.length() as usize)
    }

    /// Creates a small file.
    pub fn write(&self, bytes: &[u8]) -> Result<()> {
        self.try_write(bytes).map_err(|cause| self.failed("create", cause))
    }

    pub(crate) fn try_write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut output = self.storage.create(&self.path)?;
        output.write_all(bytes)?;
        output.close()
    }

    /// A new file, whose bytes count towards the job's progress and whose errors name it.
    pub fn create(&self, job: &Job) -> Result<Box<dyn Output>> {
        let output = self.storage.create(&self.path).map_err(|cause| self.failed("create", cause))?;
        Ok(Box::new(TrackedOutput { output, uri: self.to_string(), job: job.clone() }))
    }

    pub fn rename(&self, to: &Self) -> io::Result<()> {
        self.storage.rename(&self.path, &to.path)
    }

    pub fn make_directory(&self, with_parents: bool) -> io::Result<()> {
        self.storage.make_directory(&self.path, with_parents)
    }

    pub fn remove_directory(&self, with_contents: bool) -> io::Result<()> {
        found(self.storage.remove_directory(&self.path, with_contents)).map(drop)
    }

    pub fn sync_directory(&self) -> io::Result<()> {
        self.storage.sync_directory(&self.path)
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.root, self.path)
    }
}

fn normalize(path: &str) -> String {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    format!("/{}", parts.join("/"))
}
