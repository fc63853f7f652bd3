//! One table from several databases.

use crate::support::*;

fn sorted(text: String) -> Vec<String> {
    let mut lines: Vec<String> = text.lines().map(str::to_owned).collect();
    lines.sort();
    lines
}

#[test]
fn each_shards_rows_arrive_once_with_its_name() {
    let shards = [(MYSQL, 30_000), (MARIADB, 2), (MYSQL, 1)]
        .map(|(server, rows)| Database::with_numbers(server, rows, "ANALYZE TABLE numbers"));
    let (scratch, connect) =
        (Scratch::new(), shards.iter().map(|shard| format!("--connect {} ", shard.url())).collect::<String>());
    let named = format!("{connect} --username root --shard-column shard --shard-names a,b,c");
    let expected = sorted((1..=30_000).map(|n| format!("{n},a\n")).collect::<String>() + "1,b\n2,b\n1,c\n");
    for (index, flags) in
        ["-m 1", "-m 2", "-m 8", "--resume", "--transform 'SELECT n, shard FROM source'"].iter().enumerate()
    {
        scratch.ladle(&format!("import {named} --table numbers --target-dir {index} {flags}")).succeeds();
        assert_eq!(sorted(scratch.text(&index.to_string())), expected, "{flags}");
    }
    scratch.ladle(&format!("verify {named} --table numbers --target-dir 0")).succeeds();
    scratch.ladle(&format!("import-all-tables {named} --warehouse-dir all --partition-by shard")).succeeds();
    assert_eq!(sorted(scratch.text("all/numbers/shard=b")), ["1", "2"]);
    scratch
        .ladle(&format!("import {connect} --username root --table numbers --where 'n = 1' --target-dir bare"))
        .succeeds();
    assert_eq!(scratch.text("bare"), "1\n1\n1\n");
}

#[test]
fn shards_that_differ_repeat_or_fail_publish_nothing() {
    let [a, b] = ["INT", "TEXT"]
        .map(|kind| Database::new(MYSQL, &format!("CREATE TABLE t (id INT, v {kind}); INSERT INTO t VALUES (1, 2)")));
    let scratch = Scratch::new();
    let import = |other: &str, flags: &str| {
        scratch.ladle(&format!("import --connect {} --connect {other} --username root --table t {flags}", a.url()))
    };
    import(&b.url(), "").fails(&[&b.name, "v (Text", "--map-column-java"]);
    import(&a.url(), "").fails(&["given twice"]);
    import(&a.url().replace("localhost", "127.0.0.1"), "").fails(&["given twice"]);
    import(&format!("{}x", b.url()), "").fails(&["shard mysql://", "Unknown database"]);
    import(&b.url(), "--columns id --shard-column ID").fails(&["have a column ID already"]);
    assert_eq!(scratch.names(""), [""; 0]);
    import(&b.url(), "--map-column-java v=Integer").succeeds();
    assert_eq!(scratch.text("t"), "1,2\n1,2\n");
}

#[test]
fn each_shard_has_its_own_mark_in_one_target() {
    let (shards, scratch) = ([3, 1].map(|rows| Database::with_numbers(MYSQL, rows, "")), Scratch::new());
    let night = |flags: &str| {
        for (shard, name) in shards.iter().zip(["a", "b"]) {
            scratch.ladle(&format!("import --table numbers --incremental append --check-column n --shard-column s --shard-names {name} {flags}")).on(shard).succeeds();
        }
    };
    night("--last-value null --merge-key n");
    shards[1].run("INSERT INTO numbers VALUES (2)");
    night("");
    assert_eq!(sorted(scratch.text("numbers")), ["1,a", "1,b", "2,a", "2,b", "3,a"]);
}

#[test]
fn one_database_under_two_addresses_is_refused() {
    let (postgres, scratch) = (Postgres::new("CREATE TABLE stock AS SELECT 1 AS n"), Scratch::new());
    let sqlite = format!("jdbc:sqlite:{}", project_path("examples/pantry.db").display());
    for urls in [
        [postgres.url(), postgres.url().replace("localhost", "127.0.0.1")],
        [sqlite.clone(), sqlite.replace("examples/", "docs/../examples/")],
    ] {
        let line = format!("import --connect {} --connect {} --username root --table stock", urls[0], urls[1]);
        scratch.ladle(&line).fails(&["given twice"]);
    }
}

#[test]
fn as_sqoop_a_second_connect_is_a_shard_only_with_a_shard_column() {
    let (shards, scratch) = ([1, 2].map(|rows| Database::with_numbers(MYSQL, rows, "")), Scratch::new());
    let connect = format!("--connect {} --username root --connect {}", shards[0].url(), shards[1].url());
    let import = |flags: &str| scratch.linked("sqoop", &format!("import {connect} --table numbers {flags}")).succeeds();
    import("").logs(&["only the first --connect"]);
    assert_eq!(scratch.text("numbers"), "1\n");
    import("--shard-column s --shard-names a,b --target-dir both");
    assert_eq!(sorted(scratch.text("both")), ["1,a", "1,b", "2,b"]);
    scratch.ladle(&format!("sql {connect} -e 'SELECT * FROM numbers'")).fails(&["one --connect"]);
}

#[test]
fn a_login_from_a_pipe_serves_every_shard() {
    let ([a, b], scratch) = ([1, 2].map(|rows| Database::with_numbers(MYSQL, rows, "")), Scratch::new());
    let import = format!(
        "echo user=root | {} import --connect {} --connect {} --connection-param-file /dev/stdin --table numbers",
        env!("CARGO_BIN_EXE_ladle"),
        a.url(),
        b.url()
    );
    scratch.program("/bin/sh".as_ref(), &format!("-c '{import}'")).succeeds();
    assert_eq!(sorted(scratch.text("numbers")), ["1", "1", "2"]);
}
