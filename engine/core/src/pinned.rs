//! The spelling of texts that are hashed into stored names, such as the keys of marks. It must never change.
//!
//! It is what `{:?}` printed in Rust 1.95. Rust does not keep that stable, and each new Unicode changes it.

use std::fmt::Write;
use std::ops::RangeInclusive;
use std::sync::LazyLock;

/// The characters beyond ASCII that combine, or do not print, in Unicode 17. They are in order.
static ESCAPED: LazyLock<Vec<RangeInclusive<u32>>> = LazyLock::new(|| {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(u32::from_str_radix(first, 16).ok()?..=u32::from_str_radix(last, 16).ok()?)
    };
    include_str!("pinned_escapes.txt").split_whitespace().filter_map(range).collect()
});

fn is_escaped(character: char) -> bool {
    if character.is_ascii() {
        return character.is_ascii_control();
    }
    let code = u32::from(character);
    ESCAPED.get(ESCAPED.partition_point(|range| *range.end() < code)).is_some_and(|range| range.contains(&code))
}

/// The text in double quotes, with escapes.
pub fn quoted(text: &str) -> String {
    let mut spelled = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => spelled.extend(['\\', character]),
            '\0' => spelled.push_str(r"\0"),
            '\t' => spelled.push_str(r"\t"),
            '\n' => spelled.push_str(r"\n"),
            '\r' => spelled.push_str(r"\r"),
            _ if is_escaped(character) => drop(write!(spelled, r"\u{{{:x}}}", u32::from(character))),
            _ => spelled.push(character),
        }
    }
    spelled + "\""
}

/// Formats an `Option` as `None` or `Some(...)`. Its content must be formatted already.
pub fn optional(spelled: Option<String>) -> String {
    spelled.map_or("None".into(), |spelled| format!("Some({spelled})"))
}

/// Formats a list as `[a, b]`. Its items must be formatted already.
pub fn list(spelled: impl IntoIterator<Item = String>) -> String {
    format!("[{}]", spelled.into_iter().collect::<Vec<_>>().join(", "))
}

/// A hash that stays the same across releases, so that stored state can be matched to its job.
pub fn digest(text: &str) -> String {
    hex::encode(openssl::sha::sha256(text.as_bytes()))
}
