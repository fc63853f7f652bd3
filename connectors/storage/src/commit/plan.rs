//! A plan of renames as it is stored, and the folders in which runs stage their files.

use ladle_core::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::sealed::unseal;
use crate::contract::found;
use crate::location::Location;
use crate::names::{COMMIT, HIDDEN_FOLDER};

/// In a staging folder: holds a plan until it is binding. Ending a commit removes every other run's, since a plan
/// made before that commit is stale.
pub const READY: &str = ".ready";
/// In a staging folder: what the plan took out of the target.
pub const OLD: &str = ".old";
/// In a staging folder on S3: shows that the folder has not been swept. There, writing a file would bring a swept
/// folder back without its earlier files. A sweep deletes this marker first.
pub const BEGUN: &str = ".begun";
/// Starts the name of a folder that is being removed.
pub const TRASH_PREFIX: &str = "trash-";
/// Starts the name of a staging folder whose plan is being undone.
pub const UNDO_PREFIX: &str = "undo-";

/// The renames of one commit. Its paths are relative to the target or to the staging folder.
#[derive(Default, Serialize, Deserialize)]
pub struct CommitPlan {
    pub version: u32,
    /// Identifies the job, and is the same for each of its runs.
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

impl CommitPlan {
    /// Reads the plan in a folder. One in a target's hidden folder is binding, and one in a staging folder is finished.
    pub fn read(folder: &Location) -> Result<Option<Self>> {
        const WAY_OUT: &str = "the directory may hold only part of that commit's files. Remove that file, and then \
            replace the directory by a full import, or check it with `ladle verify`";
        let file = folder.join(COMMIT);
        let bytes = found(file.try_read_up_to(u32::MAX.into())).map_err(|cause| file.failed("read", cause))?;
        bytes.map(|bytes| unseal(&bytes, &file, WAY_OUT)).transpose()
    }
}

/// The hidden folder beside a target, which holds staging folders while the target does not exist yet.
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

/// Gives `a/b/c`, `a/b` and `a` for the path `a/b/c`.
pub fn with_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}
