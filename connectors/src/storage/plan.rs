//! A binding plan of renames, and carrying it out. Every step is safe to repeat, also by two runs at once.

use std::io::ErrorKind::{AlreadyExists, NotFound};

use ladle_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::location::found;
use super::{Catalog, HIDDEN_FOLDER, Location, run_id};

pub const COMMIT: &str = "commit.json";
pub const VERSION: u32 = 1;
/// In a staging folder: holds a plan until it is binding. Finishing a commit removes every other run's, since a plan
/// made before that commit is stale.
pub const READY: &str = ".ready";
/// In a staging folder: what the plan took out of the target.
pub const OLD: &str = ".old";
const TRASH_PREFIX: &str = "trash-";

/// Paths are relative to the target and to the staging folder.
#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub version: u32,
    /// The same for every run of one job.
    pub job: String,
    pub run: String,
    pub remove: Vec<String>,
    /// Staged paths and the paths that they take.
    pub add: Vec<(String, String)>,
    /// What to tell the catalog once the files are in place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub catalog: Option<Value>,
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
    /// Each step renames into or out of the plan's staging folder, so that it fails once it has been done.
    pub fn carry_out(&self, target: &Location, catalog: Option<&dyn Catalog>) -> Result<()> {
        let home = target.join(HIDDEN_FOLDER);
        let folder = home.join(&self.run);
        let step = |from: Location, to: Location, may_exist: bool| match from.rename(&to) {
            Err(cause) if cause.kind() == NotFound || (may_exist && cause.kind() == AlreadyExists) => Ok(()),
            outcome => outcome.map_err(|cause| from.failed(&format!("rename to {to} the file"), cause)),
        };
        if folder.status()?.is_none() && self.is_binding(&home)? {
            return Err(Error::storage(format!(
                "{folder} is gone, but {home}/{COMMIT} needs it; check {target}, then remove that file"
            )));
        }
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
        let directories: std::collections::BTreeSet<_> =
            changed.map(|path| path.rsplit_once('/').map_or("", |(directory, _)| directory)).collect();
        for directory in directories {
            found(target.join(directory).sync_directory()).map_err(|cause| target.failed("publish", cause))?;
        }
        if let Some(entry) = &self.catalog {
            let missing =
                || Error::storage(format!("an import into the Hive table at {target} was cut off; run it again"));
            catalog.ok_or_else(missing)?.register(entry, &|| self.is_binding(&home))?;
        }
        for rival in home.list()?.iter().filter(|entry| entry.is_directory && entry.name != self.run) {
            let (ready, stale) = (home.join(&rival.name).join(READY), format!("{TRASH_PREFIX}{}", run_id::new()));
            step(ready, folder.join(OLD).join(&stale), true)?;
        }
        step(home.join(COMMIT), folder.join(COMMIT), true)?;
        discard(&folder);
        let _ = home.remove_directory(false);
        Ok(())
    }

    fn is_binding(&self, home: &Location) -> Result<bool> {
        let bytes = found(home.join(COMMIT).try_read()).map_err(|cause| home.failed("read", cause))?;
        Ok(bytes.and_then(|bytes| serde_json::from_slice::<Self>(&bytes).ok()).is_some_and(|plan| plan.run == self.run))
    }
}

/// Removes what dead runs left in a home of staging folders.
pub fn sweep(home: &Location) {
    let entries = home.list().unwrap_or_default();
    if entries.iter().any(|entry| entry.name == COMMIT) {
        return;
    }
    for entry in entries {
        // The owner may have pledged its folder between the listing and its death.
        let is_leftover =
            run_id::is_abandoned(&entry) && home.join(COMMIT).status().is_ok_and(|commit| commit.is_none());
        if is_leftover || entry.name.starts_with(TRASH_PREFIX) {
            discard(&home.join(&entry.name));
        }
    }
    let _ = home.remove_directory(false);
}

/// Renames first, so that nobody can act on a folder that is half removed.
pub fn discard(folder: &Location) {
    let trash = folder.parent().join(&format!("{TRASH_PREFIX}{}", run_id::new()));
    if let Err(cause) = found(folder.rename(&trash)).and_then(|_| trash.remove_directory(true)) {
        log::warn!("Cannot remove the leftover {folder}: {cause}");
    }
}
