//! Running one statement of the user's, and reporting what it gives as it arrives.

use arrow_schema::DataType;
use ladle_core::{Job, Result, lock};
use ladle_values::Spelling;
use ladle_values::number::{SLOT, write_float};
use mysql_common::constants::ColumnType::*;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::packets::Column;

use super::columns::natural_type;
use super::connection::Reply;
use super::options::Options;
use super::session::{Session, kill_on_cancel};
use crate::database::Answer;

pub fn eval(options: &Options, sql: &str, job: &Job, answer: &mut dyn FnMut(Answer<'_>) -> Result<()>) -> Result<()> {
    let planner = options.planner()?;
    let mut connection = lock(&planner);
    if options.pool.is_none() {
        kill_on_cancel(job, options, [&*connection as &dyn Session].into_iter());
    }
    let (mut types, mut has_result) = (Vec::new(), false);
    let outcome = connection.stream(sql, &mut |reply| match reply {
        Reply::Columns(columns) => {
            (types, has_result) = (columns.iter().map(Column::column_type).collect(), true);
            answer(Answer::Columns(
                &columns
                    .iter()
                    .map(|column| (column.name_str().into_owned(), display_size(column)))
                    .collect::<Vec<_>>(),
            ))
        }
        Reply::Row(cells) => answer(Answer::Row(
            &cells.iter().zip(&types).map(|(cell, kind)| Some(display((*cell)?, *kind))).collect::<Vec<_>>(),
        )),
    })?;
    if has_result { Ok(()) } else { answer(Answer::Updated(outcome.affected_rows)) }
}

/// The value as Connector/J words it.
fn display(cell: &[u8], column_type: ColumnType) -> String {
    let text = String::from_utf8_lossy(cell).into_owned();
    match (column_type, text.parse::<f64>()) {
        (MYSQL_TYPE_BIT, _) => cell.iter().fold(0u64, |number, byte| number << 8 | u64::from(*byte)).to_string(),
        (MYSQL_TYPE_YEAR, _) => text + "-01-01",
        (MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE, Ok(number)) => {
            let mut slot = [0; SLOT];
            let length = write_float(number, Spelling::Java, &mut slot);
            String::from_utf8_lossy(&slot[..length]).into_owned()
        }
        _ => text,
    }
}

/// Connector/J's display size, by which Sqoop lays out its table: characters or digits, without sign and point.
fn display_size(column: &Column) -> usize {
    let length = column.column_length() as usize;
    let is_signed = !column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    match (column.column_type(), natural_type(column, false)) {
        (_, (_, sql_type)) if sql_type.is_string() => length / 4,
        (MYSQL_TYPE_NEWDECIMAL, (DataType::Decimal128(precision, _), _)) => precision.into(),
        (MYSQL_TYPE_TINY, _) => length.min(3),
        (MYSQL_TYPE_SHORT, _) => length.min(5),
        (MYSQL_TYPE_INT24, _) if is_signed => length.min(7),
        (MYSQL_TYPE_LONG, _) => length.min(10),
        (MYSQL_TYPE_LONGLONG, _) if is_signed => length.min(19),
        _ => length,
    }
}
