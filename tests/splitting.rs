//! Every row exactly once, in balanced parts, whatever the key.

use crate::support::*;

const ROWS: u32 = 24_000;

/// The definition of a column `k` and of the table's indexes, and `k`'s value for row `n`.
const KEYS: [(&str, &str); 21] = [
    ("k BIGINT PRIMARY KEY", "IF(n = 1, -9000000000000000000, IF(n = 2, 9000000000000000000, n))"),
    ("k BIGINT UNSIGNED PRIMARY KEY", "18446744073709551615 - n * n * n"),
    ("k INT, PRIMARY KEY (k, id)", "IF(n % 50, 7, n)"),
    (
        "k VARCHAR(40) COLLATE utf8mb4_unicode_ci PRIMARY KEY",
        "CONCAT(ELT(n % 6 + 1, 'a', 'Z', 'É', 'b''', '_\\\\', '中'), n)",
    ),
    ("k VARCHAR(400) CHARACTER SET latin1, PRIMARY KEY (k, id)", "ELT(n % 4 + 1, 'm', 'M', 'm ', 'ö')"),
    ("k CHAR(36) PRIMARY KEY", "UUID()"),
    ("k BINARY(16) PRIMARY KEY", "UNHEX(MD5(n))"),
    ("k TEXT, PRIMARY KEY (k(40))", "MD5(n)"),
    ("k ENUM('z', 'a', 'm'), PRIMARY KEY (k, id)", "n % 3 + 1"),
    ("k DECIMAL(30,20) PRIMARY KEY", "1 + n * 0.00000000000000000001"),
    ("k DATETIME(6), PRIMARY KEY (k, id)", "IF(n % 5, '2020-01-01' + INTERVAL n MICROSECOND, '0000-00-00')"),
    ("k TIMESTAMP NULL, KEY (k)", "'2023-10-28 22:00' + INTERVAL n SECOND"),
    ("k FLOAT, KEY (k)", "IF(n % 10, n / 7, NULL)"),
    ("k INT, KEY (k)", "IF(n % 10, n, NULL)"),
    ("k INT, PRIMARY KEY (k DESC)", "n"),
    ("k CHAR(32) PRIMARY KEY", "IF(n % 3, MD5(n), IF(n % 2, UPPER(MD5(n)), CONCAT(LEFT(MD5(n), 4), '_', n)))"),
    ("k CHAR(32) COLLATE utf8mb4_bin, KEY (k)", "IF(n % 9, UPPER(MD5(n)), NULL)"),
    ("k CHAR(32) COLLATE utf8mb4_danish_ci PRIMARY KEY", "IF(n % 2, CONCAT('aa', LEFT(MD5(n), 30)), MD5(n))"),
    ("k BINARY(16), PRIMARY KEY (k, id)", "UNHEX(CONCAT(LEFT(MD5(n), 1), '0000000'))"),
    ("k DOUBLE", "IF(n % 10, EXP(n / 100), NULL)"),
    ("k VARCHAR(40)", "IF(n % 10, IF(n % 2, MD5(n), UPPER(MD5(n))), NULL)"),
];

/// How many rows each of the planned chunks has, which unlike the parts' sizes does not depend on timing.
fn chunk_sizes(database: &Database, plan: &str) -> Vec<usize> {
    let statements = plan.lines().map(str::trim).filter(|line| line.starts_with("SELECT"));
    statements.map(|sql| database.rows(&format!("SELECT COUNT(*) FROM ({sql}) AS chunk"))[0].parse().unwrap()).collect()
}

fn check_keys(server: Server, keys: &[(&str, &str)]) {
    let (database, scratch) = (Database::with_numbers(server, ROWS, "SET sql_mode = ''"), Scratch::new());
    for (index, (definition, value)) in keys.iter().enumerate() {
        database.run(&format!("DROP TABLE IF EXISTS t; CREATE TABLE t (id INT, {definition}); INSERT INTO t SELECT n, {value} FROM numbers; ANALYZE TABLE t"));
        let url = format!("{}?sessionVariables=time_zone='Europe/Berlin'", database.url());
        let flags = format!("--table t --columns id --split-by k --reader {} --connect \"{url}\"", READERS[index % 2]);
        scratch.import(&database, &flags).succeeds().logs(&["Reading through 4 connections"]);
        assert_eq!(scratch.parts("out").len(), 4, "{definition} on {}", server.name);
        assert_each_id_once(&scratch.text("out"), ROWS);
        let sizes = chunk_sizes(&database, &scratch.import(&database, &format!("{flags} --dry-run")).succeeds().stdout);
        assert!(
            sizes.len() >= 4 && sizes.iter().all(|size| *size < ROWS as usize * 2 / 5),
            "{definition} on {}: {sizes:?}",
            server.name
        );
    }
}

#[test]
fn any_key_on_mysql() {
    check_keys(MYSQL, &KEYS);
}

#[test]
fn any_key_on_mariadb() {
    check_keys(
        MARIADB,
        &[&KEYS[..], &[("k UUID PRIMARY KEY", "UUID()"), ("k INET6 PRIMARY KEY", "UNHEX(MD5(n))")]].concat(),
    );
}

#[test]
fn any_key_on_older_and_newer_mysql() {
    ALL_SERVERS[2..].iter().for_each(|server| {
        check_keys(*server, &[KEYS[0], KEYS[2], KEYS[3], KEYS[8], KEYS[10], KEYS[12], KEYS[19], KEYS[5]])
    });
}

#[test]
fn tables_with_no_key_views_and_queries_just_work() {
    let statements = "CREATE TABLE heap SELECT n FROM numbers; CREATE VIEW seen AS SELECT n FROM numbers;
        CREATE TABLE old (PRIMARY KEY (n)) ENGINE = MyISAM SELECT n FROM numbers;
        CREATE TABLE tagged (PRIMARY KEY (n), KEY (tag)) SELECT n, 1 AS tag FROM numbers; INSERT INTO tagged SELECT -n, n + 1 FROM numbers;
        INSERT INTO tagged SELECT -n - 100000, 0 FROM numbers; ANALYZE TABLE tagged";
    for server in [MYSQL, MARIADB] {
        let (database, scratch) = (Database::with_numbers(server, ROWS, statements), Scratch::new());
        for (flags, connections) in [
            ("--table heap", "one connection"),
            ("--table seen", "one connection"),
            ("--table seen --split-by n", "4 connections"),
            ("--table old", "MyISAM"),
            ("--table tagged --where 'tag = 1'", "4 connections"),
            ("--table numbers --where 'n in (select n from heap)'", "4 connections"),
            ("-e 'select n from numbers'", "one connection"),
            (
                "-e 'select a.n from numbers a join tagged b using (n) where a.n < 9 or a.n >= 9 and $CONDITIONS' --split-by a.n",
                "4 connections",
            ),
            ("-e 'select n from numbers where $CONDITIONS limit 24000;' --split-by n", "one connection"),
            ("-e 'select a.n, b.n from numbers a join tagged b using (n) -- both' --split-by n", "one connection"),
        ] {
            scratch.import(&database, flags).succeeds().logs(&[connections]);
            assert!(scratch.parts("out").iter().filter(|part| !part.is_empty()).count() == 4, "{flags}");
            assert_each_id_once(&scratch.text("out"), ROWS);
        }
    }
}

#[test]
fn a_small_table_comes_out_in_key_order_in_as_many_parts_as_it_can_fill() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, other INT, KEY (other)) PARTITION BY HASH (id) PARTITIONS 2;
        INSERT INTO t VALUES (5, 1), (4, 2), (3, 3), (2, 4), (1, 5)";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    for (flags, parts) in [
        ("", &["1\n2\n", "3\n", "4\n", "5\n"][..]),
        ("-m 2", &["1\n2\n3\n", "4\n5\n"]),
        ("--where 'other > 3'", &["1\n", "2\n"]),
        ("--where 'id > 5'", &[""]),
    ] {
        scratch.import(&database, &format!("--table t --columns id {flags}")).succeeds();
        assert_eq!(scratch.parts("out"), parts, "{flags}");
    }
}

#[test]
fn a_boundary_query_limits_the_rows_but_drops_no_null() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, f FLOAT); INSERT INTO t VALUES (1, 0.1), (2, NULL), (3, 1.2345678), (4, 9)";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    let bounds = "--split-by f --boundary-query 'select min(f), max(f) from t where id < 4'";
    assert_eq!(scratch.imported(&database, &format!("--table t --columns id {bounds}")), "1\n2\n3\n");
    assert_eq!(scratch.imported(&database, &format!("-e 'select id from t where $CONDITIONS' {bounds}")), "1\n2\n3\n");
}

#[test]
fn a_large_join_is_cut_by_its_table_and_long_rows_by_their_bytes() {
    let tables = "CREATE TABLE pairs (PRIMARY KEY (m)) SELECT n AS m FROM numbers;
        CREATE TABLE blobs (PRIMARY KEY (n)) SELECT n, REPEAT('x', 300000) AS pad FROM numbers WHERE n <= 200; ANALYZE TABLE numbers, pairs, blobs";
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, tables), Scratch::new());
    let join = "--query 'SELECT n AS id FROM numbers JOIN pairs ON m = n' --split-by id --verbose";
    scratch.import(&database, join).succeeds().logs(&["FROM (SELECT `n` AS `id` FROM"]);
    assert_each_id_once(&scratch.text("out"), ROWS);
    assert!(scratch.parts("out").iter().all(|part| part.lines().count() > ROWS as usize / 8));
    assert_each_id_once(&scratch.imported(&database, "--table blobs"), 200);
    assert!(scratch.parts("out").iter().all(|part| !part.is_empty()));
}
