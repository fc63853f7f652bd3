//! The command line as users and schedulers meet it.

use crate::support::*;

pub fn site_file(properties: &[(&str, &str)]) -> String {
    let properties = properties
        .iter()
        .map(|(name, value)| format!("<property><name>{name}</name><value>{value}</value></property>"));
    format!("<?xml version=\"1.0\"?>\n<configuration>{}</configuration>\n", properties.collect::<String>())
}

#[test]
fn a_sqoop_script_runs_through_either_link_and_logs_what_schedulers_look_for() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 3, ""), Scratch::new());
    let flags = "-Dmapreduce.job.queuename=etl -libjars x.jar –table numbers --m 1 --driver com.mysql.jdbc.Driver --outdir /nowhere \
        --fetch-size 10 --class-name N --input-null-string x --delete-target-dir";
    for run in [scratch.linked("sqoop", &format!("import {flags}")), scratch.linked("sqoop-import", flags)] {
        run.on(&database).succeeds().logs(&[
            "INFO sqoop.Sqoop: Running Sqoop version: 1.4.7",
            "INFO mapreduce.ImportJobBase: Beginning import of numbers",
            "INFO mapreduce.ImportJobBase: Transferred 6 bytes in ",
            "INFO mapreduce.ImportJobBase: Retrieved 3 records.",
            "completed successfully",
            "Map output records=3",
        ]);
        assert_eq!(scratch.parts("numbers"), ["1\n2\n3\n"]);
    }
    assert!(scratch.linked("sqoop", "version").succeeds().stdout.starts_with("Sqoop 1.4.7\n"));
    assert!(scratch.ladle("help import").succeeds().stdout.contains("--split-by"));
    assert!(scratch.ladle("help").succeeds().stdout.contains("list-databases"));
}

#[test]
fn an_options_file_saved_on_windows_supplies_the_tool_and_flags() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 3, ""), Scratch::new());
    let lines =
        format!("\u{feff}# nightly\nimport\n--connect\n{}\n\n--username\nroot\n--where\n\"n > 1\"\n", database.url());
    scratch.write("options", lines.replace('\n', "\r\n"));
    scratch.ladle("--options-file options --table numbers --direct -- --default-character-set=utf8").succeeds();
    assert_eq!(scratch.text("numbers"), "2\n3\n");
    scratch.ladle("--options-file options --table numbers --direct -- --no-data").fails(&["no-data"]);
}

#[test]
fn the_site_file_gives_defaults_that_flags_and_properties_override() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 4, ""), Scratch::new());
    let defaults = [
        ("ladle.num-mappers", "2"),
        ("ladle.warehouse-dir", "lake"),
        ("ladle.as-parquetfile", "true"),
        ("mapreduce.output.basename", "data"),
    ];
    scratch.write("sqoop-site.xml", site_file(&defaults));
    scratch.ladle("import --table numbers").on(&database).succeeds();
    assert_eq!(scratch.names("lake/numbers"), ["_SUCCESS", "data-m-00000.parquet", "data-m-00001.parquet"]);
    scratch
        .import(
            &database,
            "-D ladle.num-mappers=1 -D mapreduce.output.fileoutputformat.compress=true --table numbers --as-textfile",
        )
        .succeeds();
    assert_eq!(scratch.names("out"), ["_SUCCESS", "data-m-00000.deflate"]);
    scratch.ladle("list-tables").on(&database).succeeds();
    scratch.ladle("list-tables -D ladle.mapers=1").on(&database).fails(&["ladle.mapers"]);
}

#[test]
fn a_mangled_command_is_shown_corrected_without_its_password() {
    let scratch = Scratch::new();
    let outcome = scratch
        .ladle("import –connect jdbc:mysql://localhost/d --password hunter2 --table t --where “a > 1” m 1")
        .fails(&[
            "ladle import --connect jdbc:mysql://localhost/d --password '********' --table t --where 'a > 1' -m 1",
        ]);
    assert_eq!(outcome.code, Some(2));
}

#[test]
fn mistakes_are_named_with_the_way_out() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 1, ""), Scratch::new());
    for (flags, phrase) in [
        ("--tabel numbers", "did you mean --table"),
        ("--table Numbers", "sees are: numbers"),
        ("--table numbers --columns m", "the columns are n"),
        ("--table numbers --split-by m", "cannot split"),
        ("--table numbers --where 'm = 1'", "Unknown column 'm'"),
        ("--table numbers --fields-terminated-by '\\x01'", "\\001"),
        ("--table numbers --compression-codec lzop", "zstd"),
        ("--table numbers --accumulo-table t", "--accumulo-table is not supported"),
        ("--table numbers --append --delete-target-dir", "cannot be used with"),
        ("-e 'select n from numbers where '", "single quotes"),
        ("-e 'delete from numbers'", "must be a SELECT"),
        ("-e 'select n, n from numbers' --as-parquetfile", "two columns are named n"),
    ] {
        scratch.import(&database, flags).fails(&[phrase]);
    }
    assert_eq!((scratch.names(""), database.rows("SELECT n FROM numbers")), (vec![], vec!["1".into()]));
}

#[test]
fn a_dry_run_shows_schema_splits_and_target_and_writes_nothing() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 20_000, "ANALYZE TABLE numbers"), Scratch::new());
    let plan = scratch.import(&database, "--table numbers --dry-run").succeeds().stdout;
    for phrase in ["as Int32", "4 connections take ranges of the index `PRIMARY`", "BETWEEN", "Target: file:///"] {
        assert!(plan.contains(phrase), "{plan}");
    }
    assert!(scratch.names("").is_empty());
}

#[test]
fn eval_commits_and_the_lists_print_one_name_a_line() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 3, "CREATE VIEW v AS SELECT 1"), Scratch::new());
    assert_eq!(
        scratch
            .ladle("eval -e 'delete from numbers where n > 1'")
            .on(&database)
            .succeeds()
            .logs(&["2 row(s) updated."])
            .stdout,
        ""
    );
    assert_eq!(database.rows("SELECT n FROM numbers"), ["1"]);
    scratch.ladle("eval -e 'select nothing'").on(&database).fails(&["Unknown column"]);
    assert_eq!(scratch.ladle("list-tables").on(&database).succeeds().stdout, "numbers\nv\n");
    assert!(scratch.ladle("list-databases").on(&database).succeeds().stdout.lines().any(|name| name == database.name));
}
