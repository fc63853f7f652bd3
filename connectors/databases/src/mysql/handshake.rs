//! Opening a connection: the socket, TLS, and the login, whose plugins `mysql_common` runs.

use std::collections::HashMap;

use ladle_core::{Error, ErrorKind, Remedy, Result, ResultExt};
use mysql_common::auth::plugins::{ChallengeResponsePlugin, Context};
use mysql_common::constants::CapabilityFlags as Can;
use mysql_common::packets::{AuthPlugin, AuthSwitchRequest, HandshakePacket, HandshakeResponse, SslRequest};
use mysql_common::proto::MySerialize;

use super::options::{Options, TlsMode};
use super::server_error::has_code;
use super::tls;
use super::wire::{Wire, lost, parse};

const MOST_PACKET_BYTES: u32 = 1 << 30;
const UTF8MB4_GENERAL_CI: u8 = 45;
/// For an unknown account, MySQL 8.4 may also claim that a plugin is not loaded (1524).
const ACCESS_DENIED: [u16; 3] = [1045, 1524, 1698];
/// caching_sha2_password's request for the server's RSA key.
const KEY_REQUEST: &[u8] = &[2];

/// Logs in to one of the servers, and gives the id that it greeted with. The login's time limit is still in force.
pub fn open(host: &str, port: u16, options: &Options) -> Result<(Wire, u32)> {
    let mut wire =
        ladle_core::network::connect((host, port), options.connect_timeout).and_then(Wire::new).map_err(|cause| {
            Error::new(
                ErrorKind::Connection,
                format!("{cause}; check the host and port, and that the server is running"),
            )
            .with_cause(cause)
        })?;
    wire.socket.set_read_timeout(Some(options.connect_timeout)).map_err(lost)?;
    let id = log_in(&mut wire, host, options).map_err(|error| {
        if has_code(&error, &ACCESS_DENIED) { error.with_remedy(Remedy::CheckCredentials) } else { error }
    })?;
    Ok((wire, id))
}

fn serialized(packet: impl MySerialize) -> Vec<u8> {
    let mut bytes = Vec::new();
    packet.serialize(&mut bytes);
    bytes
}

fn log_in(wire: &mut Wire, host: &str, options: &Options) -> Result<u32> {
    let greeting = parse::<HandshakePacket<'_>>(wire.receive()?, ())?.into_owned();
    let mut wanted = Can::CLIENT_PROTOCOL_41 | Can::CLIENT_SECURE_CONNECTION | Can::CLIENT_LONG_PASSWORD;
    wanted |=
        Can::CLIENT_TRANSACTIONS | Can::CLIENT_MULTI_RESULTS | Can::CLIENT_PS_MULTI_RESULTS | Can::CLIENT_FOUND_ROWS;
    wanted |= Can::CLIENT_PLUGIN_AUTH | Can::CLIENT_PLUGIN_AUTH_LENENC_CLIENT_DATA | Can::CLIENT_CONNECT_ATTRS;
    wanted.set(Can::CLIENT_LOCAL_FILES | Can::CLIENT_SESSION_TRACK, options.is_for_loading);
    wanted.set(Can::CLIENT_SSL, options.tls != TlsMode::Disabled);
    wanted.set(Can::CLIENT_CONNECT_WITH_DB, options.database.is_some());
    let capabilities = wanted & greeting.capabilities();
    let is_tls = capabilities.contains(Can::CLIENT_SSL);
    if is_tls {
        wire.send(&serialized(SslRequest::new(capabilities, MOST_PACKET_BYTES, UTF8MB4_GENERAL_CI)))?;
        wire.switch_to(tls::start(wire.socket.try_clone().map_err(lost)?, host, options)?);
    } else if options.tls >= TlsMode::Required {
        return Err(Error::new(ErrorKind::Connection, "the URL requires TLS, but the server does not offer it"));
    }

    let key = options.server_public_key.as_ref().map(std::fs::read).transpose();
    let key = key.or_fail(ErrorKind::Usage, "cannot read serverRSAPublicKeyFile")?;
    let mut login = Login { options, is_tls, key, scramble: greeting.nonce() };
    // The server switches to the account's own plugin if this is not it.
    let plugin = greeting.auth_plugin().filter(|plugin| *plugin == AuthPlugin::CachingSha2Password);
    let plugin = plugin.unwrap_or(AuthPlugin::MysqlNativePassword);
    let mut procedure = login.start(&plugin)?;
    let first = login.answer(&mut procedure, &login.scramble)?;
    let attributes = HashMap::from([("program_name".to_owned(), "ladle".to_owned())]);
    wire.send(&serialized(HandshakeResponse::new(
        Some(first.unwrap_or_default()),
        (8, 0, 0),
        Some(options.user.as_bytes()),
        options.database.as_deref().map(str::as_bytes),
        Some(plugin),
        capabilities,
        capabilities.contains(Can::CLIENT_CONNECT_ATTRS).then_some(attributes),
        MOST_PACKET_BYTES,
    )))?;
    loop {
        let packet = wire.receive()?.to_vec();
        let answer = match packet[0] {
            0 => return Ok(greeting.connection_id()),
            0xfe => {
                let switch = parse::<AuthSwitchRequest<'_>>(&packet, ())?;
                procedure = login.start(&switch.auth_plugin())?;
                // ed25519's nonce has no closing NUL, though its last byte may be one.
                let data = if switch.auth_plugin() == AuthPlugin::Ed25519 {
                    packet.last_chunk::<32>().map_or(&[][..], |nonce| nonce)
                } else {
                    switch.plugin_data()
                };
                login.scramble = data.to_vec();
                login.answer(&mut procedure, &login.scramble)?
            }
            _ => login.answer(&mut procedure, packet.strip_prefix(&[1]).unwrap_or(&packet))?,
        };
        answer.map_or(Ok(()), |answer| wire.send(&answer))?;
    }
}

struct Login<'a> {
    options: &'a Options,
    is_tls: bool,
    key: Option<Vec<u8>>,
    scramble: Vec<u8>,
}

impl Login<'_> {
    fn start(&self, plugin: &AuthPlugin<'_>) -> Result<impl ChallengeResponsePlugin + use<>> {
        if matches!(plugin, AuthPlugin::MysqlClearPassword | AuthPlugin::MysqlOldPassword) && !self.is_tls {
            return Err(Error::usage(
                "this account's login would send its password unprotected; connect with sslMode=REQUIRED",
            ));
        }
        let name = String::from_utf8_lossy(plugin.as_bytes());
        plugin.init().map_err(|_| Error::usage(format!("the account logs in by {name}, which ladle does not support")))
    }

    fn answer(&self, procedure: &mut impl ChallengeResponsePlugin, challenge: &[u8]) -> Result<Option<Vec<u8>>> {
        let response = procedure.run(self, challenge).or_fail(ErrorKind::Connection, "cannot log in")?;
        if response.data() == Some(KEY_REQUEST) && !self.options.may_fetch_public_key {
            return Err(Error::usage(
                "logging in without TLS needs the server's public key, but allowPublicKeyRetrieval is false",
            ));
        }
        Ok(response.data().map(<[u8]>::to_vec))
    }
}

impl Context for &Login<'_> {
    fn pass(&self) -> &[u8] {
        self.options.password.as_bytes()
    }

    fn is_ipc_transport(&self) -> bool {
        false
    }

    fn is_tls_transport(&self) -> bool {
        self.is_tls
    }

    fn scramble(&self) -> &[u8] {
        &self.scramble
    }

    fn server_key_pem(&self) -> Option<&[u8]> {
        self.key.as_deref()
    }
}
