//! The text by which an export recognizes its files when it is run again.
//!
//! Its hash is stored in the user's database, so it is spelled by hand and must not change. It looks like Rust's debug
//! output because that is what the first release hashed.

use std::time::{SystemTime, UNIX_EPOCH};

use ladle_core::pinned::{list, optional, quoted};
use ladle_formats::text::NullTokens;

use super::text_input::TextInput;

/// How the text is read. The pattern lists every field, so that a new one cannot be overlooked.
pub fn text_input(input: &TextInput) -> String {
    let TextInput {
        field,
        line,
        enclose,
        escape,
        nulls: NullTokens { string, non_string },
        has_mysql_nulls,
        has_header,
        most_record_bytes,
        is_hives,
        skipped_lines,
    } = input;
    let [field, line, enclose, escape] = [field, line, enclose, escape].map(|chosen| optional(chosen.map(character)));
    let [string, non_string] = [string, non_string].map(|token| optional(token.as_deref().map(quoted)));
    format!(
        "TextInput {{ field: {field}, line: {line}, enclose: {enclose}, escape: {escape}, \
         nulls: NullTokens {{ string: {string}, non_string: {non_string} }}, has_mysql_nulls: {has_mysql_nulls}, \
         has_header: {has_header}, most_record_bytes: {most_record_bytes}, is_hives: {is_hives}, \
         skipped_lines: {skipped_lines} }}"
    )
}

/// Each file's location, length and time of last change.
pub fn files(files: impl IntoIterator<Item = (String, u64, SystemTime)>) -> String {
    list(files.into_iter().map(|(path, length, modified)| format!("({}, {length}, {})", quoted(&path), time(modified))))
}

/// A character in single quotes. Only the two quotes are escaped otherwise than in a string.
fn character(character: char) -> String {
    match character {
        '"' => r#"'"'"#.into(),
        '\'' => r"'\''".into(),
        _ => quoted(&character.to_string()).replace('"', "'"),
    }
}

/// As in a Unix `timespec`, the nanoseconds count forward even before 1970.
fn time(time: SystemTime) -> String {
    const NANOS_PER_SECOND: i128 = 1_000_000_000;
    let nanos = match time.duration_since(UNIX_EPOCH) {
        Ok(after) => after.as_nanos().cast_signed(),
        Err(before) => -before.duration().as_nanos().cast_signed(),
    };
    let (seconds, nanos) = (nanos.div_euclid(NANOS_PER_SECOND), nanos.rem_euclid(NANOS_PER_SECOND));
    format!("SystemTime {{ tv_sec: {seconds}, tv_nsec: {nanos} }}")
}

/// The expected texts are what Rust 1.95, which built the first release, prints for these values.
#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn text_options_are_spelled_as_in_the_first_release() {
        let input = TextInput {
            field: Some('\u{1}'),
            line: Some('\n'),
            enclose: Some('"'),
            escape: Some('\''),
            nulls: NullTokens { string: Some("\\N'\"".into()), non_string: None },
            has_mysql_nulls: true,
            skipped_lines: 2,
            ..TextInput::default()
        };
        let stored = concat!(
            r#"TextInput { field: Some('\u{1}'), line: Some('\n'), enclose: Some('"'), escape: Some('\''), "#,
            r#"nulls: NullTokens { string: Some("\\N'\""), non_string: None }, has_mysql_nulls: true, "#,
            "has_header: false, most_record_bytes: 67108864, is_hives: false, skipped_lines: 2 }"
        );
        assert_eq!(text_input(&input), stored);
    }

    #[test]
    fn files_are_spelled_as_in_the_first_release() {
        let listed = [
            ("/data/e\u{301}'s/é.csv".into(), 12, UNIX_EPOCH + Duration::new(1_700_000_000, 5)),
            ("b".into(), 0, UNIX_EPOCH - Duration::new(1, 250)),
            ("c".into(), 1, UNIX_EPOCH - Duration::new(3, 0)),
        ];
        let stored = concat!(
            r#"[("/data/e\u{301}'s/é.csv", 12, SystemTime { tv_sec: 1700000000, tv_nsec: 5 }), "#,
            r#"("b", 0, SystemTime { tv_sec: -2, tv_nsec: 999999750 }), "#,
            r#"("c", 1, SystemTime { tv_sec: -3, tv_nsec: 0 })]"#
        );
        assert_eq!(files(listed), stored);
    }
}
