//! Putting a directory in order after runs that were interrupted.

use ladle_core::Result;

use super::catalog::Catalog;
use super::cleanup::sweep;
use super::pending::settle;
use super::plan::committing_above;
use crate::location::Location;
use crate::names::HIDDEN_FOLDER;
use crate::run_id;

/// Finishes or undoes an unfinished commit, and removes what dead runs have left.
pub fn recover(target: &Location, catalog: Option<&dyn Catalog>) -> Result<()> {
    let lease = target.exclude_others()?;
    if settle(target, catalog, lease.is_some())?.is_some_and(|plan| run_id::is_alive(&plan.run) != Some(true)) {
        log::warn!("Finished the commit that an interrupted run left in {target}.");
    }
    sweep(&target.join(HIDDEN_FOLDER), target);
    Ok(())
}

/// Recovers the directories above a partition. This must come before writing to it: if their commit were settled later,
/// it would remove what has been written since.
pub fn recover_above(target: &Location) -> Result<()> {
    committing_above(target).try_for_each(|directory| recover(&directory, None))
}
