//! The many types of other writers' files, narrowed to the few that ladle works with.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, TimeUnit};
use jiff::tz::TimeZone;
use ladle_core::{Error, ErrorKind, Result, ResultExt, SqlType};

use crate::build::{Cells, Faults, Why, as_bytes, primitives, utf8};
use crate::calendar::{Fraction, MICROS_PER_DAY, write_clock};
use crate::convert::convert;
use crate::java_time::{FIRST_GREGORIAN_DAY, from_java};
use crate::number::{SLOT, WOULD_ROUND};
use crate::parse::Parser;
use crate::spell::{rewrite, write_hex};
use crate::{WALL_TIME, instant_type};

const UNREADABLE_KEY: &str = "ladle.unreadable";
const UUID_KEY: &str = "ladle.uuid";
const CALENDAR_KEY: &str = "ladle.calendar";

/// How a file counts the days before October 1582.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum Calendar {
    Gregorian,
    /// The calendar of Java's old date classes, and so of Hive and older Spark.
    Julian,
    Unknown,
}

fn with_entry(mut field: Field, key: &str, value: &str) -> Field {
    field.metadata_mut().insert(key, value);
    field
}

impl Calendar {
    /// Records the calendar on a column, for when it may differ from its file's.
    pub fn record_on(self, field: Field) -> Field {
        with_entry(field, CALENDAR_KEY, self.into())
    }
}

/// Records that a column of 16 bytes holds UUIDs.
pub fn mark_uuid(field: Field) -> Field {
    with_entry(field, UUID_KEY, "")
}

fn is_uuid(field: &Field) -> bool {
    field.metadata().contains_key(UUID_KEY)
}

/// Records that the column has a type, so named, whose values ladle does not read.
pub fn mark_unreadable(field: Field, type_name: &str) -> Field {
    with_entry(field, UNREADABLE_KEY, type_name)
}

pub fn unreadable_type(field: &Field) -> Option<&str> {
    field.metadata().get(UNREADABLE_KEY).map(String::as_str)
}

pub fn is_readable(field: &Field) -> bool {
    unreadable_type(field).is_none()
}

/// Refuses a column that [`visible_field`] only stands in for.
pub fn require_readable(field: &Field) -> Result<()> {
    let Some(type_name) = unreadable_type(field) else { return Ok(()) };
    let nested = ["List", "Struct", "Map", "Union", "<"].into_iter().any(|word| type_name.contains(word));
    Err(Error::usage(format!(
        "column {} has the {}type {type_name}, which ladle does not read; name the other columns to leave it out",
        field.name(),
        if nested { "nested " } else { "" }
    )))
}

/// A file's column as the users of its schema see it. One that cannot be read stays there as marked text, so that
/// nothing takes it to be absent.
pub fn visible_field(field: &Field) -> Field {
    narrowed_field(field).unwrap_or_else(|| {
        let own = field.data_type().to_string();
        // A nested type is named without its parts, which can fill a page.
        let type_name = unreadable_type(field).or(own.split('(').next()).unwrap_or_default();
        mark_unreadable(Field::new(field.name(), DataType::Utf8, true), type_name)
    })
}

/// A file's column in one of ladle's types, with the field that it then has under `name`.
pub fn read_column(
    array: &ArrayRef,
    own: &Field,
    calendar: Calendar,
    name: &str,
    faults: &mut Faults,
) -> Result<(ArrayRef, Field)> {
    let field = visible_field(own).with_name(name);
    require_readable(&field)?;
    let calendar = own.metadata().get(CALENDAR_KEY).and_then(|own| own.parse().ok()).unwrap_or(calendar);
    Ok((narrow(array, &field, calendar, faults)?, field))
}

/// The field that [`narrow`] makes of a file's. `None` for a type that ladle does not read.
pub fn narrowed_field(field: &Field) -> Option<Field> {
    let plain = |data_type| Field::new(field.name(), data_type, true);
    Some(match field.data_type() {
        _ if !is_readable(field) => return None,
        _ if is_uuid(field) => mark_uuid(plain(DataType::Utf8)),
        DataType::Boolean => SqlType::Boolean.record_on(field.clone().with_nullable(true)),
        DataType::Date32 => plain(DataType::Date32),
        DataType::Dictionary(_, values) => return narrowed_field(&plain(*values.clone())),
        DataType::Time32(_) | DataType::Time64(_) | DataType::Duration(_) => {
            SqlType::FineTime.record_on(plain(DataType::Utf8))
        }
        DataType::Decimal256(..) | DataType::Decimal128(_, ..0) => SqlType::Decimal.record_on(plain(DataType::Utf8)),
        DataType::Decimal32(precision, scale) | DataType::Decimal64(precision, scale) => {
            plain(DataType::Decimal128(*precision, *scale))
        }
        DataType::UInt8 | DataType::UInt16 | DataType::UInt32 => plain(DataType::Int64),
        DataType::UInt64 => plain(DataType::Decimal128(20, 0)),
        DataType::Float16 => plain(DataType::Float32),
        DataType::Null | DataType::LargeUtf8 | DataType::Utf8View => plain(DataType::Utf8),
        DataType::LargeBinary | DataType::BinaryView | DataType::FixedSizeBinary(_) => plain(DataType::Binary),
        DataType::Date64 | DataType::Timestamp(_, None) => plain(WALL_TIME),
        DataType::Timestamp(_, Some(_)) => plain(instant_type()),
        own if own.is_numeric() || matches!(own, DataType::Utf8 | DataType::Binary) => {
            field.clone().with_nullable(true)
        }
        _ => return None,
    })
}

/// The column as `field`, which [`narrowed_field`] gave.
pub fn narrow(array: &ArrayRef, field: &Field, calendar: Calendar, faults: &mut Faults) -> Result<ArrayRef> {
    let cast = |to: &DataType| {
        let options = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(array, to, &options).or_fail(ErrorKind::Data, format_args!("column {}", field.name()))
    };
    // `units` of the column's values make `micros` microseconds.
    let (micros, units) = match array.data_type() {
        DataType::Date32 => (MICROS_PER_DAY, 1),
        DataType::Date64 => (1000, 1),
        DataType::Timestamp(unit, _) | DataType::Time32(unit) | DataType::Time64(unit) | DataType::Duration(unit) => {
            match unit {
                TimeUnit::Second => (1_000_000, 1),
                TimeUnit::Millisecond => (1000, 1),
                TimeUnit::Microsecond => (1, 1),
                TimeUnit::Nanosecond => (1, 1000),
            }
        }
        _ if is_uuid(field) => return Ok(utf8(spell_uuids(cast(&DataType::Binary)?.as_binary())?, field, faults)),
        _ => return cast(field.data_type()),
    };
    let counts = cast(&DataType::Int64)?;
    from_counts(&counts, field, faults, |count| match count.saturating_mul(micros) / units {
        _ if count % units != 0 => Err(WOULD_ROUND),
        micros if micros >= FIRST_GREGORIAN_DAY * MICROS_PER_DAY || calendar == Calendar::Gregorian => Ok(micros),
        micros if calendar == Calendar::Julian => from_java(&TimeZone::UTC, micros),
        _ => Err("is before October 1582, in a file that does not say on which calendar"),
    })
}

fn spell_uuids(cells: &BinaryArray) -> Result<BinaryArray> {
    rewrite(cells, |_, cell, out| {
        if cell.len() != 16 {
            return Err(Error::data(format!("a UUID has {} bytes, not 16", cell.len())));
        }
        for group in [0..4, 4..6, 6..8, 8..10, 10..16] {
            out.extend((group.start > 0).then_some(b'-'));
            write_hex(&cell[group], out);
        }
        Ok(())
    })
}

/// Undoes [`spell_uuids`].
fn pack_uuids(cells: &BinaryArray) -> Result<BinaryArray> {
    rewrite(cells, |_, cell, out| {
        cell.split(|byte| *byte == b'-').try_for_each(|group| {
            let start = out.len();
            out.resize(start + group.len() / 2, 0);
            hex::decode_to_slice(group, &mut out[start..]).map_err(Error::internal)
        })
    })
}

/// [`convert`], where a long for a date or time is Sqoop's epoch milliseconds, and a UUID as bytes has 16.
pub fn adapt(array: &ArrayRef, from: &Field, to: &Field, parser: &Parser, faults: &mut Faults) -> Result<ArrayRef> {
    let sql_type = SqlType::of(to);
    if *from.data_type() == DataType::Int64 && (sql_type.has_date() || sql_type.is_time()) {
        return from_epoch(array, 1000, to, &parser.zone, faults);
    }
    if is_uuid(from)
        && sql_type.is_binary()
        && let Some(cells) = as_bytes(array)
    {
        return Ok(Arc::new(pack_uuids(&cells)?));
    }
    convert(array, from, to, parser, faults)
}

/// Java's counts since 1970, of `unit` microseconds each, as the date or time that `field` is. Sqoop counts wall
/// times from the zone of its JVM.
pub fn from_epoch(
    counts: &ArrayRef,
    unit: i64,
    field: &Field,
    zone: &TimeZone,
    faults: &mut Faults,
) -> Result<ArrayRef> {
    from_counts(counts, field, faults, |count| match (count.saturating_mul(unit), field.data_type()) {
        (micros, DataType::Timestamp(_, Some(_))) => Ok(micros),
        (micros, DataType::Date32) => from_java(zone, micros).and_then(|wall| match wall % MICROS_PER_DAY {
            0 => Ok(wall),
            _ => Err("is not midnight in the job's time zone, as epoch milliseconds; name the zone that Sqoop ran in"),
        }),
        (micros, _) => from_java(zone, micros),
    })
}

fn from_counts(
    counts: &ArrayRef,
    field: &Field,
    faults: &mut Faults,
    to_micros: impl Fn(i64) -> Result<i64, Why>,
) -> Result<ArrayRef> {
    let in_range = |micros: i64| match field.data_type() {
        DataType::Utf8 if micros.unsigned_abs() < 839 * 3_600_000_000 => Ok(micros),
        DataType::Utf8 => Err("is longer than the 838 hours that a TIME holds"),
        _ => crate::calendar::Civil::from_micros(micros).map(|_| micros),
    };
    let micros = counts.as_primitive::<Int64Type>().iter().enumerate().map(|(row, count)| {
        let count = count?;
        to_micros(count).and_then(in_range).inspect_err(|why| faults.add(field, row, count.to_string(), why)).ok()
    });
    Ok(match field.data_type() {
        DataType::Date32 => {
            primitives::<Date32Type>(&DataType::Date32, micros.map(|micros| Some((micros? / MICROS_PER_DAY) as i32)))
        }
        DataType::Timestamp(..) => primitives::<TimestampMicrosecondType>(field.data_type(), micros),
        _ => {
            let micros = primitives::<Int64Type>(&DataType::Int64, micros);
            let (mut cells, mut slot) = (Cells::with_capacity(micros.len(), micros.len() * 9), [0; SLOT]);
            for micros in micros.as_primitive::<Int64Type>().values() {
                let length = write_clock(*micros, Fraction::AtLeast(0), &mut slot);
                cells.bytes.extend_from_slice(&slot[..length]);
                cells.end_cell();
            }
            Arc::new(arrow_array::StringArray::try_from_binary(cells.finish(micros.nulls().cloned())?)?)
        }
    })
}
