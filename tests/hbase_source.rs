//! Reading HBase, and the classic MapReduce jobs.

use rustix::process::Signal;

use crate::failures::{PADDED, ROWS};
use crate::hbase_sink::run;
use crate::support::*;

/// The rows of a query over the table `t`, as lines.
fn query(scratch: &Scratch, table: &HBase, columns: &str, sql: &str) -> String {
    let schema = if columns.is_empty() { String::new() } else { format!("--source-schema 't={columns}'") };
    let line = format!(
        "sql --source t=hbase://{} {schema} -e \"{sql}\" --target-dir file://{} --delete-target-dir",
        table.name,
        scratch.path("out").display()
    );
    table.serves(scratch.ladle(&line)).succeeds();
    scratch.text("out")
}

#[test]
fn declared_columns_are_read_as_text_or_as_javas_bytes() {
    let (scratch, table) = (Scratch::new(), HBase::new(&["a,b c", "m"]));
    table.put(&[
        ["k1", "a", "n", r"\xFF\xFF\xFF\xFE"],
        ["k1", "a", "name", "one"],
        ["k1", "b c", "price", r"\x00\x00\x00\x02\xFB\x1E"],
        ["k2", "a", "name", "old"],
        ["k2", "a", "name", "two"],
        ["x", "b c", "day", "2024-03-05"],
        ["y", "a", "undeclared", r"\xFF"],
    ]);
    let columns = "id TEXT, a:n INT BYTES, a:name TEXT AS label, `b c:price` DECIMAL(6,2) BYTES, `b c:day` DATE";
    let query = |columns, sql| query(&scratch, &table, columns, sql);
    assert_eq!(
        query(columns, "SELECT * FROM t ORDER BY id"),
        "k1,-2,one,-12.50,null\nk2,null,two,null,null\nx,null,null,null,2024-03-05\n"
    );
    assert_eq!(query(columns, "SELECT label, price FROM t ORDER BY id"), "one,-12.50\ntwo,null\nnull,null\n");
    assert_eq!(query(columns, "SELECT COUNT(*) FROM t"), "3\n");
    assert_eq!(query(columns, "SELECT id FROM t WHERE id > 'k1' AND id <= 'x' ORDER BY id"), "k2\nx\n");
    assert_eq!(query("", "SELECT row_key, value FROM t WHERE qualifier = 'name' ORDER BY 1"), "k1,one\nk2,two\n");
    assert_eq!(query("", "SELECT family, qualifier, value_bytes FROM t WHERE row_key = 'y'"), "a,undeclared,ff\n");

    let sql = |flags: &str| table.serves(scratch.ladle(&format!("sql --source t=hbase://{} {flags}", table.name)));
    let plan = sql(&format!("--source-schema 't={columns}' -e \"SELECT label FROM t WHERE id >= 'p'\" --explain"))
        .succeeds()
        .stdout;
    assert!(plan.contains("1 region(s)") && plan.contains("from \"p\"") && plan.contains("[a:name]"), "{plan}");
    sql("--source-schema 't=a:name INT' -e 'SELECT * FROM t'").fails(&["row \"k1\"", "column name"]);
    sql("--source-schema 't=z:name INT' -e 'SELECT * FROM t'").fails(&["no family \"z\"", "b c"]);
    sql("-e 'SELECT value FROM t'").fails(&["_bytes"]);
}

#[test]
fn an_export_undoes_an_import() {
    let database = Database::new(MYSQL, "CREATE TABLE t (n INT, s VARCHAR(9), flag TINYINT(1), b BLOB, d DOUBLE, at TIMESTAMP(6) NULL, big LONGTEXT, more LONGTEXT, PRIMARY KEY (s, n));
        INSERT INTO t VALUES (1, 'a_b', 1, X'00ff', 1e300, '2024-03-05 07:08:09.000001', REPEAT('x', 3000000), REPEAT('y', 3000000)), (2, '', 0, '', NULL, NULL, '', NULL);
        CREATE TABLE copy LIKE t; CREATE TABLE few (id TEXT, d DOUBLE)");
    let (scratch, table) = (Scratch::new(), HBase::new(&["f"]));
    run(&scratch, &database, &table, "import --table t --hbase-table ~ --column-family f").succeeds();
    run(&scratch, &database, &table, "export --table copy --hbase-table ~").succeeds();
    assert_eq!(database.checksum("copy"), database.checksum("t"));
    run(&scratch, &database, &table, "export --table few --hbase-table ~ --source-schema 'id TEXT, f:d DOUBLE'")
        .succeeds();
    assert_eq!(database.rows("SELECT * FROM few"), ["a_b_1|1e300"]);
}

#[test]
fn a_scan_goes_on_through_a_split_and_a_move() {
    let (database, scratch, table) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new(), HBase::new(&["f"]));
    run(&scratch, &database, &table, "import --table t --hbase-table ~ --column-family f").succeeds();
    table.run("flush", &[]);
    let scan = run(
        &scratch,
        &database,
        &table,
        "sql --source h=hbase://~ -e 'SELECT row_key, value FROM h' -m 1 --target-dir out --verbose",
    )
    .start();
    let staged = || {
        std::fs::read_dir(scratch.path(".out.ladle")).ok()?.next()?.ok()?.path().join("part-m-00000").metadata().ok()
    };
    wait_until("the scan has begun", || staged().is_some_and(|file| file.len() > 0));
    scan.signal(Signal::STOP);
    table.run("split", &["5"]);
    table.run("move", &["6"]);
    scan.signal(Signal::CONT);
    scan.finish().succeeded().logs(&["Trying HBase again"]);
    assert_each_id_once(&scratch.text("out"), ROWS);
}

#[test]
fn the_three_classic_jobs_are_one_command_each() {
    let (scratch, lines, counts, user) =
        (Scratch::new(), HBase::absent(), HBase::absent(), crate::hdfs::User::new("hdfs"));
    let ladle = |line: &str| {
        lines
            .serves(user.runs(scratch.ladle(&line.replace("LINES", &lines.name).replace("COUNTS", &counts.name))))
            .succeeds()
    };
    scratch.write("lines.txt", "1\tto be or\n2\tnot to be\n");
    user.shell("-mkdir ~");
    user.shell("-chmod 777 ~");
    user.shell(&format!("-put {} ~/lines.txt", scratch.path("lines.txt").display()));
    ladle(
        r#"sql --source t=lines.txt --source-schema "t=id INT, line TEXT" --input-fields-terminated-by '\t' -e "SELECT * FROM t" --hbase-table LINES --column-family text --hbase-row-key id --hbase-create-table"#,
    );
    ladle(
        r#"sql --source t=hbase://LINES -e "SELECT word, COUNT(*) AS n FROM (SELECT UNNEST(SPLIT(value, ' ')) AS word FROM t) w GROUP BY word" --hbase-table COUNTS --column-family f --hbase-row-key word --hbase-create-table"#,
    );
    assert_eq!(counts.cells(), ["be f:n=2", "not f:n=1", "or f:n=1", "to f:n=2"]);
    ladle(
        r#"sql --source t=hbase://COUNTS --source-schema "t=word TEXT, f:n INT" -e "SELECT * FROM t ORDER BY word" --target-dir counts"#,
    );
    assert_eq!(user.shell("-cat ~/counts/*"), "be,2\nnot,1\nor,1\nto,2\n");
}

#[test]
fn an_export_finds_cells_in_any_case_and_takes_no_other_name_for_null() {
    let database = Database::new(
        MYSQL,
        "CREATE TABLE t (ID INT PRIMARY KEY, NAME TEXT, b TEXT, unused TEXT); CREATE TABLE other (id INT PRIMARY KEY, label TEXT, b TEXT)",
    );
    let (scratch, table) = (Scratch::new(), HBase::new(&["f"]));
    table.put(&[["1", "f", "b", "x"], ["2", "f", "B", "y"], ["2", "f", "name", "two"], ["3", "f", "name", "three"]]);
    let export = |flags: &str| run(&scratch, &database, &table, &format!("export --hbase-table ~ {flags}"));
    export("--table t").succeeds();
    assert_eq!(database.rows("SELECT CONCAT_WS(',', ID, NAME, b, unused) FROM t"), ["1,x", "2,two,y", "3,three"]);
    export("--table other").fails(&["f:label", "\"name\"", "--hbase-map"]);
    assert_eq!(database.rows("SELECT COUNT(*) FROM other"), ["0"]);
    export("--table other --hbase-map label=f:name").succeeds();
    run(&scratch, &database, &table, "import --table t --hbase-table ~ --hbase-create-table --column-family .x")
        .fails(&["period"]);
}
