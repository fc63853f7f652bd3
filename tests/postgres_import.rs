//! Reading PostgreSQL.

use serde_json::json;

use crate::support::*;

pub const ALL_TYPES: &str = r#"
    CREATE TYPE mood AS ENUM ('sad', 'ok'); CREATE DOMAIN price AS numeric(6, 2);
    CREATE TABLE t (id int PRIMARY KEY, flag bool, small int2, big int8, single real, wide float8, fixed numeric(38, 5),
        free numeric, cost price, day date, clock time, wall timestamp, instant timestamptz, span interval, u uuid,
        doc json, docb jsonb, list numeric(5, 2)[], grid text[][], raw bytea, padded char(4), "Odd ""name" text, m mood,
        net inet, cash money, twice int GENERATED ALWAYS AS (id * 2) STORED);
    INSERT INTO t VALUES (1, true, -32768, 9223372036854775807, 1.1754944e-38, 0.1, -999999999999999999999999999999999.99999,
        123456789012345678901234567890123456789012345.000000000000000000010, 0.5, '0001-01-01', '24:00:00',
        '9999-12-31 23:59:59.999999', '2024-10-27 01:30:00.000001+00', '1 mon -2 days 03:00:00.5',
        'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a":  1.10}', '{"b": 1e30}', '{1.5,NULL}', '{{"a,b",""},{NULL,"\\"}}',
        '\x00ff5c0a', 'ab', E'tab\there\nline \\N é', 'ok', '10.0.0.1/8', 12.34);
    INSERT INTO t (id, single, wide, fixed, free) VALUES (2, 'NaN', '-Infinity', 0, 'NaN'), (3, NULL, NULL, NULL, NULL)"#;
pub const LARGE: &str =
    "CREATE TABLE t AS SELECT n, repeat(md5(n::text), 3) AS pad FROM generate_series(1, 40000) AS n; ANALYZE t";

fn imported(scratch: &Scratch, database: &Postgres, line: &str) -> String {
    let _ = std::fs::remove_dir_all(scratch.path("out"));
    scratch.ladle(&format!("import {} --target-dir out {line}", database.flags())).succeeds();
    scratch.text("out")
}

#[test]
fn every_type_arrives_exactly() {
    let (database, scratch) = (Postgres::new(ALL_TYPES), Scratch::new());
    let first = concat!(
        "1,true,-32768,9223372036854775807,1.1754944E-38,0.1,-999999999999999999999999999999999.99999,",
        "123456789012345678901234567890123456789012345.000000000000000000010,0.50,0001-01-01,24:00:00,",
        "9999-12-31 23:59:59.999999,2024-10-27 02:30:00.000001+01:00,1 mon -2 days +03:00:00.5,",
        r#"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,{"a":  1.10},{"b": 1000000000000000000000000000000},"{1.50,NULL}","#,
        "\"{{\"\"a,b\"\",\"\"\"\"},{NULL,\"\"\\\\\"\"}}\",00 ff 5c 0a,ab  ,\"tab\there\nline \\N é\",ok,10.0.0.1/8,12.34,2\n",
        "2,null,null,null,NaN,-Infinity,0.00000,NaN,"
    );
    let text = imported(&scratch, &database, "--table t --time-zone Europe/Paris");
    assert_eq!(&text[..first.len()], first);
    scratch
        .ladle(&format!(
            "import {} --table T --columns id,fixed,instant,u --as-parquetfile --target-dir typed",
            database.flags()
        ))
        .succeeds();
    let typed = read_typed(&scratch.path("typed"));
    assert_eq!(
        typed["types"],
        json!({"id": "int32", "fixed": "decimal128(38, 5)", "instant": "timestamp[us, tz=UTC]", "u": "string"})
    );
    assert_eq!(typed["rows"][0][1], "-999999999999999999999999999999999.99999");
}

#[test]
fn decimals_of_every_scale_and_size_equal_the_servers_text() {
    let scales = [0, 1, 2, 3, 4, 5, 9, 18, 37];
    let column = |scale| {
        format!(
            "(trunc((random() - 0.5)::numeric * 10::numeric ^ (random() * 38)::int + n) * 1e-{scale})::numeric(38, {scale}) AS c{scale}"
        )
    };
    let table = format!(
        "SELECT setseed(0.5); CREATE TABLE t AS SELECT n, {} FROM generate_series(1, 3000) AS n",
        scales.map(column).join(", ")
    );
    let database = Postgres::new(&table);
    let text = imported(&Scratch::new(), &database, "--table t -m 1 --fields-terminated-by '|'");
    assert_eq!(text.lines().collect::<Vec<_>>(), database.rows("SELECT * FROM t"));
}

#[test]
fn values_that_no_type_holds_stop_the_job_or_stay_text() {
    let table = "CREATE TABLE t (id int PRIMARY KEY, d date, w timestamp, x numeric(5, 1)); INSERT INTO t VALUES (7, '0044-03-15 BC', 'infinity', 'NaN')";
    let (database, scratch) = (Postgres::new(table), Scratch::new());
    for column in ["d", "w", "x"] {
        scratch
            .ladle(&format!("import {} --table t --columns id,{column}", database.flags()))
            .fails(&["id = 7", &format!("{column}=String")]);
    }
    assert_eq!(
        imported(&scratch, &database, "--table t --map-column-java d=String,w=String,x=String"),
        "7,0044-03-15 BC,infinity,NaN\n"
    );
}

#[test]
fn every_way_of_splitting_gives_each_row_once() {
    let more = "CREATE VIEW v AS SELECT n, nullif(n % 7, 0) AS k FROM t; CREATE TABLE p (n int) PARTITION BY HASH (n);
        CREATE TABLE p0 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE p1 PARTITION OF p FOR VALUES WITH (MODULUS 2, REMAINDER 1); ALTER TABLE p ADD pad text;
        INSERT INTO p SELECT * FROM t; CREATE TABLE keyed (n int, pad text PRIMARY KEY); INSERT INTO keyed SELECT * FROM t; ANALYZE";
    let (database, scratch) = (Postgres::new(&format!("{LARGE}; {more}")), Scratch::new());
    let ways = [
        ("--table t", "ranges of pages"),
        ("--table p", "ranges of pages"),
        ("--table v --split-by k", "sampled ranges"),
        ("--table keyed --resume", "Retrieved"),
        (
            "--query 'SELECT t.n, v.n, t.pad FROM t JOIN v USING (n) WHERE $CONDITIONS' --split-by t.pad",
            "sampled ranges",
        ),
        ("--query 'SELECT n FROM t ORDER BY random() LIMIT 40000' --split-by n", "must run once"),
    ];
    for (index, (line, how)) in ways.into_iter().enumerate() {
        scratch.ladle(&format!("import {} {line} --target-dir {index}", database.flags())).succeeds().logs(&[how]);
        assert_each_id_once(&scratch.text(&index.to_string()), 40_000);
    }
    assert_eq!(
        imported(&scratch, &database, "--table t --columns n --split-by n --boundary-query 'SELECT 2, 3' -m 1"),
        "2\n3\n"
    );
}

#[test]
fn all_connections_read_one_snapshot_and_losing_them_all_fails_cleanly() {
    let (database, scratch) = (Postgres::new(LARGE), Scratch::new());
    database.close_gate(1);
    let import = |target| {
        scratch
            .ladle(&format!(
                "import {} --table t --where 'gate(n)' -m 2 --max-rows-per-second 20000 --target-dir {target}",
                database.flags()
            ))
            .start()
    };
    let lost = import("lost");
    database.await_arrival();
    database.rows(
        "SELECT pg_terminate_backend(pid, 5000) FROM (SELECT pid FROM pg_stat_activity \
         WHERE datname = current_database() AND application_name = 'ladle' ORDER BY backend_start) AS readers",
    );
    lost.finish().failed(&["terminating connection"]);
    let running = import("out");
    database.await_arrival();
    database.rows("UPDATE t SET n = -n");
    database.open_gate();
    running.finish().succeeded();
    assert_each_id_once(&scratch.text("out"), 40_000);
    assert_eq!(scratch.names(""), ["out"]);
}

#[test]
fn schemas_catalogues_and_logins_work_as_in_sqoop() {
    let tables = r#"CREATE SCHEMA "Sales"; CREATE TABLE "Sales"."Or'ders" AS SELECT 1 AS a; CREATE TABLE "Sales".b AS SELECT 2 AS a; CREATE TABLE other ()"#;
    let (database, scratch) = (Postgres::new(tables), Scratch::new());
    let run = |tool: &str, rest: &str| scratch.ladle(&format!("{tool} {} {rest}", database.flags()));
    assert_eq!(run("list-tables", "-- --schema Sales").succeeds().stdout, "Or'ders\nb\n");
    assert!(run("list-databases", "").succeeds().stdout.contains(&database.name));
    assert!(run("eval", "-e 'SELECT 6 * 7 AS answer'").succeeds().stdout.contains("42"));
    assert_eq!(imported(&scratch, &database, "--table Sales.b"), "2\n");
    run("import-all-tables", "--warehouse-dir all -- --schema Sales").succeeds();
    assert_eq!([scratch.text("all/Or'ders"), scratch.text("all/b")], ["1\n", "2\n"]);
    run("import", "--table b").fails(&["no table b", "--schema"]);

    let user = &database.name;
    database.rows(&format!("CREATE USER {user} PASSWORD 'hunter2'"));
    let ask = |url: &str| {
        scratch.ladle(&format!(
            "eval -e 'SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()' --verbose --connect '{url}'"
        ))
    };
    let verified = format!("sslmode=verify-full&sslrootcert={}", server_path("tls/ca.pem"));
    assert!(
        ask(&format!("postgres://{user}:hunter2@localhost:25432/{user}?{verified}")).succeeds().stdout.contains("| t")
    );
    ask(&format!("postgres://{user}:hunter2@127.0.0.1:25432/{user}?{verified}")).fails(&["mismatch"]);
    ask(&format!("{}?user=root&ssl=true", database.url())).fails(&["certificate"]);
    assert!(
        !ask(&format!("{}?user={user}&password=hunter3", database.url()))
            .fails(&["password authentication failed"])
            .log
            .contains("hunter")
    );
    database.rows(&format!("DROP USER {user}"));
    scratch.ladle("list-tables --connect jdbc:oracle:thin:scott/tiger@db").fails(&["is for oracle"]);
}

#[test]
fn increments_catch_late_rows_and_merge_changed_ones() {
    let table = r#"CREATE TABLE t ("Id" int PRIMARY KEY, v text, at timestamptz DEFAULT now()); INSERT INTO t VALUES (1, 'a'), (3, 'c')"#;
    let (database, scratch) = (Postgres::new(table), Scratch::new());
    let import = |flags: &str| {
        scratch.ladle(&format!("import {} --table t --columns Id,v -m 1 {flags}", database.flags())).succeeds()
    };
    let both = || {
        import("--incremental append --check-column id --target-dir added");
        import("--incremental lastmodified --check-column at --merge-key id --target-dir merged");
    };
    both();
    database.rows(r#"INSERT INTO t VALUES (2, 'b', now() - interval '1 minute'); UPDATE t SET v = 'C', at = now() WHERE "Id" = 3"#);
    both();
    both();
    assert_eq!(scratch.parts("added"), ["1,a\n3,c\n", "2,b\n"]);
    scratch.ladle(&format!("verify {} --table t --columns Id,v --target-dir merged", database.flags())).succeeds();
}

#[test]
fn sql_gives_the_servers_own_answers() {
    let tables = "CREATE TABLE o (id int PRIMARY KEY, c int, price numeric, mode char(6), at timestamptz); CREATE TABLE c (id int PRIMARY KEY, name text);
        INSERT INTO c VALUES (1, 'x'), (2, 'y'); INSERT INTO o SELECT n, n % 2 + 1, n * 1.25, CASE WHEN n % 3 = 0 THEN 'MAIL' END,
        '2024-01-01 00:00+00'::timestamptz + n * interval '1 hour' FROM generate_series(1, 20000) AS n; ANALYZE";
    let (database, scratch) = (Postgres::new(tables), Scratch::new());
    let queries = [
        "SELECT name, sum(price), count(mode) FROM o JOIN c ON c.id = o.c WHERE mode = 'MAIL' OR o.id < 9.5 GROUP BY name ORDER BY name",
        "SELECT id FROM o WHERE price > 9 AND at < '2024-01-02 03:00:00' AND mode IS NULL ORDER BY price DESC",
    ];
    for (sql, pushdown) in queries.iter().flat_map(|sql| [(sql, ""), (sql, "--no-pushdown")]) {
        let _ = std::fs::remove_dir_all(scratch.path("out"));
        scratch
            .ladle(&format!(
                "sql {} -e \"{sql}\" --target-dir out --fields-terminated-by '|' {pushdown}",
                database.flags()
            ))
            .succeeds();
        assert_eq!(scratch.text("out").lines().collect::<Vec<_>>(), database.rows(sql));
    }
}

#[test]
fn a_table_that_is_emptied_under_the_snapshot_is_an_error() {
    let changes = [
        "TRUNCATE t",
        "ALTER TABLE t ALTER pad TYPE varchar(200) USING pad || ''",
        "DROP TABLE t CASCADE; CREATE TABLE t AS SELECT 1 AS n; CREATE VIEW v AS TABLE t",
    ];
    for change in changes {
        let (database, scratch) =
            (Postgres::new(&format!("{LARGE}; CREATE VIEW v AS SELECT n FROM t")), Scratch::new());
        // The change holds its lock until the import has its snapshot, and is waiting.
        let waits = "SELECT FROM pg_locks WHERE NOT granted AND database = (SELECT oid FROM pg_database WHERE datname = current_database())";
        std::thread::scope(|scope| {
            scope.spawn(|| {
                database.rows(&format!(
                    "{change}; DO $$ BEGIN WHILE NOT EXISTS ({waits}) LOOP PERFORM pg_sleep(0.02); END LOOP; END $$"
                ))
            });
            database.await_arrival();
            scratch.ladle(&format!("import {} --table v", database.flags())).fails(&["t was truncated or rewritten"]);
        });
    }
}

#[test]
fn volatile_sql_runs_once_also_behind_a_view_and_granted_columns_are_enough() {
    let views = "CREATE VIEW drawn AS SELECT n, gen_random_uuid() AS k FROM t; CREATE VIEW timed AS SELECT n, now() AS k FROM t";
    let (database, scratch) = (Postgres::new(&format!("{LARGE}; {views}")), Scratch::new());
    for view in ["drawn", "timed"] {
        scratch
            .ladle(&format!("import {} --table {view} --split-by k", database.flags()))
            .succeeds()
            .logs(&["must run once"]);
        assert_each_id_once(&scratch.text(view), 40_000);
    }
    assert_eq!(
        imported(&scratch, &database, "--query \"SELECT '--', '1.2.3.4'::inet WHERE \\$CONDITIONS; -- done\""),
        "--,1.2.3.4\n"
    );
    let user = &database.name;
    database.rows(&format!("CREATE USER {user} PASSWORD 'x'; GRANT SELECT (n) ON t TO {user}"));
    scratch
        .ladle(&format!(
            "import --connect {} --username {user} --password x --table t --columns n --split-by n",
            database.url()
        ))
        .succeeds()
        .logs(&["sampled ranges"]);
    assert_each_id_once(&scratch.text("t"), 40_000);
    database.rows(&format!("DROP OWNED BY {user}; DROP USER {user}"));
}
