//! Moving the files that a commit has replaced into the storage's trash, under the names that they had.

use std::io;

use super::location::found;
use super::plan::{OLD, Plan, discard};
use super::{Location, is_hidden};

/// Removes the staging folder of a plan that is finished. As in Hadoop, what the trash refuses is not deleted.
pub fn clear_away(plan: &Plan, folder: &Location, target: &Location) {
    match keep_replaced(plan, folder, target) {
        Ok(()) => discard(folder),
        Err(cause) => log::warn!("The replaced files stay in {folder}/{OLD}, since the trash refuses them: {cause}"),
    }
}

fn keep_replaced(plan: &Plan, folder: &Location, target: &Location) -> io::Result<()> {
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
