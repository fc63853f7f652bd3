//! A type as the server declares it, such as `decimal(10,2) unsigned`, and the limits that it sets.

use arrow_schema::Field;
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use crate::mysql::columns::natural_type;

const UTF8MB4: u16 = 45;
const BINARY: u16 = 63;

#[derive(Clone)]
pub struct DeclaredType {
    /// The description that a query's result would give of such a column.
    pub column: Column,
    /// The digits in all and after the point, where the type rounds to them.
    pub digits: Option<(usize, usize)>,
    /// An ENUM's or SET's list, as it is declared.
    pub members: Option<String>,
}

impl DeclaredType {
    pub fn parse(declared: &str) -> Self {
        let name = declared
            .split(|character: char| !character.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default()
            .to_ascii_lowercase();
        let (arguments, modifiers) =
            declared.split_once('(').and_then(|(_, rest)| rest.rsplit_once(')')).unwrap_or(("", declared));
        let sizes: Vec<usize> = arguments.split(',').filter_map(|size| size.trim().parse().ok()).collect();
        let (first, second) = (sizes.first().copied(), sizes.get(1).copied());
        let is_unsigned = modifiers.contains("unsigned");
        let (column_type, charset) = match name.as_str() {
            "tinyint" => (MYSQL_TYPE_TINY, BINARY),
            "smallint" => (MYSQL_TYPE_SHORT, BINARY),
            "mediumint" => (MYSQL_TYPE_INT24, BINARY),
            "int" => (MYSQL_TYPE_LONG, BINARY),
            "bigint" => (MYSQL_TYPE_LONGLONG, BINARY),
            "year" => (MYSQL_TYPE_YEAR, BINARY),
            "bit" => (MYSQL_TYPE_BIT, BINARY),
            "float" => (MYSQL_TYPE_FLOAT, BINARY),
            "double" => (MYSQL_TYPE_DOUBLE, BINARY),
            "decimal" => (MYSQL_TYPE_NEWDECIMAL, BINARY),
            "date" => (MYSQL_TYPE_DATE, BINARY),
            "time" => (MYSQL_TYPE_TIME, BINARY),
            "datetime" => (MYSQL_TYPE_DATETIME, BINARY),
            "timestamp" => (MYSQL_TYPE_TIMESTAMP, BINARY),
            "char" | "enum" | "set" | "uuid" | "inet4" | "inet6" => (MYSQL_TYPE_STRING, UTF8MB4),
            "varchar" => (MYSQL_TYPE_VAR_STRING, UTF8MB4),
            "binary" | "vector" => (MYSQL_TYPE_STRING, BINARY),
            "varbinary" | "tinyblob" => (MYSQL_TYPE_VAR_STRING, BINARY),
            "blob" | "mediumblob" | "longblob" => (MYSQL_TYPE_BLOB, BINARY),
            shape if ["geom", "point", "linestring", "polygon"].iter().any(|part| shape.contains(part)) => {
                (MYSQL_TYPE_GEOMETRY, BINARY)
            }
            _ => (MYSQL_TYPE_BLOB, UTF8MB4),
        };
        let (length, decimals) = match column_type {
            MYSQL_TYPE_NEWDECIMAL => {
                let scale = second.unwrap_or(0);
                (first.unwrap_or(10) + usize::from(scale > 0) + usize::from(!is_unsigned), scale)
            }
            MYSQL_TYPE_TIME | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP => (0, first.unwrap_or(0)),
            _ => (first.unwrap_or(u16::MAX.into()), 0),
        };
        let flags = if is_unsigned { ColumnFlags::UNSIGNED_FLAG } else { ColumnFlags::empty() };
        let column =
            Column::new(column_type).with_character_set(charset).with_flags(flags).with_column_length(length as u32);
        Self {
            column: column.with_decimals(decimals as u8),
            digits: first.zip(second),
            members: matches!(name.as_str(), "enum" | "set").then(|| arguments.to_owned()),
        }
    }
}

/// The field for a column of a declared type, if ladle knows the type.
pub fn declared_field(name: &str, declaration: &str) -> Option<Field> {
    let lowered = declaration
        .to_ascii_lowercase()
        .replace("integer", "int")
        .replace("boolean", "bit(1)")
        .replace("numeric", "decimal");
    let column = DeclaredType::parse(&lowered).column;
    let is_text = column.column_type() == MYSQL_TYPE_BLOB && column.character_set() == UTF8MB4;
    let (data_type, sql_type) = natural_type(&column, false);
    (!is_text || ["text", "json", "string"].iter().any(|known| lowered.ends_with(known)))
        .then(|| sql_type.record_on(Field::new(name, data_type, true)))
}
