//! Writing a directory of part files.

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_engine::{ErrorKind, Job, PartWriter, Result, ResultExt, Sink, SqlType, Tally};

use super::detect::Kind;
use super::existing::{Sample, require_earlier_import};
use super::markers::TextMarkers;
use crate::formats::sqoop_types::SqoopLayout;
use crate::formats::text::TextFormat;
use crate::formats::{Codec, Naming, avro, parquet, require_distinct_names, sequence};
use crate::storage::{IfExists, Location, Staging};

/// What all of a job's open Parquet row groups may hold together. Larger groups scan faster; this keeps a job's
/// memory near 128 MB.
const ROW_GROUPS_MEMORY: usize = 64 << 20;

#[derive(Debug, Clone)]
pub enum FileFormat {
    Text(TextFormat),
    Parquet,
    Avro,
    Sequence,
}

impl FileFormat {
    fn kind(&self) -> Kind {
        match self {
            Self::Text(_) => Kind::Text,
            Self::Parquet => Kind::Parquet,
            Self::Avro => Kind::Avro,
            Self::Sequence => Kind::SequenceFile,
        }
    }
}

/// The column types of a typed format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Types {
    Real,
    /// Decimals as text, unless `real_decimals`; dates and times as epoch milliseconds.
    Sqoop {
        real_decimals: bool,
    },
}

#[derive(Clone)]
pub struct FileTarget {
    pub directory: Location,
    pub if_exists: IfExists,
    pub format: FileFormat,
    /// With none, Parquet is compressed with Snappy and the rest not at all.
    pub codec: Option<Codec>,
    /// The types of files that Sqoop wrote to the directory win over this.
    pub types: Types,
    /// Whether the user asked for `types`, which then holds when the directory is replaced.
    pub types_are_chosen: bool,
    /// What part files' names start with.
    pub base_name: String,
    pub naming: Naming,
    /// Tells a rerun of this job from other jobs that append to the directory. Only its hash is stored.
    pub identity: String,
}

impl FileTarget {
    /// A new directory of uncompressed part files with real types.
    pub fn new(directory: Location, format: FileFormat) -> Self {
        Self {
            directory,
            if_exists: IfExists::Fail,
            format,
            codec: None,
            types: Types::Real,
            types_are_chosen: false,
            base_name: "part".into(),
            naming: Naming::default(),
            identity: String::new(),
        }
    }

    /// Checks the target against the rows that it is to take, changing nothing. `zone` is asked for only if needed.
    pub fn plan(self, schema: SchemaRef, zone: impl FnOnce() -> Result<TimeZone>) -> Result<PlannedTarget> {
        let entries = if self.if_exists.admit(&self.directory)? { self.directory.list()? } else { Vec::new() };
        let appends = self.if_exists == IfExists::Append;
        if !appends {
            require_earlier_import(&self.directory, &entries, &format!("{}-m-", self.base_name))?;
        }
        let sample = match Sample::take(&self.directory, &entries) {
            Err(_) if !appends => None,
            sample => sample?,
        };
        let types = match &sample {
            Some(sample) if sample.has_sqoop_types && (appends || !self.types_are_chosen) => {
                let fields = sample.schema.iter().flat_map(|schema| schema.fields());
                Types::Sqoop { real_decimals: fields.into_iter().any(|field| field.data_type().is_decimal()) }
            }
            _ => self.types,
        };
        let kind = self.format.kind();
        let is_text = kind == Kind::Text;
        let has_instants = schema.fields().iter().any(|field| SqlType::of(field) == SqlType::Timestamp);
        let zone =
            if (is_text && has_instants) || (!is_text && types != Types::Real) { zone()? } else { TimeZone::UTC };
        let layout = match types {
            Types::Sqoop { real_decimals } if matches!(kind, Kind::Parquet | Kind::Avro) => {
                Some(SqoopLayout::new(&schema, &self.naming, real_decimals, &zone))
            }
            _ => None,
        };
        let codec = self.codec.unwrap_or(if kind == Kind::Parquet { Codec::Snappy } else { Codec::None });
        let schema = layout.as_ref().map_or(schema, |layout| layout.schema.clone());
        match &self.format {
            FileFormat::Text(text) => text.dialect.iter().try_for_each(|dialect| dialect.check())?,
            FileFormat::Parquet => require_distinct_names(&schema).and(parquet::page_compression(codec).map(drop))?,
            FileFormat::Avro => require_distinct_names(&schema).and(avro::codec_name(codec).map(drop))?,
            FileFormat::Sequence => {}
        }
        let markers = match &self.format {
            FileFormat::Text(text) => {
                let earlier = if appends { &entries[..] } else { &[] };
                TextMarkers::plan(&self.directory, earlier, text, has_instants.then_some(&zone))?
            }
            _ => TextMarkers::default(),
        };
        if let Some(sample) = sample.filter(|_| appends) {
            sample.require_same(kind, &schema)?;
        }
        Ok(PlannedTarget { target: self, schema, layout, types, codec, zone, markers })
    }
}

pub struct PlannedTarget {
    target: FileTarget,
    schema: SchemaRef,
    layout: Option<SqoopLayout>,
    types: Types,
    codec: Codec,
    zone: TimeZone,
    markers: TextMarkers,
}

impl PlannedTarget {
    /// The columns as they will be in the files.
    pub fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    pub fn file_name(&self, part: usize) -> String {
        let suffix = match self.target.format {
            FileFormat::Text(_) => self.codec.suffix(),
            FileFormat::Parquet => ".parquet",
            FileFormat::Avro => ".avro",
            FileFormat::Sequence => "",
        };
        format!("{}-m-{part:05}{suffix}", self.target.base_name)
    }

    /// `None` means that an interrupted run of the same append was found and finished, so that nothing is left to do.
    pub fn open(self, parts: usize, job: &Job) -> Result<Option<Box<dyn Sink>>> {
        let identity = crate::digest(&self.target.identity);
        let staging = Staging::begin(&self.target.directory, self.target.if_exists, &identity)?;
        Ok(staging.map(|staging| Box::new(FileSink { plan: self, staging, parts, job: job.clone() }) as _))
    }
}

struct FileSink {
    plan: PlannedTarget,
    staging: Staging,
    parts: usize,
    job: Job,
}

impl Sink for FileSink {
    fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>> {
        let PlannedTarget { target, schema, layout, types, codec, zone, .. } = &self.plan;
        let output = self.staging.file(&self.plan.file_name(part)).create(&self.job)?;
        let writer = match &target.format {
            FileFormat::Text(text) => {
                let output = codec.compressing(output).or_fail(ErrorKind::Storage, "cannot start compressing")?;
                text.writer(schema, zone, output, &self.job)
            }
            FileFormat::Parquet => {
                parquet::writer(schema, *codec, (ROW_GROUPS_MEMORY / self.parts).max(8 << 20), output)?
            }
            FileFormat::Avro => match layout {
                Some(layout) => avro::writer(schema, &layout.avro_schema, *codec, output)?,
                None => avro::writer(schema, &avro::real_schema(schema, &target.naming)?, *codec, output)?,
            },
            FileFormat::Sequence => {
                sequence::writer(schema, &target.naming, (*types != Types::Real).then_some(zone), *codec, output)?
            }
        };
        Ok(match layout {
            Some(layout) => layout.adapt(writer),
            None => writer,
        })
    }

    fn commit(self: Box<Self>) -> Result<()> {
        let has_quoted = self.job.tallies().keys().any(|(tally, _)| *tally == Tally::Quoted);
        self.staging.commit(&self.plan.markers.names(has_quoted)?)
    }
}
