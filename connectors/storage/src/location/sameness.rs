//! Whether two locations are one, however each is spelled: by another name of the host, through a link or a mount
//! table, or with another scheme.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ladle_core::Result;

use super::Location;

impl Location {
    pub(crate) fn is_local(&self) -> bool {
        self.root.starts_with("file:")
    }

    /// The path with its links followed, as far as it exists.
    pub(crate) fn real_path(&self) -> PathBuf {
        let path = Path::new(&self.path);
        let real = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
        path.ancestors().filter(|_| self.is_local()).find_map(real).unwrap_or_else(|| path.into())
    }

    pub fn is_same(&self, other: &Self) -> Result<bool> {
        let has_same_path = self.real_path() == other.real_path();
        if self.is_local() || other.is_local() {
            let inode = |own: &Self| std::fs::metadata(&own.path).map(|file| (file.dev(), file.ino())).ok();
            let is_one_file = inode(self).is_some_and(|own| inode(other) == Some(own));
            return Ok(self.is_local() && other.is_local() && (has_same_path || is_one_file));
        } else if self.is_in_bucket() || other.is_in_bucket() {
            let bucket = |own: &Self| own.root.split_once(':').map(|(_, bucket)| bucket.to_owned());
            return Ok(self.is_in_bucket() && other.is_in_bucket() && bucket(self) == bucket(other) && has_same_path);
        }
        let is_mounted = [self, other].iter().any(|own| own.root.starts_with("viewfs:"));
        if self.root == other.root || !(has_same_path || is_mounted) {
            return Ok(self.root == other.root && has_same_path);
        }
        // HDFS shows no file's id, so the millisecond of its last change stands in for one.
        let modified = |own: &Self| own.status().map(|entry| entry.map(|entry| entry.modified));
        let (before, others, after) = (modified(self)?, modified(other)?, modified(self)?);
        Ok((before..=after).contains(&others) && (others.is_some() || has_same_path))
    }
}
