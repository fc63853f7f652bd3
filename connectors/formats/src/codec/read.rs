//! Decompressing a whole file.

use std::io::{self, BufRead, Read};

use flate2::bufread::ZlibDecoder;
use ladle_core::io::{read_array, read_exactly};

use super::Codec;

impl Codec {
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
