//! Batches to delimited text: deciding how each column is spelled and protected.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::io::Output;
use ladle_core::{Error, Job, PartWriter, Remedy, Result, SqlType, Tally};
use ladle_values::Spelling;
use ladle_values::build::{Faults, as_bytes, used_bytes, utf8};
use ladle_values::lines::{LineCells, LineColumn, LineWriter};
use ladle_values::spell::{Speller, append_offsets, base64, rewrite, spaced_hex};

use super::protect::{Mode, Protector};
use super::{Dialect, NullTokens};
use crate::write_failed;

/// Every character that a number, a time, a boolean or hex can be spelled with.
const SPELLED_ALPHABET: &str = "0123456789+-.: abcdefilnrstuyEIN";

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TextFormat {
    /// With no dialect, the text is Sqoop's default, but values that would be misread are put in double quotes.
    pub dialect: Option<Dialect>,
    pub nulls: NullTokens,
    pub spelling: Spelling,
    /// Write what Sqoop would, even where it cannot be read back.
    pub allow_ambiguous: bool,
    pub hive: Option<HiveText>,
    /// Each file starts with the names of its columns.
    pub has_header: bool,
}

/// Text for Hive's own reader: nothing is enclosed, the text of NULL is not escaped, and binary values are in Base64.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct HiveText {
    /// The table's text of NULL.
    pub null: String,
    /// Whether a line break is written as the escape and a letter. If not, no value can hold one.
    pub escapes_breaks: bool,
}

impl Default for TextFormat {
    fn default() -> Self {
        let nulls = NullTokens::default();
        Self { dialect: None, nulls, spelling: Spelling::Java, allow_ambiguous: false, hive: None, has_header: false }
    }
}

impl TextFormat {
    pub fn writer(&self, schema: &Schema, zone: &TimeZone, output: Box<dyn Output>, job: &Job) -> Box<dyn PartWriter> {
        let header = self.has_header.then(|| {
            let names = schema.fields().iter().map(|field| Field::new(field.name(), DataType::Utf8, true));
            let names = Schema::new(names.collect::<Vec<_>>());
            (self.plan_all(&names), names)
        });
        Box::new(TextWriter {
            columns: self.plan_all(schema),
            header,
            speller: Speller { spelling: self.spelling, zone: zone.clone() },
            line_writer: LineWriter::default(),
            output,
            job: job.clone(),
        })
    }

    fn plan_all(&self, schema: &Schema) -> Vec<TextColumn> {
        let last = schema.fields().len() - 1;
        schema.fields().iter().enumerate().map(|(index, field)| self.plan(field, index == last)).collect()
    }

    fn plan(&self, field: &Field, is_last: bool) -> TextColumn {
        let sql_type = SqlType::of(field);
        let dialect = self.dialect.clone().unwrap_or(Dialect::PLAIN);
        let mode = match (&self.dialect, self.allow_ambiguous) {
            (_, true) => Mode::Unchecked,
            (Some(_), false) => Mode::Checked,
            (None, false) => Mode::Plain,
        };
        let is_dump = self.spelling == Spelling::MySql;
        let default_tokens = match &self.hive {
            Some(hive) => vec![hive.null.clone()],
            None => NullTokens::defaults(is_dump).iter().map(|token| token.to_string()).collect(),
        };
        let chosen_token = self.nulls.chosen_for(field);
        let delimiter = if is_last { dialect.line } else { dialect.field }.to_string();
        let name = field.name().clone();
        let hive = self.hive.clone();
        let mut protector =
            Protector { name, dialect, mode, hive, reserved: Vec::new(), is_last, as_dump_literal: false };

        let (text, mut token) = (chosen_token.unwrap_or(&default_tokens[0]), Vec::new());
        let written = protector.write_null(text, &mut token);
        let is_quoted_unasked = mode == Mode::Plain && token.starts_with(b"\"");
        let null = (written.is_ok() && !is_quoted_unasked).then_some(token);

        let is_base64 = self.hive.is_some() && sql_type.is_binary();
        let is_free_text = sql_type.is_string() || is_base64;
        // Hive goes by its table's token, whichever was chosen.
        if is_free_text && (chosen_token.is_none() || self.hive.is_some()) {
            protector.reserved = default_tokens;
        }
        let clashing_token = chosen_token.filter(|token| is_free_text || may_spell_a_value(token, sql_type));
        protector.reserved.extend(clashing_token.map(String::from));
        let is_quoted_in_dumps =
            sql_type.is_string() || sql_type.is_binary() || sql_type.has_date() || sql_type.is_time();
        protector.as_dump_literal = is_dump && protector.dialect == Dialect::MYSQL && is_quoted_in_dumps;
        let needs_protection = !protector.reserved.is_empty()
            || protector.changes_every_value()
            || protector.specials().any(|special| SPELLED_ALPHABET.contains(special));
        TextColumn { protector, needs_protection, null, delimiter }
    }
}

/// Whether a value that is no string could be written as `token`. The usual tokens cannot, so they cost no search.
fn may_spell_a_value(token: &str, sql_type: SqlType) -> bool {
    let is_word = matches!(token, "true" | "false" | "NaN" | "Infinity" | "-Infinity");
    match sql_type.is_binary() {
        true => token.chars().all(|character| character.is_ascii_hexdigit() || character == ' '),
        false => is_word || token.contains(|character: char| character.is_ascii_digit()),
    }
}

struct TextColumn {
    protector: Protector,
    needs_protection: bool,
    /// The text of NULL, unless the dialect cannot carry it.
    null: Option<Vec<u8>>,
    delimiter: String,
}

struct TextWriter {
    columns: Vec<TextColumn>,
    /// The line of names, as columns of text, until it is written.
    header: Option<(Vec<TextColumn>, Schema)>,
    speller: Speller,
    line_writer: LineWriter,
    output: Box<dyn Output>,
    job: Job,
}

impl TextWriter {
    fn cells(&self, array: &dyn Array, field: &Field, column: &TextColumn) -> Result<BinaryArray> {
        let mut cells = self.speller.spell(array, field)?;
        if *array.data_type() == DataType::Binary {
            cells = if column.protector.hive.is_some() { base64(&cells) } else { spaced_hex(&cells) }?;
        } else if column.protector.mode != Mode::Unchecked {
            let repeated = self.speller.repeated_wall_times(array);
            if let (Some((row, _)), Mode::Checked) = (repeated.first(), column.protector.mode) {
                return Err(repeated_wall_time(field, cells.value(*row)).at_row(*row));
            }
            if !repeated.is_empty() {
                self.job.tally(Tally::OffsetAppended, field.name(), repeated.len() as u64);
                cells = append_offsets(&cells, &repeated)?;
            }
        }
        if column.null.is_none()
            && let Some(row) = cells.iter().position(|cell| cell.is_none())
        {
            let message =
                format!("column {} is NULL, and the text chosen for NULL holds a delimiter or quote", field.name());
            return Err(Error::data(message).at_row(row).with_remedy(Remedy::ChooseNullToken));
        }
        if !column.needs_protection {
            return Ok(cells);
        }
        let (cells, noted) = column.protector.protect(cells)?;
        let tally = if column.protector.hive.is_some() { Tally::LineBreakEscaped } else { Tally::Quoted };
        self.job.tally(tally, field.name(), noted);
        Ok(cells)
    }

    fn write_header(&mut self) -> Result<()> {
        let Some((columns, schema)) = self.header.take() else { return Ok(()) };
        let names =
            schema.fields().iter().map(|field| Arc::new(StringArray::from(vec![field.name().as_str()])) as ArrayRef);
        let names = names.collect();
        let columns = std::mem::replace(&mut self.columns, columns);
        let outcome = self.write(&RecordBatch::try_new(Arc::new(schema), names)?);
        self.columns = columns;
        outcome.map_err(|error| error.locate(|_| "in the header".into()))
    }
}

impl PartWriter for TextWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.write_header()?;
        let columns = batch.columns().iter().zip(batch.schema_ref().fields()).zip(&self.columns);
        let columns = columns.map(|((array, field), column)| {
            let is_final = array.data_type().is_primitive() || *array.data_type() == DataType::Boolean;
            let cells = match is_final
                && !column.needs_protection
                && column.null.is_some()
                && !self.speller.may_repeat(array)
            {
                true => LineCells::Values(self.speller.prepare(array, field)?, field),
                false => LineCells::Text(self.cells(array, field, column)?),
            };
            Ok(LineColumn { cells, null: column.null.as_deref().unwrap_or_default(), delimiter: &column.delimiter })
        });
        let columns = columns.collect::<Result<Vec<_>>>()?;
        self.line_writer.write(&columns, batch.num_rows(), &self.speller, &mut self.output)
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write_header()?;
        self.line_writer.flush(&mut self.output)?;
        self.output.close().map_err(write_failed)
    }
}

/// Replaces each line feed, carriage return and `\001` in the batch's strings.
pub fn replace_hive_delimiters(batch: RecordBatch, replacement: &str) -> Result<RecordBatch> {
    let columns = batch.columns().iter().zip(batch.schema_ref().fields()).map(|(array, field)| {
        match as_bytes(array).filter(|_| SqlType::of(field).is_string()) {
            Some(cells) => Ok(utf8(replace_in(cells, replacement)?, field, &mut Faults::default())),
            None => Ok(array.clone()),
        }
    });
    Ok(RecordBatch::try_new(batch.schema(), columns.collect::<Result<_>>()?)?)
}

fn replace_in(cells: BinaryArray, replacement: &str) -> Result<BinaryArray> {
    if memchr::memchr3(b'\n', b'\r', 1, used_bytes(&cells)).is_none() {
        return Ok(cells);
    }
    rewrite(&cells, |_, cell, out| {
        let mut copied = 0;
        for at in memchr::memchr3_iter(b'\n', b'\r', 1, cell) {
            out.extend_from_slice(&cell[copied..at]);
            out.extend_from_slice(replacement.as_bytes());
            copied = at + 1;
        }
        out.extend_from_slice(&cell[copied..]);
        Ok(())
    })
}

fn repeated_wall_time(field: &Field, text: &[u8]) -> Error {
    let (name, text) = (field.name(), ladle_core::quoted(text));
    Error::data(format!(
        "column {name} holds the later of two instants that are both written {text}, as clocks went back"
    ))
    .with_remedy(Remedy::WriteUtc)
    .with_remedy(Remedy::AllowAmbiguousText)
}
