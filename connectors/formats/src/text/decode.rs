//! Cutting delimited text into blocks of whole records, on one thread. Any thread then splits a block.

use std::io::Read;

use ladle_core::{Error, Remedy, Result};

use super::Dialect;
use super::scan::Scanner;
use crate::damaged;

/// How one file is written.
#[derive(Clone)]
pub struct Syntax {
    pub dialect: Dialect,
    /// In RFC 4180 text, quotes make the null token a mere text. Sqoop encloses its null token like any value.
    pub enclosed_null_is_text: bool,
    /// To Hive, a null token with an escape in it is a mere text.
    pub escaped_null_is_text: bool,
    /// Spreadsheets save their empty rows as lines of delimiters.
    pub skips_empty_rows: bool,
}

/// A stretch of text that holds only whole records.
pub struct TextBlock {
    pub bytes: Vec<u8>,
    pub first_line: usize,
}

pub struct TextBlocks<R> {
    input: R,
    scanner: Scanner,
    block_bytes: usize,
    most_record_bytes: usize,
    pending: TextBlock,
    has_ended: bool,
    /// A job ends every line, so a file of one that stops inside a line is cut short. Editors do not.
    pub requires_last_line_end: bool,
}

impl<R: Read> TextBlocks<R> {
    pub fn new(input: R, dialect: &Dialect, block_bytes: usize, most_record_bytes: usize) -> Self {
        let pending = TextBlock { bytes: Vec::new(), first_line: 1 };
        Self {
            input,
            scanner: Scanner::new(dialect),
            block_bytes,
            most_record_bytes,
            pending,
            has_ended: false,
            requires_last_line_end: false,
        }
    }

    pub fn next_block(&mut self) -> Result<Option<TextBlock>> {
        while !self.has_ended {
            let bytes = &mut self.pending.bytes;
            if bytes.len() > self.most_record_bytes {
                let (line, megabytes) = (self.pending.first_line, self.most_record_bytes >> 20);
                let message = format!(
                    "the record at line {line} is longer than {megabytes} MB; is a quote left open, or the line delimiter wrong?"
                );
                return Err(Error::data(message).with_remedy(Remedy::AllowLongerRecords));
            }
            // Doubling keeps the scans of a long record linear.
            let wanted = self.block_bytes.max(bytes.len()).min(self.most_record_bytes + 1 - bytes.len());
            bytes.reserve_exact(wanted);
            self.has_ended = (&mut self.input).take(wanted as u64).read_to_end(bytes).map_err(damaged)? < wanted;
            let (end, lines) = self.whole_records();
            if self.has_ended && self.requires_last_line_end {
                self.require_line_end(end, self.pending.first_line + lines)?;
            } else if end > 0 && !self.has_ended {
                let rest =
                    TextBlock { bytes: self.pending.bytes.split_off(end), first_line: self.pending.first_line + lines };
                return Ok(Some(std::mem::replace(&mut self.pending, rest)));
            }
        }
        let bytes = std::mem::take(&mut self.pending.bytes);
        Ok((!bytes.is_empty()).then_some(TextBlock { bytes, first_line: self.pending.first_line }))
    }

    /// Checks the last record, which starts at `start`.
    fn require_line_end(&self, start: usize, line: usize) -> Result<()> {
        let bytes = &self.pending.bytes;
        if matches!(bytes[start..], [] | [b'\n']) || self.scanner.record(bytes, start, &mut ()).is_ended {
            return Ok(());
        }
        Err(damaged(format!(
            "it is cut short inside the record at line {line}, or has another line delimiter; if that record is whole, end its line"
        )))
    }

    /// The bytes and lines of the pending records that are surely complete.
    fn whole_records(&self) -> (usize, usize) {
        let bytes = &self.pending.bytes;
        let (mut end, mut lines) = (0, 0);
        loop {
            let plain = self.scanner.plain_lines(&bytes[end..]);
            (end, lines) = (end + plain.end, lines + plain.lines);
            let record = self.scanner.record(bytes, end, &mut ());
            if record.end == bytes.len() {
                return (end, lines);
            }
            (end, lines) = (record.end, lines + record.lines);
        }
    }
}

impl TextBlock {
    /// The fields of the first record that is not blank, which is taken out of the block if `remove`.
    pub fn first_record(&mut self, dialect: &Dialect, remove: bool) -> Option<(usize, Vec<Vec<u8>>)> {
        let (scanner, mut start, mut line) = (Scanner::new(dialect), 0, self.first_line);
        while start < self.bytes.len() {
            let mut fields = Vec::new();
            let record = scanner.record(&self.bytes, start, &mut fields);
            fields.pop();
            if fields.iter().any(|field| !field.trim_ascii().is_empty()) {
                if remove {
                    (self.bytes, self.first_line) = (self.bytes.split_off(record.end), line + record.lines);
                }
                return Some((line, fields));
            }
            (start, line) = (record.end, line + record.lines);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{ArrayRef, BinaryArray, RecordBatch, StringArray};
    use jiff::tz::TimeZone;
    use ladle_core::Job;
    use ladle_values::build::Faults;

    use super::*;
    use crate::memory::Memory;
    use crate::text::TextFormat;

    type TextRows = Vec<Vec<Option<String>>>;

    fn read(text: &[u8], syntax: &Syntax, block_bytes: usize) -> (TextRows, Vec<i64>, usize) {
        let (mut blocks, mut faults) =
            (TextBlocks::new(text, &syntax.dialect, block_bytes, 1 << 20), Faults::default());
        let (mut rows, mut lines) = (TextRows::new(), Vec::new());
        while let Some(block) = blocks.next_block().unwrap() {
            let records = block.split(syntax, &vec![vec![b"null".to_vec()]; 2], false, &mut faults).unwrap();
            let cell = |column: &BinaryArray, row| {
                column.iter().nth(row)?.map(|cell| String::from_utf8_lossy(cell).into_owned())
            };
            rows.extend(
                (0..records.lines.len()).map(|row| records.columns.iter().map(|column| cell(column, row)).collect()),
            );
            lines.extend(records.lines.values());
        }
        (rows, lines, faults.errors.len())
    }

    fn random_dialect(random: &mut fastrand::Rng) -> Option<Dialect> {
        let enclose = *random.choice(&[None, Some('"'), Some('«')]).unwrap();
        random.bool().then(|| Dialect {
            field: *random.choice(&[',', '\u{1}', '¦', 'n']).unwrap(),
            line: *random.choice(&['\n', '\n', ';', '\r']).unwrap(),
            enclose,
            always_enclose: enclose.is_some() && random.bool(),
            escape: *random.choice(&[None, Some('\\'), Some('"'), Some('¬')]).unwrap(),
        })
    }

    fn random_text(random: &mut fastrand::Rng, pieces: usize) -> String {
        let alphabet = ["a", "n", ",", "\"", "\\", "\n", "\r", "\0", "¦", "«", "¬", ";", "\u{1}", "null", " "];
        (0..random.usize(..=pieces)).map(|_| *random.choice(&alphabet).unwrap()).collect()
    }

    #[test]
    fn whatever_the_writer_accepts_is_read_back_wherever_blocks_are_cut() {
        let (mut random, mut accepted) = (fastrand::Rng::with_seed(10), 0);
        for _ in 0..6000 {
            let dialect = random_dialect(&mut random);
            let table: TextRows = (0..2)
                .map(|_| (0..2).map(|_| (random.u8(..8) > 0).then(|| random_text(&mut random, 3))).collect())
                .collect();
            let column = |index: usize| {
                ("c", Arc::new(table.iter().map(|row| row[index].clone()).collect::<StringArray>()) as ArrayRef, true)
            };
            let (batch, output) =
                (RecordBatch::try_from_iter_with_nullable([column(0), column(1)]).unwrap(), Memory::default());
            let format = TextFormat { dialect: dialect.clone(), ..TextFormat::default() };
            let mut writer = format.writer(&batch.schema(), &TimeZone::UTC, Box::new(output.clone()), &Job::default());
            if writer.write(&batch).and_then(|()| writer.finish()).is_ok() {
                let syntax = Syntax {
                    enclosed_null_is_text: dialect.is_none(),
                    dialect: dialect.unwrap_or(Dialect::RFC_4180),
                    skips_empty_rows: false,
                    escaped_null_is_text: false,
                };
                let (rows, _, faults) = read(&output.bytes(), &syntax, random.usize(1..12));
                assert_eq!(
                    (rows, faults),
                    (table, 0),
                    "{:?} in {:?}",
                    String::from_utf8(output.bytes()),
                    syntax.dialect
                );
                accepted += 1;
            }
        }
        assert!(accepted > 4000);
    }

    #[test]
    fn noise_is_read_the_same_wherever_blocks_are_cut() {
        let mut random = fastrand::Rng::with_seed(11);
        for _ in 0..3000 {
            let dialect = random_dialect(&mut random).unwrap_or(Dialect::PLAIN);
            let (syntax, text) = (
                Syntax { dialect, enclosed_null_is_text: false, escaped_null_is_text: false, skips_empty_rows: true },
                random_text(&mut random, 30),
            );
            assert_eq!(
                read(text.as_bytes(), &syntax, random.usize(1..6)),
                read(text.as_bytes(), &syntax, 1000),
                "{text:?} in {:?}",
                syntax.dialect
            );
        }
    }

    #[test]
    fn a_jobs_text_is_whole_only_where_a_record_ends() {
        let (text, ends) = (b"1,\"a\nb\"\n2,c\\\nd\n3,e\n", [0, 8, 15, 19]);
        let dialect = Dialect { enclose: Some('"'), escape: Some('\\'), ..Dialect::PLAIN };
        for (length, block_bytes) in (0..=text.len()).flat_map(|length| [1, 3, 100].map(|block| (length, block))) {
            let mut blocks = TextBlocks::new(&text[..length], &dialect, block_bytes, 1 << 20);
            blocks.requires_last_line_end = true;
            let is_whole = std::iter::from_fn(|| blocks.next_block().transpose()).all(|block| block.is_ok());
            assert_eq!(is_whole, ends.contains(&length), "{length} bytes in blocks of {block_bytes}");
        }
    }

    #[test]
    fn a_record_is_numbered_by_its_first_line() {
        let syntax = Syntax {
            dialect: Dialect::RFC_4180,
            enclosed_null_is_text: true,
            escaped_null_is_text: false,
            skips_empty_rows: true,
        };
        assert_eq!(read(b"1,\"a\r\nb\"\r\n\r\n,\n2,c\r3,d", &syntax, 4).1, [1, 5, 6]);
    }
}
