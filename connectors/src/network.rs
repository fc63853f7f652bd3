//! Opening a connection to a server.

use std::io;
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

/// For servers of which there are others to try.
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
