//! The values that Spark gives a column in the files that were written before the column was added.

use std::sync::Arc;

use arrow_array::{ArrayRef, BinaryArray};
use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use ladle_core::{Error, Result};
use ladle_values::build::Faults;
use ladle_values::parse::Parser;
use serde_json::Value;

use super::storage::StorageFormat;

const SCHEMA: &str = "spark.sql.sources.schema";

/// Each column that has a default other than NULL, with that default in Spark's SQL.
pub fn spark_defaults(stored: &StorageFormat) -> Result<Vec<(String, String)>> {
    // A long schema is cut into parts.
    let parts = || (0..).map_while(|part| stored.get(&format!("{SCHEMA}.part.{part}"))).collect::<String>();
    let schema = stored.get(SCHEMA).map_or_else(parts, str::to_owned);
    if !schema.contains("EXISTS_DEFAULT") {
        return Ok(Vec::new());
    }
    let schema: Value = serde_json::from_str(&schema)
        .map_err(|cause| Error::usage(format!("its {SCHEMA} is not JSON")).with_cause(cause))?;
    let default = |field: &Value| {
        let sql =
            field["metadata"]["EXISTS_DEFAULT"].as_str().filter(|sql| !uncast(sql).eq_ignore_ascii_case("null"))?;
        Some((field["name"].as_str()?.to_owned(), sql.to_owned()))
    };
    Ok(schema["fields"].as_array().into_iter().flatten().filter_map(default).collect())
}

fn uncast(sql: &str) -> &str {
    let inner = sql.strip_prefix("CAST(").and_then(|rest| rest.rsplit_once(" AS "));
    inner.map_or(sql, |(value, _)| uncast(value))
}

/// A constant in Spark's SQL, as an array of one row. `None` for any other expression, and for a timestamp, whose zone
/// depends on the Spark session.
pub fn constant(sql: &str, field: &Field) -> Option<ArrayRef> {
    let sql = uncast(sql);
    let bytes = match (sql.strip_suffix('\'').and_then(|open| open.split_once('\'')), field.data_type()) {
        (_, DataType::Timestamp(..)) => return None,
        (Some(("X", digits)), _) => hex::decode(digits).ok()?,
        (Some(("" | "DATE ", text)), _) => unescaped(text)?.into_bytes(),
        (Some(_), _) => return None,
        (None, _) if ["true", "false"].contains(&sql) => sql.into(),
        // Letters after a number give its type.
        (None, _) => {
            Some(sql.trim_end_matches(['Y', 'S', 'L', 'B', 'D'])).filter(|own| own.parse::<f64>().is_ok())?.into()
        }
    };
    let mut faults = Faults::for_fixed_target();
    let array =
        Parser::strict(&TimeZone::UTC).parse(&BinaryArray::from_iter_values([bytes]), field, &mut faults).ok()?;
    let schema = Arc::new(arrow_schema::Schema::new(vec![field.clone()]));
    Some(faults.into_batch(&schema, vec![array]).ok()?.column(0).clone())
}

/// Spark escapes only quotes and backslashes.
fn unescaped(text: &str) -> Option<String> {
    let (mut characters, mut plain) = (text.chars(), String::new());
    while let Some(character) = characters.next() {
        plain.push(match character {
            '\\' => characters.next().filter(|next| matches!(next, '\\' | '\''))?,
            '\'' => return None,
            other => other,
        });
    }
    Some(plain)
}
