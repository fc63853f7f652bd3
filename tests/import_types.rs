//! Every column type arrives exactly, through both readers.

use serde_json::json;

use crate::support::*;

/// A column's type, its values in SQL, their text, its Arrow type, and the values as pyarrow gives them.
type Case = (&'static str, [&'static str; 2], [&'static str; 2], &'static str, Option<[&'static str; 2]>);

const WIDEST: [&str; 2] =
    ["99999999999999999999999999999999999.999999999999999999999999999999", "-0.000000000000000000000000000001"];
const POINT: &str = "00 00 00 00 01 01 00 00 00 00 00 00 00 00 00 f0 3f 00 00 00 00 00 00 00 40";

const fn number(sql: &'static str, values: [&'static str; 2], arrow: &'static str) -> Case {
    (sql, values, values, arrow, None)
}

#[rustfmt::skip]
pub const LIMITS: [Case; 31] = [
    number("TINYINT", ["-128", "127"], "int8"),
    number("TINYINT UNSIGNED", ["0", "255"], "int16"),
    number("SMALLINT", ["-32768", "32767"], "int16"),
    number("SMALLINT UNSIGNED", ["0", "65535"], "int32"),
    number("MEDIUMINT", ["-8388608", "8388607"], "int32"),
    number("MEDIUMINT UNSIGNED", ["0", "16777215"], "int32"),
    number("INT", ["-2147483648", "2147483647"], "int32"),
    number("INT UNSIGNED", ["0", "4294967295"], "int64"),
    number("BIGINT", ["-9223372036854775808", "9223372036854775807"], "int64"),
    number("BIGINT UNSIGNED", ["0", "18446744073709551615"], "decimal128(20, 0)"),
    number("BIT(9)", ["1", "511"], "int64"),
    number("BIT(64)", ["0", "18446744073709551615"], "decimal128(20, 0)"),
    number("YEAR", ["0", "2155"], "int16"),
    number("DECIMAL(4,4)", ["-0.9999", "0.0001"], "decimal128(4, 4)"),
    number("DECIMAL(18,2) UNSIGNED", ["0.00", "9999999999999999.99"], "decimal128(18, 2)"),
    number("DECIMAL(38,0)", ["-99999999999999999999999999999999999999", "1"], "decimal128(38, 0)"),
    number("DECIMAL(65,30)", WIDEST, "string"),
    ("DECIMAL(6,2) ZEROFILL", ["1.5", "0"], ["1.50", "0.00"], "decimal128(6, 2)", None),
    ("TINYINT(1)", ["0", "1"], ["false", "true"], "int8", Some(["0", "1"])),
    ("BIT(1)", ["0", "1"], ["false", "true"], "bool", Some(["False", "True"])),
    ("FLOAT", ["16777215", "1.00000012"], ["1.6777215E7", "1.0000001"], "float", Some(["16777215.0", "1.0000001192092896"])),
    ("DOUBLE", ["-1.7976931348623157e308", "2.2250738585072014e-308"], ["-1.7976931348623157E308", "2.2250738585072014E-308"],
        "double", Some(["-1.7976931348623157e+308", "2.2250738585072014e-308"])),
    ("DATE", ["'0001-01-01'", "'9999-12-31'"], ["0001-01-01", "9999-12-31"], "date32[day]", None),
    ("TIME(6)", ["'-838:59:59'", "'-00:00:00.00005'"], ["-838:59:59", "-00:00:00.00005"],
        "string", Some(["-838:59:59.000000", "-00:00:00.000050"])),
    ("DATETIME(6)", ["'1000-01-01 00:00:00.000001'", "'9999-12-31 23:59:59.999999'"],
        ["1000-01-01 00:00:00.000001", "9999-12-31 23:59:59.999999"], "timestamp[us]", None),
    ("TIMESTAMP(6) NULL", ["'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999999'"], ["1970-01-01 00:00:01.0", "2038-01-19 03:14:07.999999"],
        "timestamp[us, tz=UTC]", Some(["1970-01-01 00:00:01+00:00", "2038-01-19 03:14:07.999999+00:00"])),
    ("SET('a','b')", ["''", "'a,b'"], ["", "a,b"], "string", None),
    ("JSON", [r#"'{"é": [1, null]}'"#, "'[]'"], [r#"{"é": [1, null]}"#, "[]"], "string", None),
    ("VARBINARY(4)", ["''", "X'00ff0a2c'"], ["", "00 ff 0a 2c"], "binary", Some(["", "00ff0a2c"])),
    ("LONGBLOB", ["X'80'", "'a'"], ["80", "61"], "binary", None),
    ("GEOMETRY", ["POINT(1, 2)", "POINT(1, 2)"], [POINT, POINT],
        "binary", Some(["000000000101000000000000000000f03f0000000000000040"; 2])),
];

/// A table `limits` with a column of each type: two rows at their limits, and one of NULLs.
pub fn limits_table() -> String {
    let columns: Vec<String> = LIMITS.iter().enumerate().map(|(index, case)| format!("c{index} {}", case.0)).collect();
    let row = |row: usize| LIMITS.map(|case| case.1[row]).join(", ");
    format!(
        "CREATE TABLE limits (id INT PRIMARY KEY, {}); INSERT INTO limits VALUES (1, {}), (2, {}); INSERT INTO limits (id) VALUES (3)",
        columns.join(", "),
        row(0),
        row(1)
    )
}

#[test]
fn every_type_at_its_limits_arrives_in_text_and_in_parquet() {
    let line = |row: usize| format!("{}|{}\n", row + 1, LIMITS.map(|case| case.2[row]).join("|"));
    let text = format!("{}{}3{}\n", line(0), line(1), "|null".repeat(LIMITS.len()));
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::new(server, &limits_table()), Scratch::new());
        for (reader, source) in READERS
            .into_iter()
            .flat_map(|reader| [(reader, "--table limits"), (reader, "-e 'select * from limits order by id'")])
        {
            let context = format!("{source} on {} by {reader}", server.name);
            assert_eq!(
                scratch.imported(&database, &format!("{source} --reader {reader} --fields-terminated-by '|'")),
                text,
                "{context}"
            );
            scratch.import(&database, &format!("{source} --reader {reader} --as-parquetfile")).succeeds();
            let read = read_typed(&scratch.path("out"));
            for (index, (sql, _, text, arrow, typed)) in LIMITS.into_iter().enumerate() {
                let [first, second] = typed.unwrap_or(text);
                assert_eq!(read["types"][format!("c{index}")], arrow, "{sql}, {context}");
                assert_eq!(
                    json!([0, 1, 2].map(|row| &read["rows"][row][index + 1])),
                    json!([first, second, null]),
                    "{sql}, {context}"
                );
            }
        }
    }
}

#[test]
fn every_character_set_arrives_as_utf8() {
    let texts = [
        ("latin1", "façade €"),
        ("cp1251", "ковш"),
        ("sjis", "お玉"),
        ("gbk", "勺子"),
        ("ucs2", "κουτάλα"),
        ("utf16", "🥄"),
        ("utf32", "🍲"),
    ];
    for server in ALL_SERVERS {
        let columns = texts.map(|(set, _)| format!("c_{set} VARCHAR(9) CHARACTER SET {set}")).join(", ");
        let values = texts.map(|(_, text)| text);
        let database = Database::new(
            server,
            &format!("CREATE TABLE t ({columns}); INSERT INTO t VALUES ('{}')", values.join("', '")),
        );
        for reader in READERS {
            assert_eq!(
                Scratch::new().imported(&database, &format!("--table t --reader {reader}")),
                values.join(",") + "\n"
            );
        }
    }
}

#[test]
fn invisible_columns_and_awkward_names_are_read() {
    for server in [MYSQL, MARIADB] {
        let statements = "CREATE TABLE `a/b ``c'; --` (`select` INT PRIMARY KEY, `x``y.z` INT, `名 前` INT INVISIBLE);
            INSERT INTO `a/b ``c'; --` (`select`, `x``y.z`, `名 前`) VALUES (1, 2, 3)";
        let (database, scratch) = (Database::new(server, statements), Scratch::new());
        scratch.ladle(r#"import --table "a/b \`c'; --" --as-parquetfile"#).on(&database).succeeds();
        let expected =
            json!({"types": {"select": "int32", "x`y.z": "int32", "名 前": "int32"}, "rows": [["1", "2", "3"]]});
        assert_eq!(read_typed(&scratch.path("a%2Fb `c'; --")), expected);
    }
}

#[test]
fn cells_around_and_over_the_packet_size_arrive_whole() {
    // With its row's other bytes, one of these fills a 16 MB packet exactly.
    let lengths = [16_777_204, 16_777_205, 16_777_206, 35_000_000, 3];
    let rows = lengths
        .iter()
        .enumerate()
        .map(|(id, length)| format!("INSERT INTO t VALUES ({id}, CONCAT('<', REPEAT('x', {length} - 2), '>'))"));
    let statements =
        format!("CREATE TABLE t (id INT PRIMARY KEY, body LONGTEXT); {}", rows.collect::<Vec<_>>().join("; "));
    let (database, scratch) = (Database::new(MARIADB, &statements), Scratch::new());
    let expected: String =
        lengths.iter().enumerate().map(|(id, length)| format!("{id},<{}>\n", "x".repeat(length - 2))).collect();
    for reader in READERS {
        assert!(scratch.imported(&database, &format!("--table t -m 1 --reader {reader}")) == expected);
    }
}

#[test]
fn zero_dates_are_null_unless_asked_otherwise_and_partly_zero_ones_stop_the_job() {
    let statements = "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, d DATE, dt DATETIME, ts TIMESTAMP NULL);
        INSERT INTO t VALUES (1, '0000-00-00', '0000-00-00', '0000-00-00'), (2, '2020-00-15', NULL, NULL)";
    for (server, reader) in [MYSQL, MARIADB].into_iter().flat_map(|server| READERS.map(|reader| (server, reader))) {
        let (database, scratch) = (Database::new(server, statements), Scratch::new());
        let with = |parameters: &str, flags: &str| {
            format!("--table t --reader {reader} --connect \"{}?{parameters}\" {flags}", database.url())
        };
        for zone in ["", "sessionVariables=time_zone='Asia/Tokyo'"] {
            scratch
                .import(&database, &with(zone, "--where id=1"))
                .succeeds()
                .logs(&["Column d: 1 value(s) all-zero", "Column ts: 1 value(s)"]);
            assert_eq!(scratch.text("out"), "1,null,null,null\n");
        }
        assert!(
            scratch
                .imported(&database, &with("zeroDateTimeBehavior=round", "--where id=1"))
                .starts_with("1,0001-01-01,0001-01-01 00:00:00.0,")
        );
        scratch.import(&database, &with("zeroDateTimeBehavior=EXCEPTION", "")).fails(&["id = 1", "0000-00-00"]);
        scratch.import(&database, &with("", "")).fails(&[
            "id = 2",
            "column d",
            "2020-00-15",
            "--map-column-java d=String",
        ]);
        let kept = "1,0000-00-00,0000-00-00 00:00:00,0000-00-00 00:00:00\n2,2020-00-15,null,null\n";
        assert_eq!(scratch.imported(&database, &with("", "--map-column-java d=String,dt=String,ts=String")), kept);
        assert_eq!(scratch.imported(&database, &with("", "--direct")), kept.replace("null", "NULL"));
    }
}

#[test]
fn timestamps_are_instants_and_datetimes_are_wall_times() {
    // In Berlin, the first two are both 02:30.
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, ts TIMESTAMP NULL, dt DATETIME);
        INSERT INTO t VALUES (1, '2023-10-29 00:30', '2023-03-26 02:30'), (2, '2023-10-29 01:30', NULL), (3, '2023-03-26 01:00', NULL)";
    let in_berlin = "1,2023-10-29 02:30:00.0,2023-03-26 02:30:00.0\n2,2023-10-29 02:30:00.0+01:00,null\n3,2023-03-26 03:00:00.0,null\n";
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::new(server, statements), Scratch::new());
        let berlin = format!("--connect \"{}?sessionVariables=time_zone='Europe/Berlin'\"", database.url());
        for flags in [
            format!("--table t {berlin}"),
            format!("--table t {berlin} --reader connectorx"),
            format!("--table t --connect {}?serverTimezone=Europe/Berlin", database.url()),
            "--table t --time-zone Europe/Berlin".into(),
        ] {
            assert_eq!(scratch.imported(&database, &flags), in_berlin, "{flags} on {}", server.name);
        }
        let query = scratch
            .import(&database, &format!("-e 'select * from t order by id' {berlin} --time-zone UTC"))
            .start()
            .finish();
        if server == MARIADB {
            query.succeeded();
            assert!(scratch.text("out").contains("2,2023-10-29 01:30:00.0,"));
        } else {
            query.failed(&["id = 1", "showed twice", "time_zone='+00:00'"]);
        }
        let by_query =
            scratch.imported(&database, &format!("-e 'select * from t where id <> 2 order by id desc' {berlin}"));
        assert_eq!(by_query, "3,2023-03-26 03:00:00.0,null\n1,2023-10-29 02:30:00.0,2023-03-26 02:30:00.0\n");
        let filtered = format!("--table t --columns ts {berlin} --time-zone UTC --where \"ts = '2023-03-26 03:00'\"");
        assert_eq!(scratch.imported(&database, &filtered), "2023-03-26 01:00:00.0\n");
        scratch
            .import(&database, &format!("--table t {berlin} --fields-terminated-by ,"))
            .fails(&["id = 2", "--time-zone UTC"]);
        scratch.import(&database, &format!("--table t {berlin} --as-parquetfile")).succeeds();
        let rows = &read_typed(&scratch.path("out"))["rows"];
        assert_eq!(
            json!([rows[0], rows[1][1]]),
            json!([["1", "2023-10-29 00:30:00+00:00", "2023-03-26 02:30:00"], "2023-10-29 01:30:00+00:00"])
        );
    }
}

#[test]
fn a_mapping_that_would_change_a_value_stops_the_job() {
    let statements = "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(19,2)); INSERT INTO t VALUES (1, 5), (2, 12345678901234567.89)";
    let (database, scratch) = (Database::new(MYSQL, statements), Scratch::new());
    for java_type in ["Double", "Long", "Boolean"] {
        scratch
            .import(&database, &format!("--table t --where id=2 --map-column-java price={java_type}"))
            .fails(&["id = 2", "12345678901234567.89"]);
    }
    assert_eq!(scratch.imported(&database, "--table t --where id=1 --map-column-java PRICE=Integer"), "1,5\n");
    scratch.import(&database, "--table t --map-column-java cost=String").fails(&["no column \"cost\"", "id, price"]);
}

#[test]
fn pyarrow_reads_parquet_in_every_codec() {
    let statements = "CREATE TABLE t (PRIMARY KEY (n)) SELECT n, NULLIF(n % 7, 0) AS few, IF(n % 9, MD5(n), NULL) AS many FROM numbers";
    let (database, scratch) = (Database::with_numbers(MYSQL, 50_000, statements), Scratch::new());
    let cell = |cell: &str| (cell != "NULL").then(|| cell.to_owned());
    let expected = json!(
        database
            .rows("SELECT * FROM t ORDER BY n")
            .iter()
            .map(|row| row.split('|').map(cell).collect())
            .collect::<Vec<Vec<_>>>()
    );
    for codec in ["none", "snappy", "gzip", "lz4", "zstd"] {
        scratch.import(&database, &format!("--table t -m 1 --as-parquetfile --compression-codec {codec}")).succeeds();
        assert!(read_typed(&scratch.path("out"))["rows"] == expected, "{codec}");
    }
    scratch.import(&database, "--table t --as-parquetfile --where false").succeeds();
    assert_eq!(read_typed(&scratch.path("out"))["types"]["many"], "string");
}
