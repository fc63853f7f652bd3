//! One snapshot for many connections: a keeper exports it, and the others join it by its name.

use ladle_engine::{Job, Result};

use super::connection::Connection;
use super::options::Options;
use super::sql::literal;

const BEGIN: &str = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY";

/// It can be joined while it lives.
pub struct Snapshot {
    pub name: String,
    _keeper: Option<Connection>,
}

impl Snapshot {
    pub fn export(options: &Options, job: &Job) -> Result<Self> {
        let keeper = Connection::open(options, job)?;
        let name = keeper.values(&format!("{BEGIN}; SELECT pg_export_snapshot()"))?.concat();
        Ok(Self { name, _keeper: Some(keeper) })
    }

    /// One that another process keeps.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), _keeper: None }
    }

    pub fn join(&self, options: &Options, job: &Job) -> Result<Connection> {
        let connection = Connection::open(options, job)?;
        let joined = connection.run(&format!("{BEGIN}; SET TRANSACTION SNAPSHOT {}", literal(&self.name)));
        joined.map(|()| connection).map_err(|error| error.context("cannot join the job's snapshot"))
    }
}
