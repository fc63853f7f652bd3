//! Publishing files in a directory, all or nothing.
//!
//! A new directory is staged beside its place and appears by one rename. An existing one is changed by a plan of
//! renames: the plan becomes binding when it is renamed, without overwriting, to `.ladle/commit.json`. Whoever finds
//! that file carries it out. On S3 every commit has a plan, whose renames become copies.

use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::sync::Arc;

use ladle_engine::{Error, Remedy, Result};

use super::change::{Planner, last_commit, overtaken};
use super::location::found;
use super::plan::{self, BEGUN, COMMIT, OLD, Plan, READY, finish_pending, has_unfinished_commit, home_beside, sweep};
use super::state::STATE;
use super::{Catalog, Change, HIDDEN_FOLDER, Location, SUCCESS, State, is_hidden, run_id};

const MOST_ATTEMPTS: usize = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Fail,
    Append,
    Replace,
    /// Replaces only the partitions that get rows.
    ReplacePartitions,
}

impl IfExists {
    /// Whether the target exists, if it may.
    pub(crate) fn admit(self, target: &Location) -> Result<bool> {
        match target.status()? {
            _ if target.name().is_empty() => Err(Error::usage(format!("{target} is the root; name a directory in it"))),
            Some(entry) if !entry.is_directory => Err(Error::storage(format!("{target} is a file, not a directory"))),
            // There, a new directory can be half published, or hold only what a dead run left.
            Some(_) if target.is_in_bucket() && has_unfinished_commit(target)? => Ok(true),
            Some(_) if target.is_in_bucket() && is_only_leftovers(target)? => Ok(false),
            Some(_) if self == Self::Fail => Err(already_exists(target)),
            status => Ok(status.is_some()),
        }
    }
}

fn is_only_leftovers(target: &Location) -> Result<bool> {
    Ok(target.list()?.iter().all(|entry| entry.name == HIDDEN_FOLDER)
        && target.join(HIDDEN_FOLDER).join(STATE).status()?.is_none())
}

fn already_exists(target: &Location) -> Error {
    Error::storage(format!("Output directory {target} already exists")).with_remedy(Remedy::ReplaceOrAppend)
}

/// Finishes and clears up after earlier runs. Returns the job whose interrupted commit this finished.
pub fn recover(target: &Location, catalog: Option<&dyn Catalog>) -> Result<Option<String>> {
    let _turn = target.exclude_others()?;
    let finished = finish_pending(target, catalog)?.filter(|plan| run_id::is_alive(&plan.run) != Some(true));
    sweep(&target.join(HIDDEN_FOLDER), target);
    Ok(finished
        .inspect(|_| log::warn!("Finished the commit that an interrupted run left in {target}."))
        .map(|plan| plan.job))
}

/// A private folder of files that are to be published. Dropped without a commit, it is removed.
pub struct Staging {
    target: Location,
    if_exists: IfExists,
    job: String,
    catalog: Option<Arc<dyn Catalog>>,
    folder: Location,
    is_in_target: bool,
    /// Once a plan may be binding, the folder belongs to whoever finishes it.
    is_pledged: bool,
}

impl Staging {
    /// `None` means that this finished the very commit that `job` stands for, which must not be done twice.
    pub fn begin(
        target: &Location,
        if_exists: IfExists,
        job: &str,
        catalog: Option<Arc<dyn Catalog>>,
    ) -> Result<Option<Self>> {
        let (inside, beside) = (target.join(HIDDEN_FOLDER), home_beside(target));
        sweep(&beside, target);
        let exists = if_exists.admit(target)?;
        if exists {
            let is_done = recover(target, catalog.as_deref())?.as_deref() == Some(job);
            if is_done && matches!(if_exists, IfExists::Append | IfExists::Fail) {
                return Ok(None);
            } else if if_exists == IfExists::Fail {
                return Err(already_exists(target));
            }
        }
        let folder = if exists { inside } else { beside }.join(&run_id::new());
        // Another run may remove the empty home between its creation and the folder's.
        let made = folder.make_directory(true).or_else(|_| folder.make_directory(true));
        made.map_err(|cause| target.failed("write to", cause))?;
        if target.is_in_bucket() {
            folder.join(BEGUN).write(&[])?;
        }
        Ok(Some(Self {
            target: target.clone(),
            if_exists,
            job: job.into(),
            catalog,
            folder,
            is_in_target: exists,
            is_pledged: false,
        }))
    }

    /// `path` is relative to the target.
    pub fn file(&self, path: &str) -> Location {
        self.folder.join(path)
    }

    /// Stages empty files of these names in a directory.
    pub fn mark(&self, directory: &str, names: &[&str]) -> Result<()> {
        let directory = self.file(directory);
        directory.make_directory(true).map_err(|cause| directory.failed("create", cause))?;
        names.iter().try_for_each(|name| directory.join(name).write(&[]))
    }

    /// Publishes the staged files, and `_SUCCESS` last.
    pub fn commit(mut self, change: &Change) -> Result<()> {
        self.file(SUCCESS).write(&[])?;
        let target = self.target.clone();
        let failed = |cause| target.failed("publish", cause);
        self.folder.sync_directory().map_err(failed)?;
        let must_move = !self.is_in_target && !target.is_in_bucket();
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
        let _turn = target.exclude_others()?;
        self.file(OLD).make_directory(false).map_err(failed)?;
        for attempt in 0..MOST_ATTEMPTS {
            self.file(READY)
                .remove_directory(true)
                .and_then(|()| self.file(READY).make_directory(false))
                .map_err(failed)?;
            finish_pending(&target, self.catalog.as_deref())?;
            if target.is_in_bucket() {
                self.if_exists.admit(&target)?;
                self.file(BEGUN).status()?.ok_or_else(|| overtaken(&target))?;
            }
            let plan = self.plan(change, attempt)?;
            if self.pledge(&plan).map_err(failed)? {
                let outcome = plan.carry_out(&target, self.catalog.as_deref());
                return outcome.map_err(|error| error.context("the next run will finish this commit"));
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
        self.file(path).write(&serde_json::to_vec_pretty(&state).map_err(Error::internal)?)?;
        self.file(path).parent().sync_directory().map_err(|cause| self.target.failed("publish", cause))
    }

    /// For when the target has come to exist meanwhile.
    fn move_into_target(&mut self) -> io::Result<()> {
        let moved = self.target.join(HIDDEN_FOLDER).join(self.folder.name());
        let attempt = || moved.parent().make_directory(false).and_then(|()| self.folder.rename(&moved));
        attempt().or_else(|_| attempt())?;
        let _ = self.folder.parent().remove_directory(false);
        self.folder = moved;
        Ok(())
    }

    fn plan(&self, change: &Change, attempt: usize) -> Result<Plan> {
        let (job, run) = (self.job.clone(), self.folder.name().into());
        let mut plan = Plan {
            version: plan::VERSION,
            job,
            run,
            is_beside: !self.is_in_target && self.target.is_in_bucket(),
            remove: Vec::new(),
            add: Vec::new(),
            catalog: None,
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
    fn pledge(&mut self, plan: &Plan) -> io::Result<bool> {
        let (draft, home) = (self.file(READY).join(COMMIT), self.target.join(HIDDEN_FOLDER));
        if let Err(cause) = draft.storage.write_short_lived(&draft.path, &serde_json::to_vec_pretty(plan)?) {
            let is_stale = !home.is_in_bucket() && self.file(READY).status().is_ok_and(|ready| ready.is_none());
            return if is_stale { Ok(false) } else { Err(cause) };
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

#[cfg(test)]
mod tests;
