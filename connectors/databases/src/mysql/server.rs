//! What a server says about itself.

use std::collections::HashMap;
use std::time::Duration;

use ladle_core::Result;

use super::connection::Connection;
use super::options::Options;
use super::wire::unless_refused;

/// Some of the server's variables. One that it lacks is empty.
pub struct Variables(HashMap<String, String>);

impl Variables {
    /// Reads the named variables, and those that [`Variables::has_other_writers`] needs.
    pub fn read(connection: &mut Connection, names: &[&str]) -> Result<Self> {
        let cluster = ["wsrep_on", "group_replication_group_name", "group_replication_single_primary_mode"];
        let names = [names, &cluster].concat().join("', '");
        let rows = connection.query(&format!("SHOW VARIABLES WHERE Variable_name IN ('{names}')"))?;
        Ok(Self(rows.into_iter().filter_map(|row| Some((row.first()?.clone()?, row.get(1)?.clone()?))).collect()))
    }

    pub fn text(&self, name: &str) -> &str {
        self.0.get(name).map_or("", String::as_str)
    }

    pub fn number(&self, name: &str) -> u64 {
        self.text(name).parse().unwrap_or(0)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.text(name) == "ON"
    }

    /// Whether other servers of a cluster take writes too. They know nothing of this one's locks.
    pub fn has_other_writers(&self) -> bool {
        let is_in_group = !self.text("group_replication_group_name").is_empty();
        self.is_on("wsrep_on") || (is_in_group && !self.is_on("group_replication_single_primary_mode"))
    }
}

/// Why a table lock would not stop all commits, though the server may grant it.
pub fn why_locks_leak(connection: &mut Connection) -> Result<Option<&'static str>> {
    if connection.peer.is_proxied {
        return Ok(Some("a proxy may send the lock that a shared snapshot needs, and the reads, to different servers"));
    }
    let variables = Variables::read(connection, &["innodb_read_only"])?;
    Ok(if variables.has_other_writers() {
        Some("the lock that a shared snapshot needs would not hold the writers on the cluster's other servers")
    } else if variables.is_on("innodb_read_only") {
        // Aurora's readers have this setting, and see what another server writes to their storage.
        Some("the lock that a shared snapshot needs would not hold the server that writes to this one's storage")
    } else {
        None
    })
}

/// A text that tells this database from every other, until the server restarts.
/// MariaDB has no UUID, and a server that was copied keeps MySQL's.
pub fn identity(options: &Options) -> Result<String> {
    let mut connection = Connection::open(options)?;
    let variables = Variables::read(&mut connection, &["server_uuid", "server_uid", "datadir"])?;
    // The upper bits of a short UUID are the second at which the server started.
    let start = unless_refused(connection.query("SELECT UUID_SHORT() >> 24"))?.unwrap_or_default();
    let answers: Vec<String> =
        [start, connection.query("SELECT DATABASE()")?].concat().into_iter().flatten().flatten().collect();
    let ids = ["server_uuid", "server_uid", "datadir"].map(|name| variables.text(name));
    Ok(format!("mysql {} {} {}", connection.peer.server, ids.join(" "), answers.join(" ")))
}

/// Transactions that began as read-only, as ladle's own do, can bring no row, and do not count.
pub fn oldest_open_transaction(options: &Options) -> Result<Option<Duration>> {
    let Ok(mut connection) = unless_refused(Connection::open_once(options))? else { return Ok(None) };
    let variables = Variables::read(&mut connection, &["read_only", "innodb_read_only"])?;
    // A replica does not show the transactions that are open on its source.
    let is_replica = ["read_only", "innodb_read_only"].iter().any(|name| !["", "OFF"].contains(&variables.text(name)));
    if connection.peer.is_proxied || is_replica || variables.has_other_writers() {
        return Ok(None);
    }
    // InnoDB gives the start in whole seconds, in the system's zone.
    connection.query("SET time_zone = 'SYSTEM'")?;
    let age = unless_refused(connection.query(
        "SELECT IFNULL(UNIX_TIMESTAMP() - MIN(UNIX_TIMESTAMP(trx_started)) + 1, 0) FROM information_schema.INNODB_TRX \
         WHERE trx_mysql_thread_id <> CONNECTION_ID() AND trx_is_read_only = 0",
    ))?;
    let seconds = age.ok().and_then(|rows| rows.concat().pop()??.parse().ok());
    Ok(seconds.map(Duration::from_secs))
}
