//! The contract between file formats and stores: bytes to write, and bytes to read.

use std::io::{self, Write};

use bytes::Bytes;

/// A file being written. Dropped without `close`, it is unfinished.
pub trait Output: Write + Send {
    /// Returns once every byte is stored.
    fn close(self: Box<Self>) -> io::Result<()>;
}

/// A file being read, from several threads.
pub trait Input: Send + Sync {
    fn length(&self) -> u64;

    /// The caller must make sure that the range lies within the file.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;

    /// Like `read_at`, but fails on a range outside the file, since a damaged file may state any range.
    fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        match offset.checked_add(length as u64) {
            _ if length == 0 => Ok(Bytes::new()),
            Some(end) if end <= self.length() => self.read_at(offset, length),
            _ => Err(cut_short()),
        }
    }
}

/// The next `length` bytes. Memory is taken as they arrive, since a damaged file may state any length.
pub fn read_exactly(input: &mut impl io::Read, length: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(length.min(1 << 20) as usize);
    if io::Read::read_to_end(&mut io::Read::take(input, length), &mut bytes)? as u64 != length {
        return Err(cut_short());
    }
    Ok(bytes)
}

pub fn read_array<const N: usize>(input: &mut impl io::Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    input
        .read_exact(&mut bytes)
        .map_err(|cause| if cause.kind() == io::ErrorKind::UnexpectedEof { cut_short() } else { cause })?;
    Ok(bytes)
}

pub fn cut_short() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "it is cut short")
}
