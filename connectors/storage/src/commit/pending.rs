//! Carrying out a binding plan. Every step is safe to repeat, also by two runs at once.

mod undo;

use std::collections::{BTreeSet, HashMap};
use std::io;
use std::io::ErrorKind::{AlreadyExists, NotFound};
use std::time::{Duration, Instant};

use ladle_core::{Error, Result};

use super::catalog::Catalog;
use super::cleanup::{clear_away, discard};
use super::plan::{BEGUN, CommitPlan, OLD, READY, TRASH_PREFIX, home_beside, with_ancestors};
use crate::contract::{ObjectCopy, ObjectStorage, found};
use crate::location::Location;
use crate::names::{COMMIT, HIDDEN_FOLDER, SUCCESS};
use crate::run_id;

pub struct PendingCommit<'a> {
    plan: &'a CommitPlan,
    target: &'a Location,
    catalog: Option<&'a dyn Catalog>,
    home: Location,
    folder: Location,
}

/// Finishes or undoes another run's commit, or waits for its end. Returns the plan if this call finished it. `is_alone`
/// says that the caller holds the directory's lease, so the plan's own run is no longer at work on it.
pub fn settle(target: &Location, catalog: Option<&dyn Catalog>, is_alone: bool) -> Result<Option<CommitPlan>> {
    let Some(mut plan) = CommitPlan::read(&target.join(HIDDEN_FOLDER))? else { return Ok(None) };
    if plan.version == 1 {
        plan.appended = PendingCommit::new(&plan, target, catalog).find_appended()?;
    }
    let pending = PendingCommit::new(&plan, target, catalog);
    let is_dead = || is_alone || run_id::is_alive(&plan.run) == Some(false);
    if plan.catalog.is_some() && catalog.is_none() {
        pending.await_end(is_dead)?;
        return if pending.is_binding()? { pending.catalog().map(|_| None) } else { Ok(None) };
    }
    if pending.is_being_undone()? {
        // Go on with the undoing below, since the run that began it may have died too.
    } else if plan.appended.is_some() {
        pending.await_end(is_dead)?;
    } else {
        match pending.move_files() {
            Ok(()) => return pending.conclude().map(|()| Some(plan)),
            Err(error) if is_dead() && !target.is_in_bucket() && pending.folder.status()?.is_some() => {
                log::warn!("The commit that an interrupted run left cannot be finished: {error}");
            }
            Err(error) => return Err(error),
        }
    }
    if pending.is_binding()? && pending.undo()? {
        log::warn!("Undid the unfinished commit that an interrupted run left in {target}.");
    }
    Ok(None)
}

impl<'a> PendingCommit<'a> {
    pub fn new(plan: &'a CommitPlan, target: &'a Location, catalog: Option<&'a dyn Catalog>) -> Self {
        let home = target.join(HIDDEN_FOLDER);
        let folder = if plan.is_beside { home_beside(target) } else { home.clone() }.join(&plan.run);
        Self { plan, target, catalog, home, folder }
    }

    /// Carries out this run's own plan. After a failure, the target is put back as it was wherever that can be done.
    pub fn publish(&self) -> Result<()> {
        let moved = self.move_files();
        let may_undo = self.plan.appended.is_some() || (moved.is_err() && !self.target.is_in_bucket());
        let Err(error) = moved.and_then(|()| self.conclude()) else { return Ok(()) };
        if !may_undo {
            return Err(error.context("the next run will finish this commit"));
        }
        // A rename that reports a failure may still have happened.
        if self.folder.join(COMMIT).status().is_ok_and(|retired| retired.is_some()) {
            return Ok(());
        }
        Err(match self.undo() {
            Ok(true) => error.context("nothing is published"),
            Ok(false) => error,
            Err(_) => error.context("the next run will put the directory in order"),
        })
    }

    /// Waits for the plan's own run to finish it. Giving up too early is safe: a run whose plan is undone fails, and
    /// has published nothing.
    fn await_end(&self, is_dead: impl Fn() -> bool) -> Result<()> {
        let usual = Duration::from_secs(20) + Duration::from_millis(50) * self.plan.add.len() as u32;
        let patience = if run_id::is_alive(&self.plan.run).is_some() { usual * 10 } else { usual };
        let (start, file, mut pause) = (Instant::now(), self.home.join(COMMIT), Duration::from_millis(5));
        while !is_dead() && self.is_binding()? {
            let age = file.status()?.and_then(|entry| entry.modified.elapsed().ok()).unwrap_or_default();
            // The storage's clock may be some minutes behind this one.
            if start.elapsed().max(age.saturating_sub(Duration::from_secs(300))) > patience {
                break;
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(500));
        }
        Ok(())
    }

    fn catalog(&self) -> Result<&dyn Catalog> {
        let target = self.target;
        self.catalog.ok_or_else(|| {
            Error::storage(format!("an import into the Hive table at {target} was cut off; run it again"))
        })
    }

    fn folder_is_gone(&self) -> Error {
        let Self { folder, home, target, .. } = self;
        Error::storage(format!("{folder} is gone, but {home}/{COMMIT} needs it; check {target}, then remove that file"))
    }

    fn taken_for_dead(&self) -> Error {
        Error::storage(format!(
            "another run took this one for dead, and undid its commit to {}; run it again",
            self.target
        ))
    }

    fn move_files(&self) -> Result<()> {
        let sign = if self.target.is_in_bucket() { self.folder.join(BEGUN) } else { self.folder.clone() };
        if sign.status()?.is_none() && self.is_binding()? {
            return Err(if self.is_being_undone()? { self.taken_for_dead() } else { self.folder_is_gone() });
        }
        match self.target.storage.as_bucket() {
            Some(bucket) => self.copy_files(bucket).map_err(|cause| self.target.failed("publish", cause)),
            None => self.rename_files(),
        }
    }

    /// Tells the catalog, and ends the commit.
    fn conclude(&self) -> Result<()> {
        if let Some(entry) = &self.plan.catalog {
            // With the folder gone, the plan has been finished or undone, and there is nothing to tell.
            if self.target.is_in_bucket() || self.folder.status()?.is_some() {
                self.catalog()?.register(entry, &|| self.is_binding())?;
            }
        }
        if self.plan.appended.is_some() {
            return self.conclude_append();
        }
        self.retire(&self.folder)?;
        clear_away(self.plan, &self.folder, self.target);
        let _ = self.home.remove_directory(false);
        Ok(())
    }

    /// A run that is killed once its plan is retired has published, and a retry would add its rows again. So as little
    /// as possible comes after that.
    fn conclude_append(&self) -> Result<()> {
        if self.target.is_in_bucket() {
            // There, the plan alone is enough to undo an append.
            discard(&self.folder);
            return self.retire(&self.folder).map(drop);
        }
        // The folder must outlast the plan, since a run that undoes the plan shuts this one out by renaming it.
        if !self.retire(&self.folder)? {
            return Err(self.taken_for_dead());
        }
        // What cannot be removed now, the next run sweeps.
        let _ = self.folder.remove_directory(true).and_then(|()| self.home.remove_directory(false));
        Ok(())
    }

    /// The staged files stay until the commit is over, so that all of this can be done again.
    fn copy_files(&self, bucket: &dyn ObjectStorage) -> io::Result<()> {
        let Self { plan, folder, target, .. } = self;
        let added: HashMap<&str, &str> =
            plan.add.iter().map(|(staged, published)| (staged.as_str(), published.as_str())).collect();
        let copy = |(path, length): (String, u64)| {
            let own = &path[folder.path.len() + 1..];
            let (published, rest) =
                with_ancestors(own).find_map(|start| Some((added.get(start)?, &own[start.len()..])))?;
            let to = format!("{}/{published}{rest}", target.path);
            Some(ObjectCopy { from: path, to, length })
        };
        let success = target.join(SUCCESS).path;
        let (last, copies): (Vec<_>, Vec<_>) =
            bucket.objects_below(&folder.path)?.into_iter().filter_map(copy).partition(|copy| copy.to == success);
        if plan.remove.iter().any(|path| path == SUCCESS) {
            bucket.delete(&[success])?;
        }
        bucket.copy(&copies)?;
        let removed: BTreeSet<&str> = plan.remove.iter().map(String::as_str).filter(|path| *path != SUCCESS).collect();
        if !removed.is_empty() {
            let new: BTreeSet<&String> = copies.iter().map(|copy| &copy.to).collect();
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
    fn rename_files(&self) -> Result<()> {
        let Self { plan, folder, target, .. } = self;
        // Old files are removed only until the first new one is added. After that, a file at a removed path is a new
        // one.
        if plan.add.first().map_or(Ok(true), |(first, _)| folder.join(first).status().map(|entry| entry.is_some()))? {
            for (index, path) in plan.remove.iter().enumerate() {
                step(&target.join(path), &folder.join(OLD).join(&index.to_string()), true)?;
            }
        }
        for (staged, published) in &plan.add {
            let (from, to) = (folder.join(staged), target.join(published));
            if !step(&from, &to, false)? && from.status()?.is_some() {
                return Err(Error::storage(format!("cannot publish {to}: its directory has been removed")));
            }
        }
        self.sync_directories()
    }

    fn sync_directories(&self) -> Result<()> {
        let changed = self.plan.add.iter().map(|(_, path)| path).chain(&self.plan.remove);
        let directories: BTreeSet<_> =
            changed.map(|path| path.rsplit_once('/').map_or("", |(directory, _)| directory)).collect();
        for directory in directories {
            found(self.target.join(directory).sync_directory())
                .map_err(|cause| self.target.failed("publish", cause))?;
        }
        Ok(())
    }

    /// Moves the plan into `folder`, so that it is no longer binding. False if that folder is gone, or another run came
    /// first.
    fn retire(&self, folder: &Location) -> Result<bool> {
        let (home, failed) = (&self.home, |cause| self.target.failed("publish", cause));
        if let Some(bucket) = home.storage.as_bucket() {
            return bucket.delete(&[home.join(COMMIT).path]).map(|()| true).map_err(failed);
        }
        for rival in home.list()?.iter().filter(|entry| entry.is_directory && entry.name != folder.name()) {
            let stale = folder.join(OLD).join(&format!("{TRASH_PREFIX}{}", run_id::new()));
            step(&home.join(&rival.name).join(READY), &stale, true)?;
        }
        let has_retired = step(&home.join(COMMIT), &folder.join(COMMIT), true)?;
        // If a power cut brought the plan back, an append that has reported success would be undone.
        found(home.sync_directory()).map_err(failed)?;
        Ok(has_retired)
    }

    fn is_binding(&self) -> Result<bool> {
        Ok(CommitPlan::read(&self.home)?.is_some_and(|binding| binding.run == self.plan.run))
    }
}

/// Makes one of a plan's renames. False if it has been made already, or is no longer called for.
fn step(from: &Location, to: &Location, may_exist: bool) -> Result<bool> {
    match from.rename(to) {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == NotFound || (may_exist && cause.kind() == AlreadyExists) => Ok(false),
        // HDFS checks the permissions before it looks for the file.
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied && from.status()?.is_none() => Ok(false),
        Err(cause) => Err(from.failed(&format!("rename to {to} the file"), cause)),
    }
}
