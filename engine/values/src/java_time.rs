//! Java's epoch milliseconds, in which Sqoop's binary formats keep dates and times. They count from a wall time
//! in some zone, on a calendar that is Julian before October 1582.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef};
use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use ladle_core::{Error, Remedy, Result, quoted};

use super::build::{Why, as_bytes, primitives};
use super::calendar::{Civil, MICROS_PER_DAY, first_instant, parse_time};
use super::spell::{Speller, Spelling, wall_time};

/// 1582-10-15, in days since 1970.
pub const FIRST_GREGORIAN_DAY: i64 = -141_427;
/// Days from the Julian 0000-03-01 to 1970-01-01.
const JULIAN_SHIFT: i64 = 719_470;

/// The microseconds since 1970 that Java gives a wall time.
pub fn to_java(zone: &TimeZone, mut wall: i64) -> Result<i64, Why> {
    if wall < FIRST_GREGORIAN_DAY * MICROS_PER_DAY {
        let civil = Civil::from_micros(wall)?;
        let (year, day_of_year) = civil.march_year();
        wall = (i64::from(year * 365 + year / 4 + day_of_year) - JULIAN_SHIFT) * MICROS_PER_DAY + civil.micros_of_day;
        if wall >= FIRST_GREGORIAN_DAY * MICROS_PER_DAY {
            return Err("is one of the ten days that Java's calendar skips in 1582");
        }
    }
    if *zone == TimeZone::UTC { Ok(wall) } else { first_instant(zone, wall) }
}

/// Undoes [`to_java`].
pub fn from_java(zone: &TimeZone, micros: i64) -> Result<i64, Why> {
    let wall = wall_time(zone, micros);
    if wall >= FIRST_GREGORIAN_DAY * MICROS_PER_DAY {
        return Ok(wall);
    }
    let days = u32::try_from(wall.div_euclid(MICROS_PER_DAY) + JULIAN_SHIFT).map_err(|_| "is before the year 1")?;
    let civil = Civil::from_march_year((4 * days + 3) / 1461, (4 * days + 3) % 1461 / 4);
    Civil { micros_of_day: wall.rem_euclid(MICROS_PER_DAY), ..civil }.micros()
}

/// Java's microseconds since 1970 for a date or time column. Each must be a multiple of `unit`, and a TIME must be
/// within `times`.
pub fn java_micros(array: &ArrayRef, field: &Field, zone: &TimeZone, unit: i64, times: Range<i64>) -> Result<ArrayRef> {
    let text = as_bytes(array);
    let read = |row: usize| match (array.data_type(), &text) {
        (DataType::Date32, _) => {
            to_java(zone, i64::from(array.as_primitive::<Date32Type>().value(row)) * MICROS_PER_DAY)
        }
        (DataType::Timestamp(_, None), _) => to_java(zone, array.as_primitive::<TimestampMicrosecondType>().value(row)),
        (_, None) => Ok(array.as_primitive::<TimestampMicrosecondType>().value(row)),
        (_, Some(text)) => match parse_time(text.value(row))? {
            micros if times.contains(&micros) => to_java(zone, micros),
            _ => Err("is not a time of day, as Sqoop's layout needs"),
        },
    };
    let mut fault: Option<(usize, Why)> = None;
    let values = (0..array.len()).map(|row| {
        let micros = array.is_valid(row).then(|| read(row))?;
        let exact = micros.and_then(|micros| match micros % unit {
            0 => Ok(micros),
            _ => Err("is finer than the milliseconds that this layout keeps"),
        });
        exact.inspect_err(|why| fault = fault.or(Some((row, why)))).ok()
    });
    let micros = primitives::<Int64Type>(&DataType::Int64, values);
    let Some((row, why)) = fault else { return Ok(micros) };
    let text = Speller { spelling: Spelling::MySql, zone: zone.clone() }.spell(&array.slice(row, 1), field)?;
    let error = Error::data(format!("column {} holds {}, which {why}", field.name(), quoted(text.value(0))));
    Err(error.at_row(row).with_remedy(Remedy::MapToText(field.name().clone())).with_remedy(Remedy::UseRealTypes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn milliseconds_are_those_of_java_sql_date() {
        for (date, zone, millis) in [
            ("0001-01-01", "UTC", -62_135_769_600_000),
            ("1582-10-04", "UTC", -12_219_379_200_000),
            ("1582-10-15", "UTC", -12_219_292_800_000),
            ("2024-01-01", "+08:00", 1_704_038_400_000),
        ] {
            let (wall, zone) =
                (Civil::parse(date.as_bytes()).unwrap().0.micros().unwrap(), crate::time_zone(zone).unwrap());
            assert_eq!(to_java(&zone, wall), Ok(millis * 1000));
            assert_eq!(from_java(&zone, millis * 1000), Ok(wall));
        }
    }
}
