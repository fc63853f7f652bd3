//! One connection to a master or region server, with one call at a time.

use std::io::{self, BufWriter, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use bytes::Bytes;
use ladle_core::io::{read_array, read_exactly};
use ladle_core::{Error, ErrorKind, Job, network};
use ladle_storage::security::{Channel, Handshake, Identity, server_principal};
use prost::Message;

use super::cells::CODEC;
use super::messages::{CellBlock, ConnectionHeader, Exception, RequestHeader, ResponseHeader, User, Version};

/// The protocol's name, its version, and the kind of login.
const SIMPLE_PREAMBLE: &[u8] = b"HBas\x00\x50";
const KERBEROS_PREAMBLE: &[u8] = b"HBas\x00\x51";
const REPLY_TIMEOUT: Duration = Duration::from_secs(60);
/// How often a waiting call checks whether the job is cancelled.
const POLL: Duration = Duration::from_millis(200);

/// Exceptions that go away when the region is found again, or after a pause.
const TRANSIENT_EXCEPTIONS: [&str; 20] = [
    "NotServingRegionException",
    "RegionMovedException",
    "RegionOpeningException",
    "WrongRegionException",
    "RegionTooBusyException",
    "CallQueueTooBigException",
    "CallDroppedException",
    "RpcThrottlingException",
    "MultiActionResultTooLarge",
    "RetryImmediatelyException",
    "ServerNotRunningYetException",
    "RegionServerStoppedException",
    "RegionServerAbortedException",
    "PleaseHoldException",
    "UnknownScannerException",
    "OutOfOrderScannerNextException",
    "ScannerResetException",
    "LeaseException",
    "TimeoutIOException",
    "IOException",
];

pub enum Fault {
    /// Trying again may help.
    Transient(Error),
    Permanent(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Permanent(error)
    }
}

impl From<&Exception> for Fault {
    fn from(exception: &Exception) -> Self {
        let name = exception.class.rsplit(['.', '$']).next().unwrap_or_default();
        let line = exception.trace.lines().next().unwrap_or_default();
        let message = format!("{name}: {}", line.trim_start_matches(&exception.class).trim_start_matches(": "));
        if TRANSIENT_EXCEPTIONS.contains(&name) {
            Self::Transient(Error::storage(message))
        } else {
            Error::storage(format!("HBase: {message}")).into()
        }
    }
}

pub struct Connection {
    address: String,
    stream: Channel,
    calls: u32,
    job: Job,
}

fn broken(address: &str, cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Fault {
    let cause = cause.into();
    Fault::Transient(Error::new(ErrorKind::Connection, format!("{address}: {cause}")).with_cause(cause))
}

fn framed(bytes: &[u8]) -> Vec<u8> {
    [&(bytes.len() as u32).to_be_bytes(), bytes].concat()
}

/// Each challenge follows a status, which is 0 unless the login is refused.
fn log_in(mut stream: TcpStream, mut handshake: Handshake) -> io::Result<Channel> {
    stream.write_all(&[KERBEROS_PREAMBLE, &framed(&handshake.answer(&[])?)].concat())?;
    while !handshake.is_complete() {
        let (status, length) = (read_array::<4>(&mut stream)?, i32::from_be_bytes(read_array(&mut stream)?));
        if status != [0; 4] || length < 0 {
            let why = "it refused the Kerberos login; check hbase.security.authentication and the servers' principals";
            return Err(io::Error::new(io::ErrorKind::PermissionDenied, why));
        }
        let challenge = read_exactly(&mut stream, length as u64)?;
        stream.write_all(&framed(&handshake.answer(&challenge)?))?;
    }
    Ok(handshake.into_channel(stream, false))
}

impl Connection {
    /// `principal` is the pattern of the server's principal, such as `hbase/_HOST@REALM`, if it wants Kerberos.
    pub fn open(
        address: &str,
        service: &str,
        identity: &Identity,
        principal: Option<&str>,
        job: &Job,
    ) -> Result<Self, Fault> {
        let version = Version { version: "2.0.0".into(), major: 2, ..Version::default() };
        let header = ConnectionHeader {
            user: principal.is_none().then(|| User { name: identity.user() }),
            service: service.into(),
            cell_codec: CODEC.into(),
            version,
        };
        let open = || {
            let mut stream = network::connect(address, network::BRIEFLY)?;
            let socket = stream.try_clone()?;
            socket.set_read_timeout(Some(REPLY_TIMEOUT)).and(socket.set_write_timeout(Some(REPLY_TIMEOUT)))?;
            let mut channel = match principal {
                Some(pattern) => log_in(stream, Handshake::new(&server_principal(pattern, address), identity)?)?,
                None => stream.write_all(SIMPLE_PREAMBLE).map(|()| Channel::plain(stream))?,
            };
            channel.write_all(&framed(&header.encode_to_vec()))?;
            socket.set_read_timeout(Some(POLL)).map(|()| channel)
        };
        let stream = open().map_err(|cause| match cause.kind() {
            io::ErrorKind::PermissionDenied => {
                Error::new(ErrorKind::Connection, format!("cannot log in to HBase at {address}: {cause}"))
                    .with_cause(cause)
                    .into()
            }
            _ => broken(address, cause),
        })?;
        Ok(Self { address: address.into(), stream, calls: 0, job: job.clone() })
    }

    /// `cells` are the pieces of the cell block.
    pub fn send(&mut self, method: &str, request: &impl Message, cells: &[&[u8]]) -> Result<(), Fault> {
        self.calls = self.calls.wrapping_add(1) & i32::MAX as u32;
        let cell_bytes: usize = cells.iter().map(|piece| piece.len()).sum();
        let header = RequestHeader {
            call: self.calls,
            method: method.into(),
            has_parameter: true,
            cell_block: (cell_bytes > 0).then_some(CellBlock { length: cell_bytes as u32 }),
            priority: None,
            timeout_millis: REPLY_TIMEOUT.as_millis() as u32,
        };
        let (header, request) = (header.encode_length_delimited_to_vec(), request.encode_length_delimited_to_vec());
        let length = ((header.len() + request.len() + cell_bytes) as u32).to_be_bytes();
        let mut output = BufWriter::with_capacity(256 << 10, &mut self.stream);
        let sent = [&length[..], &header, &request].iter().chain(cells).try_for_each(|piece| output.write_all(piece));
        sent.and_then(|()| output.flush()).map_err(|cause| broken(&self.address, cause))
    }

    /// The reply to what was sent last, and its cell block.
    pub fn receive<R: Message + Default>(&mut self) -> Result<(R, Bytes), Fault> {
        let length = self.read(4)?.iter().fold(0, |length, byte| length << 8 | u64::from(*byte));
        let mut frame = self.read(length)?;
        let malformed = || Error::new(ErrorKind::Connection, format!("{} does not answer as HBase", self.address));
        let header =
            ResponseHeader::decode_length_delimited(&mut frame).map_err(|cause| malformed().with_cause(cause))?;
        if let Some(exception) = &header.exception {
            return Err(exception.into());
        }
        let reply = R::decode_length_delimited(&mut frame).map_err(|cause| malformed().with_cause(cause))?;
        let is_whole = header.call == Some(self.calls)
            && header.cell_block.map_or(0, |block| block.length as usize) == frame.len();
        if is_whole { Ok((reply, frame)) } else { Err(malformed().into()) }
    }

    pub fn call<R: Message + Default>(
        &mut self,
        method: &str,
        request: &impl Message,
        cells: &[&[u8]],
    ) -> Result<R, Fault> {
        self.send(method, request, cells)?;
        Ok(self.receive()?.0)
    }

    fn read(&mut self, length: u64) -> Result<Bytes, Fault> {
        let (mut bytes, start) = (Vec::with_capacity(length.min(8 << 20) as usize), Instant::now());
        let mut rest = (&mut self.stream).take(length);
        loop {
            match rest.read_to_end(&mut bytes) {
                Ok(_) if rest.limit() == 0 => return Ok(bytes.into()),
                Ok(_) => return Err(broken(&self.address, "the server closed the connection")),
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => return Err(broken(&self.address, cause)),
                Err(_) if start.elapsed() > REPLY_TIMEOUT * 2 => return Err(broken(&self.address, "no answer")),
                Err(_) => self.job.check()?,
            }
        }
    }
}
