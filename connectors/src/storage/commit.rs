//! Publishing files in a directory, all or nothing.
//!
//! A new directory is staged beside its place and appears by one rename. An existing one is changed by a plan of
//! renames: the plan becomes binding when it is renamed, without overwriting, to `.ladle/commit.json`. Whoever finds
//! that file carries it out, and every step is safe to repeat, also by two runs at once.

use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound};

use ladle_engine::{Error, Remedy, Result};
use serde::{Deserialize, Serialize};

use super::location::found;
use super::{Entry, Location, run_id};

pub const SUCCESS: &str = "_SUCCESS";
pub const HIDDEN_FOLDER: &str = ".ladle";
const COMMIT: &str = "commit.json";
const PLAN_VERSION: u32 = 1;
/// In a staging folder: holds a plan until it is binding. Finishing a commit removes every other run's, since a plan
/// made before that commit is stale.
const READY: &str = ".ready";
/// In a staging folder: what the plan took out of the target.
const OLD: &str = ".old";
const TRASH_PREFIX: &str = "trash-";
const MOST_ATTEMPTS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Append,
    Replace,
}

impl IfExists {
    /// Whether the target exists, if it may.
    pub(crate) fn admit(self, target: &Location) -> Result<bool> {
        match target.status()? {
            _ if target.name().is_empty() => Err(Error::usage(format!("{target} is the root; name a directory in it"))),
            Some(entry) if !entry.is_directory => Err(Error::storage(format!("{target} is a file, not a directory"))),
            Some(_) if self == Self::Fail => Err(already_exists(target)),
            status => Ok(status.is_some()),
        }
    }
}

fn already_exists(target: &Location) -> Error {
    Error::storage(format!("Output directory {target} already exists")).with_remedy(Remedy::ReplaceOrAppend)
}

#[derive(Serialize, Deserialize)]
struct Plan {
    version: u32,
    /// The same for every run of one job.
    job: String,
    run: String,
    remove: Vec<String>,
    /// Staged names and the names that they take.
    add: Vec<(String, String)>,
}

/// A private folder of files that are to be published. Dropped without a commit, it is removed.
pub struct Staging {
    target: Location,
    if_exists: IfExists,
    job: String,
    folder: Location,
    is_in_target: bool,
    /// Once a plan may be binding, the folder belongs to whoever finishes it.
    is_pledged: bool,
}

impl Staging {
    /// First finishes and clears up after earlier runs. `None` means that this finished the very append that `job`
    /// stands for, which must not be done twice.
    pub fn begin(target: &Location, if_exists: IfExists, job: &str) -> Result<Option<Self>> {
        let (inside, beside) = (target.join(HIDDEN_FOLDER), home_beside(target));
        sweep(&beside);
        let exists = if_exists.admit(target)?;
        if exists {
            let _turn = target.storage.exclude_others(&target.path);
            let finished = finish_pending(target)?;
            sweep(&inside);
            if let Some(plan) = finished.filter(|plan| run_id::is_alive(&plan.run) != Some(true)) {
                log::warn!("Finished the commit that an interrupted run left in {target}.");
                if if_exists == IfExists::Append && plan.job == job {
                    return Ok(None);
                }
            }
        }
        let folder = if exists { inside } else { beside }.join(&run_id::new());
        // Another run may remove the empty home between its creation and the folder's.
        let made = folder.make_directory(true).or_else(|_| folder.make_directory(true));
        made.map_err(|cause| target.failed("write to", cause))?;
        Ok(Some(Self {
            target: target.clone(),
            if_exists,
            job: job.into(),
            folder,
            is_in_target: exists,
            is_pledged: false,
        }))
    }

    pub fn file(&self, name: &str) -> Location {
        self.folder.join(name)
    }

    /// Publishes the staged files, with empty files of the names in `markers`, and `_SUCCESS` last.
    pub fn commit(mut self, markers: &[&str]) -> Result<()> {
        for name in markers.iter().chain([&SUCCESS]) {
            let marker = self.file(name);
            marker.try_write(&[]).map_err(|cause| marker.failed("create", cause))?;
        }
        let target = self.target.clone();
        let failed = |cause| target.failed("publish", cause);
        self.folder.sync_directory().map_err(failed)?;
        if !self.is_in_target {
            match self.folder.rename(&target) {
                Err(cause) if cause.kind() != AlreadyExists => return Err(failed(cause)),
                Err(_) if self.if_exists == IfExists::Fail => return Err(already_exists(&target)),
                Err(_) => self.move_into_target().map_err(failed)?,
                Ok(()) => return target.parent().sync_directory().map_err(failed),
            }
        }
        let _turn = target.storage.exclude_others(&target.path);
        self.file(OLD).make_directory(false).map_err(failed)?;
        for _ in 0..MOST_ATTEMPTS {
            self.file(READY)
                .remove_directory(true)
                .and_then(|()| self.file(READY).make_directory(false))
                .map_err(failed)?;
            finish_pending(&target)?;
            let plan = self.plan()?;
            if self.pledge(&plan).map_err(failed)? {
                return carry_out(&target, &plan)
                    .map_err(|error| error.context("the next run will finish this commit"));
            }
        }
        Err(Error::storage(format!("cannot publish {target}: other runs keep changing it")))
    }

    /// Another run has created the target meanwhile.
    fn move_into_target(&mut self) -> io::Result<()> {
        let moved = self.target.join(HIDDEN_FOLDER).join(self.folder.name());
        let attempt = || moved.parent().make_directory(false).and_then(|()| self.folder.rename(&moved));
        attempt().or_else(|_| attempt())?;
        let _ = self.folder.parent().remove_directory(false);
        self.folder = moved;
        Ok(())
    }

    fn plan(&self) -> Result<Plan> {
        let existing: Vec<Entry> =
            self.target.list()?.into_iter().filter(|entry| entry.name != HIDDEN_FOLDER).collect();
        let mut staged: Vec<String> = self.folder.list()?.into_iter().map(|entry| entry.name).collect();
        staged.retain(|name| name != READY && name != OLD);
        staged.sort_by_key(|name| name == SUCCESS);
        let replaces = self.if_exists == IfExists::Replace;
        let last = existing.iter().filter_map(|entry| Some(split_part_name(&entry.name)?.1)).max();
        let first = last.filter(|_| !replaces).map_or(0, |last| last + 1);
        let renumbered = |name: &String| match split_part_name(name) {
            Some((prefix, number, suffix)) => format!("{prefix}{:05}{suffix}", first + number),
            None => name.clone(),
        };
        let add: Vec<_> = staged.iter().map(|name| (name.clone(), renumbered(name))).collect();
        let mut remove: Vec<String> = existing.into_iter().map(|entry| entry.name).collect();
        remove.retain(|name| replaces || add.iter().any(|(_, new)| new == name));
        remove.sort_by_key(|name| name != SUCCESS);
        Ok(Plan { version: PLAN_VERSION, job: self.job.clone(), run: self.folder.name().into(), remove, add })
    }

    /// Makes the plan binding. False if another run's commit came first.
    fn pledge(&mut self, plan: &Plan) -> io::Result<bool> {
        let (draft, home) = (self.file(READY).join(COMMIT), self.folder.parent());
        if let Err(cause) = draft.try_write(&serde_json::to_vec_pretty(plan)?) {
            return if self.file(READY).status().is_ok_and(|ready| ready.is_none()) { Ok(false) } else { Err(cause) };
        }
        // A rename that reports a failure may still have happened.
        self.is_pledged = true;
        match draft.rename(&home.join(COMMIT)) {
            Err(cause) if matches!(cause.kind(), AlreadyExists | NotFound) => self.is_pledged = false,
            outcome => outcome.and_then(|()| found(home.sync_directory()).map(drop))?,
        }
        Ok(self.is_pledged)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now, the next run sweeps.
        if !self.is_pledged && self.folder.remove_directory(true).is_ok() {
            let _ = self.folder.parent().remove_directory(false);
        }
    }
}

/// `part-m-00012.gz` as `part-m-`, 12 and `.gz`.
fn split_part_name(name: &str) -> Option<(&str, u64, &str)> {
    let start = ["-m-", "-r-", "part-"].iter().find_map(|mark| Some(name.find(mark)? + mark.len()))?;
    let end = start + name[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some((&name[..start], name[start..end].parse::<u32>().ok().filter(|_| end - start >= 5)?.into(), &name[end..]))
}

fn home_beside(target: &Location) -> Location {
    let name = target.name();
    target.parent().join(&format!(".{}{HIDDEN_FOLDER}", &name[..name.floor_char_boundary(200)]))
}

pub fn has_unfinished_commit(directory: &Location) -> Result<bool> {
    Ok(directory.join(HIDDEN_FOLDER).join(COMMIT).status()?.is_some())
}

fn finish_pending(target: &Location) -> Result<Option<Plan>> {
    let file = target.join(HIDDEN_FOLDER).join(COMMIT);
    let Some(bytes) = found(file.try_read()).map_err(|cause| file.failed("read", cause))? else { return Ok(None) };
    let plan = serde_json::from_slice::<Plan>(&bytes).ok().filter(|plan| plan.version == PLAN_VERSION);
    let plan = plan
        .ok_or_else(|| Error::storage(format!("{file} is an unfinished commit of a newer ladle; run that version")))?;
    carry_out(target, &plan)?;
    Ok(Some(plan))
}

/// Each step renames into or out of the plan's staging folder, so that it fails once it has been done.
fn carry_out(target: &Location, plan: &Plan) -> Result<()> {
    let home = target.join(HIDDEN_FOLDER);
    let folder = home.join(&plan.run);
    let step = |from: Location, to: Location, may_exist: bool| match from.rename(&to) {
        Err(cause) if cause.kind() == NotFound || (may_exist && cause.kind() == AlreadyExists) => Ok(()),
        outcome => outcome.map_err(|cause| from.failed(&format!("rename to {to} the file"), cause)),
    };
    let staged = folder.list()?;
    let is_staged = |name: &String| staged.binary_search_by(|entry| entry.name.cmp(name)).is_ok();
    if staged.is_empty() && read_again(&home, plan)? {
        return Err(Error::storage(format!(
            "{folder} is gone, but {home}/{COMMIT} needs it; check {target}, then remove that file"
        )));
    }
    if plan.add.iter().all(|(name, _)| is_staged(name)) {
        for name in &plan.remove {
            step(target.join(name), folder.join(OLD).join(name), true)?;
        }
    }
    for (staged, published) in &plan.add {
        step(folder.join(staged), target.join(published), false)?;
    }
    target.sync_directory().map_err(|cause| target.failed("publish", cause))?;
    for rival in home.list()?.iter().filter(|entry| entry.is_directory && entry.name != plan.run) {
        let (ready, stale) = (home.join(&rival.name).join(READY), format!("{TRASH_PREFIX}{}", run_id::new()));
        step(ready, folder.join(OLD).join(&stale), true)?;
    }
    step(home.join(COMMIT), folder.join(COMMIT), true)?;
    discard(&folder);
    let _ = home.remove_directory(false);
    Ok(())
}

/// Whether the plan is still the binding one.
fn read_again(home: &Location, plan: &Plan) -> Result<bool> {
    let bytes = found(home.join(COMMIT).try_read()).map_err(|cause| home.failed("read", cause))?;
    Ok(bytes
        .and_then(|bytes| serde_json::from_slice::<Plan>(&bytes).ok())
        .is_some_and(|binding| binding.run == plan.run))
}

/// Removes what dead runs left in a home of staging folders.
fn sweep(home: &Location) {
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
fn discard(folder: &Location) {
    let trash = folder.parent().join(&format!("{TRASH_PREFIX}{}", run_id::new()));
    if let Err(cause) = found(folder.rename(&trash)).and_then(|_| trash.remove_directory(true)) {
        log::warn!("Cannot remove the leftover {folder}: {cause}");
    }
}

#[cfg(test)]
mod tests;
