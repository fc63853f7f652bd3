//! Dates and times as MySQL knows them, zero dates included, and their text.

use std::sync::LazyLock;

use arrow_schema::Field;
use jiff::Timestamp;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use ladle_core::{Job, Tally};

use super::build::Why;
use super::digits;
use super::number::{OUT_OF_RANGE, SLOT, Slot, WOULD_ROUND};

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// 0001-01-01 to 9999-12-31, in days since 1970.
pub const DAY_RANGE: std::ops::RangeInclusive<i32> = -719_162..=2_932_896;
/// Days from 0000-03-01, where the leap-day arithmetic starts, to 1970-01-01.
const EPOCH_SHIFT: i32 = 719_468;

/// The day on which each of the years 1 to 10000 starts. It is looked up, since dates are among the commonest cells.
static YEAR_STARTS: [i32; 10_000] = {
    let (mut starts, mut past) = ([0; 10_000], 0);
    while past < 10_000 {
        starts[past as usize] = *DAY_RANGE.start() + past * 365 + past / 4 - past / 100 + past / 400;
        past += 1;
    }
    starts
};
const MONTH_STARTS: [[i32; 13]; 2] = [
    [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365],
    [0, 31, 60, 91, 121, 152, 182, 213, 244, 274, 305, 335, 366],
];
/// The text of every date from 1970 to 2059.
static COMMON_DATES: LazyLock<Vec<[u8; 10]>> =
    LazyLock::new(|| (0..32_872).map(|days| Civil::from_days(days).date_text()).collect());

const NOT_A_DATE: Why = "is not a calendar date";
const NOT_ISO: Why = "is not written as yyyy-mm-dd or yyyy-mm-dd hh:mm:ss";
const NOT_A_TIME: Why = "is not a time written as hh:mm:ss";

/// What an all-zero date becomes: JDBC's `zeroDateTimeBehavior`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum ZeroDates {
    #[default]
    Null,
    Refuse,
    /// 0001-01-01.
    Round,
}

impl ZeroDates {
    /// The stand-in for a zero date, as microseconds since 1970.
    pub fn stand_in(self) -> Result<Option<i64>, Why> {
        match self {
            Self::Null => Ok(None),
            Self::Refuse => Err(NOT_A_DATE),
            Self::Round => Ok(Some(i64::from(*DAY_RANGE.start()) * MICROS_PER_DAY)),
        }
    }

    pub fn tally(self, job: &Job, field: &Field, count: u64) {
        job.tally(
            if self == Self::Round { Tally::ZeroDateRounded } else { Tally::ZeroDateAsNull },
            field.name(),
            count,
        );
    }
}

/// How many decimals a second is written with.
#[derive(Debug, Clone, Copy)]
pub enum Fraction {
    Exactly(usize),
    /// As many as needed, but no fewer than this.
    AtLeast(usize),
}

/// A date and a time of day that have not been checked.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Civil {
    pub year: u16,
    pub month: u8,
    pub day: u8,
    pub micros_of_day: i64,
}

impl Civil {
    /// The day must be within [`DAY_RANGE`].
    #[inline(always)]
    pub fn from_days(days: i32) -> Self {
        let quarter_days = 4 * (days + EPOCH_SHIFT) as u32 + 3;
        let (century, in_century) = (quarter_days / 146_097, (quarter_days % 146_097) | 3);
        Self::from_march_year(100 * century + in_century / 1461, in_century % 1461 / 4)
    }

    /// Makes the date from a year that starts on 1 March, and a day within that year.
    #[inline(always)]
    pub fn from_march_year(year: u32, day_of_year: u32) -> Self {
        let months = (5 * day_of_year + 2) / 153;
        let day = day_of_year - (153 * months + 2) / 5 + 1;
        let (year, month) = if months < 10 { (year, months + 3) } else { (year + 1, months - 9) };
        Self { year: year as u16, month: month as u8, day: day as u8, micros_of_day: 0 }
    }

    #[inline(always)]
    pub fn march_year(self) -> (u32, u32) {
        let (year, month) = (u32::from(self.year), u32::from(self.month));
        let (year, months) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
        (year, (153 * months + 2) / 5 + u32::from(self.day) - 1)
    }

    #[inline(always)]
    pub fn from_micros(micros: i64) -> Result<Self, Why> {
        let days = micros.div_euclid(MICROS_PER_DAY) as i32;
        if !DAY_RANGE.contains(&days) {
            return Err("is outside the years 1 to 9999");
        }
        Ok(Self { micros_of_day: micros.rem_euclid(MICROS_PER_DAY), ..Self::from_days(days) })
    }

    pub fn is_zero(self) -> bool {
        self == Self::default()
    }

    /// Days since 1970.
    #[inline(always)]
    pub fn days(self) -> Result<i32, Why> {
        let Some(&[start, next]) =
            YEAR_STARTS.get(usize::from(self.year).wrapping_sub(1)..).and_then(<[i32]>::first_chunk)
        else {
            return Err(NOT_A_DATE);
        };
        let months = &MONTH_STARTS[usize::from(next - start == 366)];
        match months.get(usize::from(self.month).wrapping_sub(1)..).and_then(<[i32]>::first_chunk) {
            Some(&[first, end]) if u32::from(self.day).wrapping_sub(1) < (end - first) as u32 => {
                Ok(start + first + i32::from(self.day) - 1)
            }
            _ => Err(NOT_A_DATE),
        }
    }

    /// Microseconds since 1970 on the same wall clock.
    #[inline(always)]
    pub fn micros(self) -> Result<i64, Why> {
        Ok(i64::from(self.days()?) * MICROS_PER_DAY + self.micros_of_day)
    }

    /// Reads a date with the year first, then maybe a time, then maybe an offset from UTC in seconds.
    #[inline(always)]
    pub fn parse(text: &[u8]) -> Result<(Self, Option<i32>), Why> {
        if let Some((head @ [.., b'-', _, _, b'-'], &[d1, d2])) = text.split_first_chunk::<8>()
            && let (head, day) = (u64::from_le_bytes(*head), u64::from(u16::from_le_bytes([d1, d2])))
            && let Some(number) = digits::read_eight(head & 0xffff_ffff | (head >> 8) & 0xffff << 32 | day << 48)
        {
            let (year, month, day) = ((number / 10_000) as u16, (number / 100 % 100) as u8, (number % 100) as u8);
            return Ok((Self { year, month, day, micros_of_day: 0 }, None));
        }
        Self::parse_any(text)
    }

    fn parse_any(text: &[u8]) -> Result<(Self, Option<i32>), Why> {
        let mut text = Scanner(text);
        let year = text.number(4, 4).ok_or(NOT_ISO)?;
        let separator = text.one_of(b"-/.").ok_or(NOT_ISO)?;
        let month = text.number(1, 2).ok_or(NOT_ISO)?;
        let day = text.one_of(&[separator]).and_then(|_| text.number(1, 2)).ok_or(NOT_ISO)?;
        let mut civil = Self { year: year as u16, month: month as u8, day: day as u8, micros_of_day: 0 };
        if text.0.is_empty() {
            return Ok((civil, None));
        }
        text.one_of(b" T").ok_or(NOT_ISO)?;
        civil.micros_of_day = text.clock(23).map_err(|why| if why == NOT_A_TIME { NOT_ISO } else { why })?;
        match text.0.trim_ascii_start() {
            [] => Ok((civil, None)),
            b"Z" | b"UTC" => Ok((civil, Some(0))),
            offset => Ok((civil, Some(parse_offset(offset).ok_or(NOT_ISO)?))),
        }
    }

    #[inline(always)]
    fn date_text(self) -> [u8; 10] {
        let number = u64::from(self.year) * 10_000 + u64::from(self.month) * 100 + u64::from(self.day);
        let [y1, y2, y3, y4, m1, m2, d1, d2] = digits::eight(number);
        [y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2]
    }

    #[inline(always)]
    pub fn write(self, fraction: Fraction, out: &mut Slot) -> usize {
        out[..10].copy_from_slice(&self.date_text());
        out[10] = b' ';
        11 + write_clock(self.micros_of_day, fraction, &mut out[11..])
    }

    /// The date and time as text, for messages.
    pub fn text(self) -> Vec<u8> {
        let mut out = [0; SLOT];
        let length = self.write(Fraction::AtLeast(0), &mut out);
        out[..if self.micros_of_day == 0 { 10 } else { length }].to_vec()
    }
}

/// Writes days since 1970 as `yyyy-mm-dd`.
#[derive(Clone, Copy)]
pub struct DateWriter(&'static [[u8; 10]]);

impl Default for DateWriter {
    fn default() -> Self {
        Self(&COMMON_DATES)
    }
}

impl DateWriter {
    #[inline(always)]
    pub fn write(self, days: i64, out: &mut Slot) -> Result<usize, Why> {
        match self.0.get(days as usize) {
            Some(text) => out[..10].copy_from_slice(text),
            None => out[..10].copy_from_slice(&Civil::from_micros(days.saturating_mul(MICROS_PER_DAY))?.date_text()),
        }
        Ok(10)
    }

    /// Writes microseconds since 1970 as a date and a time of day.
    #[inline(always)]
    pub fn write_with_time(self, micros: i64, fraction: Fraction, out: &mut Slot) -> Result<usize, Why> {
        self.write(micros.div_euclid(MICROS_PER_DAY), out)?;
        out[10] = b' ';
        Ok(11 + write_clock(micros.rem_euclid(MICROS_PER_DAY), fraction, &mut out[11..]))
    }
}

/// Writes a duration as `[-]hh:mm:ss[.f]`; the hours may pass 24, as in MySQL's TIME.
#[inline(always)]
pub fn write_clock(micros: i64, fraction: Fraction, out: &mut [u8]) -> usize {
    let (seconds, part) = (micros.unsigned_abs() / 1_000_000, micros.unsigned_abs() % 1_000_000);
    let sign = usize::from(micros < 0);
    out[0] = b'-';
    let mut length = sign + digits::write_short(seconds / 3600 % 10_000, 2, &mut out[sign..]);
    let [.., m1, m2, s1, s2] = digits::eight(seconds / 60 % 60 * 100 + seconds % 60);
    out[length..length + 7].copy_from_slice(&[b':', m1, m2, b':', s1, s2, b'.']);
    length += 6;
    let decimals = digits::eight(part * 100);
    out[length + 1..length + 9].copy_from_slice(&decimals);
    let count = match fraction {
        Fraction::Exactly(count) => count,
        Fraction::AtLeast(count) => {
            let zeros = (u64::from_le_bytes(decimals) ^ u64::from_le_bytes([b'0'; 8])).leading_zeros() as usize / 8;
            count.max(8 - zeros)
        }
    };
    if count == 0 { length } else { length + 1 + count }
}

/// Whether the text is a date whose year, month or day is zero, which only MySQL can hold.
pub fn has_zero_part(text: &[u8]) -> bool {
    Civil::parse(text).is_ok_and(|(civil, _)| civil.year == 0 || civil.month == 0 || civil.day == 0)
}

/// Reads MySQL's TIME, as microseconds.
pub fn parse_time(text: &[u8]) -> Result<i64, Why> {
    let mut text = Scanner(text);
    let negative = text.one_of(b"-").is_some();
    let micros = text.clock(838)?;
    if !text.0.is_empty() {
        return Err(NOT_A_TIME);
    }
    Ok(if negative { -micros } else { micros })
}

/// Reads `+hh`, `+hhmm`, `+hh:mm` or `+hh:mm:ss`, as seconds.
pub fn parse_offset(text: &[u8]) -> Option<i32> {
    let mut text = Scanner(text);
    let sign = if text.one_of(b"+-")? == b'-' { -1 } else { 1 };
    let mut seconds = text.number(1, 2).filter(|hours| *hours < 24)? * 3600;
    for unit in [60, 1] {
        if !text.0.is_empty() {
            text.one_of(b":");
            seconds += text.number(2, 2).filter(|count| *count < 60)? * unit;
        }
    }
    text.0.is_empty().then_some(sign * seconds as i32)
}

pub fn write_offset(seconds: i32, out: &mut [u8]) -> usize {
    out[0] = if seconds < 0 { b'-' } else { b'+' };
    let length = write_clock(i64::from(seconds.abs()) * MICROS_PER_SECOND, Fraction::Exactly(0), &mut out[1..]);
    1 + if seconds % 60 == 0 { 5 } else { length }
}

/// The zone's offset at an instant, in seconds.
pub fn offset_at(zone: &TimeZone, micros: i64) -> i32 {
    let seconds = micros.div_euclid(MICROS_PER_SECOND).clamp(Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
    zone.to_offset(Timestamp::from_second(seconds).unwrap_or(Timestamp::MAX)).seconds()
}

/// Whether the zone's clocks show the instant's wall time twice.
pub fn is_repeated(zone: &TimeZone, micros: i64) -> bool {
    let wall = Timestamp::from_microsecond(micros).map(|instant| zone.to_datetime(instant));
    wall.is_ok_and(|wall| zone.to_ambiguous_timestamp(wall).is_ambiguous())
}

/// The instant at which the zone's clocks first show a wall time.
pub fn first_instant(zone: &TimeZone, wall_micros: i64) -> Result<i64, Why> {
    let seconds = wall_micros.div_euclid(MICROS_PER_SECOND).min(Timestamp::MAX.as_second());
    let wall = Offset::UTC.to_datetime(Timestamp::from_second(seconds).map_err(|_| OUT_OF_RANGE)?);
    match zone.to_ambiguous_timestamp(wall).offset() {
        AmbiguousOffset::Unambiguous { offset } | AmbiguousOffset::Fold { before: offset, .. } => {
            Ok(wall_micros - i64::from(offset.seconds()) * MICROS_PER_SECOND)
        }
        AmbiguousOffset::Gap { .. } => Err("does not exist in the time zone, whose clocks skip it"),
    }
}

struct Scanner<'a>(&'a [u8]);

impl Scanner<'_> {
    #[inline]
    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        let (first, rest) = self.0.split_first().filter(|(first, _)| bytes.iter().any(|byte| byte == *first))?;
        self.0 = rest;
        Some(*first)
    }

    #[inline]
    fn number(&mut self, fewest: usize, most: usize) -> Option<i64> {
        let count = self.0.iter().take(most).take_while(|byte| byte.is_ascii_digit()).count();
        let digits = self.0.split_off(..count).filter(|_| count >= fewest)?;
        Some(digits.iter().fold(0, |value, digit| value * 10 + i64::from(digit - b'0')))
    }

    fn clock(&mut self, most_hours: i64) -> Result<i64, Why> {
        let hours = self.number(1, 3).ok_or(NOT_A_TIME)?;
        let minutes = self.one_of(b":").and_then(|_| self.number(1, 2)).ok_or(NOT_A_TIME)?;
        let seconds = self.one_of(b":").map_or(Some(0), |_| self.number(1, 2)).ok_or(NOT_A_TIME)?;
        if hours > most_hours || minutes > 59 || seconds > 59 {
            return Err(OUT_OF_RANGE);
        }
        let mut micros = ((hours * 60 + minutes) * 60 + seconds) * MICROS_PER_SECOND;
        if self.one_of(b".").is_some() {
            let before = self.0.len();
            let part = self.number(1, 6).ok_or(NOT_A_TIME)?;
            micros += part * 10i64.pow(6 - (before - self.0.len()) as u32);
            if self.number(0, 18) != Some(0) {
                return Err(WOULD_ROUND);
            }
        }
        Ok(micros)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_agree_with_jiff() {
        let epoch = jiff::civil::date(1970, 1, 1);
        for days in DAY_RANGE.step_by(37).chain(-800..800).chain([*DAY_RANGE.end()]) {
            let civil = Civil::from_days(days);
            assert_eq!(civil.text(), (epoch + jiff::Span::new().days(days)).to_string().as_bytes());
            assert_eq!(civil.days(), Ok(days));
        }
    }

    #[test]
    fn impossible_dates_are_refused() {
        for text in ["2023-02-29", "1900-02-29", "2024-00-10", "2024-13-01", "2024-04-31", "0000-02-29", "2024-01-00"] {
            assert_eq!(Civil::parse(text.as_bytes()).unwrap().0.days(), Err(NOT_A_DATE), "{text}");
        }
    }

    #[test]
    fn times_round_trip_through_text() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut out = [0; SLOT];
        for unit in [1, 1000, 100_000, MICROS_PER_SECOND].repeat(3000) {
            let micros =
                (i64::from(random.i32(DAY_RANGE)) * MICROS_PER_DAY + random.i64(0..MICROS_PER_DAY)) / unit * unit;
            let length = Civil::from_micros(micros).unwrap().write(Fraction::AtLeast(1), &mut out);
            assert_eq!(Civil::parse(&out[..length]).unwrap().0.micros(), Ok(micros));
            let time = random.i64(-838 * 3_600_000_000..838 * 3_600_000_000) / unit * unit;
            let length = write_clock(time, Fraction::AtLeast(0), &mut out);
            assert_eq!(parse_time(&out[..length]), Ok(time));
        }
    }

    #[test]
    fn iso_spellings_are_read_and_ambiguous_ones_are_not() {
        let noon = Civil { year: 2024, month: 3, day: 5, micros_of_day: MICROS_PER_DAY / 2 };
        assert_eq!(Civil::parse(b"2024/3/5 12:00"), Ok((noon, None)));
        assert_eq!(Civil::parse(b"2024-03-05T12:00:00.000000000-03:30"), Ok((noon, Some(-12_600))));
        assert_eq!(Civil::parse(b"2024-03-05 12:00:00.0000001"), Err(WOULD_ROUND));
        assert_eq!(Civil::parse(b"05/03/2024"), Err(NOT_ISO));
    }
}
