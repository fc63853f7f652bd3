//! A condition that picks some of a selection's rows, and the spelling in which it is stored.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

const BEFORE_SHARD: &str = "/* shard ";
const AFTER_SHARD: &str = "*/ ";

/// The rows that pass some SQL, in one shard or in all.
///
/// An import that can be resumed stores conditions, and a cluster sends them to its executors, as [`fmt::Display`]
/// writes them. That spelling must not change, and [`FromStr`] reads it back.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Condition {
    /// SQL on the columns of the table, or of the query's result.
    pub sql: String,
    /// The position of the only shard to read, counted from 0.
    pub shard: Option<usize>,
}

impl Condition {
    /// A condition for every shard.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), shard: None }
    }

    pub fn all_rows() -> Self {
        Self::new("TRUE")
    }

    /// Reads the stored spelling. Any text is a condition, so this cannot fail.
    pub fn from_stored(text: &str) -> Self {
        let of_one_shard = text.strip_prefix(BEFORE_SHARD).and_then(|rest| {
            let (shard, sql) = rest.split_once(AFTER_SHARD)?;
            Some(Self { sql: sql.into(), shard: Some(shard.parse().ok()?) })
        });
        of_one_shard.unwrap_or_else(|| Self::new(text))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.shard {
            Some(shard) => write!(f, "{BEFORE_SHARD}{shard}{AFTER_SHARD}{}", self.sql),
            None => f.write_str(&self.sql),
        }
    }
}

impl FromStr for Condition {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::from_stored(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_spelling_stays_as_it_was_released() {
        for (stored, shard, sql) in [
            ("/* shard 12*/ `id` < '*/ '", Some(12), "`id` < '*/ '"),
            ("`id` >= 5", None, "`id` >= 5"),
            ("/* shard key */ TRUE", None, "/* shard key */ TRUE"),
        ] {
            let condition = Condition { sql: sql.into(), shard };
            assert_eq!(condition.to_string(), stored);
            assert_eq!(stored.parse(), Ok(condition));
        }
    }
}
