//! PostgreSQL as real sites run it: poolers, standbys, few privileges and other writers.

mod changes;
mod failover;
mod loads;
mod privileges;
mod proxy;
mod routes;

use crate::support::*;

/// Large enough to be shared out, and quick to make.
const WIDE: &str = "CREATE TABLE t (n int, pad text) WITH (fillfactor = 10);
    INSERT INTO t SELECT n, md5(n::text) FROM generate_series(1, 4000) AS n; ANALYZE t";
const WIDE_ROWS: u32 = 4000;

/// Returns what it has logged.
fn imports_each_row(flags: &str, rows: u32) -> String {
    let scratch = Scratch::new();
    let log = scratch.ladle(&format!("import --target-dir out {flags}")).succeeds().log;
    assert_each_id_once(&scratch.text("out"), rows);
    log
}
