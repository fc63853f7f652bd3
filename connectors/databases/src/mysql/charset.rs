//! Text in older character sets, where the server turns a character that Unicode lacks into `?` without a word.

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_schema::Field;
use ladle_core::{Error, Setting};
use mysql_common::collations::{Collation, CollationId};

/// Starts the text that the server sends in place of such a value, which goes on with its first bytes in hex.
const MARK: &str = "\u{ffff}\u{fffe}";

/// How a column's text is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// Every value has a spelling in UTF-8, or is no text.
    Whole,
    /// Its own bytes are UTF-8 already.
    Ascii,
    /// Some values may have no spelling in UTF-8. The flag says whether the character set itself has U+FFFD.
    Partial(bool),
}

impl Encoding {
    pub fn of_collation(name: &str) -> Self {
        match name.split('_').next().unwrap_or_default() {
            "" | "binary" | "latin1" | "ucs2" => Self::Whole,
            "ascii" => Self::Ascii,
            charset if charset.starts_with("utf") => Self::Whole,
            charset => Self::Partial(charset == "gb18030"),
        }
    }

    pub fn of_collation_id(id: u16) -> Self {
        // MariaDB numbers its own collations from 576 on. Those without padding are 1024 past their twins.
        let id = match id {
            576..1024 | 2048.. => return Self::Whole,
            1024.. => id - 1024,
            _ => id,
        };
        Self::of_collation(Collation::from(CollationId::from(id)).collation())
    }
}

/// The column as text, or marked if converting it adds a `?`, or the U+FFFD that a few character sets give instead.
pub fn checked(column: &str, has_replacement_character: bool) -> String {
    let (text, mark) = (format!("CONVERT({column} USING utf8mb4)"), super::sql::text_literal(MARK));
    let known =
        if has_replacement_character { text.clone() } else { format!("REPLACE({text}, _utf8mb4 X'EFBFBD', '')") };
    let is_lossy = format!("CHAR_LENGTH(REPLACE({known}, '?', '')) < CHAR_LENGTH(REPLACE({column}, '?', ''))");
    let marked = format!("CONCAT({mark}, CONVERT(HEX(LEFT({column}, 40)) USING utf8mb4))");
    // A function gives NULL for a result that is longer than max_allowed_packet.
    format!("IFNULL(IF({is_lossy}, NULL, {text}), {marked})")
}

/// The error for the first of the values that is marked.
pub fn first_lost(values: &ArrayRef, field: &Field) -> Option<Error> {
    let mut cells = values.as_string_opt::<i32>()?.iter().enumerate();
    let (row, hex) = cells.find_map(|(row, cell)| Some((row, cell?.strip_prefix(MARK)?)))?;
    let name = field.name();
    let message = format!(
        "column {name} holds a text that the server cannot convert from the column's character set, which starts with the \
         bytes {hex}; use {} to read CAST({name} AS BINARY), or to convert those bytes from their true character set",
        Setting("query")
    );
    Some(Error::data(message).at_row(row))
}

/// A row's description, with each marked value shown as the bytes that it stands for.
pub fn without_marks(description: &str) -> String {
    description.replace(&MARK.escape_debug().to_string(), "0x")
}
