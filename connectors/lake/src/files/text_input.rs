//! How the text of a file is to be read.

use arrow_schema::Field;
use ladle_core::{Result, SqlType};
use ladle_formats::Codec;
use ladle_formats::text::{Dialect, NullTokens, Syntax, TextFormat};
use ladle_values::Spelling;

use super::listing::DataFile;
use super::markers::Marker;

/// What the user said about the text. The rest comes from its Hive table, ladle's markers, the file's extension, or
/// Sqoop's defaults.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TextInput {
    pub field: Option<char>,
    pub line: Option<char>,
    pub enclose: Option<char>,
    pub escape: Option<char>,
    pub nulls: NullTokens,
    /// NULL is written as for `LOAD DATA` and by mysqldump: `\N` or `NULL`.
    pub has_mysql_nulls: bool,
    /// The first line names the columns.
    pub has_header: bool,
    pub most_record_bytes: usize,
    /// Binary values are in Base64, and a file may lack the last columns.
    pub is_hives: bool,
    /// How many lines at the top are no records.
    pub skipped_lines: usize,
}

impl Default for TextInput {
    fn default() -> Self {
        let nulls = NullTokens::default();
        Self {
            field: None,
            line: None,
            enclose: None,
            escape: None,
            nulls,
            has_mysql_nulls: false,
            has_header: false,
            most_record_bytes: 64 << 20,
            is_hives: false,
            skipped_lines: 0,
        }
    }
}

impl TextInput {
    /// The settings that read back what `format` writes.
    pub fn of(format: &TextFormat) -> Self {
        let dialect = format.dialect.as_ref();
        let token = |chosen: &Option<String>| chosen.clone().or(format.hive.as_ref().map(|hive| hive.null.clone()));
        Self {
            field: dialect.map(|dialect| dialect.field),
            line: dialect.map(|dialect| dialect.line),
            enclose: dialect.and_then(|dialect| dialect.enclose),
            escape: dialect.and_then(|dialect| dialect.escape),
            nulls: NullTokens { string: token(&format.nulls.string), non_string: token(&format.nulls.non_string) },
            has_mysql_nulls: format.spelling == Spelling::MySql,
            has_header: format.has_header,
            most_record_bytes: 2000 << 20,
            is_hives: format.hive.is_some(),
            ..Self::default()
        }
    }

    /// Fills in what the user left open from the file's table, or else from its markers.
    pub(super) fn for_file(&self, file: &DataFile) -> Self {
        let has = |marker| file.markers.contains(&marker);
        let other = file.declared.as_deref().cloned().unwrap_or_else(|| {
            let null = has(Marker::HiveNull).then(|| "\\N".to_owned());
            Self {
                field: has(Marker::Hive).then_some('\u{1}'),
                escape: has(Marker::Escaped).then_some('\\'),
                nulls: NullTokens { string: null.clone(), non_string: null },
                is_hives: has(Marker::Hive),
                skipped_lines: usize::from(has(Marker::Header) && !self.has_header),
                ..Self::default()
            }
        });
        let NullTokens { string, non_string } = self.nulls.clone();
        Self {
            field: self.field.or(other.field),
            escape: self.escape.or(other.escape),
            nulls: NullTokens {
                // A Hive table has one token for all types.
                non_string: non_string.or(other.nulls.non_string).or(string.clone().filter(|_| has(Marker::Hive))),
                string: string.or(other.nulls.string),
            },
            is_hives: self.is_hives || other.is_hives,
            skipped_lines: other.skipped_lines,
            ..self.clone()
        }
    }

    pub(super) fn syntax(&self, file: &DataFile) -> Result<Syntax> {
        let is_quoted = file.markers.contains(&Marker::Quoted) && file.declared.is_none();
        let name = file.entry.name.to_ascii_lowercase();
        let name = name.strip_suffix(Codec::of_file(&name).suffix()).unwrap_or(&name);
        let is_spreadsheet = (name.ends_with(".csv") || name.ends_with(".tsv")) && !self.is_hives;
        let is_rfc = is_quoted || is_spreadsheet;
        let dialect = Dialect {
            field: self.field.unwrap_or(if name.ends_with(".tsv") { '\t' } else { ',' }),
            line: self.line.unwrap_or('\n'),
            enclose: self.enclose.or(is_rfc.then_some('"')),
            always_enclose: false,
            escape: self.escape,
        };
        dialect.check()?;
        let skips_empty_rows = (is_spreadsheet || self.has_header) && !file.is_job_output;
        Ok(Syntax {
            dialect,
            enclosed_null_is_text: is_quoted || self.has_mysql_nulls || (is_rfc && self.enclose.is_none()),
            escaped_null_is_text: self.is_hives,
            skips_empty_rows,
        })
    }

    pub(super) fn null_tokens(&self, field: &Field) -> Vec<Vec<u8>> {
        let defaults = NullTokens::defaults(self.has_mysql_nulls);
        let tokens = self.nulls.chosen_for(field).map_or(defaults.to_vec(), |chosen| vec![chosen]);
        let sql_type = SqlType::of(field);
        // Sqoop fills a Hive table with a token that Hive takes for NULL where it is no value of the type.
        let others = [""].into_iter().chain(["null", "NULL"].into_iter().filter(|_| self.is_hives));
        let others = others.filter(|_| !sql_type.is_string() && !sql_type.is_binary());
        tokens.into_iter().chain(others).map(Vec::from).collect()
    }
}
