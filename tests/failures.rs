//! Whatever breaks, the result is all rows or a clean failure.

use std::path::Path;
use std::time::Duration;

use rustix::process::Signal;

use crate::support::*;

pub const ROWS: u32 = 40_000;
/// Long enough that a chunk is many network buffers.
pub const PADDED: &str =
    "CREATE TABLE t (PRIMARY KEY (n)) SELECT n, REPEAT(MD5(n), 20) AS pad FROM numbers; ANALYZE TABLE t";

/// Holds a reading connection at one row, by a named lock, until it is dropped.
pub struct Gate<'a>(&'a Database);

impl<'a> Gate<'a> {
    pub fn close(database: &'a Database) -> Self {
        database.run("DO GET_LOCK(DATABASE(), 0)");
        Self(database)
    }

    pub fn at(&self, row: u32) -> String {
        format!("--where 'n <> {row} OR GET_LOCK(DATABASE(), n * 0 + 100) + 1'")
    }

    /// The id of the connection that is held.
    pub fn await_arrival(&self) -> String {
        let held = || {
            self.0.rows("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND state = 'User lock'")
        };
        wait_until("a reader is at the gate", || !held().is_empty());
        held().remove(0)
    }
}

impl Drop for Gate<'_> {
    fn drop(&mut self) {
        self.0.run("DO RELEASE_LOCK(DATABASE())");
    }
}

#[test]
fn a_surviving_connection_finishes_the_chunk_of_one_that_is_killed() {
    for (server, reader) in [(MYSQL, "direct"), (MARIADB, "direct"), (MYSQL, "connectorx")] {
        let (database, scratch) = (Database::with_numbers(server, ROWS, PADDED), Scratch::new());
        let gate = Gate::close(&database);
        let import = scratch.import(&database, &format!("--table t --reader {reader} {}", gate.at(ROWS - 1))).start();
        database.run(&format!("KILL {}; DELETE FROM t WHERE n = {ROWS}", gate.await_arrival()));
        drop(gate);
        import.finish().succeeded().logs(&["takes over"]);
        assert_each_id_once(&scratch.text("out"), ROWS);
    }
}

#[test]
fn losing_the_only_connection_or_its_query_publishes_nothing() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    for (reader, kill) in READERS.into_iter().flat_map(|reader| [(reader, "KILL"), (reader, "KILL QUERY")]) {
        let gate = Gate::close(&database);
        let import =
            scratch.import(&database, &format!("--table t -m 1 --reader {reader} {}", gate.at(ROWS / 2))).start();
        database.run(&format!("{kill} {}", gate.await_arrival()));
        import.finish().failed(&["Import failed"]);
        assert!(scratch.names("").is_empty());
    }
}

#[test]
fn a_stall_longer_than_the_servers_write_timeout_loses_nothing() {
    let (database, scratch) = (Database::with_numbers(MARIADB, ROWS, PADDED), Scratch::new());
    database.run("SET GLOBAL net_write_timeout = 2");
    let gate = Gate::close(&database);
    let import = scratch.import(&database, &format!("--table t -m 1 {}", gate.at(2))).start();
    gate.await_arrival();
    database.run("SET GLOBAL net_write_timeout = DEFAULT");
    import.signal(Signal::STOP);
    drop(gate);
    std::thread::sleep(Duration::from_secs(6));
    assert_eq!(database.running("SELECT%pad%").len(), 1, "the server should be waiting to write");
    import.signal(Signal::CONT);
    import.finish().succeeded();
    assert_each_id_once(&scratch.text("out"), ROWS);
}

#[test]
fn a_signal_cancels_the_queries_and_leaves_nothing() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    for (signal, code, reader) in [(Signal::INT, 130, "direct"), (Signal::TERM, 143, "connectorx")] {
        let gate = Gate::close(&database);
        let import = scratch.import(&database, &format!("--table t --reader {reader} {}", gate.at(ROWS / 2))).start();
        gate.await_arrival();
        import.signal(signal);
        assert_eq!(import.finish().failed(&["cancelled"]).code, Some(code));
        wait_until("the queries are gone", || database.running("SELECT%").is_empty());
        assert!(scratch.names("").is_empty());
    }
}

#[test]
fn after_kill_9_the_target_is_as_it_was_and_a_rerun_clears_the_leftovers() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    for (flag, files_after) in [("", 2), ("--delete-target-dir", 2), ("--append", 4)] {
        let before = scratch.path("t").exists().then(|| scratch.parts("t"));
        let gate = Gate::close(&database);
        let line = format!("import --table t --columns n -m 2 {flag} {}", gate.at(ROWS / 2));
        let import = scratch.ladle(&line).on(&database).start();
        gate.await_arrival();
        import.signal(Signal::KILL);
        import.finish();
        drop(gate);
        assert_eq!(scratch.path("t").exists().then(|| scratch.parts("t")), before);
        scratch.ladle(&line).on(&database).succeeds();
        assert_eq!((scratch.names(""), scratch.names("t").len()), (vec!["t".into()], files_after + 1));
        assert_each_id_once(&scratch.parts("t")[files_after - 2..].concat(), ROWS);
    }
}

#[test]
fn a_full_disk_keeps_the_old_data() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    let import = format!(
        "{} import --connect {} --username root --table t --warehouse-dir disk",
        env!("CARGO_BIN_EXE_ladle"),
        database.url()
    );
    for format in ["--as-textfile", "--as-parquetfile --compression-codec none"] {
        let script = format!(
            "mkdir -p disk; mount -t tmpfs -o size=3m none disk && {import} --columns n --where n=1 && {import} {format} --delete-target-dir; \
             echo $?; ls -A disk/t; cat disk/t/*"
        );
        let in_own_mounts = format!("--user --map-root-user --mount sh -c {}", shlex::try_quote(&script).unwrap());
        let outcome = scratch.program(Path::new("unshare"), &in_own_mounts).env("PATH", "/usr/bin:/bin").succeeds();
        assert_eq!(outcome.logs(&["No space left on device", "part-m-0000"]).stdout, "1\n_SUCCESS\npart-m-00000\n1\n");
    }
}
