//! Finding the fields of one record of delimited text.

use super::Dialect;

/// Takes a record's fields as they are found.
pub trait Fields {
    /// More bytes of the open field.
    fn push(&mut self, bytes: &[u8], range: std::ops::Range<usize>);

    /// `written` is the field as it stands in the file.
    fn end(&mut self, written: &[u8], is_enclosed: bool);
}

/// For when only the record's end is wanted.
impl Fields for () {
    #[inline(always)]
    fn push(&mut self, _: &[u8], _: std::ops::Range<usize>) {}

    #[inline(always)]
    fn end(&mut self, _: &[u8], _: bool) {}
}

impl Fields for Vec<Vec<u8>> {
    fn push(&mut self, bytes: &[u8], range: std::ops::Range<usize>) {
        if self.is_empty() {
            Vec::push(self, Vec::new());
        }
        self.last_mut().into_iter().for_each(|field| field.extend_from_slice(&bytes[range.clone()]));
    }

    /// Leaves an empty field open after the last.
    fn end(&mut self, _: &[u8], _: bool) {
        self.resize(self.len().max(1) + 1, Vec::new());
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record {
    /// The offset just past the record's line delimiter.
    pub end: usize,
    /// How many lines it spans.
    pub lines: usize,
    /// Whether a line delimiter ends it, and not the end of the bytes.
    pub is_ended: bool,
    /// What is wrong with its quotes or escapes.
    pub flaw: Option<&'static str>,
}

#[derive(Clone)]
pub struct Scanner {
    field: String,
    line: String,
    enclose: Option<String>,
    escape: Option<String>,
    /// Whether a carriage return alone ends a line, as it does for Hadoop.
    return_ends_line: bool,
    /// For each byte, whether a delimiter, quote or escape begins with it.
    is_special: [bool; 256],
}

impl Scanner {
    pub fn new(dialect: &Dialect) -> Self {
        let text = |character: char| character.to_string();
        let escape = dialect.escape.filter(|_| !dialect.doubles_encloser());
        let has_returns = dialect.line == '\n' && dialect.field != '\r';
        let mut is_special = [false; 256];
        for special in [Some(dialect.field), Some(dialect.line), dialect.enclose, escape, has_returns.then_some('\r')]
            .into_iter()
            .flatten()
        {
            is_special[usize::from(text(special).as_bytes()[0])] = true;
        }
        let (field, line) = (text(dialect.field), text(dialect.line));
        Self {
            field,
            line,
            enclose: dialect.enclose.map(text),
            escape: escape.map(text),
            return_ends_line: has_returns && escape.is_none(),
            is_special,
        }
    }

    /// The field and line delimiters, if each is one byte.
    pub fn delimiters(&self) -> Option<[u8; 2]> {
        let (&[field], &[line]) = (self.field.as_bytes(), self.line.as_bytes()) else { return None };
        Some([field, line])
    }

    /// The first bytes of the special characters other than the two delimiters.
    fn rare_bytes(&self) -> [Option<u8>; 3] {
        let first = |mark: &Option<String>| mark.as_ref().map(|mark| mark.as_bytes()[0]);
        [first(&self.enclose), first(&self.escape), (self.line == "\n" && self.field != "\r").then_some(b'\r')]
    }

    /// The whole lines at the start of `bytes` that surely are a record each.
    pub fn plain_lines(&self, bytes: &[u8]) -> Record {
        let (Some([_, line]), rare) = (self.delimiters(), self.rare_bytes()) else { return Record::default() };
        let stop = rare.iter().flatten().next().and_then(|any| {
            let [a, b, c] = rare.map(|byte| byte.unwrap_or(*any));
            memchr::memchr3(a, b, c, bytes)
        });
        let end = memchr::memrchr(line, &bytes[..stop.unwrap_or(bytes.len())]).map_or(0, |last| last + 1);
        Record { end, lines: memchr::memchr_iter(line, &bytes[..end]).count(), is_ended: true, flaw: None }
    }

    /// The places of all special bytes, found 64 at a time. Without [`Scanner::delimiters`] there are none.
    pub fn specials(&self, bytes: &[u8]) -> Vec<u32> {
        /// Gathers the lowest bit of each of eight bytes.
        const GATHER: u64 = 0x0102_0408_1020_4080;
        let Some([field, line]) = self.delimiters() else { return Vec::new() };
        let [a, b, c] = self.rare_bytes().map(|byte| byte.unwrap_or(line));
        let (mut places, (chunks, rest)) = (Vec::with_capacity(bytes.len() / 6), bytes.as_chunks::<64>());
        for (start, chunk) in (0u32..).step_by(64).zip(chunks) {
            let mut flags = [0u8; 64];
            for (flag, byte) in flags.iter_mut().zip(chunk) {
                *flag = u8::from((*byte == field) | (*byte == line) | (*byte == a) | (*byte == b) | (*byte == c));
            }
            let eights = flags.as_chunks().0.iter().map(|eight| u64::from_le_bytes(*eight).wrapping_mul(GATHER) >> 56);
            let mut mask = eights.rev().fold(0, |mask, bits| mask << 8 | bits);
            places.extend((0..mask.count_ones()).map(|_| {
                let place = start + mask.trailing_zeros();
                mask &= mask - 1;
                place
            }));
        }
        let last = (bytes.len() - rest.len()..).zip(rest).filter(|(_, byte)| self.is_special[usize::from(**byte)]);
        places.extend(last.map(|(place, _)| place as u32));
        places
    }

    /// The length of the line's end at the start of `rest`.
    #[inline(always)]
    fn line_end(&self, rest: &[u8]) -> Option<usize> {
        match rest {
            _ if begins(rest, &self.line) => Some(self.line.len()),
            [b'\r', b'\n', ..] if self.line == "\n" => Some(2),
            [b'\r', ..] if self.return_ends_line => Some(1),
            _ => None,
        }
    }

    /// Reads the record at `start`. One that reaches the end of `bytes` may go on in bytes yet to come.
    #[inline(always)]
    pub fn record(&self, bytes: &[u8], start: usize, fields: &mut impl Fields) -> Record {
        let mut record = Record { end: start, lines: 1, is_ended: false, flaw: None };
        loop {
            let field_start = record.end;
            let enclose = self.enclose.as_deref().filter(|enclose| begins(&bytes[field_start..], enclose));
            let (mut is_open, mut at) = (enclose.is_some(), field_start + enclose.map_or(0, str::len));
            let (mut copied, mut closed_at) = (at, None);
            let ending = loop {
                while bytes.get(at).is_some_and(|byte| !self.is_special[usize::from(*byte)]) {
                    at += 1;
                }
                let rest = &bytes[at..];
                if !is_open && begins(rest, &self.field) {
                    break None;
                } else if rest.is_empty() {
                    record.flaw = record.flaw.or(is_open.then_some("has a quote that is never closed"));
                    break Some(0);
                } else if let Some(length) = self.line_end(rest) {
                    if !is_open {
                        break Some(length);
                    }
                    (record.lines, at) = (record.lines + 1, at + length);
                } else if let Some(escape) = self.escape.as_deref().filter(|escape| begins(rest, escape)) {
                    fields.push(bytes, copied..at);
                    at += escape.len();
                    copied = at;
                    record.lines += usize::from(begins(&bytes[at..], &self.line));
                    record.flaw = record.flaw.or((at == bytes.len()).then_some("ends with an escape character"));
                    if let Some(control) = self.control(escape, &bytes[at..]) {
                        fields.push(&[control], 0..1);
                        copied += 1;
                    }
                    at = bytes.len().min(at + 1);
                } else if let Some(enclose) = enclose.filter(|enclose| is_open && begins(rest, enclose)) {
                    fields.push(bytes, copied..at);
                    at += enclose.len();
                    copied = at;
                    if begins(&bytes[at..], enclose) {
                        at += enclose.len();
                    } else {
                        (is_open, closed_at) = (false, Some(at));
                    }
                } else {
                    at += 1;
                }
            };
            record.flaw =
                record.flaw.or(closed_at.is_some_and(|closed| closed < at).then_some("has text after a closing quote"));
            fields.push(bytes, copied..at);
            fields.end(&bytes[field_start..at], enclose.is_some());
            record.end = at + ending.unwrap_or(self.field.len());
            if let Some(length) = ending {
                return Record { is_ended: length > 0, ..record };
            }
        }
    }

    /// What MySQL and Hive mean by a backslash and a letter. Sqoop doubles every backslash of a value, so it never
    /// writes these, unless the letter is a delimiter.
    fn control(&self, escape: &str, rest: &[u8]) -> Option<u8> {
        let is_structural = self.is_special[usize::from(*rest.first()?)];
        let index =
            b"0nrtZ".iter().position(|letter| *letter == rest[0]).filter(|_| escape == "\\" && !is_structural)?;
        Some(b"\0\n\r\t\x1a"[index])
    }
}

#[inline(always)]
fn begins(bytes: &[u8], mark: &str) -> bool {
    match mark.as_bytes() {
        [only] => bytes.first() == Some(only),
        mark => bytes.starts_with(mark),
    }
}
