//! The data files that a path stands for: a file, a directory with its `key=value` subdirectories, or a glob.

use std::sync::Arc;

use ladle_core::{Error, Result};
use ladle_formats::TableColumns;
use ladle_storage::{
    Entry, FormatCheck, HIDDEN_FOLDER, Location, SUCCESS, committed_entries, committing_above, is_hidden,
};

use super::columns::Siblings;
use super::markers::Marker;
use super::partitions::key_and_value;
use super::text_input::TextInput;
use super::version::{Pass, settled_files};
use super::whole::files_with_rows;

#[derive(Clone)]
pub struct DataFile {
    pub location: Location,
    pub entry: Entry,
    /// The keys and values of the directories above it.
    pub partition: Vec<(String, Option<String>)>,
    pub markers: Vec<Marker>,
    /// How its text is written, by the table that it belongs to.
    pub declared: Option<Arc<TextInput>>,
    /// How that table's columns are found in it.
    pub table: Option<Arc<TableColumns>>,
    /// Whether a job wrote it, and not an editor.
    pub is_job_output: bool,
    /// Whether a first line that lists the columns is to be taken for a header that was not announced.
    pub may_have_header: bool,
    pub siblings: Option<Arc<Siblings>>,
}

impl DataFile {
    /// Whether an import or a merge wrote it, and no marker gives it a header.
    pub fn is_imported_bare(&self) -> bool {
        let is_imported = self.is_job_output && ["-m-", "-r-"].iter().any(|mark| self.entry.name.contains(mark));
        is_imported && !self.markers.contains(&Marker::Header)
    }

    /// Whether it has the name of a file that Flume is still writing, such as `FlumeData.1709622489.tmp`.
    pub fn is_open_in_flume(&self) -> bool {
        let is_number = |part: &str| part.parse::<u64>().is_ok();
        self.entry.name.strip_suffix(".tmp").is_some_and(|name| name.split('.').skip(1).any(is_number))
    }

    /// Whether it has the name of a task's output, such as `part-m-00003.gz`.
    pub fn is_part(&self) -> bool {
        let has_number = |(_, rest): (&str, &str)| rest.bytes().take_while(u8::is_ascii_digit).count() >= 5;
        ["-m-", "-r-", "part-"].iter().any(|mark| self.entry.name.split_once(mark).is_some_and(has_number))
    }
}

/// One version of the files, in name order, without empty ones.
pub fn list(location: &Location) -> Result<Vec<DataFile>> {
    let mut files = files_with_rows(settled_files(location, |pass| walk(location, pass))?)?;
    Siblings::introduce(&mut files);
    Ok(files)
}

fn walk(location: &Location, pass: &mut Pass) -> Result<()> {
    committing_above(location).try_for_each(|directory| pass.look_for_commit(&directory))?;
    let matches = expand(location, pass)?;
    if matches.is_empty() {
        return Err(Error::storage(format!("{location} does not exist")));
    }
    let mut siblings: Option<(String, Vec<Entry>)> = None;
    let mut formats = FormatCheck::default();
    for (found, entry) in matches {
        let parent = found.parent();
        // The directories that a glob matched give their keys too.
        let below_glob =
            found.path().split('/').zip(location.path().split('/')).skip_while(|(own, pattern)| own == pattern);
        let partition: Vec<_> = below_glob.filter_map(|(name, _)| key_and_value(name)).collect();
        if entry.is_directory {
            let entries = entries_of(&found, pass)?;
            formats.require_plain_files(&found, &entries)?;
            descend(&found, &entries, &partition, pass)?;
            continue;
        }
        siblings.take_if(|(path, _)| path != parent.path());
        // A single file that is named in full is wanted for itself, and not as a table's rows.
        let is_unchecked = siblings.is_none() && found.path() != location.path();
        let (_, entries) =
            siblings.get_or_insert_with(|| (parent.path().to_owned(), parent.list().unwrap_or_default()));
        if is_unchecked {
            formats.require_plain_files(&parent, entries)?;
        }
        pass.files.push(data_file(&parent, entry, entries, &partition));
    }
    Ok(())
}

pub fn data_file(
    directory: &Location,
    entry: Entry,
    siblings: &[Entry],
    partition: &[(String, Option<String>)],
) -> DataFile {
    let markers = Marker::among(siblings);
    let is_job_output = siblings.binary_search_by(|sibling| sibling.name.as_str().cmp(SUCCESS)).is_ok()
        || markers.contains(&Marker::Hive)
        || (!partition.is_empty() && entry.name.contains("-m-"));
    let (location, partition) = (directory.join(&entry.name), partition.to_vec());
    DataFile {
        location,
        entry,
        partition,
        markers,
        declared: None,
        table: None,
        is_job_output,
        may_have_header: !is_job_output,
        siblings: None,
    }
}

/// The first data file in a directory or its `key=value` subdirectories.
pub fn first_file(directory: &Location, partition: &[(String, Option<String>)]) -> Result<Option<DataFile>> {
    let entries = directory.list()?;
    if let Some(entry) = entries.iter().find(|entry| entry.is_data()) {
        return Ok(Some(data_file(directory, entry.clone(), &entries, partition)));
    }
    let below = entries.iter().filter(|entry| entry.is_directory && !is_hidden(&entry.name)).filter_map(|entry| {
        first_file(&directory.join(&entry.name), &[partition, &[key_and_value(&entry.name)?]].concat()).transpose()
    });
    below.into_iter().next().transpose()
}

/// The files of one of a table's directories, with empty ones and those in any subdirectories.
pub fn table_files(directory: &Location, partition: &[(String, Option<String>)]) -> Result<Vec<DataFile>> {
    let (entries, mut files) = (committed_entries(directory)?, Vec::new());
    for entry in entries.iter().filter(|entry| !is_hidden(&entry.name)) {
        if entry.is_directory {
            files.extend(table_files(&directory.join(&entry.name), partition)?);
        } else {
            let file = data_file(directory, entry.clone(), &entries, partition);
            files.push(DataFile { is_job_output: true, may_have_header: false, ..file });
        }
    }
    Ok(files)
}

fn descend(
    directory: &Location,
    entries: &[Entry],
    partition: &[(String, Option<String>)],
    pass: &mut Pass,
) -> Result<()> {
    let known = Marker::among(entries);
    let is_unknown = |name: &str| name.starts_with("_ladle_") && known.iter().all(|marker| marker.name() != name);
    if let Some(marker) = entries.iter().find(|entry| is_unknown(&entry.name)) {
        return Err(Error::usage(format!(
            "{directory} has the marker {}, of a newer ladle; use that version",
            marker.name
        )));
    }
    for entry in entries.iter().filter(|entry| !is_hidden(&entry.name)) {
        let child = directory.join(&entry.name);
        match key_and_value(&entry.name) {
            _ if !entry.is_directory => pass.files.push(data_file(directory, entry.clone(), entries, partition)),
            Some(pair) => descend(&child, &entries_of(&child, pass)?, &[partition, &[pair]].concat(), pass)?,
            None => {
                return Err(Error::usage(format!(
                    "{child} is a directory, and not a key=value one; to read it too, name a glob such as {directory}/*"
                )));
            }
        }
    }
    Ok(())
}

fn entries_of(directory: &Location, pass: &mut Pass) -> Result<Vec<Entry>> {
    let entries = committed_entries(directory)?;
    if entries.iter().any(|entry| entry.name == HIDDEN_FOLDER) {
        pass.look_for_commit(directory)?;
    }
    Ok(entries)
}

/// What exists at the path, or else what matches it as a glob of Hadoop's, with `*`, `?`, `[a-z]` and `{a,b}`.
fn expand(location: &Location, pass: &mut Pass) -> Result<Vec<(Location, Entry)>> {
    if let Some(entry) = location.status()? {
        return Ok(vec![(location.clone(), entry)]);
    }
    if !location.path().contains(['*', '?', '[', '{']) {
        return Ok(Vec::new());
    }
    let patterns = alternatives(location.name()).into_iter().map(|text| glob::Pattern::new(&text));
    let patterns: Vec<_> = patterns
        .collect::<Result<_, _>>()
        .map_err(|cause| Error::usage(format!("{location}: {cause}")).with_cause(cause))?;
    let mut matches = Vec::new();
    for (parent, _) in expand(&location.parent(), pass)?.into_iter().filter(|(_, entry)| entry.is_directory) {
        let found = entries_of(&parent, pass)?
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
