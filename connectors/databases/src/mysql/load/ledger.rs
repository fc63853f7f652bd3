//! Telling which connections' commits took place, after a crash in the middle of them.
//!
//! For the length of an export there is a small table beside the target, named after the target and the job. Each
//! connection adds its share's number to it in the transaction that holds that share's rows.

use ladle_core::{Error, ErrorKind, Result};

use crate::mysql::catalog::TableName;
use crate::mysql::connection::Connection;
use crate::mysql::sql::text_literal;
use crate::mysql::wire::unless_refused;

/// The 1 is the version of the table's layout.
const PREFIX: &str = "_ladle_export1_";
/// A killed run's connection may outlive it by a moment.
const LOCK_WAIT_SECONDS: u32 = 2;

pub struct Ledger {
    name: TableName,
    exists: bool,
    /// Whether the server has named locks, which some clusters refuse.
    can_lock: bool,
}

impl Ledger {
    /// Takes the job's lock, which the server frees with the connection, and clears up after other jobs that died.
    pub fn find(control: &mut Connection, target: &TableName, job: &str) -> Result<Self> {
        let family = format!("{PREFIX}{}_", &ladle_core::digest(&target.sql())[..12]);
        let named = |name: String| Self {
            name: TableName { database: target.database.clone(), name },
            exists: true,
            can_lock: true,
        };
        let mut own = Self { exists: false, ..named(format!("{family}{}", &ladle_core::digest(job)[..20])) };
        let is_free = own.try_lock(control, LOCK_WAIT_SECONDS)?;
        own.can_lock = is_free.is_some();
        if is_free == Some(false) {
            return Err(Error::usage(format!("the same export to {} is running already", target.name)));
        }
        let schema = text_literal(target.database.as_deref().unwrap_or_default());
        let listing = format!(
            "SELECT TABLE_NAME FROM information_schema.TABLES WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME LIKE '{family}%'"
        );
        for other in control.query(&listing)?.into_iter().flatten().flatten().map(named) {
            if other.name == own.name {
                own.exists = true;
            } else if other.try_lock(control, 0)? != Some(false) {
                if other.committed(control)?.is_some_and(|(shares, done)| done.len() < shares)
                    && !is_empty(control, &target.sql())?
                {
                    return Err(Error::usage(format!(
                        "another export to {} was interrupted in its commit, and only some of its rows are there; \
                         run it again with its files unchanged, or drop the table {} to go on without the rest",
                        target.name,
                        other.name.sql()
                    )));
                }
                other.close(control, Ok(()))?;
            }
        }
        Ok(own)
    }

    /// Whether the ledger's named lock was taken, or `None` if the server refuses named locks.
    fn try_lock(&self, control: &mut Connection, seconds: u32) -> Result<Option<bool>> {
        let answer = unless_refused(control.query(&format!("SELECT GET_LOCK('{}', {seconds})", self.name.name)))?;
        Ok(answer.ok().map(|rows| rows == [[Some("1".to_owned())]]))
    }

    pub fn name(&self) -> String {
        self.name.sql()
    }

    /// The table in which a rerun gathers the rows that the ledger says are committed.
    pub fn copy_name(&self) -> TableName {
        TableName { name: self.name.name.replace(PREFIX, "_ladle_export_rows_"), ..self.name.clone() }
    }

    pub fn discard(&mut self, control: &mut Connection) -> Result<()> {
        control.query(&format!("DROP TABLE IF EXISTS {}, {}", self.name.sql(), self.copy_name().sql()))?;
        self.exists = false;
        Ok(())
    }

    /// The number of shares and those that are committed, or `None` if none is. The rows are read with a lock, so as to
    /// wait for a commit that is under way.
    pub fn committed(&self, control: &mut Connection) -> Result<Option<(usize, Vec<usize>)>> {
        let rows = if self.exists {
            control.query(&format!("SELECT shares, share FROM {} LOCK IN SHARE MODE", self.name.sql()))?
        } else {
            Vec::new()
        };
        let number = |row: &Vec<Option<String>>, index: usize| row.get(index)?.as_ref()?.parse().ok();
        Ok(rows
            .first()
            .and_then(|first| number(first, 0))
            .map(|shares| (shares, rows.iter().filter_map(|row| number(row, 1)).collect())))
    }

    /// Creates the table. If the server does not allow a ledger, the inner error gives the reason for loading through
    /// one connection.
    pub fn create(&mut self, control: &mut Connection) -> Result<Result<(), String>> {
        if !self.can_lock {
            return Ok(Err("several need a named lock, which the server refuses".into()));
        }
        let table = self.name.sql();
        let comment = "Tracks an export by ladle, which drops it at the end";
        // Each privilege is tried before it matters.
        let steps = [
            format!("DROP TABLE IF EXISTS {table}"),
            format!(
                "CREATE TABLE {table} (share INT PRIMARY KEY, shares INT NOT NULL) ENGINE = InnoDB COMMENT '{comment}'"
            ),
            format!("INSERT INTO {table} SELECT * FROM {table} LOCK IN SHARE MODE"),
        ];
        self.exists = true;
        match steps.iter().try_for_each(|step| control.query(step).map(drop)) {
            Err(error) if error.kind() == ErrorKind::Database => {
                let _ = control.query(&steps[0]);
                let database = self.name.database.as_deref().unwrap_or_default();
                Ok(Err(format!(
                    "several need a table to track their commits, which `GRANT CREATE, DROP, INSERT, SELECT ON {database}.*` would allow"
                )))
            }
            outcome => outcome.map(Ok),
        }
    }

    /// Notes the share in the connection's own transaction, so that the note commits with the share's rows.
    pub fn record(&self, connection: &mut Connection, share: usize, shares: usize) -> Result<()> {
        connection.query(&format!("INSERT INTO {} VALUES ({share}, {shares})", self.name.sql())).map(drop)
    }

    /// Drops the table, unless the export failed with some shares committed. Passes the outcome on.
    pub fn close(mut self, control: &mut Connection, outcome: Result<()>) -> Result<()> {
        let is_needed = outcome.is_err() && !self.committed(control).is_ok_and(|committed| committed.is_none());
        if self.exists
            && !is_needed
            && let Err(error) = self.discard(control)
        {
            log::warn!("Cannot drop {}, which the next export to the table will do: {error}", self.name.sql());
        }
        outcome
    }
}

pub fn is_empty(control: &mut Connection, table: &str) -> Result<bool> {
    Ok(control.query(&format!("SELECT 1 FROM {table} LIMIT 1"))?.is_empty())
}
