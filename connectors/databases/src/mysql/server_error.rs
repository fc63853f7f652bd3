//! The errors that the server reports, and which of them may pass.

use std::fmt;

use ladle_core::{Error, ErrorKind};

/// Errors that the server sends as it drops a connection: shutdown, network faults, KILL, idling.
const CONNECTION_ERRORS: [u16; 8] = [1053, 1152, 1158, 1159, 1160, 1161, 1927, 4031];
/// A wait for a lock that timed out, and a statement that was interrupted.
const TRANSIENT_ERRORS: [u16; 2] = [1205, 1317];

/// The cause of an error that the server reported. The server's words are in that error's own message.
#[derive(Debug)]
pub struct ServerError {
    pub code: u16,
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "server error {}", self.code)
    }
}

impl std::error::Error for ServerError {}

pub fn server_error(code: u16, message: &str) -> Error {
    let kind = if CONNECTION_ERRORS.contains(&code) { ErrorKind::Connection } else { ErrorKind::Database };
    let cause = ServerError { code };
    let error = Error::new(kind, format!("{message} ({cause})")).with_cause(cause);
    if TRANSIENT_ERRORS.contains(&code) { error.transient() } else { error }
}

/// The server's number for a statement or login that it refused.
pub fn refusal_code(error: &Error) -> Option<u16> {
    error.find_cause::<ServerError>().filter(|_| error.kind() == ErrorKind::Database).map(|cause| cause.code)
}

/// Whether the server refused with one of these numbers.
pub fn has_code(error: &Error, codes: &[u16]) -> bool {
    refusal_code(error).is_some_and(|code| codes.contains(&code))
}
