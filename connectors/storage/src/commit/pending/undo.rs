//! Undoing a binding plan, however far it has got.
//!
//! The staging folder is renamed first. Every step forward goes through its old name, so from then on none can be
//! taken, even by a run that was wrongly thought to be dead.

use std::collections::{BTreeSet, HashMap};

use ladle_core::Result;

use super::{PendingCommit, step};
use crate::commit::cleanup::discard;
use crate::commit::listing::files_below;
use crate::commit::plan::{OLD, UNDO_PREFIX, with_ancestors};
use crate::contract::ObjectStorage;
use crate::location::Location;
use crate::names::{HIDDEN_FOLDER, SUCCESS, is_hidden};

impl PendingCommit<'_> {
    fn folder_to_undo(&self) -> Location {
        self.folder.parent().join(&format!("{UNDO_PREFIX}{}", self.plan.run))
    }

    pub(super) fn is_being_undone(&self) -> Result<bool> {
        Ok(!self.target.is_in_bucket() && self.folder_to_undo().status()?.is_some())
    }

    /// False if the plan is no longer binding. On S3, only an append can be undone.
    pub(super) fn undo(&self) -> Result<bool> {
        let bucket = self.target.storage.as_bucket();
        let folder = if bucket.is_some() { self.folder.clone() } else { self.folder_to_undo() };
        if bucket.is_none() {
            step(&self.folder, &folder, true)?;
            if folder.status()?.is_none() && self.is_binding()? {
                return Err(self.folder_is_gone());
            }
        }
        if !self.is_binding()? {
            return Ok(false);
        }
        match bucket {
            Some(bucket) => self.delete_copies(bucket)?,
            None => self.rename_back(&folder)?,
        }
        if let Some(entry) = self.plan.catalog.as_ref().filter(|_| self.plan.appended.is_some()) {
            self.catalog()?.withdraw(entry)?;
        }
        self.retire(&folder)?;
        discard(&folder);
        let _ = self.home.remove_directory(false);
        Ok(true)
    }

    /// Works out the files of a plain append, which a plan of version 1 does not list. `None` for any other plan.
    pub(super) fn find_appended(&self) -> Result<Option<Vec<(String, u64)>>> {
        let Self { plan, folder, target, .. } = self;
        let is_marker = |path: &String| !path.starts_with(HIDDEN_FOLDER) && path.split('/').any(is_hidden);
        if !plan.remove.iter().all(is_marker) || plan.add.iter().any(|(_, path)| path.starts_with(HIDDEN_FOLDER)) {
            return Ok(None);
        }
        let mut files = Vec::new();
        for (staged, published) in &plan.add {
            let (root, entry) = match folder.join(staged).status()? {
                None => (*target, target.join(published).status()?),
                entry => (folder, entry),
            };
            match entry {
                Some(entry) if entry.is_directory => files.extend(files_below(root, published, &|_| true)?),
                entry => files.extend(entry.map(|entry| (published.clone(), entry.length))),
            }
        }
        Ok(Some(files))
    }

    /// Whether the plan's file is at this path. The length is compared because another writer may have put a file there
    /// since.
    fn is_published(&self, path: &str, length: u64) -> Result<bool> {
        Ok(self.target.join(path).status()?.is_some_and(|entry| entry.length == length))
    }

    /// Undoes an append on S3. An append overwrites only empty marker files, so the copies that replaced those can
    /// stay.
    fn delete_copies(&self, bucket: &dyn ObjectStorage) -> Result<()> {
        let (was_there, mut copies) = (|path: &str| self.plan.remove.iter().any(|old| old == path), Vec::new());
        for (path, length) in self.plan.appended.iter().flatten().rev() {
            if (path == SUCCESS || !was_there(path)) && self.is_published(path, *length)? {
                copies.push(self.target.join(path).path);
            }
        }
        bucket.delete(&copies).map_err(|cause| self.target.failed("write to", cause))?;
        if was_there(SUCCESS) { self.target.join(SUCCESS).write(&[]) } else { Ok(()) }
    }

    fn rename_back(&self, folder: &Location) -> Result<()> {
        let Self { plan, target, .. } = self;
        let mut moved = Vec::new();
        for (staged, published) in &plan.add {
            moved.extend(folder.join(staged).status()?.is_none().then_some((published.as_str(), staged.as_str())));
        }
        match &plan.appended {
            Some(files) => self.take_back(files, &moved.into_iter().collect(), folder)?,
            None => {
                for (published, staged) in moved.into_iter().rev() {
                    step(&target.join(published), &folder.join(staged), true)?;
                }
            }
        }
        for (index, path) in plan.remove.iter().enumerate().rev() {
            step(&folder.join(OLD).join(&index.to_string()), &target.join(path), true)?;
        }
        self.sync_directories()
    }

    /// Removes an append's files one by one, since others may have written to a new partition while the plan was
    /// unfinished.
    fn take_back(&self, files: &[(String, u64)], moved: &HashMap<&str, &str>, folder: &Location) -> Result<()> {
        let mut new_directories = BTreeSet::new();
        for (path, length) in files.iter().rev() {
            let Some(depth) = with_ancestors(path).position(|start| moved.contains_key(start)) else { continue };
            new_directories.extend(with_ancestors(path).skip(1).take(depth));
            if self.is_published(path, *length)? {
                step(&self.target.join(path), &folder.join(OLD).join(&ladle_core::digest(path)), true)?;
            }
        }
        for directory in new_directories.into_iter().rev() {
            let _ = self.target.join(directory).remove_directory(false);
        }
        Ok(())
    }
}
