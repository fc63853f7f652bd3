//! A compressed page and its header. The header is written here, since the `parquet` crate leaves out its checksum.

use ladle_core::{Error, Result};
use parquet::basic::{Compression, Encoding, PageType};

use crate::codec::Compressor;
use crate::{Codec, varint};

/// Turns page bodies into pages. The columns that are encoded together share one.
pub struct PageEncoder {
    pub compression: Compression,
    pub codec: Codec,
    pub body: Vec<u8>,
}

pub struct Page {
    pub page_type: PageType,
    pub encoding: Encoding,
    /// The header, and then the compressed body.
    pub bytes: Vec<u8>,
    /// The size of the header and the body before compression.
    pub uncompressed_size: usize,
}

impl PageEncoder {
    /// Makes a version 1 data page or a dictionary page from what `body` holds.
    pub fn page(&self, page_type: PageType, encoding: Encoding, values: usize) -> Result<Page> {
        Compressor::with(self.codec, |compressor| {
            self.with_header(compressor.block(&self.body).map_err(Error::internal)?, page_type, encoding, values)
        })
    }

    fn with_header(&self, compressed: &[u8], page_type: PageType, encoding: Encoding, values: usize) -> Result<Page> {
        let size = |bytes: usize| {
            i32::try_from(bytes).map_err(|_| Error::data("a value is longer than the 2 GB that a Parquet page holds"))
        };
        let mut bytes = Vec::with_capacity(compressed.len() + 48);
        let checksum = crc32fast::hash(compressed) as i32;
        integers(&[page_type as i32, size(self.body.len())?, size(compressed.len())?, checksum], &mut bytes);
        let levels = Encoding::RLE as i32;
        if page_type == PageType::DATA_PAGE {
            bytes.push((DATA_PAGE_HEADER - CRC) << 4 | STRUCT);
            integers(&[size(values)?, encoding as i32, levels, levels], &mut bytes);
        } else {
            bytes.push((DICTIONARY_PAGE_HEADER - CRC) << 4 | STRUCT);
            integers(&[size(values)?, encoding as i32], &mut bytes);
        }
        bytes.extend([STOP, STOP]);
        let uncompressed_size = bytes.len() + self.body.len();
        bytes.extend_from_slice(compressed);
        Ok(Page { page_type, encoding, bytes, uncompressed_size })
    }
}

// The numbers of fields in Parquet's `PageHeader`. Its first three are the page's type and its two sizes.
const CRC: u8 = 4;
const DATA_PAGE_HEADER: u8 = 5;
const DICTIONARY_PAGE_HEADER: u8 = 7;

// In Thrift's compact protocol, a field starts with the step from the last field's number, and one of these types.
const STOP: u8 = 0;
const I32: u8 = 5;
const STRUCT: u8 = 12;

/// Appends 32-bit fields whose field numbers follow each other.
fn integers(values: &[i32], out: &mut Vec<u8>) {
    for value in values {
        out.push(1 << 4 | I32);
        varint(((value << 1 ^ value >> 31) as u32).into(), out);
    }
}
