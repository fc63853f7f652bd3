//! Hadoop's SequenceFile, version 6, as a list of records.

use std::io::{self, BufRead, Read, Write};

use ladle_core::io::{Output, cut_short, read_array, read_exactly};

use crate::codec::{BlockOutput, Compressor};
use crate::{Codec, Window};

pub const MAGIC: &[u8] = b"SEQ\x06";
const LONG_WRITABLE: &str = "org.apache.hadoop.io.LongWritable";
const NULL_WRITABLE: &str = "org.apache.hadoop.io.NullWritable";
/// Stands in place of a record's length before each sync marker.
const SYNC_ESCAPE: [u8; 4] = [0xff; 4];
/// Hadoop's own distances between the markers at which a reader can start.
const SYNC_BYTES: usize = 100 << 10;
const BLOCK_BYTES: usize = 1_000_000;
/// In the header, this key promises a sync marker as the file's last bytes, which Hadoop's readers pass over. Without it, a
/// file that is cut between two records looks whole.
const END_KEY: &str = "ladle.ends_with_sync.v1";

/// Hadoop's variable-length integer, for a length.
pub fn write_length(length: usize, out: &mut Vec<u8>) {
    let bytes = (length as u64).to_be_bytes();
    let zeros = (length as u64).leading_zeros() as usize / 8;
    if length > 127 {
        out.push((zeros as i8 - 120) as u8);
    }
    out.extend_from_slice(&bytes[zeros.min(7)..]);
}

pub fn read_length(input: &mut impl Read) -> io::Result<u64> {
    match i8::from_be_bytes(read_array(input)?) {
        short @ 0.. => Ok(short as u64),
        first @ -120..=-113 => {
            (first..-112).try_fold(0, |length, _| Ok(length << 8 | u64::from(read_array::<1>(input)?[0])))
        }
        _ => Err(io::Error::other("a length is negative")),
    }
}

pub fn write_text(text: &[u8], out: &mut Vec<u8>) {
    write_length(text.len(), out);
    out.extend_from_slice(text);
}

fn read_text(input: &mut impl Read) -> io::Result<Vec<u8>> {
    let length = read_length(input)?;
    read_exactly(input, length)
}

pub struct ContainerWriter {
    output: BlockOutput,
    codec: Codec,
    sync: [u8; 16],
    ends_with_sync: bool,
    rows: i64,
    /// With compression: the key lengths, keys, value lengths and values. Without, the last holds whole records.
    buffers: [Vec<u8>; 4],
}

impl ContainerWriter {
    pub fn new(
        class: &str,
        metadata: Option<(&str, &str)>,
        codec: Codec,
        mut output: Box<dyn Output>,
    ) -> io::Result<Self> {
        let (is_compressed, sync) = (codec != Codec::None, fastrand::u128(..).to_le_bytes());
        let mut header = MAGIC.to_vec();
        [LONG_WRITABLE, class].iter().for_each(|name| write_text(name.as_bytes(), &mut header));
        header.extend([u8::from(is_compressed); 2]);
        if is_compressed {
            write_text(codec.java_class().as_bytes(), &mut header);
        }
        // A file with no metadata is to be Sqoop's to the byte. After a compressed block, a marker starts another.
        let ends_with_sync = metadata.is_some() && !is_compressed;
        let metadata: Vec<_> = metadata.into_iter().chain(ends_with_sync.then_some((END_KEY, ""))).collect();
        header.extend((metadata.len() as u32).to_be_bytes());
        metadata.iter().flat_map(|(key, value)| [key, value]).for_each(|text| write_text(text.as_bytes(), &mut header));
        output.write_all(&[&header[..], &sync].concat())?;
        Ok(Self { output: BlockOutput::new(output), codec, sync, ends_with_sync, rows: 0, buffers: Default::default() })
    }

    pub fn append(&mut self, value: &[u8]) -> io::Result<()> {
        if self.buffers[3].len() >= if self.codec != Codec::None { BLOCK_BYTES } else { SYNC_BYTES } {
            self.write_buffers()?;
            if self.codec == Codec::None {
                self.buffers[3].extend(SYNC_ESCAPE.iter().chain(&self.sync));
            }
        }
        let [key_lengths, keys, value_lengths, values] = &mut self.buffers;
        if self.codec != Codec::None {
            key_lengths.push(8);
            keys.extend(self.rows.to_be_bytes());
            write_length(value.len(), value_lengths);
        } else {
            let length = i32::try_from(value.len() + 8)
                .map_err(|_| io::Error::other("a row is larger than a SequenceFile's 2 GB"))?;
            values.extend([length, 8].iter().flat_map(|length| length.to_be_bytes()).chain(self.rows.to_be_bytes()));
        }
        values.extend_from_slice(value);
        self.rows += 1;
        Ok(())
    }

    fn write_buffers(&mut self) -> io::Result<()> {
        if self.buffers[0].is_empty() {
            self.output.write_all(&self.buffers[3])?;
            self.buffers[3].clear();
            return Ok(());
        }
        let empty = self.buffers.each_ref().map(|buffer| Vec::with_capacity(buffer.len().min(2 * BLOCK_BYTES) / 8 * 9));
        let (buffers, codec, sync) = (std::mem::replace(&mut self.buffers, empty), self.codec, self.sync);
        self.output.push(buffers.iter().map(Vec::len).sum(), move || {
            let mut block = [&SYNC_ESCAPE[..], &sync].concat();
            write_length(buffers[0].len(), &mut block);
            for buffer in &buffers {
                let mut packed = Vec::new();
                Compressor::with(codec, |compressor| compressor.stream(buffer, &mut packed))?;
                write_text(&packed, &mut block);
            }
            Ok(block)
        })
    }

    pub fn close(mut self) -> io::Result<()> {
        if self.ends_with_sync {
            self.buffers[3].extend(SYNC_ESCAPE.iter().chain(&self.sync));
        }
        self.write_buffers()?;
        self.output.close()
    }
}

pub struct ContainerReader {
    input: Window,
    pub metadata: Vec<(String, String)>,
    /// Sqoop's merge puts the row in the key.
    row_is_key: bool,
    codec: Codec,
    has_blocks: bool,
    sync: [u8; 16],
}

impl ContainerReader {
    pub fn open(mut input: Window) -> io::Result<Self> {
        let string = |input: &mut Window| read_text(input).map(|text| String::from_utf8_lossy(&text).into_owned());
        read_array::<4>(&mut input)?;
        let (_, value_class) = (string(&mut input)?, string(&mut input)?);
        if value_class != NULL_WRITABLE && value_class.starts_with("org.apache.hadoop.io.") {
            return Err(io::Error::other(format!("its values are {value_class}, not the records of a Sqoop import")));
        }
        let [is_compressed, has_blocks] = read_array(&mut input)?.map(|flag| flag != 0);
        let class = if is_compressed { string(&mut input)? } else { "none".into() };
        let codec = Codec::named(&class).ok_or_else(|| io::Error::other(format!("ladle lacks its codec, {class}")))?;
        let pairs = 0..u32::from_be_bytes(read_array(&mut input)?);
        let metadata: Vec<_> =
            pairs.map(|_| Ok((string(&mut input)?, string(&mut input)?))).collect::<io::Result<_>>()?;
        let sync: [u8; 16] = read_array(&mut input)?;
        if metadata.iter().any(|(key, _)| key == END_KEY) {
            let end = [&SYNC_ESCAPE[..], &sync].concat();
            if input.input.read_range(input.input.length() - end.len() as u64, end.len())? != end {
                return Err(cut_short());
            }
        }
        Ok(Self { sync, input, metadata, row_is_key: value_class == NULL_WRITABLE, codec, has_blocks })
    }

    /// Reads records until they hold about `bytes`. At the file's end there are none.
    pub fn next_records(&mut self, bytes: usize) -> io::Result<Vec<Vec<u8>>> {
        let (mut records, mut taken) = (Vec::new(), 0);
        while taken < bytes && !self.input.fill_buf()?.is_empty() {
            let (start, length) = (records.len(), read_array(&mut self.input)?);
            if length != SYNC_ESCAPE && self.has_blocks {
                return Err(io::Error::other("a block does not start with a sync marker"));
            } else if length != SYNC_ESCAPE {
                records.push(self.record(u32::from_be_bytes(length))?);
            } else if read_array(&mut self.input)? != self.sync {
                return Err(io::Error::other("a sync marker is not the file's own"));
            } else if self.has_blocks {
                self.block(&mut records)?;
            }
            taken += records[start..].iter().map(|record| record.len() + 24).sum::<usize>();
        }
        Ok(records)
    }

    fn record(&mut self, length: u32) -> io::Result<Vec<u8>> {
        let key_length = u32::from_be_bytes(read_array(&mut self.input)?);
        let value_length =
            length.checked_sub(key_length).ok_or_else(|| io::Error::other("a key is longer than its record"))?;
        let (key, value) =
            (read_exactly(&mut self.input, key_length.into())?, read_exactly(&mut self.input, value_length.into())?);
        if self.row_is_key { Ok(key) } else { self.decompress(value) }
    }

    fn block(&mut self, records: &mut Vec<Vec<u8>>) -> io::Result<()> {
        let count = read_length(&mut self.input)?;
        let buffers = (0..4).map(|_| read_text(&mut self.input)).collect::<io::Result<Vec<_>>>()?;
        let mut wanted =
            buffers.into_iter().skip(if self.row_is_key { 0 } else { 2 }).map(|buffer| self.decompress(buffer));
        let (lengths, rows) =
            (wanted.next().transpose()?.unwrap_or_default(), wanted.next().transpose()?.unwrap_or_default());
        let (mut lengths, mut rows) = (&lengths[..], &rows[..]);
        (0..count)
            .try_for_each(|_| read_exactly(&mut rows, read_length(&mut lengths)?).map(|record| records.push(record)))?;
        match lengths.is_empty() && rows.is_empty() {
            true => Ok(()),
            false => Err(io::Error::other("a block has more records than it states")),
        }
    }

    fn decompress(&self, packed: Vec<u8>) -> io::Result<Vec<u8>> {
        if self.codec == Codec::None {
            return Ok(packed);
        }
        let mut plain = Vec::new();
        self.codec.decompressing(&packed[..])?.read_to_end(&mut plain)?;
        Ok(plain)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lengths_are_hadoops_variable_integers() {
        for (length, bytes) in [(0, &[0u8][..]), (127, &[127]), (128, &[0x8f, 128]), (70_000, &[0x8d, 1, 0x11, 0x70])] {
            let mut written = Vec::new();
            write_length(length, &mut written);
            assert_eq!((&written[..], read_length(&mut &written[..]).unwrap()), (bytes, length as u64));
        }
    }
}
