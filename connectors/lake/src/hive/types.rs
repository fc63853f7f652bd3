//! Hive's column types, and the one that each source column gets.

use arrow_schema::{DataType, Field};
use ladle_core::{SqlType, mark_most_characters};
use ladle_formats::avro_schema;
use ladle_values::WALL_TIME;
use ladle_values::foreign_types::mark_unreadable;

use super::definition::Column;
use crate::files::FormatKind;

/// The field for a column. `None` for a type that ladle does not write.
pub fn field_of(column: &Column) -> Option<Field> {
    let (name, sizes) =
        column.hive_type.strip_suffix(')').and_then(|sized| sized.split_once('(')).unwrap_or((&column.hive_type, ""));
    let sizes: Vec<usize> = sizes.split_terminator(',').map(|size| size.trim().parse().ok()).collect::<Option<_>>()?;
    let data_type = match (name, &sizes[..]) {
        ("boolean", []) => DataType::Boolean,
        ("tinyint", []) => DataType::Int8,
        ("smallint", []) => DataType::Int16,
        ("int", []) => DataType::Int32,
        ("bigint", []) => DataType::Int64,
        ("float", []) => DataType::Float32,
        ("double", []) => DataType::Float64,
        ("decimal", &[precision @ 1..=38, scale]) if scale <= precision => {
            DataType::Decimal128(precision as u8, scale as i8)
        }
        ("date", []) => DataType::Date32,
        ("timestamp", []) => WALL_TIME,
        ("string", []) => DataType::Utf8,
        ("char", [1..=255]) | ("varchar", [1..=65535]) => DataType::Utf8,
        ("binary", []) => DataType::Binary,
        _ => return None,
    };
    let field = Field::new(&column.name, data_type, true);
    let field = match name {
        "char" => SqlType::Char.record_on(field),
        "boolean" => SqlType::Boolean.record_on(field),
        _ => field,
    };
    Some(if let [length] = sizes[..] { mark_most_characters(field, length) } else { field })
}

/// The field for a column that is read. A nested one is marked, and refused once its values are needed.
pub fn read_field(column: &Column) -> Field {
    field_of(column).unwrap_or_else(|| {
        let text = Field::new(&column.name, DataType::Utf8, true);
        if column.hive_type.contains('<') { mark_unreadable(text, &column.hive_type) } else { text }
    })
}

/// The columns of a table that has this Avro schema.
pub fn avro_columns(record: &serde_json::Value) -> Vec<Column> {
    let column = |(index, name): (usize, &str)| Column {
        name: name.to_lowercase(),
        hive_type: avro_schema::hive_type(record, &record["fields"][index]),
        comment: String::new(),
    };
    avro_schema::names(record).enumerate().map(column).collect()
}

/// A type that the user wrote, as the metastore wants it.
pub fn normalized(typed: &str) -> String {
    let typed: String = typed.to_lowercase().split_whitespace().collect();
    match typed.replace("numeric", "decimal").as_str() {
        "integer" => "int".into(),
        "doubleprecision" => "double".into(),
        "decimal" => "decimal(10,0)".into(),
        sized if sized.starts_with("decimal(") && !sized.contains(',') => sized.replace(')', ",0)"),
        other => other.into(),
    }
}

pub fn real_type(field: &Field, kind: FormatKind) -> String {
    match field.data_type() {
        DataType::Boolean => "boolean",
        DataType::Int8 if kind != FormatKind::Avro => "tinyint",
        DataType::Int16 if kind != FormatKind::Avro => "smallint",
        DataType::Int8 | DataType::Int16 | DataType::Int32 => "int",
        DataType::Int64 => "bigint",
        DataType::Float32 => "float",
        DataType::Float64 => "double",
        DataType::Decimal128(precision, scale) => return format!("decimal({precision},{scale})"),
        DataType::Date32 => "date",
        DataType::Timestamp(..) => "timestamp",
        DataType::Binary => "binary",
        _ => "string",
    }
    .into()
}

/// The type that Sqoop gives a column, unless that would lose values.
pub fn sqoop_type(field: &Field, kind: FormatKind, is_hcatalog: bool) -> String {
    const DOUBLE_DIGITS: u8 = f64::DIGITS as u8;
    let (is_text, is_kite) = (kind == FormatKind::Text && !is_hcatalog, kind == FormatKind::Parquet && !is_hcatalog);
    match (SqlType::of(field), field.data_type()) {
        (SqlType::Flag, _) => "boolean",
        (SqlType::TinyInt, DataType::Int8) if is_text => "tinyint",
        (SqlType::TinyInt | SqlType::SmallInt | SqlType::Year, _) => "int",
        (SqlType::BigInt, DataType::Int32) => "bigint",
        (SqlType::Float, _) | (SqlType::Decimal, DataType::Decimal128(..=DOUBLE_DIGITS, _)) if is_text => "double",
        (SqlType::Decimal, _) if is_kite => "string",
        (own, _) if is_kite && (own.has_date() || own.is_time()) => "bigint",
        (own, _) if own.has_date() => "string",
        _ => return real_type(field, kind),
    }
    .into()
}
