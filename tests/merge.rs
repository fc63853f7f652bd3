//! Merging by key: in an import, and with the `merge` tool.

use crate::incremental::sorted;
use crate::support::*;

const TABLE: &str = "CREATE TABLE t (a INT, b VARCHAR(9), price DECIMAL(6,2), note TEXT, at DATETIME, PRIMARY KEY (a, b));
    INSERT INTO t VALUES (1, 'x', 1.5, 'p,q', '2024-01-01'), (1, 'y', NULL, NULL, '2024-01-02'), (2, 'x', 3, 'null', '2024-01-03'), (3, 'x', 4, '', '2024-01-04')";
const MERGE: &str = "--table t --incremental lastmodified --check-column at --merge-key a,b";

#[test]
fn only_files_with_a_changed_key_are_written_again_until_the_source_gains_a_column() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    let formats = [
        "textfile",
        "parquetfile",
        "avrodatafile",
        "orcfile",
        "sequencefile",
        "parquetfile --types sqoop",
        "textfile -z --partition-by a",
    ];
    let all = |tool: &str| {
        for (index, format) in formats.iter().enumerate() {
            scratch.ladle(&format!("{tool} {MERGE} -m 2 --target-dir {index} --as-{format}")).on(&database).succeeds();
        }
    };
    all("import");
    database.run("UPDATE t SET price = 9, at = '2024-02-01' WHERE b = 'y'; INSERT INTO t VALUES (4, 'x', 5, 'new', '2024-02-01')");
    all("import --validate");
    all("verify");
    assert_eq!(
        scratch.names("0"),
        [".ladle", "_SUCCESS", "_ladle_quoted_v1", "part-m-00001", "part-m-00002", "part-m-00003", "part-m-00004"]
    );
    assert_eq!(scratch.parts("0")[3], "1,x,1.50,\"p,q\",2024-01-01 00:00:00.0\n");

    database.run("ALTER TABLE t ADD extra INT AFTER a; UPDATE t SET extra = 7, at = '2024-03-01' WHERE a = 3");
    all("import");
    all("verify");
    assert_eq!(
        sorted(scratch.text("0"))[2..4],
        ["2,null,x,3.00,\"null\",2024-01-03 00:00:00.0", "3,7,x,4.00,,2024-03-01 00:00:00.0"]
    );
    database.run("ALTER TABLE t DROP note");
    scratch.ladle(&format!("import {MERGE} --target-dir 1 --as-parquetfile")).on(&database).fails(&["column note"]);
}

#[test]
fn text_of_unknown_columns_is_not_guessed_at() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    scratch.ladle("import --table t").on(&database).succeeds();
    database.run("ALTER TABLE t ADD extra INT FIRST");
    let import = |flags: &str| scratch.ladle(&format!("import {MERGE} --last-value 2024-01-04 {flags}")).on(&database);
    scratch
        .ladle("import --table t --incremental lastmodified --check-column at --last-value 2024-01-04")
        .on(&database)
        .fails(&["--merge-key", "--append"]);
    import("").fails(&["5 field(s)", "--old-columns"]);
    import("--old-columns a,b,price,note,at").succeeds();
    scratch.ladle("verify --table t").on(&database).succeeds();
}

#[test]
fn a_row_of_a_hive_table_moves_to_its_new_partition() {
    let (database, scratch, hive) = (Database::new(MYSQL, TABLE), Scratch::new(), Hive::new());
    // Spark cannot read the partition of a decimal that is NULL.
    database.run("UPDATE t SET price = 0 WHERE price IS NULL");
    let run = |line: &str| crate::hive_new::run(&scratch, &database, &hive, line).succeeds();
    let flags = format!("{MERGE} --hive-import --hive-database ~ --partition-by price --add-columns --validate");
    run(&format!("import {flags}"));
    database.run(
        "ALTER TABLE t ADD extra BLOB FIRST; UPDATE t SET price = 4, extra = X'ff', at = '2024-02-01' WHERE a = 2",
    );
    run(&format!("import {flags}"));
    run(&format!("verify {flags}"));
    assert_eq!(
        hive.sql("SELECT a, note, extra, price FROM t WHERE a > 1 ORDER BY a"),
        ["2|null|FF|4.00", "3||NULL|4.00"]
    );
    let partitions = &hive.describe("t")["partitions"];
    assert_eq!([&partitions["3.00"]["numRows"], &partitions["4.00"]["numRows"]], ["0", "2"]);

    scratch.write("new", "3,x,changed,2024-05-05,null,4\n");
    hive.serves(scratch.ladle(&format!(
        "merge --new-data file://{} --hive-table {}.t --merge-key a,b",
        scratch.path("new").display(),
        hive.name
    )))
    .succeeds();
    assert_eq!(hive.sql("SELECT a, note FROM t WHERE a > 1 ORDER BY a"), ["2|null", "3|changed"]);
}

#[test]
fn the_merge_tool_keeps_the_newest_row_of_each_key() {
    let scratch = Scratch::new();
    scratch.write("old/part-m-00000", "1\ta\t\\N\n2\tb\t5\n");
    scratch.write("old/part-m-00001", "3\tc\t5\n");
    scratch.write("new/part-m-00000", "2\tfirst\t9\n4\td\t6\n2\tlast\t7\n");
    let merge = |flags: &str| {
        scratch.ladle(&format!(
            r"merge --new-data new --onto old --input-fields-terminated-by '\t' --jar-file t.jar --class-name t {flags}"
        ))
    };
    merge("--target-dir out --merge-key id").fails(&["--columns"]);
    merge("--target-dir out --merge-key id --columns id,name,n").succeeds().logs(&["1 row(s) were left out"]);
    assert_eq!(sorted(scratch.text("out")), ["1\ta\t\\N", "2\tlast\t7", "3\tc\t5", "4\td\t6"]);
    assert_eq!(scratch.names("out")[..2], ["_SUCCESS", "part-r-00000"]);
    merge("--target-dir out --merge-key 1").fails(&["already exists"]);
    merge("--merge-key 1 --check-column 3").succeeds();
    assert_eq!(sorted(scratch.text("old"))[1], "2\tfirst\t9");
    assert_eq!(scratch.parts("old")[0], "3\tc\t5\n");
}

#[test]
fn sqoops_avro_merges_with_its_types() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    let import = |flags: &str| {
        scratch.linked("sqoop", &format!("import --table t --as-avrodatafile {flags}")).on(&database).succeeds()
    };
    import("--target-dir old");
    database.run("UPDATE t SET price = 8 WHERE a = 2");
    import("--target-dir new --where a=2");
    scratch.linked("sqoop", "merge --new-data new --onto old --target-dir out --merge-key a,b").succeeds();
    scratch.ladle("verify --table t --target-dir out").on(&database).succeeds();
    assert_eq!(read_typed(&scratch.path("out"))["types"]["fields"][4]["type"][1], "long");
}

#[test]
fn a_late_row_does_not_replace_a_newer_one_of_its_merge_key() {
    let database = Database::new(MYSQL, "CREATE TABLE t (id INT PRIMARY KEY, k INT, v TEXT, at DATETIME);
        INSERT INTO t VALUES (1, 7, 'new', '2024-01-02 10:00:00'), (2, 7, 'old', '2024-01-01'), (3, 8, 'old', '2024-01-01')");
    let scratch = Scratch::new();
    let import = |flags: &str| {
        scratch
            .ladle(&format!("import --table t --incremental lastmodified --check-column at --merge-key k {flags}"))
            .on(&database)
    };
    import("--columns k,v").fails(&["one merge key", "import at too"]);
    import("").succeeds();
    database.run("INSERT INTO t VALUES (4, 7, 'late', '2024-01-02 09:58:00'), (5, 8, 'late', '2024-01-02 09:58:00')");
    import("").succeeds();
    assert_eq!(sorted(scratch.text("t")), ["1,7,new,2024-01-02 10:00:00.0", "5,8,late,2024-01-02 09:58:00.0"]);
}

#[test]
fn bare_text_is_merged_as_it_is() {
    let scratch = Scratch::new();
    scratch.write("old/part-m-00000", "2,b\n4,\"q\"\n");
    scratch.write("new/part-m-00000", "2,x\n");
    scratch.ladle("merge --new-data new --onto old --merge-key 1").succeeds();
    assert_eq!(sorted(scratch.text("old")), ["2,x", "4,\"q\""]);
    scratch.write("tabs/part-m-00000", "2\tx\n");
    scratch.ladle("merge --new-data tabs --onto tabs --target-dir out --merge-key 1").fails(&["one field"]);
}
