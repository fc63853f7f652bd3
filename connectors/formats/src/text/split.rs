//! A block of records as columns of cells. All fields are found first, and then copied a column at a time.

use std::ops::Range;

use arrow_array::{BinaryArray, Int64Array};
use ladle_core::{Error, Remedy, Result};
use ladle_values::build::{Cells, Faults, NARROW_COPY, Nulls, WIDE_COPY, byte_array, copy_cell};

use super::scan::{Fields, Scanner};
use super::{Dialect, Syntax, TextBlock};

/// A block's records as columns.
pub struct Records {
    pub columns: Vec<BinaryArray>,
    pub lines: Int64Array,
    /// Each record as it stands in the file.
    pub written: Option<BinaryArray>,
    pub empty_rows: u64,
}

/// Where the cells of a block are, row after row.
struct Spans {
    /// The block, and then the unescaped fields of the records that are not plain.
    bytes: Vec<u8>,
    block_length: usize,
    spans: Vec<[u32; 2]>,
}

/// The span of a field that is known to be NULL.
const NULL: [u32; 2] = [u32::MAX; 2];

impl Spans {
    /// Takes the record at `start` if it has only its delimiters, which would be the `specials`. Returns its end.
    #[inline(always)]
    fn add_plain(&mut self, start: usize, specials: &[u32], [field, line]: [u8; 2]) -> Option<usize> {
        let (last, others) = specials.split_last()?;
        let is_plain =
            others.iter().fold(self.bytes[*last as usize] == line, |is, at| is & (self.bytes[*at as usize] == field));
        // A line of only delimiters may be an empty row.
        if !is_plain || *last as usize - start == others.len() {
            return None;
        }
        let mut start = start as u32;
        self.spans.extend(specials.iter().map(|end| [std::mem::replace(&mut start, end + 1), *end]));
        Some(start as usize)
    }

    fn add(&mut self, row: &Row<'_>) {
        let span = |range: &Range<usize>| [range.start, range.end].map(|at| (self.bytes.len() + at) as u32);
        let spans = row.fields.iter().map(|(range, is_null)| if *is_null { NULL } else { span(range) });
        self.spans.extend(spans);
        self.bytes.extend_from_slice(&row.bytes);
    }

    fn column(&self, index: usize, width: usize, tokens: &[Vec<u8>]) -> BinaryArray {
        let spans = self.spans.chunks_exact(width).map(|row| row[index]);
        let length: usize = spans.clone().map(|[start, end]| (end - start) as usize).sum();
        if length <= spans.len() * NARROW_COPY * 3 / 4 {
            self.copy::<NARROW_COPY>(spans, length, tokens)
        } else {
            self.copy::<WIDE_COPY>(spans, length, tokens)
        }
    }

    fn copy<const WIDTH: usize>(
        &self,
        spans: impl ExactSizeIterator<Item = [u32; 2]>,
        length: usize,
        tokens: &[Vec<u8>],
    ) -> BinaryArray {
        let (mut bytes, mut offsets, mut nulls) =
            (vec![0; length + WIDTH], vec![0; spans.len() + 1], Nulls::new(spans.len()));
        // One look at a cell's first byte tells nearly all values from the tokens.
        let (mut starts_token, has_empty) = ([false; 256], tokens.iter().any(Vec::is_empty));
        tokens.iter().filter_map(|token| token.first()).for_each(|first| starts_token[usize::from(*first)] = true);
        let mut at = 0;
        for (row, (span, offset)) in spans.zip(&mut offsets[1..]).enumerate() {
            let cell = span[0] as usize..span[1] as usize;
            let is_token = || match self.bytes[cell.clone()].first() {
                Some(first) => {
                    starts_token[usize::from(*first)] && tokens.iter().any(|token| *token == self.bytes[cell.clone()])
                }
                None => has_empty,
            };
            if span == NULL || (is_token() && cell.start < self.block_length) {
                nulls.set(row);
            } else {
                copy_cell::<WIDTH>(&self.bytes, cell.clone(), &mut bytes, at);
                at += cell.end - cell.start;
            }
            *offset = at as i32;
        }
        bytes.truncate(at);
        byte_array(offsets, bytes, nulls.finish())
    }
}

impl TextBlock {
    /// `nulls` has, for each field of a record, the texts that mean NULL. A record that is malformed becomes a row of
    /// NULLs and a fault.
    pub fn split(
        &self,
        syntax: &Syntax,
        nulls: &[Vec<Vec<u8>>],
        keeps_written: bool,
        faults: &mut Faults,
    ) -> Result<Records> {
        let (scanner, bytes, width) = (Scanner::new(&syntax.dialect), &self.bytes, nulls.len());
        if i32::try_from(bytes.len()).is_err() {
            return Err(Error::data("a record is longer than 2 GB, which is past ladle's limit"));
        }
        let (delimiters, specials) = (scanner.delimiters(), scanner.specials(bytes));
        let mut cells = Spans {
            bytes: Vec::with_capacity(bytes.len() * 5 / 4),
            block_length: bytes.len(),
            spans: Vec::with_capacity(specials.len()),
        };
        cells.bytes.extend_from_slice(bytes);
        let mut row = Row { bytes: Vec::new(), fields: Vec::new(), nulls, syntax };
        let (mut lines, mut written, mut empty_rows) = (Vec::new(), Cells::with_capacity(0, 0), 0);
        let (mut start, mut line, mut specials) = (0, self.first_line, &specials[..]);
        while start < bytes.len() {
            let (first, first_line) = (start, line);
            let plain = delimiters.and_then(|delimiters| cells.add_plain(start, specials.get(..width)?, delimiters));
            if let Some(end) = plain {
                (start, line, specials) = (end, line + 1, &specials[width..]);
            } else {
                row.bytes.clear();
                row.fields.clear();
                let record = scanner.record(bytes, start, &mut row);
                let text = &bytes[start..record.end];
                (start, line) = (record.end, line + record.lines);
                specials = &specials[specials.iter().take_while(|at| (**at as usize) < start).count()..];
                // With one column, a blank line is how an empty value is written.
                let is_blank = row.fields.len() == 1 && width > 1 && row.bytes.trim_ascii().is_empty();
                let is_empty_row =
                    syntax.skips_empty_rows && width > 1 && row.bytes.is_empty() && !text.contains(&b'"');
                if is_blank || is_empty_row {
                    empty_rows += u64::from(!is_blank);
                    continue;
                }
                let fault = match record.flaw {
                    Some(flaw) => Some(Error::data(format!("the record {flaw}"))),
                    None => {
                        (row.fields.len() != width).then(|| wrong_count(row.fields.len(), width, text, &syntax.dialect))
                    }
                };
                if let Some(fault) = fault {
                    faults.errors.push(fault.at_row(lines.len()));
                    row.fields = vec![(0..0, true); width];
                }
                cells.add(&row);
            }
            lines.push(first_line as i64);
            if keeps_written {
                let (text, line_end) = (&bytes[first..start], syntax.dialect.line.to_string());
                written.bytes.extend_from_slice(text);
                written.bytes.extend(line_end.bytes().filter(|_| !text.ends_with(line_end.as_bytes())));
                written.end_cell();
            }
        }
        Ok(Records {
            columns: nulls.iter().enumerate().map(|(index, tokens)| cells.column(index, width, tokens)).collect(),
            lines: lines.into(),
            written: keeps_written.then(|| written.finish(None)).transpose()?,
            empty_rows,
        })
    }
}

/// One record's fields, unescaped.
struct Row<'a> {
    bytes: Vec<u8>,
    /// Each field's place in `bytes`, and whether it is NULL.
    fields: Vec<(Range<usize>, bool)>,
    nulls: &'a [Vec<Vec<u8>>],
    syntax: &'a Syntax,
}

impl Fields for Row<'_> {
    #[inline(always)]
    fn push(&mut self, bytes: &[u8], range: Range<usize>) {
        self.bytes.extend_from_slice(&bytes[range]);
    }

    /// Hive writes its `\N` unescaped and Sqoop writes it escaped, so the token counts in either form.
    #[inline(always)]
    fn end(&mut self, written: &[u8], is_enclosed: bool) {
        let start = self.fields.last().map_or(0, |(last, _)| last.end);
        let (value, tokens) = (&self.bytes[start..], self.nulls.get(self.fields.len()).map_or(&[][..], Vec::as_slice));
        let may_be_null = !(is_enclosed && self.syntax.enclosed_null_is_text) || (value.is_empty() && tokens.len() > 1);
        let is_token = |token: &Vec<u8>| token == written || (token == value && !self.syntax.escaped_null_is_text);
        let is_null = may_be_null && tokens.iter().any(is_token);
        self.fields.push((start..self.bytes.len(), is_null));
    }
}

fn wrong_count(found: usize, expected: usize, text: &[u8], dialect: &Dialect) -> Error {
    let shown = ladle_core::quoted(text.trim_ascii_end());
    let error = Error::data(format!("the record has {found} field(s) where {expected} are expected: {shown}"));
    let count = |delimiter: &char| memchr::memchr_iter(*delimiter as u8, text).count();
    let mut others = ['\u{1}', '\t', ';', '|', ','].into_iter().filter(|other| *other != dialect.field);
    match others.find(|other| count(other) > 0 && (count(other) + 1 >= expected || text.starts_with(b"sep="))) {
        Some(other) => error.with_remedy(Remedy::UseDelimiter(other)),
        None => error.with_remedy(Remedy::ListColumns),
    }
}
