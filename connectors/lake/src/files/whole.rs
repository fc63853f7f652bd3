//! Refusing files that would look empty or complete but are not, such as pipes and unfinished uploads.

use ladle_core::{Error, Result};
use ladle_formats::{Codec, damaged};

use super::detect::FormatKind;
use super::listing::DataFile;

/// Leaves out the empty files. It fails if one of them is of a format that is never empty.
pub fn files_with_rows(mut files: Vec<DataFile>) -> Result<Vec<DataFile>> {
    for directory in files.chunk_by(|a, b| a.location.parent().path() == b.location.parent().path()) {
        directory.iter().try_for_each(require_regular)?;
        if let Some(cut) = find_cut(directory)? {
            return Err(damaged("it has 0 bytes, which no whole file of its format has; restore it, or remove it")
                .context(&cut.location));
        }
    }
    files.retain(|file| file.entry.length > 0);
    Ok(files)
}

fn require_regular(file: &DataFile) -> Result<()> {
    let why = match &file.entry {
        entry if entry.is_stream && file.location.path() != "/dev/null" => {
            "is a pipe, a socket or a device, and ladle reads only regular files; save its rows to a file first"
        }
        entry if entry.name.ends_with("._COPYING_") => "is an upload that has not finished; wait for it, or remove it",
        _ => return Ok(()),
    };
    Err(Error::usage(format!("{} {why}", file.location)))
}

/// An empty file of a format that always has a header.
fn find_cut(directory: &[DataFile]) -> Result<Option<&DataFile>> {
    let mut empty = directory.iter().filter(|file| file.entry.length == 0);
    let is_cut = |file: &&DataFile| match Codec::of_file(&file.entry.name) {
        Codec::None => FormatKind::by_suffix(&file.entry.name).is_some(),
        // Hadoop's framing of these has no header.
        Codec::Snappy | Codec::Lz4 => false,
        _ => true,
    };
    if let Some(cut) = empty.clone().find(is_cut) {
        return Ok(Some(cut));
    }
    // The name of a SequenceFile does not tell it from text, but the other parts do.
    let is_bare_part = |file: &&DataFile| file.is_part() && !file.entry.name.contains('.');
    let other = directory.iter().filter(is_bare_part).find(|file| file.entry.length > 0);
    let Some((cut, other)) = empty.find(is_bare_part).zip(other) else { return Ok(None) };
    // Hive does leave empty files among those of ORC.
    Ok((!matches!(FormatKind::of(&other.open()?, &other.entry.name)?, FormatKind::Text | FormatKind::Orc))
        .then_some(cut))
}
