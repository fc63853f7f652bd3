//! The errors that the server and its client library report, and which of them may pass.

use std::error::Error as _;
use std::fmt;

use ladle_core::{Error, ErrorKind, Remedy, Setting};
use tokio_postgres::error::{DbError, Severity, SqlState};

/// A wait for a lock that timed out, a deadlock, a conflict with a standby's recovery or with another transaction, and
/// a statement that was cancelled.
const TRANSIENT: [SqlState; 4] = [
    SqlState::LOCK_NOT_AVAILABLE,
    SqlState::T_R_DEADLOCK_DETECTED,
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::QUERY_CANCELED,
];

pub const ONLY_VISIBLE_ROWS: &str = "use an account that owns the table or has BYPASSRLS, or ask for only the rows \
    that this one sees by adding options=-c%20row_security=on to the URL";

/// The cause of an error that the server reported. The server's words are in that error's own message.
#[derive(Debug, Clone)]
pub struct ServerError {
    state: SqlState,
    is_from_row_security: bool,
}

impl ServerError {
    /// The five characters of the SQLSTATE.
    pub fn code(&self) -> &str {
        self.state.code()
    }
}

impl fmt::Display for ServerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SQLSTATE {}", self.code())
    }
}

impl std::error::Error for ServerError {}

pub fn translate(cause: tokio_postgres::Error) -> Error {
    if let Some(refusal) = cause.as_db_error() {
        return refused(refusal);
    }
    let detail = cause.source().map(|source| format!(": {source}")).unwrap_or_default();
    Error::new(ErrorKind::Connection, format!("{cause}{detail}")).with_cause(cause)
}

fn refused(refusal: &DbError) -> Error {
    let detail =
        refusal.detail().map(|detail| format!(" ({})", &detail[..detail.floor_char_boundary(300)])).unwrap_or_default();
    let (message, state) = (format!("{}{detail}", refusal.message()), refusal.code().clone());
    // Every missing privilege has this code, and the message is in the server's language, so the routine must tell.
    let is_from_row_security =
        state == SqlState::INSUFFICIENT_PRIVILEGE && refusal.routine() == Some("check_enable_rls");
    let ends_session = refusal.parsed_severity() == Some(Severity::Fatal);
    let error = match state.code() {
        code if code.starts_with("28") => {
            Error::new(ErrorKind::Database, message).with_remedy(Remedy::CheckCredentials)
        }
        code if code.starts_with("08") || code.starts_with("57P") => Error::new(ErrorKind::Connection, message),
        // A transaction that times out, or that holds up a standby's recovery, may be ended with its session.
        code if ends_session && (code.starts_with("25P") || code.starts_with("40")) => {
            Error::new(ErrorKind::Connection, message)
        }
        _ if is_from_row_security => {
            Error::new(ErrorKind::Database, format!("{message}; row security may hide rows, so {ONLY_VISIBLE_ROWS}"))
        }
        _ if TRANSIENT.contains(&state) => Error::new(ErrorKind::Database, message).transient(),
        _ => Error::new(ErrorKind::Database, message),
    };
    error.with_cause(ServerError { state, is_from_row_security })
}

pub fn broken(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Connection, cause.to_string())
}

/// The server repeats a name that it refuses, and what follows a colon in it is most often a password.
pub fn without_password(error: Error, user: Option<&str>) -> Error {
    let name = user.and_then(|user| Some(user.split_once(':')?.0));
    let Some(name) = name.filter(|name| error.to_string().contains(&format!("{name}:"))) else { return error };
    let advice = format!("if a password follows the colon, give it by {}", Setting("Password::File"));
    let masked = Error::new(error.kind(), format!("the server refuses the user {name}:...; {advice}"));
    match error.find_cause::<ServerError>() {
        Some(cause) => masked.with_cause(cause.clone()),
        None => masked,
    }
}

fn has_state(error: &Error, states: &[SqlState]) -> bool {
    error.find_cause::<ServerError>().is_some_and(|cause| states.contains(&cause.state))
}

pub fn is_over_limit(error: &Error) -> bool {
    has_state(error, &[SqlState::TOO_MANY_CONNECTIONS])
}

/// For an error from joining a snapshot. The code depends on the server's version.
pub fn is_unknown_snapshot(error: &Error) -> bool {
    has_state(error, &[SqlState::INVALID_PARAMETER_VALUE, SqlState::UNDEFINED_OBJECT])
}

/// Whether the server refused a statement because row security would hide rows from it.
pub fn is_hidden_rows_error(error: &Error) -> bool {
    error.find_cause::<ServerError>().is_some_and(|cause| cause.is_from_row_security)
}
