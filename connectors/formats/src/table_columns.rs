//! Finding a table's columns in its files, which may be older than the table's definition.

use std::collections::HashMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, RecordBatchOptions, UInt32Array};
use arrow_avro::schema::SCHEMA_METADATA_KEY;
use arrow_schema::{Field, Schema};
use ladle_core::{Error, Result};
use ladle_values::convert::find_column;
use ladle_values::foreign_types::{Calendar, require_readable, visible_field};
use serde_json::Value;

use super::{TypedFile, avro_schema};
use crate::sqoop_types::{avro_name, java_name};

/// How a file's columns are matched to the table's.
#[derive(Debug, Clone)]
pub enum Matching {
    Names,
    Positions,
    /// By name, if the file has names. Hive before 2 only numbers the columns of its ORC files.
    OrcNames,
    /// Hive and Trino read ORC by position, and Spark by name. A column that was renamed is found by its position,
    /// and a file that gives the two different values for one column is refused.
    Either,
    /// By the names, aliases and defaults of this Avro schema.
    Avro(Value),
}

#[derive(Debug, Clone)]
pub struct TableColumns {
    pub fields: Vec<Field>,
    pub matching: Matching,
    /// The value that each field has in the files that lack it, by the field's position. An `Err` holds the SQL of a
    /// default that ladle cannot work out.
    pub defaults: HashMap<usize, Result<ArrayRef, String>>,
}

enum ColumnMatch {
    Column(usize),
    /// The one value that every row has.
    Default(ArrayRef),
}

impl TableColumns {
    /// The columns that `is_wanted`, under the table's names. `open` opens the file for the columns that it is asked
    /// for, and gives `None` for text.
    pub fn read(
        &self,
        is_wanted: &dyn Fn(&str) -> bool,
        open: impl Fn(&dyn Fn(&str) -> bool) -> Result<Option<TypedFile>>,
    ) -> Result<Option<TypedFile>> {
        let wanted = || self.fields.iter().enumerate().filter(|(_, field)| is_wanted(field.name()));
        wanted().try_for_each(|(_, field)| require_readable(field))?;
        if matches!(self.matching, Matching::Names) && wanted().all(|(index, _)| !self.defaults.contains_key(&index)) {
            return open(is_wanted);
        }
        let Some(mut file) = open(&|_| true)? else { return Ok(None) };
        let whole = file.schema.clone();
        let mut columns = Vec::new();
        for (index, field) in wanted() {
            columns.extend(self.find(index, &whole)?.map(|found| (field.name(), found)));
        }
        let fields = columns.iter().map(|(name, found)| match found {
            ColumnMatch::Column(own) => whole.field(*own).clone().with_name(*name).with_nullable(true),
            ColumnMatch::Default(value) => {
                Calendar::Gregorian.record_on(Field::new(*name, value.data_type().clone(), true))
            }
        });
        let schema = Arc::new(Schema::new_with_metadata(fields.collect::<Vec<_>>(), whole.metadata().clone()));
        let mut columns: Vec<ColumnMatch> = columns.into_iter().map(|(_, found)| found).collect();

        let is_used = |name: &str| {
            columns.iter().any(|found| matches!(found, ColumnMatch::Column(own) if whole.field(*own).name() == name))
        };
        let used: Vec<bool> = whole.fields().iter().map(|field| is_used(field.name())).collect();
        if used.contains(&false)
            && let Some(narrower) = open(&is_used)?.filter(|file| file.schema.fields().len() < used.len())
        {
            file = narrower;
            for found in &mut columns {
                if let ColumnMatch::Column(own) = found {
                    *own = used[..*own].iter().filter(|is_used| **is_used).count();
                }
            }
        }
        let named = schema.clone();
        let batches = file.batches.map(move |batch| arranged(&batch?, &columns, &named));
        Ok(Some(TypedFile { schema, batches: Box::new(batches), ..file }))
    }

    /// `None` for a column that was added after the file was written, and has no default.
    fn find(&self, index: usize, file: &Schema) -> Result<Option<ColumnMatch>> {
        let names = || file.fields().iter().map(|own| own.name().as_str());
        let (field, in_place) = (&self.fields[index], (index < file.fields().len()).then_some(index));
        let named = position(field, names());
        let place = match &self.matching {
            Matching::Avro(schema) => return resolve(schema, field, file),
            Matching::Positions => in_place,
            Matching::Either if named == in_place => named,
            Matching::Either | Matching::OrcNames
                if names().enumerate().all(|(own, name)| name == format!("_col{own}")) =>
            {
                in_place
            }
            Matching::Names | Matching::OrcNames => named,
            Matching::Either => {
                let is_named = |own: usize| self.fields.iter().any(|field| position(field, names()) == Some(own));
                let fits = |own: usize| visible_field(file.field(own)).data_type() == field.data_type();
                match (named, in_place) {
                    (None, Some(own)) if !is_named(own) => in_place,
                    (_, Some(own)) if fits(own) => return Err(ambiguous(field, file.field(own))),
                    _ => named,
                }
            }
        };
        match (place, self.defaults.get(&index)) {
            (None, Some(Ok(value))) => Ok(Some(ColumnMatch::Default(value.clone()))),
            (None, Some(Err(sql))) => Err(Error::usage(format!(
                "the file has no column {}, and only Spark knows the value of its default, {sql}; leave the column \
                 out, or have Spark rewrite the table",
                field.name()
            ))),
            _ => Ok(place.map(ColumnMatch::Column)),
        }
    }
}

fn ambiguous(field: &Field, in_place: &Field) -> Error {
    Error::usage(format!(
        "the file has {} where the table has column {}, so reading by position and by name give different rows; set \
         the table's property orc.force.positional.evolution to true for the first, or to false for the second",
        in_place.name(),
        field.name()
    ))
}

/// Avro's schema resolution, for one field of the table's `schema`.
fn resolve(schema: &Value, field: &Field, file: &Schema) -> Result<Option<ColumnMatch>> {
    let written = file.metadata().get(SCHEMA_METADATA_KEY).and_then(|json| serde_json::from_str(json).ok());
    let written: Value = written.ok_or_else(|| Error::data("the file is not Avro, as its table is"))?;
    let declared =
        find_column(avro_schema::names(schema), field.name()).map_or(&Value::Null, |at| &schema["fields"][at]);
    let aliases = declared["aliases"].as_array().into_iter().flatten();
    let mut names = [&declared["name"]].into_iter().chain(aliases).filter_map(Value::as_str);
    match names.find_map(|name| find_column(avro_schema::names(&written), name)) {
        Some(own) => Ok(Some(ColumnMatch::Column(own))),
        None => Ok(avro_schema::default_value(declared, field)?.map(ColumnMatch::Default)),
    }
}

/// An array keeps its type, which for a timestamp may differ from the schema's.
fn arranged(batch: &RecordBatch, columns: &[ColumnMatch], schema: &Schema) -> Result<RecordBatch> {
    let (mut fields, mut arrays) = (Vec::new(), Vec::new());
    for (found, field) in columns.iter().zip(schema.fields()) {
        let array = match found {
            ColumnMatch::Column(own) => batch.column(*own).clone(),
            ColumnMatch::Default(value) => {
                arrow_select::take::take(value, &UInt32Array::from_value(0, batch.num_rows()), None)?
            }
        };
        fields.push(Field::new(field.name(), array.data_type().clone(), true));
        arrays.push(array);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)?)
}

/// Where the column is among a file's names, which Sqoop may have changed to suit Java.
pub fn position<'a>(field: &Field, names: impl Iterator<Item = &'a str> + Clone) -> Option<usize> {
    find_column(names.clone(), field.name()).or_else(|| {
        let changed = avro_name(&java_name(field.name()));
        find_column(names, &changed).filter(|_| changed.contains(|character: char| character != '_'))
    })
}
