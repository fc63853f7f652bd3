//! Enclosing and escaping, so that a value is read back as itself; and refusing the values for which that fails.

use std::ops::Range;

use arrow_array::{Array, BinaryArray};
use ladle_core::{Error, Remedy, Result, quoted};
use ladle_values::build::{byte_array, used_bytes};
use ladle_values::spell::rewrite;

use super::{Dialect, HiveText};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// No dialect was asked for: quote, as RFC 4180 does, only what would be misread.
    Plain,
    /// Sqoop's bytes, or an error where they would be misread.
    Checked,
    /// Sqoop's bytes, come what may.
    Unchecked,
}

/// The rules for one column.
pub(super) struct Protector {
    pub name: String,
    pub dialect: Dialect,
    pub mode: Mode,
    /// The null tokens, where a value equal to one must not pass for NULL.
    pub reserved: Vec<String>,
    pub hive: Option<HiveText>,
    pub is_last: bool,
    /// Whether to use mysqldump's string syntax, as Sqoop's direct mode does when the delimiters are MySQL's.
    pub as_dump_literal: bool,
}

impl Protector {
    /// The characters for which a value may need quotes or escapes.
    pub fn specials(&self) -> impl Iterator<Item = char> {
        let dialect = &self.dialect;
        let breaks = ((self.mode != Mode::Unchecked || self.hive.is_some()) && dialect.line == '\n').then_some('\r');
        let quote = (self.mode == Mode::Plain).then_some('"');
        [Some(dialect.field), Some(dialect.line), breaks, quote, dialect.enclose, dialect.escape].into_iter().flatten()
    }

    pub fn changes_every_value(&self) -> bool {
        self.dialect.always_enclose || self.as_dump_literal
    }

    /// The column as it goes into the file, and how many values the summary must count: those that were quoted
    /// unasked, or whose line breaks were escaped for Hive.
    pub fn protect(&self, cells: BinaryArray) -> Result<(BinaryArray, u64)> {
        if self.changes_every_value() {
            return Ok((rewrite(&cells, |_, cell, out| self.write(cell, out))?, 0));
        }
        let suspects = self.suspects(&cells);
        if suspects.is_empty() {
            return Ok((cells, 0));
        }
        // The runs of rows between suspects are copied whole.
        let (old_offsets, old_bytes) = (cells.value_offsets(), cells.value_data());
        let mut bytes = Vec::with_capacity(used_bytes(&cells).len() + suspects.len() * 4);
        let mut offsets = Vec::with_capacity(old_offsets.len());
        let copy = |rows: Range<usize>, bytes: &mut Vec<u8>, offsets: &mut Vec<i32>| {
            let shift = (bytes.len() as i32).wrapping_sub(old_offsets[rows.start]);
            offsets.extend(old_offsets[rows.start..=rows.end].iter().map(|offset| offset.wrapping_add(shift)));
            bytes.extend_from_slice(&old_bytes[old_offsets[rows.start] as usize..old_offsets[rows.end] as usize]);
        };
        let (mut next, mut noted) = (0, 0);
        for row in suspects {
            copy(next..row, &mut bytes, &mut offsets);
            let (cell, start) = (cells.value(row), bytes.len());
            self.write(cell, &mut bytes).map_err(|error| error.at_row(row))?;
            noted += u64::from(match &self.hive {
                Some(hive) => {
                    hive.escapes_breaks
                        && self.dialect.escape.is_some()
                        && memchr::memchr2(b'\n', b'\r', cell).is_some()
                }
                None => self.mode == Mode::Plain && bytes.len() - start != cell.len(),
            });
            next = row + 1;
        }
        copy(next..cells.len(), &mut bytes, &mut offsets);
        if i32::try_from(bytes.len()).is_err() {
            return Err(Error::data(format!("column {} has a value longer than 2 GB once escaped", self.name)));
        }
        Ok((byte_array(offsets, bytes, cells.nulls().cloned()), noted))
    }

    /// The rows, in order, that hold a special character or the reserved token.
    fn suspects(&self, cells: &BinaryArray) -> Vec<usize> {
        let (offsets, bytes) = (cells.value_offsets(), used_bytes(cells));
        let mut first_bytes: Vec<u8> =
            self.specials().map(|special| special.encode_utf8(&mut [0; 4]).as_bytes()[0]).collect();
        first_bytes.dedup();
        let mut rows = Vec::new();
        for needles in first_bytes.chunks(3) {
            let finder = |from: usize| {
                memchr::memchr3(needles[0], needles[needles.len() / 2], needles[needles.len() - 1], &bytes[from..])
            };
            let (mut row, mut from) = (0, 0);
            while let Some(found) = finder(from) {
                let position = offsets[0] + (from + found) as i32;
                row += offsets[row + 1..].iter().take_while(|end| **end <= position).count();
                rows.push(row);
                from = (offsets[row + 1] - offsets[0]) as usize;
            }
        }
        for token in self
            .reserved
            .iter()
            .map(|token| token.as_bytes())
            .filter(|token| memchr::memmem::find(bytes, token).is_some())
        {
            rows.extend((0..cells.len()).filter(|row| cells.value(*row) == token));
        }
        rows.sort();
        rows.dedup();
        rows.retain(|row| cells.is_valid(*row));
        rows
    }

    pub fn write_null(&self, token: &str, out: &mut Vec<u8>) -> Result<()> {
        if self.hive.is_none() || token.contains([self.dialect.field, '\n', '\r']) {
            return self.write(token.as_bytes(), out);
        }
        out.extend_from_slice(token.as_bytes());
        Ok(())
    }

    /// Hive cuts lines first, and tells NULL by the bytes as they stand in the file.
    fn write_for_hive(&self, value: &[u8], hive: &HiveText, out: &mut Vec<u8>) -> Result<()> {
        let (start, field) = (out.len(), self.dialect.field as u8);
        let (escape, mut flaw) = (self.dialect.escape.map(|escape| escape as u8), None);
        for &byte in value {
            match (byte, escape) {
                (b'\n', Some(escape)) if hive.escapes_breaks => out.extend([escape, b'n']),
                (b'\r', Some(escape)) if hive.escapes_breaks => out.extend([escape, b'r']),
                (_, Some(escape)) if byte == field || byte == escape => out.extend([escape, byte]),
                _ => {
                    if byte == field || byte == b'\n' || byte == b'\r' {
                        flaw = Some("holds a line break or the field delimiter, and the table's text escapes none");
                    }
                    out.push(byte);
                }
            }
        }
        match flaw {
            _ if self.mode == Mode::Unchecked => Ok(()),
            Some(why) => Err(self.refusal(value, why, Remedy::EscapeForHive)),
            None if self.reserved.iter().any(|token| *token.as_bytes() == out[start..]) => {
                let why = "is also the table's text of NULL; only a new table can be given another";
                Err(self.refusal(value, why, Remedy::ChooseNullToken))
            }
            None => Ok(()),
        }
    }

    fn write(&self, value: &[u8], out: &mut Vec<u8>) -> Result<()> {
        if self.as_dump_literal {
            write_dump_literal(value, out);
            return Ok(());
        }
        if let Some(hive) = &self.hive {
            return self.write_for_hive(value, hive, out);
        }
        let dialect = &self.dialect;
        let is_token = self.reserved.iter().any(|token| token.as_bytes() == value);
        if self.mode == Mode::Plain {
            if is_token || value.starts_with(b"\"") || memchr::memchr3(b',', b'\n', b'\r', value).is_some() {
                write_doubling(value, '"', out);
            } else {
                out.extend_from_slice(value);
            }
            return Ok(());
        }
        let has_delimiter = holds(value, dialect.field) || holds(value, dialect.line);
        let has_encloser = dialect.enclose.is_some_and(|enclose| holds(value, enclose));
        let encloser = dialect.enclose.filter(|_| dialect.always_enclose || has_delimiter);
        if self.mode == Mode::Checked {
            if is_token {
                return Err(self.refusal(value, "is also the text of NULL", Remedy::ChooseNullToken));
            }
            // Sqoop writes four enclosers for one here, which no reader undoes.
            if let (true, Some(enclose)) = (has_encloser && dialect.doubles_encloser(), dialect.enclose) {
                write_doubling(value, enclose, out);
                return Ok(());
            }
            if let Some(why) = self.misreading(value, has_delimiter, has_encloser, encloser.is_some()) {
                return Err(self.refusal(value, why, Remedy::EscapeValues));
            }
        }
        let start = out.len();
        push_char(encloser, out);
        match dialect.escape {
            None => out.extend_from_slice(value),
            Some(escape) => self.write_escaped(value, escape, out),
        }
        push_char(encloser, out);
        if self.mode == Mode::Checked && self.reserved.iter().any(|token| *token.as_bytes() == out[start..]) {
            return Err(self.refusal(value, "is written as the text of NULL is", Remedy::ChooseNullToken));
        }
        Ok(())
    }

    fn misreading(
        &self,
        value: &[u8],
        has_delimiter: bool,
        has_encloser: bool,
        enclosed: bool,
    ) -> Option<&'static str> {
        let dialect = &self.dialect;
        let bare_return = !enclosed && dialect.line == '\n' && dialect.field != '\r';
        if dialect.escape.is_some() && !dialect.doubles_encloser() {
            let joins_line_end = bare_return && self.is_last && value.ends_with(b"\r");
            return joins_line_end
                .then_some("ends with a carriage return that would be read as part of the line's end");
        }
        let opens =
            dialect.enclose.is_some_and(|enclose| value.starts_with(enclose.encode_utf8(&mut [0; 4]).as_bytes()));
        if has_encloser && (enclosed || opens) {
            Some("holds the enclosing character, and no escape character is set")
        } else if has_delimiter && !enclosed {
            Some("holds the field or line delimiter, and no enclosing or escape character is set")
        } else {
            (bare_return && holds(value, '\r'))
                .then_some("holds a carriage return, which Hadoop reads as the end of a line")
        }
    }

    fn write_escaped(&self, value: &[u8], escape: char, out: &mut Vec<u8>) {
        let dialect = &self.dialect;
        let escaped = match dialect.enclose {
            Some(enclose) => [escape, enclose, enclose],
            None => [escape, dialect.field, dialect.line],
        };
        let mut buffers = [[0; 4]; 3];
        let [a, b, c] = &mut buffers;
        let needles = [escaped[0].encode_utf8(a), escaped[1].encode_utf8(b), escaped[2].encode_utf8(c)]
            .map(|text| text.as_bytes());
        let mut copied = 0;
        for at in memchr::memchr3_iter(needles[0][0], needles[1][0], needles[2][0], value) {
            if needles.iter().any(|needle| value[at..].starts_with(needle)) {
                out.extend_from_slice(&value[copied..at]);
                (0..if dialect.doubles_encloser() { 3 } else { 1 }).for_each(|_| push_char(Some(escape), out));
                copied = at;
            }
        }
        out.extend_from_slice(&value[copied..]);
    }

    fn refusal(&self, value: &[u8], why: &str, remedy: Remedy) -> Error {
        Error::data(format!("column {} holds {}, which {why}", self.name, quoted(value)))
            .with_remedy(remedy)
            .with_remedy(Remedy::AllowAmbiguousText)
    }
}

fn holds(value: &[u8], character: char) -> bool {
    match character.encode_utf8(&mut [0; 4]).as_bytes() {
        [byte] => memchr::memchr(*byte, value).is_some(),
        bytes => memchr::memmem::find(value, bytes).is_some(),
    }
}

fn push_char(character: Option<char>, out: &mut Vec<u8>) {
    if let Some(character) = character {
        out.extend_from_slice(character.encode_utf8(&mut [0; 4]).as_bytes());
    }
}

fn write_doubling(value: &[u8], enclose: char, out: &mut Vec<u8>) {
    let mut buffer = [0; 4];
    let enclose = enclose.encode_utf8(&mut buffer).as_bytes();
    out.extend_from_slice(enclose);
    let mut copied = 0;
    for at in memchr::memchr_iter(enclose[0], value).filter(|at| value[*at..].starts_with(enclose)) {
        out.extend_from_slice(&value[copied..at + enclose.len()]);
        copied = at;
    }
    out.extend_from_slice(&value[copied..]);
    out.extend_from_slice(enclose);
}

fn write_dump_literal(value: &[u8], out: &mut Vec<u8>) {
    out.push(b'\'');
    for &byte in value {
        match byte {
            0 => out.extend_from_slice(b"\\0"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            0x1a => out.extend_from_slice(b"\\Z"),
            b'\\' | b'\'' | b'"' => out.extend_from_slice(&[b'\\', byte]),
            _ => out.push(byte),
        }
    }
    out.push(b'\'');
}
