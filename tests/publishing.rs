//! Where files go, and what becomes of those already there.

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1)); INSERT INTO t VALUES (1, 0), (2, 1)";

#[test]
fn an_existing_directory_is_refused_added_to_or_replaced() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    let import = |flags: &str| scratch.ladle(&format!("import --table t --warehouse-dir a/b {flags}")).on(&database);
    import("").succeeds().logs(&[&format!("file://{}", scratch.path("a/b/t").display())]);
    import("").fails(&["already exists", "--delete-target-dir", "--append"]);
    scratch.write("a/b/t/part-r-00007", "0,true\n");
    import("--append -m 1 -z").succeeds();
    assert_eq!(scratch.names("a/b/t"), ["_SUCCESS", "part-m-00000", "part-m-00001", "part-m-00008.gz", "part-r-00007"]);
    import("--append --as-parquetfile").fails(&["cannot append", "another format"]);
    import("--delete-target-dir --where id=2").succeeds();
    assert_eq!(
        (scratch.names("a/b/t"), scratch.names("a/b")),
        (vec!["_SUCCESS".into(), "part-m-00000".into()], vec!["t".into()])
    );

    database.run("UPDATE t SET flag = 9");
    import("--delete-target-dir").fails(&["TINYINT(1)"]);
    assert_eq!((scratch.names("a/b/t").len(), scratch.text("a/b/t")), (2, "2,true\n".into()));
}

#[test]
fn without_hadoop_only_an_earlier_import_is_replaced_unless_the_path_says_file() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    scratch.write("data/thesis.txt", "precious");
    let uri = format!("file://{}", scratch.path("data").display());
    scratch
        .ladle("import --table t --target-dir data --delete-target-dir")
        .on(&database)
        .fails(&["not an earlier import", &uri]);
    scratch.ladle("import --table t --target-dir '' --delete-target-dir").on(&database).fails(&["empty"]);
    assert_eq!(scratch.text("data"), "precious");
    scratch.ladle(&format!("import --table t --target-dir {uri} --delete-target-dir")).on(&database).succeeds();
    assert_eq!(scratch.text("data"), "1,false\n2,true\n");
}

#[test]
fn appends_at_the_same_time_all_arrive() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 600, ""), Scratch::new());
    let start = |share| {
        scratch.ladle(&format!("import --table numbers --append --where 'n % 6 = {share}'")).on(&database).start()
    };
    for run in [0, 1, 2, 3, 4, 5].map(start) {
        run.finish().succeeded();
    }
    assert_each_id_once(&scratch.text("numbers"), 600);
}

#[test]
fn parquet_of_other_types_is_not_appended() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    let append = || scratch.ladle("import --table t --as-parquetfile --append").on(&database);
    append().succeeds();
    append().succeeds();
    database.run("ALTER TABLE t MODIFY flag TEXT");
    append().fails(&["cannot append", "column flag"]);
}
