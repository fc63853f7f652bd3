//! MySQL and MariaDB.

mod catalog;
mod collation;
pub(crate) mod columns;
mod connection;
pub(crate) mod decode;
mod driver;
mod eval;
mod handshake;
mod key;
mod load;
mod options;
mod pool;
mod relation;
mod scan;
mod session;
mod snapshot;
mod source;
mod split;
pub(crate) mod sql;
mod table;
mod tls;
mod wire;
mod workers;
mod zone;

pub(crate) use columns::Layout;
pub use connection::Connection;
pub use load::declared_field;
pub use options::{Options, TlsMode};
pub(crate) use session::{Peer, Reader, Rows, Session, set_up};
pub(crate) use source::{MySqlSource, open_together};
pub(crate) use wire::server_error;
