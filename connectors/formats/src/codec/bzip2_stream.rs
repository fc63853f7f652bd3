//! One bzip2 stream, from blocks that are compressed at the same time.
//!
//! Several streams in a file would be simpler, but not all of Hadoop's readers take them. So each
//! block is compressed as a stream of its own, and is then cut out of it. Blocks do not end on byte boundaries.

use std::io;

/// The most that surely makes one block: a block holds 899,981 bytes, after a first step that can turn four into five.
pub const BLOCK_BYTES: usize = 719_000;
pub const HEADER: &[u8] = b"BZh9";
/// A block starts with a marker of six bytes, and then has its checksum.
const CHECKSUM_OFFSET: usize = HEADER.len() + 6;
const END_MARKER: u128 = 0x1772_4538_5090;
/// The end marker and the stream's checksum.
const TRAILER_BITS: usize = 80;

#[derive(Default)]
pub struct Bzip2Stream {
    checksum: u32,
    /// Its lowest `pending_bits` are yet to be written, since they do not fill a byte.
    pending: u16,
    pending_bits: usize,
}

impl Bzip2Stream {
    /// Takes a stream of one block, and returns the bytes that the block adds to this stream.
    pub fn join(&mut self, stream: &[u8]) -> io::Result<Vec<u8>> {
        let (checksum, bits) = find_block(stream).ok_or_else(|| io::Error::other("bzip2 did not make one block"))?;
        self.checksum = self.checksum.rotate_left(1) ^ checksum;
        Ok(self.append(&stream[HEADER.len()..], bits))
    }

    pub fn trailer(&mut self) -> Vec<u8> {
        // Seven zero bits more push out the last byte.
        let padded = trailer(self.checksum) << (128 - TRAILER_BITS);
        self.append(&padded.to_be_bytes(), TRAILER_BITS + 7)
    }

    /// Appends the first `bits` of `bytes`, and returns the bytes that are now whole.
    fn append(&mut self, bytes: &[u8], bits: usize) -> Vec<u8> {
        let mut whole = Vec::with_capacity(bytes.len());
        for (byte, start) in bytes.iter().zip((0..bits).step_by(8)) {
            let taken = (bits - start).min(8);
            self.pending = self.pending << taken | u16::from(*byte) >> (8 - taken);
            self.pending_bits += taken;
            if self.pending_bits >= 8 {
                self.pending_bits -= 8;
                whole.push((self.pending >> self.pending_bits) as u8);
            }
        }
        whole
    }
}

fn trailer(checksum: u32) -> u128 {
    END_MARKER << 32 | u128::from(checksum)
}

/// The checksum of a stream's only block, and the block's length in bits. Such a stream has its block's checksum.
fn find_block(stream: &[u8]) -> Option<(u32, usize)> {
    let checksum = u32::from_be_bytes(*stream.get(CHECKSUM_OFFSET..)?.first_chunk()?);
    let end = u128::from_be_bytes(*stream.last_chunk()?);
    let padding = (0..8).find(|padding| (end >> padding) % (1 << TRAILER_BITS) == trailer(checksum))?;
    Some((checksum, (stream.len() - HEADER.len()) * 8 - TRAILER_BITS - padding))
}
