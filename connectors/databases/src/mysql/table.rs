//! A table or query for SQL to scan, with the filters that the server answers just as ladle would.

use std::any::Any;
use std::collections::HashMap;
use std::sync::Arc;

use arrow_schema::{DataType, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Applies, Collation, Comparison, Filter, Job, JointScan, OpenScan, Result, Scan, Source, Split, SqlType, Table, lock,
};
use ladle_values::ZeroDates;

use super::collation::ServerCollation;
use super::options::Options;
use super::session::Reader;
use super::source::{MySqlSource, open_together};
use super::sql::{quote, text_literal};
use super::zone;
use crate::database::{Database, ReadOptions, Rows, Selection};

pub struct MySqlTable {
    options: Options,
    reader: Reader,
    selection: Selection,
    read: ReadOptions,
    schema: SchemaRef,
    /// For each text column: its character set, and how it compares.
    texts: HashMap<usize, (String, Option<Arc<dyn Collation>>)>,
    session_is_utc: bool,
    job: Job,
}

impl MySqlTable {
    pub fn new(
        mut source: MySqlSource,
        reader: Reader,
        selection: Selection,
        read: ReadOptions,
        job: &Job,
    ) -> Result<Self> {
        let (schema, options) = (source.schema(), source.options.clone());
        let mut table = Self {
            options,
            reader,
            selection,
            read,
            schema,
            texts: HashMap::new(),
            session_is_utc: source.session_is_utc,
            job: job.clone(),
        };
        let columns: Vec<usize> = (0..table.schema.fields().len())
            .filter(|&index| SqlType::of(table.schema.field(index)).is_string())
            .collect();
        let names =
            source.collations(&columns.iter().map(|&index| table.schema.field(index).name()).collect::<Vec<_>>())?;
        let mut known = HashMap::new();
        for (index, [charset, name]) in columns.into_iter().zip(names.as_chunks().0) {
            let collation = known.entry(name).or_insert_with(|| ServerCollation::named(&table.options, charset, name));
            table.texts.insert(index, (charset.clone(), collation.clone()));
        }
        Ok(table)
    }

    /// The filter as a condition, and how closely that follows it.
    fn condition(&self, filter: &Filter) -> Option<(String, Applies)> {
        filter.as_sql(&|single| self.single_condition(single))
    }

    fn single_condition(&self, filter: &Filter) -> Option<(String, Applies)> {
        let (Filter::Compare { column, .. } | Filter::IsNull { column, .. }) = filter else { return None };
        let column = Some(*column).filter(|column| !self.read.maps(&self.schema, *column))?;
        let field = self.schema.field(column);
        let (name, sql_type) = (quote(field.name()), SqlType::of(field));
        if sql_type.has_date()
            && (self.options.zero_dates != ZeroDates::Null || (sql_type == SqlType::Timestamp && !self.session_is_utc))
        {
            return None;
        }
        // To ladle a zero date is NULL, and to the server it is the earliest date. Its number is 0 in any sql_mode.
        let is_present = if sql_type.has_date() { format!("{name} + 0 > 0") } else { format!("{name} IS NOT NULL") };
        let exactly = |condition| Some((condition, Applies::Exactly));
        match filter {
            Filter::IsNull { negated: true, .. } => exactly(is_present),
            Filter::Compare { operator, value, .. } => match (sql_type, field.data_type()) {
                // The server reads small numbers as two-digit years, and compares floats by its own rules.
                (SqlType::Year | SqlType::Bits | SqlType::Boolean, _) => None,
                (
                    _,
                    DataType::Int8 | DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Decimal128(..),
                ) => exactly(format!("{name} {operator} {value}")),
                (_, DataType::Date32 | DataType::Timestamp(..))
                    if matches!(*operator, Comparison::Equal | Comparison::Greater | Comparison::GreaterOrEqual) =>
                {
                    exactly(format!("{name} {operator} '{value}'"))
                }
                (_, DataType::Date32 | DataType::Timestamp(..)) => {
                    exactly(format!("({name} {operator} '{value}' AND {is_present})"))
                }
                // JSON counts as TEXT here, and does not compare as its text. A character that the column's set lacks
                // would be an error.
                (SqlType::Char | SqlType::VarChar, _)
                    if *operator == Comparison::Equal
                        && (value.is_ascii() || self.texts.get(&column)?.0 == "utf8mb4") =>
                {
                    Some((format!("{name} = {}", text_literal(value)), Applies::Loosely))
                }
                _ => None,
            },
            _ => exactly(format!("({is_present}) IS NOT TRUE")),
        }
    }
}

impl Table for MySqlTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn collation(&self, column: usize) -> Option<Arc<dyn Collation>> {
        self.texts.get(&column)?.1.clone()
    }

    fn applies(&self, filter: &Filter) -> Applies {
        let condition = self.condition(filter).filter(|_| matches!(self.selection.rows, Rows::Table { .. }));
        condition.map_or(Applies::Not, |(_, closeness)| closeness)
    }

    fn split(&self, shares: usize, job: &Job) -> Result<Option<Split>> {
        Database::of(self.options.clone()).split(&self.selection, shares, job).map(Some)
    }

    fn scan(&self, columns: &[usize], filters: &[Filter], limit: Option<usize>) -> Result<Scan> {
        let conditions = filters.iter().filter_map(|filter| self.condition(filter)).map(|(condition, _)| condition);
        let (selection, read) = self.selection.narrowed(&self.read, &self.schema, columns, conditions, limit);
        Ok(Scan::Joint(Box::new(MySqlSource::open(&self.options, self.reader, &selection, &read, &self.job)?)))
    }
}

impl JointScan for MySqlSource {
    fn can_start_with(&self, other: &dyn JointScan) -> bool {
        (other as &dyn Any).downcast_ref().is_some_and(|other| self.shares_login_with(other))
    }

    fn start_with(self: Box<Self>, others: Vec<Box<dyn JointScan>>, parts: usize, job: &Job) -> Result<Vec<OpenScan>> {
        let others = others.into_iter().filter_map(|other| (other as Box<dyn Any>).downcast::<Self>().ok());
        open_together([self].into_iter().chain(others).map(|source| *source).collect(), parts, job)
    }
}

pub fn conventions(options: &Options) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
    let planner = options.planner()?;
    let mut connection = lock(&planner);
    let zone = options.time_zone.clone().map_or_else(|| zone::session_zone(&mut connection), Ok)?;
    let name: String = connection.query("SELECT @@collation_connection")?.into_iter().flatten().flatten().collect();
    Ok((zone, ServerCollation::named(options, "utf8mb4", &name)))
}
