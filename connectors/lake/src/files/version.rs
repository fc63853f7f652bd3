//! Reading one version of files that another process may be changing.
//!
//! Readers take no lock, as they may have no right to write. A listing counts once a second one agrees with it and
//! neither met a commit. Each file is then compared with its listing when it is opened.

use std::sync::OnceLock;
use std::time::Duration;

use ladle_core::{Error, Result};
use ladle_formats::Window;
use ladle_storage::{Entry, Location, SUCCESS, has_unfinished_commit};

use super::listing::DataFile;

/// The pauses between listings. Together they are longer than an ordinary commit.
const PAUSES_MS: [u64; 7] = [0, 0, 20, 50, 100, 200, 400];

/// What one pass over some directories found.
#[derive(Default)]
pub struct Pass {
    pub files: Vec<DataFile>,
    committing: Option<Location>,
}

impl Pass {
    pub fn look_for_commit(&mut self, directory: &Location) -> Result<()> {
        if has_unfinished_commit(directory)? {
            self.committing = Some(directory.clone());
        }
        Ok(())
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let is_same_file = |(a, b): (&DataFile, &DataFile)| {
            a.location.path() == b.location.path()
                && is_same(&a.entry, &b.entry)
                && (&a.markers, a.is_job_output) == (&b.markers, b.is_job_output)
        };
        self.files.len() == other.files.len() && self.files.iter().zip(&other.files).all(is_same_file)
    }
}

/// The files that `walk` finds at `place` twice in a row.
pub fn settled_files(place: &Location, walk: impl Fn(&mut Pass) -> Result<()>) -> Result<Vec<DataFile>> {
    let mut last: Option<Pass> = None;
    for pause in PAUSES_MS {
        std::thread::sleep(Duration::from_millis(pause));
        let mut pass = Pass::default();
        let outcome = walk(&mut pass);
        // In the middle of a commit, anything may be missing.
        if pass.committing.is_none() {
            outcome?;
            if last.is_some_and(|last| last.committing.is_none() && last.agrees_with(&pass)) {
                return Ok(pass.files);
            }
        }
        last = Some(pass);
    }
    Err(last.and_then(|pass| pass.committing).map_or_else(|| changed(place), |directory| committing(&directory)))
}

impl DataFile {
    /// Fails if the path has come to hold another file since it was listed.
    pub fn open(&self) -> Result<Window> {
        let input = self.location.open();
        match self.location.status()? {
            Some(now) if is_same(&now, &self.entry) => input.map(Window::new),
            _ => Err(changed(&self.location)),
        }
    }
}

/// Detects a commit that comes between a reader's listings of a table, or between a listing and a catalog's answer.
#[derive(Default)]
pub struct LastCommit(OnceLock<Option<Entry>>);

impl LastCommit {
    /// Call it before and after each listing.
    pub fn hold(&self, root: &Location) -> Result<()> {
        // Every commit replaces this file.
        let require_same = || {
            let now = root.join(SUCCESS).status()?;
            match (self.0.get_or_init(|| now.clone()), &now) {
                (Some(first), Some(now)) if is_same(first, now) && first.modified == now.modified => Ok(()),
                (None, None) => Ok(()),
                _ => Err(changed(root)),
            }
        };
        require_same()?;
        if has_unfinished_commit(root)? { Err(committing(root)) } else { require_same() }
    }
}

/// S3 gives times to the second in some answers and finer in others, so its tags decide there.
fn is_same(a: &Entry, b: &Entry) -> bool {
    a.length == b.length
        && match (&a.tag, &b.tag) {
            (Some(a), Some(b)) => a.trim_matches('"') == b.trim_matches('"'),
            _ => a.modified == b.modified,
        }
}

fn changed(place: &Location) -> Error {
    Error::storage(format!("{place} changed while it was being read; run this again once its writer has finished"))
}

fn committing(directory: &Location) -> Error {
    Error::storage(format!(
        "an import into {directory} is committing, or was interrupted while it did; run it again first"
    ))
}
