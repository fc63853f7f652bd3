//! SASL's GSSAPI mechanism (RFC 4752), and the connection that it protects. Each protocol sends the tokens in its own
//! way.

use std::io::{self, Cursor, Read, Write};
use std::net::TcpStream;

use super::gssapi::Context;
use super::identity::Identity;

/// The security layers that a server may offer, as bits.
const AUTHENTICATION: u8 = 1;
const INTEGRITY: u8 = 2;
const PRIVACY: u8 = 4;
/// Java's servers take frames of up to 64 KB. This leaves room for the signature and padding.
const FRAME_BYTES: usize = 60 << 10;

pub struct Handshake {
    context: Context,
    is_established: bool,
    protection: Option<u8>,
}

impl Handshake {
    pub fn new(server: &str, identity: &Identity) -> io::Result<Self> {
        Ok(Self { context: Context::new(server, identity)?, is_established: false, protection: None })
    }

    /// Answers one of the server's challenges. Start with an empty one.
    pub fn answer(&mut self, challenge: &[u8]) -> io::Result<Vec<u8>> {
        if !self.is_established {
            let token;
            (token, self.is_established) = self.context.step(challenge)?;
            return Ok(token);
        }
        let offered = self.context.unwrap(challenge)?.first().copied().unwrap_or(0);
        let strongest = [PRIVACY, INTEGRITY].into_iter().find(|layer| offered & layer != 0).unwrap_or(AUTHENTICATION);
        let most = if *self.protection.insert(strongest) == AUTHENTICATION { 0 } else { 0xff };
        self.context.wrap(&[strongest, most, most, most], false)
    }

    /// Whether the last answer has been made.
    pub fn is_complete(&self) -> bool {
        self.protection.is_some()
    }

    /// `always_frames` is for a protocol that sends frames even when they are neither signed nor encrypted.
    pub fn into_channel(self, stream: TcpStream, always_frames: bool) -> Channel {
        let protection = self.protection.filter(|layer| *layer != AUTHENTICATION);
        let protection = protection.map(|layer| (self.context, layer == PRIVACY));
        Channel { has_frames: always_frames || protection.is_some(), protection, ..Channel::plain(stream) }
    }
}

/// A connection whose bytes may travel in frames, each a length and then so many bytes, maybe signed or encrypted.
pub struct Channel {
    stream: TcpStream,
    has_frames: bool,
    /// The context that signs each frame, and whether it also encrypts.
    protection: Option<(Context, bool)>,
    /// The part of a frame that has arrived, which is kept when a read times out.
    arriving: Vec<u8>,
    unread: Cursor<Vec<u8>>,
}

impl Channel {
    pub fn plain(stream: TcpStream) -> Self {
        Self { stream, has_frames: false, protection: None, arriving: Vec::new(), unread: Cursor::default() }
    }

    fn await_bytes(&mut self, count: usize) -> io::Result<()> {
        let lacking = count.saturating_sub(self.arriving.len());
        (&self.stream).take(lacking as u64).read_to_end(&mut self.arriving)?;
        if self.arriving.len() < count { Err(io::ErrorKind::UnexpectedEof.into()) } else { Ok(()) }
    }
}

impl Read for Channel {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if !self.has_frames {
            return self.stream.read(into);
        }
        while self.unread.position() == self.unread.get_ref().len() as u64 {
            self.await_bytes(4)?;
            self.await_bytes(4 + self.arriving.first_chunk().map_or(0, |length| u32::from_be_bytes(*length)) as usize)?;
            let frame = std::mem::take(&mut self.arriving);
            self.unread = Cursor::new(match &mut self.protection {
                Some((context, _)) => context.unwrap(&frame[4..])?,
                None => frame[4..].to_vec(),
            });
        }
        self.unread.read(into)
    }
}

impl Write for Channel {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if !self.has_frames {
            return self.stream.write(bytes);
        }
        let piece = &bytes[..bytes.len().min(FRAME_BYTES)];
        let wrapped = self.protection.as_mut().map(|(context, encrypts)| context.wrap(piece, *encrypts)).transpose()?;
        let frame = wrapped.as_deref().unwrap_or(piece);
        self.stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat())?;
        Ok(piece.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}
