//! A directory whose rows are written by other processes. Each attempt at a share writes a directory of its own, and
//! only those that are reported back are published, so an attempt that was given up doubles nothing.

use ladle_core::{Error, Job, Result, Sink};
use ladle_storage::{Location, discard, run_id};

use super::chunked::adopt;
use super::planned::PlannedFiles;
use super::sink::FileSink;

const PRESENCE: &str = ".shares";

pub struct Shares {
    sink: FileSink,
    folder: Folder,
}

/// It is named as a run's is, so that a later one sweeps it if this process dies.
struct Folder(Location);

impl Shares {
    pub(super) fn open(plan: PlannedFiles, job: &Job) -> Result<Self> {
        let sink = plan.sink(0, job)?;
        let folder = sink.files.staging.file("").parent().join(&run_id::new());
        folder.make_directory(true).map_err(|cause| folder.failed("create", cause))?;
        folder.join(PRESENCE).write(&[])?;
        Ok(Self { sink, folder: Folder(folder) })
    }

    pub fn folder(&self) -> &Location {
        &self.folder.0
    }

    /// A name in the folder for one attempt. It fails where the folder cannot be seen, as from another machine's disk.
    pub fn new_attempt(folder: &Location) -> Result<String> {
        let unseen = || {
            Error::storage(format!(
                "an executor does not see {folder}; the target must be storage that all machines share"
            ))
        };
        folder.join(PRESENCE).status()?.ok_or_else(unseen)?;
        Ok(format!("share-{:016x}", fastrand::u64(..)))
    }

    /// Takes these attempts, in this order, and gives the sink that publishes them.
    pub fn gather(mut self, attempts: &[String]) -> Result<Box<dyn Sink>> {
        attempts.iter().try_for_each(|attempt| adopt(&mut self.sink, &self.folder.0.join(attempt)))?;
        Ok(Box::new(self.sink))
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        discard(&self.0);
        let _ = self.0.parent().remove_directory(false);
    }
}
