//! Connections that the server ends in the middle of a parallel import.

use crate::support::*;

/// Each chunk has several batches, so that some of its rows are written when its connection is lost.
const TABLE: &str = "CREATE TABLE t (n int, pad text);
    INSERT INTO t SELECT n, repeat(md5(n::text), 10) FROM generate_series(1, 30000) AS n; ANALYZE t";
const SESSIONS: &str = "FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'ladle'";

fn sorted(mut rows: Vec<String>) -> Vec<String> {
    rows.sort();
    rows
}

/// Starts the import, and has `interfere` run while one of its three connections waits at `row`, after all have
/// joined the snapshot. The table is then changed, and yet the import must give the rows that the server had before.
fn survives(server: &'static str, source: &str, row: u32, interfere: impl Fn(&Postgres, &str)) {
    let (database, scratch) = (Postgres::on(server, TABLE), Scratch::new());
    let expected = sorted(database.rows("SELECT n || ',' || pad FROM t"));
    database.close_gate(row);
    // The gate is in a column, since a filter would also stop the sample that finds the bounds.
    database.rows("CREATE VIEW v AS SELECT n, CASE WHEN gate(n) THEN pad END AS pad FROM t");
    let running = scratch.ladle(&format!("import {} {source} -m 3 --target-dir out", database.flags())).start();
    let waiting = database.await_arrival();
    database.rows("UPDATE t SET pad = 'later' WHERE n % 50 = 0; DELETE FROM t WHERE n % 77 = 0");
    interfere(&database, &waiting);
    database.open_gate();
    running.finish().succeeded().logs(&["3 connections", "takes over"]);
    let imported = sorted(scratch.text("out").lines().map(str::to_owned).collect());
    assert!(imported == expected, "{} rows in place of {}", imported.len(), expected.len());
}

fn terminate(database: &Postgres, process: &str) {
    assert_eq!(database.rows(&format!("SELECT pg_terminate_backend({process}, 5000)")), ["t"]);
}

const BY_PAGES: &str = "--table t --where 'gate(n)'";
const BY_SAMPLE: &str = "--table v --split-by n";

#[test]
fn a_lost_connection_is_taken_over_at_the_start_middle_and_end_of_a_scan() {
    // The connection that exported the snapshot reads the first chunk.
    for (source, row) in [(BY_PAGES, 1), (BY_PAGES, 15_000), (BY_PAGES, 30_000), (BY_SAMPLE, 8000), (BY_SAMPLE, 30_000)]
    {
        survives("postgres", source, row, terminate);
    }
}

#[test]
fn one_connection_is_enough_even_without_the_one_that_exported_the_snapshot() {
    survives("postgres18", BY_SAMPLE, 7000, |database, waiting| {
        let oldest_first = database.rows(&format!("SELECT pid {SESSIONS} ORDER BY backend_start"));
        assert_eq!((oldest_first.len(), oldest_first[0].as_str()), (3, waiting));
        terminate(database, &oldest_first[2]);
        terminate(database, waiting);
    });
}

#[test]
fn a_cancelled_statement_is_finished_by_another_connection() {
    survives("postgres", BY_SAMPLE, 17_000, |database, waiting| {
        database.rows(&format!("SELECT pg_cancel_backend({waiting})"));
        wait_until("it has ended", || database.rows(&format!("SELECT 1 {SESSIONS} AND pid = {waiting}")).is_empty());
    });
}

#[test]
fn a_whole_table_survives_the_loss_of_each_connection_in_turn() {
    let (database, scratch) = (Postgres::new(TABLE), Scratch::new());
    let expected = sorted(database.rows("SELECT n || ',' || pad FROM t"));
    // With no filter there is no gate, so the rate limit keeps the import running.
    let line = format!("import {} --table t -m 4 --max-rows-per-second 6000 --target-dir out", database.flags());
    let running = scratch.ladle(&line).start();
    let mut readers = Vec::new();
    wait_until("all connections read", || {
        readers = database.rows(&format!("SELECT pid {SESSIONS} AND query LIKE 'COPY%' ORDER BY backend_start"));
        readers.len() == 4
    });
    readers[..3].iter().for_each(|process| terminate(&database, process));
    running.finish().succeeded().logs(&["takes over"]);
    assert!(sorted(scratch.text("out").lines().map(str::to_owned).collect()) == expected);
}

#[test]
fn rows_that_come_back_otherwise_fail_the_job_and_nothing_is_published() {
    let (database, scratch) = (Postgres::new(TABLE), Scratch::new());
    database.close_gate(8000);
    // Two rows change places when they are read again, as they might under a parallel plan.
    database.rows(
        "CREATE SEQUENCE shifted; CREATE VIEW v AS SELECT n AS position, CASE WHEN gate(n) THEN pad END AS pad,
         CASE WHEN n < 3 AND (SELECT is_called FROM shifted) THEN 3 - n ELSE n END AS n FROM t",
    );
    let line =
        format!("import {} --table v --columns n,pad --split-by position -m 2 --target-dir out", database.flags());
    let running = scratch.ladle(&line).start();
    let waiting = database.await_arrival();
    database.rows("SELECT nextval('shifted')");
    terminate(&database, &waiting);
    database.open_gate();
    running.finish().failed(&["in another order"]);
    assert!(scratch.names("").is_empty());
}
