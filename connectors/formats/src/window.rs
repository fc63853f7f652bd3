//! A buffered reader over a stored file, with the traits that the Parquet and ORC libraries need.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use bytes::{Buf, Bytes};
use ladle_core::io::Input;

/// Reads start small, for readers that only want a header, and grow, since each is a round trip on HDFS.
const FIRST_READ_BYTES: u64 = 8 << 10;
const MOST_READ_BYTES: u64 = 4 << 20;

/// Reads a file from some position on.
#[derive(Clone)]
pub struct Window {
    pub input: Arc<dyn Input>,
    next: u64,
    read_bytes: u64,
    buffer: Bytes,
}

impl Window {
    pub fn new(input: Arc<dyn Input>) -> Self {
        Self { input, next: 0, read_bytes: FIRST_READ_BYTES, buffer: Bytes::new() }
    }

    pub fn at(&self, offset: u64) -> Self {
        Self { next: offset, ..Self::new(self.input.clone()) }
    }
}

impl orc_rust::reader::ChunkReader for Window {
    type T = Self;

    fn len(&self) -> u64 {
        self.input.length()
    }

    fn get_read(&self, start: u64) -> io::Result<Self> {
        Ok(self.at(start))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        self.input.read_range(start, length as usize)
    }
}

impl BufRead for Window {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.buffer.is_empty() {
            let length = self.input.length().saturating_sub(self.next).min(self.read_bytes);
            self.read_bytes = MOST_READ_BYTES.min(self.read_bytes * 4);
            self.buffer = self.input.read_range(self.next, length as usize)?;
            self.next += length;
        }
        Ok(&self.buffer)
    }

    fn consume(&mut self, length: usize) {
        self.buffer.advance(length);
    }
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}

impl parquet::file::reader::Length for Window {
    fn len(&self) -> u64 {
        self.input.length()
    }
}

impl parquet::file::reader::ChunkReader for Window {
    type T = Self;

    fn get_read(&self, start: u64) -> parquet::errors::Result<Self> {
        Ok(self.at(start))
    }

    fn get_bytes(&self, start: u64, length: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.input.read_range(start, length)?)
    }
}
