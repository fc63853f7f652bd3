//! Databricks leaves replaced files, and those of failed writes, in a directory until it is vacuumed. Its markers
//! beside them say which they are.

use std::collections::HashSet;

use ladle_core::{Error, Result};
use serde::Deserialize;

use crate::contract::Entry;
use crate::location::Location;

#[derive(Deserialize)]
struct CommitMarker {
    #[serde(default)]
    removed: Vec<String>,
}

/// The directory's entries, without the files that Databricks has replaced or never committed.
pub fn committed_entries(directory: &Location) -> Result<Vec<Entry>> {
    let mut entries = directory.list()?;
    let writes = |start: &str| -> HashSet<String> {
        let markers = entries.iter().filter(|entry| !entry.is_directory);
        markers.filter_map(|entry| Some(entry.name.strip_prefix(start)?.to_owned())).collect()
    };
    let (started, committed, mut removed) = (writes("_started_"), writes("_committed_"), HashSet::new());
    if started.is_empty() && committed.is_empty() || !entries.iter().any(|entry| write_of(&entry.name).is_some()) {
        return Ok(entries);
    }
    for write in &committed {
        let file = directory.join(&format!("_committed_{write}"));
        let unreadable = |cause| {
            Error::storage(format!("{file} is damaged, so it is unknown which files beside it count")).with_cause(cause)
        };
        removed.extend(serde_json::from_slice::<CommitMarker>(&file.read()?).map_err(unreadable)?.removed);
    }
    let is_unfinished = |write: &str| started.contains(write) && !committed.contains(write);
    entries.retain(|entry| !removed.contains(&entry.name) && !write_of(&entry.name).is_some_and(is_unfinished));
    Ok(entries)
}

/// The id of the write that made a file: 42 for `part-00000-tid-42-...`.
fn write_of(name: &str) -> Option<&str> {
    name.split_once("-tid-")?.1.split('-').next()
}
