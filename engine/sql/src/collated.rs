//! The functions through which text compares by a collation.

use std::collections::BTreeMap;
use std::sync::Arc;

use datafusion::arrow::array::{BinaryArray, StringArray, StringBuilder};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::ScalarValue;
use datafusion::logical_expr::Expr;
use jiff::tz::TimeZone;
use ladle_core::{Collation, Error};
use ladle_values::spell::rewrite;

use crate::functions::{Function, join_texts};

/// The start of the name of the function whose result compares as its text does.
pub const KEY: &str = "key_";
/// In the metadata of a literal's key: its text, which a table needs in order to filter by it.
pub const TEXT: &str = "ladle.text";
/// Ends a key within a tag. It sorts before any weight, so that a text comes before longer texts that start with it.
const END_OF_KEY: [u8; 3] = [0; 3];

fn apply(function: Function, arguments: Vec<Expr>) -> Expr {
    function.in_zone(&TimeZone::UTC).call(arguments)
}

pub fn key(collation: &Arc<dyn Collation>, text: Expr) -> Expr {
    let mut key = Vec::new();
    if let Expr::Literal(ScalarValue::Utf8(Some(literal)), _) = &text
        && collation.key(literal, &mut key).is_ok()
    {
        return Expr::Literal(
            ScalarValue::Binary(Some(key)),
            Some(BTreeMap::from([(TEXT.to_owned(), literal.clone())]).into()),
        );
    }
    keyed(KEY, collation, text, |_, _| ())
}

/// The key with a character for each byte, since a window cannot be ordered by bytes.
pub fn key_as_text(collation: &Arc<dyn Collation>, text: Expr) -> Expr {
    let widen = |key: &[u8]| key.iter().map(|byte| char::from(*byte)).collect::<String>();
    let function = Function::new(
        "widen",
        1..=1,
        |_| Ok(DataType::Utf8),
        move |arguments, _| {
            Ok(Arc::new(arguments[0].bytes()?.iter().map(|key| key.map(widen)).collect::<StringArray>()))
        },
    );
    apply(function, vec![key(collation, text)])
}

/// A tag: the key followed by the text, so that MIN and MAX can choose by the key and give the text.
pub fn tagged(collation: &Arc<dyn Collation>, text: Expr) -> Expr {
    keyed("tag_", collation, text, |text, out| {
        out.extend(END_OF_KEY.iter().chain(text).chain(&(text.len() as u32).to_be_bytes()))
    })
}

pub fn untagged(tag: Expr) -> Expr {
    let function = Function::new(
        "untag",
        1..=1,
        |_| Ok(DataType::Utf8),
        |arguments, to| {
            let texts: BinaryArray = rewrite(&arguments[0].bytes()?, |_, tag, out| {
                let (rest, length) = tag.split_last_chunk().ok_or_else(|| Error::internal("a tag has no length"))?;
                out.extend_from_slice(&rest[rest.len().saturating_sub(u32::from_be_bytes(*length) as usize)..]);
                Ok(())
            })?;
            crate::functions::coerce::cast(&texts, to)
        },
    );
    apply(function, vec![tag])
}

fn keyed(prefix: &str, collation: &Arc<dyn Collation>, text: Expr, finish: fn(&[u8], &mut Vec<u8>)) -> Expr {
    let collation = collation.clone();
    let function = Function::new(
        &format!("{prefix}{}", collation.name()),
        1..=1,
        |_| Ok(DataType::Binary),
        move |arguments, _| {
            let (texts, bytes) = (arguments[0].text()?, arguments[0].bytes()?);
            Ok(Arc::new(rewrite(&bytes, |row, text, out| {
                collation.key(texts.value(row), out).map(|()| finish(text, out))
            })?))
        },
    );
    apply(function, vec![text])
}

/// The text with one character for all that count as the same, as LIKE and LOCATE compare them.
pub fn folded(collation: &Arc<dyn Collation>, text: Expr) -> Expr {
    let collation = collation.clone();
    let function = Function::new(
        &format!("fold_{}", collation.name()),
        1..=1,
        |_| Ok(DataType::Utf8),
        move |arguments, _| {
            let (mut texts, mut folded) = (StringBuilder::new(), String::new());
            for text in &arguments[0].text()? {
                folded.clear();
                text.unwrap_or_default()
                    .chars()
                    .try_for_each(|character| collation.fold(character).map(|first| folded.push(first)))?;
                texts.append_option(text.map(|_| &folded));
            }
            Ok(Arc::new(texts.finish()))
        },
    );
    apply(function, vec![text])
}

pub fn joined_distinct(collation: &Arc<dyn Collation>, arguments: Vec<Expr>) -> Expr {
    apply(join_texts(&format!("join_distinct_{}", collation.name()), true, Some(collation.clone())), arguments)
}
