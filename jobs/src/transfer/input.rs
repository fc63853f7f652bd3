//! The rows of a job, before they are read: what they are, and how to get a source of them.

use std::sync::Arc;

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Source, Volume};
use ladle_databases::database::{Consistency, Database, DatabaseSource, ReadOptions, Selection};
use ladle_lake::files::{Dataset, Marker, Wanted};

use crate::cluster::Shares;
use crate::endpoints::Reopen;
use crate::incremental::Increment;

pub(crate) trait Input {
    fn schema(&self) -> SchemaRef;

    /// The zone in which instants have their wall times.
    fn zone(&mut self) -> Result<TimeZone>;

    fn volume(&self) -> Volume;

    /// It is asked again for each attempt.
    fn source(&mut self) -> Result<Box<dyn Source>>;

    /// Cuts the rows up for a cluster's tasks.
    fn split(self: Box<Self>, shares: usize, job: &Job) -> Result<Shares>;

    /// For SQL: its plan, which is all that its dry run shows.
    fn explain(&mut self) -> Result<Option<Vec<String>>> {
        Ok(None)
    }

    /// What bad records need beside them, to be read again as these rows were.
    fn markers(&self) -> Vec<Marker> {
        Vec::new()
    }

    /// Readies the job for another attempt if that may end better, or else passes the error on.
    fn prepare_retry(&mut self, error: Error, _can_restart: bool, _job: &Job) -> Result<()> {
        Err(error)
    }
}

/// A database's table or query, or only its new rows.
pub(crate) struct DatabaseInput {
    database: Database,
    selection: Selection,
    read: ReadOptions,
    /// With how many columns at the end are read only for its sake.
    increment: Option<(Arc<Increment>, usize)>,
    /// Opened to learn the columns, and kept for the first attempt.
    first: Option<Box<dyn DatabaseSource>>,
    schema: SchemaRef,
    pub key: Vec<String>,
    pub volume: Volume,
    job: Job,
}

impl DatabaseInput {
    pub fn open(
        database: &Database,
        selection: Selection,
        read: ReadOptions,
        increment: Option<(Arc<Increment>, usize)>,
        parts: usize,
        job: &Job,
    ) -> Result<Self> {
        let source = database.source(&selection, &read, job)?;
        let columns = source.schema().fields().len() - increment.as_ref().map_or(0, |(_, extra)| *extra);
        Ok(Self {
            database: database.clone(),
            selection,
            read,
            increment,
            schema: source.schema().project(&(0..columns).collect::<Vec<_>>())?.into(),
            key: source.key(),
            volume: Volume { rows: source.estimated_rows(), ..Volume::in_parts(parts) },
            first: Some(source),
            job: job.clone(),
        })
    }

    fn take_source(&mut self) -> Result<Box<dyn DatabaseSource>> {
        self.first.take().map_or_else(|| self.database.source(&self.selection, &self.read, &self.job), Ok)
    }
}

impl Input for DatabaseInput {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn zone(&mut self) -> Result<TimeZone> {
        let source = self.take_source()?;
        self.first.insert(source).time_zone()
    }

    fn volume(&self) -> Volume {
        self.volume.clone()
    }

    fn source(&mut self) -> Result<Box<dyn Source>> {
        let source = self.take_source()?;
        Ok(match &self.increment {
            Some((increment, extra_columns)) => increment.filter(source, *extra_columns)?,
            None => source,
        })
    }

    fn split(self: Box<Self>, shares: usize, job: &Job) -> Result<Shares> {
        drop(self.first);
        Shares::of(Some(self.database.split(&self.selection, shares, job)?), self.read.consistency)
    }
}

/// Rows of a lake that are read as the columns which the job wants.
pub(crate) struct RepeatedInput {
    reopen: Reopen,
    schema: SchemaRef,
    zone: TimeZone,
    files: Option<Dataset>,
    volume: Volume,
}

impl RepeatedInput {
    pub fn new(reopen: Reopen, zone: TimeZone, volume: Volume) -> Self {
        let source = reopen();
        let volume = Volume { rows: source.estimated_rows(), ..volume };
        Self { schema: source.schema(), reopen, zone, files: None, volume }
    }

    pub fn of_files(dataset: Dataset, wanted: Wanted, volume: Volume) -> Self {
        let (files, zone) = (Some(dataset.clone()), wanted.zone.clone());
        Self { files, ..Self::new(Box::new(move || Box::new(dataset.source(wanted.clone()))), zone, volume) }
    }
}

impl Input for RepeatedInput {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn zone(&mut self) -> Result<TimeZone> {
        Ok(self.zone.clone())
    }

    fn volume(&self) -> Volume {
        self.volume.clone()
    }

    fn source(&mut self) -> Result<Box<dyn Source>> {
        Ok((self.reopen)())
    }

    fn split(self: Box<Self>, shares: usize, _: &Job) -> Result<Shares> {
        Shares::of(self.files.map(|files| files.split(shares)).transpose()?, Consistency::None)
    }

    fn markers(&self) -> Vec<Marker> {
        self.files.as_ref().map(Dataset::markers).unwrap_or_default()
    }
}
