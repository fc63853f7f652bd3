//! A connection as the source uses it, whichever reader made it: its settings, and stopping it from outside.

use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use ladle_core::{Emit, Error, Job, Result};

use super::columns::Layout;
use super::connection::Connection;
use super::decode::Decoder;
use super::options::Options;
use super::server_error::has_code;
use super::sql::{quote, text_literal};
use super::wire::malformed;
use crate::database::TextRows;

pub trait Session: Send {
    fn peer(&self) -> &Peer;

    fn query(&mut self, sql: &str) -> Result<TextRows>;

    /// Emits a query's rows as the layout's fetched schema. If `emit` fails, `abandon` is called first where the
    /// driver would otherwise read the remaining rows.
    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, abandon: &dyn Fn()) -> Result<()>;

    /// A handle by which another thread can wake this one without the server's help.
    fn socket(&self) -> Option<TcpStream> {
        None
    }
}

/// A way of reading rows.
#[derive(Clone, Copy)]
pub struct Reader {
    pub connect: fn(&Options) -> Result<Box<dyn Session>>,
    /// Whether it gets every value as text.
    pub reads_text: bool,
}

impl Reader {
    /// Decodes the binary protocol's packets straight into Arrow.
    pub const DIRECT: Self =
        Self { connect: |options| Ok(Box::new(Connection::open_once(options)?)), reads_text: false };
}

/// The far end of a connection.
#[derive(Clone, Default)]
pub struct Peer {
    pub connection_id: u64,
    /// Tells apart the servers behind one address.
    pub server: String,
    pub address: (String, u16),
    pub is_mariadb: bool,
    /// Whether an upsert can name its new row, as from MySQL 8.0.19 on.
    pub has_row_aliases: bool,
    /// Whether the server caches tables' sizes for a day, as MySQL does from 8.0.3 on.
    pub caches_sizes: bool,
    /// Whether a proxy that speaks the protocol stands between, and so may route each statement its own way.
    pub is_proxied: bool,
}

/// Makes a new connection's results independent of the server's defaults. `greeted_id` is from the login.
pub fn set_up(options: &Options, greeted_id: u32, mut query: impl FnMut(&str) -> Result<TextRows>) -> Result<Peer> {
    // A UUID ends with the machine's address, which tells apart containers that are otherwise alike.
    let rows = query(
        "SELECT CONNECTION_ID(), CONCAT_WS(':', @@hostname, @@port, @@server_id, RIGHT(UUID(), 12)), VERSION() LIMIT 1",
    )?;
    let Some([Some(id), Some(server), Some(version)]) = rows.first().map(Vec::as_slice) else {
        return Err(malformed());
    };
    let connection_id: u64 = id.parse().map_err(|_| malformed())?;
    let (is_mariadb, is_proxied) = (version.contains("MariaDB"), connection_id as u32 != greeted_id);
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    let is_mysql_from = |least: [u32; 3]| !is_mariadb && numbers[..] >= least[..];
    // ProxySQL answers exactly these words itself.
    let is_proxysql = is_proxied && query("select @@version_comment limit 1")? == [[Some("(ProxySQL)".to_owned())]];

    let collation = options.collation.as_ref().map(|name| format!(" COLLATE {}", quote(name))).unwrap_or_default();
    let mut settings = format!(
        "SET NAMES utf8mb4{collation}, autocommit = 1, sql_select_limit = 18446744073709551615, sql_auto_is_null = 0"
    );
    // ProxySQL ties a session with settings that it does not know to one group of servers, and then refuses any
    // statement that its rules send to another.
    if !is_proxysql {
        // A query may run, a sink stall, or a finished reader idle, for longer than the server would otherwise allow.
        settings += ", net_write_timeout = 86400, net_read_timeout = 86400, wait_timeout = 604800";
        if is_mysql_from([5, 7, 8]) {
            settings += ", max_execution_time = 0";
        } else if is_mariadb {
            settings += " /*M!100101 , max_statement_time = 0 */ /*M!100300 , idle_transaction_timeout = 0, \
                         idle_readonly_transaction_timeout = 0, idle_write_transaction_timeout = 0 */";
        }
    }
    settings.extend(options.session_zone.as_ref().map(|zone| format!(", time_zone = {}", text_literal(zone))));
    query(&settings)?;
    if let Some(variables) = &options.session_variables {
        query(&format!("SET {variables}")).map_err(|error| error.context("cannot apply sessionVariables"))?;
    }
    for statement in &options.first_statements {
        query(statement).map_err(|error| error.context("cannot run initSql"))?;
    }
    if !options.is_for_loading {
        query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ")?;
    }
    Ok(Peer {
        connection_id,
        server: server.clone(),
        address: Default::default(),
        is_mariadb,
        has_row_aliases: is_mysql_from([8, 0, 19]),
        caches_sizes: is_mysql_from([8, 0, 3]) && !is_proxysql,
        is_proxied,
    })
}

pub fn is_over_limit(error: &Error) -> bool {
    const TOO_MANY_CONNECTIONS: [u16; 3] = [1040, 1203, 1226];
    has_code(error, &TOO_MANY_CONNECTIONS)
}

/// Retries a connection that the job cannot do without, since the server counts one that was just closed for a moment longer.
pub fn patiently<T>(connect: impl Fn() -> Result<T>) -> Result<T> {
    let mut pauses = [10, 40, 150, 400, 900].into_iter();
    loop {
        match (connect(), pauses.next()) {
            (Err(error), Some(millis)) if is_over_limit(&error) => std::thread::sleep(Duration::from_millis(millis)),
            (outcome, _) => return outcome,
        }
    }
}

/// Ends connections on the server, and with them their queries, which would otherwise run on until they next send.
pub fn kill(options: &Options, peers: &[Peer]) {
    let patience = Duration::from_secs(2);
    let options = Options { connect_timeout: patience, read_timeout: Some(patience), ..options.clone() };
    let Ok(mut killer) = Connection::open_once(&options) else { return };
    // Behind a load balancer, the same id on another server is someone else's connection.
    let server = killer.peer.server.clone();
    for peer in peers.iter().filter(|peer| peer.server == server) {
        let _ = killer.query(&format!("KILL {}", peer.connection_id));
    }
}

/// Arranges for the sessions to be killed if the job is cancelled.
pub fn kill_on_cancel<'a>(job: &Job, options: &Options, sessions: impl Iterator<Item = &'a dyn Session>) {
    let (peers, sockets): (Vec<_>, Vec<_>) = sessions.map(|session| (session.peer().clone(), session.socket())).unzip();
    let options = options.clone();
    job.on_cancel(move || {
        kill(&options, &peers);
        for socket in sockets.into_iter().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
    });
}

impl Session for Connection {
    fn peer(&self) -> &Peer {
        &self.peer
    }

    fn query(&mut self, sql: &str) -> Result<TextRows> {
        Connection::query(self, sql)
    }

    fn read(&mut self, sql: &str, layout: &Layout, emit: Emit<'_>, _: &dyn Fn()) -> Result<()> {
        let mut decoder = Decoder::default();
        self.read_packets(sql, |columns, bytes, rows| emit(decoder.decode(columns, bytes, rows, layout)?))
    }

    fn socket(&self) -> Option<TcpStream> {
        Connection::socket(self)
    }
}
