//! The characters that give delimited text its structure.

use arrow_schema::Field;
use ladle_core::{Error, Result, SqlType};

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Dialect {
    pub field: char,
    pub line: char,
    pub enclose: Option<char>,
    pub always_enclose: bool,
    pub escape: Option<char>,
}

impl Dialect {
    /// Sqoop's default.
    pub const PLAIN: Self = Self { field: ',', line: '\n', enclose: None, always_enclose: false, escape: None };
    pub const MYSQL: Self = Self { enclose: Some('\''), escape: Some('\\'), ..Self::PLAIN };
    #[cfg(test)]
    pub const RFC_4180: Self = Self { enclose: Some('"'), escape: Some('"'), ..Self::PLAIN };

    /// Whether an encloser inside a value is written twice, as in CSV.
    pub(crate) fn doubles_encloser(&self) -> bool {
        self.enclose.is_some() && self.enclose == self.escape
    }

    pub fn check(&self) -> Result<()> {
        let clash = [Some(self.line), self.enclose, self.escape].contains(&Some(self.field))
            || [self.enclose, self.escape].contains(&Some(self.line));
        if clash {
            return Err(Error::usage(
                "the field and line delimiters must differ from each other, and from the encloser and escape",
            ));
        }
        Ok(())
    }
}

/// The text of NULL, where the user chose one.
#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct NullTokens {
    pub string: Option<String>,
    pub non_string: Option<String>,
}

impl NullTokens {
    /// What is read as NULL where the user chose nothing. The first is what is written.
    pub fn defaults(is_mysql: bool) -> &'static [&'static str] {
        if is_mysql { &["NULL", "\\N"] } else { &["null"] }
    }

    pub fn chosen_for(&self, field: &Field) -> Option<&str> {
        if SqlType::of(field).is_string() { self.string.as_deref() } else { self.non_string.as_deref() }
    }
}
