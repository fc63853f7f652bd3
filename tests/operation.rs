//! What operators rely on: resuming, retries, limits and reports.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::failures::{Gate, PADDED, ROWS};
use crate::support::*;

#[test]
fn a_killed_import_goes_on_from_its_finished_chunks() {
    let (database, scratch, hive) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new(), Hive::new());
    let out = format!("--target-dir file://{}", scratch.path("out").display());
    for target in
        [&out, "--hive-import --hive-database ~ --as-parquetfile --hive-partition-key p --hive-partition-value 1"]
    {
        let gate = Gate::close(&database);
        let line = format!("import --table t -m 1 --resume {target} {}", gate.at(ROWS / 2));
        let import = crate::hive_new::run(&scratch, &database, &hive, &line).start();
        let held = gate.await_arrival();
        import.signal(Signal::KILL);
        import.finish();
        database.run(&format!("KILL {held}"));
        drop(gate);
        crate::hive_new::run(&scratch, &database, &hive, &line).succeeds().logs(&[
            "Going on from",
            "spans more than one snapshot",
            &format!("Retrieved {ROWS} records"),
        ]);
    }
    assert_each_id_once(&scratch.text("out"), ROWS);
    assert_eq!(scratch.names(""), ["out"]);
    assert_eq!(hive.sql("SELECT COUNT(*), COUNT(DISTINCT n) FROM t"), [format!("{ROWS}|{ROWS}")]);
    assert_eq!(hive.describe("t")["partitions"]["1"]["numRows"], ROWS.to_string());
}

#[test]
fn chunks_from_before_the_targets_last_commit_are_not_resumed() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    let gate = Gate::close(&database);
    let line = format!("import --table t -m 1 --resume --delete-target-dir {}", gate.at(ROWS / 2));
    let import = scratch.ladle(&line).on(&database).start();
    let held = gate.await_arrival();
    import.signal(Signal::KILL);
    import.finish();
    database.run(&format!("KILL {held}"));
    drop(gate);
    database.run("DELETE FROM t WHERE n = 1");
    scratch.ladle("import --table t").on(&database).succeeds();
    scratch.ladle(&line).on(&database).succeeds().logs(&[&format!("Retrieved {} records", ROWS - 1)]);
}

#[test]
fn a_lost_connection_or_statement_is_retried_inside_the_snapshot() {
    for (kill, flags, phrase) in
        [("KILL", "-m 1 --resume", "in the same snapshot"), ("KILL QUERY", "-m 2", "Reading a chunk again")]
    {
        let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
        let gate = Gate::close(&database);
        let import = scratch.import(&database, &format!("--table t {flags} {}", gate.at(ROWS / 2))).start();
        let held = gate.await_arrival();
        database.run(&format!("DELETE FROM t WHERE n = {}; {kill} {held}", ROWS / 2 + 1));
        drop(gate);
        import.finish().succeeded().logs(&[phrase]);
        assert_each_id_once(&scratch.text("out"), ROWS);
    }
}

#[test]
fn too_few_rows_replace_nothing_and_the_report_says_so() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 5, "CREATE TABLE copy LIKE numbers"), Scratch::new());
    let import =
        |flags: &str| scratch.ladle(&format!("import --table numbers --report report.json {flags}")).on(&database);
    let report = |keys: &[&str]| {
        let report: Value = serde_json::from_slice(&std::fs::read(scratch.path("report.json")).unwrap()).unwrap();
        keys.iter().map(|key| report.pointer(key).cloned().unwrap_or_default()).collect::<Value>()
    };
    import("--incremental append --check-column n --min-rows 5").succeeds();
    assert_eq!(
        report(&["/status", "/rows", "/bytes", "/mark/last_value", "/source/table"]),
        json!(["succeeded", 5, 10, "5", "numbers"])
    );
    assert!(report(&["/seconds", "/snapshot"]).as_array().unwrap().iter().all(|fact| !fact.is_null()));
    import("--delete-target-dir --where 'n > 5' --min-rows 1").fails(&["0 row(s)", "--min-rows"]);
    assert_eq!(report(&["/status", "/exit_code"]), json!(["failed", 1]));
    assert_each_id_once(&scratch.text("numbers"), 5);
    scratch.ladle("export --table copy --export-dir numbers --min-rows 6").on(&database).fails(&["5 row(s)"]);
    assert_eq!(database.rows("SELECT COUNT(*) FROM copy"), ["0"]);
}

#[test]
fn a_rate_limit_holds_the_rows_back() {
    let (database, scratch, start) =
        (Database::with_numbers(MYSQL, 500, ""), Scratch::new(), std::time::Instant::now());
    assert_each_id_once(&scratch.imported(&database, "--table numbers --max-rows-per-second 400"), 500);
    assert!(start.elapsed().as_secs_f64() >= 1.25);
}

#[test]
fn what_is_absent_says_why_in_one_line() {
    for (line, phrase) in [
        ("codegen", "no generated class"),
        ("metastore", "--job-dir"),
        ("import-mainframe", "FTP"),
        ("import --accumulo-table t", "Accumulo"),
    ] {
        let outcome = Scratch::new().ladle(line).fails(&[phrase]);
        assert_eq!((outcome.code, outcome.log.lines().count()), (Some(2), 1));
    }
}
