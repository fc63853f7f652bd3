//! A Parquet file: its schema, and row groups sized to a memory budget.

use std::io::BufWriter;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use ladle_engine::{Error, PartWriter, Result};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;

use super::chunk::{Chunk, Press};
use crate::formats::codec::Compressor;
use crate::formats::{Codec, Output, write_failed};

/// Keeps a large batch from overfilling a page or a dictionary.
const SLICE_ROWS: usize = 8192;

/// Parquet's name for the codec, and the codec that its pages then need.
pub fn page_compression(codec: Codec) -> Result<(Compression, Codec)> {
    Ok(match codec {
        Codec::None => (Compression::UNCOMPRESSED, codec),
        Codec::Snappy => (Compression::SNAPPY, codec),
        Codec::Gzip | Codec::Deflate => (Compression::GZIP(Default::default()), Codec::Gzip),
        Codec::Lz4 => (Compression::LZ4, codec),
        Codec::Zstd => (Compression::ZSTD(Default::default()), codec),
        Codec::Bzip2 => return Err(Error::usage("Parquet has no bzip2 compression; choose snappy, gzip, lz4 or zstd")),
    })
}

/// The schema's own metadata goes into the footer. A row group ends when it holds `memory` bytes.
pub fn writer(schema: &Schema, codec: Codec, memory: usize, output: Box<dyn Output>) -> Result<Box<dyn PartWriter>> {
    let (compression, codec) = page_compression(codec)?;
    let descriptor = ArrowSchemaConverter::new().schema_root("schema").convert(schema).map_err(Error::internal)?;
    let metadata: Vec<_> =
        schema.metadata().iter().map(|(key, value)| KeyValue::new(key.clone(), value.clone())).collect();
    let properties = WriterProperties::builder()
        // parquet-mr trusts statistics only from a writer that names itself in this form.
        .set_created_by(format!("ladle version {} (build release)", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(metadata).filter(|metadata| !metadata.is_empty()));
    let output = BufWriter::with_capacity(1 << 20, output);
    let file = SerializedFileWriter::new(output, descriptor.root_schema_ptr(), Arc::new(properties.build()));
    Ok(Box::new(ParquetWriter {
        file: file.map_err(failed)?,
        chunks: descriptor.columns().iter().cloned().map(Chunk::new).collect(),
        press: Press { compression, compressor: Compressor::new(codec), body: Vec::new() },
        memory,
        has_rows: false,
    }))
}

struct ParquetWriter {
    file: SerializedFileWriter<BufWriter<Box<dyn Output>>>,
    chunks: Vec<Chunk>,
    press: Press,
    memory: usize,
    has_rows: bool,
}

impl ParquetWriter {
    fn end_row_group(&mut self) -> Result<()> {
        if !std::mem::take(&mut self.has_rows) {
            return Ok(());
        }
        let mut group = self.file.next_row_group().map_err(failed)?;
        for chunk in &mut self.chunks {
            let (bytes, description) = chunk.close(&mut self.press)?;
            group.append_column(&bytes, description).map_err(failed)?;
        }
        group.close().map(drop).map_err(failed)
    }
}

impl PartWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        for start in (0..batch.num_rows()).step_by(SLICE_ROWS) {
            let length = SLICE_ROWS.min(batch.num_rows() - start);
            for (chunk, array) in self.chunks.iter_mut().zip(batch.columns()) {
                chunk.write(&array.slice(start, length), &mut self.press)?;
            }
            self.has_rows = true;
        }
        if self.chunks.iter().map(Chunk::memory).sum::<usize>() >= self.memory {
            self.end_row_group()?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.end_row_group()?;
        let buffered = self.file.into_inner().map_err(failed)?;
        buffered.into_inner().map_err(write_failed)?.close().map_err(write_failed)
    }
}

fn failed(cause: ParquetError) -> Error {
    match cause {
        ParquetError::External(cause) => write_failed(cause),
        other => write_failed(other),
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::*;
    use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
    use parquet::arrow::arrow_reader::statistics::StatisticsConverter;

    use super::*;
    use crate::formats::memory::Memory;

    /// Numbers in runs, with few or many distinct values, and with no, some or only NULLs.
    fn numbers(random: &mut fastrand::Rng, rows: usize) -> Vec<Option<i64>> {
        let distinct = *random.choice(&[1, 2, 300, 50_000, 1 << 40]).unwrap();
        let (null_share, change_share) =
            (*random.choice(&[0.0, 0.3, 1.0]).unwrap(), *random.choice(&[0.02, 1.0]).unwrap());
        let mut value = None;
        let mut next = |row| {
            if random.f64() < change_share {
                value = (random.f64() >= null_share || row > 30_000).then(|| random.i64(0..distinct) - distinct / 2);
            }
            value
        };
        (0..rows).map(&mut next).collect()
    }

    fn table(random: &mut fastrand::Rng, rows: usize) -> RecordBatch {
        let mut column = || numbers(random, rows).into_iter();
        let mut decimals = |precision, factor: i128| {
            let values = column().map(|n| n.map(|n| i128::from(n) * factor % 10i128.pow(u32::from(precision))));
            Arc::new(values.collect::<Decimal128Array>().with_precision_and_scale(precision, 1).unwrap()) as ArrayRef
        };
        let columns: Vec<ArrayRef> = vec![
            decimals(9, 1),
            decimals(18, 1001),
            decimals(30, 1 << 56),
            Arc::new(column().collect::<Int64Array>()),
            Arc::new(column().map(|n| n.map(|n| n as i8)).collect::<Int8Array>()),
            Arc::new(column().map(|n| n.map(|n| n % 2 == 0)).collect::<BooleanArray>()),
            Arc::new(column().map(|n| n.map(|n| n as f32 / 3.0)).collect::<Float32Array>()),
            Arc::new(column().map(|n| n.map(|n| "é".repeat(n as usize % 7) + &n.to_string())).collect::<StringArray>()),
            Arc::new(column().map(|n| n.map(|n| vec![0; n as usize % 11])).collect::<BinaryArray>()),
        ];
        let named = columns.into_iter().enumerate().map(|(index, array)| (format!("c{index}"), array, true));
        RecordBatch::try_from_iter_with_nullable(named).unwrap()
    }

    #[test]
    fn the_parquet_crate_reads_back_every_value_within_the_stated_bounds() {
        let mut random = fastrand::Rng::with_seed(6);
        let codecs = [Codec::None, Codec::Snappy, Codec::Gzip, Codec::Lz4, Codec::Zstd];
        for (round, rows) in [0, 1, 7, 9, 33, 600, 600, 5000, 5000, 45_000, 100_000].into_iter().enumerate() {
            let (table, output) = (table(&mut random, rows), Memory::default());
            let memory = if rows == 45_000 { 200_000 } else { usize::MAX };
            let mut writer = writer(&table.schema(), codecs[round % 5], memory, Box::new(output.clone())).unwrap();
            let mut start = 0;
            while start < rows {
                let length = random.usize(1..12_000).min(rows - start);
                writer.write(&table.slice(start, length)).unwrap();
                start += length;
            }
            writer.finish().unwrap();

            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(output.bytes())).unwrap();
            let (schema, groups) = (reader.schema().clone(), reader.metadata().row_groups());
            if let [group] = groups {
                for (field, column) in schema.fields().iter().zip(table.columns()) {
                    let statistics =
                        StatisticsConverter::try_new(field.name(), &schema, reader.parquet_schema()).unwrap();
                    let (min, max) =
                        (statistics.row_group_mins([group]).unwrap(), statistics.row_group_maxes([group]).unwrap());
                    let against =
                        |bound: &ArrayRef| arrow_ord::ord::make_comparator(column, bound, Default::default()).unwrap();
                    let (to_min, to_max) = (against(&min), against(&max));
                    assert!(
                        (0..rows)
                            .filter(|row| column.is_valid(*row))
                            .all(|row| to_min(row, 0).is_ge() && to_max(row, 0).is_le())
                    );
                }
            }
            let batches: Vec<_> = reader.build().unwrap().map(Result::unwrap).collect();
            assert_eq!(arrow_select::concat::concat_batches(&schema, &batches).unwrap().columns(), table.columns());
        }
    }
}
