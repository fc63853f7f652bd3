//! A binding plan of renames, and carrying it out. Every step is safe to repeat, also by two runs at once.

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound};

use ladle_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::location::found;
use super::s3::Bucket;
use super::{Catalog, HIDDEN_FOLDER, Location, SUCCESS, run_id};

pub const COMMIT: &str = "commit.json";
pub const VERSION: u32 = 1;
/// In a staging folder: holds a plan until it is binding. Finishing a commit removes every other run's, since a plan
/// made before that commit is stale.
pub const READY: &str = ".ready";
/// In a staging folder: what the plan took out of the target.
pub const OLD: &str = ".old";
/// In a staging folder on S3, where writing a file would bring back a folder that was swept. It is the first to go.
pub const BEGUN: &str = ".begun";
const TRASH_PREFIX: &str = "trash-";

/// Paths are relative to the target and to the staging folder.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    /// The same for every run of one job.
    pub job: String,
    pub run: String,
    /// Whether the staging folder is beside the target, and not in it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_beside: bool,
    pub remove: Vec<String>,
    /// Staged paths and the paths that they take.
    pub add: Vec<(String, String)>,
    /// What to tell the catalog once the files are in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Value>,
}

pub fn home_beside(target: &Location) -> Location {
    let name = target.name();
    target.parent().join(&format!(".{}{HIDDEN_FOLDER}", &name[..name.floor_char_boundary(200)]))
}

pub fn has_unfinished_commit(directory: &Location) -> Result<bool> {
    Ok(directory.join(HIDDEN_FOLDER).join(COMMIT).status()?.is_some())
}

pub fn finish_pending(target: &Location, catalog: Option<&dyn Catalog>) -> Result<Option<Plan>> {
    let file = target.join(HIDDEN_FOLDER).join(COMMIT);
    let Some(bytes) = found(file.try_read()).map_err(|cause| file.failed("read", cause))? else { return Ok(None) };
    let plan = serde_json::from_slice::<Plan>(&bytes).ok().filter(|plan| plan.version == VERSION);
    let plan = plan
        .ok_or_else(|| Error::storage(format!("{file} is an unfinished commit of a newer ladle; run that version")))?;
    plan.carry_out(target, catalog)?;
    Ok(Some(plan))
}

impl Plan {
    pub fn carry_out(&self, target: &Location, catalog: Option<&dyn Catalog>) -> Result<()> {
        let home = target.join(HIDDEN_FOLDER);
        let folder = if self.is_beside { home_beside(target) } else { home.clone() }.join(&self.run);
        let sign = if target.is_in_bucket() { folder.join(BEGUN) } else { folder.clone() };
        if sign.status()?.is_none() && self.is_binding(&home)? {
            return Err(Error::storage(format!(
                "{folder} is gone, but {home}/{COMMIT} needs it; check {target}, then remove that file"
            )));
        }
        let (bucket, failed) = (target.storage.as_bucket(), |cause| target.failed("publish", cause));
        match bucket {
            Some(bucket) => self.copy_files(bucket, &folder, target).map_err(failed)?,
            None => self.rename_files(&folder, target)?,
        }
        if let Some(entry) = &self.catalog {
            let missing =
                || Error::storage(format!("an import into the Hive table at {target} was cut off; run it again"));
            catalog.ok_or_else(missing)?.register(entry, &|| self.is_binding(&home))?;
        }
        match bucket {
            Some(bucket) => bucket.delete(&[home.join(COMMIT).path]).map_err(failed)?,
            None => self.retire(&folder, &home)?,
        }
        discard(&folder);
        let _ = home.remove_directory(false);
        Ok(())
    }

    /// The staged files stay until the commit is over, so that all of this can be done again.
    fn copy_files(&self, bucket: &Bucket, folder: &Location, target: &Location) -> io::Result<()> {
        let added: HashMap<&str, &str> =
            self.add.iter().map(|(staged, published)| (staged.as_str(), published.as_str())).collect();
        let copy = |(path, length): (String, u64)| {
            let own = &path[folder.path.len() + 1..];
            let (published, rest) =
                with_ancestors(own).find_map(|start| Some((added.get(start)?, &own[start.len()..])))?;
            let to = format!("{}/{published}{rest}", target.path);
            Some((path, length, to))
        };
        let success = target.join(SUCCESS).path;
        let (last, copies): (Vec<_>, Vec<_>) =
            bucket.objects_below(&folder.path)?.into_iter().filter_map(copy).partition(|(_, _, to)| *to == success);
        if self.remove.iter().any(|path| path == SUCCESS) {
            bucket.delete(&[success])?;
        }
        bucket.copy(&copies)?;
        let removed: BTreeSet<&str> = self.remove.iter().map(String::as_str).filter(|path| *path != SUCCESS).collect();
        if !removed.is_empty() {
            let new: BTreeSet<&String> = copies.iter().map(|(_, _, to)| to).collect();
            let is_old = |path: &String| {
                let own = path.get(target.path.len() + 1..).unwrap_or_default();
                !new.contains(path) && with_ancestors(own).any(|start| removed.contains(start))
            };
            let there = bucket.objects_below(&target.path)?.into_iter().map(|(path, _)| path);
            bucket.delete(&there.filter(is_old).collect::<Vec<_>>())?;
        }
        bucket.copy(&last)
    }

    /// Each step renames into or out of the plan's staging folder, so that it fails once it has been done.
    fn rename_files(&self, folder: &Location, target: &Location) -> Result<()> {
        // Once the first file is added, what has a removed path is new.
        if self.add.first().map_or(Ok(true), |(first, _)| folder.join(first).status().map(|entry| entry.is_some()))? {
            for (index, path) in self.remove.iter().enumerate() {
                step(target.join(path), folder.join(OLD).join(&index.to_string()), true)?;
            }
        }
        for (staged, published) in &self.add {
            step(folder.join(staged), target.join(published), false)?;
        }
        let changed = self.add.iter().map(|(_, path)| path).chain(&self.remove);
        let directories: BTreeSet<_> =
            changed.map(|path| path.rsplit_once('/').map_or("", |(directory, _)| directory)).collect();
        for directory in directories {
            found(target.join(directory).sync_directory()).map_err(|cause| target.failed("publish", cause))?;
        }
        Ok(())
    }

    fn retire(&self, folder: &Location, home: &Location) -> Result<()> {
        for rival in home.list()?.iter().filter(|entry| entry.is_directory && entry.name != self.run) {
            let (ready, stale) = (home.join(&rival.name).join(READY), format!("{TRASH_PREFIX}{}", run_id::new()));
            step(ready, folder.join(OLD).join(&stale), true)?;
        }
        step(home.join(COMMIT), folder.join(COMMIT), true)
    }

    fn is_binding(&self, home: &Location) -> Result<bool> {
        let bytes = found(home.join(COMMIT).try_read()).map_err(|cause| home.failed("read", cause))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok()).is_some_and(|plan| plan.run == self.run))
    }
}

fn step(from: Location, to: Location, may_exist: bool) -> Result<()> {
    match from.rename(&to) {
        Err(cause) if cause.kind() == NotFound || (may_exist && cause.kind() == AlreadyExists) => Ok(()),
        outcome => outcome.map_err(|cause| from.failed(&format!("rename to {to} the file"), cause)),
    }
}

/// `a/b/c`, `a/b` and `a`.
fn with_ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(path), |path| Some(path.rsplit_once('/')?.0))
}

/// Removes what dead runs left in one of the target's homes of staging folders.
pub fn sweep(home: &Location, target: &Location) {
    for entry in home.list().unwrap_or_default() {
        let folder = home.join(&entry.name);
        let is_abandoned = entry.name.starts_with("run-")
            && folder.status().is_ok_and(|own| own.is_some_and(|own| run_id::is_abandoned(&own)));
        // Asked last, for the owner may have pledged its folder between the listing and its death.
        if (is_abandoned || entry.name.starts_with(TRASH_PREFIX)) && has_unfinished_commit(target).is_ok_and(|has| !has)
        {
            discard(&folder);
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
