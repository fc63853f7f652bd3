//! One file, as pieces of work that any thread can finish into batches of the wanted columns.

use std::io::Read;
use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, RecordBatchOptions, StructArray, new_null_array};
use arrow_schema::{DataType, Field, SchemaRef};
use ladle_core::{Error, Remedy, Result, SqlType, Tally, quoted, with_origin};
use ladle_formats::text::{Dialect, Syntax, TextBlock, TextBlocks};
use ladle_formats::{Codec, TypedFile, Window, damaged, position};
use ladle_values::build::{Faults, as_bytes};
use ladle_values::convert::find_column;
use ladle_values::foreign_types::{adapt, read_column};
use ladle_values::parse::{Parser, unbase64, unhex};

use super::detect::FormatKind;
use super::listing::DataFile;
use super::source::Wanted;
use super::text_input::TextInput;

/// A part of a file that has been read, and is yet to be made into a batch.
pub struct Piece {
    /// About how much memory it holds.
    pub bytes: usize,
    pub decode: Box<dyn FnOnce() -> Result<RecordBatch> + Send>,
}

/// Reads the files of one source, and holds what is the same for all of them.
pub struct FileReader {
    pub wanted: Wanted,
    /// Of the columns that are kept.
    pub schema: SchemaRef,
    pub text: TextInput,
    /// The columns that the files were written with, if that is known.
    pub columns: Option<Vec<String>>,
    pub parser: Parser,
    pub block_bytes: usize,
}

/// Where a wanted column is found.
#[derive(Clone)]
enum ColumnSource {
    Field(usize),
    Directory(Option<String>),
}

impl FileReader {
    pub fn read(self: &Arc<Self>, file: &DataFile, take: &mut dyn FnMut(Piece) -> Result<()>) -> Result<()> {
        let (window, uri) = (file.open()?, file.location.to_string());
        // An error from `take` already names its file and row, so it is kept apart from those that get the file's name here.
        let mut failure = None;
        let mut take = |piece| take(piece).map_err(|error| Error::internal(failure.insert(error)));
        let in_directory =
            |field: &&Field| find_column(file.partition.iter().map(|(key, _)| key.as_str()), field.name()).is_none();
        let stored: Vec<Field> =
            self.wanted.columns.iter().map(|(field, _)| field).filter(in_directory).cloned().collect();
        let is_wanted = |name: &str| {
            self.schema.fields().iter().any(|field| position(field, [self.real_name(name)].into_iter()).is_some())
        };
        let outcome = FormatKind::of(&window, &file.entry.name).and_then(|kind| {
            let open = |is_wanted: &dyn Fn(&str) -> bool| {
                kind.open(window.clone(), is_wanted, Some(&stored), &self.parser.zone)
            };
            match file.table.as_ref().map_or_else(|| open(&is_wanted), |table| table.read(&is_wanted, open))? {
                Some(typed) => self.read_typed(typed, file, &mut take),
                None => self.read_text(window, file, &mut take),
            }
        });
        self.parser.job.add_bytes(file.entry.length as usize);
        failure.map_or(outcome.map_err(|error| error.context(uri)), Err)
    }

    /// Hive before 2 numbers the columns of its ORC files.
    fn real_name<'a>(&'a self, name: &'a str) -> &'a str {
        let numbered = || {
            self.columns
                .as_ref()
                .filter(|names| names.iter().all(|own| own != name))?
                .get(name.strip_prefix("_col")?.parse::<usize>().ok()?)
        };
        numbered().map_or(name, String::as_str)
    }

    /// A directory's key wins over a field of the same name, as in Hive.
    fn places<'a>(&self, file: &DataFile, names: impl Iterator<Item = &'a str> + Clone) -> Result<Vec<ColumnSource>> {
        let place = |field: &Arc<Field>| match position(field, file.partition.iter().map(|(key, _)| key.as_str())) {
            Some(key) => Ok(ColumnSource::Directory(file.partition[key].1.clone())),
            None => match position(field, names.clone()) {
                Some(index) => Ok(ColumnSource::Field(index)),
                None if self.columns.is_some() || self.is_in_siblings(file, field)? => {
                    Ok(ColumnSource::Directory(None))
                }
                None => Err(self.wanted.explain_lack(format!("the file has no column {}", field.name()))),
            },
        };
        self.schema.fields().iter().map(place).collect()
    }

    fn is_in_siblings(&self, file: &DataFile, field: &Field) -> Result<bool> {
        file.siblings.as_ref().map_or(Ok(false), |siblings| siblings.have(field, &self.text))
    }

    /// Whether the first line is a header, given that the user said that the text has headers. That holds for all of a
    /// job's files, but a table's files and an import's parts seldom have one. So theirs must consist of column names.
    fn is_header(&self, file: &DataFile, first_line: &[String]) -> bool {
        let wanted = self.wanted.columns.iter().map(|(field, _)| field.name());
        let names = wanted.chain(self.columns.iter().flatten()).map(String::as_str);
        !(file.declared.is_some() || (file.is_imported_bare() && self.wanted.has_all))
            || first_line.iter().all(|text| find_column(names.clone(), text).is_some())
    }

    /// Whether the columns that the user listed are new names for all of a header's, in their order.
    fn renames_header(&self, file: &DataFile, header: &[String]) -> Result<bool> {
        if !self.wanted.is_listed || self.wanted.columns.len() != header.len() {
            return Ok(false);
        }
        for (field, _) in &self.wanted.columns {
            if position(field, header.iter().map(String::as_str)).is_some() || self.is_in_siblings(file, field)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn read_typed(
        self: &Arc<Self>,
        typed: TypedFile,
        file: &DataFile,
        take: &mut dyn FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        let places =
            Arc::new(self.places(file, typed.schema.fields().iter().map(|field| self.real_name(field.name())))?);
        let (place, calendar, mut first) = (format!("{}, row", file.location), typed.calendar, 1);
        for batch in typed.batches {
            let batch = batch.map_err(|error| error.locate(|row| format!("row {}", first + row as i64)))?;
            let numbers = Int64Array::from_iter_values(first..first + batch.num_rows() as i64);
            first += batch.num_rows() as i64;
            let (reader, places, place, schema) = (self.clone(), places.clone(), place.clone(), typed.schema.clone());
            let bytes = batch.get_array_memory_size();
            let decode = Box::new(move || {
                let records =
                    reader.parser.job.allows_rejects().then(|| Arc::new(StructArray::from(batch.clone())) as ArrayRef);
                reader.assemble(&places, &place, numbers, records, Faults::for_fixed_target(), |index, to, faults| {
                    let (array, from) =
                        read_column(batch.column(index), schema.field(index), calendar, to.name(), faults)?;
                    reader.adapt(&array, &from, to, faults)
                })
            });
            take(Piece { bytes, decode })?;
        }
        Ok(())
    }

    fn adapt(&self, array: &ArrayRef, from: &Field, to: &Field, faults: &mut Faults) -> Result<ArrayRef> {
        for (row, cell) in as_bytes(array).filter(|_| SqlType::of(to) == SqlType::Blob).iter().flatten().enumerate() {
            if let Some(reference) = cell.filter(|cell| cell.starts_with(b"externalLob(lf,_lob/")) {
                faults.add(
                    to,
                    row,
                    reference,
                    "is Sqoop's reference to a file of large objects, which ladle does not read",
                );
            }
        }
        adapt(array, from, to, &self.parser, faults)
    }

    fn read_text(
        self: &Arc<Self>,
        window: Window,
        file: &DataFile,
        take: &mut dyn FnMut(Piece) -> Result<()>,
    ) -> Result<()> {
        let text = self.text.for_file(file);
        let (syntax, input) = (text.syntax(file)?, open_text(window, file)?);
        let mut blocks = TextBlocks::new(input, &syntax.dialect, self.block_bytes, self.text.most_record_bytes);
        blocks.requires_last_line_end = (file.is_job_output && file.is_part()) || file.is_open_in_flume();
        let (place, mut layout) = (format!("{}, line", file.location), None);
        let mut to_skip = text.skipped_lines;
        while let Some(mut block) = blocks.next_block()? {
            while to_skip > 0 && block.first_record(&syntax.dialect, true).is_some() {
                to_skip -= 1;
            }
            let layout = match &layout {
                Some(layout) => layout,
                None => match self.text_layout(&mut block, &text, &syntax.dialect, file)? {
                    Some(found) => &*layout.insert(Arc::new(found)),
                    None => continue,
                },
            };
            let (reader, layout, syntax, place) = (self.clone(), layout.clone(), syntax.clone(), place.clone());
            let bytes = block.bytes.len();
            take(Piece { bytes, decode: Box::new(move || reader.finish_text(&block, &syntax, &layout, &place)) })?;
        }
        Ok(())
    }

    /// Decides by the first record what the fields are. `None` if a header is yet to come.
    fn text_layout(
        &self,
        block: &mut TextBlock,
        text: &TextInput,
        dialect: &Dialect,
        file: &DataFile,
    ) -> Result<Option<TextLayout>> {
        let first = block.first_record(dialect, false);
        let (line, texts) = first.clone().unwrap_or_default();
        let texts: Vec<String> = texts.iter().map(|text| String::from_utf8_lossy(text).trim().to_owned()).collect();
        let (names, places) = if self.text.has_header && (first.is_none() || self.is_header(file, &texts)) {
            let Some(_) = block.first_record(dialect, true) else { return Ok(None) };
            let names = match self.renames_header(file, &texts)? {
                true => self.wanted.columns.iter().map(|(field, _)| field.name().clone()).collect(),
                false => texts.clone(),
            };
            let places = self
                .places(file, names.iter().map(String::as_str))
                .and_then(|places| require_unambiguous(&names, places));
            (names, places.map_err(|error| explain_header(error, line, &texts, dialect))?)
        } else if let Some(mut names) = self.columns.clone() {
            if text.is_hives && first.is_some() {
                names.truncate(texts.len());
            }
            (names.clone(), self.places(file, names.iter().map(String::as_str))?)
        } else {
            let candidates = self.wanted.text_fields(file);
            let names = candidates.iter().find(|names| names.len() == texts.len()).unwrap_or(&candidates[0]).clone();
            let is_name =
                |text: &String| self.wanted.columns.iter().any(|(field, _)| field.name().eq_ignore_ascii_case(text));
            if file.may_have_header && first.is_some() && texts.iter().all(is_name) {
                return Err(
                    Error::data(format!("line {line} holds the names of the columns")).with_remedy(Remedy::UseHeader)
                );
            }
            (names.clone(), self.places(file, names.iter().map(String::as_str))?)
        };
        let mut nulls = vec![Vec::new(); names.len().max(1)];
        for (place, field) in places.iter().zip(self.schema.fields()) {
            if let ColumnSource::Field(index) = place {
                nulls[*index] = text.null_tokens(field);
            }
        }
        Ok(Some(TextLayout { places, nulls, has_base64: text.is_hives }))
    }

    fn finish_text(&self, block: &TextBlock, syntax: &Syntax, layout: &TextLayout, place: &str) -> Result<RecordBatch> {
        let (job, mut faults) = (&self.parser.job, Faults::for_fixed_target());
        let records = block.split(syntax, &layout.nulls, job.allows_rejects(), &mut faults)?;
        job.tally(Tally::BlankRowSkipped, "", records.empty_rows);
        let written = records.written.map(|written| Arc::new(written) as ArrayRef);
        self.assemble(&layout.places, place, records.lines, written, faults, |index, to, faults| {
            match &records.columns[index] {
                cells if *to.data_type() == DataType::Binary && layout.has_base64 => Ok(Arc::new(unbase64(cells)?)),
                cells if *to.data_type() == DataType::Binary => Ok(Arc::new(unhex(cells, to, faults)?)),
                cells => self.parser.parse(cells, to, faults),
            }
        })
    }

    /// The batch of the wanted columns, without its bad rows.
    fn assemble(
        &self,
        places: &[ColumnSource],
        place: &str,
        numbers: Int64Array,
        records: Option<ArrayRef>,
        mut faults: Faults,
        mut field: impl FnMut(usize, &Field, &mut Faults) -> Result<ArrayRef>,
    ) -> Result<RecordBatch> {
        let rows = numbers.len();
        let columns = places.iter().zip(self.schema.fields()).map(|(place, to)| match place {
            ColumnSource::Field(index) => field(*index, to, &mut faults),
            ColumnSource::Directory(None) => Ok(new_null_array(to.data_type(), rows)),
            ColumnSource::Directory(Some(value)) => {
                self.parser.parse(&BinaryArray::new_repeated(value.as_bytes(), rows), to, &mut faults)
            }
        });
        let columns = columns
            .collect::<Result<_>>()
            .map_err(|error| error.locate(|row| format!("{place} {}", numbers.value(row))))?;
        let batch = RecordBatch::try_new_with_options(
            self.schema.clone(),
            columns,
            &RecordBatchOptions::new().with_row_count(Some(rows)),
        )?;
        let sifted = faults.sift(with_origin(&batch, place, numbers, records)?, &self.parser.job)?;
        Ok(if self.wanted.keeps_origin {
            sifted
        } else {
            sifted.project(&(0..batch.num_columns()).collect::<Vec<_>>())?
        })
    }
}

struct TextLayout {
    places: Vec<ColumnSource>,
    /// For each field of a record, the texts that mean NULL.
    nulls: Vec<Vec<Vec<u8>>>,
    has_base64: bool,
}

/// The file's text as UTF-8. An editor may have saved it with a byte order mark, or as UTF-16; in a job's output,
/// those bytes are data.
pub fn open_text(window: Window, file: &DataFile) -> Result<Box<dyn Read>> {
    let plain = Codec::of_file(&file.entry.name).decompressing(window).map_err(damaged)?;
    Ok(if file.is_job_output {
        plain
    } else {
        Box::new(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
    })
}

fn require_unambiguous(names: &[String], places: Vec<ColumnSource>) -> Result<Vec<ColumnSource>> {
    let used = places
        .iter()
        .filter_map(|place| if let ColumnSource::Field(index) = place { Some(&names[*index]) } else { None });
    match used.into_iter().find(|name| names.iter().filter(|other| other == name).count() > 1) {
        Some(twin) => Err(Error::data(format!("the file has two columns named {twin}"))),
        None => Ok(places),
    }
}

fn explain_header(error: Error, line: usize, names: &[String], dialect: &Dialect) -> Error {
    let header = names.join(&dialect.field.to_string());
    let error = error
        .context(format!("line {line}, {}, is taken for the header (remove it if it is a title)", quoted(&header)));
    match ['\u{1}', '\t', ';', '|', ','].into_iter().find(|other| *other != dialect.field && header.contains(*other)) {
        Some(other) => error.with_remedy(Remedy::UseDelimiter(other)),
        None => error,
    }
}
