//! Avro container files. `arrow-avro` encodes and decodes the rows. The container is handled here, since that crate
//! rewrites the schema in the header, and takes a file that is cut short for a whole one.

use std::collections::HashSet;
use std::io::{self, BufRead, Read, Write};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_avro::reader::{ReaderBuilder, read_header_info};
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_avro::writer::format::AvroBinaryFormat;
use arrow_avro::writer::{Encoder, WriterBuilder};
use arrow_schema::{DataType, Field, Metadata, Schema, SchemaRef, TimeUnit};
use ladle_core::io::{Output, read_array, read_exactly};
use ladle_core::{Error, PartWriter, Result, SqlType, most_characters};
use ladle_values::foreign_types::{Calendar, mark_unreadable, mark_uuid};
use serde_json::{Value, json};

use super::codec::{BlockOutput, Compressor};
use super::conventions::{Conventions, SPARK_JULIAN_KEY, SPARK_TYPE_KEY, settle, with_spark_type};
use super::hive_layout::{WALL_TIMES_KEY, spark_keys};
use super::sqoop_types::{Naming, PARQUET_SCHEMA_KEY, avro_name};
use super::{BATCH_BYTES, Codec, TypedFile, Window, avro_schema, damaged, write_failed};

pub const MAGIC: &[u8] = b"Obj\x01";

pub fn codec_name(codec: Codec) -> Result<&'static str> {
    Ok(match codec {
        Codec::None => "null",
        Codec::Gzip | Codec::Deflate => "deflate",
        Codec::Bzip2 => "bzip2",
        Codec::Snappy => "snappy",
        Codec::Zstd => "zstandard",
        Codec::Lz4 => return Err(Error::usage("Avro has no lz4 compression; choose deflate, snappy, bzip2 or zstd")),
    })
}

/// The schema with real types. A name that Avro forbids is changed, and kept as `columnName`, as Sqoop does.
pub fn real_schema(schema: &Schema, naming: &Naming) -> Result<Value> {
    let mut taken = HashSet::new();
    let fields = schema.fields().iter().map(|field| {
        let logical = |base: &str, name: &str| json!({"type": base, "logicalType": name});
        let avro_type = match field.data_type() {
            DataType::Boolean => json!("boolean"),
            DataType::Int8 | DataType::Int16 | DataType::Int32 => json!("int"),
            DataType::Int64 => json!("long"),
            DataType::Float32 => json!("float"),
            DataType::Float64 => json!("double"),
            // Hive reads a CHAR or VARCHAR only from a file that states its length.
            DataType::Utf8 if let Some(most) = most_characters(field) => {
                let name = if SqlType::of(field) == SqlType::Char { "char" } else { "varchar" };
                json!({"type": "string", "logicalType": name, "maxLength": most})
            }
            DataType::Utf8 => json!("string"),
            DataType::Binary => json!("bytes"),
            DataType::Decimal128(precision, scale) => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            DataType::Date32 => logical("int", "date"),
            DataType::Timestamp(TimeUnit::Millisecond, _) => logical("long", "timestamp-millis"),
            DataType::Timestamp(_, None) => logical("long", "local-timestamp-micros"),
            DataType::Timestamp(_, Some(_)) => logical("long", "timestamp-micros"),
            other => {
                return Err(Error::usage(format!(
                    "column {} has type {other}, which ladle does not write",
                    field.name()
                )));
            }
        };
        let mut name = avro_name(field.name());
        while !taken.insert(name.to_lowercase()) {
            name.push('_');
        }
        Ok(json!({"name": name, "type": ["null", avro_type], "default": null, "columnName": field.name()}))
    });
    Ok(naming.avro_record(json!({"fields": fields.collect::<Result<Vec<_>>>()?})))
}

fn write_long(value: usize, out: &mut Vec<u8>) {
    super::varint((value as u128) << 1, out);
}

/// Reads a long that must not be negative, and appends its bytes to `copy`.
fn read_long(input: &mut impl Read, copy: &mut Vec<u8>) -> io::Result<u64> {
    let mut zigzag = 0;
    for shift in (0..63).step_by(7) {
        let [byte] = read_array(input)?;
        copy.push(byte);
        zigzag |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 && zigzag & 1 == 0 {
            return Ok(zigzag >> 1);
        }
    }
    Err(io::Error::other("a block has no valid length"))
}

/// `schema` has the columns of `avro_schema`, in its order.
pub fn writer(
    schema: &Schema,
    avro_schema: &Value,
    codec: Codec,
    mut output: Box<dyn Output>,
) -> Result<Box<dyn PartWriter>> {
    let (json, sync) = (avro_schema.to_string(), fastrand::u128(..).to_le_bytes());
    let mut header = MAGIC.to_vec();
    let mut texts = vec![SCHEMA_METADATA_KEY, &json, "avro.codec", codec_name(codec)?];
    let metadata = schema.metadata().iter().filter(|(key, _)| *key != PARQUET_SCHEMA_KEY);
    texts.extend(metadata.flat_map(|(key, value)| [key.as_str(), value]));
    texts.extend(spark_keys(schema).into_iter().flat_map(|(key, value)| [key, value]));
    write_long(texts.len() / 2, &mut header);
    for text in texts.into_iter().chain([""]) {
        write_long(text.len(), &mut header);
        header.extend_from_slice(text.as_bytes());
    }
    output.write_all(&[&header[..], &sync].concat()).map_err(write_failed)?;

    let names = avro_schema::names(avro_schema);
    let fields: Vec<Field> = schema
        .fields()
        .iter()
        .zip(names)
        .map(|(field, name)| Field::new(name, field.data_type().clone(), true))
        .collect();
    let schema = Schema::new_with_metadata(fields, [(SCHEMA_METADATA_KEY.to_owned(), json)]);
    let encoder = WriterBuilder::new(schema).build_encoder::<AvroBinaryFormat>().map_err(Error::internal)?;
    Ok(Box::new(AvroWriter { encoder, codec, sync, output: BlockOutput::new(output) }))
}

struct AvroWriter {
    encoder: Encoder,
    codec: Codec,
    sync: [u8; 16],
    output: BlockOutput,
}

/// Gives `write` the parts of one block of the container.
fn write_block(
    rows: usize,
    plain: &[u8],
    codec: Codec,
    sync: &[u8],
    write: impl FnMut(&[u8]) -> io::Result<()>,
) -> io::Result<()> {
    Compressor::with(codec, |compressor| {
        let packed = compressor.bare_block(plain)?;
        let mut checksum = Vec::new();
        if codec == Codec::Snappy {
            checksum.extend(crc32fast::hash(plain).to_be_bytes());
        }
        let mut lengths = Vec::new();
        write_long(rows, &mut lengths);
        write_long(packed.len() + checksum.len(), &mut lengths);
        [&lengths, packed, &checksum, sync].into_iter().try_for_each(write)
    })
}

impl PartWriter for AvroWriter {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.encoder
            .encode(&RecordBatch::try_new(self.encoder.schema(), batch.columns().to_vec())?)
            .map_err(Error::internal)?;
        let (rows, codec, sync) = (self.encoder.flush(), self.codec, self.sync);
        let written = match codec {
            Codec::None => write_block(rows.len(), rows.bytes(), codec, &sync, |part| self.output.write_all(part)),
            _ => self.output.push(rows.bytes().len(), move || {
                let mut block = Vec::with_capacity(rows.bytes().len());
                write_block(rows.len(), rows.bytes(), codec, &sync, |part| block.write_all(part)).map(|()| block)
            }),
        };
        written.map_err(write_failed)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.output.close().map_err(write_failed)
    }
}

/// Columns get their `columnName` where the schema has one.
pub fn read(window: Window) -> Result<TypedFile> {
    let info = read_header_info(window.clone()).map_err(damaged)?;
    let header = window.input.read_range(0, info.header_len() as usize).map_err(damaged)?;
    let json = info.writer_schema().map_err(damaged)?.json_string;
    let described: Value = serde_json::from_str(&json).map_err(damaged)?;
    let empty = ReaderBuilder::new().build(&header[..]).map_err(damaged)?;
    let says = |key: &str| empty.avro_header().get(key).map(|value| String::from_utf8_lossy(value).into_owned());
    let conventions = Conventions(&says);
    let is_sparks_julian = conventions.is_sparks_julian(SPARK_JULIAN_KEY, "3");
    let is_julian = is_sparks_julian || says("writer.proleptic").is_some_and(|proleptic| proleptic == "false");
    let (mut decoded, mut fields, mut shifts) = (Vec::new(), Vec::new(), Vec::new());
    for (index, own) in empty.schema().fields().iter().enumerate() {
        let declared = &described["fields"][index];
        let field = Field::new(declared["columnName"].as_str().unwrap_or(own.name()), own.data_type().clone(), true);
        decoded.push(field.clone());
        let (field, shift) = match own.data_type() {
            DataType::Timestamp(unit, Some(_)) if *unit != TimeUnit::Nanosecond => {
                conventions.instants(field, true, is_sparks_julian)?
            }
            _ => (meaning(field, avro_schema::value_type(declared)), None),
        };
        fields.push(field);
        shifts.push(shift);
    }
    let walls = says(WALL_TIMES_KEY).map(|list| (WALL_TIMES_KEY.to_owned(), list));
    let metadata = walls.into_iter().chain([(SCHEMA_METADATA_KEY.to_owned(), json)]);
    let schema = Arc::new(Schema::new_with_metadata(fields, Metadata::from_iter(metadata)));
    if let Some(codec) = says("avro.codec").filter(|codec| codec == "xz") {
        return Err(Error::usage(format!("the file is compressed with {codec}, which ladle does not read")));
    }
    let is_compressed = info.compression().map_err(damaged)?.is_some();
    let mut blocks = BlockReader {
        window: window.at(info.header_len()),
        header,
        sync: info.sync(),
        is_compressed,
        schema: Arc::new(Schema::new(decoded)),
    };
    let settled = schema.clone();
    let batches = std::iter::from_fn(move || blocks.next_batch().transpose());
    Ok(TypedFile {
        schema,
        batches: Box::new(batches.map(move |batch| settle(&batch?, &settled, &shifts))),
        rows: None,
        calendar: if is_julian { Calendar::Julian } else { Calendar::Gregorian },
    })
}

/// The column with what its Avro type says, and `arrow-avro` does not act on.
fn meaning(field: Field, avro_type: &Value) -> Field {
    let is_bare = matches!(
        field.data_type(),
        DataType::Int32 | DataType::Int64 | DataType::Binary | DataType::FixedSizeBinary(_)
    );
    let duration = |unit| field.clone().with_data_type(DataType::Duration(unit));
    match avro_type["logicalType"].as_str().filter(|_| is_bare) {
        Some("uuid") if *field.data_type() == DataType::FixedSizeBinary(16) => mark_uuid(field),
        Some("arrow.duration-seconds") => duration(TimeUnit::Second),
        Some("arrow.duration-millis") => duration(TimeUnit::Millisecond),
        Some("arrow.duration-micros") => duration(TimeUnit::Microsecond),
        Some("arrow.duration-nanos") => duration(TimeUnit::Nanosecond),
        // Arrow's integers keep their value in an Avro integer.
        Some(name) if name.contains("int") && field.data_type().is_integer() => field,
        Some(name) if name == "big-decimal" || name.starts_with("arrow.") => mark_unreadable(field, name),
        _ => with_spark_type(field, avro_type[SPARK_TYPE_KEY].as_str().unwrap_or_default()),
    }
}

struct BlockReader {
    window: Window,
    header: bytes::Bytes,
    sync: [u8; 16],
    is_compressed: bool,
    schema: SchemaRef,
}

impl BlockReader {
    /// Gives the library a few blocks that are known to be whole, behind the header, as a file of their own.
    fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        let (mut blocks, mut rows) = (Vec::new(), 0u64);
        let enough = if self.is_compressed { BATCH_BYTES / 4 } else { BATCH_BYTES };
        while (blocks.len() < enough || rows == 0) && !self.window.fill_buf().map_err(damaged)?.is_empty() {
            rows = rows.saturating_add(self.copy_block(&mut blocks).map_err(damaged)?);
        }
        if rows == 0 {
            return Ok(None);
        }
        let reader = ReaderBuilder::new()
            .with_batch_size(rows.min(1 << 16) as usize)
            .build(self.header[..].chain(&blocks[..]))
            .map_err(damaged)?;
        let batches = reader.collect::<Result<Vec<_>, _>>().map_err(damaged)?;
        let batch = arrow_select::concat::concat_batches(&self.schema, &batches)?;
        if batch.num_rows() as u64 != rows {
            return Err(damaged("a block does not hold the rows that it states"));
        }
        Ok(Some(batch))
    }

    fn copy_block(&mut self, copy: &mut Vec<u8>) -> io::Result<u64> {
        let (rows, length) = (read_long(&mut self.window, copy)?, read_long(&mut self.window, copy)?);
        copy.extend(read_exactly(&mut self.window, length + 16)?);
        if copy.ends_with(&self.sync) {
            Ok(rows)
        } else {
            Err(io::Error::other("a block does not end with the file's marker"))
        }
    }
}
