//! Listing the files below a directory, at any depth.

use ladle_core::Result;

use crate::contract::Entry;
use crate::location::Location;
use crate::names::is_hidden;

/// The relative path of a name in a directory. The root is the empty path.
pub fn below(directory: &str, name: &str) -> String {
    if directory.is_empty() { name.into() } else { format!("{directory}/{name}") }
}

/// The files in and below `directory`, with their lengths. Paths are relative to `root`. It skips the files and
/// directories that `counts` rejects.
pub fn files_below(root: &Location, directory: &str, counts: &dyn Fn(&Entry) -> bool) -> Result<Vec<(String, u64)>> {
    let mut files = Vec::new();
    for entry in root.join(directory).list()?.into_iter().filter(counts) {
        let path = below(directory, &entry.name);
        if entry.is_directory {
            files.extend(files_below(root, &path, counts)?);
        } else {
            files.push((path, entry.length));
        }
    }
    Ok(files)
}

/// Like `files_below`, but only the files that Hive reads as data.
pub fn data_below(root: &Location, directory: &str) -> Result<Vec<(String, u64)>> {
    files_below(root, directory, &|entry| entry.is_data() || (entry.is_directory && !is_hidden(&entry.name)))
}
