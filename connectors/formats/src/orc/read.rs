//! Reading ORC.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use ladle_core::{Error, Result, catch_panic};
use ladle_values::foreign_types::{Calendar, mark_unreadable, mark_uuid, require_readable};
use orc_prost::Message;
use orc_rust::array_decoder::NaiveStripeDecoder;
use orc_rust::compression::Decompressor;
use orc_rust::projection::ProjectionMask;
use orc_rust::proto::{CalendarKind, Footer, PostScript, StripeFooter};
use orc_rust::reader::ChunkReader;
use orc_rust::reader::metadata::{FileMetadata, read_metadata};
use orc_rust::schema::{ArrowSchemaOptions, RootDataType, TimestampPrecision};
use orc_rust::stripe::{Stripe, StripeMetadata};

use super::{bridge, times};
use crate::conventions::{SPARK_TYPE_KEY, SPARK_VERSION_KEY, with_spark_type};
use crate::hive_layout::PROLEPTIC_KEY;
use crate::writer_zone::WriterZone;
use crate::{BATCH_BYTES, TypedFile, Window, damaged};

/// The number by which a footer names ORC's Java library, which Hive and Spark use.
const JAVA_WRITER: u32 = 0;
/// As much of a file's end as `orc-rust` asks for at first.
const TAIL_BYTES: u64 = 16 << 10;

/// Reads the columns that `is_wanted` by their names.
pub fn read(window: Window, is_wanted: &dyn Fn(&str) -> bool) -> Result<TypedFile> {
    /// A guess at how much ORC shrinks a row, for sizing batches.
    const COMPRESSION: u64 = 8;
    let length = window.input.length();
    let (file, script, footer) = read_tail(&window)?;
    let root = file.root_data_type();
    let wanted: Vec<&str> = root.children().iter().map(|column| column.name()).filter(|name| is_wanted(name)).collect();
    let columns = root.project(&ProjectionMask::named_roots(root, &wanted));
    let pairs = file.user_custom_metadata().iter();
    let metadata: HashMap<_, _> =
        pairs.map(|(key, value)| (key.clone(), String::from_utf8_lossy(value).into())).collect();
    let is_javas = footer.writer() == JAVA_WRITER;
    let calendar = match (footer.calendar(), metadata.get(PROLEPTIC_KEY).map(String::as_str)) {
        (CalendarKind::ProlepticGregorian, _) | (CalendarKind::UnknownCalendar, Some("true")) => Calendar::Gregorian,
        (CalendarKind::JulianGregorian, _) | (_, Some(_)) => Calendar::Julian,
        _ if metadata.contains_key(SPARK_VERSION_KEY) => Calendar::Julian,
        // Hive changed its calendar in 3.1, and only later began to say so. The other libraries have just one.
        _ if is_javas => Calendar::Unknown,
        _ => Calendar::Gregorian,
    };

    let options = ArrowSchemaOptions::new().with_timestamp_precision(TimestampPrecision::Microsecond);
    let natural = columns.create_arrow_schema_with_options(&HashMap::new(), options);
    let (mut fields, mut decoded) = (Vec::new(), Vec::new());
    for (field, column) in natural.fields().iter().zip(columns.children()) {
        let theirs = field.as_ref().clone();
        let field = bridge::field(&theirs);
        let is_time = matches!(field.data_type(), DataType::Timestamp(..));
        decoded.push(if is_time { theirs.with_data_type(bridge::NANOSECONDS) } else { theirs });
        fields.push(meaning(field, column.data_type().column_index(), &script, &footer));
    }
    let (schema, rows) = (Arc::new(Schema::new_with_metadata(fields, metadata)), file.number_of_rows());
    let stripes = file.stripe_metadatas().to_vec();
    if stripes.iter().try_fold(0u64, |sum, stripe| sum.checked_add(stripe.number_of_rows())) != Some(rows) {
        return Err(damaged("its stripes do not hold the rows that it states"));
    }
    let reader = Stripes {
        batch_rows: ((BATCH_BYTES as u64).saturating_mul(rows) / (length * COMPRESSION)).clamp(1, 8192) as usize,
        window,
        file,
        columns,
        decoded: Arc::new(orc_arrow::datatypes::Schema::new(decoded)),
        schema: schema.clone(),
        is_javas,
    };
    let batches = stripes
        .into_iter()
        .flat_map(move |stripe| reader.read(&stripe).unwrap_or_else(|error| Box::new(std::iter::once(Err(error)))));
    Ok(TypedFile { schema, batches: Box::new(batches), rows: Some(rows), calendar })
}

/// `orc-rust` keeps only a part of the footer, so it is decoded here once more.
fn read_tail(window: &Window) -> Result<(FileMetadata, PostScript, Footer)> {
    let length = window.input.length();
    let start = length.saturating_sub(TAIL_BYTES);
    let stored = window.input.read_range(start, (length - start) as usize).map_err(damaged)?;
    let parts =
        stored.split_last().and_then(|(own, rest)| rest.split_at_checked(rest.len().checked_sub(usize::from(*own))?));
    let (before, script) = parts.ok_or_else(|| damaged("it is cut short"))?;
    let script_start = start + before.len() as u64;
    let mut script = PostScript::decode(script).map_err(damaged)?;
    // Files of Hive 0.11 have no such section, and `orc-rust` insists on its length.
    script.metadata_length.get_or_insert(0);
    let bytes = Bytes::from([before, &script.encode_to_vec(), &[script.encoded_len() as u8]].concat());
    let mut tail = Overlay { window, start, length: bytes.len() as u64, bytes };
    let file = match catch_panic(|| read_metadata(&mut tail)) {
        // The library only asserts that the rows are structs.
        Err(cause) if cause.contains("Kind::Struct") => {
            return Err(Error::data("the file holds single values, and not rows of named columns"));
        }
        outcome => outcome.map_err(damaged)?.map_err(damaged)?,
    };
    let footer = tail.get_bytes(script_start - script.footer_length(), script.footer_length()).map_err(damaged)?;
    let footer = decode(footer, &file)?;
    Ok((file, script, footer))
}

fn decode<M: Message + Default>(stored: Bytes, file: &FileMetadata) -> Result<M> {
    let mut plain = Vec::new();
    Decompressor::new(stored, file.compression(), Vec::new()).read_to_end(&mut plain).map_err(damaged)?;
    M::decode(&plain[..]).map_err(damaged)
}

/// The column with what the footer says of it beside its type.
fn meaning(field: Field, id: usize, script: &PostScript, footer: &Footer) -> Field {
    let attributes = &footer.types[id].attributes;
    let says = |key: &str| attributes.iter().find(|pair| pair.key() == key).map(|pair| pair.value());
    let mut keys = footer.encryption.iter().flat_map(|encryption| &encryption.variants);
    match field.data_type() {
        // Without the key, a reader is given a masked copy.
        _ if keys.any(|variant| variant.root() as usize == id) => mark_unreadable(field, "of an encrypted column"),
        DataType::Decimal128(0, _) => mark_unreadable(field, "decimal with no precision, of Hive 0.11"),
        DataType::Decimal128(..=18, _) if script.version.first().is_some_and(|major| *major > 0) => {
            mark_unreadable(field, "decimal in the unreleased encoding of ORC 2")
        }
        DataType::Binary if says("iceberg.binary-type") == Some("UUID") => mark_uuid(field),
        DataType::Int64 if says("iceberg.long-type") == Some("TIME") => {
            field.with_data_type(DataType::Time64(TimeUnit::Microsecond))
        }
        _ => with_spark_type(field, says(SPARK_TYPE_KEY).unwrap_or_default()),
    }
}

struct Stripes {
    window: Window,
    file: FileMetadata,
    columns: RootDataType,
    /// The types that `orc-rust` is asked for.
    decoded: orc_arrow::datatypes::SchemaRef,
    schema: SchemaRef,
    batch_rows: usize,
    is_javas: bool,
}

impl Stripes {
    fn read(&self, stripe: &StripeMetadata) -> Result<Box<dyn Iterator<Item = Result<RecordBatch>>>> {
        self.schema.fields().iter().try_for_each(|field| require_readable(field))?;
        let (start, length) = (stripe.footer_offset(), stripe.footer_length());
        let mut footer: StripeFooter = decode(self.window.get_bytes(start, length).map_err(damaged)?, &self.file)?;
        // `orc-rust` knows neither all of Java's zones nor their rules, so it is shown a footer that names none.
        let zone_name = footer.writer_timezone.take();
        let has_wall_times = self.schema.fields().iter().zip(self.decoded.fields()).any(|(field, decoded)| {
            matches!(field.data_type(), DataType::Timestamp(_, None)) && *decoded.data_type() == bridge::NANOSECONDS
        });
        let zone = zone_name
            .filter(|name| has_wall_times && !name.is_empty())
            .map(|name| WriterZone::named(&name, self.is_javas))
            .transpose()?
            .filter(|zone| !zone.is_utc());
        let mut bytes = footer.encode_to_vec();
        if self.file.compression().is_some() {
            let framed = |block: &[u8]| [&super::block_header(block.len(), true)[..], block].concat();
            bytes = bytes.chunks(BATCH_BYTES).flat_map(framed).collect();
        }
        let mut input = Overlay { window: &self.window, start, length, bytes: bytes.into() };
        let stripe = Stripe::new(&mut input, &self.file, &self.columns, stripe).map_err(damaged)?;
        let batches = NaiveStripeDecoder::new(stripe, self.decoded.clone(), self.batch_rows).map_err(damaged)?;
        let (schema, is_javas) = (self.schema.clone(), self.is_javas);
        Ok(Box::new(batches.map(move |batch| {
            let batch = batch.map_err(damaged)?;
            let arrays = bridge::columns(&batch)?;
            let columns = arrays.iter().zip(schema.fields()).map(|(array, field)| match field.data_type() {
                own if own == array.data_type() => Ok(array.clone()),
                DataType::Timestamp(_, own_zone) if *array.data_type() == times::NANOSECONDS => {
                    times::decode(array, field, zone.as_ref().filter(|_| own_zone.is_none()), is_javas)
                }
                own => arrow_cast::cast(array, own).map_err(Error::from),
            });
            let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
            Ok(RecordBatch::try_new_with_options(schema.clone(), columns.collect::<Result<_>>()?, &options)?)
        })))
    }
}

/// A file of which `length` bytes from `start` on are answered from memory.
struct Overlay<'a> {
    window: &'a Window,
    start: u64,
    length: u64,
    /// The bytes that stand in for that range. If their length differs from `length`, they are only ever read whole.
    bytes: Bytes,
}

impl ChunkReader for Overlay<'_> {
    type T = Window;

    /// `orc-rust` asks for the length only when it reads the file's tail.
    fn len(&self) -> u64 {
        self.start + self.length
    }

    fn get_read(&self, start: u64) -> io::Result<Window> {
        Ok(self.window.at(start))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        match start.checked_sub(self.start) {
            Some(0) if length == self.length => Ok(self.bytes.clone()),
            Some(skipped) if skipped.saturating_add(length) <= self.length.min(self.bytes.len() as u64) => {
                Ok(self.bytes.slice(skipped as usize..(skipped + length) as usize))
            }
            _ => self.window.get_bytes(start, length),
        }
    }
}
