//! The empty files that say how a directory's text is written. Each speaks for every part file, so an append must not
//! make one untrue.

use jiff::tz::{Offset, TimeZone};
use ladle_core::{Error, Remedy, Result, Setting};
use ladle_formats::text::{Dialect, TextBlocks, TextFormat};
use ladle_storage::{Entry, Location};
use ladle_values::Spelling;
use strum::IntoEnumIterator;

use super::listing::{DataFile, data_file};
use super::reading::open_text;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumIter, strum::IntoStaticStr)]
pub enum Marker {
    /// Values are in double quotes, as in RFC 4180.
    #[strum(serialize = "_ladle_quoted_v1")]
    Quoted,
    /// Instants are in UTC, whatever the server's zone.
    #[strum(serialize = "_ladle_utc_v1")]
    Utc,
    /// The files are a Hive table's. Their text has `\001` between fields unless the user says otherwise, and Base64.
    #[strum(serialize = "_ladle_hive_v1")]
    Hive,
    /// NULL is `\N`.
    #[strum(serialize = "_ladle_hive_null_v1")]
    HiveNull,
    /// Values are escaped with a backslash.
    #[strum(serialize = "_ladle_escaped_v1")]
    Escaped,
    /// The first line of each file names its columns.
    #[strum(serialize = "_ladle_header_v1")]
    Header,
}

impl Marker {
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// `entries` are in name order.
    pub(super) fn among(entries: &[Entry]) -> Vec<Self> {
        Self::iter()
            .filter(|marker| entries.binary_search_by(|entry| entry.name.as_str().cmp(marker.name())).is_ok())
            .collect()
    }
}

#[derive(Default)]
pub struct TextMarkers {
    markers: Vec<Marker>,
    /// Earlier files that were written without quotes. A new quoting marker would apply to them too.
    unquoted_files: Vec<DataFile>,
}

impl TextMarkers {
    /// `earlier` is what stays in the directory, and `zone` is that of the new rows' instants, if they have any.
    pub fn plan(directory: &Location, earlier: &[Entry], text: &TextFormat, zone: Option<&TimeZone>) -> Result<Self> {
        let present = Marker::among(earlier);
        let refusal = |why: &str| Error::usage(format!("cannot append: the text in {directory} {why}"));
        let is_utc = |zone: &TimeZone| zone.to_fixed_offset().is_ok_and(|offset| offset == Offset::UTC);
        if present.contains(&Marker::Utc) && zone.is_some_and(|zone| !is_utc(zone)) {
            return Err(refusal("has its instants in UTC").with_remedy(Remedy::WriteUtc));
        }
        if present.contains(&Marker::Quoted) && text.dialect.is_some() && !text.allow_ambiguous {
            return Err(refusal("has quoted values; choose no delimiters, or import to a new directory"));
        }
        let files = earlier.iter().filter(|entry| entry.is_data());
        let files: Vec<_> = files.map(|entry| data_file(directory, entry.clone(), earlier, &[])).collect();
        match (present.contains(&Marker::Header), text.has_header) {
            (true, false) => {
                return Err(refusal(&format!(
                    "has a header in each file, which only sql {} writes",
                    Setting("TextFormat::has_header")
                )));
            }
            (false, true) if !files.is_empty() => {
                let setting = Setting("text.has_header");
                return Err(refusal(&format!(
                    "has no headers; if only the files that are read have one, say {setting}"
                )));
            }
            _ => {}
        }
        let hive = text.hive.as_ref().zip(text.dialect.as_ref());
        let applies = |marker: &Marker| match marker {
            Marker::Quoted => false,
            Marker::Utc => text.spelling == Spelling::MySql && zone.is_some_and(is_utc) && files.is_empty(),
            Marker::Header => text.has_header,
            Marker::Hive => hive.is_some(),
            Marker::HiveNull => hive.is_some_and(|(hive, _)| hive.null == "\\N"),
            Marker::Escaped => hive.is_some_and(|(_, dialect)| dialect.escape == Some('\\')),
        };
        let markers = Marker::iter().filter(applies).collect();
        Ok(Self { markers, unquoted_files: if present.contains(&Marker::Quoted) { Vec::new() } else { files } })
    }

    /// The markers to publish. The first append that quotes a value checks that the marker suits the earlier files.
    pub fn finish(self, has_quoted: bool) -> Result<Vec<Marker>> {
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
        Ok(has_quoted.then_some(Marker::Quoted).into_iter().chain(self.markers).collect())
    }
}

fn has_leading_quote(file: &DataFile) -> Result<bool> {
    let text = open_text(file.open()?, file)?;
    let mut blocks = TextBlocks::new(text, &Dialect::PLAIN, 1 << 20, i32::MAX as usize);
    while let Some(block) = blocks.next_block()? {
        let starts_field = |at: usize| at == 0 || matches!(block.bytes[at - 1], b',' | b'\n' | b'\r');
        if memchr::memchr_iter(b'"', &block.bytes).any(starts_field) {
            return Ok(true);
        }
    }
    Ok(false)
}
