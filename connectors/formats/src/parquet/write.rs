//! A Parquet file: its schema, and row groups sized to a memory budget.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema};
use ladle_core::io::Output;
use ladle_core::pool::OrderedTasks;
use ladle_core::{Error, PartWriter, Result};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{self, Compression, LogicalType, Repetition};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::{SchemaDescriptor, Type};

use super::chunk::Chunk;
use super::footer::FooterOutput;
use super::page::PageEncoder;
use crate::hive_layout::spark_keys;
use crate::{Codec, write_failed};

/// Keeps a large batch from overfilling a page or a dictionary.
const SLICE_ROWS: usize = 8192;
/// A wide table's batches have few rows. Unless a column takes several at once, its dictionary is never in the cache.
const GATHERED_ROWS: usize = 2048;
const GATHERED_BYTES: usize = 4 << 20;
/// Narrow columns are encoded several to a task, since handing a task to the pool takes some microseconds.
const TASK_BYTES: usize = 256 << 10;

/// Parquet's name for the codec, and the codec that its pages then need.
pub fn page_compression(codec: Codec) -> Result<(Compression, Codec)> {
    Ok(match codec {
        Codec::None => (Compression::UNCOMPRESSED, codec),
        Codec::Snappy => (Compression::SNAPPY, codec),
        Codec::Gzip | Codec::Deflate => (Compression::GZIP(Default::default()), Codec::Gzip),
        Codec::Lz4 => (Compression::LZ4_RAW, codec),
        Codec::Zstd => (Compression::ZSTD(Default::default()), codec),
        Codec::Bzip2 => return Err(Error::usage("Parquet has no bzip2 compression; choose snappy, gzip, lz4 or zstd")),
    })
}

/// The schema's own metadata goes into the footer. A row group ends when it holds `memory` bytes.
pub fn writer(
    schema: &Schema,
    is_for_hive: bool,
    codec: Codec,
    memory: usize,
    output: Box<dyn Output>,
) -> Result<Box<dyn PartWriter>> {
    let (compression, codec) = page_compression(codec)?;
    // Every page has definition levels, which a reader expects only of an optional column.
    let optional: Vec<_> = schema.fields().iter().map(|field| field.as_ref().clone().with_nullable(true)).collect();
    let descriptor =
        ArrowSchemaConverter::new().schema_root("schema").convert(&Schema::new(optional)).map_err(Error::internal)?;
    let descriptor = with_stored_types(schema, &descriptor, is_for_hive).map_err(Error::internal)?;
    let pairs = schema.metadata().iter().map(|(key, value)| (key.as_str(), value.as_str())).chain(spark_keys(schema));
    let metadata: Vec<_> = pairs.map(|(key, value)| KeyValue::new(key.into(), value.to_owned())).collect();
    let properties = WriterProperties::builder()
        // parquet-mr trusts statistics only from a writer that names itself in this form.
        .set_created_by(format!("ladle version {} (build release)", env!("CARGO_PKG_VERSION")))
        .set_key_value_metadata(Some(metadata).filter(|metadata| !metadata.is_empty()));
    let output = FooterOutput::new(output);
    let file = SerializedFileWriter::new(output, descriptor.root_schema_ptr(), Arc::new(properties.build()));
    Ok(Box::new(ParquetWriter {
        file: file.map_err(failed)?,
        chunks: descriptor
            .columns()
            .iter()
            .map(|column| Chunk::new(column.clone(), memory / descriptor.num_columns()))
            .collect(),
        encoding: OrderedTasks::default(),
        compression,
        codec,
        memory,
        gathered: Vec::new(),
        gathered_bytes: 0,
        has_rows: false,
    }))
}

/// Replaces the `usual` types, which the `parquet` crate chooses, where ladle's files have others.
fn with_stored_types(
    schema: &Schema,
    usual: &SchemaDescriptor,
    is_for_hive: bool,
) -> Result<SchemaDescriptor, ParquetError> {
    let columns = schema.fields().iter().zip(usual.root_schema().get_fields()).map(|(field, usual)| {
        let decimal = |physical_type, precision: u8, scale: i8| {
            Type::primitive_type_builder(field.name(), physical_type)
                .with_logical_type(Some(LogicalType::decimal(scale.into(), precision.into())))
                .with_precision(precision.into())
                .with_scale(scale.into())
        };
        let column = match *field.data_type() {
            // Hive 2 and 3 read timestamps only as INT96, and decimals only as bytes.
            DataType::Timestamp(..) if is_for_hive => Type::primitive_type_builder(field.name(), basic::Type::INT96),
            DataType::Decimal128(precision, scale) if is_for_hive => {
                decimal(basic::Type::FIXED_LEN_BYTE_ARRAY, precision, scale)
                    .with_length((10u128.pow(precision.into()).ilog2() + 2).div_ceil(8) as i32)
            }
            // Earlier releases wrote INT64 here, and files that are appended to theirs must agree with them.
            DataType::Decimal128(1, scale) => decimal(basic::Type::INT64, 1, scale),
            _ => return Ok(usual.clone()),
        };
        column.with_repetition(Repetition::OPTIONAL).build().map(Arc::new)
    });
    let name = if is_for_hive { "hive_schema" } else { usual.name() };
    let root = Type::group_type_builder(name).with_fields(columns.collect::<Result<_, _>>()?).build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

struct ParquetWriter {
    file: SerializedFileWriter<FooterOutput>,
    /// The first columns of the open row group. The others are away in `encoding`, and come back in their order.
    chunks: Vec<Chunk>,
    encoding: OrderedTasks<Result<Vec<Chunk>>>,
    compression: Compression,
    codec: Codec,
    memory: usize,
    gathered: Vec<RecordBatch>,
    gathered_bytes: usize,
    has_rows: bool,
}

impl ParquetWriter {
    fn page_encoder(&self) -> PageEncoder {
        PageEncoder { compression: self.compression, codec: self.codec, body: Vec::new() }
    }

    /// Hands the gathered rows to the pool, once it has encoded the previous ones.
    fn encode_gathered(&mut self) -> Result<()> {
        self.await_chunks()?;
        if self.chunks.iter().map(Chunk::memory).sum::<usize>() >= self.memory {
            self.end_row_group()?;
        }
        let (batches, _) = (std::mem::take(&mut self.gathered), std::mem::take(&mut self.gathered_bytes));
        self.has_rows |= batches.iter().any(|batch| batch.num_rows() > 0);
        let (count, mut columns, mut bytes) = (self.chunks.len(), Vec::new(), 0);
        for (index, chunk) in std::mem::take(&mut self.chunks).into_iter().enumerate() {
            let arrays: Vec<ArrayRef> = batches.iter().map(|batch| batch.column(index).clone()).collect();
            bytes += arrays.iter().map(|array| array.get_buffer_memory_size()).sum::<usize>();
            columns.push((chunk, arrays));
            if bytes >= TASK_BYTES || index + 1 == count {
                let (columns, encoder) = (std::mem::take(&mut columns), self.page_encoder());
                self.encoding.push(std::mem::take(&mut bytes), move || encode(columns, encoder));
            }
        }
        while let Some(chunks) = self.encoding.next_ready() {
            self.chunks.extend(chunks??);
        }
        Ok(())
    }

    fn await_chunks(&mut self) -> Result<()> {
        while let Some(chunks) = self.encoding.wait_for_next() {
            self.chunks.extend(chunks??);
        }
        Ok(())
    }

    fn end_row_group(&mut self) -> Result<()> {
        self.await_chunks()?;
        if !std::mem::take(&mut self.has_rows) {
            return Ok(());
        }
        let mut encoder = self.page_encoder();
        let mut group = self.file.next_row_group().map_err(failed)?;
        for chunk in &mut self.chunks {
            let (bytes, description) = chunk.close(&mut encoder)?;
            group.append_column(&bytes, description).map_err(failed)?;
        }
        group.close().map(drop).map_err(failed)
    }
}

/// Adds to each chunk its column's arrays.
fn encode(columns: Vec<(Chunk, Vec<ArrayRef>)>, mut encoder: PageEncoder) -> Result<Vec<Chunk>> {
    let chunks = columns.into_iter().map(|(mut chunk, arrays)| {
        for array in arrays {
            for start in (0..array.len()).step_by(SLICE_ROWS) {
                chunk.write(&array.slice(start, SLICE_ROWS.min(array.len() - start)), &mut encoder)?;
            }
        }
        Ok(chunk)
    });
    chunks.collect()
}

impl PartWriter for ParquetWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.gathered.push(batch.clone());
        self.gathered_bytes += batch.get_array_memory_size();
        if self.gathered_bytes < GATHERED_BYTES
            && self.gathered.iter().map(RecordBatch::num_rows).sum::<usize>() < GATHERED_ROWS
        {
            return Ok(());
        }
        self.encode_gathered()
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.encode_gathered()?;
        self.end_row_group()?;
        self.file.inner_mut().start_footer();
        self.file.into_inner().map_err(failed)?.close(self.chunks.len())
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
    use crate::memory::{Memory, random_table};

    #[test]
    fn the_footer_describes_each_type_as_earlier_releases_did() {
        use DataType::*;
        let timestamp = |zone: Option<&str>| Timestamp(arrow_schema::TimeUnit::Microsecond, zone.map(Into::into));
        // Each type's physical and converted type, and then those in a file for Hive if they differ.
        let types = [
            (Boolean, "BOOLEAN NONE", None),
            (Int8, "INT32 INT_8", None),
            (Int16, "INT32 INT_16", None),
            (Int32, "INT32 NONE", None),
            (Int64, "INT64 NONE", None),
            (Float32, "FLOAT NONE", None),
            (Float64, "DOUBLE NONE", None),
            (Utf8, "BYTE_ARRAY UTF8", None),
            (Binary, "BYTE_ARRAY NONE", None),
            (Date32, "INT32 DATE", None),
            (timestamp(None), "INT64 TIMESTAMP_MICROS", Some("INT96 NONE")),
            (timestamp(Some("+00:00")), "INT64 TIMESTAMP_MICROS", Some("INT96 NONE")),
            (Decimal128(1, 0), "INT64 DECIMAL", Some("FIXED_LEN_BYTE_ARRAY DECIMAL")),
            (Decimal128(9, 2), "INT32 DECIMAL", Some("FIXED_LEN_BYTE_ARRAY DECIMAL")),
            (Decimal128(18, 2), "INT64 DECIMAL", Some("FIXED_LEN_BYTE_ARRAY DECIMAL")),
            (Decimal128(38, 2), "FIXED_LEN_BYTE_ARRAY DECIMAL", None),
        ];
        let zero = |data_type: &DataType| {
            make_array(new_null_array(data_type, 1).to_data().into_builder().nulls(None).build().unwrap())
        };
        let columns = types.iter().enumerate().map(|(index, (data_type, ..))| (format!("c{index}"), zero(data_type)));
        let table = RecordBatch::try_from_iter(columns).unwrap();
        for (is_for_hive, root) in [(false, "schema"), (true, "hive_schema")] {
            let output = Memory::default();
            let mut writer =
                writer(&table.schema(), is_for_hive, Codec::None, usize::MAX, Box::new(output.clone())).unwrap();
            writer.write(&table).unwrap();
            writer.finish().unwrap();
            let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(output.bytes())).unwrap();
            let file = reader.metadata().file_metadata();
            assert_eq!((file.version(), file.schema_descr().name()), (1, root));
            for (index, (data_type, usual, for_hive)) in types.iter().enumerate() {
                let chunk = reader.metadata().row_group(0).column(index);
                let stored = format!("{} {}", chunk.column_type(), chunk.column_descr().converted_type());
                assert_eq!(stored, for_hive.filter(|_| is_for_hive).unwrap_or(usual), "{data_type}");
                assert!(matches!(file.column_order(index), basic::ColumnOrder::TYPE_DEFINED_ORDER(_)), "{data_type}");
                assert_eq!(chunk.statistics().unwrap().nan_count_opt(), None);
                assert_eq!((chunk.column_index_offset(), chunk.offset_index_offset()), (None, None));
            }
        }
    }

    #[test]
    fn a_column_that_cannot_be_null_reads_back() {
        let numbers: ArrayRef = Arc::new(Int64Array::from(vec![7, 8, 9]));
        let table = RecordBatch::try_from_iter_with_nullable([("n", numbers, false)]).unwrap();
        let output = Memory::default();
        let mut writer = writer(&table.schema(), false, Codec::None, usize::MAX, Box::new(output.clone())).unwrap();
        writer.write(&table).unwrap();
        writer.finish().unwrap();
        let reader = ParquetRecordBatchReaderBuilder::try_new(bytes::Bytes::from(output.bytes())).unwrap();
        assert_eq!(reader.build().unwrap().next().unwrap().unwrap().columns(), table.columns());
    }

    #[test]
    fn the_parquet_crate_reads_back_every_value_within_the_stated_bounds() {
        let mut random = fastrand::Rng::with_seed(6);
        let codecs = [Codec::None, Codec::Snappy, Codec::Gzip, Codec::Lz4, Codec::Zstd];
        for (round, rows) in [0, 1, 7, 9, 33, 600, 600, 5000, 5000, 45_000, 100_000].into_iter().enumerate() {
            let (table, output) = (random_table(&mut random, rows), Memory::default());
            let memory = if rows == 45_000 { 200_000 } else { usize::MAX };
            let mut writer =
                writer(&table.schema(), false, codecs[round % 5], memory, Box::new(output.clone())).unwrap();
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
