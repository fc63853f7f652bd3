//! A directory whose rows are written by other processes. Each attempt at a share writes a directory of its own, and
//! only those that are reported back are published, so an attempt that was given up doubles nothing.

use ladle_core::{Error, Job, Result, RunShares, conclude};
use ladle_storage::{Location, discard, run_id};

use super::chunked::adopt;
use super::planned::PlannedFiles;

const PRESENCE: &str = ".shares";

/// It is named as a run's is, so that a later one sweeps it if this process dies.
struct Folder(Location);

/// The ticket is the URI of a folder, and each receipt the name of an attempt's directory in it.
pub(super) fn write(plan: PlannedFiles, run: RunShares<'_>, job: &Job) -> Result<()> {
    let mut sink = plan.sink(0, job)?;
    let folder = Folder(sink.files.staging.file("").parent().join(&run_id::new()));
    folder.0.make_directory(true).map_err(|cause| folder.0.failed("create", cause))?;
    folder.0.join(PRESENCE).write(&[])?;
    run(folder.0.to_string())?.iter().try_for_each(|attempt| adopt(&mut sink, &folder.0.join(attempt)))?;
    drop(folder);
    conclude(Box::new(sink), job)
}

/// A directory for one attempt, and its name. It fails where the folder cannot be seen, as from another machine's disk.
pub(super) fn new_attempt(target: &Location, ticket: &str) -> Result<(Location, String)> {
    let unseen = || {
        Error::storage(format!("an executor does not see {ticket}; the target must be storage that all machines share"))
    };
    let folder = target.resolve_near(ticket).ok_or_else(unseen)?;
    folder.join(PRESENCE).status()?.ok_or_else(unseen)?;
    let name = format!("share-{:016x}", fastrand::u64(..));
    Ok((folder.join(&name), name))
}

impl Drop for Folder {
    fn drop(&mut self) {
        discard(&self.0);
        let _ = self.0.parent().remove_directory(false);
    }
}
