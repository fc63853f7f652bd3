//! The systems that ladle reads and writes, each behind the engine's `Source` or `Sink`.

mod connectorx;
pub mod database;
pub mod files;
pub mod formats;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod hbase;
pub mod hive;
pub mod mysql;
pub mod nightly;
mod postgres;
pub mod security;
mod spill;
pub mod storage;
pub mod table;
pub mod target;
pub mod values;

/// A connection to `host:port` that sends at once.
fn connect(address: &str) -> std::io::Result<std::net::TcpStream> {
    let attempt = |socket| std::net::TcpStream::connect_timeout(&socket, std::time::Duration::from_secs(5));
    let mut sockets = std::net::ToSocketAddrs::to_socket_addrs(address)?;
    let first = attempt(sockets.next().ok_or(std::io::ErrorKind::AddrNotAvailable)?);
    let stream = sockets.fold(first, |outcome, socket| outcome.or_else(|_| attempt(socket)))?;
    stream.set_nodelay(true).map(|()| stream)
}

/// A hash that stays the same across releases, for what is stored to recognize a job by.
pub fn digest(text: &str) -> String {
    hex(&openssl::sha::sha256(text.as_bytes()))
}

fn hex(bytes: &[u8]) -> String {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    digits.map(|digit| char::from(b"0123456789abcdef"[usize::from(digit)])).collect()
}
