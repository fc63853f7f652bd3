//! A path on some storage, resolved as Hadoop resolves it.

use std::fmt;
use std::io::{self, Write};
use std::sync::Arc;

use bytes::Bytes;
use ladle_core::io::{Input, Output};
use ladle_core::{Error, ErrorKind, Job, Result, ResultExt};

use super::hdfs::Hdfs;
use super::local::Local;
use super::s3::Bucket;
use super::{Configuration, Entry, Storage};
use crate::security::{Identity, TOKEN_FILE, TOKEN_FILE_VARIABLE, token_file_to_export};

/// The full URI that relative paths start from, in place of the home or the current directory.
pub const WORKING_DIRECTORY: &str = "mapreduce.job.working.dir";

/// It displays as its full URI.
#[derive(Clone)]
pub struct Location {
    pub(super) storage: Arc<dyn Storage>,
    pub(super) root: String,
    pub(super) path: String,
    local_by_default: bool,
}

impl Location {
    /// Takes a URI, or a path on `fs.defaultFS`, which is the local disk where it is not set. As in Hadoop, nothing
    /// is percent-decoded.
    pub fn resolve(text: &str, configuration: &Configuration) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::usage("a path is empty; is a shell variable unset?"));
        }
        let default = configuration.get("fs.defaultFS").map(|default| default.trim().to_owned());
        let (default_scheme, default_authority) = match default.as_deref() {
            None | Some("local") => ("file", ""),
            Some(default) => split_uri(default).map_or(("hdfs", default), |(scheme, authority, _)| (scheme, authority)),
        };
        let (scheme, authority, path) = split_uri(text).unwrap_or((default_scheme, "", text));
        let authority = if authority.is_empty() && scheme == default_scheme { default_authority } else { authority };
        let root = format!("{scheme}://{authority}");
        let (storage, start): (Arc<dyn Storage>, _) = match (scheme, authority) {
            ("file", "" | "localhost") if path.starts_with('/') => (Arc::new(Local), String::new()),
            ("file", "") => {
                let current =
                    std::env::current_dir().or_fail(ErrorKind::Storage, "cannot find the current directory")?;
                (Arc::new(Local), current.to_string_lossy().into_owned())
            }
            ("file", _) => {
                return Err(Error::usage(format!("{text} names a host; a local path is written file:///path")));
            }
            ("hdfs" | "viewfs", "") => {
                return Err(Error::usage(format!(
                    "{text} names no NameNode, and no Hadoop configuration does; set HADOOP_CONF_DIR"
                )));
            }
            ("hdfs" | "viewfs", _) => {
                // Hadoop takes the name of a service with a port, too.
                let name = authority.split(':').next().unwrap_or_default();
                let is_service = configuration.get(&format!("dfs.ha.namenodes.{name}")).is_some();
                let address = match scheme {
                    _ if is_service => format!("{scheme}://{name}"),
                    "hdfs" if name == authority => format!("{root}:8020"),
                    _ => root.clone(),
                };
                let identity = Identity::of(configuration)?;
                if identity.keytab.is_none()
                    && let Some(file) = token_file_to_export(configuration)?
                {
                    return Err(Error::usage(format!(
                        "{TOKEN_FILE} names {}, but the client for HDFS reads tokens only from the file that \
                         {TOKEN_FILE_VARIABLE} names; start the program with that variable set to it",
                        file.display()
                    )));
                }
                let hdfs = Hdfs::connect(&address, is_service || scheme == "viewfs", &identity, configuration)
                    .or_fail(ErrorKind::Storage, format!("cannot use {root}"))?;
                (Arc::new(hdfs), Hdfs::home(&identity, configuration))
            }
            ("s3" | "s3a" | "s3n", _) if authority.is_empty() || authority.contains(['@', ':']) => {
                return Err(Error::usage(
                    "an S3 path is written s3a://bucket/path, with its keys in fs.s3a.access.key and fs.s3a.secret.key",
                ));
            }
            ("s3" | "s3a" | "s3n", _) => (
                Arc::new(Bucket::connect(authority, configuration)?),
                Hdfs::home(&Identity::of(configuration)?, configuration),
            ),
            _ => {
                return Err(Error::usage(format!(
                    "ladle cannot use {scheme}:// paths; it takes hdfs://, viewfs://, s3a://, s3:// and file://"
                )));
            }
        };
        let start = configuration
            .get(WORKING_DIRECTORY)
            .and_then(|uri| Some(uri.strip_prefix(&root)?.to_owned()))
            .unwrap_or(start);
        let path = normalize(&if path.starts_with('/') { path.to_owned() } else { format!("{start}/{path}") });
        Ok(Self { storage, root, path, local_by_default: default.is_none() && split_uri(text).is_none() })
    }

    /// What has this relative path below the directory, or the directory itself for an empty one.
    pub fn join(&self, path: &str) -> Self {
        if path.is_empty() {
            return self.clone();
        }
        Self { path: format!("{}/{path}", self.path.trim_end_matches('/')), ..self.clone() }
    }

    /// Another URI on the same storage, which then needs no connection of its own.
    pub fn resolve_near(&self, uri: &str) -> Option<Self> {
        let (scheme, authority, path) = split_uri(uri)?;
        (format!("{scheme}://{authority}") == self.root).then(|| Self { path: normalize(path), ..self.clone() })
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

    pub(super) fn exclude_others(&self) -> Result<Option<Box<dyn std::any::Any>>> {
        self.storage.exclude_others(&self.path).map_err(|cause| self.failed("write to", cause))
    }

    pub fn failed(&self, doing: &str, cause: impl fmt::Display) -> Error {
        Error::storage(format!("cannot {doing} {self}: {cause}"))
    }

    pub fn status(&self) -> Result<Option<Entry>> {
        found(self.storage.status(&self.path)).map_err(|cause| self.failed("look up", cause))
    }

    /// The status of a directory that is to be written. On S3, a policy for the keys below a prefix refuses the key
    /// that is the prefix itself, which is no obstacle to writing there.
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

    pub(super) fn try_read(&self) -> io::Result<Bytes> {
        self.try_read_up_to(64 << 20)
    }

    pub(super) fn try_read_up_to(&self, most_bytes: u64) -> io::Result<Bytes> {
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

    pub(super) fn try_write(&self, bytes: &[u8]) -> io::Result<()> {
        let mut output = self.storage.create(&self.path)?;
        output.write_all(bytes)?;
        output.close()
    }

    /// A new file, whose bytes count towards the job's progress and whose errors name it.
    pub fn create(&self, job: &Job) -> Result<Box<dyn Output>> {
        let output = self.storage.create(&self.path).map_err(|cause| self.failed("create", cause))?;
        Ok(Box::new(Tracked { output, uri: self.to_string(), job: job.clone() }))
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

pub(super) fn found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The scheme, authority and path of `scheme://authority/path` or `scheme:/path`.
fn split_uri(text: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) =
        text.split_once(':').filter(|(scheme, rest)| !scheme.contains('/') && rest.starts_with('/'))?;
    let Some(rest) = rest.strip_prefix("//") else { return Some((scheme, "", rest)) };
    Some(rest.find('/').map_or((scheme, rest, "/"), |slash| (scheme, &rest[..slash], &rest[slash..])))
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

struct Tracked {
    output: Box<dyn Output>,
    uri: String,
    job: Job,
}

fn cannot_write(uri: &str, cause: io::Error) -> io::Error {
    io::Error::other(format!("cannot write {uri}: {cause}"))
}

impl Write for Tracked {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.output.write(bytes).map_err(|cause| cannot_write(&self.uri, cause))?;
        self.job.add_bytes(length);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl Output for Tracked {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.output.close().map_err(|cause| cannot_write(&self.uri, cause))
    }
}
