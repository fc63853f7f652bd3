//! An ORC file: stripes sized to a memory budget, and the footer.

use std::io::{self, BufWriter, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ladle_core::io::Output;
use ladle_core::pool::OrderedTasks;
use ladle_core::{Error, PartWriter, Result};
use orc_prost::Message;
use orc_rust::proto::{
    CalendarKind, ColumnEncoding, ColumnStatistics, CompressionKind, Footer, Metadata, PostScript, RowIndex,
    RowIndexEntry, Stream, StripeFooter, StripeInformation, StripeStatistics, Type, UserMetadataItem, column_encoding,
    stream, r#type,
};

use super::column::{Column, orc_type, require_storable};
use super::statistics::Statistics;
use super::stream::{BLOCK_BYTES, StreamBytes, compress};
use crate::hive_layout::PROLEPTIC_KEY;
use crate::{Codec, write_failed};

const MAGIC: &str = "ORC";
/// The rows of an entry in the row index.
const GROUP_ROWS: usize = 10_000;
/// The lowest version that tells readers that the columns have their real names. Every Hive from 2.3 on knows it.
const WRITER_VERSION: u32 = 4;

pub fn compression(codec: Codec) -> Result<CompressionKind> {
    Ok(match codec {
        Codec::None => CompressionKind::None,
        Codec::Gzip | Codec::Deflate => CompressionKind::Zlib,
        Codec::Snappy => CompressionKind::Snappy,
        Codec::Lz4 => CompressionKind::Lz4,
        Codec::Zstd => CompressionKind::Zstd,
        Codec::Bzip2 => return Err(Error::usage("ORC has no bzip2 compression; choose snappy, deflate, lz4 or zstd")),
    })
}

/// The schema's own metadata goes into the footer. A stripe ends when it holds `memory` bytes.
pub fn writer(
    schema: &SchemaRef,
    is_for_hive: bool,
    codec: Codec,
    memory: usize,
    output: Box<dyn Output>,
) -> Result<Box<dyn PartWriter>> {
    let fields = schema.fields();
    let root = Type {
        kind: Some(r#type::Kind::Struct.into()),
        subtypes: (1..=fields.len() as u32).collect(),
        field_names: fields.iter().map(|field| field.name().clone()).collect(),
        ..Type::default()
    };
    let types = [Ok(root)].into_iter().chain(fields.iter().map(|field| orc_type(field, !is_for_hive)));
    let mut metadata = schema.metadata().clone();
    metadata.insert(PROLEPTIC_KEY, (!is_for_hive).to_string());
    let item = |(name, value): (String, String)| UserMetadataItem { name: Some(name), value: Some(value.into()) };
    let calendar = if is_for_hive { CalendarKind::JulianGregorian } else { CalendarKind::ProlepticGregorian };
    let footer = Footer {
        header_length: Some(MAGIC.len() as u64),
        types: types.collect::<Result<_>>()?,
        metadata: metadata.into_iter().map(item).collect(),
        row_index_stride: Some(GROUP_ROWS as u32),
        calendar: Some(calendar.into()),
        software_version: Some(format!("ladle {}", env!("CARGO_PKG_VERSION"))),
        ..Footer::default()
    };
    let mut output = BufWriter::with_capacity(BLOCK_BYTES, output);
    output.write_all(MAGIC.as_bytes()).map_err(write_failed)?;
    Ok(Box::new(OrcWriter {
        schema: schema.clone(),
        columns: fields.iter().map(|_| Column::default()).collect(),
        open_rows: 0,
        memory,
        footer,
        totals: vec![Statistics::default(); fields.len()],
        stripes: Metadata::default(),
        codec,
        compression: compression(codec)?,
        compressing: OrderedTasks::default(),
        output,
        length: MAGIC.len() as u64,
    }))
}

struct OrcWriter {
    schema: SchemaRef,
    columns: Vec<Column>,
    open_rows: usize,
    memory: usize,
    footer: Footer,
    /// Each column's statistics over the stripes so far.
    totals: Vec<Statistics>,
    stripes: Metadata,
    codec: Codec,
    compression: CompressionKind,
    compressing: OrderedTasks<io::Result<CompressedBlocks>>,
    output: BufWriter<Box<dyn Output>>,
    /// The bytes written so far.
    length: u64,
}

struct CompressedBlocks {
    column: usize,
    /// Which of the column's growing streams they belong to.
    stream: usize,
    blocks: Vec<Vec<u8>>,
}

impl OrcWriter {
    /// Hands the pool every block that is full.
    fn compress_full_blocks(&mut self) -> io::Result<()> {
        let codec = self.codec;
        for (column, own) in self.columns.iter_mut().enumerate() {
            for (stream, bytes) in own.growing_streams().into_iter().enumerate() {
                let Some(plain) = bytes.take_full_blocks() else { continue };
                self.compressing.push(plain.len(), move || {
                    Ok(CompressedBlocks { column, stream, blocks: compress(codec, &plain)? })
                });
            }
        }
        while let Some(compressed) = self.compressing.next_ready() {
            self.keep(compressed)?;
        }
        Ok(())
    }

    fn keep(&mut self, compressed: Result<io::Result<CompressedBlocks>>) -> io::Result<()> {
        let CompressedBlocks { column, stream, blocks } = compressed.map_err(io::Error::other)??;
        self.columns[column].growing_streams()[stream].blocks.extend(blocks);
        Ok(())
    }

    /// Returns how many bytes the file grew by.
    fn append(&mut self, parts: &[Vec<u8>]) -> io::Result<u64> {
        let length = parts.iter().map(|part| part.len() as u64).sum();
        self.length += length;
        parts.iter().try_for_each(|part| self.output.write_all(part)).map(|()| length)
    }

    fn append_message(&mut self, message: &impl Message) -> io::Result<u64> {
        self.append(&StreamBytes::from(message.encode_to_vec()).finish(self.codec)?.parts)
    }

    /// The statistics of the root, and then those of each column.
    fn messages(&self, rows: u64, columns: &[Statistics]) -> Vec<ColumnStatistics> {
        let columns = columns.iter().zip(self.schema.fields()).map(|(own, field)| own.message(field.data_type()));
        [Statistics::of_rows(rows)].into_iter().chain(columns).collect()
    }

    fn end_stripe(&mut self) -> io::Result<()> {
        let rows = std::mem::take(&mut self.open_rows);
        if rows == 0 {
            return Ok(());
        }
        while let Some(compressed) = self.compressing.wait_for_next() {
            self.keep(compressed)?;
        }
        let entry = |statistics| RowIndexEntry { positions: Vec::new(), statistics: Some(statistics) };
        let root = (0..rows).step_by(GROUP_ROWS).map(|first| Statistics::of_rows(GROUP_ROWS.min(rows - first) as u64));
        let mut indexes = vec![RowIndex { entry: root.map(entry).collect() }];
        let (mut data, mut statistics) = (Vec::new(), vec![Statistics::default(); self.columns.len()]);
        // The index comes first in the file, but names places in the compressed streams.
        for (at, (column, field)) in self.columns.iter_mut().zip(self.schema.fields()).enumerate() {
            let (streams, groups) = column.close(field);
            let mut entries: Vec<_> = groups.iter().map(|group| entry(group.message(field.data_type()))).collect();
            for stream in streams {
                let packed = stream.bytes.finish(self.codec)?;
                for (entry, (offset, skips)) in entries.iter_mut().zip(stream.starts) {
                    entry.positions.extend(packed.position(offset).into_iter().chain(skips));
                }
                data.push((at as u32 + 1, stream.kind, packed.parts));
            }
            indexes.push(RowIndex { entry: entries });
            groups.iter().for_each(|group| statistics[at].add(group));
            self.totals[at].add(&statistics[at]);
        }

        let (offset, mut streams) = (self.length, Vec::new());
        let described =
            |id, kind: stream::Kind, length| Stream { kind: Some(kind.into()), column: Some(id), length: Some(length) };
        for (index, id) in indexes.iter().zip(0..) {
            streams.push(described(id, stream::Kind::RowIndex, self.append_message(index)?));
        }
        let data_offset = self.length;
        for (id, kind, bytes) in data {
            streams.push(described(id, kind, self.append(&bytes)?));
        }
        let direct = ColumnEncoding { kind: Some(column_encoding::Kind::Direct.into()), ..Default::default() };
        let columns = vec![direct; self.columns.len() + 1];
        let footer = StripeFooter { streams, columns, writer_timezone: Some("UTC".into()), ..Default::default() };
        let stripe = StripeInformation {
            offset: Some(offset),
            index_length: Some(data_offset - offset),
            data_length: Some(self.length - data_offset),
            footer_length: Some(self.append_message(&footer)?),
            number_of_rows: Some(rows as u64),
            ..Default::default()
        };
        self.footer.stripes.push(stripe);
        let col_stats = self.messages(rows as u64, &statistics);
        self.stripes.stripe_stats.push(StripeStatistics { col_stats });
        Ok(())
    }

    fn close(mut self) -> io::Result<()> {
        self.end_stripe()?;
        let rows = self.footer.stripes.iter().map(StripeInformation::number_of_rows).sum();
        let footer = Footer {
            content_length: Some(self.length),
            number_of_rows: Some(rows),
            statistics: self.messages(rows, &self.totals),
            ..std::mem::take(&mut self.footer)
        };
        let stripes = std::mem::take(&mut self.stripes);
        let script = PostScript {
            metadata_length: Some(self.append_message(&stripes)?),
            footer_length: Some(self.append_message(&footer)?),
            compression: Some(self.compression.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
            ..Default::default()
        };
        self.append(&[script.encode_to_vec(), vec![script.encoded_len() as u8]])?;
        self.output.into_inner()?.close()
    }
}

impl PartWriter for OrcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        batch
            .columns()
            .iter()
            .zip(self.schema.fields())
            .try_for_each(|(array, field)| require_storable(array, field))?;
        let mut start = 0;
        while start < batch.num_rows() {
            let in_group = self.open_rows % GROUP_ROWS;
            let rows = (GROUP_ROWS - in_group).min(batch.num_rows() - start);
            for (column, array) in self.columns.iter_mut().zip(batch.columns()) {
                if in_group == 0 {
                    column.start_group();
                }
                column.write(&array.slice(start, rows))?;
            }
            (start, self.open_rows) = (start + rows, self.open_rows + rows);
        }
        if self.codec != Codec::None {
            self.compress_full_blocks().map_err(write_failed)?;
        }
        if self.columns.iter().map(Column::memory).sum::<usize>() >= self.memory {
            self.end_stripe().map_err(write_failed)?;
        }
        Ok(())
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.close().map_err(write_failed)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::memory::{Memory, random_table};

    #[test]
    fn streams_of_many_blocks_read_back() {
        let mut random = fastrand::Rng::with_seed(13);
        let texts = (0..30_000).map(|_| Some(random.u64(..).to_string().repeat(random.usize(..8))));
        let texts: arrow_array::ArrayRef = std::sync::Arc::new(texts.collect::<arrow_array::StringArray>());
        let table = RecordBatch::try_from_iter_with_nullable([("a", texts.clone(), true), ("b", texts, true)]).unwrap();
        for codec in [Codec::Snappy, Codec::Deflate, Codec::Zstd] {
            write_and_read_back(&table, codec, 3 << 20, &mut random);
        }
    }

    #[test]
    fn orc_rust_reads_back_every_value() {
        let mut random = fastrand::Rng::with_seed(12);
        let codecs = [Codec::None, Codec::Snappy, Codec::Deflate, Codec::Lz4, Codec::Zstd];
        for (round, rows) in [0, 1, 2, 3, 7, 9, 129, 131, 600, 5000, 45_000].into_iter().enumerate() {
            write_and_read_back(&random_table(&mut random, rows), codecs[round % 5], 300_000, &mut random);
        }
    }

    fn write_and_read_back(table: &RecordBatch, codec: Codec, memory: usize, random: &mut fastrand::Rng) {
        let (rows, output) = (table.num_rows(), Memory::default());
        let mut writer = writer(&table.schema(), false, codec, memory, Box::new(output.clone())).unwrap();
        let mut start = 0;
        while start < rows {
            let length = random.usize(1..3000).min(rows - start);
            writer.write(&table.slice(start, length)).unwrap();
            start += length;
        }
        writer.finish().unwrap();
        let reader = orc_rust::ArrowReaderBuilder::try_new(bytes::Bytes::from(output.bytes())).unwrap();
        let crossed = |theirs| RecordBatch::try_new(table.schema(), super::super::bridge::columns(&theirs).unwrap());
        let batches: Vec<_> = reader.build().map(|theirs| crossed(theirs.unwrap()).unwrap()).collect();
        assert_eq!(arrow_select::concat::concat_batches(&table.schema(), &batches).unwrap(), *table);
    }
}
