//! What a column was in its database. Arrow's type alone cannot tell TINYINT(1) from TINYINT, or TIME from text,
//! and Sqoop's formats spell them differently.

use arrow_array::RecordBatch;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Field};

use crate::quoted;

const TYPE_KEY: &str = "ladle.sql_type";
const MEMBERS_KEY: &str = "ladle.members";
const WIDE_SCALE_KEY: &str = "ladle.wide_scale";
const CHARACTERS_KEY: &str = "ladle.most_characters";
const KEY_KEY: &str = "ladle.key";
const DECIMALS_KEY: &str = "ladle.second_decimals";

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum SqlType {
    /// TINYINT(1): an integer that JDBC presents as a boolean.
    Flag,
    /// BIT(1) or BOOLEAN.
    Boolean,
    /// BIT(n), as a number.
    Bits,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal,
    Date,
    Time,
    /// TIME with more than milliseconds.
    FineTime,
    /// A wall time.
    DateTime,
    /// An instant.
    Timestamp,
    Year,
    Char,
    VarChar,
    Text,
    Binary,
    VarBinary,
    Blob,
}

impl SqlType {
    /// The type recorded on the field, else the nearest to its Arrow type.
    pub fn of(field: &Field) -> Self {
        let recorded = field.metadata().get(TYPE_KEY).and_then(|name| name.parse().ok());
        recorded.unwrap_or(match field.data_type() {
            DataType::Boolean => Self::Boolean,
            DataType::Int8 => Self::TinyInt,
            DataType::Int16 => Self::SmallInt,
            DataType::Int32 => Self::Int,
            DataType::Int64 => Self::BigInt,
            DataType::Float32 => Self::Float,
            DataType::Float64 => Self::Double,
            DataType::Decimal128(..) => Self::Decimal,
            DataType::Date32 => Self::Date,
            DataType::Timestamp(_, None) => Self::DateTime,
            DataType::Timestamp(_, Some(_)) => Self::Timestamp,
            DataType::Binary => Self::VarBinary,
            _ => Self::VarChar,
        })
    }

    pub fn record_on(self, mut field: Field) -> Field {
        field.metadata_mut().insert(TYPE_KEY, <&str>::from(self));
        field
    }

    pub fn is_string(self) -> bool {
        matches!(self, Self::Char | Self::VarChar | Self::Text)
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Time | Self::FineTime)
    }

    pub fn is_binary(self) -> bool {
        matches!(self, Self::Binary | Self::VarBinary | Self::Blob)
    }

    /// Whether the type holds a calendar date, and so can hold a zero one.
    pub fn has_date(self) -> bool {
        matches!(self, Self::Date | Self::DateTime | Self::Timestamp)
    }
}

/// How values are written as text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Spelling {
    /// Sqoop's, which is Java's: `true`, `1.0E7`, `07:08:09.0`.
    #[default]
    Java,
    /// The server's and mysqldump's: `1`, `10000000`, `07:08:09`.
    MySql,
}

/// Records how many decimals the database writes a time's seconds with.
pub fn mark_second_decimals(mut field: Field, decimals: u8) -> Field {
    field.metadata_mut().insert(DECIMALS_KEY, decimals.to_string());
    field
}

pub fn second_decimals(field: &Field) -> Option<usize> {
    field.metadata().get(DECIMALS_KEY)?.parse().ok()
}

/// Records that the column is an ENUM or a SET.
pub fn mark_members(mut field: Field) -> Field {
    field.metadata_mut().insert(MEMBERS_KEY, String::new());
    field
}

pub fn has_members(field: &Field) -> bool {
    field.metadata().contains_key(MEMBERS_KEY)
}

/// Records the scale of a decimal that has too many digits for any type but text.
pub fn mark_wide_scale(mut field: Field, scale: u8) -> Field {
    field.metadata_mut().insert(WIDE_SCALE_KEY, scale.to_string());
    field
}

pub fn wide_scale(field: &Field) -> Option<i8> {
    field.metadata().get(WIDE_SCALE_KEY).filter(|_| SqlType::of(field) == SqlType::Decimal)?.parse().ok()
}

/// Records the length of a CHAR or VARCHAR.
pub fn mark_most_characters(mut field: Field, most: usize) -> Field {
    field.metadata_mut().insert(CHARACTERS_KEY, most.to_string());
    field
}

pub fn most_characters(field: &Field) -> Option<usize> {
    field.metadata().get(CHARACTERS_KEY)?.parse().ok()
}

/// Marks a column as part of the key by which errors name a row.
pub fn mark_key(mut field: Field) -> Field {
    field.metadata_mut().insert(KEY_KEY, String::new());
    field
}

pub fn unmark_key(mut field: Field) -> Field {
    field.metadata_mut().remove(KEY_KEY);
    field
}

pub fn is_key(field: &Field) -> bool {
    field.metadata().contains_key(KEY_KEY)
}

/// Describes a row for an error message: by its file and position if known, else by its key, else by its first column.
pub fn describe_row(batch: &RecordBatch, row: usize) -> String {
    if let Some(origin) = crate::origin::describe(batch, row) {
        return origin;
    }
    let fields = batch.schema_ref().fields();
    let has_key = fields.iter().any(|field| is_key(field));
    let options = FormatOptions::new().with_null("NULL");
    let parts: Vec<String> = (fields.iter().zip(batch.columns()).enumerate())
        .filter(|(index, (field, _))| if has_key { is_key(field) } else { *index == 0 })
        .filter_map(|(_, (field, column))| {
            let value = ArrayFormatter::try_new(column, &options).ok()?.value(row).try_to_string().ok()?;
            let value = if field.data_type().is_numeric() { value } else { quoted(value) };
            Some(format!("{} = {value}", field.name()))
        })
        .collect();
    format!("in the row with {}", parts.join(", "))
}
