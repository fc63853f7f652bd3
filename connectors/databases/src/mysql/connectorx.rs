//! MySQL through ConnectorX. The plan, the snapshot and the types are those of the direct reader.

use std::net::TcpStream;
use std::os::fd::{AsRawFd, BorrowedFd};

use connectorx::sources::mysql::{MySQLSourceError, MySQLTextSourceParser, MySQLTypeSystem};
use ladle_core::{Emit, Error, ErrorKind, Result, Setting};
use r2d2_mysql::mysql::prelude::Queryable;
use r2d2_mysql::mysql::{self, ClientIdentity, Conn, DriverError, OptsBuilder, SslOpts};

use super::columns::Layout;
use super::options::{Options, TlsMode};
use super::server_error::server_error;
use super::session::{Peer, Reader, Session, set_up};
use super::watchdog::Watchdog;
use crate::connectorx::drain;
use crate::database::TextRows;

pub const READER: Reader = Reader { connect, reads_text: true };

/// A plain connection, since a pool would replace a lost one silently, outside the snapshot.
struct ConnectorXSession {
    connection: Conn,
    peer: Peer,
    watchdog: Watchdog,
}

/// The library puts no time limit on a login, so another thread waits for it.
fn connect(options: &Options) -> Result<Box<dyn Session>> {
    if options.tls_versions.is_some_and(|(least, _)| least > 2) && options.tls != TlsMode::Disabled {
        let reader = Setting("through_connectorx");
        return Err(Error::usage(format!("{reader} cannot insist on TLS 1.3, as the URL does; leave it out")));
    }
    let ((sender, receiver), own) = (std::sync::mpsc::channel(), options.clone());
    std::thread::spawn(move || drop(sender.send(log_in(&own))));
    receiver.recv_timeout(options.connect_timeout).unwrap_or_else(|_| {
        Err(Error::new(
            ErrorKind::Connection,
            format!("ConnectorX cannot connect to {options}: it did not answer in time"),
        ))
    })
}

fn log_in(options: &Options) -> Result<Box<dyn Session>> {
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
    let greeted_id = connection.connection_id();
    let mut session = ConnectorXSession { connection, peer: Peer::default(), watchdog: Watchdog::default() };
    session.peer = set_up(options, greeted_id, |sql| session.query(sql))?;
    session.peer.address = options.hosts[0].clone();
    session.watchdog = Watchdog::start(options, &session.peer, session.socket());
    Ok(Box::new(session))
}

fn translate(cause: mysql::Error) -> Error {
    match cause {
        mysql::Error::MySqlError(error) => server_error(error.code, &error.message),
        other => {
            Error::new(ErrorKind::Connection, format!("the connection to the server failed: {other}")).with_cause(other)
        }
    }
}

impl Session for ConnectorXSession {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn query(&mut self, sql: &str) -> Result<TextRows> {
        let text = |value| {
            mysql::from_value_opt::<Vec<u8>>(value).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let cells = |row: mysql::Row| row.unwrap().into_iter().map(text).collect();
        let rows = self.watchdog.during(|| self.connection.query_map(sql, cells));
        rows.map_err(|cause| self.watchdog.explain(translate(cause)))
    }

    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, abandon: &dyn Fn()) -> Result<()> {
        log::debug!("{sql}");
        let types = vec![MySQLTypeSystem::LongBlob(true); layout.fetched.fields().len()];
        let failed = |cause| match cause {
            MySQLSourceError::MySQLError(cause) => translate(cause),
            other => Error::internal(other),
        };
        let Self { connection, watchdog, .. } = self;
        let outcome = watchdog.during(|| {
            let mut rows = MySQLTextSourceParser::new(connection.query_iter(sql).map_err(translate)?, &types);
            let mut emit = |batch| watchdog.during(|| emit(batch));
            drain(&mut rows, &layout.fetched, &layout.parser, failed, &mut emit).inspect_err(|_| abandon())
        });
        outcome.map_err(|error| watchdog.explain(error))
    }

    #[allow(unsafe_code)]
    fn socket(&self) -> Option<TcpStream> {
        // SAFETY: the connection owns the descriptor, and keeps it open while it is borrowed here.
        let descriptor = unsafe { BorrowedFd::borrow_raw(self.connection.as_raw_fd()) };
        descriptor.try_clone_to_owned().ok().map(TcpStream::from)
    }
}
