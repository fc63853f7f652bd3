//! ORC's timestamps: seconds since 2015 began in the writer's zone, and nanoseconds.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, PrimitiveArray};
use arrow_schema::{DataType, Field};
use ladle_core::{Error, Result};
use ladle_values::calendar::MICROS_PER_SECOND;

use crate::writer_zone::WriterZone;

/// 2015-01-01 in UTC, in seconds.
const EPOCH: i64 = 1_420_070_400;
/// The type in which `orc-rust` gives any timestamp whole, as nanoseconds since 1970.
pub const NANOSECONDS: DataType = DataType::Decimal128(38, 9);

/// Before 1970, readers take a second off a time that has milliseconds, as Java's division rounds towards zero. This
/// is that second, or 0.
fn lost_second(micros: i64) -> i64 {
    if micros < 0 && micros.rem_euclid(MICROS_PER_SECOND) >= 1000 { MICROS_PER_SECOND } else { 0 }
}

/// The two numbers that are stored for a time in UTC.
pub fn encode(micros: i64) -> (i64, i64) {
    let fraction = micros.rem_euclid(MICROS_PER_SECOND);
    // The low three bits count the zeros that are left out, less one.
    let nanos = if fraction == 0 { 0 } else { fraction << 3 | 2 };
    ((micros + lost_second(micros)).div_euclid(MICROS_PER_SECOND) - EPOCH, nanos)
}

/// The column's microseconds, from [`NANOSECONDS`] that were decoded as if the writer's zone were UTC.
pub fn decode(array: &ArrayRef, field: &Field, zone: Option<&WriterZone>, is_javas: bool) -> Result<ArrayRef> {
    let epoch_offset = zone.map_or(0, |zone| zone.offset_at(EPOCH * MICROS_PER_SECOND));
    let mut values = Vec::with_capacity(array.len());
    for (row, nanos) in array.as_primitive::<Decimal128Type>().iter().enumerate() {
        let nanos = nanos.unwrap_or(0);
        let instant = match whole_micros(nanos) {
            Some(micros) if zone.is_none() => micros,
            Some(micros) => {
                let stored = (micros + lost_second(micros)).saturating_sub(epoch_offset);
                stored.saturating_sub(lost_second(stored))
            }
            None if !is_javas && let Some(micros) = negative_fraction(nanos) => micros - epoch_offset,
            None => {
                let why = if nanos % 1000 == 0 { "out of range" } else { "finer than microseconds" };
                return Err(Error::data(format!("column {} holds a time that is {why}", field.name())).at_row(row));
            }
        };
        values.push(zone.map_or(instant, |zone| zone.wall_time(instant)));
    }
    let micros = PrimitiveArray::<TimestampMicrosecondType>::new(values.into(), array.nulls().cloned());
    Ok(Arc::new(micros.with_data_type(field.data_type().clone())))
}

fn whole_micros(nanos: i128) -> Option<i64> {
    match i64::try_from(nanos) {
        // Dividing 64 bits is far cheaper, and they hold nearly every time.
        Ok(nanos) => (nanos % 1000 == 0).then_some(nanos / 1000),
        Err(_) => i64::try_from(nanos / 1000).ok().filter(|_| nanos % 1000 == 0),
    }
}

/// Arrow writes a time before 1970 with negative nanoseconds, which `orc-rust` takes for 2 to the 64th more.
fn negative_fraction(nanos: i128) -> Option<i64> {
    let micros = whole_micros(nanos - (1 << 64)).filter(|micros| *micros < 0 && nanos > i64::MAX.into())?;
    Some(if micros < -MICROS_PER_SECOND { micros + MICROS_PER_SECOND } else { micros })
}

#[cfg(test)]
mod tests {
    use arrow_array::Decimal128Array;
    use ladle_values::WALL_TIME;

    use super::*;

    #[test]
    fn every_instant_gives_the_wall_time_of_its_writer() {
        let (mut random, field) = (fastrand::Rng::with_seed(3), Field::new("at", WALL_TIME, true));
        for name in ["Asia/Shanghai", "PST", "Europe/Berlin", "GMT-03:30"] {
            let zone = WriterZone::named(name, true).unwrap();
            for span in [100_000 * MICROS_PER_SECOND, 50_000_000_000 * MICROS_PER_SECOND].repeat(2000) {
                let instant = random.i64(-span..span);
                // The format cannot carry a fraction of the last second of 1969.
                let instant = if (-MICROS_PER_SECOND..0).contains(&instant) { 0 } else { instant };
                // Counted from the writer's own 2015, and then decoded as if from that of UTC.
                let stored = instant + lost_second(instant) + zone.offset_at(EPOCH * MICROS_PER_SECOND);
                let nanos = Decimal128Array::from_value(i128::from(stored - lost_second(stored)) * 1000, 1);
                let decoded = decode(&(Arc::new(nanos) as ArrayRef), &field, Some(&zone), true).unwrap();
                assert_eq!(decoded.as_primitive::<TimestampMicrosecondType>().value(0), zone.wall_time(instant));
            }
        }
    }
}
