//! Opening a connection to a server, and telling a server that is busy from one that is gone.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// A short connect timeout, for when there are other servers to try.
pub const BRIEFLY: Duration = Duration::from_secs(5);

pub fn connect(place: impl ToSocketAddrs, timeout: Duration) -> io::Result<TcpStream> {
    let mut outcome = Err(io::Error::other("the host has no address"));
    for address in place.to_socket_addrs()? {
        outcome = outcome.or_else(|_| TcpStream::connect_timeout(&address, timeout));
    }
    let socket = outcome?;
    socket.set_nodelay(true)?;
    // Without this, a server that vanishes would leave a nightly job waiting for ever.
    let keepalive =
        socket2::TcpKeepalive::new().with_time(Duration::from_secs(60)).with_interval(Duration::from_secs(10));
    socket2::SockRef::from(&socket).set_tcp_keepalive(&keepalive)?;
    Ok(socket)
}

/// What a second connection finds out about a session that has sent nothing for a while.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Peer {
    AtWork,
    /// The session has ended or is itself waiting for the client, or the server lets no one in and says nothing.
    Lost,
    /// The server answers but cannot tell, as when it has no connection to spare.
    Unknown,
}

/// One stretch of silence on a connection. A long query is silent too, so time alone proves nothing.
#[derive(Default)]
pub struct Silence {
    times_lost: u32,
}

impl Silence {
    /// How long to wait before each check on the session, and how long to wait for its answer.
    pub fn interval(connect_timeout: Duration) -> Duration {
        connect_timeout.clamp(Duration::from_secs(1), Duration::from_secs(10))
    }

    /// Records a check's result. Fails only after three `Lost` with no `AtWork` between, since a reply may be on its
    /// way.
    pub fn note(&mut self, peer: Peer) -> io::Result<()> {
        match peer {
            Peer::AtWork => self.times_lost = 0,
            Peer::Lost => self.times_lost += 1,
            Peer::Unknown => {}
        }
        if self.times_lost < 3 {
            return Ok(());
        }
        let reason = "the connection went silent, and the server does not show its session at work";
        Err(io::Error::new(io::ErrorKind::TimedOut, reason))
    }
}
