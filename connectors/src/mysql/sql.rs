//! Writing names and values into SQL, and finding the words in a user's SQL.

use std::ops::Range;

pub fn quote(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

/// The name without backticks that the user put around it.
pub fn unquote(name: &str) -> String {
    let inner = name.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
    inner.map_or(name.to_owned(), |inner| inner.replace("``", "`"))
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02X}")).collect()
}

/// Hex means the same under every `sql_mode`.
pub fn text_literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", hex(text.as_bytes()))
}

/// The user's SQL in parentheses. The line break ends a trailing comment.
pub fn parenthesized(sql: &str) -> String {
    let has_comment = sql.contains('#') || sql.contains("--");
    format!("({sql}{})", if has_comment { "\n" } else { "" })
}

#[derive(Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub place: Range<usize>,
    pub is_quoted: bool,
}

/// The keywords and names of a statement, and each `@`, leaving out strings and comments. Double quotes count as a
/// name, which they are under ANSI_QUOTES.
pub fn words(sql: &str) -> Vec<Word> {
    let bytes = sql.as_bytes();
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let past = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
    let (mut words, mut at) = (Vec::new(), 0);
    while at < bytes.len() {
        let start = at;
        match bytes[at..] {
            [b'#', ..] | [b'-', b'-', b' ' | b'\t' | b'\n' | b'\r', ..] => at = past(at, "\n"),
            // The server runs what is in these.
            [b'/', b'*', b'!', ..] => at += 3,
            [b'/', b'*', ..] => at = past(at + 2, "*/"),
            [mark @ (b'\'' | b'"' | b'`'), ..] => {
                at += 1;
                while at < bytes.len() && (bytes[at] != mark || bytes.get(at + 1) == Some(&mark)) {
                    at += if bytes[at] == mark || (bytes[at] == b'\\' && mark != b'`') { 2 } else { 1 };
                }
                if mark != b'\'' && at < bytes.len() {
                    words.push(Word {
                        text: sql[start + 1..at].replace("``", "`"),
                        place: start..at + 1,
                        is_quoted: true,
                    });
                }
                at += 1;
            }
            [first, ..] if is_word(&first) || first == b'@' => {
                at += bytes[at..].iter().take_while(|byte| is_word(byte)).count().max(1);
                words.push(Word { text: sql[start..at].to_owned(), place: start..at, is_quoted: false });
            }
            _ => at += 1,
        }
    }
    words
}

pub fn has_keyword(sql: &str, keywords: &[&str]) -> bool {
    words(sql)
        .iter()
        .any(|word| !word.is_quoted && keywords.iter().any(|keyword| word.text.eq_ignore_ascii_case(keyword)))
}

/// The query with each of Sqoop's `$CONDITIONS` replaced.
pub fn fill_conditions(sql: &str, condition: &str) -> String {
    let mut filled = sql.to_owned();
    for word in words(sql).iter().rev().filter(|word| !word.is_quoted && word.text == "$CONDITIONS") {
        filled.replace_range(word.place.clone(), &format!("({condition})"));
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn strings_and_comments_hold_no_words() {
        let sql = "select `a``b`, 'it''s \\' $CONDITIONS' /* limit */ from t -- order\nwhere $CONDITIONS # x";
        let found: Vec<String> = words(sql).into_iter().map(|word| word.text).collect();
        assert_eq!(found, ["select", "a`b", "from", "t", "where", "$CONDITIONS"]);
        assert_eq!(fill_conditions(sql, "1 = 1"), sql.replace("where $CONDITIONS", "where (1 = 1)"));
    }

    #[test]
    fn any_text_is_scanned_and_a_quoted_name_is_one_word() {
        let mut random = fastrand::Rng::with_seed(7);
        let alphabet: Vec<char> = "a é'\"`\\#-/*!@\n".chars().collect();
        for _ in 0..20_000 {
            let text: String = (0..random.usize(1..12)).map(|_| random.choice(&alphabet).unwrap()).collect();
            assert!(words(&text).iter().all(|word| text.get(word.place.clone()).is_some()));
            assert_eq!(words(&quote(&text)).into_iter().map(|word| word.text).collect::<Vec<_>>(), [text.as_str()]);
            assert_eq!(unquote(&quote(&text)), text);
        }
    }
}
