//! A run's staging folder, and the steps that commit its files.

use std::collections::HashSet;
use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound, PermissionDenied};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ladle_core::{Error, IfExists, Result, lock};

use super::catalog::Catalog;
use super::change::{Change, Planner, last_commit, overtaken};
use super::cleanup::sweep;
use super::if_exists::{admit, already_exists};
use super::pending::{PendingCommit, settle};
use super::plan::{BEGUN, CommitPlan, OLD, READY, home_beside};
use super::recovery::{recover, recover_above};
use super::sealed::{VERSION, seal};
use super::state::State;
use crate::contract::found;
use crate::location::Location;
use crate::names::{COMMIT, HIDDEN_FOLDER, STATE, SUCCESS, is_hidden};
use crate::run_id;

const MOST_ATTEMPTS: usize = 100;

/// Gives one of ladle's directories the permissions of `model`, so that the runs of several users can settle each
/// other's commits. Only the directory's owner can change them, so a failure is ignored: the owner's next run does it.
fn share(directory: &Location, model: &Location) {
    let _ = directory.storage.share_like(&directory.path, &model.path);
}

/// A private folder of files that are to be published. Dropped without a commit, it is removed.
pub struct Staging {
    target: Location,
    if_exists: IfExists,
    job: String,
    catalog: Option<Arc<dyn Catalog>>,
    folder: Location,
    is_in_target: bool,
    /// Whether several users may write to the target.
    is_shared: bool,
    /// The partitions' directories that have been made in the folder.
    directories: Mutex<HashSet<String>>,
    /// Once a plan may be binding, the folder belongs to whoever finishes it.
    may_be_binding: bool,
}

impl Staging {
    pub fn begin(target: &Location, if_exists: IfExists, job: &str, catalog: Option<Arc<dyn Catalog>>) -> Result<Self> {
        recover_above(target)?;
        let (inside, beside) = (target.join(HIDDEN_FOLDER), home_beside(target));
        // On S3, nothing is staged beside the target, since an account's rights often end at its prefix.
        sweep(if target.is_in_bucket() { &inside } else { &beside }, target);
        let mut exists = admit(if_exists, target)?;
        if exists {
            recover(target, catalog.as_deref())?;
            if if_exists == IfExists::Fail {
                exists = admit(if_exists, target)?;
            }
        }
        let is_in_target = exists || target.is_in_bucket();
        let home = if is_in_target { inside } else { beside };
        let (folder, model) = (home.join(&run_id::new()), home.parent());
        let is_shared = model.storage.is_shared(&model.path);
        let make = || folder.make_directory(true);
        // Another run may remove the empty home before the folder is in it, or have made it and not shared it yet.
        let again = |cause: io::Error| {
            if cause.kind() == PermissionDenied {
                std::thread::sleep(Duration::from_millis(100));
            }
            make()
        };
        make().or_else(again).or_else(again).map_err(|cause| match cause.kind() {
            PermissionDenied if is_shared => {
                target.failed("write to", format!("{cause}; {home} needs the same permissions as {model}"))
            }
            _ => target.failed("write to", cause),
        })?;
        if is_shared {
            share(&home, &model);
        }
        let staging = Self {
            target: target.clone(),
            if_exists,
            job: job.into(),
            catalog,
            folder,
            is_in_target,
            is_shared: is_shared && is_in_target,
            directories: Mutex::default(),
            may_be_binding: false,
        };
        staging.share(&staging.folder);
        if target.is_in_bucket() {
            staging.file(BEGUN).write(&[])?;
        }
        Ok(staging)
    }

    fn share(&self, directory: &Location) {
        if self.is_shared {
            share(directory, &self.target);
        }
    }

    /// Makes the directory for a partition's files, whose `path` is relative to the target.
    pub fn directory(&self, path: &str) -> Result<Location> {
        let directory = self.file(path);
        if path.is_empty() || lock(&self.directories).contains(path) {
            return Ok(directory);
        }
        self.directory(path.rsplit_once('/').map_or("", |(parent, _)| parent))?;
        let joins_old = self.is_in_target && self.if_exists != IfExists::Replace && !self.target.is_in_bucket();
        if !joins_old || self.make_in_partition(path).is_err() {
            directory.make_directory(false).map_err(|cause| directory.failed("create", cause))?;
        }
        lock(&self.directories).insert(path.into());
        Ok(directory)
    }

    /// A directory that starts out in a partition inherits its group and default ACL, and hands them on to its files.
    fn make_in_partition(&self, path: &str) -> io::Result<()> {
        let partition = self.target.join(path);
        let new = partition.join(&format!("{HIDDEN_FOLDER}-{:016x}", fastrand::u64(..)));
        new.make_directory(false)?;
        if self.is_shared {
            share(&new, &partition);
        }
        new.rename(&self.file(path)).inspect_err(|_| drop(new.remove_directory(false)))
    }

    /// Where to stage the file that is to have this path, which is relative to the target.
    pub fn file(&self, path: &str) -> Location {
        self.folder.join(path)
    }

    /// Stages empty files of these names in a directory.
    pub fn mark(&self, directory: &str, names: &[&str]) -> Result<()> {
        let directory = self.directory(directory)?;
        names.iter().try_for_each(|name| directory.join(name).write(&[]))
    }

    /// Publishes the staged files, and `_SUCCESS` last.
    pub fn commit(mut self, change: &Change) -> Result<()> {
        recover_above(&self.target)?;
        self.file(SUCCESS).write(&[])?;
        let target = self.target.clone();
        let failed = |cause| target.failed("publish", cause);
        self.folder.sync_directory().map_err(failed)?;
        let must_move = !self.is_in_target;
        if must_move && self.catalog.is_some() {
            target.make_directory(true).and_then(|()| self.move_into_target()).map_err(failed)?;
        } else if must_move {
            if let Some(state) = &change.state {
                self.file(HIDDEN_FOLDER).make_directory(false).map_err(failed)?;
                let added = self.folder.list()?.into_iter().map(|entry| entry.name);
                self.stage_state(state, added, &format!("{HIDDEN_FOLDER}/{STATE}"))?;
            }
            match self.folder.rename(&target) {
                Err(cause) if cause.kind() != AlreadyExists => return Err(failed(cause)),
                Err(_) if self.if_exists == IfExists::Fail => return Err(already_exists(&target)),
                Err(_) => self.move_into_target().map_err(failed)?,
                Ok(()) => return target.parent().sync_directory().map_err(failed),
            }
        }
        let lease = target.exclude_others()?;
        self.file(OLD).make_directory(false).map_err(failed)?;
        self.share(&self.file(OLD));
        for attempt in 0..MOST_ATTEMPTS {
            self.file(READY)
                .remove_directory(true)
                .and_then(|()| self.file(READY).make_directory(false))
                .map_err(failed)?;
            self.share(&self.file(READY));
            settle(&target, self.catalog.as_deref(), lease.is_some())?;
            if target.is_in_bucket() {
                admit(self.if_exists, &target)?;
                self.file(BEGUN).status()?.ok_or_else(|| overtaken(&target))?;
            }
            let plan = self.plan(change, attempt)?;
            if self.make_binding(&plan).map_err(failed)? {
                return PendingCommit::new(&plan, &target, self.catalog.as_deref()).publish();
            }
        }
        Err(Error::storage(format!("cannot publish {target}: other runs keep changing it")))
    }

    fn stage_state(&self, state: &State, added: impl Iterator<Item = String>, path: &str) -> Result<()> {
        const MOST_ADDED: usize = 32;
        let is_data = |path: &String| !is_hidden(path.rsplit('/').next().unwrap_or_default());
        let added: Vec<String> = added.filter(is_data).take(MOST_ADDED).collect();
        let mut state = state.clone();
        state.generation += 1;
        if !added.is_empty() {
            state.added = added;
        }
        self.file(path).write(&seal(&state).map_err(Error::internal)?)?;
        self.file(path).parent().sync_directory().map_err(|cause| self.target.failed("publish", cause))
    }

    /// Moves the staging folder from beside the target into it, for a target that has been created meanwhile.
    fn move_into_target(&mut self) -> io::Result<()> {
        let moved = self.target.join(HIDDEN_FOLDER).join(self.folder.name());
        let attempt = || moved.parent().make_directory(false).and_then(|()| self.folder.rename(&moved));
        attempt().or_else(|_| attempt())?;
        let _ = self.folder.parent().remove_directory(false);
        self.folder = moved;
        self.is_shared = self.target.storage.is_shared(&self.target.path);
        [self.folder.parent(), self.folder.clone()].iter().for_each(|directory| self.share(directory));
        Ok(())
    }

    fn plan(&self, change: &Change, attempt: usize) -> Result<CommitPlan> {
        let (job, run) = (self.job.clone(), self.folder.name().into());
        let replaces = matches!(self.if_exists, IfExists::Replace | IfExists::ReplacePartitions);
        let mut plan = CommitPlan {
            version: VERSION,
            job,
            run,
            appended: (!replaces && change.state.is_none() && change.superseded.is_empty()).then(Vec::new),
            uses_trash: replaces && !self.catalog.as_ref().is_some_and(|catalog| catalog.purges()),
            ..CommitPlan::default()
        };
        let planner = Planner { change, if_exists: self.if_exists, target: &self.target, folder: &self.folder };
        planner.fill(&mut plan)?;
        let stored = format!("{HIDDEN_FOLDER}/{STATE}");
        if change.state.is_some() || self.if_exists == IfExists::Replace {
            plan.remove.push(stored.clone());
        }
        if let Some(state) = &change.state {
            if State::read(&self.target)?.generation != state.generation
                || last_commit(&self.target)? != change.last_commit
            {
                return Err(overtaken(&self.target));
            }
            let staged = format!(".state-{attempt}");
            self.stage_state(state, plan.add.iter().map(|(_, path)| path.clone()), &staged)?;
            plan.add.insert(0, (staged, stored));
        }
        plan.catalog = self.catalog.as_ref().map(|catalog| catalog.entry(&planner.leaves()?)).transpose()?;
        Ok(plan)
    }

    /// Makes the plan binding. False if another run's commit came first.
    fn make_binding(&mut self, plan: &CommitPlan) -> io::Result<bool> {
        let (draft, home) = (self.file(READY).join(COMMIT), self.target.join(HIDDEN_FOLDER));
        if let Err(cause) = draft.storage.write_short_lived(&draft.path, &seal(plan)?) {
            let is_stale = !home.is_in_bucket() && self.file(READY).status().is_ok_and(|ready| ready.is_none());
            return if is_stale { Ok(false) } else { Err(cause) };
        }
        // A rename that reports a failure may still have happened.
        self.may_be_binding = true;
        match draft.rename(&home.join(COMMIT)) {
            Err(cause) if matches!(cause.kind(), AlreadyExists | NotFound) => self.may_be_binding = false,
            outcome => outcome.and_then(|()| found(home.sync_directory()).map(drop))?,
        }
        Ok(self.may_be_binding)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // What cannot be removed now, the next run sweeps.
        if !self.may_be_binding && self.folder.remove_directory(true).is_ok() {
            let _ = self.folder.parent().remove_directory(false);
        }
    }
}
