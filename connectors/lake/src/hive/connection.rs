//! One connection to a metastore: Thrift's binary protocol, plain or within its SASL transport.

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use ladle_core::io::{read_array, read_exactly};
use ladle_core::network;
use ladle_storage::security::{Channel, Handshake, Identity, server_principal};
use thrift::protocol::{
    TBinaryInputProtocol, TBinaryOutputProtocol, TInputProtocol, TMessageIdentifier, TMessageType, TOutputProtocol,
    TType,
};

use super::fields::set_ugi::{GROUP_NAMES, USER_NAME};
use super::wire::{Struct, Value};

const GREETING_TIMEOUT: Duration = Duration::from_secs(20);
/// The same as that of Hive's own client.
const REPLY_TIMEOUT: Duration = Duration::from_secs(600);
/// The kinds of message in the SASL transport's greeting.
const START: u8 = 1;
const OK: u8 = 2;
const COMPLETE: u8 = 5;
/// The field under which a reply is given Thrift's own exception. No call declares it.
const APPLICATION_EXCEPTION: i16 = i16::MAX;

pub struct Connection(BufReader<Channel>);

impl Connection {
    /// `principal` is the pattern of the server's principal, such as `hive/_HOST@REALM`, if it wants Kerberos.
    pub fn open(address: &str, identity: &Identity, principal: Option<&str>) -> thrift::Result<Self> {
        let stream = network::connect(address, network::BRIEFLY)?;
        let socket = stream.try_clone()?;
        socket.set_read_timeout(Some(GREETING_TIMEOUT))?;
        let mut connection = Self(BufReader::new(match principal {
            Some(pattern) => log_in(stream, Handshake::new(&server_principal(pattern, address), identity)?)?,
            None => Channel::plain(stream),
        }));
        if principal.is_none() {
            // The metastore makes directories in this user's name.
            connection.call(
                "set_ugi",
                &Struct::default().with(USER_NAME, identity.user().as_str()).with(GROUP_NAMES, Value::texts([])).into(),
            )?;
        }
        socket.set_read_timeout(Some(REPLY_TIMEOUT))?;
        Ok(connection)
    }

    pub fn call(&mut self, name: &str, arguments: &Value) -> thrift::Result<Struct> {
        let mut request = Vec::new();
        let mut output = TBinaryOutputProtocol::new(&mut request, true);
        output.write_message_begin(&TMessageIdentifier::new(name, TMessageType::Call, 0))?;
        arguments.write(&mut output)?;
        self.0.get_mut().write_all(&request)?;
        let mut input = TBinaryInputProtocol::new(&mut self.0, true);
        let header = input.read_message_begin()?;
        let reply = Value::read(TType::Struct, &mut input, 0)?.part();
        // Thrift's own exception has its message in the same field as the metastore's, so it is passed on like those.
        Ok(if header.message_type == TMessageType::Exception {
            Struct::default().with(APPLICATION_EXCEPTION, reply)
        } else {
            reply
        })
    }
}

fn log_in(mut stream: TcpStream, mut handshake: Handshake) -> io::Result<Channel> {
    send(&mut stream, START, b"GSSAPI")?;
    let mut challenge = Vec::new();
    while !handshake.is_complete() {
        let answer = handshake.answer(&challenge)?;
        send(&mut stream, if handshake.is_complete() { COMPLETE } else { OK }, &answer)?;
        challenge = receive(&mut stream)?;
    }
    Ok(handshake.into_channel(stream, true))
}

fn send(stream: &mut impl Write, kind: u8, payload: &[u8]) -> io::Result<()> {
    stream.write_all(&[&[kind][..], &(payload.len() as u32).to_be_bytes(), payload].concat())
}

fn receive(stream: &mut impl Read) -> io::Result<Vec<u8>> {
    let [kind, length @ ..] = read_array::<5>(stream)?;
    let payload = read_exactly(stream, u32::from_be_bytes(length).into())?;
    match kind {
        OK | COMPLETE => Ok(payload),
        _ => Err(io::Error::other(format!("it refused the login: {}", String::from_utf8_lossy(&payload)))),
    }
}
