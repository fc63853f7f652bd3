//! One gzip or zlib stream, from blocks that are compressed at the same time.
//!
//! Each block is raw deflate that ends on a byte boundary, so the blocks can simply follow each other. Each may refer
//! to the end of the one before, so the file is hardly larger than if one compressor had made it.

use std::io;

use flate2::{Compress, FlushCompress, Status};

use super::DEFLATE_LEVEL;

/// How far back deflate can refer.
const WINDOW_BYTES: usize = 32 << 10;

pub struct DeflateStream {
    checksum: Checksum,
    /// The end of the previous block. It is empty before the first.
    window: Vec<u8>,
}

enum Checksum {
    Gzip(flate2::Crc),
    Zlib(u32),
}

impl DeflateStream {
    pub fn gzip() -> Self {
        Self { checksum: Checksum::Gzip(flate2::Crc::new()), window: Vec::new() }
    }

    pub fn zlib() -> Self {
        Self { checksum: Checksum::Zlib(1), window: Vec::new() }
    }

    pub fn header(&self) -> &'static [u8] {
        match self.checksum {
            // Deflate, with no name, time or operating system.
            Checksum::Gzip(_) => &[0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff],
            // Deflate with a window of 32 KB, at a fast level.
            Checksum::Zlib(_) => &[0x78, 0x5e],
        }
    }

    /// Takes the next block, and returns the work of compressing it.
    pub fn task(&mut self, block: Vec<u8>, is_last: bool) -> impl FnOnce() -> io::Result<Vec<u8>> + use<> {
        match &mut self.checksum {
            Checksum::Gzip(crc) => crc.update(&block),
            Checksum::Zlib(adler) => *adler = adler32(*adler, &block),
        }
        let window = std::mem::replace(&mut self.window, block[block.len().saturating_sub(WINDOW_BYTES)..].to_vec());
        move || deflate(&window, &block, is_last)
    }

    pub fn trailer(&self) -> Vec<u8> {
        match &self.checksum {
            Checksum::Gzip(crc) => [crc.sum().to_le_bytes(), crc.amount().to_le_bytes()].concat(),
            Checksum::Zlib(adler) => adler.to_be_bytes().into(),
        }
    }
}

fn deflate(window: &[u8], block: &[u8], is_last: bool) -> io::Result<Vec<u8>> {
    // A compressor that is reset keeps old bytes in its tables, which could make the output depend on the thread.
    let mut compressor = Compress::new(DEFLATE_LEVEL, false);
    if !window.is_empty() {
        compressor.set_dictionary(window)?;
    }
    // Deflate grows its input by less than this, so one call does it all.
    let mut packed = Vec::with_capacity(block.len() + block.len() / 6 + 1024);
    let flush = if is_last { FlushCompress::Finish } else { FlushCompress::Sync };
    let has_ended = compressor.compress_vec(block, &mut packed, flush)? == Status::StreamEnd;
    if has_ended != is_last || compressor.total_in() != block.len() as u64 || packed.len() == packed.capacity() {
        return Err(io::Error::other("deflate did not finish a block"));
    }
    Ok(packed)
}

/// Continues zlib's checksum. It sums every 16th byte in a lane of its own, which the compiler vectorizes.
fn adler32(adler: u32, bytes: &[u8]) -> u32 {
    const MODULUS: u64 = 65_521;
    const LANES: usize = 16;
    /// A lane's sum of sums fits 32 bits for this many rounds.
    const ROUNDS: usize = 4096;
    let (mut sum, mut sum_of_sums) = (u64::from(adler & 0xffff), u64::from(adler >> 16));
    for chunk in bytes.chunks(LANES * ROUNDS) {
        let (rounds, rest) = chunk.as_chunks::<LANES>();
        let (mut sums, mut sums_of_sums) = ([0u32; LANES], [0u32; LANES]);
        for round in rounds {
            for lane in 0..LANES {
                sums[lane] += u32::from(round[lane]);
                sums_of_sums[lane] += sums[lane];
            }
        }
        sum_of_sums += sum * (rounds.len() * LANES) as u64;
        for lane in 0..LANES {
            sum += u64::from(sums[lane]);
            sum_of_sums += LANES as u64 * u64::from(sums_of_sums[lane]) - lane as u64 * u64::from(sums[lane]);
        }
        for byte in rest {
            sum += u64::from(*byte);
            sum_of_sums += sum;
        }
        (sum, sum_of_sums) = (sum % MODULUS, sum_of_sums % MODULUS);
    }
    (sum_of_sums << 16 | sum) as u32
}
