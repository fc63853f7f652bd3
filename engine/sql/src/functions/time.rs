//! Functions of dates and times. An instant counts by its wall time in the job's zone.

use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::datatypes::{DataType, Date32Type, Int64Type, TimestampMicrosecondType};
use datafusion::common::ScalarValue;
use jiff::tz::TimeZone;
use ladle_core::{Error, Result, SqlType};
use ladle_values::calendar::{Civil, MICROS_PER_DAY, MICROS_PER_SECOND, first_instant, parse_time};
use ladle_values::spell::wall_time;
use ladle_values::{WALL_TIME, instant_type};

use super::coerce::Class;
use super::rows::{to_text, to_value, values};
use super::{Argument, Call, Function};

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

#[derive(Clone, Copy)]
enum Unit {
    Micros(i64),
    Months(i64),
}

impl Unit {
    fn named(call: &Call<'_>, index: usize) -> Result<Self> {
        let name = call.constants[index].and_then(|name| name.try_as_str().flatten()).unwrap_or_default();
        Self::parse(name).ok_or_else(|| Error::usage(format!("{name} is not one of the units MICROSECOND to YEAR")))
    }

    fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "MICROSECOND" => Self::Micros(1),
            "SECOND" => Self::Micros(MICROS_PER_SECOND),
            "MINUTE" => Self::Micros(60 * MICROS_PER_SECOND),
            "HOUR" => Self::Micros(3600 * MICROS_PER_SECOND),
            "DAY" => Self::Micros(MICROS_PER_DAY),
            "WEEK" => Self::Micros(7 * MICROS_PER_DAY),
            "MONTH" => Self::Months(1),
            "QUARTER" => Self::Months(3),
            "YEAR" => Self::Months(12),
            _ => return None,
        })
    }
}

/// A wall time and its parts.
#[derive(Clone, Copy)]
struct Moment {
    days: i64,
    civil: Civil,
}

impl Moment {
    fn at(micros: i64) -> Option<Self> {
        Some(Self { days: micros.div_euclid(MICROS_PER_DAY), civil: Civil::from_micros(micros).ok()? })
    }

    /// The day of the week, from 0 for Monday.
    fn weekday(self) -> i64 {
        (self.days + 3).rem_euclid(7)
    }

    fn day_of_year(self) -> i64 {
        self.days - Civil { month: 1, day: 1, ..self.civil }.days().map_or(0, i64::from) + 1
    }

    fn months(self) -> i64 {
        i64::from(self.civil.year) * 12 + i64::from(self.civil.month) - 1
    }

    /// The same time in another month, on the same day or else that month's last.
    fn in_month(self, months: i64, day: u8) -> Option<i64> {
        let civil =
            Civil { year: u16::try_from(months / 12).ok()?, month: u8::try_from(months % 12 + 1).ok()?, ..self.civil };
        (day.min(28)..=day).rev().find_map(|day| Civil { day, ..civil }.micros().ok())
    }

    /// The year and number of the week. One that starts on Monday belongs to its Thursday's year, and one that starts
    /// on Sunday to that Sunday's.
    fn week(self, starts_on_monday: bool) -> Option<(u16, i64)> {
        let deciding =
            if starts_on_monday { self.days - self.weekday() + 3 } else { self.days - (self.weekday() + 1) % 7 };
        let deciding = Self::at(deciding * MICROS_PER_DAY)?;
        Some((deciding.civil.year, (deciding.day_of_year() - 1) / 7 + 1))
    }

    /// The week's number within this date's own year, from 0.
    fn week_in_year(self, starts_on_monday: bool) -> Option<i64> {
        let (year, week) = self.week(starts_on_monday)?;
        Some(if year == self.civil.year {
            week
        } else if year < self.civil.year {
            0
        } else {
            53
        })
    }

    fn format(self, pattern: &str, out: &mut String) -> Option<()> {
        let Civil { year, month, day, micros_of_day } = self.civil;
        let seconds = micros_of_day / MICROS_PER_SECOND;
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        let (short_hour, half) = ((hour + 11) % 12 + 1, if hour < 12 { "AM" } else { "PM" });
        let (month_name, weekday) = (MONTHS[usize::from(month) - 1], WEEKDAYS[self.weekday() as usize]);
        let mut characters = pattern.chars();
        while let Some(character) = characters.next() {
            let Some(specifier) = (character == '%').then(|| characters.next()).flatten() else {
                out.push(character);
                continue;
            };
            let written = match specifier {
                'a' => write!(out, "{}", &weekday[..3]),
                'b' => write!(out, "{}", &month_name[..3]),
                'c' => write!(out, "{month}"),
                'D' => write!(
                    out,
                    "{day}{}",
                    ["th", "st", "nd", "rd"].get(usize::from(day % 10)).filter(|_| day / 10 != 1).unwrap_or(&"th")
                ),
                'd' => write!(out, "{day:02}"),
                'e' => write!(out, "{day}"),
                'f' => write!(out, "{:06}", micros_of_day % MICROS_PER_SECOND),
                'H' => write!(out, "{hour:02}"),
                'h' | 'I' => write!(out, "{short_hour:02}"),
                'i' => write!(out, "{minute:02}"),
                'j' => write!(out, "{:03}", self.day_of_year()),
                'k' => write!(out, "{hour}"),
                'l' => write!(out, "{short_hour}"),
                'M' => write!(out, "{month_name}"),
                'm' => write!(out, "{month:02}"),
                'p' => write!(out, "{half}"),
                'r' => write!(out, "{short_hour:02}:{minute:02}:{second:02} {half}"),
                'S' | 's' => write!(out, "{second:02}"),
                'T' => write!(out, "{hour:02}:{minute:02}:{second:02}"),
                'U' | 'u' => write!(out, "{:02}", self.week_in_year(specifier == 'u')?),
                'V' | 'v' => write!(out, "{:02}", self.week(specifier == 'v')?.1),
                'X' | 'x' => write!(out, "{:04}", self.week(specifier == 'x')?.0),
                'W' => write!(out, "{weekday}"),
                'w' => write!(out, "{}", (self.weekday() + 1) % 7),
                'Y' => write!(out, "{year:04}"),
                'y' => write!(out, "{:02}", year % 100),
                other => write!(out, "{other}"),
            };
            written.ok()?;
        }
        Some(()).filter(|()| !pattern.is_empty())
    }
}

pub fn functions(zone: &TimeZone) -> Vec<Function> {
    let now = wall_time(zone, jiff::Timestamp::now().as_second() * MICROS_PER_SECOND);
    let part = |names: &str, of: fn(Moment) -> Option<i64>| {
        to_value::<Int64Type>(names, "d", move |row| of(Moment::at(row.integer(0))?))
    };
    let clock = |name: &str, unit: i64, limit: i64| {
        Function::new(
            name,
            1..=1,
            |_| Ok(DataType::Int64),
            move |arguments, _| {
                Ok(Arc::new(clock_times(&arguments[0])?.unary::<_, Int64Type>(|micros| micros.abs() / unit % limit)))
            },
        )
    };
    vec![
        to_value::<TimestampMicrosecondType>("statement_time", "", move |_| Some(now)),
        Function::new("date", 1..=1, |_| Ok(DataType::Date32), |arguments, to| arguments[0].converted(to)),
        to_value::<TimestampMicrosecondType>("to_datetime", "di", |row| {
            let unit = 10i64.pow(6 - row.integer(1).clamp(0, 6) as u32);
            Some((row.integer(0) + unit / 2).div_euclid(unit) * unit)
        }),
        Function::new(
            "to_instant",
            1..=1,
            |_| Ok(instant_type()),
            |arguments, to| {
                let instants = arguments[0]
                    .times()?
                    .unary_opt::<_, TimestampMicrosecondType>(|wall| first_instant(arguments[0].zone, wall).ok());
                Ok(Arc::new(instants.with_data_type(to.clone())))
            },
        ),
        Function::new(
            "to_clock_micros",
            1..=1,
            |_| Ok(DataType::Int64),
            |arguments, _| Ok(Arc::new(clock_times(&arguments[0])?)),
        ),
        part("year", |moment| Some(moment.civil.year.into())),
        part("quarter", |moment| Some((i64::from(moment.civil.month) + 2) / 3)),
        part("month", |moment| Some(moment.civil.month.into())),
        part("day dayofmonth", |moment| Some(moment.civil.day.into())),
        part("dayofyear", |moment| Some(moment.day_of_year())),
        part("dayofweek", |moment| Some((moment.weekday() + 1) % 7 + 1)),
        part("weekday", |moment| Some(moment.weekday())),
        part("week", |moment| moment.week_in_year(false)),
        part("weekofyear", |moment| Some(moment.week(true)?.1)),
        clock("hour", 3600 * MICROS_PER_SECOND, i64::MAX),
        clock("minute", 60 * MICROS_PER_SECOND, 60),
        clock("second", MICROS_PER_SECOND, 60),
        clock("microsecond", 1, MICROS_PER_SECOND),
        to_text("date_format", "dt", |row, out| Moment::at(row.integer(0))?.format(row.text(1), out)),
        to_text("monthname", "d", |row, out| Moment::at(row.integer(0))?.format("%M", out)),
        to_text("dayname", "d", |row, out| Moment::at(row.integer(0))?.format("%W", out)),
        to_value::<Int64Type>("datediff", "dd", |row| {
            Some(Moment::at(row.integer(0))?.days - Moment::at(row.integer(1))?.days)
        }),
        to_value::<Date32Type>("last_day", "d", |row| {
            let moment = Moment::at(row.integer(0))?;
            Some(moment.in_month(moment.months(), 31)?.div_euclid(MICROS_PER_DAY) as i32)
        }),
        Function::new(
            "timestampdiff",
            3..=3,
            |call| Unit::named(call, 0).map(|_| DataType::Int64),
            |arguments, _| {
                values::<Int64Type>("tdd", arguments, |row| {
                    difference(Unit::parse(row.text(0))?, row.integer(1), row.integer(2))
                })
            },
        ),
        Function::new("add_interval", 3..=3, shifted_type, |arguments, to| {
            let shifted = values::<TimestampMicrosecondType>("dit", arguments, |row| {
                shift(row.integer(0), row.integer(1), Unit::parse(row.text(2))?)
            })?;
            Argument { array: shifted, ..arguments[0] }.converted(to)
        }),
        Function::new("unix_timestamp", 1..=1, unix_type, |arguments, to| {
            let instants = match arguments[0].class() {
                Class::Instant => arguments[0].array.as_primitive::<TimestampMicrosecondType>().clone(),
                _ => arguments[0].times()?.unary_opt(|wall| first_instant(arguments[0].zone, wall).ok()),
            };
            let seconds =
                instants.unary::<_, datafusion::arrow::datatypes::Decimal128Type>(|micros| micros.max(0).into());
            Argument { array: Arc::new(seconds.with_data_type(DataType::Decimal128(20, 6))), ..arguments[0] }
                .converted(to)
        }),
        Function::new(
            "from_unixtime",
            1..=2,
            |call| Ok(if call.fields.len() == 1 { WALL_TIME } else { DataType::Utf8 }),
            |arguments, _| {
                let micros = arguments[0].scaled(6)?;
                let walls = micros.unary_opt::<_, TimestampMicrosecondType>(|micros| {
                    Some(wall_time(arguments[0].zone, i64::try_from(micros).ok().filter(|micros| *micros >= 0)?))
                });
                let Some(patterns) = arguments.get(1).map(Argument::text).transpose()? else {
                    return Ok(Arc::new(walls));
                };
                let format = |(wall, pattern): (Option<i64>, Option<&str>)| {
                    let mut text = String::new();
                    Moment::at(wall?)?.format(pattern?, &mut text).map(|()| text)
                };
                Ok(Arc::new(walls.iter().zip(&patterns).map(format).collect::<datafusion::arrow::array::StringArray>()))
            },
        ),
    ]
}

/// The microseconds of a TIME, or since a moment's midnight.
fn clock_times(argument: &Argument<'_>) -> Result<datafusion::arrow::array::Int64Array> {
    let of_day = |wall: i64| wall.rem_euclid(MICROS_PER_DAY);
    if argument.class() != Class::Text && !SqlType::of(argument.field).is_time() {
        return Ok(argument.times()?.unary(of_day));
    }
    let read = |text: &str| {
        parse_time(text.trim().as_bytes()).ok().or_else(|| super::coerce::parse_time(text, argument.zone).map(of_day))
    };
    Ok(argument.text()?.iter().map(|text| read(text?)).collect())
}

fn unix_type(call: &Call<'_>) -> Result<DataType> {
    Ok(match ladle_core::second_decimals(&call.fields[0]) {
        None | Some(0) => DataType::Int64,
        Some(decimals) => DataType::Decimal128(12 + decimals as u8, decimals as i8),
    })
}

/// The type of a date or time plus an interval. A date stays a date if the interval is of whole days.
fn shifted_type(call: &Call<'_>) -> Result<DataType> {
    let is_date = *call.data_type(0) == DataType::Date32
        || matches!(call.constants[0], Some(ScalarValue::Utf8(Some(text))) if text.len() <= 10);
    let keeps_days = !matches!(Unit::named(call, 2)?, Unit::Micros(..MICROS_PER_DAY));
    Ok(if is_date && keeps_days { DataType::Date32 } else { WALL_TIME })
}

fn shift(wall: i64, count: i64, unit: Unit) -> Option<i64> {
    let moment = Moment::at(wall)?;
    match unit {
        Unit::Micros(each) => {
            wall.checked_add(count.checked_mul(each)?).filter(|shifted| Moment::at(*shifted).is_some())
        }
        Unit::Months(each) => moment.in_month(moment.months().checked_add(count.checked_mul(each)?)?, moment.civil.day),
    }
}

fn difference(unit: Unit, from: i64, to: i64) -> Option<i64> {
    let (early, late) = (Moment::at(from.min(to))?, Moment::at(from.max(to))?);
    let within_month = |moment: Moment| (moment.civil.day, moment.civil.micros_of_day);
    Some(match unit {
        Unit::Micros(each) => (to - from) / each,
        Unit::Months(each) => {
            (late.months() - early.months() - i64::from(within_month(late) < within_month(early))) / each
                * (to - from).signum()
        }
    })
}
