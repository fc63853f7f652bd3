//! The bytes of an ORC stream. They are compressed in blocks, each as soon as it is full.

use std::io;

use super::block_header;
use crate::Codec;
use crate::codec::Compressor;

pub const BLOCK_BYTES: usize = 256 << 10;
/// What a block holds. The rest of its room is for a frame around bytes that do not shrink.
const PLAIN_BYTES: usize = BLOCK_BYTES - 1024;

#[derive(Default)]
pub struct StreamBytes {
    /// The bytes that are not yet in a block.
    pub open: Vec<u8>,
    /// How many bytes came before those.
    taken: usize,
    /// The compressed blocks, each with its header.
    pub blocks: Vec<Vec<u8>>,
}

impl From<Vec<u8>> for StreamBytes {
    fn from(open: Vec<u8>) -> Self {
        Self { open, ..Self::default() }
    }
}

impl StreamBytes {
    /// The stream's length before compression.
    pub fn plain_length(&self) -> usize {
        self.taken + self.open.len()
    }

    /// Takes out the bytes that fill whole blocks. The caller compresses them, and adds them to `blocks`.
    pub fn take_full_blocks(&mut self) -> Option<Vec<u8>> {
        let length = Some(self.open.len() / PLAIN_BYTES * PLAIN_BYTES).filter(|length| *length > 0)?;
        let mut rest = Vec::with_capacity(2 * PLAIN_BYTES);
        rest.extend(self.open.drain(length..));
        self.taken += length;
        Some(std::mem::replace(&mut self.open, rest))
    }

    /// Compresses what is left. All that was taken out must be back.
    pub fn finish(mut self, codec: Codec) -> io::Result<StoredStream> {
        if codec == Codec::None {
            return Ok(StoredStream { parts: vec![self.open], is_compressed: false });
        }
        self.blocks.extend(compress(codec, &self.open)?);
        Ok(StoredStream { parts: self.blocks, is_compressed: true })
    }
}

pub struct StoredStream {
    /// The blocks, or with no compression all the bytes.
    pub parts: Vec<Vec<u8>>,
    is_compressed: bool,
}

impl StoredStream {
    /// How the row index names an offset in the plain bytes.
    pub fn position(&self, offset: usize) -> Vec<u64> {
        if !self.is_compressed {
            return vec![offset as u64];
        }
        let block_start = self.parts.iter().take(offset / PLAIN_BYTES).map(|block| block.len() as u64).sum();
        vec![block_start, (offset % PLAIN_BYTES) as u64]
    }
}

pub fn compress(codec: Codec, plain: &[u8]) -> io::Result<Vec<Vec<u8>>> {
    Compressor::with(codec, |compressor| {
        let blocks = plain.chunks(PLAIN_BYTES).map(|block| {
            let packed = compressor.bare_block(block)?;
            // Zstandard's frame is kept even where it is longer, for its checksum.
            let is_original = packed.len() >= block.len() && codec != Codec::Zstd;
            let body = if is_original { block } else { packed };
            Ok([&block_header(body.len(), is_original), body].concat())
        });
        blocks.collect()
    })
}
