//! The rows of all shards as one source.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use arrow_array::{RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Emit, Error, Job, Partition, Result, Setting, Source, SqlType, is_key, lock, mark_key, mark_wide_scale, unmark_key,
    wide_scale,
};
use ladle_values::convert::find_column;

use crate::database::{Database, DatabaseSource};

type Shard = (String, Box<dyn Source + Send>);

pub struct ShardSource {
    shards: Vec<Shard>,
    schema: SchemaRef,
    first: Database,
    pub key: Vec<String>,
    /// The zone in which instants are written. `None` means the first shard's.
    pub zone: Option<TimeZone>,
}

impl ShardSource {
    pub fn new(shards: Vec<Shard>, column: Option<&str>, first: &Database) -> Result<Self> {
        let mut fields = common_fields(&shards)?;
        match column {
            Some(name) if find_column(fields.iter().map(|field| field.name().as_str()), name).is_some() => {
                return Err(Error::usage(format!(
                    "the rows have a column {name} already; give {} another name",
                    Setting("shards.column")
                )));
            }
            Some(name) if fields.iter().any(is_key) => fields.push(mark_key(Field::new(name, DataType::Utf8, true))),
            Some(name) => fields.push(Field::new(name, DataType::Utf8, true)),
            // Shards may repeat each other's keys.
            None => fields = fields.into_iter().map(unmark_key).collect(),
        }
        Ok(Self { shards, schema: Arc::new(Schema::new(fields)), first: first.clone(), key: Vec::new(), zone: None })
    }
}

fn common_fields(shards: &[Shard]) -> Result<Vec<Field>> {
    let ((first, source), others) = shards.split_first().ok_or_else(|| Error::usage("the shards have changed"))?;
    let mut fields: Vec<Field> = source.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
    let words = |field: Option<&Field>| {
        field.map_or("no more columns".into(), |field| {
            format!("{} ({:?} as {})", field.name(), SqlType::of(field), field.data_type())
        })
    };
    for (name, source) in others {
        let own = source.schema();
        for index in 0..fields.len().max(own.fields().len()) {
            let (wanted, found) = (words(fields.get(index)), words(own.fields().get(index).map(AsRef::as_ref)));
            if wanted != found {
                return Err(Error::usage(format!(
                    "the shard {name} has {found} where {first} has {wanted}; make them agree with {} or {}",
                    Setting("columns"),
                    Setting("map_column_java")
                )));
            }
            if let Some(scale) = wide_scale(&fields[index]).max(wide_scale(own.field(index))) {
                fields[index] = mark_wide_scale(fields[index].clone(), scale as u8);
            }
        }
    }
    Ok(fields)
}

impl DatabaseSource for ShardSource {
    fn time_zone(&mut self) -> Result<TimeZone> {
        self.zone.clone().map_or_else(|| Ok(self.first.conventions()?.0), Ok)
    }

    fn key(&self) -> Vec<String> {
        self.key.clone()
    }
}

impl Source for ShardSource {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn estimated_rows(&self) -> Option<u64> {
        self.shards.iter().map(|(_, source)| source.estimated_rows()).sum()
    }

    fn explain(&mut self, parts: usize) -> Result<Vec<String>> {
        let each = (parts / self.shards.len()).max(1);
        let lines = |(name, source): &mut Shard| {
            Ok(source.explain(each)?.into_iter().map(|line| format!("{name}: {line}")).collect())
        };
        Ok(self.shards.iter_mut().map(lines).collect::<Result<Vec<Vec<_>>>>()?.concat())
    }

    fn open(self: Box<Self>, parts: usize, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
        let (count, schema) = (self.shards.len(), self.schema);
        if count > parts {
            let queue = Arc::new(Mutex::new(VecDeque::from(self.shards)));
            return Ok((0..parts)
                .map(|_| Box::new(SequentialShards(queue.clone(), schema.clone(), job.clone())) as _)
                .collect());
        }
        let opened = self
            .shards
            .into_iter()
            .enumerate()
            .map(|(index, shard)| open(shard, (parts + index) / count, &schema, job));
        Ok(opened.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }
}

fn open((name, source): Shard, parts: usize, schema: &SchemaRef, job: &Job) -> Result<Vec<Box<dyn Partition>>> {
    let partitions = source.open(parts, job).map_err(|error| error.context(format!("shard {name}")))?;
    Ok(partitions
        .into_iter()
        .map(|rows| Box::new(ShardPartition { rows, name: name.clone(), schema: schema.clone() }) as _)
        .collect())
}

/// A partition of one shard, which adds the shard's name to its rows and errors.
struct ShardPartition {
    rows: Box<dyn Partition>,
    name: String,
    schema: SchemaRef,
}

impl Partition for ShardPartition {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let Self { rows, name, schema } = *self;
        let outcome = rows.read(&mut |batch| {
            let mut columns = batch.columns().to_vec();
            if columns.len() < schema.fields().len() {
                columns.push(Arc::new(StringArray::new_repeated(&name, batch.num_rows())));
            }
            emit(RecordBatch::try_new(schema.clone(), columns)?)
        });
        outcome.map_err(|error| error.context(format!("shard {name}")))
    }
}

/// Reads shard after shard, where there are more of them than parts.
struct SequentialShards(Arc<Mutex<VecDeque<Shard>>>, SchemaRef, Job);

impl Partition for SequentialShards {
    fn read(self: Box<Self>, emit: Emit<'_>) -> Result<()> {
        let mut shards = std::iter::from_fn(|| lock(&self.0).pop_front());
        shards.try_for_each(|shard| open(shard, 1, &self.1, &self.2)?.into_iter().try_for_each(|rows| rows.read(emit)))
    }
}
