//! What to do about a target directory that exists already.

use ladle_core::{Error, IfExists, Remedy, Result};

use super::plan::has_unfinished_commit;
use crate::location::Location;
use crate::names::{HIDDEN_FOLDER, STATE};

/// Returns whether the target exists. Fails if it does and must not.
pub fn admit(if_exists: IfExists, target: &Location) -> Result<bool> {
    match target.status_as_target()? {
        _ if target.name().is_empty() => Err(Error::usage(format!("{target} is the root; name a directory in it"))),
        Some(entry) if !entry.is_directory => Err(Error::storage(format!("{target} is a file, not a directory"))),
        // On S3, a new directory can be half published, or hold only what a dead run left.
        Some(_) if target.is_in_bucket() && has_unfinished_commit(target)? => Ok(true),
        Some(_) if target.is_in_bucket() && is_only_leftovers(target)? => Ok(false),
        Some(_) if if_exists == IfExists::Fail => Err(already_exists(target)),
        status => Ok(status.is_some()),
    }
}

fn is_only_leftovers(target: &Location) -> Result<bool> {
    Ok(target.list()?.iter().all(|entry| entry.name == HIDDEN_FOLDER)
        && target.join(HIDDEN_FOLDER).join(STATE).status()?.is_none())
}

pub fn already_exists(target: &Location) -> Error {
    Error::storage(format!("Output directory {target} already exists")).with_remedy(Remedy::ReplaceOrAppend)
}
