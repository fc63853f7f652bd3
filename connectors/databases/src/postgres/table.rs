//! A table or query for SQL to scan, with the filters that the server answers just as ladle would.

use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ladle_core::{
    Applies, Comparison, Error, Filter, Job, Result, Scan, Split, SqlType, Table, mark_wide_scale, wide_scale,
};
use tokio_postgres::types::Type;

use super::Postgres;
use super::source::PostgresSource;
use super::sql::{literal, quote};
use crate::database::{Database, ReadOptions, Rows, Selection};

pub struct PostgresTable {
    database: Postgres,
    selection: Selection,
    read: ReadOptions,
    schema: SchemaRef,
    /// Each column's type on the server, or `None` if the column is mapped to another type.
    types: Vec<Option<Type>>,
    /// The columns that have more decimals than SQL can hold.
    too_fine: Vec<usize>,
    job: Job,
}

impl PostgresTable {
    /// All scans are in the snapshot that `database` holds.
    pub(super) fn new(database: Postgres, selection: Selection, read: ReadOptions, job: &Job) -> Result<Self> {
        let source = database.open(&Selection { condition: None, ..selection.clone() }, &read, job)?;
        let mut fields: Vec<Field> = source.output.fields().iter().map(|field| field.as_ref().clone()).collect();
        let types: Vec<_> = source
            .relation
            .columns()
            .enumerate()
            .map(|(index, (column, _))| (!read.maps(&source.output, index)).then(|| column.type_().clone()))
            .collect();
        // SQL takes a number at one scale, which for a plain NUMERIC only its values tell.
        let is_unscaled = |index: &usize| {
            let field = &fields[*index];
            types[*index].is_some()
                && SqlType::of(field) == SqlType::Decimal
                && *field.data_type() == DataType::Utf8
                && wide_scale(field).is_none()
        };
        let unscaled: Vec<usize> = (0..fields.len()).filter(is_unscaled).collect();
        let mut too_fine = Vec::new();
        if !unscaled.is_empty() {
            let names: Vec<&str> = source.relation.columns().map(|(_, name)| name).collect();
            let asks: Vec<String> =
                unscaled.iter().map(|index| format!("coalesce(max(scale({}::numeric)), 0)", names[*index])).collect();
            for (index, scale) in
                unscaled.into_iter().zip(source.connection.values(&source.relation.statement(&asks.join(", "), None))?)
            {
                match scale.parse() {
                    Ok(scale @ ..=76) => fields[index] = mark_wide_scale(fields[index].clone(), scale),
                    _ => too_fine.push(index),
                }
            }
        }
        Ok(Self { database, selection, read, schema: Arc::new(Schema::new(fields)), types, too_fine, job: job.clone() })
    }

    /// The filter as a condition, and how closely that follows it.
    fn condition(&self, filter: &Filter) -> Option<(String, Applies)> {
        filter.as_sql(&|filter| match filter {
            Filter::IsNull { column, negated } => {
                // To the server, a row of NULLs is NULL too.
                let test = if *negated { "IS DISTINCT FROM NULL" } else { "IS NOT DISTINCT FROM NULL" };
                Some((format!("{} {test}", quote(self.schema.field(*column).name())), Applies::Exactly))
            }
            Filter::Compare { column, operator, value } => {
                let (field, own) = (self.schema.field(*column), self.types[*column].as_ref()?);
                let (value, closeness) = match (field.data_type(), own) {
                    (DataType::Int16 | DataType::Int32 | DataType::Int64 | DataType::Decimal128(..), _) => {
                        (value.clone(), Applies::Exactly)
                    }
                    (DataType::Date32 | DataType::Timestamp(_, None), _) => (literal(value), Applies::Exactly),
                    (DataType::Timestamp(..), _) => (literal(&format!("{value}+00")), Applies::Exactly),
                    (_, &Type::TEXT | &Type::VARCHAR | &Type::BPCHAR)
                        if *operator == Comparison::Equal && value.is_ascii() && !value.contains('\0') =>
                    {
                        (literal(value), Applies::Loosely)
                    }
                    _ => return None,
                };
                Some((format!("{} {operator} {value}", quote(field.name())), closeness))
            }
            _ => None,
        })
    }
}

impl Table for PostgresTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn applies(&self, filter: &Filter) -> Applies {
        let condition = self.condition(filter).filter(|_| matches!(self.selection.rows, Rows::Table { .. }));
        condition.map_or(Applies::Not, |(_, closeness)| closeness)
    }

    fn split(&self, shares: usize, job: &Job) -> Result<Option<Split>> {
        Database::of(self.database.clone()).split(&self.selection, shares, job).map(Some)
    }

    fn scan(&self, columns: &[usize], filters: &[Filter], limit: Option<usize>) -> Result<Scan> {
        if let Some(column) = columns.iter().find(|column| self.too_fine.contains(column)) {
            return Err(Error::data(format!(
                "column {} has more than the 76 decimals that SQL takes",
                self.schema.field(*column).name()
            )));
        }
        let conditions = filters.iter().filter_map(|filter| self.condition(filter)).map(|(condition, _)| condition);
        let (selection, read) = self.selection.narrowed(&self.read, &self.schema, columns, conditions, limit);
        let mut source: PostgresSource = self.database.open(&selection, &read, &self.job)?;
        let places = if matches!(selection.rows, Rows::Table { .. }) {
            columns.to_vec()
        } else {
            (0..self.types.len()).collect()
        };
        // As in the server's own expressions, the padding of a `char` is no part of its value.
        for (expression, _) in
            source.expressions.iter_mut().zip(&places).filter(|(_, place)| self.types[**place] == Some(Type::BPCHAR))
        {
            expression.push_str("::text");
        }
        source.output = self.schema.project(&places)?.into();
        Ok(Scan::new(source))
    }
}
