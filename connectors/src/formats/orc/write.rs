//! An ORC file: stripes sized to a memory budget, and the footer.

use std::io::{self, BufWriter, Write};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use ladle_engine::{Error, PartWriter, Result};
use orc_rust::proto::{
    CalendarKind, ColumnEncoding, ColumnStatistics, CompressionKind, Footer, PostScript, Stream, StripeFooter,
    StripeInformation, Type, UserMetadataItem, column_encoding, r#type,
};
use prost::Message;

use super::column::{Column, orc_type};
use crate::formats::codec::Compressor;
use crate::formats::hive_layout::PROLEPTIC_KEY;
use crate::formats::{Codec, Output, write_failed};

const MAGIC: &str = "ORC";
const BLOCK_BYTES: usize = 256 << 10;
/// The first that says that a file has its columns' real names, and that every Hive from 2.3 on knows.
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
    metadata.insert(PROLEPTIC_KEY.into(), (!is_for_hive).to_string());
    let item = |(name, value): (String, String)| UserMetadataItem { name: Some(name), value: Some(value.into()) };
    let calendar = if is_for_hive { CalendarKind::JulianGregorian } else { CalendarKind::ProlepticGregorian };
    let counts = ColumnStatistics { number_of_values: Some(0), has_null: Some(false), ..Default::default() };
    let footer = Footer {
        header_length: Some(MAGIC.len() as u64),
        types: types.collect::<Result<_>>()?,
        metadata: metadata.into_iter().map(item).collect(),
        statistics: vec![counts; fields.len() + 1],
        row_index_stride: Some(0),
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
        blocks: Blocks { kind: compression(codec)?, compressor: Compressor::new(codec), output, length: 3 },
    }))
}

struct OrcWriter {
    schema: SchemaRef,
    columns: Vec<Column>,
    open_rows: u64,
    memory: usize,
    footer: Footer,
    blocks: Blocks,
}

struct Blocks {
    kind: CompressionKind,
    compressor: Compressor,
    output: BufWriter<Box<dyn Output>>,
    /// Of the file so far.
    length: u64,
}

impl Blocks {
    /// Returns how many bytes the file grew by.
    fn write(&mut self, bytes: &[u8]) -> io::Result<u64> {
        let start = self.length;
        for block in bytes.chunks(BLOCK_BYTES) {
            let packed = self.compressor.bare_block(block)?;
            let is_original = packed.len() >= block.len();
            let body = if is_original { block } else { packed };
            let header = (body.len() << 1 | usize::from(is_original)).to_le_bytes();
            let header = if self.kind == CompressionKind::None { &[] } else { &header[..3] };
            self.output.write_all(header).and_then(|()| self.output.write_all(body))?;
            self.length += (header.len() + body.len()) as u64;
        }
        Ok(self.length - start)
    }
}

impl OrcWriter {
    fn end_stripe(&mut self) -> io::Result<()> {
        if self.open_rows == 0 {
            return Ok(());
        }
        let (offset, mut streams) = (self.blocks.length, Vec::new());
        for ((column, field), id) in self.columns.iter_mut().zip(self.schema.fields()).zip(1..) {
            for (kind, bytes) in column.close(field) {
                let length = Some(self.blocks.write(&bytes)?);
                streams.push(Stream { kind: Some(kind.into()), column: Some(id), length });
            }
        }
        let direct = ColumnEncoding { kind: Some(column_encoding::Kind::Direct.into()), ..Default::default() };
        let columns = vec![direct; self.columns.len() + 1];
        let footer = StripeFooter { streams, columns, writer_timezone: Some("UTC".into()), ..Default::default() };
        self.footer.stripes.push(StripeInformation {
            offset: Some(offset),
            index_length: Some(0),
            data_length: Some(self.blocks.length - offset),
            footer_length: Some(self.blocks.write(&footer.encode_to_vec())?),
            number_of_rows: Some(std::mem::take(&mut self.open_rows)),
            ..Default::default()
        });
        Ok(())
    }

    fn close(mut self) -> io::Result<()> {
        self.end_stripe()?;
        self.footer.content_length = Some(self.blocks.length);
        self.footer.number_of_rows = self.footer.statistics[0].number_of_values;
        let script = PostScript {
            footer_length: Some(self.blocks.write(&self.footer.encode_to_vec())?),
            compression: Some(self.blocks.kind.into()),
            compression_block_size: Some(BLOCK_BYTES as u64),
            version: vec![0, 12],
            metadata_length: Some(0),
            writer_version: Some(WRITER_VERSION),
            magic: Some(MAGIC.into()),
            ..Default::default()
        };
        self.blocks.output.write_all(&[script.encode_to_vec(), vec![script.encoded_len() as u8]].concat())?;
        self.blocks.output.into_inner()?.close()
    }
}

impl PartWriter for OrcWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for ((column, array), field) in self.columns.iter_mut().zip(batch.columns()).zip(self.schema.fields()) {
            column.write(array, field)?;
        }
        let nulls = [0].into_iter().chain(batch.columns().iter().map(|array| array.null_count()));
        for (counts, nulls) in self.footer.statistics.iter_mut().zip(nulls) {
            counts.number_of_values = Some(counts.number_of_values() + (batch.num_rows() - nulls) as u64);
            counts.has_null = Some(counts.has_null() || nulls > 0);
        }
        self.open_rows += batch.num_rows() as u64;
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
    use crate::formats::memory::{Memory, random_table};

    #[test]
    fn orc_rust_reads_back_every_value() {
        let mut random = fastrand::Rng::with_seed(12);
        let codecs = [Codec::None, Codec::Snappy, Codec::Deflate, Codec::Lz4, Codec::Zstd];
        for (round, rows) in [0, 1, 2, 3, 7, 9, 129, 131, 600, 5000, 45_000].into_iter().enumerate() {
            let (table, output) = (random_table(&mut random, rows), Memory::default());
            let mut writer =
                writer(&table.schema(), false, codecs[round % 5], 300_000, Box::new(output.clone())).unwrap();
            let mut start = 0;
            while start < rows {
                let length = random.usize(1..3000).min(rows - start);
                writer.write(&table.slice(start, length)).unwrap();
                start += length;
            }
            writer.finish().unwrap();
            let reader = orc_rust::ArrowReaderBuilder::try_new(bytes::Bytes::from(output.bytes())).unwrap();
            let batches: Vec<_> = reader.build().map(Result::unwrap).collect();
            assert_eq!(arrow_select::concat::concat_batches(&table.schema(), &batches).unwrap(), table);
        }
    }
}
