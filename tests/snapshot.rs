//! All connections read the same moment, without holding up the application.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use r2d2_mysql::mysql::prelude::Queryable;

use crate::support::*;

const ROWS: u32 = 40_000;
const ACCOUNTS: &str =
    "CREATE TABLE accounts (PRIMARY KEY (n)) SELECT n, 100 AS balance FROM numbers; ANALYZE TABLE accounts";

#[test]
fn the_total_is_constant_while_money_moves_between_far_apart_rows() {
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::with_numbers(server, ROWS, ACCOUNTS), Scratch::new());
        let reader = database.user("", "SELECT");
        let (mut writer, is_done) = (database.connect(), AtomicBool::new(false));
        let start = Instant::now();
        let imports = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !is_done.load(Ordering::SeqCst) && start.elapsed() < Duration::from_secs(120) {
                    let (from, to) = (fastrand::u32(1..1000), ROWS - fastrand::u32(..1000));
                    let change = |id, by| format!("UPDATE accounts SET balance = balance + {by} WHERE n = {id}");
                    for statement in ["BEGIN".into(), change(from, -7), change(to, 7), "COMMIT".into()] {
                        writer.query_drop(statement).unwrap();
                    }
                    std::thread::sleep(Duration::from_millis(1));
                }
            });
            let flags = ["--reader direct".into(), "--reader connectorx".into(), format!("--username {reader}")];
            let imports = flags.map(|flags| {
                (scratch.import(&database, &format!("--table accounts {flags}")).start().finish(), scratch.parts("out"))
            });
            is_done.store(true, Ordering::SeqCst);
            imports
        });
        for ((outcome, parts), how) in
            imports.into_iter().zip(["4 connections", "4 connections", "GRANT LOCK TABLES ON"])
        {
            outcome.succeeded().logs(&[how]);
            assert_eq!(parts.len(), 4);
            let balances: Vec<i64> =
                parts.concat().lines().map(|line| line.split_once(',').unwrap().1.parse().unwrap()).collect();
            assert_eq!(balances.iter().sum::<i64>(), i64::from(ROWS) * 100, "on {}", server.name);
        }
        assert_ne!(database.rows("SELECT COUNT(*) FROM accounts WHERE balance <> 100"), ["0"]);
    }
}

#[test]
fn an_open_transaction_is_not_waited_for_and_is_not_seen() {
    for server in [MYSQL, MARIADB] {
        let (database, scratch) = (Database::with_numbers(server, ROWS, ACCOUNTS), Scratch::new());
        let mut open = database.connect();
        open.query_drop("BEGIN; UPDATE accounts SET balance = 555 WHERE n = 1").unwrap();
        scratch.import(&database, "--table accounts").succeeds().logs(&["one connection", "over a second"]);
        assert!(scratch.text("out").starts_with("1,100\n"));
        scratch.import(&database, "--table accounts --consistency none").succeeds().logs(&["4 connections"]);
        assert!(scratch.text("out").starts_with("1,100\n"));
        scratch.import(&database, "--table accounts --relaxed-isolation").succeeds().logs(&["4 connections"]);
        assert!(scratch.text("out").starts_with("1,555\n"));
    }
}

#[test]
fn writes_go_through_while_the_import_reads() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, ACCOUNTS), Scratch::new());
    let gate = crate::failures::Gate::close(&database);
    let import = scratch.import(&database, &format!("--table accounts {}", gate.at(ROWS / 2))).start();
    gate.await_arrival();
    database.run(&format!("SET lock_wait_timeout = 1; DELETE FROM accounts WHERE n = {ROWS}"));
    drop(gate);
    import.finish().succeeded();
    assert_each_id_once(&scratch.text("out"), ROWS);
}
