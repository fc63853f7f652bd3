//! The time zone in which another program wrote a file, with the rules that it applied.

use jiff::tz::TimeZone;
use ladle_core::{Error, Result};
use ladle_values::build::Why;
use ladle_values::calendar::{MICROS_PER_SECOND, first_instant, offset_at};
use ladle_values::java_time::from_java;
use ladle_values::time_zone;

/// 1900-01-01 in UTC, in microseconds. Java's old classes know no history of a zone before it.
const FIRST_JAVA_RULE: i64 = -2_208_988_800 * MICROS_PER_SECOND;
/// A day in January and one in July of 2100, by when every zone is on its latest rules.
const LATE_SEASONS: [i64; 2] = [4_103_654_400 * MICROS_PER_SECOND, 4_119_292_800 * MICROS_PER_SECOND];

/// Java's three-letter names, which the time zone database lacks or gives another meaning, and names of UTC.
const SHORT_NAMES: &str = "ACT=Australia/Darwin AET=Australia/Sydney AGT=America/Argentina/Buenos_Aires \
    ART=Africa/Cairo AST=America/Anchorage BET=America/Sao_Paulo BST=Asia/Dhaka CAT=Africa/Harare \
    CNT=America/St_Johns CST=America/Chicago CTT=Asia/Shanghai EAT=Africa/Addis_Ababa ECT=Europe/Paris EST=-05:00 \
    HST=-10:00 IET=America/Indiana/Indianapolis IST=Asia/Kolkata JST=Asia/Tokyo MIT=Pacific/Apia MST=-07:00 \
    NET=Asia/Yerevan NST=Pacific/Auckland PLT=Asia/Karachi PNT=America/Phoenix PRT=America/Puerto_Rico \
    PST=America/Los_Angeles SST=Pacific/Guadalcanal VST=Asia/Ho_Chi_Minh Z=UTC GMT=UTC Etc/UTC=UTC";

#[derive(Clone)]
pub struct WriterZone {
    zone: TimeZone,
    /// What `java.util.TimeZone` gives all instants before 1900: the zone's latest standard offset.
    early_offset: Option<i32>,
}

impl WriterZone {
    /// `has_old_java_rules` is for a writer that used `java.util.TimeZone`.
    pub fn named(name: &str, has_old_java_rules: bool) -> Result<Self> {
        let long = SHORT_NAMES.split(' ').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='));
        let zone = time_zone(long.unwrap_or(name)).map_err(|_| {
            Error::data(format!("the file's times are in the zone {name:?}, which ladle does not know"))
        })?;
        let [january, july] = LATE_SEASONS.map(|instant| offset_at(&zone, instant));
        Ok(Self { early_offset: has_old_java_rules.then_some(january.min(july)), zone })
    }

    pub fn is_utc(&self) -> bool {
        self.zone == TimeZone::UTC
    }

    /// The zone's offset from UTC at this instant, in microseconds.
    pub fn offset_at(&self, instant: i64) -> i64 {
        let early = self.early_offset.filter(|_| instant < FIRST_JAVA_RULE);
        i64::from(early.unwrap_or_else(|| offset_at(&self.zone, instant))) * MICROS_PER_SECOND
    }

    /// What the writer's clock showed.
    pub fn wall_time(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset_at(instant))
    }

    /// Undoes Spark's legacy mode, which stores the instant that has the same wall time under Java's old rules.
    pub fn rebase(&self, stored: i64) -> Result<i64, Why> {
        if stored >= FIRST_JAVA_RULE {
            return Ok(stored);
        }
        first_instant(&self.zone, from_java(&TimeZone::UTC, self.wall_time(stored))?)
    }
}
