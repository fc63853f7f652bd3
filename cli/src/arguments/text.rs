//! The flags that describe delimited text.

use clap::Args;
use ladle_formats::text::{Dialect, NullTokens};
use ladle_lake::files::TextInput;

use super::literals::{delimiter, java_string};

#[derive(Args, Default)]
#[command(next_help_heading = "Text")]
pub struct TextOut {
    /// The field delimiter: a character, \t, \001 or \0x01 [default: ,]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    fields_terminated_by: Option<char>,
    /// The line delimiter [default: \n]
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    lines_terminated_by: Option<char>,
    /// Enclose every field in this
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    enclosed_by: Option<char>,
    /// Enclose the fields that hold a delimiter in this
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    optionally_enclosed_by: Option<char>,
    /// The escape character
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    escaped_by: Option<char>,
    /// Comma, line feed, backslash as escape, and single quotes where needed
    #[arg(long)]
    mysql_delimiters: bool,
    /// The text of NULL in string columns [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_string)]
    null_string: Option<String>,
    /// The text of NULL in other columns [default: null]
    #[arg(long, value_name = "TEXT", value_parser = java_string)]
    null_non_string: Option<String>,
}

impl TextOut {
    /// `None` if no flag speaks of it.
    pub fn dialect(&self) -> Option<Dialect> {
        if self.mysql_delimiters {
            return Some(Dialect::MYSQL);
        }
        let enclose = self.enclosed_by.or(self.optionally_enclosed_by);
        self.fields_terminated_by.or(self.lines_terminated_by).or(enclose).or(self.escaped_by)?;
        Some(Dialect {
            field: self.fields_terminated_by.unwrap_or(Dialect::PLAIN.field),
            line: self.lines_terminated_by.unwrap_or(Dialect::PLAIN.line),
            enclose: unless_nul(enclose),
            always_enclose: unless_nul(self.enclosed_by).is_some(),
            escape: unless_nul(self.escaped_by),
        })
    }

    pub fn nulls(&self) -> NullTokens {
        NullTokens { string: self.null_string.clone(), non_string: self.null_non_string.clone() }
    }
}

/// To Sqoop, NUL means that the character is not set.
fn unless_nul(character: Option<char>) -> Option<char> {
    character.filter(|character| *character != '\0')
}

/// An import accepts these too, for Sqoop's generated class, and does nothing with them.
#[derive(Args)]
#[command(next_help_heading = "Text input")]
pub struct TextIn {
    /// The field delimiter of the files that are read
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_fields_terminated_by: Option<char>,
    /// Their line delimiter
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_lines_terminated_by: Option<char>,
    /// What encloses every field
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_enclosed_by: Option<char>,
    /// What encloses some fields
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_optionally_enclosed_by: Option<char>,
    /// Their escape character
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    input_escaped_by: Option<char>,
    /// The text that means NULL in string columns
    #[arg(long, value_name = "TEXT", value_parser = java_string)]
    input_null_string: Option<String>,
    /// The text that means NULL in other columns
    #[arg(long, value_name = "TEXT", value_parser = java_string)]
    input_null_non_string: Option<String>,
}

/// All that describes text files to be read. As in Sqoop, an output flag stands in for its missing input flag.
#[derive(Args)]
pub struct TextFiles {
    #[command(flatten)]
    pub output: TextOut,
    #[command(flatten)]
    input: TextIn,
    /// The first line of each file names its columns, in text that is read and in text that is written
    #[arg(long, help_heading = "Text")]
    pub header: bool,
    /// The same, only of the text that is read
    #[arg(long, help_heading = "Text input")]
    input_header: bool,
    /// The longest record to take, in megabytes
    #[arg(long, help_heading = "Text input", value_name = "MB", default_value = "64", value_parser = clap::value_parser!(u16).range(1..=2000))]
    max_record_size: u16,
}

impl TextFiles {
    pub fn input(&self, has_mysql_nulls: bool) -> TextInput {
        self.read_with(&self.output, has_mysql_nulls)
    }

    /// For a tool that writes text as it reads it. `None` if no flag speaks of it.
    pub fn dialect(&self) -> Option<Dialect> {
        let TextInput { field, line, enclose, escape, .. } = self.input(false);
        field.or(line).or(enclose).or(escape)?;
        let always_enclose = enclose.is_some() && self.always_encloses();
        Some(Dialect {
            field: field.unwrap_or(Dialect::PLAIN.field),
            line: line.unwrap_or(Dialect::PLAIN.line),
            enclose,
            always_enclose,
            escape,
        })
    }

    pub fn always_encloses(&self) -> bool {
        self.input.input_enclosed_by.or(self.output.enclosed_by).is_some()
    }

    /// For a tool whose output flags describe other files.
    pub fn input_only(&self) -> TextInput {
        self.read_with(&TextOut::default(), false)
    }

    fn read_with(&self, output: &TextOut, has_mysql_nulls: bool) -> TextInput {
        let input = &self.input;
        let fallback = output.dialect();
        let chosen = |own: Option<char>, other: Option<char>| unless_nul(own).or(other);
        let token = |own: &Option<String>, other: &Option<String>| own.clone().or(other.clone());
        TextInput {
            field: chosen(
                input.input_fields_terminated_by,
                output.fields_terminated_by.filter(|_| !output.mysql_delimiters),
            )
            .or(output.mysql_delimiters.then_some(',')),
            line: chosen(input.input_lines_terminated_by, fallback.as_ref().map(|dialect| dialect.line)),
            enclose: chosen(
                input.input_enclosed_by.or(input.input_optionally_enclosed_by),
                fallback.as_ref().and_then(|dialect| dialect.enclose),
            ),
            escape: chosen(input.input_escaped_by, fallback.and_then(|dialect| dialect.escape)),
            nulls: NullTokens {
                string: token(&input.input_null_string, &output.null_string),
                non_string: token(&input.input_null_non_string, &output.null_non_string),
            },
            has_mysql_nulls,
            has_header: self.header || self.input_header,
            is_hives: false,
            skipped_lines: 0,
            most_record_bytes: usize::from(self.max_record_size) << 20,
        }
    }
}
