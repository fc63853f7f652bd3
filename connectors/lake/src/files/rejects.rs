//! Keeping the records that a job set aside.

use std::io::Write;

use ladle_core::{Error, IfExists, Job, Result};
use ladle_storage::{Change, Location, Staging};

use super::Marker;

/// Adds a part file of the records as they were, and a hidden file with the reason for each, in the same order.
/// Text that is mended there can be exported with the job's own settings.
pub fn publish_rejects(directory: &Location, markers: &[Marker], job: &Job) -> Result<()> {
    let rejects = job.rejects();
    if rejects.is_empty() {
        return Ok(());
    }
    let staging = Staging::begin(directory, IfExists::Append, &fastrand::u64(..).to_string(), None)?;
    let records: Vec<u8> = rejects.iter().flat_map(|reject| &reject.record).copied().collect();
    let reasons: String = rejects.iter().map(|reject| reject.reason.replace(['\n', '\r'], " ") + "\n").collect();
    for (name, bytes) in [("part-m-00000", &records[..]), ("_reasons-m-00000", reasons.as_bytes())] {
        let mut output = staging.file(name).create(&Job::default())?;
        output
            .write_all(bytes)
            .and_then(|()| output.close())
            .map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))?;
    }
    let markers = markers.iter().map(|marker| marker.name());
    staging.mark("", &markers.collect::<Vec<_>>())?;
    staging.commit(&Change::default())
}
