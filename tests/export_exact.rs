//! What the server would change or skip is an error, and rows go where the flags say.

use crate::support::*;

/// A column's type, a value that it takes, and one that it would change.
const CHANGED: [(&str, &str, &str); 21] = [
    ("TINYINT", "1", "128"),
    ("TINYINT UNSIGNED", "1", "-1"),
    ("INT", "1.0", "1.5"),
    ("INT", "1", "12abc"),
    ("BIT(3)", "7", "8"),
    ("YEAR", "0", "24"),
    ("DECIMAL(4,2)", "1.250", "1.255"),
    ("DECIMAL(4,2)", "99.99", "100"),
    ("DECIMAL(50,1)", "1e3", "0.25"),
    ("FLOAT", "0.1", "16777217"),
    ("DOUBLE(5,2)", "1.25", "1.255"),
    ("DOUBLE", "1", "NaN"),
    ("VARCHAR(3)", "ééé", "abcd"),
    ("VARCHAR(3) CHARACTER SET latin1", "é", "中"),
    ("ENUM('a','b')", "a", "2"),
    ("SET('a','b')", "b", "c"),
    ("DATE", "2024-02-29", "2023-02-29"),
    ("DATETIME(1)", "2024-01-01 00:00:00.50", "2024-01-01 00:00:00.55"),
    ("TIME", "-100:00:00", "01:02:03.5"),
    ("TIMESTAMP NULL", "2001-01-01 00:00:00", "1969-01-01 00:00:00"),
    ("JSON", "[]", "{a}"),
];

#[test]
fn a_value_that_the_server_would_change_is_an_error_under_any_sql_mode() {
    for server in [MYSQL, MARIADB, ALL_SERVERS[3]] {
        let (database, scratch) = (Database::new(server, ""), Scratch::new());
        for (definition, good, bad) in CHANGED {
            database.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT PRIMARY KEY, v {definition})"));
            scratch.write("rows", format!("1,{good}\n2,{bad}\n3,{good}\n"));
            let line = format!(
                "export --table t --export-dir rows --connect \"{}?sessionVariables=sql_mode=''\"",
                database.url()
            );
            scratch.ladle(&line).on(&database).fails(&["/rows, line 2: ", &format!("column v holds \"{bad}\"")]);
            assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["0"]);
        }
    }
}

#[test]
fn zero_stays_zero_and_null_is_not_replaced() {
    let table = "CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, at TIMESTAMP NOT NULL DEFAULT NOW(), kept INT DEFAULT 7, double_id INT AS (kept * 2))";
    let (database, scratch) = (Database::new(MARIADB, table), Scratch::new());
    let export = |rows: &str| {
        scratch.write("rows", rows);
        scratch.ladle("export --table t --export-dir rows --columns at,id").on(&database)
    };
    export("null,1\n").fails(&["line 1", "column at is NULL"]);
    export("2020-01-01 00:00:00,0\n2020-01-01,null\n").succeeds();
    assert_eq!(database.rows("SELECT id, kept, double_id FROM t"), ["0|7|14", "1|7|14"]);
}

#[test]
fn bad_records_are_set_aside_with_their_reasons_up_to_the_limit() {
    for server in [MYSQL, ALL_SERVERS[3]] {
        let (database, scratch) =
            (Database::new(server, "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(3))"), Scratch::new());
        scratch.write("rows.csv", "1,a\nx,b\n2,\"to,o\"\n1,c\n3\n4,d");
        let export = |most| {
            scratch
                .ladle(&format!("export --table t --export-dir rows.csv --max-errors {most} --reject-dir bad"))
                .on(&database)
        };
        export(3).fails(&["more than 3 records are bad"]);
        assert_eq!((database.rows("SELECT * FROM t").len(), scratch.names("")), (0, vec!["rows.csv".into()]));
        export(4).succeeds().logs(&["4 bad record(s)", "Exported 2 records"]);
        assert_eq!(database.rows("SELECT * FROM t"), ["1|a", "4|d"]);
        assert_eq!(scratch.text("bad"), "x,b\n3\n2,\"to,o\"\n1,c\n");
        let reasons = std::fs::read_to_string(scratch.path("bad/_reasons-m-00000")).unwrap();
        let expected = [
            "line 2: column id holds \"x\"",
            "line 5: the record has 1 field",
            "line 3: column v holds \"to,o\"",
            "line 4: Duplicate entry '1'",
        ];
        assert!(
            reasons.lines().zip(expected).filter(|(reason, phrase)| reason.contains(phrase)).count() == 4,
            "{reasons}"
        );
    }
}

#[test]
fn updates_and_upserts_go_by_the_named_key_and_the_last_row_wins() {
    for (server, indexes) in [MYSQL, MARIADB, ALL_SERVERS[2]]
        .into_iter()
        .flat_map(|server| [", PRIMARY KEY (k)", ", UNIQUE (k), UNIQUE (a)", ""].map(|indexes| (server, indexes)))
    {
        let table = format!(
            "CREATE TABLE t (k VARCHAR(3) COLLATE utf8mb4_unicode_ci, a INT, b INT{indexes}); INSERT INTO t VALUES ('x', 1, 1), ('y', 2, 2)"
        );
        let (database, scratch) = (Database::new(server, &table), Scratch::new());
        scratch.write("rows", "X,10,11\nz,30,31\nx,12,13\nz,32,33\n");
        let export = |mode: &str| {
            scratch
                .ladle(&format!("export --table t --export-dir rows --columns k,b,a --update-key k --batch {mode}"))
                .on(&database)
        };
        export("").succeeds().logs(&["2 row(s) matched no row"]);
        assert_eq!(database.rows("SELECT * FROM t ORDER BY k"), ["x|13|12", "y|2|2"], "{indexes} on {}", server.name);
        export("--update-mode allowinsert").succeeds();
        assert_eq!(
            database.rows("SELECT * FROM t ORDER BY k"),
            ["x|13|12", "y|2|2", "z|33|32"],
            "{indexes} on {}",
            server.name
        );
        if indexes.contains("UNIQUE (a)") {
            scratch.write("rows", "new,0,2\n");
            export("--update-mode allowinsert").fails(&["line 1", "1062"]);
        }
    }
}

#[test]
fn a_staging_table_must_be_empty_and_ends_empty() {
    let tables = "CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE s LIKE t; INSERT INTO s VALUES (9)";
    let (database, scratch) = (Database::new(MYSQL, tables), Scratch::new());
    scratch.write("rows", "1\n2\n");
    let export = |flags: &str| {
        scratch.ladle(&format!("export --table t --export-dir rows --staging-table s {flags}")).on(&database)
    };
    export("").fails(&["not empty", "--clear-staging-table"]);
    export("--clear-staging-table").succeeds();
    scratch.write("rows", "3\n2\n");
    export("").fails(&["Duplicate entry '2'"]);
    assert_eq!(
        (database.rows("SELECT * FROM t"), database.rows("SELECT * FROM s").len()),
        (vec!["1".into(), "2".into()], 0)
    );
}

#[test]
fn a_procedure_is_called_for_each_row_in_one_transaction() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, word TEXT);
        CREATE PROCEDURE p (IN n INT, IN w VARCHAR(9)) INSERT INTO t VALUES (n * 2, UPPER(w))";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    scratch.write("rows", "1,it's\n2,null\n1,again\n");
    scratch.ladle("export --call p --export-dir rows").on(&database).fails(&["line 3", "Duplicate"]);
    scratch.write("rows", "1,it's\n2,null\n");
    scratch.ladle("export --call p --export-dir rows").on(&database).succeeds();
    assert_eq!(database.rows("SELECT * FROM t"), ["2|IT'S", "4|NULL"]);
}

#[test]
fn the_server_gets_no_file_that_it_names() {
    let (database, scratch) = (Database::new(MYSQL, "CREATE TABLE t (line TEXT)"), Scratch::new());
    scratch.write("private", "secret\n");
    scratch.ladle("eval -e \"LOAD DATA LOCAL INFILE 'private' INTO TABLE t\"").on(&database).fails(&["disabled"]);
    scratch.write("ladle", "secret\n");
    scratch.write("rows", "public\n");
    assert!(
        scratch
            .ladle("export --table t --export-dir rows --dry-run")
            .on(&database)
            .succeeds()
            .stdout
            .contains("LOAD DATA LOCAL INFILE 'ladle'")
    );
    scratch.ladle("export --table t --export-dir rows").on(&database).succeeds();
    assert_eq!(database.rows("SELECT * FROM t"), ["public"]);
}

#[test]
fn a_json_number_that_mysql_would_round_is_an_error() {
    let (database, scratch) = (Database::new(MYSQL, "CREATE TABLE t (v JSON)"), Scratch::new());
    let export = |json: &str| {
        scratch.write("rows", json);
        scratch.ladle("export --table t --export-dir rows --input-fields-terminated-by '|'").on(&database)
    };
    export("[1, 12345678901234567890.123]").fails(&["line 1", "more digits"]);
    export("18446744073709551616001").fails(&["line 1", "more digits"]);
    let exact = r#"[18446744073709551615, -0.1, "\" 12345678901234567890.123", true]"#;
    export(exact).succeeds();
    assert_eq!(database.rows("SELECT v->'$[0]', v->'$[1]' FROM t"), ["18446744073709551615|-0.1"]);
}

#[test]
fn some_columns_can_be_upserted_but_none_twice_and_no_view_is_a_staging_table() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b INT); INSERT INTO t VALUES (1, 2, 3);
        CREATE VIEW same AS SELECT * FROM t";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    scratch.write("rows", "1,78\n");
    let export = |flags: &str| scratch.ladle(&format!("export --export-dir rows {flags}")).on(&database);
    export("--table t --columns id,b --update-key id --update-mode allowinsert").succeeds();
    export("--table t --columns b,B").fails(&["column b is listed twice"]);
    export("--table t --columns id,a --staging-table same --clear-staging-table").fails(&["view"]);
    export("--table same --columns id,a --staging-table t --clear-staging-table").fails(&["view"]);
    assert_eq!(database.rows("SELECT * FROM t"), ["1|2|78"]);
}
