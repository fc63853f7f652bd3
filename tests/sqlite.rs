//! SQLite, which needs no server.

use serde_json::json;

use crate::support::*;

fn create(scratch: &Scratch, script: &str) {
    let program = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])";
    servers(&["python", "-c", program, scratch.path("d.db").to_str().unwrap(), script]);
}

#[test]
fn the_sample_database_is_what_its_script_makes_and_imports() {
    let scratch = Scratch::new();
    create(&scratch, include_str!("../examples/pantry.sql"));
    let sample = project_path("examples/pantry.db");
    scratch
        .ladle(&format!("import --connect jdbc:sqlite:{} --table stock --target-dir out", sample.display()))
        .succeeds();
    scratch.ladle("import --connect jdbc:sqlite:d.db --table stock").succeeds();
    assert_eq!(scratch.parts("out"), scratch.parts("stock"));
    assert_eq!(scratch.parts("out")[0], "1,rolled oats,2.49,12,2027-09-30\n2,\"salt, coarse\",0.99,40,null\n");
}

#[test]
fn values_arrive_exactly_and_one_that_does_not_fit_its_column_stops_the_job() {
    let scratch = Scratch::new();
    create(
        &scratch,
        "CREATE TABLE t (id INTEGER PRIMARY KEY, big BIGINT, real REAL, price DECIMAL(8,2), at DATETIME, ok BOOLEAN, raw BLOB, any);
         INSERT INTO t VALUES (1, 9223372036854775807, 0.1 + 0.2, 12.5, '2024-02-29T01:02:03.5', 1, X'00ff', 'é');
         INSERT INTO t (id) VALUES (2); INSERT INTO t (id, big) VALUES (3, 'many')",
    );
    let import = |flags: &str| {
        scratch.ladle(&format!("import --connect jdbc:sqlite:d.db --target-dir out --delete-target-dir {flags}"))
    };
    import("--table t --where 'id < 3'").succeeds();
    let first = "1,9223372036854775807,0.30000000000000004,12.50,2024-02-29 01:02:03.5,true,00 ff,é\n";
    assert_eq!(scratch.parts("out"), [first, "2,null,null,null,null,null,null,null\n"]);
    import("--table t").fails(&["id = 3", "column big", "big=String"]);
    import("--table t --columns big --map-column-java big=String").succeeds();
    assert_eq!(scratch.text("out"), "9223372036854775807\nnull\nmany\n");
    import("-e 'select count(*) n, max(price) top from t where $CONDITIONS' --as-parquetfile").succeeds();
    assert_eq!(
        read_typed(&scratch.path("out")),
        json!({"types": {"n": "int64", "top": "double"}, "rows": [["3", "12.5"]]})
    );
    assert_eq!(scratch.ladle("list-tables --connect jdbc:sqlite:d.db").succeeds().stdout, "t\n");
    scratch.ladle("list-tables --connect jdbc:sqlite:missing.db").fails(&["missing.db", "No such file"]);
}

#[test]
fn a_path_is_never_taken_for_another_place() {
    let scratch = Scratch::new();
    std::fs::copy(project_path("examples/pantry.db"), scratch.path("own.db")).unwrap();
    let import = |flags: &str| scratch.ladle(&format!("import --connect jdbc:sqlite:own.db --table stock {flags}"));
    import("--target-dir sqlite:copy").succeeds();
    assert_eq!(scratch.text("sqlite:copy").lines().count(), 8);
    import("--cluster df://127.0.0.1:1").fails(&["absolute path"]);
}
