//! Compressing a file on the pool, block by block. The bytes do not depend on which thread does what.

use std::io::{self, Write};
use std::mem::{replace, take};
use std::sync::{Arc, Mutex};

use ladle_core::io::Output;
use ladle_core::lock;
use ladle_core::pool::OrderedTasks;

use super::bzip2_stream::{self, Bzip2Stream};
use super::deflate_stream::DeflateStream;
use super::{Codec, Compressor, HADOOP_BLOCK_BYTES};

/// Large enough that starting a compressor costs little beside it. Each open file holds one block.
const BLOCK_BYTES: usize = 512 << 10;

/// An output whose blocks are made on the pool, and written in order by the thread that owns it.
pub struct BlockOutput {
    output: Box<dyn Output>,
    blocks: OrderedTasks<io::Result<Vec<u8>>>,
    /// With this, the blocks are bzip2 streams that are joined into one.
    joined: Option<Bzip2Stream>,
}

impl BlockOutput {
    pub fn new(output: Box<dyn Output>) -> Self {
        Self { output, blocks: OrderedTasks::default(), joined: None }
    }

    /// Adds the block that `make` returns. `bytes` is the size of its input.
    pub fn push(
        &mut self,
        bytes: usize,
        make: impl FnOnce() -> io::Result<Vec<u8>> + Send + 'static,
    ) -> io::Result<()> {
        self.blocks.push(bytes, make);
        while let Some(block) = self.blocks.next_ready() {
            self.write_block(block)?;
        }
        Ok(())
    }

    /// Adds bytes that need no work.
    pub fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.drain()?;
        self.output.write_all(bytes)
    }

    pub fn close(mut self) -> io::Result<()> {
        self.drain()?;
        if let Some(stream) = &mut self.joined {
            self.output.write_all(&stream.trailer())?;
        }
        self.output.close()
    }

    fn drain(&mut self) -> io::Result<()> {
        while let Some(block) = self.blocks.wait_for_next() {
            self.write_block(block)?;
        }
        Ok(())
    }

    fn write_block(&mut self, block: ladle_core::Result<io::Result<Vec<u8>>>) -> io::Result<()> {
        let block = block.map_err(io::Error::other)??;
        match &mut self.joined {
            Some(stream) => self.output.write_all(&stream.join(&block)?),
            None => self.output.write_all(&block),
        }
    }
}

impl Codec {
    /// Compresses all that is written to the result, as one stream of the codec.
    pub fn compressing(self, mut output: Box<dyn Output>) -> io::Result<Box<dyn Output>> {
        let (encoder, block_bytes) = match self {
            Self::None => return Ok(output),
            Self::Gzip | Self::Deflate => {
                let stream = if self == Self::Gzip { DeflateStream::gzip() } else { DeflateStream::zlib() };
                output.write_all(stream.header())?;
                (Encoder::Deflate(stream), BLOCK_BYTES)
            }
            Self::Bzip2 => {
                output.write_all(bzip2_stream::HEADER)?;
                (Encoder::Blocks(self), bzip2_stream::BLOCK_BYTES)
            }
            Self::Snappy | Self::Lz4 => (Encoder::Blocks(self), HADOOP_BLOCK_BYTES),
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(Vec::new(), 0)?;
                encoder.include_checksum(true)?;
                (Encoder::Zstd(Arc::new(Mutex::new(encoder))), BLOCK_BYTES)
            }
        };
        let output =
            BlockOutput { joined: (self == Self::Bzip2).then(Bzip2Stream::default), ..BlockOutput::new(output) };
        Ok(Box::new(CompressedOutput { encoder, block_bytes, open: Vec::new(), output }))
    }
}

enum Encoder {
    /// Each block is compressed with no regard to the others.
    Blocks(Codec),
    Deflate(DeflateStream),
    /// The file is one frame, since older Hadoops fail on several, and a file that is cut between two would look whole.
    /// So only one block is compressed at a time, while the next is filled.
    Zstd(Arc<Mutex<zstd::Encoder<'static, Vec<u8>>>>),
}

struct CompressedOutput {
    encoder: Encoder,
    block_bytes: usize,
    /// The block that is being filled.
    open: Vec<u8>,
    output: BlockOutput,
}

impl CompressedOutput {
    fn compress(&mut self, block: Vec<u8>, is_last: bool) -> io::Result<()> {
        match &mut self.encoder {
            Encoder::Blocks(_) if block.is_empty() => Ok(()),
            &mut Encoder::Blocks(codec) => self.output.push(block.len(), move || {
                let mut packed = Vec::new();
                Compressor::with(codec, |compressor| compressor.stream(&block, &mut packed)).map(|()| packed)
            }),
            Encoder::Deflate(stream) => self.output.push(block.len(), stream.task(block, is_last)),
            Encoder::Zstd(encoder) => {
                let encoder = encoder.clone();
                self.output.drain()?;
                self.output.push(block.len(), move || {
                    let mut encoder = lock(&encoder);
                    encoder.write_all(&block)?;
                    if is_last {
                        encoder.do_finish()?;
                    }
                    Ok(take(encoder.get_mut()))
                })
            }
        }
    }
}

impl Write for CompressedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.open.len() == self.block_bytes {
            let full = replace(&mut self.open, Vec::with_capacity(self.block_bytes));
            self.compress(full, false)?;
        }
        let length = bytes.len().min(self.block_bytes - self.open.len());
        self.open.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    /// Nothing reads a file before it is closed, so no block is ended early.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for CompressedOutput {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        let last = take(&mut self.open);
        self.compress(last, true)?;
        if let Encoder::Deflate(stream) = &self.encoder {
            self.output.write_all(&stream.trailer())?;
        }
        self.output.close()
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use super::*;
    use crate::memory::Memory;

    /// Stretches of noise, of one byte, of runs of four (which bzip2 first makes longer), and of earlier bytes.
    fn random_bytes(random: &mut fastrand::Rng, length: usize) -> Vec<u8> {
        let mut bytes = Vec::new();
        while bytes.len() < length {
            let (start, stretch) = (bytes.len(), random.usize(1..20_000));
            match random.u8(..4) {
                0 => bytes.extend((0..stretch).map(|_| random.u8(..))),
                1 => bytes.resize(start + stretch, 0xff),
                2 => bytes.extend((0..stretch).flat_map(|_| [random.u8(..); 4])),
                _ => bytes.extend_from_within(start.saturating_sub(stretch)..),
            }
        }
        bytes.truncate(length);
        bytes
    }

    fn compress(codec: Codec, mut plain: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
        let memory = Memory::default();
        let mut output = codec.compressing(Box::new(memory.clone())).unwrap();
        while !plain.is_empty() {
            output.write_all(plain.split_off(..random.usize(..300_000).min(plain.len())).unwrap()).unwrap();
        }
        output.close().unwrap();
        memory.bytes()
    }

    /// Uses the libraries' decoders that stop after one stream, and requires that nothing follows it.
    fn decompress(codec: Codec, mut packed: &[u8]) -> Vec<u8> {
        let (mut plain, input) = (Vec::new(), &mut packed);
        match codec {
            Codec::Gzip => flate2::bufread::GzDecoder::new(input).read_to_end(&mut plain),
            Codec::Deflate => flate2::bufread::ZlibDecoder::new(input).read_to_end(&mut plain),
            Codec::Bzip2 => bzip2::bufread::BzDecoder::new(input).read_to_end(&mut plain),
            Codec::Zstd => zstd::Decoder::with_buffer(input).unwrap().single_frame().read_to_end(&mut plain),
            _ => codec.decompressing(input).unwrap().read_to_end(&mut plain),
        }
        .unwrap();
        assert!(packed.is_empty(), "{codec} wrote more than one stream");
        plain
    }

    #[test]
    fn a_file_is_one_stream_whose_bytes_depend_only_on_its_text() {
        let mut random = fastrand::Rng::with_seed(14);
        for codec in [Codec::Gzip, Codec::Deflate, Codec::Bzip2, Codec::Snappy, Codec::Lz4, Codec::Zstd] {
            let block = if codec == Codec::Bzip2 { bzip2_stream::BLOCK_BYTES } else { BLOCK_BYTES };
            for length in [0, 1, 17, block, block + 1, random.usize(2 * block..3 * block)] {
                let plain = random_bytes(&mut random, length);
                let packed = compress(codec, &plain, &mut random);
                assert!(decompress(codec, &packed) == plain, "{codec}, {length} bytes");
                assert!(compress(codec, &plain, &mut random) == packed, "{codec}, {length} bytes");
            }
        }
    }

    #[test]
    fn the_worst_bytes_for_each_codec_read_back() {
        let mut random = fastrand::Rng::with_seed(15);
        let length = bzip2_stream::BLOCK_BYTES + 1;
        let noise: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
        let runs_of_four =
            noise.iter().zip(0..length / 4 + 1).flat_map(|(byte, at)| [byte << 1 | at as u8 & 1; 4]).collect();
        for (codec, plain) in [(Codec::Gzip, noise), (Codec::Deflate, vec![0xff; length]), (Codec::Bzip2, runs_of_four)]
        {
            assert!(decompress(codec, &compress(codec, &plain, &mut random)) == plain, "{codec}");
        }
    }

    #[test]
    fn bzip2_blocks_are_joined_at_every_bit_offset() {
        let mut random = fastrand::Rng::with_seed(16);
        let (mut stream, mut packed, mut plain) = (Bzip2Stream::default(), bzip2_stream::HEADER.to_vec(), Vec::new());
        for length in 1..40 {
            let block: Vec<u8> = (0..length).map(|_| random.u8(..)).collect();
            packed.extend(Compressor::with(Codec::Bzip2, |own| stream.join(own.block(&block)?)).unwrap());
            plain.extend(block);
        }
        packed.extend(stream.trailer());
        assert_eq!(decompress(Codec::Bzip2, &packed), plain);
    }
}
