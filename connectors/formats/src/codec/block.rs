//! Compressing one block that a reader can decompress by itself.

use std::cell::Cell;
use std::io::{self, Read, Write};

use bzip2::write::BzEncoder;
use flate2::write::{GzEncoder, ZlibEncoder};

use super::{Codec, DEFLATE_LEVEL, HADOOP_BLOCK_BYTES};

/// One huge value should not cost its memory for as long as the thread lives.
const MOST_KEPT_BYTES: usize = 8 << 20;

/// Compresses one block after another into a buffer that it keeps.
pub struct Compressor {
    codec: Codec,
    buffer: Vec<u8>,
    snappy: snap::raw::Encoder,
    zstd: Option<zstd::bulk::Compressor<'static>>,
}

impl Compressor {
    const HEADER: usize = 8;

    /// Lends `work` this thread's compressor, whose tables and buffer are likely to be in the core's cache.
    pub fn with<T>(codec: Codec, work: impl FnOnce(&mut Self) -> T) -> T {
        thread_local!(static KEPT: Cell<Option<Box<Compressor>>> = const { Cell::new(None) });
        let mut compressor = KEPT.take().unwrap_or_else(|| Box::new(Self::new(codec)));
        compressor.codec = codec;
        let outcome = work(&mut compressor);
        KEPT.set(Some(compressor).filter(|compressor| compressor.buffer.capacity() <= MOST_KEPT_BYTES));
        outcome
    }

    fn new(codec: Codec) -> Self {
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

    /// Like [`Self::block`], but deflate gets no header or checksum.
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
    fn hadoop_block(&mut self, block: &[u8]) -> io::Result<&[u8]> {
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
