//! Changing a column's type, as Sqoop's mappings to Java types do, but never its values.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ladle_core::{Error, Result, SqlType};

use super::build::Faults;
use super::calendar::parse_time;
use super::number::Written;
use super::parse::Parser;
use super::spell::Speller;
use super::{Spelling, WALL_TIME};

/// The types that Sqoop can map a column to.
#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::EnumString,
    strum::Display,
    strum::VariantNames,
    serde::Serialize,
    serde::Deserialize,
)]
pub enum JavaType {
    #[strum(to_string = "String", serialize = "ClobRef")]
    String,
    Integer,
    Long,
    Float,
    Double,
    Boolean,
    BigDecimal,
    Date,
    Time,
    Timestamp,
    #[strum(to_string = "BytesWritable", serialize = "BlobRef")]
    Bytes,
}

impl JavaType {
    /// The field that `field` becomes.
    pub fn apply(self, field: &Field) -> Field {
        let own = field.data_type().clone();
        let (data_type, sql_type) = match self {
            Self::String => (DataType::Utf8, SqlType::VarChar),
            Self::Integer => (DataType::Int32, SqlType::Int),
            Self::Long => (DataType::Int64, SqlType::BigInt),
            Self::Float => (DataType::Float32, SqlType::Float),
            Self::Double => (DataType::Float64, SqlType::Double),
            Self::Boolean => (DataType::Boolean, SqlType::Boolean),
            Self::BigDecimal if matches!(own, DataType::Decimal128(..)) => (own, SqlType::Decimal),
            Self::BigDecimal if own.is_integer() => (DataType::Decimal128(20, 0), SqlType::Decimal),
            Self::BigDecimal => (DataType::Utf8, SqlType::Decimal),
            Self::Date => (DataType::Date32, SqlType::Date),
            Self::Time => (DataType::Utf8, SqlType::Time),
            Self::Timestamp if matches!(own, DataType::Timestamp(..)) => return field.clone(),
            Self::Timestamp => (WALL_TIME, SqlType::DateTime),
            Self::Bytes => (DataType::Binary, SqlType::VarBinary),
        };
        sql_type.record_on(field.clone().with_data_type(data_type))
    }
}

/// The position of a column: by its exact name, else in any case.
pub fn find_column<'a>(mut names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let lowered = wanted.to_lowercase();
    names.clone().position(|name| name == wanted).or_else(|| names.position(|name| name.to_lowercase() == lowered))
}

/// [`find_column`], with an error that lists the names there are.
pub fn require_column<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Result<usize> {
    find_column(names.clone(), wanted).ok_or_else(|| {
        Error::usage(format!("there is no column {wanted:?}; the columns are {}", names.collect::<Vec<_>>().join(", ")))
    })
}

/// The type asked for each of the named columns, if any.
pub fn resolve_mappings<'a>(
    names: impl Iterator<Item = &'a str> + Clone,
    mappings: &[(String, JavaType)],
) -> Result<Vec<Option<JavaType>>> {
    let mut resolved = vec![None; names.clone().count()];
    for (name, java_type) in mappings {
        let index = require_column(names.clone(), name).map_err(|error| error.context("cannot map a column's type"))?;
        resolved[index] = Some(*java_type);
    }
    Ok(resolved)
}

pub fn mapped_schema(fields: impl Iterator<Item = Field>, mappings: &[Option<JavaType>]) -> SchemaRef {
    let mapped = fields.zip(mappings).map(|(field, mapping)| mapping.map_or(field.clone(), |to| to.apply(&field)));
    Arc::new(Schema::new(mapped.collect::<Vec<_>>()))
}

/// Every pair of types goes through text, so that one parser decides what fits.
pub fn convert(array: &ArrayRef, from: &Field, to: &Field, parser: &Parser, faults: &mut Faults) -> Result<ArrayRef> {
    let (old, new) = (SqlType::of(from), SqlType::of(to));
    let is_typed_text = *to.data_type() == DataType::Utf8 && (new == SqlType::Decimal || new.is_time());
    if from.data_type() == to.data_type() && (old == new || !is_typed_text) {
        return Ok(array.clone());
    }
    let spelling = if from.data_type().is_floating() && new.is_string() { Spelling::Java } else { Spelling::MySql };
    let text = Speller { spelling, zone: parser.zone.clone() }.spell(array, from)?;
    if is_typed_text {
        faults.check_cells(to, &text, |cell| match cell {
            _ if new.is_time() => parse_time(cell).map(drop),
            // PostgreSQL's numbers include these.
            b"NaN" | b"Infinity" | b"-Infinity" if old.is_string() => Ok(()),
            _ => Written::parse(cell).map(drop),
        });
    }
    parser.parse(&text, to, faults)
}

/// The batch with the types of `schema`, column by column.
pub fn convert_batch(batch: &RecordBatch, schema: &SchemaRef, parser: &Parser) -> Result<RecordBatch> {
    if batch.schema_ref() == schema {
        return Ok(batch.clone());
    }
    let mut faults = Faults::default();
    let pairs = batch.schema_ref().fields().iter().zip(schema.fields());
    let columns = pairs.zip(batch.columns()).map(|((from, to), array)| convert(array, from, to, parser, &mut faults));
    let columns = columns.collect::<Result<_>>()?;
    faults.into_batch(schema, columns)
}
