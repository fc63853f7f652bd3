//! The time zone of a session. Its name is often only `SYSTEM`, and its rules are those of the server's own tables,
//! so they are found by asking the server for its offset through the years.

use jiff::tz::{Offset, TimeZone};
use ladle_core::{Error, Result};
use ladle_values::calendar::parse_offset;

use super::connection::Connection;
use super::wire::malformed;

/// No zone has changed its offset, and back, within a week since 1970.
const STEP_SECONDS: usize = 7 * 86_400;

/// The session's zone, if its name says that it has one offset for all time.
pub fn fixed_zone(connection: &mut Connection) -> Result<Option<TimeZone>> {
    let name = connection
        .query("SELECT IF(@@time_zone = 'SYSTEM', @@system_time_zone, @@time_zone), @@time_zone = 'SYSTEM'")?;
    let Some([Some(name), Some(is_system)]) = name.first().map(Vec::as_slice) else { return Ok(None) };
    // As a system's abbreviation, an offset such as -03 is only today's.
    let seconds = if name == "UTC" { Some(0) } else { parse_offset(name.as_bytes()).filter(|_| is_system == "0") };
    Ok(seconds.and_then(|seconds| Offset::from_seconds(seconds).ok()).map(TimeZone::fixed))
}

pub fn session_zone(connection: &mut Connection) -> Result<TimeZone> {
    if let Some(zone) = fixed_zone(connection)? {
        return Ok(zone);
    }
    let reaches_2106 = connection.peer.is_mariadb && connection.query("SELECT FROM_UNIXTIME(4294967295)")? != [[None]];
    let last: i64 = if reaches_2106 { u32::MAX.into() } else { i32::MAX.into() };
    let samples: Vec<i64> = (1..last).step_by(STEP_SECONDS).chain([last]).collect();
    let sampled = offsets_at(connection, &samples)?;
    // Each change lies after `before`, and at or before `at`.
    let changed = (1..samples.len()).filter(|&index| sampled[index] != sampled[index - 1]);
    let mut changes: Vec<Transition> = changed
        .map(|index| Transition { before: samples[index - 1], at: samples[index], offset: sampled[index] })
        .collect();
    while changes.iter().any(|change| change.at - change.before > 1) {
        let middles: Vec<i64> = changes.iter().map(|change| change.before.midpoint(change.at)).collect();
        for ((change, middle), offset) in changes.iter_mut().zip(&middles).zip(offsets_at(connection, &middles)?) {
            *(if offset == change.offset { &mut change.at } else { &mut change.before }) = *middle;
        }
    }
    TimeZone::tzif("server", &tzif(sampled[0], &changes)).map_err(Error::internal)
}

struct Transition {
    before: i64,
    at: i64,
    offset: i32,
}

fn offsets_at(connection: &mut Connection, instants: &[i64]) -> Result<Vec<i32>> {
    const SECONDS_TO_1970: i64 = 62_167_219_200;
    let terms: Vec<String> = instants.iter().map(|instant| format!("TO_SECONDS(FROM_UNIXTIME({instant}))")).collect();
    let walls: String = connection
        .query(&format!("SELECT CONCAT_WS(' ', {})", terms.join(",")))?
        .into_iter()
        .flatten()
        .flatten()
        .collect();
    let mut walls = walls.split(' ').map(str::parse::<i64>);
    let offset = |instant: &i64| i32::try_from(walls.next()?.ok()? - SECONDS_TO_1970 - instant).ok();
    instants.iter().map(offset).collect::<Option<_>>().ok_or_else(malformed)
}

/// The changes as a version 2 TZif file (RFC 8536), which is how `jiff` takes a zone's rules.
fn tzif(first_offset: i32, changes: &[Transition]) -> Vec<u8> {
    let mut offsets = vec![first_offset];
    let mut index_of = |offset: i32| {
        offsets.iter().position(|known| *known == offset).unwrap_or_else(|| {
            offsets.push(offset);
            offsets.len() - 1
        }) as u8
    };
    let indices: Vec<u8> = changes.iter().map(|change| index_of(change.offset)).collect();
    let mut file = Vec::new();
    // The first block, of 32-bit times, is only skipped by readers of version 2.
    for (changes, indices) in [(&[][..], &[][..]), (changes, &indices)] {
        file.extend(b"TZif2".iter().chain(&[0; 15]));
        file.extend([0, 0, 0, changes.len(), offsets.len(), 4].iter().flat_map(|count| (*count as u32).to_be_bytes()));
        file.extend(changes.iter().flat_map(|change| change.at.to_be_bytes()));
        file.extend(indices);
        file.extend(offsets.iter().flat_map(|offset| offset.to_be_bytes().into_iter().chain([0, 0])));
        file.extend(b"SRV\0");
    }
    file.extend(b"\n\n");
    file
}
