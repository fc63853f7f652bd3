//! The columns of many files together: every column that any of them states, in a type that holds all its values.

use std::sync::{Arc, Mutex};

use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, SqlType, in_parallel, lock};
use ladle_formats::text::TextBlocks;
use ladle_formats::{Window, position};
use ladle_values::WALL_TIME;
use ladle_values::convert::find_column;
use ladle_values::foreign_types::{is_readable, mark_unreadable, visible_field};

use super::detect::FormatKind;
use super::listing::DataFile;
use super::markers::Marker;
use super::reading::open_text;
use super::source::{Dataset, Wanted};
use super::text_input::TextInput;

/// Opening a file mostly waits for its storage.
const OPENED_AT_ONCE: usize = 16;
const HEADER_BLOCK_BYTES: usize = 4 << 10;

/// The files that were listed together. One that lacks a column of another has NULL there.
pub struct Siblings {
    files: Vec<DataFile>,
    /// The names of all their columns. They are looked up only once a file lacks a column.
    names: Mutex<Option<Vec<String>>>,
}

impl Siblings {
    pub fn introduce(files: &mut [DataFile]) {
        let siblings = (files.len() > 1).then(|| Arc::new(Self { files: files.to_vec(), names: Mutex::default() }));
        files.iter_mut().for_each(|file| file.siblings.clone_from(&siblings));
    }

    pub fn have(&self, field: &Field, text: &TextInput) -> Result<bool> {
        let mut names = lock(&self.names);
        if names.is_none() {
            let stated = stated_by(&self.files, text)?.into_iter().flatten().map(|field| field.name().clone());
            *names = Some(stated.chain(keys_of(&self.files)).collect());
        }
        Ok(position(field, names.iter().flatten().map(String::as_str)).is_some())
    }
}

impl Dataset {
    /// In the order in which they first appear, without the directories' keys. `None` if no file states any.
    /// A column that cannot be read is among them, and fails the source that keeps it.
    pub fn stated_columns(&self) -> Result<Option<Vec<Field>>> {
        stated_by(self.listed_files(), &self.text)
    }

    pub fn partition_keys(&self) -> Vec<String> {
        keys_of(self.listed_files())
    }

    /// Those of the `optional` columns that the files do not hold. Text with no header is judged by its width.
    pub fn lacking(&self, wanted: &Wanted, optional: &[String]) -> Result<Vec<String>> {
        let (Some(first), false) = (self.listed_files().first(), optional.is_empty()) else { return Ok(Vec::new()) };
        let keys = self.partition_keys();
        let fields = || wanted.columns.iter().map(|(field, _)| field);
        let is_optional = |field: &Field| optional.contains(field.name());
        let is_among = |field: &Field, names: &[String]| position(field, names.iter().map(String::as_str)).is_some();
        let candidates = fields().filter(|field| is_optional(field) && !is_among(field, &keys));
        let names = match &self.columns {
            Some(names) => Some(names.clone()),
            None if self.has_marked_headers() && !self.text.has_header => None,
            None => self.stated_columns()?.map(|fields| fields.iter().map(|field| field.name().clone()).collect()),
        };
        if let Some(names) = names {
            return Ok(candidates.filter(|field| !is_among(field, &names)).map(|field| field.name().clone()).collect());
        }
        let lacking: Vec<String> = candidates.map(|field| field.name().clone()).collect();
        let window = first.open()?;
        let width = match FormatKind::of(&window, &first.entry.name)? {
            FormatKind::Text => {
                first_line(window, first, &self.text).map_err(|error| error.context(&first.location))?.len()
            }
            _ => return Ok(Vec::new()),
        };
        let fits = |width: usize| wanted.text_fields(first).iter().any(|names| names.len() == width);
        Ok(if !fits(width) && fits(width + lacking.len()) { lacking } else { Vec::new() })
    }

    /// The dataset's files and those of the other shares, so that every share finds the same columns.
    fn listed_files(&self) -> &[DataFile] {
        self.files.first().and_then(|file| file.siblings.as_ref()).map_or(&self.files, |siblings| &siblings.files)
    }

    /// Whether the text has headers. Markers decide, or else the user's setting, which does not cover an import's parts.
    pub fn has_headers(&self) -> bool {
        self.has_marked_headers() || (self.text.has_header && !self.files.iter().all(DataFile::is_imported_bare))
    }

    /// Whether a marker says of every file that it starts with its columns' names.
    pub fn has_marked_headers(&self) -> bool {
        !self.files.is_empty() && self.files.iter().all(|file| file.markers.contains(&Marker::Header))
    }
}

fn keys_of(files: &[DataFile]) -> Vec<String> {
    let mut keys: Vec<String> = Vec::new();
    for (key, _) in files.iter().flat_map(|file| &file.partition) {
        if find_column(keys.iter().map(String::as_str), key).is_none() {
            keys.push(key.clone());
        }
    }
    keys
}

pub(super) fn stated_by(files: &[DataFile], text: &TextInput) -> Result<Option<Vec<Field>>> {
    let mut union: Vec<(Field, &DataFile)> = Vec::new();
    // Many files' columns would take much memory at once.
    for files in files.chunks(OPENED_AT_ONCE * 16) {
        let mut stated = vec![Vec::new(); files.len()];
        in_parallel(files.iter().zip(&mut stated), OPENED_AT_ONCE, |(file, fields)| {
            columns_of(file, text).map(|own| *fields = own)
        })?;
        let mut stated = files.iter().zip(stated).filter(|(_, fields)| !fields.is_empty());
        stated.try_for_each(|(file, fields)| add(&mut union, file, fields))?;
    }
    Ok((!union.is_empty()).then(|| union.iter().map(|(field, _)| settled(field)).collect()))
}

/// A column of only NULLs keeps the type `Null` here, since it goes with every other.
fn columns_of(file: &DataFile, text: &TextInput) -> Result<Vec<Field>> {
    let window = file.open()?;
    let read = || {
        let kind = FormatKind::of(&window, &file.entry.name)?;
        if let Some(typed) = kind.open(window.clone(), &|_| true, Some(&[]), &TimeZone::UTC)? {
            let fields = typed.schema.fields().iter();
            let field = |own: &Field| if own.data_type().is_null() { own.clone() } else { visible_field(own) };
            return Ok(fields.map(|own| field(own)).collect());
        } else if !text.has_header && !file.markers.contains(&Marker::Header) {
            return Ok(Vec::new());
        }
        let field = |name: Vec<u8>| Field::new(String::from_utf8_lossy(&name).trim(), DataType::Utf8, true);
        Ok(first_line(window, file, text)?.into_iter().map(field).collect())
    };
    read().map_err(|error: Error| error.context(&file.location))
}

/// The fields of the first record that is not blank, if there is one.
fn first_line(window: Window, file: &DataFile, text: &TextInput) -> Result<Vec<Vec<u8>>> {
    let dialect = text.for_file(file).syntax(file)?.dialect;
    let mut blocks = TextBlocks::new(open_text(window, file)?, &dialect, HEADER_BLOCK_BYTES, text.most_record_bytes);
    while let Some(mut block) = blocks.next_block()? {
        if let Some((_, fields)) = block.first_record(&dialect, false) {
            return Ok(fields);
        }
    }
    Ok(Vec::new())
}

fn settled(field: &Field) -> Field {
    if field.data_type().is_null() { visible_field(field) } else { field.clone() }
}

/// Each column of `union` comes with the file that gave it its type.
fn add<'a>(union: &mut Vec<(Field, &'a DataFile)>, file: &'a DataFile, fields: Vec<Field>) -> Result<()> {
    let mut is_new = vec![true; fields.len()];
    for (known, origin) in union.iter_mut() {
        let Some(index) = position(known, fields.iter().map(|field| field.name().as_str())) else { continue };
        let own = &fields[index];
        let wider = widen(known, own).unwrap_or_else(|| {
            let (first, second) = (type_name(known), type_name(own));
            let both =
                format!("{first} in {} but {second} in {} (no one type holds both)", origin.location, file.location);
            mark_unreadable(Field::new(known.name(), DataType::Utf8, true), &both)
        });
        if wider.data_type() != known.data_type() {
            *origin = file;
        }
        (*known, is_new[index]) = (wider, false);
    }
    // Such a file is another table, or has a title or another delimiter. Its rows would be all NULL.
    if let Some((_, other)) = union.first().filter(|_| is_new.iter().all(|is_new| *is_new)) {
        let names: Vec<&str> = fields.iter().map(|field| field.name().as_str()).collect();
        return Err(Error::data(format!(
            "{} has the columns {}, and {} has none of them; read those files apart",
            file.location,
            ladle_core::quoted(names.join(", ")),
            other.location
        )));
    }
    union.extend(fields.into_iter().zip(is_new).filter(|(_, is_new)| *is_new).map(|(field, _)| (field, file)));
    Ok(())
}

fn type_name(field: &Field) -> String {
    <&str>::from(SqlType::of(field)).to_uppercase()
}

/// The column `a` with a type that holds every value of `b` too, if there is one.
pub fn widen(a: &Field, b: &Field) -> Option<Field> {
    use DataType::{Date32, Decimal128, Float32, Float64, Int8, Int16, Int32, Null, Timestamp, Utf8};
    let plain = |data_type| Field::new(a.name(), data_type, true);
    let other = || b.clone().with_name(a.name());
    let (first, second) = (SqlType::of(a), SqlType::of(b));
    let is_exact = |field: &Field| digits(field).is_some() || SqlType::of(field) == SqlType::Decimal;
    Some(match (a.data_type(), b.data_type()) {
        _ if !is_readable(a) => a.clone(),
        _ if !is_readable(b) => other(),
        (_, Null) => a.clone(),
        (Null, _) => other(),
        (x, y) if x == y && first == second => a.clone(),
        (Utf8, Utf8) if first.is_time() && second.is_time() => SqlType::FineTime.record_on(plain(Utf8)),
        (x, y) if x == y => plain(x.clone()),
        (x, y) if x.is_integer() && y.is_integer() => {
            plain(if x.primitive_width() > y.primitive_width() { x } else { y }.clone())
        }
        (Float32 | Float64, Float32 | Float64 | Int8 | Int16 | Int32) | (Int8 | Int16 | Int32, Float32 | Float64) => {
            plain(Float64)
        }
        (Date32, Timestamp(_, None)) | (Timestamp(_, None), Date32) => plain(WALL_TIME),
        _ if is_exact(a) && is_exact(b) => match digits(a).zip(digits(b)).map(|(a, b)| (a.0.max(b.0), a.1.max(b.1))) {
            Some((whole, scale)) if whole + scale <= 38 => plain(Decimal128(whole + scale, scale as i8)),
            _ => SqlType::Decimal.record_on(plain(Utf8)),
        },
        _ => return None,
    })
}

/// How many digits an exact number may have before its point, and after it.
fn digits(field: &Field) -> Option<(u8, u8)> {
    Some(match field.data_type() {
        DataType::Int8 => (3, 0),
        DataType::Int16 => (5, 0),
        DataType::Int32 => (10, 0),
        DataType::Int64 => (19, 0),
        DataType::Decimal128(precision, scale @ 0..) => (precision.saturating_sub(*scale as u8), *scale as u8),
        _ => return None,
    })
}
