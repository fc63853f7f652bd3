//! The type mapping: what each column becomes in Arrow, and how it has to be asked for to arrive exactly.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampMicrosecondType};
use arrow_array::{Array, ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Error, Job, Result, SqlType, describe_row, mark_key, mark_members, mark_second_decimals, mark_wide_scale,
};
use ladle_values::build::{Cells, Faults, primitives};
use ladle_values::calendar::{Civil, Fraction, first_instant, is_repeated, offset_at, write_offset};
use ladle_values::convert::{convert, resolve_mappings};
use ladle_values::number::SLOT;
use ladle_values::parse::Parser;
use ladle_values::spell::wall_time;
use ladle_values::{JavaType, Spelling, WALL_TIME, instant_type};
use mysql_common::constants::ColumnFlags;
use mysql_common::constants::ColumnType::*;
use mysql_common::packets::Column;

use super::charset::{self, Encoding};
use super::options::Options;

const BINARY_CHARSET: u16 = 63;
/// The server gives this as a column's decimals when each value has as many as it needs.
const NOT_FIXED: u8 = 31;
const ZERO_DATE: &str = "0000-00-00 00:00:00";

pub fn natural_type(column: &Column, tiny_int_is_flag: bool) -> (DataType, SqlType) {
    let unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
    let (length, is_binary) = (column.column_length(), column.character_set() == BINARY_CHARSET);
    match column.column_type() {
        MYSQL_TYPE_TINY if unsigned => (DataType::Int16, SqlType::TinyInt),
        MYSQL_TYPE_TINY if length == 1 && tiny_int_is_flag => (DataType::Int8, SqlType::Flag),
        MYSQL_TYPE_TINY => (DataType::Int8, SqlType::TinyInt),
        MYSQL_TYPE_SHORT if unsigned => (DataType::Int32, SqlType::SmallInt),
        MYSQL_TYPE_SHORT => (DataType::Int16, SqlType::SmallInt),
        MYSQL_TYPE_INT24 if unsigned => (DataType::Int32, SqlType::BigInt),
        MYSQL_TYPE_LONG if unsigned => (DataType::Int64, SqlType::BigInt),
        MYSQL_TYPE_INT24 | MYSQL_TYPE_LONG => (DataType::Int32, SqlType::Int),
        MYSQL_TYPE_LONGLONG if unsigned => (DataType::Decimal128(20, 0), SqlType::BigInt),
        MYSQL_TYPE_LONGLONG => (DataType::Int64, SqlType::BigInt),
        MYSQL_TYPE_YEAR => (DataType::Int16, SqlType::Year),
        MYSQL_TYPE_BIT if length == 1 => (DataType::Boolean, SqlType::Boolean),
        MYSQL_TYPE_BIT if length < 64 => (DataType::Int64, SqlType::Bits),
        MYSQL_TYPE_BIT => (DataType::Decimal128(20, 0), SqlType::Bits),
        MYSQL_TYPE_FLOAT => (DataType::Float32, SqlType::Float),
        MYSQL_TYPE_DOUBLE => (DataType::Float64, SqlType::Double),
        MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
            let scale = column.decimals();
            // The length counts the point and the sign.
            match length.saturating_sub(u32::from(scale > 0) + u32::from(!unsigned)).max(scale.into()) {
                precision @ ..=38 => (DataType::Decimal128(precision.max(1) as u8, scale as i8), SqlType::Decimal),
                _ => (DataType::Utf8, SqlType::Decimal),
            }
        }
        MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (DataType::Date32, SqlType::Date),
        MYSQL_TYPE_TIME if column.decimals() > 3 => (DataType::Utf8, SqlType::FineTime),
        MYSQL_TYPE_TIME => (DataType::Utf8, SqlType::Time),
        MYSQL_TYPE_DATETIME => (WALL_TIME, SqlType::DateTime),
        MYSQL_TYPE_TIMESTAMP => (instant_type(), SqlType::Timestamp),
        MYSQL_TYPE_JSON => (DataType::Utf8, SqlType::Text),
        MYSQL_TYPE_NULL => (DataType::Utf8, SqlType::VarChar),
        MYSQL_TYPE_GEOMETRY | MYSQL_TYPE_VECTOR => (DataType::Binary, SqlType::Binary),
        MYSQL_TYPE_STRING if is_binary => (DataType::Binary, SqlType::Binary),
        MYSQL_TYPE_STRING | MYSQL_TYPE_ENUM | MYSQL_TYPE_SET => (DataType::Utf8, SqlType::Char),
        MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR if is_binary => (DataType::Binary, SqlType::VarBinary),
        MYSQL_TYPE_VAR_STRING | MYSQL_TYPE_VARCHAR => (DataType::Utf8, SqlType::VarChar),
        _ if is_binary && length <= 255 => (DataType::Binary, SqlType::VarBinary),
        _ if is_binary => (DataType::Binary, SqlType::Blob),
        _ => (DataType::Utf8, SqlType::Text),
    }
}

/// How a column is asked for, where the plain column would not arrive exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Fetch {
    AsIs,
    /// BIT: as bytes from a column, but as digits from some expressions, unless it is made a number.
    Number,
    /// The text protocol rounds FLOAT to six digits, and DOUBLE(m,d) to d decimals.
    Double,
    /// Keeps zero dates and padding.
    ServerText,
    Bytes,
    /// ASCII, where converting would turn any other byte into `?`.
    Unconverted,
    /// Text that the server may not be able to convert.
    Checked {
        has_replacement_character: bool,
    },
    /// TIMESTAMP as microseconds since 1970, for a wall time is ambiguous in a zone whose clocks go back.
    Micros {
        decimals: usize,
    },
}

/// What decides the columns' types, beside the columns themselves.
pub struct LayoutInputs<'a> {
    pub options: &'a Options,
    pub mappings: &'a [(String, JavaType)],
    pub spelling: Option<Spelling>,
    pub reads_text: bool,
    pub session_is_utc: bool,
    pub key: &'a [String],
    /// One for each column.
    pub encodings: &'a [Encoding],
}

/// How the rows of one statement get from the wire to the source's schema.
#[derive(Clone)]
pub struct Layout {
    pub fetched: SchemaRef,
    pub output: SchemaRef,
    /// Parses the fetched values, whose instants are in UTC.
    pub parser: Parser,
    /// The zone of instants that are mapped to another type.
    pub zone: TimeZone,
    /// The zone by whose wall times the server has copied the instants, if it has.
    pub copied_through: Option<TimeZone>,
    fetches: Vec<Fetch>,
    /// For the times that are mapped to text: Connector/J leaves out a fraction that is zero.
    drops_zero_fraction: Vec<bool>,
}

impl Layout {
    pub fn new(columns: &[Column], choices: &LayoutInputs<'_>, job: &Job) -> Result<Self> {
        let names: Vec<String> = columns.iter().map(|column| column.name_str().into_owned()).collect();
        let mappings = resolve_mappings(names.iter().map(String::as_str), choices.mappings)?;
        let has_fraction = |column: &Column| {
            [MYSQL_TYPE_TIME, MYSQL_TYPE_DATETIME, MYSQL_TYPE_TIMESTAMP].contains(&column.column_type())
        };
        let drops_zero_fraction = columns
            .iter()
            .zip(&mappings)
            .map(|(column, mapping)| has_fraction(column) && *mapping == Some(JavaType::String))
            .collect();
        let (mut fetched, mut output, mut fetches) = (Vec::new(), Vec::new(), Vec::new());
        for (index, ((column, name), mapping)) in columns.iter().zip(&names).zip(mappings).enumerate() {
            let (data_type, sql_type) = natural_type(column, choices.options.tiny_int_is_flag);
            let is_number = sql_type == SqlType::Year && !choices.options.year_is_date;
            let sql_type = if is_number { SqlType::SmallInt } else { sql_type };
            let natural = sql_type.record_on(Field::new(name, data_type, true));
            let natural = if choices.key.contains(name) { mark_key(natural) } else { natural };
            let natural =
                if has_fraction(column) { mark_second_decimals(natural, column.decimals().min(6)) } else { natural };
            let has_members = column.flags().intersects(ColumnFlags::ENUM_FLAG | ColumnFlags::SET_FLAG);
            let natural = if has_members { mark_members(natural) } else { natural };
            let is_wide = sql_type == SqlType::Decimal && *natural.data_type() == DataType::Utf8;
            let natural = if is_wide { mark_wide_scale(natural, column.decimals().min(30)) } else { natural };
            let is_float = natural.data_type().is_floating();
            let is_padded =
                column.flags().contains(ColumnFlags::ZEROFILL_FLAG) || (is_float && column.decimals() < NOT_FIXED);
            let as_text = match mapping {
                Some(mapping) => mapping == JavaType::String && sql_type.has_date(),
                None if sql_type == SqlType::Decimal && !is_padded => choices.spelling.is_some(),
                None => choices.spelling == Some(Spelling::MySql) && (sql_type.has_date() || is_padded),
            };
            let fetch = match sql_type {
                SqlType::Timestamp if as_text || !choices.session_is_utc => {
                    Fetch::Micros { decimals: column.decimals().min(6).into() }
                }
                SqlType::Decimal => Fetch::AsIs,
                _ if as_text => Fetch::ServerText,
                SqlType::Boolean | SqlType::Bits => Fetch::Number,
                SqlType::Float if choices.reads_text => Fetch::Double,
                SqlType::Double if choices.reads_text && is_padded => Fetch::Double,
                _ if choices.reads_text && column.column_type() == MYSQL_TYPE_VECTOR => Fetch::Bytes,
                _ => match choices.encodings.get(index).filter(|_| sql_type.is_string()) {
                    Some(Encoding::Ascii) => Fetch::Unconverted,
                    Some(&Encoding::Partial(has_replacement_character)) => Fetch::Checked { has_replacement_character },
                    _ => Fetch::AsIs,
                },
            };
            let unmapped = if as_text { natural.clone().with_data_type(DataType::Utf8) } else { natural };
            let is_spelled_decimal = as_text && sql_type == SqlType::Decimal;
            let unmapped =
                if is_spelled_decimal { mark_wide_scale(unmapped, column.decimals().min(30)) } else { unmapped };
            let is_micros = matches!(fetch, Fetch::Micros { .. });
            fetched.push(if is_micros { unmapped.clone().with_data_type(DataType::Int64) } else { unmapped.clone() });
            output.push(mapping.map_or(unmapped.clone(), |mapping| mapping.apply(&unmapped)));
            fetches.push(fetch);
        }
        let parser = Parser { zone: TimeZone::UTC, zero_dates: choices.options.zero_dates, job: job.clone() };
        Ok(Self {
            fetched: Arc::new(Schema::new(fetched)),
            output: Arc::new(Schema::new(output)),
            parser,
            zone: TimeZone::UTC,
            copied_through: None,
            fetches,
            drops_zero_fraction,
        })
    }

    /// Whether [`Layout::zone`] matters.
    pub fn needs_zone(&self) -> bool {
        let pairs = self.fetched.fields().iter().zip(self.output.fields());
        pairs.into_iter().any(|(from, to)| SqlType::of(from) == SqlType::Timestamp && *to.data_type() != instant_type())
    }

    pub fn fetches_micros(&self) -> bool {
        self.fetches.iter().any(|fetch| matches!(fetch, Fetch::Micros { .. }))
    }

    pub fn fetches_as_is(&self) -> bool {
        self.fetches.iter().all(|fetch| *fetch == Fetch::AsIs)
    }

    /// Whether the columns would arrive the same without [`Layout::select_list`], if all their text can be converted.
    pub fn only_checks_text(&self) -> bool {
        self.fetches.iter().all(|fetch| matches!(fetch, Fetch::AsIs | Fetch::Unconverted | Fetch::Checked { .. }))
    }

    /// `names` are what the statement calls the columns, as SQL.
    pub fn select_list(&self, names: impl Iterator<Item = String>) -> String {
        let expression = |(name, fetch): (String, &Fetch)| {
            match fetch {
                Fetch::AsIs => name,
                Fetch::Number => format!("CAST({name} AS UNSIGNED)"),
                Fetch::Double => format!("{name} * 1e0"),
                Fetch::ServerText => format!("CAST({name} AS CHAR)"),
                Fetch::Bytes => format!("CAST({name} AS BINARY)"),
                // The cast gives NULL for a value that is longer than max_allowed_packet.
                Fetch::Unconverted => format!("IFNULL(CAST({name} AS BINARY), {name})"),
                Fetch::Checked { has_replacement_character } => charset::checked(&name, *has_replacement_character),
                // MariaDB gives NULL for the zero date, where MySQL gives 0.
                Fetch::Micros { .. } => {
                    format!("IF({name} IS NULL, NULL, CAST(IFNULL(UNIX_TIMESTAMP({name}), 0) * 1000000 AS SIGNED))")
                }
            }
        };
        names.zip(&self.fetches).map(expression).collect::<Vec<_>>().join(", ")
    }

    /// A fetched batch in the output's types.
    pub fn finish(&self, batch: RecordBatch) -> Result<RecordBatch> {
        let checked = (0..self.fetches.len()).filter(|&index| matches!(self.fetches[index], Fetch::Checked { .. }));
        let lost = checked.filter_map(|index| charset::first_lost(batch.column(index), self.fetched.field(index)));
        if let Some(error) = lost.min_by_key(Error::row) {
            return Err(error.locate(|row| charset::without_marks(&describe_row(&batch, row))));
        } else if self.fetched == self.output {
            return Ok(batch);
        }
        let (mut faults, mut columns) = (Faults::default(), Vec::new());
        let parser = Parser { zone: self.zone.clone(), ..self.parser.clone() };
        for (index, (array, to)) in batch.columns().iter().zip(self.output.fields()).enumerate() {
            let from = self.fetched.field(index);
            if let (Fetch::Micros { .. }, Some(zone)) = (self.fetches[index], &self.copied_through)
                && let Some(row) = array
                    .as_primitive::<Int64Type>()
                    .iter()
                    .position(|micros| micros.is_some_and(|micros| is_repeated(zone, micros)))
            {
                faults.errors.push(ambiguous_instant(from).at_row(row));
            }
            let column = match self.fetches[index] {
                Fetch::Micros { decimals } if *to.data_type() == DataType::Utf8 => {
                    parser.parse(&self.instants_as_text(array, decimals)?, to, &mut faults)?
                }
                Fetch::Micros { .. } => {
                    let from = from.clone().with_data_type(instant_type());
                    convert(&self.instants(array, &from, &mut faults), &from, to, &parser, &mut faults)?
                }
                _ => convert(array, from, to, &parser, &mut faults)?,
            };
            columns.push(if self.drops_zero_fraction[index] { without_zero_fractions(&column) } else { column });
        }
        faults.into_batch(&self.output, columns)
    }

    fn instants(&self, micros: &ArrayRef, field: &Field, faults: &mut Faults) -> ArrayRef {
        let (zero_dates, mut zeros) = (self.parser.zero_dates, 0);
        let values = micros.as_primitive::<Int64Type>().iter().enumerate().map(|(row, micros)| match micros {
            Some(0) => {
                zeros += 1;
                zero_dates.stand_in().inspect_err(|why| faults.add(field, row, ZERO_DATE, why)).ok()?
            }
            other => other,
        });
        let array = primitives::<TimestampMicrosecondType>(field.data_type(), values);
        zero_dates.tally(&self.parser.job, field, zeros);
        array
    }

    fn instants_as_text(&self, micros: &ArrayRef, decimals: usize) -> Result<arrow_array::BinaryArray> {
        let (mut cells, mut slot) = (Cells::with_capacity(micros.len(), micros.len() * 26), [0; SLOT]);
        for &instant in micros.as_primitive::<Int64Type>().values() {
            let wall = wall_time(&self.zone, instant);
            let civil = Civil::from_micros(wall).ok().filter(|_| instant != 0).unwrap_or_default();
            let mut length = civil.write(Fraction::Exactly(decimals), &mut slot);
            if instant != 0 && first_instant(&self.zone, wall) != Ok(instant) {
                length += write_offset(offset_at(&self.zone, instant), &mut slot[length..]);
            }
            cells.bytes.extend_from_slice(&slot[..length]);
            cells.end_cell();
        }
        cells.finish(micros.nulls().cloned())
    }
}

fn without_zero_fractions(times: &ArrayRef) -> ArrayRef {
    let trimmed = times
        .as_string::<i32>()
        .iter()
        .map(|time| Some(time?.trim_end_matches('0').strip_suffix('.').unwrap_or(time?)));
    Arc::new(trimmed.collect::<arrow_array::StringArray>())
}

fn ambiguous_instant(field: &Field) -> Error {
    Error::data(format!(
        "column {} holds a time that the server's clocks showed twice, and a query or view loses which of the two it was; \
         run it in UTC, with sessionVariables=time_zone='+00:00' in the connection URL",
        field.name()
    ))
}
