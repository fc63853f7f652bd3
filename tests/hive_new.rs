//! Hive tables that ladle creates, read back by Hive's own SerDes.

use serde_json::json;

use crate::support::*;

pub const MOVIES: &str = r"CREATE TABLE movies (id INT PRIMARY KEY, title VARCHAR(40) COMMENT 'As released') COMMENT 'Films';
    INSERT INTO movies VALUES (1, 'a,b'), (2, 'c\nd\re'), (3, CONCAT('f', CHAR(1), 'g')), (4, 'h\\'), (5, '\\N'),
        (6, 'null'), (7, NULL), (8, ''), (9, '\\n中')";
const FORMATS: [&str; 4] = ["textfile", "parquetfile", "avrodatafile", "orcfile"];

/// A command that is given the database and Hive's settings. `~` stands for the Hive database.
pub fn run(scratch: &Scratch, database: &Database, hive: &Hive, line: &str) -> Ladle {
    hive.serves(scratch.ladle(&line.replace('~', &hive.name)).on(database))
}

#[test]
fn every_title_comes_back_from_each_format_and_metastore() {
    let (database, scratch) = (Database::new(MYSQL, MOVIES), Scratch::new());
    let query = "SELECT id, HEX(title) FROM movies ORDER BY id";
    for hive in METASTORES.map(Hive::at) {
        for format in FORMATS {
            let line = format!("import --table movies -m 1 --hive-import --hive-table ~.{format} --as-{format}");
            run(&scratch, &database, &hive, &line).succeeds().logs(&["Hive import complete."]);
            let table = hive.describe(format);
            assert_eq!(table["columns"], json!(["id int", "title string As released"]));
            let stated =
                ["comment", "numRows", "numFiles", "ladle.unfilled"].map(|key| table["parameters"][key].clone());
            assert_eq!(json!(stated), json!(["Films", "9", "1", null]), "{table}");
        }
        let all = FORMATS.map(|format| format!("SELECT id, HEX(title) FROM {format}")).join(" UNION ALL ");
        assert_eq!(hive.sql(&all), [(); 4].map(|()| database.rows(query)).concat());
    }
}

#[test]
fn an_export_of_the_tables_directory_needs_only_the_delimiter() {
    let (database, scratch, hive) = (Database::new(MYSQL, MOVIES), Scratch::new(), Hive::new());
    database.run("CREATE TABLE copy LIKE movies");
    run(
        &scratch,
        &database,
        &hive,
        "import --driver com.mysql.jdbc.Driver --table movies -m 1 --hive-import --hive-database ~",
    )
    .succeeds();
    let location = hive.describe("movies")["location"].as_str().unwrap().to_owned();
    run(
        &scratch,
        &database,
        &hive,
        &format!(r"export --table copy --export-dir {location} --input-fields-terminated-by '\0001'"),
    )
    .succeeds();
    assert_eq!(database.checksum("copy"), database.checksum("movies"));
    run(&scratch, &database, &hive, &format!("import --table movies --append --target-dir {location}"))
        .fails(&["holds a Hive table"]);
}

#[test]
fn real_types_reach_hive_and_come_back_exactly() {
    let database = Database::new(
        MYSQL,
        "SET time_zone = '+00:00'; CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1), small TINYINT UNSIGNED, big BIGINT UNSIGNED,
            f FLOAT, d DOUBLE, price DECIMAL(9,2), wide DECIMAL(38,10), day DATE, wall DATETIME(3), at TIMESTAMP(3) NULL,
            span TIME, bit BIT(1), bytes VARBINARY(9));
        INSERT INTO t VALUES (1, 2, 200, 18446744073709551615, 1.1, 1e-300, -0.5, 9999999999999999999999999999.9999999999,
            '1000-01-01', '1969-07-20 20:17:40.125', '2024-03-05 07:08:09.5', '-838:59:59', 1, X'00ff0a01'),
            (2, 0, 0, 0, 0, 0, 0, -1, '9999-12-31', '9999-12-31 23:59:59.999', '1970-01-01 00:00:01', '01:02:03', 0, '');
        INSERT INTO t (id) VALUES (3); CREATE TABLE copy LIKE t",
    );
    let (scratch, hive) = (Scratch::new(), Hive::new());
    let expected = [
        "1|2|200|18446744073709551615|1.1|1.0E-300|-0.50|9999999999999999999999999999.9999999999|1000-01-01|1969-07-20 20:17:40.125|2024-03-05 07:08:09.5|-838:59:59|true|00FF0A01",
        "2|0|0|0|0.0|0.0|0.00|-1.0000000000|9999-12-31|9999-12-31 23:59:59.999|1970-01-01 00:00:01|01:02:03|false|",
        &format!("3{}", "|NULL".repeat(13)),
    ];
    for format in FORMATS {
        run(
            &scratch,
            &database,
            &hive,
            &format!("import --table t -m 1 --hive-import --hive-table ~.{format} --as-{format} --time-zone UTC"),
        )
        .succeeds();
        assert_eq!(hive.sql(&format!("SELECT * FROM {format} WHERE id > 0")), expected, "{format}");
        // A zone that is not UTC shifts neither wall times nor instants in typed files.
        let zone = if format == "textfile" { "UTC" } else { "Asia/Tokyo" };
        database.run("TRUNCATE copy");
        run(&scratch, &database, &hive, &format!("export --table copy --hcatalog-table ~.{format} --time-zone {zone}"))
            .succeeds();
        assert_eq!(database.checksum("copy"), database.checksum("t"), "{format}");
    }
    database
        .run("ALTER TABLE t MODIFY wall DATETIME(6); UPDATE t SET wall = '2024-01-01 00:00:00.000001' WHERE id = 3");
    run(&scratch, &database, &hive, "import --table t --hive-import --hive-table ~.avrodatafile").fails(&[
        "column wall",
        "id = 3",
        "milliseconds",
    ]);
    run(&scratch, &database, &hive, "import --table t --hive-import --hive-table ~.orcfile --hive-overwrite")
        .succeeds();
    assert_eq!(hive.sql("SELECT wall FROM orcfile WHERE id = 3"), ["2024-01-01 00:00:00.000001"]);
}

#[test]
fn sqoops_flags_shape_the_table() {
    let database = Database::new(
        MYSQL,
        "CREATE TABLE t (id INT PRIMARY KEY, price DOUBLE, name TEXT, day DATE); INSERT INTO t VALUES (1, 1.5, 'a\\nb', '2024-01-02'), (2, NULL, NULL, NULL)",
    );
    let (scratch, hive) = (Scratch::new(), Hive::new());
    let import = |flags: &str| {
        run(&scratch, &database, &hive, &format!("import --table t --hive-import --hive-database ~ {flags}"))
    };
    let flags = "--fields-terminated-by , --map-column-hive 'price=DECIMAL(10,2),id=bigint' --hive-partition-key dt --create-hive-table";
    import(&format!("{flags} --hive-partition-value a/b")).fails(&[
        "column name",
        "id = 1",
        "--hive-drop-import-delims",
    ]);
    assert!(hive.sql("SHOW TABLES").is_empty());
    import(&format!("{flags} --hive-partition-value a/b --hive-delims-replacement ' ' --target-dir /unused"))
        .succeeds();
    import(&format!("{flags} --hive-partition-value c")).fails(&["already exists"]);
    for flags in ["c", "c", "c --hive-overwrite --where id=2"] {
        import(&format!("--hive-drop-import-delims --hive-partition-key dt --hive-partition-value {flags}")).succeeds();
    }
    assert_eq!(
        hive.sql("SELECT *, name IS NULL FROM t ORDER BY dt, id"),
        ["1|1.50|a b|2024-01-02|a/b|false", "2|NULL|NULL|NULL|a/b|true", "2|NULL|NULL|NULL|c|true"]
    );
    let partitions = &hive.describe("t")["partitions"];
    assert_eq!([&partitions["a/b"]["numRows"], &partitions["c"]["numRows"]], ["2", "1"]);
    import("--hive-table u --map-column-hive price=INT").fails(&["column price", "1.5"]);
    import("--hive-table u --as-sequencefile").fails(&["SequenceFiles"]);
    import("--hive-table nowhere.u").fails(&["no database nowhere"]);

    import("--hive-table outside --external-table-dir /tmp/~-outside").succeeds();
    let table = hive.describe("outside");
    assert!(table["type"] == "EXTERNAL_TABLE" && table["location"].as_str().unwrap().ends_with("-outside"));
    import("--hive-table other --external-table-dir /tmp/~-outside").fails(&["files that are not the table's"]);
    run(&scratch, &database, &hive, "create-hive-table --table t --hive-table ~.bare --types sqoop").succeeds();
    assert_eq!(hive.describe("bare")["columns"], json!(["id int", "price double", "name string", "day string"]));
}

#[test]
fn hcatalogs_flags_create_and_replace_tables() {
    let (database, scratch, hive) = (Database::new(MYSQL, MOVIES), Scratch::new(), Hive::new());
    let import = |flags: &str| {
        run(
            &scratch,
            &database,
            &hive,
            &format!("import --table movies --hcatalog-database ~ --hcatalog-table T {flags}"),
        )
    };
    import("").fails(&["no such table", "--create-hcatalog-table"]);
    import("--create-hcatalog-table --hcatalog-storage-stanza 'stored as rcfile'").fails(&["RCFile"]);
    import("--create-hcatalog-table --hcatalog-partition-keys a,b --hcatalog-partition-values '1, 2'").succeeds();
    assert!(hive.describe("t")["serde"].as_str().unwrap().ends_with("OrcSerde"));
    import("--create-hcatalog-table").fails(&["partitioned by a"]);
    assert_eq!(hive.sql("SELECT COUNT(*), MAX(a), MAX(b) FROM t"), ["9|1|2"]);
    import(r#"--drop-and-create-hcatalog-table --where 'id < 3' --hcatalog-storage-stanza 'partitioned by (id int) stored as parquet tblproperties ("parquet.compression"="gzip")'"#).succeeds();
    assert_eq!(hive.sql("SELECT id, LENGTH(title) FROM t ORDER BY id"), ["1|3", "2|5"]);
}

#[test]
fn partitions_come_from_the_data_and_overwrite_replaces_only_those_written() {
    let database = Database::new(MYSQL, "CREATE TABLE t (id INT PRIMARY KEY, Kind TEXT, day DATE);
        INSERT INTO t VALUES (1, 'a=b/c:d %', '2024-01-01'), (2, NULL, '2024-01-01'), (3, 'x', '2024-01-02'), (4, 'x', '2024-01-02'); CREATE TABLE copy LIKE t");
    let scratch = Scratch::new();
    for hive in METASTORES.map(Hive::at) {
        let import = |flags: &str| {
            run(&scratch, &database, &hive, &format!("import --table t --hive-import --hive-database ~ {flags}"))
        };
        import("--partition-by day,kind").succeeds();
        import("--where 'id = 1'").succeeds();
        import("--where 'id = 3' --hive-overwrite").succeeds();
        let rows = [
            "1|2024-01-01|a=b/c:d %",
            "1|2024-01-01|a=b/c:d %",
            "2|2024-01-01|__HIVE_DEFAULT_PARTITION__",
            "3|2024-01-02|x",
        ];
        assert_eq!(hive.sql("SELECT * FROM t ORDER BY id"), rows);
        let partitions = &hive.describe("t")["partitions"];
        assert_eq!(
            [&partitions["2024-01-01/a=b/c:d %"]["numRows"], &partitions["2024-01-02/x"]["numRows"]],
            ["2", "1"]
        );

        let sql = |flags: &str| {
            run(&scratch, &database, &hive, &format!("sql --source h=hive://~.t {flags}")).succeeds().stdout
        };
        let query = r#"-e "SELECT id + 40 FROM h WHERE day > '2024-01-01' OR kind IS NULL""#;
        let (plan, printed) = (sql(&format!("{query} --explain")), sql(query));
        assert!(printed.contains("42") && printed.contains("43") && !printed.contains("41"), "{printed}");
        assert!(plan.contains("kind=x") && !plan.contains("kind=a"), "{plan}");
        database.run("TRUNCATE copy");
        run(
            &scratch,
            &database,
            &hive,
            "export --table copy --hcatalog-table ~.t --hive-partition-key kind --hive-partition-value x",
        )
        .succeeds();
        assert_eq!(database.rows("SELECT * FROM copy"), ["3|x|2024-01-02"]);
    }
}

#[test]
fn a_metastore_that_is_down_gives_way_to_the_next() {
    let (database, scratch, hive) = (Database::new(MYSQL, MOVIES), Scratch::new(), Hive::new());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let line = format!("import --table movies --hive-import --hive-database ~ --hive-metastore thrift://{closed}");
    run(&scratch, &database, &hive, &line).fails(&["cannot reach the Hive metastore", &closed.to_string()]);
    run(&scratch, &database, &hive, &format!("{line},thrift://127.0.0.1:29083")).succeeds();
    scratch.ladle("import --table movies --hive-import").on(&database).fails(&["--hive-metastore", "HIVE_CONF_DIR"]);
}
