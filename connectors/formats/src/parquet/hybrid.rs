//! Parquet's hybrid of run-length encoding and bit packing, for definition levels and dictionary indices.

const GROUP: usize = 8;
/// What parquet-mr writes at most, and so what every reader is known to take.
const MOST_GROUPS_PACKED: usize = 63;

/// Appends `values`, each of which fits `width` bits.
pub fn encode(values: &[u16], width: usize, out: &mut Vec<u8>) {
    // A run must save more than the headers that it costs.
    let shortest_run = if width > 2 { 2 * GROUP } else { 4 * GROUP };
    let (mut packed_from, mut at) = (0, 0);
    while let Some(ahead) = values.get(at..at + shortest_run) {
        let value = ahead[0];
        if ahead.iter().fold(0, |differences, other| differences | (other ^ value)) != 0 {
            at += shortest_run;
            continue;
        }
        pack(&values[packed_from..at], width, out);
        let length = values[at..].iter().take_while(|other| **other == value).count();
        run(value, length, width, out);
        at += length;
        packed_from = at;
    }
    pack(&values[packed_from..], width, out);
}

pub fn run(value: u16, length: usize, width: usize, out: &mut Vec<u8>) {
    crate::varint((length as u128) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8)]);
}

/// Only the last call for a page may have a length that is no multiple of eight.
fn pack(values: &[u16], width: usize, out: &mut Vec<u8>) {
    for values in values.chunks(GROUP * MOST_GROUPS_PACKED) {
        let groups = values.len().div_ceil(GROUP);
        out.push((groups << 1 | 1) as u8);
        let start = out.len();
        out.resize(start + groups * width + 16, 0);
        let (whole, rest) = values.as_chunks::<GROUP>();
        let mut last = [0; GROUP];
        last[..rest.len()].copy_from_slice(rest);
        let packed = &mut out[start..];
        for (index, group) in whole.iter().chain([&last]).take(groups).enumerate() {
            let half = |values: &[u16]| values.iter().rev().fold(0, |bits, value| bits << width | u64::from(*value));
            let bits = u128::from(half(&group[..4])) | u128::from(half(&group[4..])) << (4 * width);
            packed[index * width..][..16].copy_from_slice(&bits.to_le_bytes());
        }
        out.truncate(start + groups * width);
    }
}
