//! Removing staging folders. The files that a commit has replaced go to the storage's trash, under their old names.

use std::io;

use super::plan::{CommitPlan, OLD, TRASH_PREFIX, UNDO_PREFIX, has_unfinished_commit};
use crate::contract::found;
use crate::location::Location;
use crate::names::is_hidden;
use crate::run_id;

/// Removes the staging folder of a plan that is finished. As in Hadoop, what the trash refuses is not deleted.
pub fn clear_away(plan: &CommitPlan, folder: &Location, target: &Location) {
    match keep_replaced(plan, folder, target) {
        Ok(()) => discard(folder),
        Err(cause) => log::warn!("The replaced files stay in {folder}/{OLD}, since the trash refuses them: {cause}"),
    }
}

fn keep_replaced(plan: &CommitPlan, folder: &Location, target: &Location) -> io::Result<()> {
    let is_data = |path: &String| !path.split('/').any(is_hidden);
    if !plan.uses_trash || !plan.remove.iter().any(is_data) {
        return Ok(());
    }
    let Some(path) = target.storage.place_in_trash(&target.path)? else { return Ok(()) };
    let mut trash = target.clone();
    trash.path = path;
    for (index, path) in plan.remove.iter().enumerate() {
        let place = trash.join(path);
        if path.contains('/') {
            place.parent().make_directory(true)?;
        }
        found(folder.join(OLD).join(&index.to_string()).rename(&place))?;
    }
    log::info!("Moved the replaced files to the trash, at {trash}.");
    Ok(())
}

/// Removes the staging folders that dead runs have left in `home`, which is the hidden folder in or beside the target.
pub fn sweep(home: &Location, target: &Location) {
    for entry in home.list().unwrap_or_default() {
        let folder = home.join(&entry.name);
        let is_abandoned = entry.name.starts_with("run-")
            && folder.status().is_ok_and(|own| own.is_some_and(|own| run_id::is_abandoned(&own)));
        let is_over = is_abandoned || [TRASH_PREFIX, UNDO_PREFIX].iter().any(|start| entry.name.starts_with(start));
        // This is checked last, because the owner may have made its plan binding between our listing and its death.
        if is_over && has_unfinished_commit(target).is_ok_and(|has| !has) {
            match is_abandoned.then(|| CommitPlan::read(&folder)) {
                Some(Ok(Some(finished))) => {
                    if finished.appended.is_some() {
                        log::warn!("An earlier append to {target} published its rows, even if it did not exit with 0.");
                    }
                    clear_away(&finished, &folder, target);
                }
                _ => discard(&folder),
            }
        }
    }
    let _ = home.remove_directory(false);
}

/// Removes a folder. It is renamed first where that is possible, so that nobody can act on it while it is half removed.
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
