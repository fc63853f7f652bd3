//! The server's settings that bear on a load.

use ladle_core::{Error, Remedy, Result};

use super::table::TargetTable;
use crate::database::Volume;
use crate::mysql::connection::Connection;
use crate::mysql::options::Options;
use crate::mysql::server::Variables;

const NAMES: [&str; 10] = [
    "local_infile",
    "max_allowed_packet",
    "innodb_autoinc_lock_mode",
    "sql_mode",
    "binlog_format",
    "log_bin",
    "max_binlog_cache_size",
    "wsrep_max_ws_size",
    "wsrep_max_ws_rows",
    "group_replication_transaction_size_limit",
];
/// The modes that refuse something. The others change how values or statements are read.
const KEPT_MODES: [&str; 5] =
    ["NO_ZERO_DATE", "NO_ZERO_IN_DATE", "ERROR_FOR_DIVISION_BY_ZERO", "NO_ENGINE_SUBSTITUTION", "STRICT_TRANS_TABLES"];
/// A connection that waits longer for a lock is probably waiting for one of ours, which will never yield.
const PARALLEL_LOCK_WAIT_SECONDS: u32 = 2;

pub struct ServerLimits {
    variables: Variables,
    pub may_load_local: bool,
}

impl std::ops::Deref for ServerLimits {
    type Target = Variables;

    fn deref(&self) -> &Variables {
        &self.variables
    }
}

impl ServerLimits {
    pub fn read(connection: &mut Connection, options: &Options) -> Result<Self> {
        let variables = Variables::read(connection, &NAMES)?;
        // A proxy may look for the file on its own disk.
        let may_load_local = options.may_load_local && variables.is_on("local_infile") && !connection.peer.is_proxied;
        Ok(Self { variables, may_load_local })
    }

    /// Fails if a transaction of one connection's share would pass a cap of the server or its cluster.
    pub fn require_room(&self, input: &Volume, connections: usize) -> Result<()> {
        let caps = [
            ("wsrep_max_ws_size", self.is_on("wsrep_on"), input.bytes, "bytes"),
            ("wsrep_max_ws_rows", self.is_on("wsrep_on"), input.rows.unwrap_or(0), "rows"),
            (
                "group_replication_transaction_size_limit",
                !self.text("group_replication_group_name").is_empty(),
                input.bytes,
                "bytes",
            ),
            ("max_binlog_cache_size", self.is_on("log_bin"), input.bytes, "bytes"),
        ];
        for (name, applies, total, unit) in caps {
            let (cap, share) = (self.number(name), total / connections as u64);
            if applies && cap > 0 && share > cap {
                let message = format!(
                    "the server's {name} allows {cap} {unit} in a transaction, and this export needs about {share}"
                );
                return Err(Error::usage(message).with_remedy(Remedy::CommitInSteps));
            }
        }
        Ok(())
    }

    /// Makes a session strict whatever the server's own mode, and keeps a 0 from becoming the next number.
    pub fn session_statement(&self, table: &TargetTable, is_parallel: bool) -> String {
        let takes_zero_dates = table.columns.iter().any(|column| column.takes_zero_dates);
        let kept = self
            .text("sql_mode")
            .split(',')
            .filter(|mode| KEPT_MODES.contains(mode) && !(takes_zero_dates && mode.starts_with("NO_ZERO")));
        let modes: Vec<&str> = kept.chain(["STRICT_ALL_TABLES", "NO_AUTO_VALUE_ON_ZERO"]).collect();
        let wait = if is_parallel {
            format!(", innodb_lock_wait_timeout = {PARALLEL_LOCK_WAIT_SECONDS}")
        } else {
            String::new()
        };
        format!("SET sql_mode = '{}', sql_notes = 1, sql_safe_updates = 0, autocommit = 0{wait}", modes.join(","))
    }

    /// READ COMMITTED takes no gap locks, on which connections would wait for each other. A statement-based binary
    /// log does not allow it.
    pub fn allows_read_committed(&self) -> bool {
        !self.is_on("log_bin") || self.text("binlog_format") != "STATEMENT"
    }
}
