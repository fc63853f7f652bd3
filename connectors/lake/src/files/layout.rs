//! How one part file is written: its format, types and codec.

use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::io::Output;
use ladle_core::{Error, ErrorKind, Job, PartWriter, Result, ResultExt};
use ladle_formats::sqoop_types::SqoopLayout;
use ladle_formats::text::{NullTokens, TextFormat};
use ladle_formats::{Codec, Naming, avro, hive_layout, orc, parquet, require_distinct_names, sequence};
use ladle_values::Spelling;

use super::detect::FormatKind;
use super::target::FileTarget;

#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub enum FileFormat {
    Text(TextFormat),
    Parquet,
    Avro,
    Orc,
    Sequence,
}

impl FileFormat {
    pub(crate) fn kind(&self) -> FormatKind {
        match self {
            Self::Text(_) => FormatKind::Text,
            Self::Parquet => FormatKind::Parquet,
            Self::Avro => FormatKind::Avro,
            Self::Orc => FormatKind::Orc,
            Self::Sequence => FormatKind::SequenceFile,
        }
    }

    /// What plain text has for NULL, in strings and in other columns.
    pub(super) fn null_tokens(&self) -> Option<[String; 2]> {
        let Self::Text(TextFormat { nulls, spelling, .. }) = self else { return None };
        let default = NullTokens::defaults(*spelling == Spelling::MySql)[0];
        Some([&nulls.string, &nulls.non_string].map(|chosen| chosen.as_deref().unwrap_or(default).into()))
    }
}

/// The column types of a typed format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Types {
    Real,
    /// Real types, stored as Hive 2 and 3 need them.
    Hive,
    /// Decimals as text, unless `real_decimals`; dates and times as epoch milliseconds.
    Sqoop {
        real_decimals: bool,
    },
}

#[derive(Clone)]
pub struct Layout {
    /// The columns that a writer takes.
    pub source: SchemaRef,
    /// The same columns, with the names and types that they have in the file.
    pub schema: SchemaRef,
    pub zone: TimeZone,
    format: FileFormat,
    types: Types,
    sqoop: Option<SqoopLayout>,
    codec: Codec,
    naming: Naming,
    prefix: String,
}

impl Layout {
    pub fn new(target: &FileTarget, source: SchemaRef, zone: TimeZone) -> Result<Self> {
        let FileTarget { format, mut types, naming, prefix, codec, .. } = target.clone();
        let kind = format.kind();
        if types == Types::Hive && kind == FormatKind::SequenceFile {
            return Err(Error::usage("Hive cannot read Sqoop's SequenceFiles; choose text, Parquet, Avro or ORC"));
        } else if kind == FormatKind::Text || (kind == FormatKind::Orc && types != Types::Hive) {
            // Sqoop has no types of its own for text or ORC.
            types = Types::Real;
        }
        let sqoop = match types {
            Types::Sqoop { real_decimals } if kind != FormatKind::SequenceFile => {
                Some(SqoopLayout::new(&source, &naming, real_decimals, &zone))
            }
            _ => None,
        };
        let schema = match &sqoop {
            Some(layout) => layout.schema.clone(),
            None if types == Types::Hive => hive_layout::schema(&source, kind == FormatKind::Avro),
            None => source.clone(),
        };
        let codec = codec.unwrap_or(if matches!(kind, FormatKind::Parquet | FormatKind::Orc) {
            Codec::Snappy
        } else {
            Codec::None
        });
        match &format {
            FileFormat::Text(text) => text.dialect.iter().try_for_each(|dialect| dialect.check())?,
            FileFormat::Parquet => require_distinct_names(&schema).and(parquet::page_compression(codec).map(drop))?,
            FileFormat::Avro => require_distinct_names(&schema).and(avro::codec_name(codec).map(drop))?,
            FileFormat::Orc => require_distinct_names(&schema).and(orc::compression(codec).map(drop))?,
            FileFormat::Sequence => {}
        }
        Ok(Self { source, schema, zone, format, types, sqoop, codec, naming, prefix })
    }

    /// The columns as a reader of the file gives them.
    pub fn compared_schema(&self) -> SchemaRef {
        hive_layout::restore(self.schema.clone())
    }

    pub fn file_name(&self, part: usize) -> String {
        let suffix = match self.format {
            FileFormat::Text(_) => self.codec.suffix(),
            FileFormat::Parquet => ".parquet",
            FileFormat::Avro => ".avro",
            FileFormat::Orc => ".orc",
            FileFormat::Sequence => "",
        };
        format!("{}{part:05}{suffix}", self.prefix)
    }

    /// `memory` is what an open row group or stripe may hold.
    pub fn writer(&self, output: Box<dyn Output>, memory: usize, job: &Job) -> Result<Box<dyn PartWriter>> {
        let Self { schema, zone, codec, naming, .. } = self;
        let is_for_hive = self.types == Types::Hive;
        let writer = match &self.format {
            FileFormat::Text(text) => {
                let output = codec.compressing(output).or_fail(ErrorKind::Storage, "cannot start compressing")?;
                text.writer(schema, zone, output, job)
            }
            FileFormat::Parquet => parquet::writer(schema, is_for_hive, *codec, memory, output)?,
            FileFormat::Orc => orc::writer(schema, is_for_hive, *codec, memory, output)?,
            FileFormat::Avro => match &self.sqoop {
                Some(layout) => avro::writer(schema, &layout.avro_schema, *codec, output)?,
                None => avro::writer(schema, &avro::real_schema(schema, naming)?, *codec, output)?,
            },
            FileFormat::Sequence => {
                sequence::writer(schema, naming, (self.types != Types::Real).then_some(zone), *codec, output)?
            }
        };
        Ok(match &self.sqoop {
            Some(layout) => layout.adapt(writer),
            None if is_for_hive => {
                let tallied_in = (!matches!(self.format, FileFormat::Orc)).then(|| job.clone());
                Box::new(hive_layout::Adapter { schema: schema.clone(), writer, tallied_in })
            }
            None => writer,
        })
    }
}
