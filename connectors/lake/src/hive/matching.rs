//! Matching a source's columns to a table's.

use arrow_schema::{DataType, Field, Schema};
use ladle_core::{Error, Remedy, Result, SqlType, is_key, mark_key};
use ladle_formats::position;
use ladle_values::fit::may_fit;

use super::definition::Column;
use super::types::field_of;

/// For each of the table's `columns`, the index of the source's column that fills it. They are matched by name, or by
/// position if the counts agree and no name matches. `taken` lists the source's columns that are partition keys.
pub fn match_columns(source: &Schema, taken: &[usize], columns: &[Column]) -> Result<Vec<Option<usize>>> {
    let free: Vec<usize> = (0..source.fields().len()).filter(|index| !taken.contains(index)).collect();
    let mut matches = vec![None; columns.len()];
    for &index in &free {
        let place = position(source.field(index), columns.iter().map(|column| column.name.as_str()));
        if let Some(twin) = place.and_then(|place| matches[place].replace(index)) {
            let name = source.field(twin).name();
            return Err(Error::usage(format!("two columns are named {name}; give one another name with AS")));
        }
    }
    if free.len() == columns.len() && matches.iter().all(Option::is_none) {
        log::info!("No column has the name of one of the table's, so they are matched by position.");
        return Ok(free.into_iter().map(Some).collect());
    }
    Ok(matches)
}

pub fn unmatched(name: &str, columns: &[Column]) -> Error {
    let names: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    Error::usage(format!("it has no column {name}; its columns are {}", names.join(", ")))
        .with_remedy(Remedy::AddColumns)
}

/// The field to write for one of the table's columns, which is filled from the source's column at index `from`.
pub fn fitted(column: &Column, source: &Schema, from: Option<usize>) -> Result<Field> {
    let Column { name, hive_type, .. } = column;
    let mut field = field_of(column)
        .ok_or_else(|| Error::usage(format!("column {name} has the type {hive_type}, which ladle does not write")))?;
    if let Some(from) = from.map(|index| source.field(index)) {
        if !may_fit(from, &field) {
            let own: &str = SqlType::of(from).into();
            return Err(Error::usage(format!("column {name} is {hive_type}, which cannot take the source's {own}")));
        }
        // Hive has one type for both, and the files say which they hold.
        if let (DataType::Timestamp(..), own @ DataType::Timestamp(..)) = (field.data_type(), from.data_type()) {
            field = field.with_data_type(own.clone());
        }
        field = if is_key(from) { mark_key(field) } else { field };
    }
    Ok(field)
}
