//! MySQL through ConnectorX. The plan, the snapshot and the types are those of the direct reader.

use connectorx::sources::mysql::{MySQLSourceError, MySQLTextSourceParser, MySQLTypeSystem};
use ladle_engine::{Emit, Error, ErrorKind, Result};
use r2d2_mysql::mysql::prelude::Queryable;
use r2d2_mysql::mysql::{self, ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use crate::mysql::{Layout, Options, Peer, Reader, Rows, Session, TlsMode, server_error, set_up};

pub const READER: Reader = Reader { connect, reads_text: true };

/// A plain connection, since a pool would replace a lost one silently, outside the snapshot.
struct ConnectorXSession {
    connection: Conn,
    peer: Peer,
}

fn connect(options: &Options) -> Result<Box<dyn Session>> {
    let (host, port) = options.hosts[0].clone();
    let plain = OptsBuilder::new()
        .ip_or_hostname(Some(host))
        .tcp_port(port)
        .prefer_socket(false)
        .user(Some(&options.user))
        .pass(Some(&options.password))
        .db_name(options.database.as_ref())
        .max_allowed_packet(Some(i32::MAX as usize))
        .tcp_keepalive_time_ms(Some(60_000))
        .tcp_connect_timeout(Some(options.connect_timeout))
        .read_timeout(options.read_timeout);
    let identity = options
        .identity
        .path
        .clone()
        .map(|path| ClientIdentity::new(path).with_password(options.identity.password.clone()));
    let tls = SslOpts::default()
        .with_danger_accept_invalid_certs(options.tls < TlsMode::VerifyCa)
        .with_danger_skip_domain_validation(options.tls < TlsMode::VerifyIdentity)
        .with_root_cert_path(options.trusted.path.clone().filter(|_| options.tls >= TlsMode::VerifyCa))
        .with_client_identity(identity);
    let connected = match Conn::new(plain.clone().ssl_opts((options.tls != TlsMode::Disabled).then_some(tls))) {
        Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) if options.tls == TlsMode::Preferred => {
            Conn::new(plain)
        }
        other => other,
    };
    let connection =
        connected.map_err(|cause| translate(cause).context(format!("ConnectorX cannot connect to {options}")))?;
    let mut session = ConnectorXSession { connection, peer: Peer::default() };
    session.peer = set_up(options, |sql| session.query(sql))?;
    Ok(Box::new(session))
}

fn translate(cause: mysql::Error) -> Error {
    match cause {
        mysql::Error::MySqlError(error) => server_error(error.code, &error.message),
        other => Error::new(ErrorKind::Connection, format!("the connection to the server failed: {other}")),
    }
}

impl Session for ConnectorXSession {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn query(&mut self, sql: &str) -> Result<Rows> {
        let text = |value| {
            mysql::from_value_opt::<Vec<u8>>(value).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        self.connection
            .query_map(sql, |row: mysql::Row| row.unwrap().into_iter().map(text).collect())
            .map_err(translate)
    }

    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, abandon: &dyn Fn()) -> Result<()> {
        log::debug!("{sql}");
        let types = vec![MySQLTypeSystem::LongBlob(true); layout.fetched.fields().len()];
        let mut rows = MySQLTextSourceParser::new(self.connection.query_iter(sql).map_err(translate)?, &types);
        let failed = |cause| match cause {
            MySQLSourceError::MySQLError(cause) => translate(cause),
            other => Error::internal(other),
        };
        super::drain(&mut rows, &layout.fetched, &layout.parser, failed, emit).inspect_err(|_| abandon())
    }
}
