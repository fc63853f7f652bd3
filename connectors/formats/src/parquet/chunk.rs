//! One column of a row group: cutting it into pages, and choosing their encoding from the data.

use std::mem::take;

use arrow_array::{Array, ArrayRef, BooleanArray};
use bytes::Bytes;
use ladle_core::{Error, Result};
use parquet::basic::{Compression, Encoding, PageType, Type};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use parquet::schema::types::ColumnDescPtr;

use super::dictionary::Dictionary;
use super::hybrid;
use super::page::{Page, PageEncoder};
use super::physical::{Bounds, Values};

/// A page is compressed while it is still in the CPU's cache, and is small enough for readers to skip by.
const PAGE_ROWS: usize = 20_000;
const PAGE_BYTES: usize = 256 << 10;
/// The memory that a dictionary takes for each distinct value. It limits the trial, so that the dictionaries of hundreds
/// of columns do not fill a row group by themselves.
const TRIAL_ROW_BYTES: usize = 40;
const RESTING_ROW_GROUPS: usize = 8;

pub struct Chunk {
    column: ColumnDescPtr,
    dictionary: Dictionary,
    /// Whether the open page holds dictionary indices. Once off, it stays off until the chunk ends.
    indexing: bool,
    /// The rows of the first page, which is all that a dictionary gets to prove itself on.
    trial_rows: usize,
    /// For how many row groups, this one included, no dictionary is tried, because the last one saved no space.
    rest: usize,
    pages: Vec<Page>,
    pages_bytes: usize,
    bounds: Bounds,
    rows: u64,
    nulls: u64,
    open: OpenPage,
}

#[derive(Default)]
struct OpenPage {
    rows: usize,
    /// Empty until the page has a NULL.
    levels: Vec<u16>,
    indices: Vec<u16>,
    plain: Vec<u8>,
    /// What the indexed values would take in plain encoding.
    plain_size: usize,
}

impl Chunk {
    /// `memory` is the column's share of a row group's.
    pub fn new(column: ColumnDescPtr, memory: usize) -> Self {
        Self::with_trial(column, (memory / TRIAL_ROW_BYTES).clamp(1000, PAGE_ROWS), 0)
    }

    fn with_trial(column: ColumnDescPtr, trial_rows: usize, rest: usize) -> Self {
        Self {
            trial_rows,
            rest,
            indexing: rest == 0 && column.physical_type() != Type::BOOLEAN,
            column,
            dictionary: Dictionary::new(),
            pages: Vec::new(),
            pages_bytes: 0,
            bounds: Bounds::default(),
            rows: 0,
            nulls: 0,
            open: OpenPage::default(),
        }
    }

    pub fn memory(&self) -> usize {
        let open = &self.open;
        self.pages_bytes
            + self.dictionary.memory()
            + open.plain.capacity()
            + (open.levels.capacity() + open.indices.capacity()) * 2
    }

    pub fn write(&mut self, array: &ArrayRef, encoder: &mut PageEncoder) -> Result<()> {
        let nulls = array.nulls().filter(|nulls| nulls.null_count() > 0);
        let present = match nulls {
            Some(nulls) => arrow_select::filter::filter(array, &BooleanArray::new(nulls.inner().clone(), None))?,
            None => array.clone(),
        };
        let values = Values::of(&present, &self.column)?;
        if self.indexing && !self.dictionary.has_room_for(&values) {
            self.end_page(encoder)?;
            self.indexing = false;
        }
        let open = &mut self.open;
        if let Some(nulls) = nulls {
            open.levels.resize(open.rows, 1);
            open.levels.extend(nulls.iter().map(u16::from));
        }
        open.rows += array.len();
        self.rows += array.len() as u64;
        self.nulls += array.null_count() as u64;
        if self.indexing {
            self.dictionary.index(&values, &mut open.indices, &mut self.bounds);
            open.plain_size += values.plain_size();
        } else if !present.is_empty() {
            values.write_plain(&mut open.plain, &mut self.bounds);
        }
        let is_trial = self.indexing && self.pages.is_empty();
        if open.rows >= PAGE_ROWS
            || (is_trial && open.indices.len() >= self.trial_rows)
            || open.plain.len() >= PAGE_BYTES
        {
            self.end_page(encoder)?;
        }
        Ok(())
    }

    fn end_page(&mut self, encoder: &mut PageEncoder) -> Result<()> {
        let open = &mut self.open;
        if open.rows == 0 {
            return Ok(());
        }
        let width = (usize::BITS - self.dictionary.len().saturating_sub(1).leading_zeros()).max(1) as usize;
        // The first page with values shows whether a dictionary pays. If not, that page too is written plain.
        let is_first = self.indexing && self.pages.iter().all(|page| page.encoding == Encoding::PLAIN);
        let indexed_size = self.dictionary.plain().len() + open.indices.len() * width / 8;
        if is_first && !open.indices.is_empty() && indexed_size >= open.plain_size {
            open.indices.drain(..).for_each(|index| open.plain.extend_from_slice(self.dictionary.entry(index.into())));
            (self.dictionary, self.indexing, open.indices) = (Dictionary::new(), false, Vec::new());
            self.rest = RESTING_ROW_GROUPS;
        }

        let body = &mut encoder.body;
        body.clear();
        body.extend([0; 4]);
        if open.levels.is_empty() {
            hybrid::run(1, open.rows, 1, body);
        } else {
            open.levels.resize(open.rows, 1);
            hybrid::encode(&open.levels, 1, body);
        }
        let levels_length = body.len() as u32 - 4;
        body[..4].copy_from_slice(&levels_length.to_le_bytes());
        if self.indexing {
            body.push(width as u8);
            hybrid::encode(&open.indices, width, body);
        } else if self.column.physical_type() == Type::BOOLEAN {
            body.extend(open.plain.chunks(8).map(|bits| bits.iter().rev().fold(0, |byte, bit| byte << 1 | bit)));
        } else {
            body.extend_from_slice(&open.plain);
        }
        let encoding = if self.indexing { Encoding::PLAIN_DICTIONARY } else { Encoding::PLAIN };
        let page = encoder.page(PageType::DATA_PAGE, encoding, open.rows)?;
        self.pages_bytes += page.bytes.len();
        self.pages.push(page);
        (open.rows, open.plain_size) = (0, 0);
        open.levels.clear();
        open.indices.clear();
        open.plain.clear();
        Ok(())
    }

    /// Returns the chunk's bytes and their description, and leaves the chunk empty for the next row group.
    pub fn close(&mut self, encoder: &mut PageEncoder) -> Result<(Bytes, ColumnCloseResult)> {
        self.end_page(encoder)?;
        let mut chunk = std::mem::replace(
            self,
            Self::with_trial(self.column.clone(), self.trial_rows, self.rest.saturating_sub(1)),
        );
        if chunk.pages.iter().any(|page| page.encoding == Encoding::PLAIN_DICTIONARY) {
            chunk.dictionary.plain().clone_into(&mut encoder.body);
            chunk.pages.insert(
                0,
                encoder.page(PageType::DICTIONARY_PAGE, Encoding::PLAIN_DICTIONARY, chunk.dictionary.len())?,
            );
        }
        chunk.serialize(encoder.compression).map_err(Error::internal)
    }

    fn serialize(&mut self, compression: Compression) -> parquet::errors::Result<(Bytes, ColumnCloseResult)> {
        let mut bytes = Vec::with_capacity(self.pages.iter().map(|page| page.bytes.len()).sum());
        let mut counts: Vec<PageEncodingStats> = Vec::new();
        let (mut uncompressed, mut data_offset) = (0, None);
        for page in take(&mut self.pages) {
            let (page_type, encoding) = (page.page_type, page.encoding);
            match counts.last_mut() {
                Some(last) if (last.page_type, last.encoding) == (page_type, encoding) => last.count += 1,
                _ => counts.push(PageEncodingStats { page_type, encoding, count: 1 }),
            }
            uncompressed += page.uncompressed_size;
            if page_type == PageType::DATA_PAGE {
                data_offset.get_or_insert(bytes.len() as i64);
            }
            bytes.extend_from_slice(&page.bytes);
        }
        let bytes = Bytes::from(bytes);
        let data_offset = data_offset.unwrap_or(0);
        let metadata = ColumnChunkMetaData::builder(self.column.clone())
            .set_compression(compression)
            .set_encodings(counts.iter().map(|count| count.encoding).chain([Encoding::RLE]).collect())
            .set_page_encoding_stats(counts)
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(bytes.len() as i64)
            .set_total_uncompressed_size(uncompressed as i64)
            .set_dictionary_page_offset((data_offset > 0).then_some(0))
            .set_data_page_offset(data_offset)
            .set_statistics(self.bounds.statistics(&self.column, self.nulls))
            .build()?;
        let (bytes_written, rows_written) = (bytes.len() as u64, self.rows);
        Ok((
            bytes,
            ColumnCloseResult {
                bytes_written,
                rows_written,
                metadata,
                bloom_filter: None,
                column_index: None,
                offset_index: None,
            },
        ))
    }
}
