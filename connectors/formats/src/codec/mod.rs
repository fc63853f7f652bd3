//! Compression, in the framing that Hadoop's codecs read.

mod block;
mod bzip2_stream;
mod deflate_stream;
mod read;
mod write;

pub(crate) use block::Compressor;
use strum::IntoEnumIterator;
pub(crate) use write::BlockOutput;

/// About twice as fast as zlib's usual 6, for files a few percent larger.
const DEFLATE_LEVEL: flate2::Compression = flate2::Compression::new(3);
/// Hadoop's readers have a 256 KB buffer for a block, both compressed and not.
const HADOOP_BLOCK_BYTES: usize = 128 << 10;

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    strum::EnumString,
    strum::Display,
    strum::EnumIter,
    serde::Serialize,
    serde::Deserialize,
)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
pub enum Codec {
    #[strum(to_string = "none", serialize = "uncompressed")]
    None,
    Gzip,
    #[strum(to_string = "deflate", serialize = "default")]
    Deflate,
    Bzip2,
    Snappy,
    Lz4,
    #[strum(to_string = "zstd", serialize = "zstandard")]
    Zstd,
}

impl Codec {
    /// The ending by which Hadoop knows a text file's codec.
    pub fn suffix(self) -> &'static str {
        match self {
            Self::None => "",
            Self::Gzip => ".gz",
            Self::Deflate => ".deflate",
            Self::Bzip2 => ".bz2",
            Self::Snappy => ".snappy",
            Self::Lz4 => ".lz4",
            Self::Zstd => ".zst",
        }
    }

    pub fn of_file(name: &str) -> Self {
        Self::iter().find(|codec| *codec != Self::None && name.ends_with(codec.suffix())).unwrap_or(Self::None)
    }

    /// A codec by its short name or its Java class.
    pub fn named(name: &str) -> Option<Self> {
        name.trim().rsplit('.').next()?.to_ascii_lowercase().trim_end_matches("codec").parse().ok()
    }

    pub(crate) fn java_class(self) -> String {
        let name = match self {
            Self::None | Self::Deflate => "Default",
            Self::Gzip => "Gzip",
            Self::Bzip2 => "BZip2",
            Self::Snappy => "Snappy",
            Self::Lz4 => "Lz4",
            Self::Zstd => "ZStandard",
        };
        format!("org.apache.hadoop.io.compress.{name}Codec")
    }
}
