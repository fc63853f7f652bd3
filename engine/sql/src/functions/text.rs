//! Functions of text. Positions count characters from 1.

use std::collections::HashSet;
use std::fmt::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, StringBuilder};
use datafusion::arrow::datatypes::{DataType, Int64Type};
use ladle_core::Collation;
use openssl::hash::{MessageDigest, hash};

use super::Function;
use super::rows::{Row, to_text, to_value};

/// MySQL gives NULL for a result longer than `max_allowed_packet`, which is this by default.
const LONGEST_TEXT: usize = 64 << 20;

fn push(out: &mut String, text: &str) -> Option<()> {
    out.write_str(text).ok()
}

fn push_hex(out: &mut String, bytes: &[u8], digits: &[u8; 16]) -> Option<()> {
    out.extend(
        bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]).map(|digit| char::from(digits[usize::from(digit)])),
    );
    Some(())
}

fn digest(kind: MessageDigest, row: &Row<'_>, out: &mut String) -> Option<()> {
    push_hex(out, &hash(kind, row.bytes(0)).ok()?, b"0123456789abcdef")
}

/// The text without its first characters.
fn after(text: &str, count: i64) -> &str {
    &text[text.char_indices().nth(count.max(0) as usize).map_or(text.len(), |(at, _)| at)..]
}

fn first(text: &str, count: i64) -> &str {
    &text[..text.len() - after(text, count).len()]
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

/// MySQL changes a character's case only where one character does it.
fn recase<I: ExactSizeIterator<Item = char>>(text: &str, change: fn(char) -> I, out: &mut String) -> Option<()> {
    out.extend(text.chars().map(|own| {
        Some(change(own)).filter(|changed| changed.len() == 1).and_then(|mut changed| changed.next()).unwrap_or(own)
    }));
    Some(())
}

fn padding<'a>(row: &'a Row<'_>) -> Option<impl Iterator<Item = char> + 'a> {
    let width = Some(row.integer(1)).filter(|width| (0..=LONGEST_TEXT as i64).contains(width))?;
    let missing = (width - length(row.text(0))).max(0) as usize;
    (missing == 0 || !row.text(2).is_empty()).then(|| row.text(2).chars().cycle().take(missing))
}

pub fn functions() -> Vec<Function> {
    vec![
        Function::new("to_text", 1..=1, |_| Ok(DataType::Utf8), |arguments, to| arguments[0].converted(to)),
        Function::new("to_binary", 1..=1, |_| Ok(DataType::Binary), |arguments, to| arguments[0].converted(to)),
        to_text("concat", "t*", |row, out| (0..row.count()).try_for_each(|index| push(out, row.text(index)))),
        Function::new(
            "concat_ws",
            2..=usize::MAX,
            |_| Ok(DataType::Utf8),
            |arguments, _| {
                let columns =
                    arguments.iter().map(|argument| argument.text()).collect::<ladle_core::Result<Vec<_>>>()?;
                let mut texts = StringBuilder::new();
                for (row, separator) in columns[0].iter().enumerate() {
                    let present =
                        columns[1..].iter().filter(|column| column.is_valid(row)).map(|column| column.value(row));
                    append_joined(&mut texts, separator, present);
                }
                Ok(Arc::new(texts.finish()))
            },
        ),
        to_value::<Int64Type>("length octet_length", "b", |row| Some(row.bytes(0).len() as i64)),
        to_value::<Int64Type>("bit_length", "b", |row| Some(row.bytes(0).len() as i64 * 8)),
        to_value::<Int64Type>("char_length character_length", "t", |row| Some(length(row.text(0)))),
        to_value::<Int64Type>("ascii", "b", |row| Some(row.bytes(0).first().map_or(0, |byte| (*byte).into()))),
        to_value::<Int64Type>("locate", "tti?", |row| {
            let skipped = row.optional(2).unwrap_or(1) - 1;
            let rest = (0..=length(row.text(1))).contains(&skipped).then(|| after(row.text(1), skipped));
            Some(rest.and_then(|rest| Some(skipped + length(&rest[..rest.find(row.text(0))?]) + 1)).unwrap_or(0))
        }),
        to_text("upper ucase", "t", |row, out| recase(row.text(0), char::to_uppercase, out)),
        to_text("lower lcase", "t", |row, out| recase(row.text(0), char::to_lowercase, out)),
        to_text("left", "ti", |row, out| push(out, first(row.text(0), row.integer(1)))),
        to_text("right", "ti", |row, out| {
            push(out, after(row.text(0), length(row.text(0)).saturating_sub(row.integer(1))))
        }),
        to_text("mid substr substring", "tii?", |row, out| {
            let (text, position) = (row.text(0), row.integer(1));
            let skipped = if position < 0 { length(text) + position } else { position - 1 };
            push(out, if skipped < 0 { "" } else { first(after(text, skipped), row.optional(2).unwrap_or(i64::MAX)) })
        }),
        to_text("substring_index", "tti", |row, out| {
            let (text, mark, count) = (row.text(0), row.text(1), row.integer(2));
            let nth = count.unsigned_abs().saturating_sub(1) as usize;
            push(
                out,
                match count {
                    _ if count == 0 || mark.is_empty() => "",
                    1.. => text.match_indices(mark).nth(nth).map_or(text, |(at, _)| &text[..at]),
                    _ => text.rmatch_indices(mark).nth(nth).map_or(text, |(at, _)| &text[at + mark.len()..]),
                },
            )
        }),
        to_text("trim_side", "ttt", |row, out| {
            let (text, mark, side) = (row.text(0), row.text(1), row.text(2));
            let text = if side == "TRAILING" || mark.is_empty() { text } else { text.trim_start_matches(mark) };
            push(out, if side == "LEADING" || mark.is_empty() { text } else { text.trim_end_matches(mark) })
        }),
        to_text("ltrim", "t", |row, out| push(out, row.text(0).trim_start_matches(' '))),
        to_text("rtrim", "t", |row, out| push(out, row.text(0).trim_end_matches(' '))),
        to_text("replace", "ttt", |row, out| match row.text(1) {
            "" => push(out, row.text(0)),
            old => {
                row.text(0).split(old).enumerate().try_for_each(|(index, kept)| {
                    push(out, if index > 0 { row.text(2) } else { "" }).and(push(out, kept))
                })
            }
        }),
        to_text("reverse", "t", |row, out| {
            row.text(0).chars().rev().try_for_each(|character| out.write_char(character)).ok()
        }),
        to_text("repeat", "ti", |row, out| {
            let times = if row.text(0).is_empty() { 0 } else { row.integer(1).max(0) as usize };
            (row.text(0).len().checked_mul(times)? <= LONGEST_TEXT)
                .then(|| out.extend(std::iter::repeat_n(row.text(0), times)))
        }),
        to_text("lpad", "tit", |row, out| {
            padding(row).map(|padding| out.extend(padding.chain(first(row.text(0), row.integer(1)).chars())))
        }),
        to_text("rpad", "tit", |row, out| {
            padding(row).map(|padding| out.extend(first(row.text(0), row.integer(1)).chars().chain(padding)))
        }),
        to_text("md5", "b", |row, out| digest(MessageDigest::md5(), row, out)),
        to_text("sha1 sha", "b", |row, out| digest(MessageDigest::sha1(), row, out)),
        to_text("sha2", "bi", |row, out| match row.integer(1) {
            224 => digest(MessageDigest::sha224(), row, out),
            0 | 256 => digest(MessageDigest::sha256(), row, out),
            384 => digest(MessageDigest::sha384(), row, out),
            512 => digest(MessageDigest::sha512(), row, out),
            _ => None,
        }),
        join_texts("join_texts", false, None),
        join_texts("join_distinct_texts", true, None),
    ]
}

fn append_joined<'a>(texts: &mut StringBuilder, separator: Option<&str>, parts: impl Iterator<Item = &'a str>) {
    let Some(separator) = separator else { return texts.append_null() };
    for (index, part) in parts.enumerate() {
        let _ = texts.write_str(if index > 0 { separator } else { "" }).and(texts.write_str(part));
    }
    texts.append_value("");
}

/// GROUP_CONCAT's last step: a list of texts and a separator. It is NULL if they all are.
pub fn join_texts(name: &str, is_distinct: bool, collation: Option<Arc<dyn Collation>>) -> Function {
    Function::new(
        name,
        2..=2,
        |_| Ok(DataType::Utf8),
        move |arguments, _| {
            let (mut texts, separators) = (StringBuilder::new(), arguments[1].text()?);
            let lists =
                arguments[0].array.as_list_opt::<i32>().ok_or_else(|| ladle_core::Error::usage("it takes a list"))?;
            for (list, separator) in lists.iter().zip(&separators) {
                let (mut parts, mut seen) = (Vec::new(), HashSet::new());
                for part in list.iter().filter_map(|list| list.as_string_opt::<i32>()).flatten().flatten() {
                    let mut key = Vec::new();
                    match &collation {
                        Some(collation) => collation.key(part, &mut key)?,
                        None => key.extend(part.bytes().filter(|_| is_distinct)),
                    }
                    parts.extend((!is_distinct || seen.insert(key)).then_some(part));
                }
                append_joined(&mut texts, separator.filter(|_| !parts.is_empty()), parts.iter().copied());
            }
            Ok(Arc::new(texts.finish()))
        },
    )
}
