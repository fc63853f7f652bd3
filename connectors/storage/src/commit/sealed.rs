//! JSON files that end with a checksum of all that comes before it, so that damage is never taken for other content.

use ladle_core::{Error, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::location::Location;

/// Version 1 has no checksum.
pub const VERSION: u32 = 2;
const END: &[u8] = b"\n}";

fn ending(body: &[u8]) -> String {
    format!(",\n  \"checksum\": \"{:08x}\"\n}}", crc32fast::hash(body))
}

/// Writes a value as JSON with a checksum. It must be a structure with a field `version`.
pub fn seal(value: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    let mut bytes = serde_json::to_vec_pretty(value)?;
    bytes.truncate(bytes.len() - END.len());
    bytes.extend(ending(&bytes).into_bytes());
    Ok(bytes)
}

/// Checks and reads what [`seal`] wrote. `way_out` tells the user what to do about a damaged file.
pub fn unseal<T: DeserializeOwned>(bytes: &[u8], file: &Location, way_out: &str) -> Result<T> {
    #[derive(Deserialize)]
    struct Head {
        version: u32,
        checksum: Option<String>,
    }
    let damaged = |how: &str| Error::storage(format!("{file} is damaged ({how}); {way_out}"));
    let unreadable = |cause: serde_json::Error| {
        damaged(if cause.is_eof() { "it is cut short" } else { "it is malformed" }).with_cause(cause)
    };
    let (head, bytes): (Head, _) = (serde_json::from_slice(bytes).map_err(unreadable)?, bytes.trim_ascii_end());
    let (body, end) = bytes.split_at(bytes.len().saturating_sub(ending(&[]).len()));
    match (head.version, end == ending(body).as_bytes()) {
        (1, _) if head.checksum.is_none() => serde_json::from_slice(bytes).map_err(unreadable),
        (VERSION, true) => serde_json::from_slice(bytes).map_err(unreadable),
        (version, is_whole) if version > VERSION && (is_whole || head.checksum.is_none()) => {
            Err(Error::storage(format!("{file} has version {version}, of a newer ladle; run that one")))
        }
        _ => Err(damaged("its checksum does not match")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Configuration;

    #[test]
    fn every_cut_and_every_flipped_bit_is_called_damage() {
        let file = Location::resolve("/state.json", &Configuration::default()).unwrap();
        let whole = seal(&json!({"version": VERSION, "marks": {"é": [1, "2"]}})).unwrap();
        assert_eq!(unseal::<Value>(&whole, &file, "").unwrap()["marks"]["é"][1], "2");
        let flipped = |bit: usize| {
            let mut bytes = whole.clone();
            bytes[bit / 8] ^= 1 << (bit % 8);
            bytes
        };
        for bytes in (0..whole.len() * 8).map(flipped).chain((0..whole.len()).map(|end| whole[..end].to_vec())) {
            assert!(unseal::<Value>(&bytes, &file, "").unwrap_err().to_string().contains("is damaged"));
        }
        let newer = seal(&json!({"version": VERSION + 1})).unwrap();
        assert!(unseal::<Value>(&newer, &file, "").unwrap_err().to_string().contains("newer ladle"));
    }
}
