//! Files as a source.
//!
//! The same files and the same number of parts always give each part the same rows, which lets an interrupted commit
//! be finished.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver};
use std::thread;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::pool::OrderedTasks;
use ladle_core::{Emit, Error, Job, Partition, Remedy, Result, Setting, Source};
use ladle_formats::{Codec, TableColumns, Window, position};
use ladle_storage::Location;
use ladle_values::ZeroDates;
use ladle_values::convert::find_column;
use ladle_values::foreign_types::require_readable;
use ladle_values::parse::Parser;

use super::detect::FormatKind;
use super::identity;
use super::listing::{DataFile, list, table_files};
use super::markers::Marker;
use super::reading::{FileReader, Piece};
use super::text_input::TextInput;
use super::version::{Pass, settled_files};
use super::whole::files_with_rows;

/// Fewer bytes than this are not worth a part of their own.
const FEWEST_PART_BYTES: u64 = 128 << 10;
const SMALLEST_BLOCK_BYTES: u64 = 32 << 10;
/// Splitting text passes over a block once for each column, so it must stay in a core's own cache.
const LARGEST_BLOCK_BYTES: u64 = 128 << 10;

/// The columns to make of the files.
#[derive(Clone)]
pub struct Wanted {
    /// In the order of a text file's fields, each with whether it is kept.
    pub columns: Vec<(Field, bool)>,
    /// Whether text must have the fields that are not kept, too.
    pub has_all: bool,
    /// Whether the user listed the columns, which then stand in for a header that has none of their names.
    pub is_listed: bool,
    /// The zone of wall times that become instants, and of Sqoop's epoch milliseconds.
    pub zone: TimeZone,
    /// Whether batches end with the engine's origin column.
    pub keeps_origin: bool,
}

impl Wanted {
    /// Every column of a schema.
    pub fn all(schema: &Schema, zone: &TimeZone) -> Self {
        let columns = schema.fields().iter().map(|field| (field.as_ref().clone(), true)).collect();
        Self { columns, has_all: true, is_listed: false, zone: zone.clone(), keeps_origin: false }
    }

    /// The columns that a table's scan asks for. If it asks for them in another order than the schema's, all are read.
    pub(crate) fn some(schema: &Schema, columns: &[usize], zone: &TimeZone) -> Self {
        let mut wanted = Self::all(schema, zone);
        if columns.is_sorted() {
            wanted.columns.iter_mut().enumerate().for_each(|(index, (_, is_kept))| *is_kept = columns.contains(&index));
        }
        wanted
    }

    /// The lists of fields that text with no header may have, the likeliest first. It may hold the columns that are not
    /// kept, and those of its directories, or not.
    pub(super) fn text_fields(&self, file: &DataFile) -> [Vec<String>; 4] {
        let in_directory = |name: &str| find_column(file.partition.iter().map(|(key, _)| key.as_str()), name).is_some();
        [(true, false), (false, false), (true, true), (false, true)].map(|(unkept, keys)| {
            let columns = self.columns.iter().filter(|(field, is_kept)| {
                (unkept || *is_kept || self.has_all) && (keys || !in_directory(field.name()))
            });
            columns.map(|(field, _)| field.name().clone()).collect()
        })
    }

    /// The error for a column that the files lack, with a way out that the user has not taken already.
    pub(super) fn explain_lack(&self, message: String) -> Error {
        match (self.has_all, self.is_listed) {
            (true, _) => Error::usage(message),
            (_, true) => Error::usage(format!(
                "{message}; to give a column another name, add {} 'SELECT old AS new, ... FROM source'",
                Setting("transform")
            )),
            _ => Error::usage(message).with_remedy(Remedy::ListColumns),
        }
    }
}

pub(crate) struct TableDirectory {
    pub location: Location,
    pub partition: Vec<(String, Option<String>)>,
    pub text: TextInput,
    pub table: Arc<TableColumns>,
}

/// The data files at a path, as they were when it was listed.
#[derive(Clone, Default)]
pub struct Dataset {
    pub(super) files: Vec<DataFile>,
    pub(super) text: TextInput,
    /// The columns that the files were written with, in their order. Any other that is wanted is NULL.
    pub(super) columns: Option<Vec<String>>,
}

impl Dataset {
    pub fn list(location: &Location, text: TextInput) -> Result<Self> {
        Ok(Self { files: list(location)?, text, columns: None })
    }

    /// A table's files, which have these columns. Each directory comes with its keys' values, and how its text is written.
    pub(crate) fn of_table(
        root: &Location,
        directories: Vec<TableDirectory>,
        columns: Vec<String>,
        text: TextInput,
    ) -> Result<Self> {
        let walk = |pass: &mut Pass| {
            pass.look_for_commit(root)?;
            for TableDirectory { location, partition, text, table } in &directories {
                let declared = Some(Arc::new(text.clone()));
                let files = table_files(location, partition)?.into_iter();
                pass.files.extend(files.map(|file| DataFile {
                    declared: declared.clone(),
                    table: Some(table.clone()),
                    ..file
                }));
            }
            Ok(())
        };
        let files = files_with_rows(settled_files(root, walk)?)?;
        Ok(Self { files, text, columns: Some(columns) })
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().map(|file| file.entry.length).sum()
    }

    /// A guess at the bytes of the rows themselves.
    pub fn plain_bytes(&self) -> Result<u64> {
        const COMPRESSION: u64 = 4;
        let Some(first) = self.files.first() else { return Ok(0) };
        let kind = FormatKind::of(&first.open()?, &first.entry.name)?;
        Ok(self.bytes()
            * if kind == FormatKind::Text && Codec::of_file(&first.entry.name) == Codec::None {
                1
            } else {
                COMPRESSION
            })
    }

    /// How many of `parts` the files are worth.
    pub fn useful_parts(&self, parts: usize) -> Result<usize> {
        Ok(parts.min((self.plain_bytes()? / FEWEST_PART_BYTES) as usize).max(1))
    }

    pub fn file_count(&self) -> usize {
        self.files.len()
    }

    /// One of `count` shares of whole files, with about the same bytes each. There must be at least `count` files.
    pub fn share(&self, index: usize, count: usize) -> Self {
        let (mut files, mut shares) = (self.files.clone(), vec![(0, Vec::new()); count]);
        files.sort_by_key(|file| std::cmp::Reverse(file.entry.length));
        for file in files {
            if let Some((bytes, own)) = shares.iter_mut().min_by_key(|(bytes, _)| *bytes) {
                *bytes += file.entry.length;
                own.push(file.location.to_string());
            }
        }
        let own: std::collections::HashSet<String> =
            shares.into_iter().nth(index).into_iter().flat_map(|(_, own)| own).collect();
        Self {
            files: self.files.iter().filter(|file| own.contains(&file.location.to_string())).cloned().collect(),
            ..self.clone()
        }
    }

    /// Changes whenever the rows, or how they are shared out, might.
    pub fn identity(&self) -> String {
        format!("ladle {} {} {}", env!("CARGO_PKG_VERSION"), identity::text_input(&self.text), self.listing())
    }

    /// Changes whenever the files do.
    pub fn listing(&self) -> String {
        let files = self.files.iter().map(|file| (file.location.to_string(), file.entry.length, file.entry.modified));
        identity::files(files)
    }

    /// The markers to put beside a copy of some of the records, so that the same settings read it as they read these.
    pub fn markers(&self) -> Vec<Marker> {
        let is_quoted = |file| self.text.syntax(file).is_ok_and(|syntax| syntax.dialect.enclose.is_some());
        let is_quoted_unasked = self.text.enclose.is_none() && self.files.iter().any(is_quoted);
        let others = self
            .files
            .iter()
            .take(1)
            .flat_map(|file| &file.markers)
            .filter(|marker| !matches!(marker, Marker::Quoted | Marker::Header));
        is_quoted_unasked.then_some(Marker::Quoted).into_iter().chain(others.copied()).collect()
    }

    /// The zone of the text's instants, where a marker names it.
    pub fn marked_zone(&self) -> Result<Option<TimeZone>> {
        let Some(marked) = self.files.iter().find(|file| file.markers.contains(&Marker::Utc)) else { return Ok(None) };
        match self.files.iter().find(|file| !file.markers.contains(&Marker::Utc)) {
            None => Ok(Some(TimeZone::UTC)),
            Some(other) => Err(Error::usage(format!(
                "{} has its instants in UTC, and {} may not; export them apart, or give {}",
                marked.location,
                other.location,
                Setting("time_zone")
            ))),
        }
    }

    /// A table's file may lack a column, but the table itself must not.
    pub fn require_columns(&self, wanted: &Wanted) -> Result<()> {
        let (Some(columns), Some(file)) = (&self.columns, self.files.first()) else { return Ok(()) };
        let names = || columns.iter().chain(file.partition.iter().map(|(key, _)| key)).map(String::as_str);
        let Some((lacking, _)) =
            wanted.columns.iter().find(|(field, is_kept)| *is_kept && position(field, names()).is_none())
        else {
            return Ok(());
        };
        let message =
            format!("the source has no column {}; it has {}", lacking.name(), names().collect::<Vec<_>>().join(", "));
        Err(wanted.explain_lack(message))
    }

    /// Reads every file on this thread.
    pub(super) fn read(&self, wanted: Wanted, emit: Emit<'_>) -> Result<()> {
        let partitions = Box::new(self.source(wanted)).open(1, &Job::default())?;
        partitions.into_iter().try_for_each(|partition| partition.read(emit))
    }

    pub fn source(&self, wanted: Wanted) -> FileSource {
        let kept = wanted.columns.iter().filter(|(_, is_kept)| *is_kept).map(|(field, _)| field.clone());
        FileSource { dataset: self.clone(), schema: Arc::new(Schema::new(kept.collect::<Vec<_>>())), wanted }
    }
}

pub struct FileSource {
    dataset: Dataset,
    schema: SchemaRef,
    wanted: Wanted,
}

impl FileSource {
    /// A run of whole files for each part, if that shares them out evenly.
    fn whole_files(&self, parts: usize) -> Option<Vec<Vec<DataFile>>> {
        let (total, mut shares, mut before) = (self.dataset.bytes().max(1), vec![Vec::new(); parts], 0);
        for file in &self.dataset.files {
            shares[((before + file.entry.length / 2) * parts as u64 / total) as usize].push(file.clone());
            before += file.entry.length;
        }
        let bytes = |share: &Vec<DataFile>| share.iter().map(|file| file.entry.length).sum::<u64>();
        shares.iter().all(|share| bytes(share) * parts as u64 <= total + total / 16).then_some(shares)
    }
}

impl Source for FileSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// By the first file's rows per byte, where its format states them.
    fn estimated_rows(&self) -> Option<u64> {
        let first = self.dataset.files.first()?;
        let window = Window::new(first.location.open().ok()?);
        let rows = match FormatKind::of(&window, &first.entry.name)
            .ok()?
            .open(window.clone(), &|_| false, None, &TimeZone::UTC)
            .ok()?
        {
            Some(typed) => typed.rows? as f64 / first.entry.length as f64,
            None if Codec::of_file(&first.entry.name) == Codec::None => {
                let head = window.input.read_range(0, first.entry.length.min(FEWEST_PART_BYTES) as usize).ok()?;
                memchr::memchr_iter(b'\n', &head).count() as f64 / head.len() as f64
            }
            None => return None,
        };
        Some((rows * self.dataset.bytes() as f64) as u64)
    }

    fn explain(&mut self, parts: usize) -> Result<Vec<String>> {
        let how = if self.whole_files(parts).is_some() { "whole files" } else { "blocks in turn" };
        let files = self.dataset.files.iter().map(|file| file.location.to_string());
        Ok([format!("{parts} part(s), which take {how}")].into_iter().chain(files).collect())
    }

    /// Always gives `parts` partitions.
    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        self.schema.fields().iter().try_for_each(|field| require_readable(field))?;
        let shares = self.whole_files(parts);
        let block_bytes =
            (self.dataset.bytes() / (parts as u64 * 4)).clamp(SMALLEST_BLOCK_BYTES, LARGEST_BLOCK_BYTES) as usize;
        let Self { dataset: Dataset { files, text, columns }, schema, wanted } = *self;
        let parser = Parser { zone: wanted.zone.clone(), zero_dates: ZeroDates::Refuse, job: job.clone() };
        let reader = Arc::new(FileReader { wanted, schema, text, columns, parser, block_bytes });
        if let Some(shares) = shares {
            return Ok(shares
                .into_iter()
                .map(|files| Box::new(WholeFiles { reader: reader.clone(), files }) as _)
                .collect());
        }
        let (senders, receivers): (Vec<_>, Vec<_>) = (0..parts).map(|_| mpsc::sync_channel(1)).unzip();
        // The thread ends once a partition is dropped. If it dies without sending the end, the partitions fail.
        thread::spawn(move || {
            let mut round_robin = senders.iter().cycle();
            // A part that is gone has failed, and its error is the job's.
            let mut has_receiver = true;
            let mut send = |piece| {
                has_receiver = round_robin.next().is_some_and(|sender| sender.send(Ok(Some(piece))).is_ok());
                if has_receiver { Ok(()) } else { Err(Error::internal("a part ended early")) }
            };
            let mut failure =
                files.iter().try_for_each(|file| reader.read(file, &mut send)).err().filter(|_| has_receiver);
            // One part's failure fails the job, so the others may end quietly.
            for sender in &senders {
                let _ = sender.send(failure.take().map_or(Ok(None), Err));
            }
        });
        Ok(receivers.into_iter().map(|pieces| Box::new(RoundRobinPieces(pieces)) as _).collect())
    }
}

/// A partition that reads whole files. The pool parses what it has read, while it reads and decompresses more.
struct WholeFiles {
    reader: Arc<FileReader>,
    files: Vec<DataFile>,
}

fn emit_rows(batch: RecordBatch, emit: Emit<'_>) -> Result<()> {
    if batch.num_rows() > 0 { emit(batch) } else { Ok(()) }
}

impl Partition for WholeFiles {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self { reader, files } = *self;
        let read_all =
            |take: &mut dyn FnMut(Piece) -> Result<()>| files.iter().try_for_each(|file| reader.read(file, take));
        // Bad rows are set aside while they are decoded, and must keep their order.
        if reader.parser.job.allows_rejects() {
            return read_all(&mut |piece| emit_rows((piece.decode)()?, emit));
        }
        let mut decoding = OrderedTasks::default();
        let outcome = read_all(&mut |piece| {
            decoding.push(piece.bytes, piece.decode);
            let emitted = std::iter::from_fn(|| decoding.next_ready()).try_for_each(|batch| emit_rows(batch??, emit));
            emitted.inspect_err(|_| decoding = OrderedTasks::default())
        });
        // Even if a file could not be read, the rows before that place come first, and so do their errors.
        std::iter::from_fn(|| decoding.wait_for_next()).try_for_each(|batch| emit_rows(batch??, emit))?;
        outcome
    }
}

/// A partition that gets every nth piece of the files from one reading thread.
struct RoundRobinPieces(Receiver<Result<Option<Piece>>>);

impl Partition for RoundRobinPieces {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        while let Some(piece) = self.0.recv().map_err(|_| Error::internal("the reading thread ended early"))?? {
            emit_rows((piece.decode)()?, emit)?;
        }
        Ok(())
    }
}
