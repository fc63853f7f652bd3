//! A batch as COPY's text, once the values that the server would change without a word are taken out.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, BinaryArray, RecordBatch};
use arrow_schema::{DataType, Field};
use jiff::tz::TimeZone;
use ladle_core::{Job, Result, SqlType, second_decimals};
use ladle_values::build::{Faults, used_bytes};
use ladle_values::calendar::parse_time;
use ladle_values::convert::convert;
use ladle_values::fit::require_length;
use ladle_values::number::{Float, WOULD_ROUND, parse_float};
use ladle_values::parse::Parser;
use ladle_values::spell::{Speller, rewrite, write_hex};
use ladle_values::{JavaType, Spelling};
use tokio_postgres::Column;
use tokio_postgres::types::{Kind, Type};

use crate::database::loading::checked_rows;
use crate::postgres::columns::{is_string, most_characters, natural_field};
use crate::postgres::connection::Connection;
use crate::postgres::sql::quote;

#[derive(Clone)]
pub struct TargetColumn {
    /// The column in the type in which it is sent.
    pub field: Field,
    /// The column as the source is asked for it.
    pub offered: Field,
    pub is_generated: bool,
    /// Whether its values are sent as text that only the server can read, as for arrays and intervals.
    pub is_parsed_by_server: bool,
    /// Two casts: one that keeps a value whole, and one that narrows it as the column would. A value for which they
    /// differ would be rounded.
    pub narrowing: Option<[String; 2]>,
    /// For money: the decimal point of the server's locale, which is empty if its money has no decimals.
    money_point: Option<String>,
    most_characters: Option<usize>,
    /// For a type made of floats or times: tests whether a text has more digits than those can hold.
    is_too_fine: Option<fn(&str) -> bool>,
}

impl TargetColumn {
    pub fn new(
        connection: &Connection,
        column: &Column,
        mapping: Option<JavaType>,
        is_generated: bool,
    ) -> Result<Self> {
        let natural = natural_field(column);
        let offered = mapping.map_or(natural.clone(), |mapping| mapping.apply(&natural));
        // The server's own text also has NaN, infinity and the years before 1.
        let stays_text = natural.data_type().is_temporal()
            || natural.data_type().is_decimal()
            || *natural.data_type() == DataType::Utf8;
        let field = if mapping == Some(JavaType::String) && stays_text { offered.clone() } else { natural };
        let is_parsed_by_server = *field.data_type() == DataType::Utf8 && !is_string(column);
        let narrowing: Option<[String; 2]> = match (column.type_(), column.type_modifier()) {
            (&Type::MONEY, _) => Some(["numeric".into(), "numeric::money::numeric".into()]),
            (&Type::NAME | &Type::CHAR, _) => Some(["text".into(), format!("\"{}\"::text", column.type_().name())]),
            // The parts of such a type may round, so a value is only known to be kept if the server spells it back the
            // same.
            (own, _) if has_declared_parts(own) => {
                Some(["text".into(), format!("{}.{}::text", quote(own.schema()), quote(own.name()))])
            }
            (own, modifier @ 0..) if is_parsed_by_server => connection
                .values(&format!("SELECT format_type({0}, -1), format_type({0}, {modifier})", own.oid()))?
                .try_into()
                .ok(),
            _ => None,
        };
        // Some types with a modifier, as an extension's may be, cannot be compared.
        let narrowing = match narrowing {
            Some([plain, narrow]) => connection
                .attempt(|| connection.describe(&format!("SELECT NULL::{plain} = NULL::{narrow}")))?
                .ok()
                .map(|_| [plain, narrow]),
            None => None,
        };
        let point = || connection.values("SELECT substring(1.5::money::text FROM '1(.+)5')").map(|own| own.concat());
        let money_point = (*column.type_() == Type::MONEY).then(point).transpose()?.filter(|point| point != ".");
        Ok(Self {
            field,
            offered,
            is_generated,
            is_parsed_by_server,
            narrowing,
            money_point,
            most_characters: most_characters(column),
            is_too_fine: precision_test(column.type_()).filter(|_| is_parsed_by_server),
        })
    }

    /// The server reads money by its locale, to which a point may be a separator of thousands. Decimals that are left
    /// out here must be zeros, which `narrowing` sees to.
    fn localized(&self, cells: BinaryArray) -> Result<BinaryArray> {
        let Some(point) = &self.money_point else { return Ok(cells) };
        rewrite(&cells, |_, cell, out| {
            let mut parts = cell.splitn(2, |byte| *byte == b'.');
            out.extend(parts.next().unwrap_or_default());
            out.extend(
                parts.filter(|_| !point.is_empty()).flat_map(|decimals| point.as_bytes().iter().chain(decimals)),
            );
            Ok(())
        })
    }

    /// Notes the values that the server would round or cut short without an error.
    fn check(&self, array: &dyn Array, faults: &mut Faults) -> Result<()> {
        let (field, texts) = (&self.field, || array.as_string::<i32>());
        if let Some(is_too_fine) = self.is_too_fine {
            faults.check_cells(field, texts(), |text| if is_too_fine(text) { Err(WOULD_ROUND) } else { Ok(()) });
        }
        if let Some(most) = self.most_characters {
            // The server cuts off spaces that do not fit.
            faults.check_cells(field, texts(), |text| require_length(text, most));
        } else if SqlType::of(field).is_time() {
            faults.check_cells(field, texts(), |text| parse_time(text.trim().as_bytes()).map(drop));
        } else if let Some((times, decimals)) =
            array.as_primitive_opt::<TimestampMicrosecondType>().zip(second_decimals(field))
        {
            let unit = 10i64.pow(6 - decimals.min(6) as u32);
            for (row, _) in
                times.iter().enumerate().filter(|(_, micros)| micros.is_some_and(|micros| micros % unit != 0))
            {
                let speller = Speller { spelling: Spelling::Java, zone: TimeZone::UTC };
                faults.add(field, row, speller.spell(&array.slice(row, 1), field)?.value(0), WOULD_ROUND);
            }
        }
        Ok(())
    }
}

fn precision_test(own: &Type) -> Option<fn(&str) -> bool> {
    fn rounds<F: Float>(text: &str) -> bool {
        let mut numbers = text.split(|own: char| !own.is_ascii_alphanumeric() && !"+-.".contains(own));
        numbers.any(|number| matches!(parse_float::<F>(number.as_bytes()), Err(WOULD_ROUND)))
    }
    fn has_less_than_micros(text: &str) -> bool {
        text.split('.')
            .skip(1)
            .any(|rest| rest.bytes().take_while(u8::is_ascii_digit).skip(6).any(|digit| digit != b'0'))
    }
    match (own, own.kind()) {
        (_, Kind::Array(part) | Kind::Range(part) | Kind::Multirange(part)) => precision_test(part),
        (&Type::FLOAT4, _) => Some(rounds::<f32>),
        (
            &Type::FLOAT8
            | &Type::POINT
            | &Type::LINE
            | &Type::LSEG
            | &Type::BOX
            | &Type::PATH
            | &Type::POLYGON
            | &Type::CIRCLE,
            _,
        ) => Some(rounds::<f64>),
        (&Type::TIME | &Type::TIMETZ | &Type::TIMESTAMP | &Type::TIMESTAMPTZ | &Type::INTERVAL, _) => {
            Some(has_less_than_micros)
        }
        _ => None,
    }
}

fn has_declared_parts(own: &Type) -> bool {
    match own.kind() {
        Kind::Composite(_) | Kind::Domain(_) => true,
        Kind::Array(part) | Kind::Range(part) => has_declared_parts(part),
        _ => false,
    }
}

/// The batch in the columns' own types, without the rows that the job sets aside.
pub fn checked(batch: &RecordBatch, columns: &[TargetColumn], zone: &TimeZone, job: &Job) -> Result<RecordBatch> {
    let parser = Parser::strict(zone);
    checked_rows(batch, columns, job, |column, array, field, faults| {
        let array = convert(array, field, &column.field, &parser, faults)?;
        column.check(&array, faults)?;
        Ok((&column.field, array))
    })
}

/// The rows as the input of COPY.
pub fn copy_text(batch: &RecordBatch, columns: &[TargetColumn]) -> Result<Vec<u8>> {
    let cells: Vec<BinaryArray> = columns
        .iter()
        .zip(batch.columns())
        .map(|(column, array)| escaped(array, &column.field).and_then(|cells| column.localized(cells)))
        .collect::<Result<_>>()?;
    let mut text = Vec::with_capacity(cells.iter().map(|column| used_bytes(column).len() + 3 * column.len()).sum());
    for row in 0..batch.num_rows() {
        for column in &cells {
            text.extend_from_slice(if column.is_valid(row) { column.value(row) } else { br"\N" });
            text.push(b'\t');
        }
        text.pop();
        text.push(b'\n');
    }
    Ok(text)
}

fn escaped(array: &dyn Array, field: &Field) -> Result<BinaryArray> {
    let is_special = |byte: &u8| matches!(byte, b'\\' | b'\t' | b'\n' | b'\r');
    let spelling = if field.data_type().is_floating() { Spelling::Java } else { Spelling::MySql };
    let cells = Speller { spelling, zone: TimeZone::UTC }.spell(array, field)?;
    let write: fn(&[u8], &mut Vec<u8>) = match field.data_type() {
        DataType::Binary => |cell, out| {
            out.extend_from_slice(br"\\x");
            write_hex(cell, out)
        },
        DataType::Timestamp(_, Some(_)) => |cell, out| out.extend(cell.iter().chain(b"+00")),
        DataType::Utf8 if used_bytes(&cells).iter().fold(false, |has, byte| has | is_special(byte)) => |cell, out| {
            for byte in cell {
                match byte {
                    b'\\' | b'\t' | b'\n' | b'\r' => out.extend(byte.escape_ascii()),
                    _ => out.push(*byte),
                }
            }
        },
        _ => return Ok(cells),
    };
    rewrite(&cells, |_, cell, out| {
        write(cell, out);
        Ok(())
    })
}
