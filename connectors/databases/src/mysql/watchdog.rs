//! Giving up on a connection that has gone silent with its socket open.
//!
//! A long query is silent too, so no time limit can tell the two apart. The server is asked on another connection.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, mpsc};
use std::time::Instant;

use ladle_core::network::{Peer as Finding, Silence};
use ladle_core::{Error, ErrorKind};

use super::connection::Connection;
use super::options::Options;
use super::server_error::has_code;
use super::session::Peer;

/// The states of a session that waits for its client, in MySQL's words and in MariaDB's.
const NETWORK_STATES: [&str; 4] = ["Sending to client", "Receiving from client", "Writing to net", "Reading from net"];
const NO_SUCH_SESSION: u16 = 1094;

/// The default watches nothing.
#[derive(Default)]
pub struct Watchdog {
    shared: Arc<WatchState>,
    /// Dropping it ends the thread.
    _leash: Option<mpsc::Sender<()>>,
}

#[derive(Default)]
struct WatchState {
    /// Counts the starts and ends of waits, so it is odd while the connection waits for the server.
    waits: AtomicU64,
    has_given_up: AtomicBool,
}

impl Watchdog {
    /// With `socketTimeout`, the user has chosen the limit, and nothing is watched.
    pub fn start(options: &Options, peer: &Peer, socket: Option<TcpStream>) -> Self {
        let Some(socket) = socket.filter(|_| options.read_timeout.is_none()) else { return Self::default() };
        let (hosts, interval) = (vec![peer.address.clone()], Silence::interval(options.connect_timeout));
        let options =
            Options { hosts, connect_timeout: interval, read_timeout: Some(interval), pool: None, ..options.clone() };
        let ((leash, ended), shared, peer) = (mpsc::channel(), Arc::<WatchState>::default(), peer.clone());
        let watchdog = Self { shared: shared.clone(), _leash: Some(leash) };
        std::thread::spawn(move || {
            let (mut last, mut silence) = (0u64, Silence::default());
            let waits = || shared.waits.load(Ordering::Relaxed);
            while ended.recv_timeout(interval) == Err(mpsc::RecvTimeoutError::Timeout) {
                if waits() != last || last.is_multiple_of(2) {
                    (last, silence) = (waits(), Silence::default());
                } else if silence.note(ask_about(&options, &peer)).is_err() && waits() == last {
                    shared.has_given_up.store(true, Ordering::SeqCst);
                    let _ = socket.shutdown(Shutdown::Both);
                    // Its transaction would otherwise keep its locks for as long as the server keeps the socket.
                    return super::session::kill(&options, &[peer]);
                }
            }
        });
        watchdog
    }

    /// Watches the connection while `wait` runs. A call that is nested in another pauses the watching instead.
    pub fn during<T>(&self, wait: impl FnOnce() -> T) -> T {
        self.shared.waits.fetch_add(1, Ordering::Relaxed);
        let outcome = wait();
        self.shared.waits.fetch_add(1, Ordering::Relaxed);
        outcome
    }

    /// The true cause of a failure that the watchdog has brought about.
    pub fn explain(&self, error: Error) -> Error {
        if error.kind() != ErrorKind::Connection || !self.shared.has_given_up.load(Ordering::SeqCst) {
            return error;
        }
        Error::new(
            ErrorKind::Connection,
            "lost the connection to the server: it went silent, and the server shows no work for it; \
             look for a firewall or proxy that drops connections",
        )
    }
}

fn ask_about(options: &Options, peer: &Peer) -> Finding {
    let start = Instant::now();
    let finding = Connection::open_once(options).and_then(|mut other| {
        // Behind a proxy, the statement may run in a session with another id.
        if peer.is_proxied || other.peer.server != peer.server {
            return Ok(Finding::Unknown);
        }
        let id = peer.connection_id;
        let row = other.query(&format!("SELECT COMMAND, STATE FROM information_schema.PROCESSLIST WHERE ID = {id}"))?;
        let row: Vec<String> = row.into_iter().flatten().flatten().collect();
        // Inside a routine or trigger, a session is listed only to its definer. Asking for its plan may be refused
        // too, but in other words than for a session that is gone.
        if row.is_empty() {
            let ask = if peer.is_mariadb { "SHOW EXPLAIN FOR" } else { "EXPLAIN FOR CONNECTION" };
            let plan = other.query(&format!("{ask} {id}"));
            let is_gone = plan.is_err_and(|error| has_code(&error, &[NO_SUCH_SESSION]));
            return Ok(if is_gone { Finding::Lost } else { Finding::AtWork });
        }
        let waits = row.iter().any(|cell| cell == "Sleep" || NETWORK_STATES.contains(&cell.as_str()));
        Ok(if waits { Finding::Lost } else { Finding::AtWork })
    });
    // A refusal says nothing of the connections that are open already.
    finding.unwrap_or_else(|_| if start.elapsed() < options.connect_timeout { Finding::Unknown } else { Finding::Lost })
}
