//! The markers of a text directory. Each speaks for every part file, so an append must not make one untrue.

use jiff::tz::{Offset, TimeZone};
use ladle_engine::{Error, Remedy, Result};

use super::listing::{DataFile, data_file, is_hidden};
use super::reading::open_text;
use crate::formats::Window;
use crate::formats::text::{Dialect, QUOTED_MARKER, TextBlocks, TextFormat, UTC_MARKER};
use crate::storage::{Entry, Location};
use crate::values::Spelling;

#[derive(Default)]
pub struct TextMarkers {
    is_utc: bool,
    /// Earlier files, which a new quoting marker would speak for too.
    unquoted_files: Vec<DataFile>,
}

impl TextMarkers {
    /// `earlier` is what stays in the directory, and `zone` is that of the new rows' instants, if they have any.
    pub fn plan(directory: &Location, earlier: &[Entry], text: &TextFormat, zone: Option<&TimeZone>) -> Result<Self> {
        let has = |marker: &str| earlier.iter().any(|entry| entry.name == marker);
        let refusal = |why: &str| Error::usage(format!("cannot append: the text in {directory} {why}"));
        let is_utc = |zone: &TimeZone| zone.to_fixed_offset().is_ok_and(|offset| offset == Offset::UTC);
        if has(UTC_MARKER) && zone.is_some_and(|zone| !is_utc(zone)) {
            return Err(refusal("has its instants in UTC").with_remedy(Remedy::WriteUtc));
        }
        if has(QUOTED_MARKER) && text.dialect.is_some() && !text.allow_ambiguous {
            return Err(refusal("has quoted values; give no delimiter flags, or import to a new directory"));
        }
        let files = earlier.iter().filter(|entry| !entry.is_directory && entry.length > 0 && !is_hidden(&entry.name));
        let files: Vec<_> = files.map(|entry| data_file(directory, entry.clone(), earlier, &[])).collect();
        Ok(Self {
            is_utc: text.spelling == Spelling::MySql && zone.is_some_and(is_utc) && files.is_empty(),
            unquoted_files: if has(QUOTED_MARKER) { Vec::new() } else { files },
        })
    }

    /// The markers to publish. The first append that quotes a value reads the earlier files for that.
    pub fn names(&self, has_quoted: bool) -> Result<Vec<&'static str>> {
        for file in self.unquoted_files.iter().filter(|_| has_quoted) {
            if has_leading_quote(file).map_err(|error| error.context(&file.location))? {
                let message = format!(
                    "cannot append: the new rows need quotes, and a value in {} starts with a quote that would \
                     then be misread; import to a new directory",
                    file.location
                );
                return Err(Error::data(message).with_remedy(Remedy::AllowAmbiguousText));
            }
        }
        Ok(has_quoted.then_some(QUOTED_MARKER).into_iter().chain(self.is_utc.then_some(UTC_MARKER)).collect())
    }
}

fn has_leading_quote(file: &DataFile) -> Result<bool> {
    let text = open_text(Window::new(file.location.open()?), file)?;
    let mut blocks = TextBlocks::new(text, &Dialect::PLAIN, 1 << 20, i32::MAX as usize);
    while let Some(block) = blocks.next_block()? {
        let starts_field = |at: usize| at == 0 || matches!(block.bytes[at - 1], b',' | b'\n' | b'\r');
        if memchr::memchr_iter(b'"', &block.bytes).any(starts_field) {
            return Ok(true);
        }
    }
    Ok(false)
}
