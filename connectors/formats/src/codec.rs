//! Compression, in the framing that Hadoop's codecs read.

use std::io::{self, BufRead, Read, Write};

use bzip2::write::BzEncoder;
use flate2::bufread::ZlibDecoder;
use flate2::write::{GzEncoder, ZlibEncoder};
use ladle_core::io::{Output, read_array, read_exactly};
use strum::IntoEnumIterator;

/// About twice as fast as zlib's usual 6, for files a few percent larger.
const DEFLATE_LEVEL: flate2::Compression = flate2::Compression::new(3);
/// Hadoop's readers have a 256 KB buffer for a block, both compressed and not.
const HADOOP_BLOCK_BYTES: usize = 128 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::Display, strum::EnumIter)]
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

    pub fn decompressing<'a>(self, input: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::None => Box::new(input),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Deflate => Box::new(MultiZlibDecoder(Some(ZlibDecoder::new(input)))),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Snappy | Self::Lz4 => {
                Box::new(BlockReader { codec: self, input, owed: 0, plain: io::Cursor::default() })
            }
        })
    }

    /// Compresses all that is written to the result.
    pub fn compressing(self, output: Box<dyn Output>) -> io::Result<Box<dyn Output>> {
        Ok(match self {
            Self::None => output,
            Self::Gzip => Box::new(Stream(GzEncoder::new(output, DEFLATE_LEVEL), GzEncoder::finish)),
            Self::Deflate => Box::new(Stream(ZlibEncoder::new(output, DEFLATE_LEVEL), ZlibEncoder::finish)),
            Self::Bzip2 => Box::new(Stream(BzEncoder::new(output, bzip2::Compression::best()), BzEncoder::finish)),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(output, 0)?;
                encoder.include_checksum(true)?;
                Box::new(Stream(encoder, zstd::Encoder::finish))
            }
            Self::Snappy | Self::Lz4 => Box::new(Blocks { compressor: Compressor::new(self), output }),
        })
    }
}

/// Reads every stream of a file that was made by joining others, as Hadoop does.
struct MultiZlibDecoder<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for MultiZlibDecoder<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while let Some(decoder) = &mut self.0 {
            let length = decoder.read(out)?;
            if length > 0 || out.is_empty() || decoder.get_mut().fill_buf()?.is_empty() {
                return Ok(length);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// A library's stream encoder, and its way of giving the output back.
struct Stream<E>(E, fn(E) -> io::Result<Box<dyn Output>>);

impl<E: Write> Write for Stream<E> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl<E: Write + Send> Output for Stream<E> {
    fn close(self: Box<Self>) -> io::Result<()> {
        (self.1)(self.0)?.close()
    }
}

struct Blocks {
    compressor: Compressor,
    output: Box<dyn Output>,
}

impl Write for Blocks {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let block = &bytes[..bytes.len().min(HADOOP_BLOCK_BYTES)];
        if !block.is_empty() {
            self.output.write_all(self.compressor.hadoop_block(block)?)?;
        }
        Ok(block.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl Output for Blocks {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.output.close()
    }
}

/// Hadoop writes a block's length, and then as many compressed pieces as it takes.
struct BlockReader<R> {
    codec: Codec,
    input: R,
    /// What the rest of the block's pieces hold.
    owed: usize,
    plain: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> Read for BlockReader<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            if self.owed == 0 && self.input.fill_buf()?.is_empty() {
                return Ok(0);
            }
            let length = u32::from_be_bytes(read_array(&mut self.input)?);
            if self.owed == 0 {
                self.owed = length as usize;
                continue;
            }
            let piece = read_exactly(&mut self.input, length.into())?;
            // Neither codec packs more than 255 bytes into one.
            let mut plain = vec![0; self.owed.min(piece.len() * 255)];
            let length = match self.codec {
                Codec::Snappy => snap::raw::Decoder::new().decompress(&piece, &mut plain)?,
                _ => lz4_flex::block::decompress_into(&piece, &mut plain).map_err(io::Error::other)?,
            };
            plain.truncate(length);
            (self.owed, self.plain) = (self.owed - length, io::Cursor::new(plain));
        }
        self.plain.read(out)
    }
}

/// Compresses one block after another into a buffer that it keeps.
pub(super) struct Compressor {
    codec: Codec,
    buffer: Vec<u8>,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    const HEADER: usize = 8;

    pub fn new(codec: Codec) -> Self {
        Self { codec, buffer: Vec::new(), snappy: snap::raw::Encoder::new(), zstd: None }
    }

    /// The block in the codec's own format.
    pub fn block<'a>(&'a mut self, block: &'a [u8]) -> io::Result<&'a [u8]> {
        if self.codec == Codec::None {
            return Ok(block);
        }
        let length = self.compress(block)?;
        Ok(&self.buffer[Self::HEADER..][..length])
    }

    /// The same, but deflate has no header or checksum.
    pub fn bare_block<'a>(&'a mut self, block: &'a [u8]) -> io::Result<&'a [u8]> {
        if !matches!(self.codec, Codec::Gzip | Codec::Deflate) {
            return self.block(block);
        }
        self.buffer.clear();
        flate2::bufread::DeflateEncoder::new(block, DEFLATE_LEVEL).read_to_end(&mut self.buffer)?;
        Ok(&self.buffer)
    }

    /// Appends the bytes as a whole stream of the codec.
    pub fn stream(&mut self, bytes: &[u8], out: &mut Vec<u8>) -> io::Result<()> {
        match self.codec {
            Codec::Snappy | Codec::Lz4 => {
                bytes.chunks(HADOOP_BLOCK_BYTES).try_for_each(|block| out.write_all(self.hadoop_block(block)?))
            }
            _ => out.write_all(self.block(bytes)?),
        }
    }

    /// The block behind its two lengths, as Hadoop frames Snappy and LZ4.
    pub fn hadoop_block(&mut self, block: &[u8]) -> io::Result<&[u8]> {
        let length = self.compress(block)?;
        self.buffer[..4].copy_from_slice(&(block.len() as u32).to_be_bytes());
        self.buffer[4..8].copy_from_slice(&(length as u32).to_be_bytes());
        Ok(&self.buffer[..Self::HEADER + length])
    }

    fn compress(&mut self, block: &[u8]) -> io::Result<usize> {
        // No codec grows its input by more than this.
        let room = Self::HEADER + block.len() + block.len() / 6 + 1024;
        if self.buffer.len() < room {
            self.buffer = vec![0; room];
        }
        let out = &mut self.buffer[Self::HEADER..];
        let (room, level) = (out.len(), DEFLATE_LEVEL);
        let unused = match self.codec {
            Codec::Snappy => return Ok(self.snappy.compress(block, out)?),
            Codec::Lz4 => return lz4_flex::block::compress_into(block, out).map_err(io::Error::other),
            Codec::Zstd => {
                let compressor = self.zstd.get_or_insert_default();
                return compressor.include_checksum(true).and_then(|()| compressor.compress_to_buffer(block, out));
            }
            Codec::None => through(out, block, Ok)?,
            Codec::Gzip => through(GzEncoder::new(out, level), block, GzEncoder::finish)?,
            Codec::Deflate => through(ZlibEncoder::new(out, level), block, ZlibEncoder::finish)?,
            Codec::Bzip2 => through(BzEncoder::new(out, bzip2::Compression::best()), block, BzEncoder::finish)?,
        };
        Ok(room - unused.len())
    }
}

fn through<E: Write, W>(mut encoder: E, block: &[u8], finish: fn(E) -> io::Result<W>) -> io::Result<W> {
    encoder.write_all(block)?;
    finish(encoder)
}
