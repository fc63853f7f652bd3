//! What a commit is to do to a directory, worked out as renames against what is there now.

use std::collections::BTreeMap;
use std::time::SystemTime;

use ladle_core::{Error, IfExists, Result};

use super::catalog::LeafChange;
use super::listing::{below, data_below, files_below};
use super::plan::{CommitPlan, has_unfinished_commit};
use super::recovery::recover;
use super::state::State;
use crate::location::Location;
use crate::names::{HIDDEN_FOLDER, SUCCESS};

#[derive(Default)]
pub struct Change {
    /// The directories that rows go into or out of, by their relative paths, with how many rows each gains.
    pub leaves: BTreeMap<String, i64>,
    /// Files whose rows the staged ones replace.
    pub superseded: Vec<String>,
    /// The state to store. The commit fails unless the stored state still has this one's generation.
    pub state: Option<State>,
    /// The [`last_commit`] when that state was read. Commits that store no state change it too.
    pub last_commit: Option<SystemTime>,
}

pub struct Planner<'a> {
    pub change: &'a Change,
    pub if_exists: IfExists,
    pub target: &'a Location,
    pub folder: &'a Location,
}

impl Planner<'_> {
    /// Adds the renames to the plan. The old `_SUCCESS` is removed first, and the new one is added last.
    pub fn fill(&self, plan: &mut CommitPlan) -> Result<()> {
        self.directory("", plan)?;
        for path in &self.change.superseded {
            self.target.join(path).status()?.ok_or_else(|| overtaken(self.target))?;
            plan.remove.push(path.clone());
        }
        plan.remove.sort_by_key(|path| path != SUCCESS);
        plan.add.sort_by_key(|(path, _)| path == SUCCESS);
        plan.appended.iter_mut().for_each(|files| files.sort_by_key(|(path, _)| path == SUCCESS));
        Ok(())
    }

    fn replaces(&self, path: &str) -> bool {
        match self.if_exists {
            IfExists::Replace => true,
            IfExists::ReplacePartitions => self.change.leaves.contains_key(path),
            IfExists::Fail | IfExists::Append => false,
        }
    }

    fn directory(&self, path: &str, plan: &mut CommitPlan) -> Result<()> {
        let directory = self.target.join(path);
        let (mut existing, mut staged) = (directory.list()?, self.folder.join(path).list()?);
        // A partition can be the target of other jobs, and have a commit of its own.
        let is_target = !path.is_empty() && existing.iter().any(|entry| entry.name == HIDDEN_FOLDER);
        if is_target && has_unfinished_commit(&directory)? {
            recover(&directory, None)?;
            existing = directory.list()?;
        }
        existing.retain(|entry| entry.name != HIDDEN_FOLDER);
        staged.retain(|entry| !entry.name.starts_with('.') || entry.name.contains('='));
        if self.replaces(path) {
            plan.remove.extend(existing.drain(..).map(|entry| below(path, &entry.name)));
        }
        let files = existing.iter().filter(|entry| !entry.is_directory);
        let first = files.filter_map(|entry| Some(split_part_name(&entry.name)?.1 + 1)).max().unwrap_or(0);
        let mut numbers: Vec<u64> = staged.iter().filter_map(|entry| Some(split_part_name(&entry.name)?.1)).collect();
        numbers.sort();
        numbers.dedup();
        for entry in staged {
            let name = match split_part_name(&entry.name).filter(|_| !entry.is_directory) {
                Some((prefix, number, suffix)) => {
                    format!("{prefix}{:05}{suffix}", first + numbers.partition_point(|other| *other < number) as u64)
                }
                None => entry.name.clone(),
            };
            match existing.binary_search_by(|other| other.name.cmp(&name)).map(|index| &existing[index]) {
                Ok(old) if old.is_directory && entry.is_directory => self.directory(&below(path, &name), plan)?,
                Ok(_) if entry.is_directory => {
                    return Err(Error::storage(format!("{} is a file", self.target.join(&below(path, &name)))));
                }
                old => {
                    plan.remove.extend(old.ok().map(|_| below(path, &name)));
                    plan.add.push((below(path, &entry.name), below(path, &name)));
                    match &mut plan.appended {
                        Some(files) if entry.is_directory => {
                            files.extend(files_below(self.folder, &below(path, &name), &|_| true)?);
                        }
                        Some(files) => files.push((below(path, &name), entry.length)),
                        None => {}
                    }
                }
            }
        }
        Ok(())
    }

    pub fn leaves(&self) -> Result<Vec<LeafChange>> {
        let leaf = |(path, rows): (&String, &i64)| {
            let old = if self.replaces(path) { Vec::new() } else { data_below(self.target, path)? };
            let (files_before, bytes_before) = (old.len(), old.iter().map(|(_, length)| length).sum());
            let kept = old.into_iter().filter(|(path, _)| !self.change.superseded.contains(path));
            let lengths: Vec<u64> = kept.chain(data_below(self.folder, path)?).map(|(_, length)| length).collect();
            let (files, bytes) = (lengths.len(), lengths.iter().sum());
            Ok(LeafChange { path: path.clone(), rows_gained: *rows, files_before, bytes_before, files, bytes })
        };
        self.change.leaves.iter().map(leaf).collect()
    }
}

/// When the directory was last committed to, going by its `_SUCCESS` file.
pub fn last_commit(directory: &Location) -> Result<Option<SystemTime>> {
    Ok(directory.join(SUCCESS).status()?.map(|entry| entry.modified))
}

/// The error for a run that cannot publish because another has changed its target first.
pub fn overtaken(target: impl std::fmt::Display) -> Error {
    Error::storage(format!("another run changed {target} meanwhile, so this one published nothing; run it again"))
}

/// Splits `part-m-00012.gz` into `part-m-`, 12 and `.gz`.
fn split_part_name(name: &str) -> Option<(&str, u64, &str)> {
    let start = ["-m-", "-r-", "part-"].iter().find_map(|mark| Some(name.find(mark)? + mark.len()))?;
    let end = start + name[start..].bytes().take_while(u8::is_ascii_digit).count();
    Some((&name[..start], name[start..end].parse::<u32>().ok().filter(|_| end - start >= 5)?.into(), &name[end..]))
}
