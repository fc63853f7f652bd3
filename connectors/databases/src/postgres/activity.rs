//! What a server says of itself and of its sessions, to any account.

use std::time::Duration;

use ladle_core::network::Peer;
use ladle_core::{Error, ErrorKind, Job, Result};

use super::connection::Connection;
use super::options::{Options, Role};
use crate::database::Identity;

/// Tells one running server from every other, also from those that were cloned from it.
const SERVER: &str = "extract(epoch FROM pg_postmaster_start_time())::text";

/// The server's end of a connection.
#[derive(Clone)]
pub struct Backend {
    /// The process id. It is unknown where a pooler may lend another session for each statement.
    process: Option<String>,
    pub server: String,
    is_standby: bool,
    is_read_only: bool,
}

impl Backend {
    /// Runs the statements, and asks who the backend is in the same round trip.
    pub fn after(statements: &str, connection: &Connection) -> Result<Self> {
        let mut rows = connection.query(&format!(
            "{statements}; SELECT pg_backend_pid(), {SERVER}, pg_is_in_recovery(), \
             current_setting('default_transaction_read_only')"
        ))?;
        let Ok([process, Some(server), Some(recovery), Some(read_only)]) =
            <[Option<String>; 4]>::try_from(rows.pop().unwrap_or_default())
        else {
            return Err(Error::new(ErrorKind::Connection, "the server does not say who it is"));
        };
        Ok(Self { process, server, is_standby: recovery == "t", is_read_only: recovery == "t" || read_only == "on" })
    }

    pub fn lent(self) -> Self {
        Self { process: None, ..self }
    }

    pub fn is(&self, role: Role) -> bool {
        match role {
            Role::Any => true,
            Role::Writable | Role::RatherWritable => !self.is_read_only,
            Role::ReadOnly | Role::RatherReadOnly => self.is_read_only,
            Role::Primary => !self.is_standby,
            Role::Standby => self.is_standby,
        }
    }
}

/// Asks on a new connection how a silent session is doing. Each role may see what its own sessions wait for.
pub fn probe(session: &Backend, options: &Options, patience: Duration) -> Peer {
    let mut options = options.clone();
    (options.connect_timeout, options.socket_timeout) = (patience, Some(patience));
    let asked = format!(
        "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT {SERVER}, EXISTS (SELECT FROM pg_stat_activity WHERE pid = {} \
         AND wait_event_type IS DISTINCT FROM 'Client'); COMMIT",
        session.process.as_deref().unwrap_or("NULL")
    );
    // Any other error is an answer of the server's.
    let is_gone = |error: &Error| ["timed out", "(os error"].iter().any(|words| error.to_string().contains(words));
    let answer = match Connection::log_in(options, &Job::default()) {
        Ok(connection) => connection.values(&asked).unwrap_or_default(),
        Err(error) if is_gone(&error) => return Peer::Lost,
        Err(_) => return Peer::Unknown,
    };
    match &answer[..] {
        [server, works] if *server == session.server && session.process.is_some() => {
            if works == "t" {
                Peer::AtWork
            } else {
                Peer::Lost
            }
        }
        _ => Peer::Unknown,
    }
}

/// The origin is the cluster and the database. Shards that were cloned from one backup share those, so a primary adds
/// its own mark.
pub fn identity(connection: &Connection) -> Result<Identity> {
    let mut values = connection
        .values(&format!(
            "SELECT 'postgresql:' || system_identifier || '/' || (SELECT oid FROM pg_database \
             WHERE datname = current_database()), \
             CASE WHEN NOT pg_is_in_recovery() THEN {SERVER} END FROM pg_control_system()"
        ))?
        .into_iter();
    Ok(Identity { origin: values.next().unwrap_or_default(), primary: values.next() })
}

/// Every open transaction holds a lock that all can see, but only its own role and monitors see when it began. A
/// standby sees none of its primary's. Those in which ladle only reads do not count. If only some are hidden, the
/// oldest of the others is still worth waiting for.
pub fn oldest_open_transaction(connection: &Connection) -> Result<Option<Duration>> {
    // A transaction keeps its first view of the sessions.
    connection.run("SELECT pg_stat_clear_snapshot()")?;
    let seconds = connection.values(
        "SELECT extract(epoch FROM clock_timestamp() - min(began)), count(*) FROM (\
         SELECT xact_start FROM pg_stat_activity WHERE datname = current_database() AND usesysid IS NOT NULL \
         AND pid <> pg_backend_pid() AND (application_name <> 'ladle' OR backend_xid IS NOT NULL) \
         AND (xact_start IS NOT NULL OR coalesce(state, 'disabled') = 'disabled' \
         AND pid IN (SELECT pid FROM pg_locks WHERE locktype = 'virtualxid')) \
         UNION ALL SELECT prepared FROM pg_prepared_xacts WHERE database = current_database()) AS open(began) \
         HAVING (count(began) > 0 OR count(*) = 0) AND NOT pg_is_in_recovery()",
    )?;
    // With no transaction, the count of zero comes first.
    Ok(seconds.first().and_then(|own| own.parse().ok()).map(|own| Duration::try_from_secs_f64(own).unwrap_or_default()))
}
