//! A plan of renames as it is stored, and the folders in which runs stage their files.

use ladle_core::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::location::found;
use super::sealed::unseal;
use super::{HIDDEN_FOLDER, Location, run_id, trash};

pub const COMMIT: &str = "commit.json";
/// In a staging folder: holds a plan until it is binding. Ending a commit removes every other run's, since a plan
/// made before that commit is stale.
pub const READY: &str = ".ready";
/// In a staging folder: what the plan took out of the target.
pub const OLD: &str = ".old";
/// In a staging folder on S3, where writing a file would bring back a folder that was swept. It is the first to go.
pub const BEGUN: &str = ".begun";
/// Starts the name of a folder that is being removed.
pub const TRASH_PREFIX: &str = "trash-";
/// Starts the name of a staging folder whose plan is being undone.
pub const UNDO_PREFIX: &str = "undo-";

/// Paths are relative to the target and to the staging folder.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    /// The same for every run of one job.
    pub job: String,
    pub run: String,
    /// Whether the staging folder is beside the target, and not in it. Only plans of version 1 have that.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_beside: bool,
    pub remove: Vec<String>,
    /// Staged paths and the paths that they take.
    pub add: Vec<(String, String)>,
    /// For a plain append: each file that it publishes, with its length. Nothing tells a retry of such a job from
    /// its next run, so only its own run carries it out, and any other that finds it dead undoes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub appended: Option<Vec<(String, u64)>>,
    /// Whether what it removes goes to the storage's trash, if there is one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub uses_trash: bool,
    /// What to tell the catalog once the files are in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Value>,
}

impl Plan {
    /// The one in a target's hidden folder, which is binding, or in a staging folder, which is over.
    pub fn read(folder: &Location) -> Result<Option<Self>> {
        const WAY_OUT: &str = "the directory may hold only part of that commit's files. Remove that file, and then \
            replace the directory by a full import, or check it with `ladle verify`";
        let file = folder.join(COMMIT);
        let bytes = found(file.try_read_up_to(u32::MAX.into())).map_err(|cause| file.failed("read", cause))?;
        bytes.map(|bytes| unseal(&bytes, &file, WAY_OUT)).transpose()
    }
}

pub fn home_beside(target: &Location) -> Location {
    let name = target.name();
    target.parent().join(&format!(".{}{HIDDEN_FOLDER}", &name[..name.floor_char_boundary(200)]))
}

pub fn has_unfinished_commit(directory: &Location) -> Result<bool> {
    Ok(directory.join(HIDDEN_FOLDER).join(COMMIT).status()?.is_some())
}

/// The directories above a partition that have an unfinished commit, which may change it too. The outermost is last.
pub fn committing_above(location: &Location) -> impl Iterator<Item = Location> {
    let above = location.upwards().filter(|own| own.name().contains('=')).map(|partition| partition.parent());
    // The account may have no right to look there.
    above.filter(|directory| has_unfinished_commit(directory).unwrap_or(false))
}

/// `a/b/c`, `a/b` and `a`.
pub fn with_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

/// Removes what dead runs left in one of the target's homes of staging folders.
pub fn sweep(home: &Location, target: &Location) {
    for entry in home.list().unwrap_or_default() {
        let folder = home.join(&entry.name);
        let is_abandoned = entry.name.starts_with("run-")
            && folder.status().is_ok_and(|own| own.is_some_and(|own| run_id::is_abandoned(&own)));
        let is_over = is_abandoned || [TRASH_PREFIX, UNDO_PREFIX].iter().any(|start| entry.name.starts_with(start));
        // Asked last, for the owner may have pledged its folder between the listing and its death.
        if is_over && has_unfinished_commit(target).is_ok_and(|has| !has) {
            match is_abandoned.then(|| Plan::read(&folder)) {
                Some(Ok(Some(finished))) => {
                    if finished.appended.is_some() {
                        log::warn!("An earlier append to {target} published its rows, even if it did not exit with 0.");
                    }
                    trash::clear_away(&finished, &folder, target);
                }
                _ => discard(&folder),
            }
        }
    }
    let _ = home.remove_directory(false);
}

/// Renames first where that is possible, so that nobody can act on a folder that is half removed.
pub fn discard(folder: &Location) {
    let trash = folder.parent().join(&format!("{TRASH_PREFIX}{}", run_id::new()));
    let outcome = match folder.is_in_bucket() {
        true => folder.remove_directory(true),
        false => found(folder.rename(&trash)).and_then(|_| trash.remove_directory(true)),
    };
    if let Err(cause) = outcome {
        log::warn!("Cannot remove the leftover {folder}: {cause}");
    }
}
