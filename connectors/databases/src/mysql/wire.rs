//! Packets on a socket. Rows stay where they were received, so that decoding them copies nothing twice.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::ops::Range;
use std::time::Duration;

use ladle_core::{Error, ErrorKind, Result};
use mysql_common::constants::CapabilityFlags;
use mysql_common::io::ParseBuf;
use mysql_common::packets::ErrPacket;
use mysql_common::proto::MyDeserialize;

use super::server_error::server_error;
use super::watchdog::Watchdog;

/// Rows are decoded a buffer at a time; at this size they and their columns stay in the CPU's cache.
const BUFFER_BYTES: usize = 128 << 10;
/// The server sends 16 KB at a time, and waking for each costs both sides more than letting some gather.
const GATHERING_TIME: Duration = Duration::from_millis(1);
const HEADER: usize = 4;
/// A payload of this length is continued by the next packet.
const FULL_PAYLOAD: usize = 0xff_ffff;
/// Arrow addresses a column's bytes with 32 bits.
const MOST_ROW_BYTES: usize = 2000 << 20;

pub trait Stream: Read + Write + Send {}
impl<S: Read + Write + Send> Stream for S {}

pub struct Wire {
    stream: Box<dyn Stream>,
    /// The socket under `stream`.
    pub socket: TcpStream,
    pub watchdog: Watchdog,
    buffer: Vec<u8>,
    /// What has been received and not yet taken.
    unread: Range<usize>,
    sequence: u8,
    /// TLS hands over a record at a time, so there a short read does not mean that the socket is empty.
    may_gather: bool,
    /// Whether the last read emptied the socket.
    has_caught_up: bool,
    pub is_lost: bool,
}

pub fn lost(cause: io::Error) -> Error {
    let reason = match cause.kind() {
        io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut => "it did not answer in time".into(),
        _ => cause.to_string(),
    };
    Error::new(ErrorKind::Connection, format!("lost the connection to the server: {reason}")).with_cause(cause)
}

pub fn malformed() -> Error {
    Error::new(ErrorKind::Connection, "the server's reply does not follow the MySQL protocol")
}

pub fn parse<'a, T: MyDeserialize<'a>>(packet: &'a [u8], context: T::Ctx) -> Result<T> {
    ParseBuf(packet).parse(context).map_err(|_| malformed())
}

/// Sets the server's refusal of a statement apart from other failures.
pub fn unless_refused<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Database => Ok(Err(error)),
        other => other.map(Ok),
    }
}

/// The packet, unless it is an error.
pub fn checked(packet: &[u8]) -> Result<&[u8]> {
    match packet {
        [] => Err(malformed()),
        [0xff, ..] => {
            let has_state = packet.get(3) == Some(&b'#');
            match parse(packet, if has_state { CapabilityFlags::CLIENT_PROTOCOL_41 } else { CapabilityFlags::empty() })?
            {
                ErrPacket::Error(error) => Err(server_error(error.error_code(), &error.message_str())),
                ErrPacket::Progress(_) => Err(malformed()),
            }
        }
        _ => Ok(packet),
    }
}

pub fn is_end_of_rows(packet: &[u8]) -> bool {
    packet.first() == Some(&0xfe) && packet.len() < 9
}

impl Wire {
    pub fn new(socket: TcpStream) -> io::Result<Self> {
        Ok(Self {
            stream: Box::new(socket.try_clone()?),
            socket,
            watchdog: Watchdog::default(),
            buffer: vec![0; BUFFER_BYTES],
            unread: 0..0,
            sequence: 0,
            may_gather: true,
            has_caught_up: false,
            is_lost: false,
        })
    }

    /// Goes on over another stream on the same socket, such as TLS.
    pub fn switch_to(&mut self, stream: impl Stream + 'static) {
        // Bytes that came before the handshake are not vouched for by it.
        self.unread = 0..0;
        (self.stream, self.may_gather) = (Box::new(stream), false);
    }

    pub fn send_command(&mut self, command: u8, argument: &[u8]) -> Result<()> {
        self.sequence = 0;
        self.send(&[&[command], argument].concat())
    }

    pub fn send(&mut self, mut payload: &[u8]) -> Result<()> {
        let mut packets = bytes::BytesMut::new();
        self.sequence = mysql_common::proto::codec::packet_to_chunks(self.sequence, &mut payload, &mut packets);
        // In pieces, so that the watchdog sees a slow line move.
        let sent =
            packets.chunks(BUFFER_BYTES).try_for_each(|piece| self.watchdog.during(|| self.stream.write_all(piece)));
        sent.map_err(|cause| self.fail(cause))
    }

    /// The next packet, or the server's error.
    pub fn receive(&mut self) -> Result<&[u8]> {
        let packet = loop {
            match self.take() {
                Some(packet) => break packet,
                None => self.make_room().and_then(|()| self.fill())?,
            }
        };
        checked(&self.buffer[packet])
    }

    /// Receives rows until the buffer is full or the result ends, handing each one's place in [`Wire::bytes`] to
    /// `row`. They stay there until the next call. Returns whether the result has ended.
    pub fn receive_rows(&mut self, mut row: impl FnMut(Range<usize>)) -> Result<bool> {
        self.make_room()?;
        let mut has_rows = false;
        loop {
            while let Some(packet) = self.take() {
                if self.buffer.get(packet.start) != Some(&0) || packet.is_empty() {
                    return if is_end_of_rows(checked(&self.buffer[packet])?) { Ok(true) } else { Err(malformed()) };
                }
                row(packet);
                has_rows = true;
            }
            if self.unread.end == self.buffer.len() {
                if has_rows {
                    return Ok(false);
                }
                self.make_room()?;
            }
            if self.has_caught_up && has_rows {
                std::thread::sleep(GATHERING_TIME);
            }
            self.fill()?;
            self.has_caught_up = self.may_gather && self.unread.end < self.buffer.len();
        }
    }

    pub fn bytes(&self) -> &[u8] {
        &self.buffer
    }

    #[inline(always)]
    fn payload_at(&self, header: usize) -> Option<(Range<usize>, u8)> {
        let &[low, middle, high, sequence] = self.buffer[header..self.unread.end].first_chunk()?;
        let end = header + HEADER + u32::from_le_bytes([low, middle, high, 0]) as usize;
        (end <= self.unread.end).then_some((header + HEADER..end, sequence))
    }

    /// The next payload, if all of it is in the buffer.
    #[inline(always)]
    fn take(&mut self) -> Option<Range<usize>> {
        let (payload, sequence) = self.payload_at(self.unread.start)?;
        if payload.len() == FULL_PAYLOAD {
            return self.take_continued(payload);
        }
        (self.unread.start, self.sequence) = (payload.end, sequence.wrapping_add(1));
        Some(payload)
    }

    /// Joins a payload's packets in place.
    #[cold]
    fn take_continued(&mut self, mut whole: Range<usize>) -> Option<Range<usize>> {
        let mut pieces = vec![self.payload_at(whole.end)?];
        while let Some((last, _)) = pieces.last().filter(|(last, _)| last.len() == FULL_PAYLOAD) {
            pieces.push(self.payload_at(last.end)?);
        }
        for (piece, sequence) in pieces {
            (self.unread.start, self.sequence) = (piece.end, sequence.wrapping_add(1));
            self.buffer.copy_within(piece.clone(), whole.end);
            whole.end += piece.len();
        }
        Some(whole)
    }

    /// Moves the unread bytes to the front, and sizes the buffer for the packet that they begin.
    fn make_room(&mut self) -> Result<()> {
        let length = self.unread.len();
        if self.unread.start > 0 {
            self.buffer.copy_within(self.unread.clone(), 0);
            self.unread = 0..length;
            if self.buffer.len() > 128 * BUFFER_BYTES && length <= BUFFER_BYTES {
                self.buffer.truncate(BUFFER_BYTES);
                self.buffer.shrink_to_fit();
            }
        }
        if length >= MOST_ROW_BYTES {
            return Err(Error::data("a row is larger than 2 GB, which is past ladle's limit"));
        }
        if length == self.buffer.len() {
            let more = length.min(FULL_PAYLOAD / 2);
            self.buffer.reserve_exact(more);
            self.buffer.resize(length + more, 0);
        }
        Ok(())
    }

    fn fill(&mut self) -> Result<()> {
        match self.watchdog.during(|| self.stream.read(&mut self.buffer[self.unread.end..])) {
            Ok(0) => return Err(self.fail(io::Error::other("it was closed"))),
            Ok(length) => self.unread.end += length,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            Err(cause) => return Err(self.fail(cause)),
        }
        Ok(())
    }

    fn fail(&mut self, cause: io::Error) -> Error {
        self.is_lost = true;
        self.watchdog.explain(lost(cause))
    }
}
