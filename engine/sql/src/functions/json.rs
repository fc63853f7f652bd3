//! JSON_EXTRACT and JSON_UNQUOTE. A value is cut out of the document's own text, so its digits stay as they are.

use ladle_core::{Error, Result, quoted};
use serde::de::IgnoredAny;

use super::Function;
use super::rows::try_to_text;

pub fn functions() -> Vec<Function> {
    vec![
        try_to_text("json_extract", "tt*", |row, out| {
            let document = row.text(0).trim();
            serde_json::from_str::<IgnoredAny>(document)
                .map_err(|cause| Error::data(format!("{} is not JSON: {cause}", quoted(document))).with_cause(cause))?;
            let mut found = Vec::new();
            let mut paths = (1..row.count()).map(|index| row.text(index).trim());
            for path in paths.clone() {
                let invalid = || {
                    Error::data(format!("{} is not a JSON path; write it like $.name[0], with * for any", quoted(path)))
                };
                find(document, path.strip_prefix('$').ok_or_else(invalid)?, &mut found).ok_or_else(invalid)?;
            }
            let is_list = row.count() > 2 || paths.any(|path| path.contains(".*") || path.contains("[*]"));
            Ok(found
                .first()
                .map(|first| if is_list { out.extend(["[", &found.join(", "), "]"]) } else { out.push_str(first) }))
        }),
        try_to_text("json_unquote", "t", |row, out| -> Result<_> {
            let text = row.text(0);
            if text.len() > 1 && text.starts_with('"') && text.ends_with('"') {
                *out = serde_json::from_str(text).map_err(|cause| {
                    Error::data(format!("{} is not a JSON string: {cause}", quoted(text))).with_cause(cause)
                })?;
            } else {
                out.push_str(text);
            }
            Ok(Some(()))
        }),
    ]
}

/// The first value of the text, and what follows it.
fn split_value(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start();
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(text.split_at(values.byte_offset()))
}

/// The values of a valid array, or the keys and values of an object in turn.
fn members(container: &str) -> impl Iterator<Item = &str> {
    let mut rest = container;
    std::iter::from_fn(move || {
        let (member, after) = split_value(rest.trim_start().strip_prefix(['[', '{', ',', ':'])?)?;
        rest = after;
        Some(member)
    })
}

/// Adds the values at the path to `found`. It gives `None` if the path is not valid.
fn find<'a>(value: &'a str, path: &str, found: &mut Vec<&'a str>) -> Option<()> {
    if let Some(step) = path.strip_prefix('[') {
        let (index, rest) = step.split_once(']')?;
        let elements: Vec<&str> = if value.starts_with('[') { members(value).collect() } else { vec![value] };
        let wanted = match index.trim() {
            "*" => 0..if value.starts_with('[') { elements.len() } else { 0 },
            "last" => elements.len().saturating_sub(1)..elements.len(),
            number => number.parse().ok().map(|index: usize| index..index.saturating_add(1))?,
        };
        return elements.get(wanted).unwrap_or_default().iter().try_for_each(|element| find(element, rest, found));
    }
    let Some(step) = path.strip_prefix('.') else { return path.is_empty().then(|| found.push(value)) };
    let (name, rest) = if step.starts_with('"') {
        split_value(step)?
    } else {
        step.split_at(step.find(['.', '[']).unwrap_or(step.len()))
    };
    let unquoted = |name: &str| serde_json::from_str::<String>(name).ok();
    let wanted = if name.starts_with('"') {
        unquoted(name)?
    } else {
        Some(name.to_owned()).filter(|name| !name.is_empty() && !name.contains("**"))?
    };
    let members: Vec<&str> = members(value).take_while(|_| value.starts_with('{')).collect();
    let matching =
        members.as_chunks().0.iter().filter(|[key, _]| name == "*" || unquoted(key).as_ref() == Some(&wanted));
    matching.into_iter().try_for_each(|[_, member]| find(member, rest, found))
}
