//! Telling a file's format by its own bytes, and opening the typed ones.

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_core::{Result, catch_panic};
use ladle_formats::{TypedFile, Window, avro, damaged, hive_layout, orc, parquet, sequence};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
pub enum FormatKind {
    #[strum(to_string = "text")]
    Text,
    Parquet,
    Avro,
    #[strum(to_string = "ORC")]
    Orc,
    SequenceFile,
}

impl FormatKind {
    /// Text too may start with `PAR1` or `ORC`, so those marks count only with a further sign of the format.
    pub fn of(window: &Window, name: &str) -> Result<Self> {
        let (input, length) = (&window.input, window.input.length());
        let head = input.read_range(0, length.min(8) as usize).map_err(damaged)?;
        let ends_with_mark = || {
            input
                .read_range(length - 4, 4)
                .map(|tail| tail.starts_with(b"ORC") && tail[3] != b'\n' || tail[..] == *b"PAR1")
        };
        Ok(match &head[..] {
            head if head.starts_with(avro::MAGIC) => Self::Avro,
            head if head.starts_with(sequence::MAGIC) => Self::SequenceFile,
            [b'P', b'A', b'R', b'1', next, ..]
                if *next == 0x15 || name.ends_with(".parquet") || ends_with_mark().map_err(damaged)? =>
            {
                Self::Parquet
            }
            [b'O', b'R', b'C', _, ..] if name.ends_with(".orc") || ends_with_mark().map_err(damaged)? => Self::Orc,
            // Too little of such a file is left to tell it by, or its start is damaged.
            head => match Self::by_suffix(name) {
                Some(kind) if [avro::MAGIC, b"PAR1", b"ORC"].iter().any(|magic| magic.starts_with(head)) => kind,
                Some(kind) if length >= 8 && ends_with_mark().map_err(damaged)? => kind,
                _ => Self::Text,
            },
        })
    }

    pub fn by_suffix(name: &str) -> Option<Self> {
        match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "parquet" | "parq" => Some(Self::Parquet),
            "avro" => Some(Self::Avro),
            "orc" => Some(Self::Orc),
            "seq" => Some(Self::SequenceFile),
            _ => None,
        }
    }

    /// `None` for text. `expected` and `zone` describe a SequenceFile of Sqoop's.
    pub fn open(
        self,
        window: Window,
        is_wanted: &dyn Fn(&str) -> bool,
        expected: Option<&[Field]>,
        zone: &TimeZone,
    ) -> Result<Option<TypedFile>> {
        let open = || match self {
            Self::Text => Ok(None),
            Self::Parquet => parquet::read(window, is_wanted).map(Some),
            Self::Avro => avro::read(window).map(Some),
            Self::Orc => orc::read(window, is_wanted).map(Some),
            Self::SequenceFile => sequence::read(window, expected, zone).map(Some),
        };
        // The formats' libraries panic on some damaged files.
        Ok(catch_panic(open).map_err(damaged)??.map(|mut file| {
            file.schema = hive_layout::restore(file.schema);
            let mut batches = file.batches;
            file.batches = Box::new(std::iter::from_fn(move || {
                catch_panic(|| batches.next()).unwrap_or_else(|cause| Some(Err(damaged(cause))))
            }));
            file
        }))
    }
}
