//! Moving MariaDB's sequences past the values that a load gives the columns that draw from them.

use std::ops::Range;

use arrow_array::ArrayRef;
use ladle_core::{Error, Result};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use super::table::TargetColumn;
use crate::database::Lexicon::MySql;
use crate::database::loading::sequence_values;
use crate::mysql::connection::Connection;
use crate::mysql::sql::quote;
use crate::mysql::wire::unless_refused;

#[derive(Clone)]
pub struct Sequence {
    name: String,
    step: i128,
    /// The first value that the server had not set aside for use when the load began.
    next: i128,
    /// The values after which the sequence has another that fits the column. A loaded value outside this range is taken
    /// for a marker, since moving past it would exhaust the sequence.
    followed: Range<i128>,
}

/// Finds the sequence of each column whose default is a sequence's next value.
pub fn find(connection: &mut Connection, columns: &mut [TargetColumn]) -> Result<()> {
    for column in columns {
        let words: Vec<String> = MySql.words(&column.default).iter().map(|word| quote(&word.text)).collect();
        let name = words.get(1..).unwrap_or_default().join(".");
        if !connection.peer.is_mariadb || column.default != format!("nextval({name})") {
            continue;
        }
        let ask = "SELECT increment, next_not_cached_value, minimum_value, maximum_value";
        let rows = unless_refused(connection.query(&format!("{ask} FROM {name} WHERE NOT cycle_option")))?;
        let rows = rows.inspect_err(|error| {
            log::warn!("The sequence {name} stays as it is, and may later give a loaded value again: {error}")
        });
        let numbers: Vec<i128> = rows.iter().flatten().flatten().flatten().flat_map(|cell| cell.parse()).collect();
        if let [step, next, least, most] = numbers[..] {
            // With a step of 0, it follows auto_increment_increment by itself.
            let (step, fits) = (if step == 0 { 1 } else { step }, capacity(&column.declared.column));
            let followed = least.max(fits.start) - step.min(0)..(most + 1).min(fits.end) - step.max(0);
            column.sequence = Some(Sequence { name, step, next, followed });
        }
    }
    Ok(())
}

fn capacity(column: &Column) -> Range<i128> {
    let bits = match column.column_type() {
        MYSQL_TYPE_TINY => 8,
        MYSQL_TYPE_SHORT => 16,
        MYSQL_TYPE_INT24 => 24,
        MYSQL_TYPE_LONG => 32,
        _ => 64,
    };
    if column.flags().contains(ColumnFlags::UNSIGNED_FLAG) { 0..1 << bits } else { -(1 << (bits - 1))..1 << (bits - 1) }
}

impl Sequence {
    /// Moves the sequence past the values, by whole steps and never backwards. No rollback undoes this, but a gap in a
    /// sequence is harmless.
    pub fn advance(&self, connection: &mut Connection, values: &ArrayRef) -> Result<()> {
        let Self { name, step, next, followed } = self;
        let Some(values) = sequence_values(values)? else { return Ok(()) };
        let values = values.iter().flatten().map(i128::from);
        let distances = values.filter(|value| followed.contains(value)).map(|value| (value - next) * step.signum());
        let Some(steps) = distances.max().map(|distance| distance.div_euclid(step.abs())) else { return Ok(()) };
        match unless_refused(connection.query(&format!("DO SETVAL({name}, {})", next + steps * step)))? {
            Err(error) if steps >= 0 => Err(Error::usage(format!(
                "the sequence {name} must be moved past the loaded values, or a later insert may get the same; \
                 GRANT INSERT ON {name} to this account, or leave its column out: {error}"
            ))
            .with_cause(error)),
            _ => Ok(()),
        }
    }
}
