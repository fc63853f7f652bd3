//! Finding the values that the server would change without even a warning, before they are sent.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, BinaryArray, RecordBatch};
use arrow_schema::DataType;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Remedy, Result, SqlType};
use ladle_values::build::{Faults, Why, as_bytes, utf8};
use ladle_values::calendar::{Civil, has_zero_part, is_repeated, parse_time};
use ladle_values::convert::convert;
use ladle_values::number::{OUT_OF_RANGE, WOULD_ROUND, Written, parse_float};
use ladle_values::parse::Parser;
use ladle_values::spell::{Speller, rewrite};
use ladle_values::{Spelling, ZeroDates};

use super::table::{TargetColumn, TargetTable};
use crate::database::loading::checked_rows;

pub struct RowChecker {
    pub columns: Vec<TargetColumn>,
    /// The zone in which a wall time is read when its column holds instants.
    zone: TimeZone,
    pub session_zone: TimeZone,
}

impl RowChecker {
    pub fn new(table: &TargetTable, zone: TimeZone, session_zone: TimeZone) -> Self {
        Self { columns: table.loaded().cloned().collect(), zone, session_zone }
    }

    /// The batch in the columns' own types, without the rows that the job sets aside.
    pub fn check(&self, batch: &RecordBatch, job: &Job) -> Result<RecordBatch> {
        let parser = Parser { zone: self.zone.clone(), zero_dates: ZeroDates::Refuse, job: job.clone() };
        checked_rows(batch, &self.columns, job, |column, array, field, faults| {
            if column.refuses_null && array.null_count() > 0 {
                let nulls = (0..array.len()).filter(|row| array.is_null(*row));
                faults.errors.extend(nulls.map(|row| refused_null(column).at_row(row)));
            }
            let array = match as_bytes(array).filter(|_| column.takes_zero_dates) {
                Some(text) => self.keeping_zero_dates(&text, column, &parser, faults)?,
                None => self.checked(convert(array, field, &column.field, &parser, faults)?, column, faults)?,
            };
            Ok((&column.field, array))
        })
    }

    /// For each row, whether it has an instant whose wall time occurs twice in the session's zone.
    pub fn rows_needing_utc(&self, batch: &RecordBatch) -> Vec<bool> {
        let mut needs = vec![false; batch.num_rows()];
        let instants =
            batch.columns().iter().filter(|array| matches!(array.data_type(), DataType::Timestamp(_, Some(_))));
        for array in instants.filter(|_| self.session_zone.to_fixed_offset().is_err()) {
            for (needs, micros) in needs.iter_mut().zip(array.as_primitive::<TimestampMicrosecondType>()) {
                *needs |= micros.is_some_and(|micros| is_repeated(&self.session_zone, micros));
            }
        }
        needs
    }

    /// Notes the converted values that the column would round or misread, and returns the array to send.
    fn checked(&self, array: ArrayRef, column: &TargetColumn, faults: &mut Faults) -> Result<ArrayRef> {
        let (field, declared) = (&column.field, &column.declared);
        let unit = 10i64.pow(6 - u32::from(declared.column.decimals().min(6)));
        let fraction = |micros: i64| if micros % unit == 0 { Ok(()) } else { Err(WOULD_ROUND) };
        let spell =
            |array: &dyn Array| Speller { spelling: Spelling::MySql, zone: self.zone.clone() }.spell(array, field);
        let mut each = |check: &dyn Fn(&[u8]) -> Result<(), Why>| {
            faults.check_cells(field, &spell(&array)?, check);
            Ok::<_, Error>(())
        };
        match (column.sql_type(), array.data_type(), declared.digits, &declared.members) {
            (_, DataType::Timestamp(..), ..)
                if array
                    .as_primitive::<TimestampMicrosecondType>()
                    .iter()
                    .flatten()
                    .any(|micros| micros % unit != 0) =>
            {
                each(&|text| fraction(Civil::parse(text)?.0.micros_of_day))?;
            }
            (SqlType::Time | SqlType::FineTime, ..) => each(&|text| fraction(parse_time(text.trim_ascii())?))?,
            (_, DataType::Utf8 | DataType::Float32 | DataType::Float64, Some((all, decimals)), None) => {
                each(&|text| {
                    let number = Written::parse(text.trim_ascii())?;
                    (number.exponent >= -(decimals as i32)).then_some(()).ok_or(WOULD_ROUND)?;
                    (number.digit_count() as i32 + number.exponent <= (all - decimals) as i32)
                        .then_some(())
                        .ok_or(OUT_OF_RANGE)
                })?
            }
            (SqlType::Float | SqlType::Double, ..) if has_non_finite(&array) => {
                each(&|text| Written::parse(text).map(drop))?
            }
            // The server takes 1 to 99 for years near 2000, and the text 0 for 2000.
            (SqlType::Year, ..) => {
                let years = array.as_primitive::<Int16Type>();
                if years.iter().flatten().any(|year| year < 1901) {
                    each(&|text| {
                        if text == b"0" || (text.len() == 4 && text >= &b"1901"[..]) {
                            Ok(())
                        } else {
                            Err(OUT_OF_RANGE)
                        }
                    })?;
                    return Ok(Arc::new(
                        years.iter().map(|year| Some(format!("{:04}", year?))).collect::<arrow_array::StringArray>(),
                    ));
                }
            }
            _ if column.declaration == "json" => each(&require_exact_json_numbers)?,
            // The server takes a number that is not a member for a member's position.
            (.., Some(members)) => each(&|text| match str::from_utf8(text)
                .ok()
                .filter(|text| Written::parse(text.trim().as_bytes()).is_ok())
            {
                Some(number) if !members.contains(&format!("'{number}'")) => Err("is not one of the column's members"),
                _ => Ok(()),
            })?,
            _ => {}
        }
        Ok(array)
    }

    /// Checks the dates and spells them in the session's zone. Those with a zero part pass through as they are.
    fn keeping_zero_dates(
        &self,
        text: &BinaryArray,
        column: &TargetColumn,
        parser: &Parser,
        faults: &mut Faults,
    ) -> Result<ArrayRef> {
        let ordinary: BinaryArray = text.iter().map(|cell| cell.filter(|cell| !has_zero_part(cell))).collect();
        let typed = self.checked(parser.parse(&ordinary, &column.field, faults)?, column, faults)?;
        let speller = Speller { spelling: Spelling::MySql, zone: self.session_zone.clone() };
        for (row, _) in speller.repeated_wall_times(&typed) {
            faults.add(
                &column.offered,
                row,
                text.value(row),
                "is the later of two instants with one wall time, which cannot be sent as text",
            );
        }
        let spelled = speller.spell(&typed, &column.field)?;
        let merged = rewrite(text, |row, cell, out| {
            out.extend_from_slice(if spelled.is_valid(row) { spelled.value(row) } else { cell });
            Ok(())
        });
        Ok(utf8(merged?, &column.offered, faults))
    }
}

/// MySQL keeps a JSON number as a double, unless it is an integer of 64 bits.
fn require_exact_json_numbers(mut rest: &[u8]) -> Result<(), Why> {
    while let Some(start) = rest.iter().position(|byte| matches!(byte, b'"' | b'-' | b'0'..=b'9')) {
        rest = &rest[start..];
        let mut end = 1;
        if rest[0] == b'"' {
            while let Some(byte) = rest.get(end).filter(|byte| **byte != b'"') {
                end += if *byte == b'\\' { 2 } else { 1 };
            }
            end += 1;
        } else {
            end = rest.iter().take_while(|byte| b"+-.eE0123456789".contains(byte)).count();
            let integer = str::from_utf8(&rest[..end]).ok().and_then(|text| text.parse::<i128>().ok());
            let fits = integer.is_some_and(|integer| (i64::MIN.into()..=u64::MAX.into()).contains(&integer));
            if !fits && parse_float::<f64>(&rest[..end]) == Err(WOULD_ROUND) {
                return Err("has a number with more digits than MySQL's JSON keeps; put it in quotes");
            }
        }
        rest = rest.get(end..).unwrap_or_default();
    }
    Ok(())
}

fn has_non_finite(array: &ArrayRef) -> bool {
    let wide = arrow_cast::cast(array, &DataType::Float64);
    wide.is_ok_and(|wide| {
        wide.as_primitive::<arrow_array::types::Float64Type>().values().iter().any(|value| !value.is_finite())
    })
}

fn refused_null(column: &TargetColumn) -> Error {
    let error = Error::data(format!("column {} is NULL, which the table does not allow", column.field.name()));
    if column.sql_type().has_date() {
        error.with_remedy(Remedy::KeepZeroDates(column.field.name().clone()))
    } else {
        error
    }
}
