//! Writing to PostgreSQL.

use crate::postgres_import::{ALL_TYPES, LARGE};
use crate::support::*;

#[test]
fn every_type_comes_back_from_every_format() {
    let (database, scratch) =
        (Postgres::new(&format!("{ALL_TYPES}; CREATE TABLE copy (LIKE t INCLUDING ALL)")), Scratch::new());
    database.rows(&format!("ALTER DATABASE {} SET timezone = 'Europe/Paris'", database.name));
    for (index, format) in ["--as-textfile", "--as-parquetfile", "--as-avrodatafile"].iter().enumerate() {
        scratch
            .ladle(&format!("import {} --table t {format} --target-dir {index} --validate", database.flags()))
            .succeeds();
        database.rows("TRUNCATE copy");
        scratch.ladle(&format!("export {} --table copy --export-dir {index} --validate", database.flags())).succeeds();
        assert_eq!(
            database.rows("SELECT * FROM copy ORDER BY id"),
            database.rows("SELECT * FROM t ORDER BY id"),
            "{format}"
        );
    }
}

#[test]
fn what_the_server_would_round_or_cut_is_an_error_with_its_line() {
    let cases = [
        ("numeric(5, 2)", "1.5", "1.005"),
        ("numeric(50, 1)", "1.5", "1.25"),
        ("timestamp(0)", "2024-01-01 00:00:00", "2024-01-01 00:00:00.5"),
        ("time(1)", "01:02:03.5", "01:02:03.55"),
        ("time", "01:02:03.123456", "01:02:03.1234567"),
        ("price[]", "{1.50}", "{1.555}"),
        ("varchar(2)", "é", "ab "),
        ("numeric(3, 1)[]", "{1.5}", "{1.55}"),
        ("interval(0)", "1 day", "0.5 seconds"),
        ("interval", "0.123456 seconds", "0.1234567 seconds"),
        ("timestamp[]", "{2024-01-01 00:00:00.1234560}", "{2024-01-01 00:00:00.1234567}"),
        ("real[]", "{1.1754944e-38}", "{0.123456789012}"),
        ("money", "1.25", "1.255"),
        ("real", "0.5", "0.123456789012"),
        ("uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", "x"),
        ("int UNIQUE", "1", "1"),
    ];
    let tables: String =
        cases.iter().enumerate().map(|(index, (kind, ..))| format!("CREATE TABLE t{index} (v {kind});")).collect();
    let (database, scratch) =
        (Postgres::new(&format!("CREATE DOMAIN price AS numeric(5, 2); {tables}")), Scratch::new());
    for (index, (_, good, bad)) in cases.into_iter().enumerate() {
        scratch.write("in", format!("{good}\n{bad}\n"));
        let export = format!("export {} --table t{index} --export-dir in", database.flags());
        scratch.ladle(&export).fails(&["in, line 2", "--max-errors"]);
        scratch
            .ladle(&format!("{export} --max-errors 1 --reject-dir bad{index}"))
            .succeeds()
            .logs(&["Exported 1 records"]);
        assert_eq!(database.rows(&format!("SELECT count(*) FROM t{index}")), ["1"]);
    }
}

#[test]
fn a_bad_last_line_leaves_the_table_as_it_was() {
    let (database, scratch) = (
        Postgres::new(&format!("{LARGE}; CREATE TABLE copy (LIKE t, CHECK (n > 0)); CREATE TABLE stage (LIKE t)")),
        Scratch::new(),
    );
    scratch.ladle(&format!("import {} --table t", database.flags())).succeeds();
    scratch.write("t/part-m-00009", "0,last\n");
    let export =
        |flags: &str| scratch.ladle(&format!("export {} --table copy --export-dir t {flags}", database.flags()));
    export("").fails(&["part-m-00009, line 1", "check constraint"]);
    export("--staging-table stage").fails(&["check constraint"]);
    assert_eq!(database.rows("SELECT count(*) FROM copy"), ["0"]);
    export("--commit-every 1000 -m 1").fails(&["stay in the table"]);
    assert!(database.rows("SELECT count(*) FROM copy")[0].parse::<u32>().unwrap() >= 39_000);
    database.rows("TRUNCATE copy");
    scratch.write("t/part-m-00009", "");
    export("--staging-table stage").succeeds();
    assert_eq!(database.rows("TABLE t EXCEPT ALL TABLE copy UNION ALL TABLE stage"), [""; 0]);
}

#[test]
fn updates_and_upserts_keep_the_last_row_of_a_key() {
    let table = "CREATE TABLE t (id int GENERATED ALWAYS AS IDENTITY, k text, v text); INSERT INTO t (k, v) VALUES ('a', 'old'), ('z', 'kept')";
    let (database, scratch) = (Postgres::new(table), Scratch::new());
    scratch.write("in", "a,first\nb,first\nnull,1\nnull,2\na,last\nb,last\n");
    let export = |flags: &str| {
        scratch
            .ladle(&format!(
                "export {} --table t --columns k,v --export-dir in --update-key K {flags}",
                database.flags()
            ))
            .succeeds()
    };
    export("").logs(&["4 row(s) matched no row"]);
    assert_eq!(database.rows("SELECT k, v FROM t ORDER BY k"), ["a|last", "z|kept"]);
    export("--update-mode allowinsert");
    assert_eq!(database.rows("SELECT k, v FROM t ORDER BY k, v"), ["a|last", "b|last", "z|kept", "NULL|1", "NULL|2"]);
}

#[test]
fn sql_moves_rows_from_mysql_to_postgres() {
    let (mysql, database) =
        (Database::with_numbers(MYSQL, 3, ""), Postgres::new("CREATE TABLE t (half numeric(4, 1), n int)"));
    let line = format!(
        "sql {} --source m={}#numbers -e 'SELECT n, n / 2 AS half FROM m' --target-table t",
        database.flags(),
        mysql.url()
    );
    Scratch::new().ladle(&line).succeeds();
    assert_eq!(database.rows("SELECT n, half FROM t ORDER BY n"), ["1|0.5", "2|1.0", "3|1.5"]);
}

#[test]
fn views_and_rules_take_rows_as_from_an_insert_and_names_keep_their_case() {
    let tables = r#"CREATE TABLE t (id int, "ID" int); CREATE VIEW v AS TABLE t; CREATE TABLE ruled (LIKE t);
        CREATE RULE onward AS ON INSERT TO ruled DO INSTEAD INSERT INTO t VALUES (NEW.id + 1, NEW."ID")"#;
    let (database, scratch) = (Postgres::new(tables), Scratch::new());
    for (row, flags) in [("1,10", "v"), ("1,20", "ruled"), ("1,99", "t --update-key id")] {
        scratch.write("in", row);
        scratch.ladle(&format!("export {} --export-dir in --table {flags}", database.flags())).succeeds();
    }
    assert_eq!(database.rows("TABLE t UNION ALL TABLE ruled ORDER BY 1"), ["1|99", "2|20"]);
}
