//! Single values and whole columns: reading them from text, spelling them as text, and changing their type exactly.

pub mod build;
pub mod calendar;
pub mod convert;
pub mod digest;
pub mod digits;
pub mod fit;
pub mod foreign_types;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod java_bytes;
pub mod java_time;
pub mod lines;
pub mod number;
pub mod order;
pub mod parse;
pub mod spell;

use arrow_schema::{DataType, TimeUnit};
pub use calendar::ZeroDates;
pub use convert::JavaType;
pub use spell::Spelling;

/// The Arrow type of DATETIME.
pub const WALL_TIME: DataType = DataType::Timestamp(TimeUnit::Microsecond, None);

/// The Arrow type of TIMESTAMP.
pub fn instant_type() -> DataType {
    DataType::Timestamp(TimeUnit::Microsecond, Some("+00:00".into()))
}

/// A time zone by its IANA name or its offset, in the spellings of MySQL and Java (`+02:00`, `GMT+8`).
pub fn time_zone(name: &str) -> ladle_core::Result<jiff::tz::TimeZone> {
    let offset = name.strip_prefix("GMT").or(name.strip_prefix("UTC")).unwrap_or(name);
    let zone = match calendar::parse_offset(offset.as_bytes()) {
        Some(seconds) => jiff::tz::Offset::from_seconds(seconds).map(jiff::tz::TimeZone::fixed),
        None => jiff::tz::TimeZone::get(name),
    };
    zone.map_err(|_| {
        ladle_core::Error::usage(format!("unknown time zone {name:?}; write it like Europe/Paris, UTC or +02:00"))
    })
}
