//! Builds the SQL condition that selects the rows which may be new since a mark.

use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use ladle_core::Result;
use ladle_databases::database::{Database, Product};
use ladle_values::Spelling;
use ladle_values::order::spell_rank;
use ladle_values::spell::Speller;

use super::gaps::covering;
use super::mark::Mark;

/// With more gaps than this, neighbouring gaps are joined into one range, to keep the SQL short.
const MOST_RANGES: usize = 200;

/// `field` is the check column, with the type in which its ranks are computed.
pub fn condition(start: &Mark, field: &Field, may_be_null: bool, database: &Database) -> Result<String> {
    let (dialect, product) = (database.dialect(), database.product());
    let (name, plain) = ((dialect.quote)(field.name()), Speller { spelling: Spelling::MySql, zone: TimeZone::UTC });
    let literal = |rank: i128| match field.data_type() {
        DataType::Timestamp(_, Some(_)) => Ok((dialect.instants_from)(rank.max(i64::MIN.into()) as i64)),
        // SQLite compares stamps as text, and only the date is written alike in all their spellings.
        own if own.is_temporal() && product == Product::Sqlite => {
            spell_rank(rank, &field.clone().with_data_type(DataType::Date32), &plain).map(|text| format!("'{text}'"))
        }
        own if own.is_temporal() => spell_rank(rank, field, &plain).map(|text| format!("'{text}'")),
        _ => spell_rank(rank, field, &plain),
    };
    let range = |(first, last): (i128, Option<i128>)| -> Result<String> {
        Ok(match (first, last) {
            (i128::MIN, None) => format!("{name} IS NOT NULL"),
            (i128::MIN, Some(last)) => format!("{name} <= {}", literal(last)?),
            (_, None) => format!("{name} >= {}", literal(first)?),
            (_, Some(last)) => format!("{name} BETWEEN {} AND {}", literal(first)?, literal(last)?),
        })
    };
    let gaps = covering(&start.gaps, MOST_RANGES).into_iter().map(|(first, last)| (first, Some(last)));
    let mut terms = gaps.chain([(start.from, None)]).map(range).collect::<Result<Vec<_>>>()?;
    if may_be_null {
        terms.push(format!("{name} IS NULL"));
    }
    // MySQL's zero date is read as NULL too.
    if may_be_null && product == Product::MySql && field.data_type().is_temporal() {
        let is_instant = matches!(field.data_type(), DataType::Timestamp(_, Some(_)));
        terms.push(format!("{name} < {}", if is_instant { "FROM_UNIXTIME(1)" } else { "'0001-01-01'" }));
    }
    Ok(terms.join(" OR "))
}
