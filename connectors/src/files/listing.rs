//! The data files that a path stands for: a file, a directory with its `key=value` subdirectories, or a glob.

use ladle_engine::{Error, Result};

use crate::formats::text::{QUOTED_MARKER, UTC_MARKER};
use crate::storage::{Entry, Location, SUCCESS, has_unfinished_commit};

/// Hive's directory for the rows whose key is NULL.
const DEFAULT_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Hadoop's readers skip these.
pub fn is_hidden(name: &str) -> bool {
    name.starts_with(['_', '.']) && !name.contains('=')
}

#[derive(Clone)]
pub struct DataFile {
    pub location: Location,
    pub entry: Entry,
    /// The keys and values of the directories above it.
    pub partition: Vec<(String, Option<String>)>,
    /// Whether ladle's marker says that its text has RFC 4180 quotes.
    pub is_quoted: bool,
    /// Whether ladle's marker says that its instants are in UTC.
    pub is_utc: bool,
    /// Whether a job wrote it, and not an editor.
    pub is_job_output: bool,
    /// Whether a first line that lists the columns is to be taken for a header that was not announced.
    pub may_have_header: bool,
}

/// In name order, without empty files.
pub fn list(location: &Location) -> Result<Vec<DataFile>> {
    let mut files = Vec::new();
    let matches = expand(location)?;
    if matches.is_empty() {
        return Err(Error::storage(format!("{location} does not exist")));
    }
    let mut siblings: Option<(String, Vec<Entry>)> = None;
    for (found, entry) in matches {
        let parent = found.parent();
        // The directories that a glob matched give their keys too.
        let below_glob =
            found.path().split('/').zip(location.path().split('/')).skip_while(|(own, pattern)| own == pattern);
        let partition: Vec<_> = below_glob.filter_map(|(name, _)| key_and_value(name)).collect();
        if entry.is_directory {
            descend(&found, &partition, &mut files)?;
            continue;
        }
        siblings.take_if(|(path, _)| path != parent.path());
        let (_, entries) =
            siblings.get_or_insert_with(|| (parent.path().to_owned(), parent.list().unwrap_or_default()));
        files.push(data_file(&parent, entry, entries, &partition));
    }
    files.retain(|file| file.entry.length > 0);
    Ok(files)
}

pub fn data_file(
    directory: &Location,
    entry: Entry,
    siblings: &[Entry],
    partition: &[(String, Option<String>)],
) -> DataFile {
    let has = |name: &str| siblings.binary_search_by(|sibling| sibling.name.as_str().cmp(name)).is_ok();
    let (location, partition) = (directory.join(&entry.name), partition.to_vec());
    DataFile {
        location,
        entry,
        partition,
        is_quoted: has(QUOTED_MARKER),
        is_utc: has(UTC_MARKER),
        is_job_output: has(SUCCESS),
        may_have_header: !has(SUCCESS),
    }
}

fn descend(directory: &Location, partition: &[(String, Option<String>)], files: &mut Vec<DataFile>) -> Result<()> {
    let entries = directory.list()?;
    if entries.iter().any(|entry| entry.name == crate::storage::HIDDEN_FOLDER) && has_unfinished_commit(directory)? {
        return Err(Error::storage(format!(
            "an import into {directory} is committing, or was interrupted while it did; run it again first"
        )));
    }
    if let Some(marker) = entries
        .iter()
        .find(|entry| entry.name.starts_with("_ladle_") && ![QUOTED_MARKER, UTC_MARKER].contains(&entry.name.as_str()))
    {
        return Err(Error::usage(format!(
            "{directory} has the marker {}, of a newer ladle; use that version",
            marker.name
        )));
    }
    for entry in entries.iter().filter(|entry| !is_hidden(&entry.name)) {
        let child = directory.join(&entry.name);
        match key_and_value(&entry.name) {
            _ if !entry.is_directory => files.push(data_file(directory, entry.clone(), &entries, partition)),
            Some(pair) => descend(&child, &[partition, &[pair]].concat(), files)?,
            None => {
                return Err(Error::usage(format!(
                    "{child} is a directory, and not a key=value one; to read it too, name a glob such as {directory}/*"
                )));
            }
        }
    }
    Ok(())
}

fn key_and_value(name: &str) -> Option<(String, Option<String>)> {
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let (key, value) = name.split_once('=')?;
    Some((decoded(key), (value != DEFAULT_PARTITION).then(|| decoded(value))))
}

/// What exists at the path, or else what matches it as a glob of Hadoop's, with `*`, `?`, `[a-z]` and `{a,b}`.
fn expand(location: &Location) -> Result<Vec<(Location, Entry)>> {
    if let Some(entry) = location.status()? {
        return Ok(vec![(location.clone(), entry)]);
    }
    if !location.path().contains(['*', '?', '[', '{']) {
        return Ok(Vec::new());
    }
    let patterns = alternatives(location.name()).into_iter().map(|text| glob::Pattern::new(&text));
    let patterns: Vec<_> =
        patterns.collect::<Result<_, _>>().map_err(|cause| Error::usage(format!("{location}: {cause}")))?;
    let mut matches = Vec::new();
    for (parent, _) in expand(&location.parent())?.into_iter().filter(|(_, entry)| entry.is_directory) {
        let found = parent
            .list()?
            .into_iter()
            .filter(|entry| !is_hidden(&entry.name) && patterns.iter().any(|pattern| pattern.matches(&entry.name)));
        matches.extend(found.map(|entry| (parent.join(&entry.name), entry)));
    }
    Ok(matches)
}

fn alternatives(pattern: &str) -> Vec<String> {
    let Some((before, (choices, after))) =
        pattern.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)))
    else {
        return vec![pattern.to_owned()];
    };
    choices.split(',').flat_map(|choice| alternatives(&format!("{before}{choice}{after}"))).collect()
}
