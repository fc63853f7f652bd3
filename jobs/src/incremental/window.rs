//! Works out how far back the next run must read to catch rows that commit late.

use std::time::Duration;

use arrow_schema::DataType;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use ladle_values::calendar::{DAY_RANGE, MICROS_PER_DAY, MICROS_PER_SECOND};
use ladle_values::spell::wall_time;

/// A wall time does not say which zone it is from, and that need not be the server's. So this lists one zone for each
/// wall time at which clocks change somewhere, and the window allows for all of them.
const CHANGING_ZONES: [&str; 20] = [
    "Africa/Cairo",
    "Africa/Casablanca",
    "America/Havana",
    "America/New_York",
    "America/Nuuk",
    "America/Santiago",
    "Antarctica/Troll",
    "Asia/Beirut",
    "Asia/Gaza",
    "Asia/Jerusalem",
    "Atlantic/Azores",
    "Australia/Lord_Howe",
    "Australia/Sydney",
    "Europe/Berlin",
    "Europe/Chisinau",
    "Europe/Helsinki",
    "Europe/London",
    "Pacific/Auckland",
    "Pacific/Chatham",
    "Pacific/Easter",
];
/// No zone moves its clocks by more than this at once.
const GREATEST_CHANGE: i64 = 2 * 3600 * MICROS_PER_SECOND;

pub struct Window {
    pub length: Duration,
    data_type: DataType,
    zones: Vec<TimeZone>,
}

impl Window {
    /// `data_type` is the one that the check column is ranked in, and `zone` is the source's.
    pub fn new(length: Duration, data_type: &DataType, zone: &TimeZone) -> Self {
        let others = CHANGING_ZONES.iter().filter(|_| matches!(data_type, DataType::Timestamp(_, None)));
        let zones = others.filter_map(|name| TimeZone::get(name).ok()).chain([zone.clone()]).collect();
        Self { length, data_type: data_type.clone(), zones }
    }

    /// The earliest stamp that a row can have if it was written at most one window before `stamp`.
    pub fn before_stamp(&self, stamp: i128) -> i128 {
        let (day, length) = (i128::from(MICROS_PER_DAY), self.length.as_micros() as i128);
        let plain = (stamp - length).max(i128::from(*DAY_RANGE.start()) * day);
        let earlier = |zone: &TimeZone| match self.data_type {
            DataType::Timestamp(_, None) => least_wall_time(zone, stamp, length),
            DataType::Timestamp(..) => least_instant(zone, plain),
            _ => Some((plain.div_euclid(day) * day) as i64),
        };
        self.zones.iter().filter_map(earlier).map(i128::from).fold(plain, i128::min)
    }

    /// If `greatest` looks like a recent Unix time in seconds, milliseconds or microseconds, returns the window's start
    /// in the same unit. Such a column holds times, although its type is an integer.
    pub fn before_epoch(&self, greatest: i128, now: Timestamp) -> Option<i128> {
        const NEAR_SECONDS: i128 = 30 * 24 * 3600;
        let (now, length) = (i128::from(now.as_second()), self.length.as_micros() as i128);
        let start = |unit: i128| {
            let near = (now - NEAR_SECONDS) * unit..(now + NEAR_SECONDS) * unit;
            near.contains(&greatest).then(|| (greatest + (-length * unit).div_euclid(1_000_000)).max(near.start))
        };
        [1, 1000, 1_000_000].into_iter().filter(|_| self.data_type.is_integer()).find_map(start)
    }
}

fn instant(micros: i128) -> Option<Timestamp> {
    Timestamp::from_microsecond(micros.try_into().ok()?).ok()
}

/// The earliest wall time in `zone` from the window's start on. Clocks may go back, so it need not be that of the
/// start.
fn least_wall_time(zone: &TimeZone, wall: i128, length: i128) -> Option<i64> {
    let end = zone.to_ambiguous_timestamp(TimeZone::UTC.to_datetime(instant(wall)?)).earlier().ok()?;
    let start = instant(i128::from(end.as_microsecond()) - length)?;
    let changes = zone.following(start).take(2).map(|change| change.timestamp());
    changes.chain([start]).map(|at| wall_time(zone, at.as_microsecond())).min()
}

/// Widens the window near a clock change. MySQL converts some results to wall time and back, which moves an instant in
/// a repeated hour to the first occurrence of that hour.
fn least_instant(zone: &TimeZone, start: i128) -> Option<i64> {
    let change = zone.following(instant(start - i128::from(GREATEST_CHANGE))?).next()?;
    Some(change.timestamp().as_microsecond() - GREATEST_CHANGE)
}

/// Tracks the greatest `count` check values, to find the rank at which the newest rows start.
#[derive(Default)]
pub struct Newest {
    values: Vec<i128>,
    /// The greatest value that has been dropped for not being among the newest.
    floor: Option<i128>,
}

impl Newest {
    pub fn add(&mut self, values: impl Iterator<Item = i128>, count: usize) {
        let floor = self.floor;
        self.values.extend(values.filter(|value| Some(*value) > floor));
        if self.values.len() > 2 * count {
            self.trim(count);
        }
    }

    pub fn trim(&mut self, count: usize) {
        if let Some(last_of_older) = self.values.len().checked_sub(count + 1) {
            self.floor = self.floor.max(Some(*self.values.select_nth_unstable(last_of_older).1));
            self.values.drain(..=last_of_older);
        }
    }

    pub fn start(&self) -> i128 {
        self.floor.map_or(i128::MIN, |floor| floor + 1)
    }
}
