//! Finding the words in a user's SQL.

use std::ops::Range;

#[derive(Debug, PartialEq)]
pub struct Word {
    pub text: String,
    pub place: Range<usize>,
    pub is_quoted: bool,
}

/// How strings and comments are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lexicon {
    MySql,
    Standard,
}

impl Lexicon {
    /// The keywords and names of a statement, and each `@`, leaving out strings and comments. Double quotes count as a
    /// name, which they are under ANSI_QUOTES.
    pub fn words(self, sql: &str) -> Vec<Word> {
        let (bytes, is_mysql) = (sql.as_bytes(), self == Self::MySql);
        let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
        let past = |from: usize, end: &str| sql[from..].find(end).map_or(sql.len(), |at| from + at + end.len());
        let (mut words, mut at) = (Vec::new(), 0);
        while at < bytes.len() {
            let start = at;
            match bytes[at..] {
                [b'-', b'-', ..] if !is_mysql => at = past(at, "\n"),
                [b'$', b'$', ..] if !is_mysql => at = past(at + 2, "$$"),
                [b'#', ..] | [b'-', b'-', b' ' | b'\t' | b'\n' | b'\r', ..] if is_mysql => at = past(at, "\n"),
                // The server runs what is in these comments.
                [b'/', b'*', b'!', ..] if is_mysql => at += 3,
                [b'/', b'*', ..] => at = past(at + 2, "*/"),
                [mark @ (b'\'' | b'"' | b'`'), ..] => {
                    let escapes = if is_mysql {
                        mark != b'`'
                    } else {
                        matches!(bytes[..at], [.., b' ' | b'=' | b'(' | b',', b'E' | b'e'])
                    };
                    at += 1;
                    while at < bytes.len() && (bytes[at] != mark || bytes.get(at + 1) == Some(&mark)) {
                        at += if bytes[at] == mark || (bytes[at] == b'\\' && escapes) { 2 } else { 1 };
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

    pub fn has_keyword(self, sql: &str, keywords: &[&str]) -> bool {
        self.words(sql)
            .iter()
            .any(|word| !word.is_quoted && keywords.iter().any(|keyword| word.text.eq_ignore_ascii_case(keyword)))
    }

    /// The query with each of Sqoop's `$CONDITIONS` replaced.
    pub fn fill_conditions(self, sql: &str, condition: &str) -> String {
        let mut filled = sql.to_owned();
        for word in self.words(sql).iter().rev().filter(|word| !word.is_quoted && word.text == "$CONDITIONS") {
            filled.replace_range(word.place.clone(), &format!("({condition})"));
        }
        filled
    }
}

#[cfg(test)]
mod tests {
    use super::Lexicon::*;

    #[test]
    fn strings_and_comments_hold_no_words() {
        let sql = "select `a``b`, 'it''s \\' $CONDITIONS' /* limit */ from t -- order\nwhere $CONDITIONS # x";
        let found: Vec<String> = MySql.words(sql).into_iter().map(|word| word.text).collect();
        assert_eq!(found, ["select", "a`b", "from", "t", "where", "$CONDITIONS"]);
        assert_eq!(MySql.fill_conditions(sql, "1 = 1"), sql.replace("where $CONDITIONS", "where (1 = 1)"));
        let sql = r"select '--', '\', E'\'', $$'$$, a # b /* it's */ where $CONDITIONS --'$CONDITIONS";
        assert_eq!(Standard.fill_conditions(sql, "1"), sql.replace("where $CONDITIONS", "where (1)"));
    }

    #[test]
    fn any_text_is_scanned() {
        let mut random = fastrand::Rng::with_seed(7);
        let alphabet: Vec<char> = "a é'\"`\\#-/*!@\n".chars().collect();
        for _ in 0..20_000 {
            let text: String = (0..random.usize(1..12)).map(|_| random.choice(&alphabet).unwrap()).collect();
            assert!(MySql.words(&text).iter().all(|word| text.get(word.place.clone()).is_some()));
        }
    }
}
