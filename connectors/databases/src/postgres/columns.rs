//! The type mapping: what each column becomes in Arrow, and how it has to be asked for to arrive exactly.

use arrow_schema::{DataType, Field};
use ladle_core::{SqlType, mark_second_decimals, mark_wide_scale};
use ladle_values::{WALL_TIME, instant_type};
use tokio_postgres::Column;
use tokio_postgres::types::Type;

/// A modifier of numerics and strings counts the four bytes of a value's header too.
const HEADER: i32 = 4;

/// A type that ladle does not know is the text that the server writes for it, and reads back.
pub fn natural_field(column: &Column) -> Field {
    let modifier = Some(column.type_modifier()).filter(|modifier| *modifier >= 0);
    // A scale has 11 bits, and may be negative.
    let digits = modifier.map(|modifier| ((modifier - HEADER) >> 16, (modifier - HEADER) << 21 >> 21));
    let (data_type, sql_type) = match *column.type_() {
        Type::BOOL => (DataType::Boolean, SqlType::Boolean),
        Type::INT2 => (DataType::Int16, SqlType::SmallInt),
        Type::INT4 => (DataType::Int32, SqlType::Int),
        Type::INT8 => (DataType::Int64, SqlType::BigInt),
        Type::FLOAT4 => (DataType::Float32, SqlType::Float),
        Type::FLOAT8 => (DataType::Float64, SqlType::Double),
        Type::NUMERIC => match digits {
            Some((precision @ ..=38, scale @ 0..)) if scale <= precision => {
                (DataType::Decimal128(precision as u8, scale as i8), SqlType::Decimal)
            }
            _ => (DataType::Utf8, SqlType::Decimal),
        },
        Type::MONEY => (DataType::Utf8, SqlType::Decimal),
        Type::DATE => (DataType::Date32, SqlType::Date),
        Type::TIME if modifier.is_some_and(|decimals| decimals <= 3) => (DataType::Utf8, SqlType::Time),
        Type::TIME => (DataType::Utf8, SqlType::FineTime),
        Type::TIMESTAMP => (WALL_TIME, SqlType::DateTime),
        Type::TIMESTAMPTZ => (instant_type(), SqlType::Timestamp),
        Type::BYTEA => (DataType::Binary, SqlType::VarBinary),
        Type::BPCHAR => (DataType::Utf8, SqlType::Char),
        _ => (DataType::Utf8, SqlType::VarChar),
    };
    let field = sql_type.record_on(Field::new(column.name(), data_type, true));
    match (sql_type, field.data_type(), digits.zip(modifier)) {
        (SqlType::Decimal, DataType::Utf8, Some(((_, scale @ ..=76), _))) => mark_wide_scale(field, scale.max(0) as u8),
        (SqlType::DateTime | SqlType::Timestamp, _, Some((_, decimals))) => mark_second_decimals(field, decimals as u8),
        _ => field,
    }
}

/// Whether its binary form is its text.
pub fn is_string(column: &Column) -> bool {
    [Type::TEXT, Type::VARCHAR, Type::BPCHAR, Type::NAME, Type::JSON].contains(column.type_())
}

/// The length of a `char` or `varchar`.
pub fn most_characters(column: &Column) -> Option<usize> {
    usize::try_from(column.type_modifier() - HEADER).ok().filter(|_| is_string(column))
}

/// How to ask for the column of this name in SQL, to get it as `field` in the binary format.
pub fn expression(column: &Column, name: &str, field: &Field) -> String {
    match *column.type_() {
        Type::MONEY => format!("{name}::numeric::text"),
        // Its cast adds a mask.
        Type::INET => format!("textin(inet_out({name}))"),
        _ if *field.data_type() == DataType::Utf8 && !is_string(column) => format!("{name}::text"),
        _ => name.into(),
    }
}
