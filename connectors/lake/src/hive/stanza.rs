//! The end of a CREATE TABLE statement, which Sqoop calls HCatalog's storage stanza.

use std::iter::Peekable;
use std::str::FromStr;

use ladle_formats::text::{Dialect, TextFormat};

use super::definition::Column;
use super::storage::{ESCAPE, FIELD, NULL};
use super::types::normalized;
use super::wire::Properties;
use crate::files::FileFormat;

#[derive(Clone, Default)]
pub struct Stanza {
    pub(super) format: Option<FileFormat>,
    pub(super) keys: Vec<Column>,
    pub(super) serde_properties: Properties,
    pub(super) properties: Properties,
    pub(super) location: Option<String>,
}

#[derive(PartialEq)]
enum Token {
    Word(String),
    Text(String),
}

fn tokens(text: &str) -> Result<Vec<Token>, String> {
    let (mut rest, mut tokens) = (text.chars().peekable(), Vec::new());
    let is_in_word = |character: &char| character.is_alphanumeric() || "_`".contains(*character);
    while let Some(first) = rest.find(|character| !character.is_whitespace() && *character != ';') {
        tokens.push(match first {
            '\'' | '"' => Token::Text(literal(first, &mut rest).ok_or("a quote is not closed")?),
            _ if is_in_word(&first) => {
                let word: String = [first].into_iter().chain(std::iter::from_fn(|| rest.next_if(is_in_word))).collect();
                Token::Word(word.replace('`', "").to_lowercase())
            }
            _ => Token::Word(first.into()),
        });
    }
    Ok(tokens)
}

fn literal(quote: char, rest: &mut Peekable<std::str::Chars<'_>>) -> Option<String> {
    let mut text = String::new();
    loop {
        text.push(match rest.next()? {
            end if end == quote => return Some(text),
            '\\' => match rest.next()? {
                't' => '\t',
                'n' => '\n',
                'u' => char::from_u32(u32::from_str_radix(&rest.take(4).collect::<String>(), 16).ok()?)?,
                digit @ ('0' | '1') => {
                    u8::from_str_radix(&[digit].into_iter().chain(rest.take(2)).collect::<String>(), 8).ok()?.into()
                }
                other => other,
            },
            other => other,
        });
    }
}

struct Tokens(std::collections::VecDeque<Token>);

impl Tokens {
    /// Takes these words if they come next.
    fn take(&mut self, words: &str) -> bool {
        let words: Vec<Token> = words.split(' ').map(|word| Token::Word(word.into())).collect();
        let is_next = self.0.iter().take(words.len()).eq(&words);
        self.0.drain(..if is_next { words.len() } else { 0 });
        is_next
    }

    fn word(&mut self) -> Result<String, String> {
        if let Some(Token::Word(word)) = self.0.pop_front() { Ok(word) } else { Err("a word is missing".into()) }
    }

    fn text(&mut self) -> Result<String, String> {
        if let Some(Token::Text(text)) = self.0.pop_front() { Ok(text) } else { Err("a quoted text is missing".into()) }
    }

    /// Items between commas, up to the closing parenthesis.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T, String>) -> Result<Vec<T>, String> {
        let mut items = vec![item(self)?];
        while !self.take(")") {
            self.take(",");
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn column(&mut self) -> Result<Column, String> {
        let (name, mut hive_type) = (self.word()?, self.word()?);
        if self.take("(") {
            hive_type += &format!("({})", self.list(Self::word)?.join(","));
        }
        let comment = if self.take("comment") { self.text()? } else { String::new() };
        Ok(Column { name, hive_type: normalized(&hive_type), comment })
    }

    fn property(&mut self) -> Result<(String, String), String> {
        let key = self.text()?;
        self.take("=");
        Ok((key, self.text()?))
    }
}

impl FromStr for Stanza {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // A stanza without the escape clause gets none.
        let dialect = Some(Dialect { field: '\u{1}', ..Dialect::PLAIN });
        let (mut tokens, mut stanza) = (Tokens(tokens(text)?.into()), Self::default());
        let delimiters = [("fields terminated by", FIELD), ("escaped by", ESCAPE), ("null defined as", NULL)];
        while !tokens.0.is_empty() {
            if tokens.take("stored as") {
                stanza.format = match tokens.word()?.as_str() {
                    "orc" | "orcfile" => Some(FileFormat::Orc),
                    "parquet" | "parquetfile" => Some(FileFormat::Parquet),
                    "avro" | "avrofile" => Some(FileFormat::Avro),
                    "textfile" => stanza.format.or(Some(FileFormat::Text(TextFormat::default()))),
                    other => {
                        let name = other.replace("rcfile", "RCFile");
                        return Err(format!("ladle does not write {name}; it writes orc, parquet, avro and textfile"));
                    }
                };
            } else if tokens.take("row format delimited") {
                stanza.format =
                    Some(FileFormat::Text(TextFormat { dialect: dialect.clone(), ..TextFormat::default() }));
                stanza.serde_properties.insert(NULL.into(), "\\N".into());
            } else if let Some((_, key)) = delimiters.iter().find(|(words, _)| tokens.take(words)) {
                stanza.serde_properties.insert((*key).into(), tokens.text()?);
            } else if tokens.take("lines terminated by") {
                (tokens.text()? == "\n").then_some(()).ok_or("Hive's lines end in \\n")?;
            } else if tokens.take("partitioned by (") {
                stanza.keys = tokens.list(Tokens::column)?;
            } else if tokens.take("tblproperties (") {
                stanza.properties.extend(tokens.list(Tokens::property)?);
            } else if tokens.take("comment") {
                stanza.properties.insert("comment".into(), tokens.text()?);
            } else if tokens.take("location") {
                stanza.location = Some(tokens.text()?);
            } else if tokens.take("clustered") {
                return Err("ladle does not write bucketed tables".into());
            } else {
                let word = tokens.word().unwrap_or_default();
                return Err(format!(
                    "{word:?} is not understood; it may have PARTITIONED BY, ROW FORMAT DELIMITED, STORED AS, LOCATION, \
                     COMMENT and TBLPROPERTIES"
                ));
            }
        }
        Ok(stanza)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_part_of_a_stanza_is_read_or_refused_without_a_panic() {
        let text = r#"Partitioned by (`d` DECIMAL(8, 2) comment 'é', s string) row format delimited fields terminated by '\001'
            escaped by '\\' stored as textfile tblproperties ("a"="b", 'c' = '\u00e9');"#;
        let stanza: Stanza = text.parse().unwrap();
        assert_eq!(
            [&stanza.keys[0].hive_type, &stanza.serde_properties[FIELD], &stanza.properties["c"]],
            ["decimal(8,2)", "\u{1}", "é"]
        );
        let (mut random, characters) = (fastrand::Rng::with_seed(14), text.chars().collect::<Vec<_>>());
        for _ in 0..5000 {
            let [start, end] = [0; 2].map(|_| random.usize(..characters.len()));
            let _ = characters[..start].iter().chain(&characters[end..]).collect::<String>().parse::<Stanza>();
        }
    }
}
