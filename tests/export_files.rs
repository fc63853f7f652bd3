//! Files that others wrote, export correctly or not at all.

use std::process::Command;

use crate::hdfs::User;
use crate::sqoop_cases::TABLES;
use crate::support::*;

#[test]
fn directories_that_sqoop_wrote_export_as_they_are() {
    let (database, scratch) = (Database::new(MYSQL, TABLES), Scratch::new());
    let cases: Vec<serde_json::Value> = serde_json::from_str(include_str!("sqoop/cases.json")).unwrap();
    scratch.write("text/part-m-00000", cases[0]["output"].as_str().unwrap());
    let recorded = cases.iter().filter_map(|case| {
        Some((project_path("tests/sqoop").join(case["files"].as_str()?), case["command"].as_str()?))
    });
    for (directory, command) in recorded.chain([(scratch.path("text"), "samples")]) {
        let table = if command.contains("samples") { "samples" } else { "parcels" };
        database.run(&format!("DROP TABLE IF EXISTS twin; CREATE TABLE twin LIKE {table}"));
        scratch.ladle(&format!("export --table twin --export-dir {}", directory.display())).on(&database).succeeds();
        assert_eq!(database.rows("SELECT * FROM twin"), database.rows(&format!("SELECT * FROM {table}")), "{command}");
    }
}

#[test]
fn with_sqoops_types_avro_and_sequence_files_are_sqoops() {
    let (database, scratch) = (Database::new(MYSQL, TABLES), Scratch::new());
    let recorded = |name: &str| project_path("tests/sqoop/files").join(name);
    for (name, flags) in [
        ("avro", "--table samples"),
        ("avro-snappy", "--table parcels --compression-codec snappy"),
        ("avro-decimal", "--table parcels -Dsqoop.avro.logical_types.decimal.enable=true -z"),
    ] {
        scratch.import(&database, &format!("{flags} --as-avrodatafile --types sqoop")).succeeds();
        assert_eq!(read_typed(&scratch.path("out")), read_typed(&recorded(name)), "{name}");
    }
    scratch.import(&database, "--table samples --as-sequencefile --types sqoop -m 1").succeeds();
    // They differ in the header's random marker.
    let without_marker = |directory: std::path::PathBuf| {
        let bytes = std::fs::read(directory.join("part-m-00000")).unwrap();
        [&bytes[..52], &bytes[68..]].concat()
    };
    assert_eq!(without_marker(scratch.path("out")), without_marker(recorded("sequence")));
}

#[test]
fn sqoop_exports_our_sequence_files_and_fastavro_reads_our_avro() {
    let statements =
        "CREATE TABLE t (PRIMARY KEY (a)) SELECT n AS a, REPEAT(n, 30) AS b, CAST(n / 8 AS DECIMAL(9,3)) AS c,
        TIMESTAMP '2020-01-01 00:00:00.000001' + INTERVAL n HOUR AS d FROM numbers";
    let (database, scratch) = (Database::with_numbers(MYSQL, 9000, statements), Scratch::new());
    for (codec, half) in [("none", 0), ("deflate", 1)] {
        let flags = format!(
            "import --table t -m 1 --as-sequencefile --class-name Row --append --compression-codec {codec} --where 'a % 2 = {half}'"
        );
        scratch.ladle(&flags).on(&database).succeeds();
    }
    database.run("CREATE TABLE twin LIKE t");
    let mut sqoop = Command::new(project_path("tests/servers.sh"));
    sqoop.args([
        "sqoop",
        "export",
        "--connect",
        &database.url(),
        "--username",
        "root",
        "--table",
        "twin",
        "--class-name",
        "Row",
        "--export-dir",
        "t",
    ]);
    succeed(sqoop.current_dir(scratch.path("")).env("TZ", "UTC").env_remove("HADOOP_CONF_DIR"));
    assert_eq!(database.checksum("twin"), database.checksum("t"));

    for codec in ["none", "deflate", "bzip2"] {
        scratch
            .import(&database, &format!("--table t --where a=4 --as-avrodatafile --compression-codec {codec}"))
            .succeeds();
        assert_eq!(
            read_typed(&scratch.path("out"))["rows"],
            serde_json::json!([["4", "4".repeat(30), "0.500", "2020-01-01 04:00:00.000001"]])
        );
    }
}

#[test]
fn sparks_parquet_and_orc_export_with_their_partition_column() {
    let table = "CREATE TABLE t (region VARCHAR(9), id BIGINT PRIMARY KEY, price DECIMAL(6,3), wide DECIMAL(29,9), day DATE, moment DATETIME(6),
        word TEXT, raw VARBINARY(2), ok BOOL)";
    let (database, scratch) = (Database::new(MYSQL, table), Scratch::new());
    for name in ["parquet", "parquet-legacy", "orc", "parquet/region=*"] {
        database.run("DELETE FROM t");
        scratch
            .ladle(&format!("export --table t --export-dir {}", project_path("tests/spark/files").join(name).display()))
            .on(&database)
            .succeeds();
        let expected = [
            "x/y=z|1|12.500|-12345678901234567890.123456789|1000-01-01|9999-12-31 23:59:59.999999|a,\"b\"|00FF|1",
            "NULL|2|NULL|NULL|2024-02-29|1960-06-30 01:02:03.000004|NULL|NULL|NULL",
        ];
        assert_eq!(
            database.rows("SELECT region, id, price, wide, day, moment, word, HEX(raw), ok FROM t"),
            expected,
            "{name}"
        );
    }
}

#[test]
fn pyarrows_and_fastavros_files_export_by_name_and_damaged_ones_do_not() {
    let table = "CREATE TABLE t (id INT PRIMARY KEY, word TEXT, price DECIMAL(5,2), day DATE, moment DATETIME(6), clock TIME(1))";
    let (database, scratch) = (Database::new(MARIADB, table), Scratch::new());
    let script = project_path("tests/writers/arrow_files.py");
    succeed(Command::new(project_path("tests/servers.sh")).arg("python").arg(script).current_dir(scratch.path("")));
    let export = |name: &str| scratch.ladle(&format!("export --table t --export-dir {name}")).on(&database);
    for name in ["plain.parquet", "int96", "rows.orc", "rows.avro"] {
        export(name).succeeds();
        assert_eq!(
            database.rows("SELECT * FROM t"),
            ["1|é|12.50|2024-02-29|1999-06-30 01:02:03.000004|01:02:03.5", "2|NULL|NULL|NULL|NULL|NULL"],
            "{name}"
        );
        database.run("DELETE FROM t");
        let bytes = std::fs::read(scratch.path(name)).unwrap();
        scratch.write(name, &bytes[..bytes.len() - 20]);
        export(name).fails(&[name, "cannot be read"]);
    }
    export("fine.parquet").fails(&["fine.parquet, row 1", "column moment"]);
    export("fine96.parquet").fails(&["row 1", "column moment", "finer"]);
    database.run("ALTER TABLE t ADD extra INT");
    export("fine.parquet").fails(&["no column extra", "--columns"]);
}

#[test]
fn a_file_that_is_cut_short_is_refused_in_every_format_and_codec() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 3000, "CREATE TABLE twin LIKE numbers"), Scratch::new());
    let codecs =
        ["gzip", "deflate", "bzip2", "snappy", "lz4", "zstd"].map(|codec| format!("--compression-codec {codec}"));
    for flags in codecs.iter().map(String::as_str).chain([
        "--as-sequencefile",
        "--as-sequencefile -z",
        "--as-avrodatafile",
        "--as-parquetfile",
    ]) {
        scratch.import(&database, &format!("--table numbers -m 1 {flags}")).succeeds();
        let name = format!("out/{}", scratch.names("out")[1]);
        let bytes = std::fs::read(scratch.path(&name)).unwrap();
        for kept in [bytes.len() / 2, bytes.len() - 1] {
            scratch.write(&name, &bytes[..kept]);
            scratch.ladle("export --table twin --export-dir out").on(&database).fails(&[&name, "cannot be read"]);
        }
    }
}

#[test]
fn a_csv_as_people_save_it_gives_the_clean_rows_or_names_the_cause() {
    let (database, scratch) =
        (Database::new(MYSQL, "CREATE TABLE t (id INT PRIMARY KEY, name TEXT, day DATE)"), Scratch::new());
    let clean = "name,ID,day\n\"Ø, \"\"x\"\"\",1,2024-03-05\nb,2,\n";
    let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let export = |bytes: &[u8], flags: &str| {
        database.run("DELETE FROM t");
        scratch.write("rows.csv", bytes);
        scratch.ladle(&format!("export --table t --export-dir rows.csv {flags}")).on(&database)
    };
    let same = [
        clean.to_owned(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        format!("\n,,\n{clean}\n,,\n"),
        clean.trim_end().replace("2024-03-05", "2024/3/5 00:00"),
    ];
    for bytes in same.iter().map(String::as_bytes).chain([&utf16[..]]) {
        export(bytes, "--header").succeeds();
        assert_eq!(
            database.rows("SELECT * FROM t"),
            ["1|Ø, \"x\"|2024-03-05", "2|b|NULL"],
            "{}",
            String::from_utf8_lossy(bytes)
        );
    }
    export(clean.as_bytes(), "").fails(&["line 1", "--header"]);
    export(format!("Quarterly report\n{clean}").as_bytes(), "--header").fails(&["line 1", "Quarterly report", "title"]);
    export(b"name;id;day\nb;2;\n", "--header").fails(&["--input-fields-terminated-by ';'"]);
    export(clean.replace("2024-03-05", "05/03/2024").as_bytes(), "--header").fails(&[
        "line 2",
        "column day",
        "05/03/2024",
        "yyyy-mm-dd",
    ]);
    export(b"name,id,day\nM\xfcller,1,\n", "--header").fails(&["line 2", "column name", "UTF-8"]);
    export(b"1\x01a\x01\\N\n", "").fails(&["line 1", "1 field(s) where 3", r"--input-fields-terminated-by '\001'"]);
    export(b"1,a,\\N\n", "").fails(&[r"--input-null-non-string '\\N'"]);
    export(format!("1,a,\n2,\"open{}", "x\n".repeat(600_000)).as_bytes(), "--max-record-size 1").fails(&[
        "line 2",
        "longer than 1 MB",
        "quote",
    ]);
}

#[test]
fn hives_text_exports_from_hdfs() {
    let table = "CREATE TABLE t (id INT PRIMARY KEY, day DATE, title TEXT, year INT)";
    let (database, scratch, user) = (Database::new(MYSQL, table), Scratch::new(), User::new("hdfs"));
    scratch.write("t/year=2024/day=2024-01-02/000000_0", "1\u{1}a,b\n2\u{1}\\N\n");
    scratch.write("t/year=2024/day=__HIVE_DEFAULT_PARTITION__/000000_0", "3\u{1}c\n");
    scratch.write("t/.hive-staging/junk", "junk");
    user.shell("-mkdir ~");
    user.shell("-chmod 777 ~");
    user.shell(&format!("-put {} ~/t", scratch.path("t").display()));
    let line = r"export --table t -m 1 --driver com.mysql.jdbc.Driver --export-dir t --input-fields-terminated-by '\0001' --input-null-string '\\N'";
    user.runs(scratch.ladle(line).on(&database))
        .succeeds()
        .logs(&["Beginning export of t", "mapreduce.ExportJobBase: Exported 3 records."]);
    assert_eq!(database.rows("SELECT * FROM t"), ["1|2024-01-02|a,b|2024", "2|2024-01-02|NULL|2024", "3|NULL|c|2024"]);

    user.runs(scratch.ladle("import --table t --target-dir typed --as-parquetfile").on(&database)).succeeds();
    database.run("CREATE TABLE twin LIKE t");
    user.runs(scratch.ladle("export --table twin --export-dir 'ty{p,x}ed/part-*'").on(&database)).succeeds();
    assert_eq!(database.checksum("twin"), database.checksum("t"));
}
