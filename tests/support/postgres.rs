//! A PostgreSQL database for one test, reached through `psql`.

use super::{servers, unique_name, wait_until};

/// Dropped when the test ends.
pub struct Postgres {
    pub name: String,
}

impl Postgres {
    pub fn new(statements: &str) -> Self {
        let database = Self { name: unique_name() };
        servers(&["client", "postgres", "-c", &format!("CREATE DATABASE {}", database.name)]);
        database.rows(statements);
        database
    }

    /// Each row's cells joined by `|`.
    pub fn rows(&self, statements: &str) -> Vec<String> {
        servers(&["client", "postgres", "-d", &self.name, "-P", "null=NULL", "-c", statements])
            .lines()
            .map(str::to_owned)
            .collect()
    }

    pub fn url(&self) -> String {
        format!("jdbc:postgresql://localhost:25432/{}", self.name)
    }

    pub fn flags(&self) -> String {
        format!("--connect {} --username root", self.url())
    }

    /// Makes a function `gate(n)`, which is true, but for `row` waits until the gate is opened.
    pub fn close_gate(&self, row: u32) {
        self.rows(&format!(
            "CREATE SEQUENCE opened; CREATE FUNCTION gate(n int) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
             WHILE n = {row} AND NOT (SELECT is_called FROM opened) LOOP PERFORM pg_sleep(0.02); END LOOP; RETURN true; END $$"
        ));
    }

    /// The process id of the connection that is held.
    pub fn await_arrival(&self) -> String {
        let held = || {
            self.rows("SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'")
        };
        let mut ids = Vec::new();
        wait_until("a connection is at the gate", || {
            ids = held();
            !ids.is_empty()
        });
        ids.remove(0)
    }

    /// A sequence is seen to change from within any snapshot.
    pub fn open_gate(&self) {
        self.rows("SELECT nextval('opened')");
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            servers(&["client", "postgres", "-c", &format!("DROP DATABASE {} WITH (FORCE)", self.name)]);
        }
    }
}
