//! Import, then export, gives the table back.

use crate::import_types::{LIMITS, limits_table};
use crate::support::*;

const FORMATS: [&str; 4] = ["--as-textfile", "--as-parquetfile", "--as-avrodatafile", "--as-sequencefile"];
const STRINGS: [&str; 14] = [
    "",
    "null",
    "NULL",
    "\\N",
    "\"",
    "\"a\" 'b'",
    "\\",
    "a\\nb",
    "\0",
    "a\nb\r\n",
    "\r",
    "a,b\t\u{1}|",
    " é🥄 ",
    "\u{feff}x",
];

fn literal(text: &str) -> String {
    format!("_utf8mb4 X'{}'", text.bytes().map(|byte| format!("{byte:02x}")).collect::<String>())
}

/// Whether the export of `out` into a twin of the table has the table's checksum.
#[track_caller]
fn assert_restored(database: &Database, scratch: &Scratch, table: &str, flags: &str, context: &str) {
    database.run(&format!("DROP TABLE IF EXISTS twin; CREATE TABLE twin LIKE {table}"));
    scratch.ladle(&format!("export --table twin --export-dir out {flags}")).on(database).succeeds();
    let rows = |table| database.rows(&format!("SELECT * FROM {table} ORDER BY 1"));
    assert_eq!(rows("twin"), rows(table), "{context} on {}", database.server.name);
    assert_eq!(database.checksum("twin"), database.checksum(table), "{context} on {}", database.server.name);
}

#[test]
fn every_type_and_every_awkward_string_in_every_format_and_zone() {
    let strings = STRINGS.iter().enumerate().map(|(index, text)| format!("({}, {})", index + 10, literal(text)));
    let statements = format!(
        "{}; ALTER TABLE limits ADD word TEXT, ADD f FLOAT, ADD `käse 1` ENUM('2', '1'), ADD made INT AS (id + 1) STORED;
         INSERT INTO limits (id, word) VALUES {};
         INSERT INTO limits (id, c22, c24, c25, f, `käse 1`) VALUES
           (4, '1582-10-04', '2023-03-26 02:30', '2023-10-29 00:30', 3.4028234e38, '1'), (5, NULL, NULL, '2023-10-29 01:30', -1e-45, '2')",
        limits_table(),
        strings.collect::<Vec<_>>().join(", ")
    );
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::new(server, &statements), Scratch::new());
        // The checksum of JSON in MySQL 5.7 depends on where in memory the value lies.
        database.run(if server.name == "mysql57" { "ALTER TABLE limits DROP c27" } else { "DO 0" });
        let berlin = format!("--connect \"{}?sessionVariables=time_zone='Europe/Berlin'\"", database.url());
        for (format, zone) in FORMATS.into_iter().flat_map(|format| [(format, ""), (format, &berlin)]) {
            scratch.import(&database, &format!("--table limits {format} {zone}")).succeeds();
            assert_restored(&database, &scratch, "limits", zone, &format!("{format} {zone}"));
            assert_restored(
                &database,
                &scratch,
                "limits",
                &format!("{zone} --update-key id --update-mode allowinsert"),
                format,
            );
            if format != FORMATS[0] {
                assert_restored(&database, &scratch, "limits", if zone.is_empty() { &berlin } else { "" }, format);
            }
        }
        database.run("DELETE FROM twin; INSERT INTO twin (id) SELECT id FROM limits");
        scratch.ladle("export --table twin --export-dir out --update-key id").on(&database).succeeds();
        assert_eq!(database.checksum("twin"), database.checksum("limits"), "an update on {}", server.name);
    }
}

#[test]
fn random_schemas_and_dialects() {
    let mut random = fastrand::Rng::with_seed(2027);
    let pick = |random: &mut fastrand::Rng, choices: &[&'static str]| *random.choice(choices).unwrap();
    let mut restored = 0;
    for round in 0..80 {
        let (database, scratch) = (Database::new(ALL_SERVERS[[0, 1, 3][round % 3]], ""), Scratch::new());
        let columns: Vec<Option<usize>> =
            (0..random.usize(1..7)).map(|_| random.bool().then(|| random.usize(..LIMITS.len()))).collect();
        let definitions = columns
            .iter()
            .enumerate()
            .map(|(index, case)| format!("c{index} {}", case.map_or("VARCHAR(99)", |case| LIMITS[case].0)));
        database.run(&format!("CREATE TABLE t (id INT PRIMARY KEY, {})", definitions.collect::<Vec<_>>().join(", ")));
        for id in 0..random.usize(..6) {
            let values = columns.iter().map(|case| match case {
                _ if random.u8(..5) == 0 => "NULL".into(),
                Some(case) => LIMITS[*case].1[random.usize(..2)].into(),
                None => literal(&(0..random.usize(1..3)).map(|_| pick(&mut random, &STRINGS)).collect::<String>()),
            });
            database.run(&format!("INSERT INTO t VALUES ({id}, {})", values.collect::<Vec<_>>().join(", ")));
        }
        let format = if random.bool() { FORMATS[0] } else { pick(&mut random, &FORMATS) };
        let dialect = [
            &["", "--fields-terminated-by '\\001'", "--fields-terminated-by ' '", "--fields-terminated-by '¦'"][..],
            &["", "", "--lines-terminated-by ';'"],
            &["", "--enclosed-by '\"'", "--optionally-enclosed-by \"'\""],
            &["", "--escaped-by '\\'", "--escaped-by '\\'", "--escaped-by '\"'"],
        ]
        .map(|choices| if round % 4 == 0 { "" } else { pick(&mut random, choices) })
        .join(" ");
        let codec = pick(
            &mut random,
            if format == FORMATS[0] || format == FORMATS[3] {
                &["none", "gzip", "deflate", "bzip2", "snappy", "lz4", "zstd"]
            } else {
                &["none", "gzip", "snappy", "zstd"]
            },
        );
        let flags = format!("--table t {format} {dialect} --compression-codec {codec}");
        let import = scratch.import(&database, &flags).start().finish();
        if import.code == Some(0) {
            assert_restored(&database, &scratch, "t", &dialect, &flags);
            restored += 1;
        } else {
            import.failed(&["--allow-ambiguous-text"]);
        }
    }
    assert!(restored > 55, "only {restored} were written");
}

#[test]
fn zero_dates_need_their_column_mapped_to_text_and_the_errors_say_so() {
    let statements = "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL, ts TIMESTAMP(1) NULL);
        INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00'), (2, '2020-01-02', '2020-01-02 03:04:05.6')";
    let mapped = "--map-column-java d=String,ts=String";
    for server in [MYSQL, MARIADB] {
        let (database, scratch) = (Database::new(server, statements), Scratch::new());
        for (format, flags) in [(FORMATS[0], ""), (FORMATS[0], mapped), (FORMATS[1], mapped)] {
            scratch.import(&database, &format!("--table t {format} {flags}")).succeeds();
            scratch
                .ladle("export --table t --export-dir out")
                .on(&database)
                .fails(&["column d", "--map-column-java d=String"]);
            if !flags.is_empty() {
                assert_restored(&database, &scratch, "t", mapped, format);
            }
        }
    }
}

#[test]
fn direct_text_and_a_cell_over_the_packet_size_come_back() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, word LONGTEXT, raw LONGBLOB);
        INSERT INTO t VALUES (1, 'a\\nb\\0\\'', 'x'), (2, 'NULL', NULL), (3, NULL, '')";
    let (database, scratch) = (Database::new(MARIADB, statements), Scratch::new());
    for flags in ["--direct", "--direct --mysql-delimiters"] {
        scratch.import(&database, &format!("--table t {flags}")).succeeds();
        assert_restored(&database, &scratch, "t", flags, flags);
    }
    database.run("INSERT INTO t VALUES (4, REPEAT('é,', 6000000), NULL)");
    scratch.import(&database, "--table t --as-parquetfile").succeeds();
    assert_restored(&database, &scratch, "t", "", "a large cell");
}

#[test]
fn direct_text_keeps_its_instants_and_the_text_of_either_null() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, word TEXT, at TIMESTAMP NULL); CREATE TABLE back LIKE t;
        INSERT INTO t VALUES (1, CONCAT(CHAR(92), 'N'), FROM_UNIXTIME(1704110400))";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    let connect = format!("--connect \"{}?sessionVariables=time_zone='-05:00'\"", database.url());
    let run = |line: &str| scratch.ladle(&format!("{line} {connect}")).on(&database);
    run("import --table t --direct").succeeds();
    run("import --table t --append").fails(&["instants in UTC", "--time-zone UTC"]);
    run("export --table back --export-dir t --direct").succeeds();
    assert_eq!(database.rows("SELECT HEX(word), UNIX_TIMESTAMP(at) FROM back"), ["5C4E|1704110400"]);
}

#[test]
fn an_append_never_changes_how_earlier_quotes_are_read() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, word TEXT);
        INSERT INTO t VALUES (1, 'x,y'), (2, '\"hi\"'), (3, 'a \"b\"')";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    let append = |flags: &str| scratch.ladle(&format!("import --table t --append {flags}")).on(&database);
    append("--target-dir bare --where id=2 --fields-terminated-by ,").succeeds();
    append("--target-dir bare --where id=1").fails(&["starts with a quote"]);
    assert_eq!(scratch.text("bare"), "2,\"hi\"\n");

    append("--target-dir quoted --where id=3 --fields-terminated-by ,").succeeds();
    append("--target-dir quoted --where id=1").succeeds();
    append("--target-dir quoted --where id=2 --fields-terminated-by ,").fails(&["has quoted values"]);
    assert_eq!(scratch.text("quoted"), "3,a \"b\"\n1,\"x,y\"\n");
}
