//! Fitting rows to the columns of a table that is there already, with Sqoop's conversions but none of its losses.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ladle_core::{Error, Result, SqlType, most_characters};

use super::Spelling;
use super::build::{Faults, Why};
use super::calendar::MICROS_PER_DAY;
use super::convert::convert;
use super::parse::{Parser, unhex};
use super::spell::{Speller, spaced_hex};
use crate::java_time::java_micros;

#[derive(Clone)]
pub struct Fit {
    /// The table's columns.
    pub schema: SchemaRef,
    /// For each column of the table, the position of the source's column that fills it. With none, it is NULL.
    pub columns: Vec<Option<usize>>,
    /// Whether a decimal that fits a floating column keeps its own digits, as it can in a text file.
    pub keeps_digits: bool,
    pub parser: Parser,
}

/// Whether values of one type can be values of the other at all.
pub fn may_fit(from: &Field, to: &Field) -> bool {
    let (old, new) = (SqlType::of(from), SqlType::of(to));
    let is_number = |of: SqlType| !(of.is_string() || of.is_binary() || of.has_date() || of.is_time());
    match new {
        _ if new.is_string() || old.is_string() => true,
        SqlType::BigInt => !old.is_binary(),
        _ => {
            (is_number(old), old.has_date(), old.is_binary()) == (is_number(new), new.has_date(), new.is_binary())
                && !old.is_time()
        }
    }
}

impl Fit {
    pub fn apply(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let (mut faults, mut fields, mut arrays) = (Faults::for_fixed_target(), Vec::new(), Vec::new());
        for (fitted, to) in self.columns.iter().zip(self.schema.fields()) {
            let Some((own, from)) = fitted.map(|index| (batch.column(index), batch.schema_ref().field(index))) else {
                fields.push(to.as_ref().clone());
                arrays.push(new_null_array(to.data_type(), batch.num_rows()));
                continue;
            };
            let array = self.column(own, from, to, &mut faults)?;
            if let Some(most) = most_characters(to) {
                require_whole(&array, to, most, &mut faults);
            }
            let keeps = self.keeps_digits && from.data_type().is_decimal() && to.data_type().is_floating();
            let (field, array) = if keeps { (from, own.clone()) } else { (to.as_ref(), array) };
            fields.push(field.clone().with_name(to.name()));
            arrays.push(array);
        }
        match faults.errors.into_iter().min_by_key(Error::row) {
            Some(error) => Err(error.context("a value does not fit the table")),
            None => Ok(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?),
        }
    }

    fn column(&self, array: &ArrayRef, from: &Field, to: &Field, faults: &mut Faults) -> Result<ArrayRef> {
        let (old, zone) = (SqlType::of(from), &self.parser.zone);
        match to.data_type() {
            DataType::Utf8 if *from.data_type() != DataType::Utf8 => {
                let speller = Speller { spelling: Spelling::Java, zone: zone.clone() };
                if let Some((row, _)) = speller.repeated_wall_times(array).first() {
                    faults.add(to, *row, speller.spell(array, from)?.value(*row), "the clocks showed twice");
                }
                let text = speller.spell(array, from)?;
                self.parser.parse(&if old.is_binary() { spaced_hex(&text)? } else { text }, to, faults)
            }
            DataType::Int64 if old.has_date() || old.is_time() => {
                let micros = java_micros(array, from, zone, 1000, 0..MICROS_PER_DAY)?;
                Ok(Arc::new(micros.as_primitive::<Int64Type>().unary::<_, Int64Type>(|micros| micros / 1000)))
            }
            _ => convert(array, from, to, &self.parser, faults),
        }
    }

    /// Turns rows of the table back into the `source` columns that they were made of.
    pub fn undo(&self, batch: &RecordBatch, source: &SchemaRef) -> Result<RecordBatch> {
        let mut faults = Faults::for_fixed_target();
        let columns = source.fields().iter().enumerate().map(|(index, to)| {
            let place = self.columns.iter().position(|fitted| *fitted == Some(index));
            let place = place.ok_or_else(|| Error::internal(format!("{} is not in the table", to.name())))?;
            let (array, from) = (batch.column(place), self.schema.field(place));
            match super::build::as_bytes(array) {
                Some(text) if from.data_type() != to.data_type() && SqlType::of(to).is_binary() => {
                    Ok(Arc::new(unhex(&text, to, &mut faults)?) as ArrayRef)
                }
                _ => crate::foreign_types::adapt(array, from, to, &self.parser, &mut faults),
            }
        });
        let columns = columns.collect::<Result<_>>()?;
        faults.into_batch(source, columns)
    }
}

/// Hive cuts a longer text short, and drops the spaces at the end of a CHAR.
fn require_whole(texts: &ArrayRef, field: &Field, most: usize, faults: &mut Faults) {
    let is_padded = SqlType::of(field) == SqlType::Char;
    faults.check_cells(field, texts.as_string::<i32>(), |text| {
        require_length(text, most)?;
        if is_padded && text.ends_with(' ') { Err("ends with a space that a CHAR column drops") } else { Ok(()) }
    });
}

/// Refuses a text of more than `most` characters. They are only counted where the text has that many bytes.
#[inline]
pub fn require_length(text: &str, most: usize) -> Result<(), Why> {
    if text.len() > most && text.chars().count() > most { Err("is longer than the column") } else { Ok(()) }
}
