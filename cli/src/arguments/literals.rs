//! Parsers for the values of flags, such as delimiters, type mappings, sizes and durations.

use std::str::FromStr;

use ladle_formats::Codec;
use ladle_jobs::declared::items;
use ladle_values::JavaType;
use strum::{IntoEnumIterator, VariantNames};

/// A delimiter: a character, a C escape, `\0ooo` or `\0xhh`.
pub fn delimiter(text: &str) -> Result<char, String> {
    let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    let character = match text.as_bytes() {
        b"\\" | b"\\\\" => Some('\\'),
        b"\\b" => Some('\u{8}'),
        b"\\n" => Some('\n'),
        b"\\r" => Some('\r'),
        b"\\t" => Some('\t'),
        b"\\\"" => Some('"'),
        b"\\'" => Some('\''),
        [b'\\', b'0', b'x' | b'X', ..] => code(&text[3..], 16),
        [b'\\', b'0', ..] => code(&text[1..], 8),
        [b'\\', ..] => None,
        _ => text.chars().next().inspect(|first| {
            if text.len() > first.len_utf8() {
                log::warn!("A delimiter is one character, so {text:?} means {first:?}.");
            }
        }),
    };
    character
        .ok_or_else(|| r#"write one character, or one of \b \n \r \t \" \' \\, or a code such as \001 or \0x01"#.into())
}

/// Sqoop pastes null tokens into Java source, which decodes their escapes once. An escape that Java lacks, such as
/// `\N`, stands for itself here.
pub fn java_string(text: &str) -> Result<String, String> {
    let mut decoded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('\\') {
        decoded += before;
        let code = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
        let octal =
            after.bytes().take(if after < "4" { 3 } else { 2 }).take_while(|byte| (b'0'..b'8').contains(byte)).count();
        let simple = after.chars().next().and_then(|letter| "btnfr\"'\\".find(letter));
        let (character, length) = match (simple, after.strip_prefix('u')) {
            (Some(index), _) => (Some(char::from(b"\x08\t\n\x0c\r\"'\\"[index])), 1),
            (_, Some(hex)) => (hex.get(..4).and_then(|hex| code(hex, 16)), 5),
            _ if octal > 0 => (code(&after[..octal], 8), octal),
            _ => (Some('\\'), 0),
        };
        decoded.push(character.ok_or("\\u needs four hex digits")?);
        rest = &after[length..];
    }
    Ok(decoded + rest)
}

/// Parses `--hive-delims-replacement`. Sqoop uses it as a regex replacement, which removes a second level of escapes.
pub fn replacement(text: &str) -> Result<String, String> {
    let decoded = java_string(text)?;
    let mut characters = decoded.chars();
    let unescaped = std::iter::from_fn(|| {
        characters.next().map(|next| if next == '\\' { characters.next().unwrap_or(next) } else { next })
    });
    Ok(unescaped.collect())
}

/// A codec by its short name or its Java class.
pub fn codec(text: &str) -> Result<Codec, String> {
    Codec::named(text).ok_or_else(|| {
        format!("the codecs are {}", Codec::iter().map(|codec| codec.to_string()).collect::<Vec<_>>().join(", "))
    })
}

fn decoded(part: &str) -> String {
    percent_encoding::percent_decode_str(part.trim()).decode_utf8_lossy().into_owned()
}

/// Parses the `column=TYPE` pairs of `--map-column-hive`.
pub fn hive_types(text: &str) -> Result<Vec<(String, String)>, String> {
    let pair = |item: &str| item.rsplit_once('=').map(|(column, hive_type)| (decoded(column), decoded(hive_type)));
    items(text).map(|item| pair(item).ok_or_else(|| "write it as column=TYPE".into())).collect()
}

/// One `column=Type` of `--map-column-java`.
pub fn mapping(text: &str) -> Result<(String, JavaType), String> {
    let (column, class) = text.rsplit_once('=').ok_or("write it as column=Type")?;
    let java_type = JavaType::from_str(decoded(class).rsplit('.').next().unwrap_or_default());
    Ok((decoded(column), java_type.map_err(|_| format!("the types are {}", JavaType::VARIANTS.join(", ")))?))
}

/// The name of a time zone that exists.
pub fn time_zone(text: &str) -> ladle_core::Result<String> {
    ladle_values::time_zone(text).map(|_| text.into())
}

/// Bytes, as `512MB` or `2g`.
pub fn size(text: &str) -> Result<usize, String> {
    const LEAST: usize = 16 << 20;
    let (number, unit) = text.trim().split_at(text.trim().bytes().take_while(u8::is_ascii_digit).count());
    let shift = ["", "k", "m", "g", "t"]
        .iter()
        .position(|known| *known == unit.trim().to_lowercase().trim_end_matches(['b', 'i']));
    let bytes =
        number.parse::<usize>().ok().zip(shift).and_then(|(number, shift)| number.checked_mul(1 << (10 * shift)));
    bytes.filter(|bytes| *bytes >= LEAST).ok_or_else(|| "write it like 512MB or 2GB; the least is 16MB".into())
}

/// A span such as `30s`, `10m` or `2 hours`; a bare number is seconds.
pub fn duration(text: &str) -> Result<std::time::Duration, String> {
    let span = text
        .trim()
        .parse::<u32>()
        .map(|seconds| jiff::SignedDuration::from_secs(seconds.into()))
        .or_else(|_| text.trim().parse());
    let span = span.ok().filter(|span| span.as_hours() < 24 * 366).and_then(|span| span.try_into().ok());
    span.ok_or_else(|| "write it like 30s, 10m or 48h".into())
}

/// One `column=family` or `column=family:qualifier` of `--hbase-map`.
pub fn hbase_place(text: &str) -> Result<(String, String, Option<String>), String> {
    let (column, place) = text.split_once('=').ok_or("write it as column=family or column=family:qualifier")?;
    let (family, qualifier) =
        place.split_once(':').map_or((place, None), |(family, qualifier)| (family, Some(qualifier)));
    Ok((column.trim().into(), family.trim().into(), qualifier.map(str::to_owned)))
}

/// As in Sqoop, a count under one means the default.
pub fn mappers(text: &str) -> Result<usize, String> {
    const MOST: i64 = 1000;
    match text.trim().parse() {
        Ok(..1) => Ok(4),
        Ok(count @ ..=MOST) => Ok(count as usize),
        _ => Err(format!("it must be a number up to {MOST}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delimiters_are_read_as_sqoop_reads_them() {
        let good =
            [r"\0x7c", r"\0174", r"\001", r"\0001", r"\0", r"\", r"\t", "~~", "¦"].map(|text| delimiter(text).unwrap());
        assert_eq!(good, ['|', '|', '\u{1}', '\u{1}', '\0', '\\', '\t', '~', '¦']);
        for bad in ["", r"\1", r"\x01", r"\u0001", r"\r\n", r"\\t", r"\0x", r"\08"] {
            assert!(delimiter(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn java_escapes_are_decoded_once() {
        let decoded =
            [r"\\N", r"\N", r"a\tb", r"\001\1019", r"\u00e9", "", r"\"].map(|text| java_string(text).unwrap());
        assert_eq!(decoded, [r"\N", r"\N", "a\tb", "\u{1}A9", "é", "", r"\"]);
    }

    #[test]
    fn any_text_is_read_without_a_panic() {
        let mut random = fastrand::Rng::with_seed(9);
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..7))
                .map(|_| random.choice(['\\', '0', '7', 'x', 'u', 'é', 'n', '=']).unwrap())
                .collect();
            let _ = (
                delimiter(&text),
                replacement(&text),
                mapping(&text),
                ladle_jobs::declared::hbase_columns(&format!("{text} int bytes as {text}")),
                hive_types(&text),
            );
            assert_eq!(java_string(&text.replace('\\', r"\\")), Ok(text));
        }
    }
}
