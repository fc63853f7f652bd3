//! `--validate` and `verify`.

use crate::support::*;

const TABLE: &str = "CREATE TABLE t (PRIMARY KEY (n)) SELECT n, n * 1.25 AS price, IF(n % 3, MD5(n), NULL) AS name, SEC_TO_TIME(n / 2) AS span,
    FROM_UNIXTIME(n) AS at, n / 7e0 AS ratio, UNHEX(MD5(n)) AS bytes FROM numbers";

#[test]
fn a_changed_digit_a_missing_row_and_a_doubled_row_are_each_found() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 20_000, TABLE), Scratch::new());
    let text = scratch.imported(&database, "--table t -m 1");
    scratch
        .ladle("import --table t --target-dir typed --as-parquetfile --validate")
        .on(&database)
        .succeeds()
        .logs(&["Data successfully validated"]);
    let line = text.lines().nth(12_344).unwrap().to_owned() + "\n";
    for (changed, phrase) in [
        (line.clone(), None),
        (line.replace("15431.25", "15431.26"), Some("other values in column price for n from 12344 to 12351")),
        (String::new(), Some("and 7 in")),
        (line.repeat(2), Some("and 9 in")),
    ] {
        scratch.write("out/part-m-00000", text.replace(&line, &changed));
        for verify in [
            scratch.ladle("verify --table t --target-dir out").on(&database),
            scratch.ladle("verify --target-dir typed --against out"),
        ] {
            match phrase {
                Some(phrase) => assert_eq!(verify.fails(&[phrase]).code, Some(1)),
                None => drop(verify.succeeds().logs(&["the same 20000 rows"])),
            }
        }
    }
}

#[test]
fn sqoops_own_output_is_proved_equal_to_ours() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 50, TABLE), Scratch::new());
    let flags = "--table t --columns n,price,name,at,bytes";
    let (url, sqoops) = (database.url(), scratch.path("sqoops").display().to_string());
    let line = format!(
        "sqoop import --connect {url} --username root {flags} -m 1 --target-dir {sqoops} --outdir {0} --bindir {0}",
        scratch.path("java").display()
    );
    servers(&line.split(' ').collect::<Vec<_>>());
    for format in ["textfile", "avrodatafile"] {
        scratch.import(&database, &format!("{flags} --as-{format}")).succeeds();
        scratch.ladle("verify --target-dir out --against sqoops").succeeds();
    }
    scratch.import(&database, "--table t --columns n,price").succeeds();
    scratch.ladle("verify --target-dir out --against sqoops").fails(&["2 columns"]);
}

#[test]
fn an_import_that_would_be_misread_fails_validation_and_publishes_nothing() {
    let (database, scratch) = (
        Database::new(
            MYSQL,
            "CREATE TABLE t (id INT, s TEXT); INSERT INTO t VALUES (1, 'null'), (2, ''), (3, 'a\\nb')",
        ),
        Scratch::new(),
    );
    let flags = "--query 'SELECT * FROM t WHERE id < 3' --validate --allow-ambiguous-text";
    scratch.import(&database, flags).fails(&["validation failed", "column s", "id from 1 to 1"]);
    assert!(!scratch.path("out").exists());
    scratch
        .import(
            &database,
            &format!("{flags} --validation-failurehandler org.apache.sqoop.validation.LogOnFailureHandler"),
        )
        .succeeds()
        .logs(&["Validation failed"]);
    scratch.import(&database, "--table t --validate --null-string '' --hive-drop-import-delims").succeeds();
    scratch.import(&database, "--table t --validate --validator com.example.Own").fails(&["Own"]);
}

#[test]
fn hbase_is_validated_among_its_other_rows() {
    let (database, scratch, table) = (Database::with_numbers(MYSQL, 50, TABLE), Scratch::new(), HBase::new(&["f"]));
    let run = |line: &str| {
        crate::hbase_sink::run(
            &scratch,
            &database,
            &table,
            &format!("{line} --table t --hbase-table ~ --column-family f"),
        )
    };
    run("import --where 'n < 20' --validate").succeeds();
    run("import --where 'n >= 20' --validate").succeeds().logs(&["Data successfully validated"]);
    run("verify").succeeds();
    table.put(&[["7", "f", "name", "other"]]);
    run("verify").fails(&["column name for n from 7 to 7"]);
}

#[test]
fn an_export_is_validated_beside_the_rows_that_were_there() {
    let database = Database::with_numbers(
        MYSQL,
        50,
        &format!("{TABLE}; ALTER TABLE t ADD doc JSON; CREATE TABLE copy LIKE t; INSERT INTO copy (n) VALUES (0)"),
    );
    let scratch = Scratch::new();
    scratch
        .import(&database, r#"--query "SELECT n, price, name, span, at, ratio, bytes, '{\"a\":1}' FROM t""#)
        .succeeds();
    let export =
        |flags: &str| scratch.ladle(&format!("export --table copy --export-dir out --validate {flags}")).on(&database);
    export("").succeeds().logs(&["Data successfully validated"]);
    export("--update-key n").succeeds().logs(&["Data successfully validated"]);
    database.run("TRUNCATE copy; CREATE TRIGGER meddle BEFORE INSERT ON copy FOR EACH ROW SET NEW.price = NEW.price + (NEW.n = 9)");
    export("").fails(&["the rows are committed", "column price for n from 9 to 9"]);
}

#[test]
fn values_that_change_places_between_rows_with_no_key_are_found() {
    let scratch = Scratch::new();
    scratch.write("one/part-m-00000", "x,1,a\nx,2,b\n");
    scratch.write("two/part-m-00000", "x,1,b\nx,2,a\n");
    scratch.ladle("verify --target-dir one --against two").fails(&["the same values in other rows"]);
}
