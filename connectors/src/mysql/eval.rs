//! Running one statement of the user's, and reporting what it gives as it arrives.

use ladle_engine::{Job, Result};

use super::columns::natural_type;
use super::connection::{Connection, Reply};
use super::options::Options;
use super::session::{Session, kill_on_cancel};
use crate::database::Answer;

pub fn eval(options: &Options, sql: &str, job: &Job, answer: &mut dyn FnMut(Answer<'_>) -> Result<()>) -> Result<()> {
    let mut connection = Connection::open(options)?;
    kill_on_cancel(job, options, [&connection as &dyn Session].into_iter());
    let (mut is_bit, mut has_result) = (Vec::new(), false);
    let outcome = connection.stream(sql, &mut |reply| match reply {
        Reply::Columns(columns) => {
            has_result = true;
            is_bit = columns
                .iter()
                .map(|column| column.column_type() == mysql_common::constants::ColumnType::MYSQL_TYPE_BIT)
                .collect();
            answer(Answer::Columns(
                &columns
                    .iter()
                    .map(|column| (column.name_str().into_owned(), display_size(column)))
                    .collect::<Vec<_>>(),
            ))
        }
        Reply::Row(cells) => {
            let text = |(cell, is_bit): (&Option<&[u8]>, &bool)| match (*cell)? {
                bits if *is_bit => {
                    Some(bits.iter().fold(0u64, |number, byte| number << 8 | u64::from(*byte)).to_string())
                }
                bytes => Some(String::from_utf8_lossy(bytes).into_owned()),
            };
            answer(Answer::Row(&cells.iter().zip(&is_bit).map(text).collect::<Vec<_>>()))
        }
    })?;
    if has_result { Ok(()) } else { answer(Answer::Updated(outcome.affected_rows)) }
}

/// Connector/J's display size, by which Sqoop lays out its table: characters or digits, without sign and point.
fn display_size(column: &mysql_common::packets::Column) -> usize {
    let length = column.column_length() as usize;
    match natural_type(column, false) {
        (_, sql_type) if sql_type.is_string() => length / 4,
        (arrow_schema::DataType::Decimal128(precision, _), ladle_engine::SqlType::Decimal) => precision.into(),
        (arrow_schema::DataType::Int32, ladle_engine::SqlType::Int) => length.min(10),
        (arrow_schema::DataType::Int64, _) => length.min(19),
        _ => length,
    }
}
