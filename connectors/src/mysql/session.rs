//! A connection as the source uses it, whichever reader made it: its settings, and stopping it from outside.

use std::net::{Shutdown, TcpStream};
use std::time::Duration;

use ladle_engine::{Emit, Job, Result};

use super::columns::Layout;
use super::connection::Connection;
use super::decode::Decoder;
use super::options::Options;
use super::wire::malformed;

/// A small result, as text.
pub type Rows = Vec<Vec<Option<String>>>;

pub trait Session: Send {
    fn peer(&self) -> &Peer;

    fn query(&mut self, sql: &str) -> Result<Rows>;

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
    pub const DIRECT: Self = Self { connect: |options| Ok(Box::new(Connection::open(options)?)), reads_text: false };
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
}

/// Makes a new connection's results independent of the server's defaults.
pub fn set_up(options: &Options, mut query: impl FnMut(&str) -> Result<Rows>) -> Result<Peer> {
    // A sink may stall, or a finished reader idle, for longer than the server would otherwise wait.
    query(
        "SET NAMES utf8mb4, autocommit = 1, sql_select_limit = 18446744073709551615, sql_auto_is_null = 0, \
         net_write_timeout = 86400, net_read_timeout = 86400, wait_timeout = 604800",
    )?;
    if let Some(variables) = &options.session_variables {
        query(&format!("SET {variables}")).map_err(|error| error.context("cannot apply sessionVariables"))?;
    }
    let rows = query("SELECT CONNECTION_ID(), CONCAT_WS(':', @@hostname, @@port, @@server_id), VERSION()")?;
    let Some([Some(id), Some(server), Some(version)]) = rows.first().map(Vec::as_slice) else {
        return Err(malformed());
    };
    let connection_id = id.parse().map_err(|_| malformed())?;
    let is_mariadb = version.contains("MariaDB");
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    let has_row_aliases = !is_mariadb && numbers >= vec![8, 0, 19];
    Ok(Peer { connection_id, server: server.clone(), is_mariadb, has_row_aliases, ..Peer::default() })
}

/// Ends connections on the server, and with them their queries, which would otherwise run on until they next send.
pub fn kill(options: &Options, peers: &[Peer]) {
    let patience = Duration::from_secs(2);
    let options = Options { connect_timeout: patience, read_timeout: Some(patience), ..options.clone() };
    let Ok(mut killer) = Connection::open(&options) else { return };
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

    fn query(&mut self, sql: &str) -> Result<Rows> {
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
