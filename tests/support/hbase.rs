//! An HBase table for one test, seen through HBase's own Java client.

use super::hive::ask;
use super::{Ladle, server_path, unique_name};

/// Dropped when the test ends, if it has come to be.
pub struct HBase {
    pub name: String,
    conf: String,
}

impl HBase {
    pub fn absent() -> Self {
        Self { name: unique_name(), conf: server_path("hbase/conf") }
    }

    /// `shape` has the families with commas between, and then the rows at which regions start.
    pub fn new(shape: &[&str]) -> Self {
        let table = Self::absent();
        table.run("create", shape);
        table
    }

    /// One of the commands of `tests/servers/hbase/Client.java`.
    #[track_caller]
    pub fn run(&self, command: &str, words: &[&str]) -> Vec<String> {
        let reply = ask(22182, &[&[command, &self.name], words].concat().join("\t"));
        reply.strip_suffix("ok").unwrap_or_else(|| panic!("{command}: {reply}")).lines().map(str::to_owned).collect()
    }

    /// Each as `row family:qualifier=value`.
    pub fn cells(&self) -> Vec<String> {
        self.run("cells", &[])
    }

    pub fn put(&self, cells: &[[&str; 4]]) {
        self.run("put", &cells.concat());
    }

    pub fn serves(&self, ladle: Ladle) -> Ladle {
        ladle.env("HBASE_CONF_DIR", &self.conf)
    }
}

impl Drop for HBase {
    fn drop(&mut self) {
        ask(22182, &format!("drop\t{}", self.name));
    }
}
