//! `ladle-jobs` as another program uses it.

use std::error::Error as _;

use ladle_jobs::spec::*;
use ladle_jobs::{ErrorKind, Job, Outcome, Result, Site};

use crate::support::*;

fn run(spec: impl Into<Spec>) -> Result<Outcome> {
    // Each spec goes through JSON, as it would to a cluster.
    let spec: Spec = serde_json::from_str(&serde_json::to_string(&spec.into()).unwrap()).unwrap();
    ladle_jobs::run(&spec, &Site::default(), &Job::default())
}

fn as_root(database: &Database) -> DatabaseSpec {
    DatabaseSpec { url: database.url().into(), login: Login { username: Some("root".into()), ..Login::default() } }
}

const TABLE: &str = "CREATE TABLE t (n INT PRIMARY KEY, price DECIMAL(30,9), s VARCHAR(20))";
const ROWS: &str = "INSERT INTO t SELECT n, n / 7, IF(n % 5, CONCAT('é,', n), NULL) FROM numbers";

#[test]
fn a_table_is_imported_into_another_database_with_every_check() {
    let (from, to) = (Database::with_numbers(MYSQL, 5000, &format!("{TABLE}; {ROWS}")), Database::new(MARIADB, TABLE));
    let all = |database: &Database| database.rows("SELECT * FROM t ORDER BY n");
    let mut import = Import::table(as_root(&from), "t", TargetSpec::table(as_root(&to), "t"));
    (import.options.validate, import.options.min_rows) = (Validation::Fail, 5001);
    assert!(run(import.clone()).unwrap_err().to_string().contains("fewer than the 5001 of `min_rows`"));
    assert!(all(&to).is_empty());

    import.options.min_rows = 5000;
    assert_eq!(run(import.clone()).unwrap().rows, 5000);
    assert_eq!(all(&to), all(&from));

    from.run("UPDATE t SET price = -price WHERE n % 3 = 0; INSERT INTO t VALUES (0, 0, '')");
    assert!(run(Spec::Verify(Box::new(import.clone()))).is_err());
    import.target.write.merge_key = vec!["n".into()];
    run(import.clone()).unwrap();
    assert_eq!(all(&to), all(&from));
    assert_eq!(run(Spec::Verify(Box::new(import))).unwrap().rows, 5001);
}

#[test]
fn what_a_target_cannot_do_is_refused_by_name() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 10, &format!("{TABLE}; {ROWS}")), Scratch::new());
    let table = TargetSpec::table(as_root(&database), "numbers");
    let directory = TargetSpec::new(scratch.path("out").to_str().unwrap());
    type Change = fn(&mut Import);
    let cases: [(&TargetSpec, Change, &str); 6] = [
        (&table, |import| import.target.write.if_exists = Some(IfExists::Replace), "`if_exists`"),
        (&table, |import| import.incremental = Some(IncrementSpec::new(IncrementKind::Append, "n")), "`incremental`"),
        (&table, |import| import.resume = true, "`resume`"),
        (&directory, |import| import.target.write.delete_column = Some("n".into()), "`delete_column`"),
        (&directory, |import| import.target.write.add_columns = true, "`add_columns`"),
        (&directory, |import| import.target.options.hbase = Some(HBaseOptions::default()), "options of HBase"),
    ];
    for (target, change, words) in cases {
        let mut import = Import::table(as_root(&database), "t", target.clone());
        change(&mut import);
        let error = run(import).unwrap_err();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(words), "{error}");
    }
    assert!(!scratch.path("out").exists());
    assert_eq!(database.rows("SELECT COUNT(*) FROM numbers"), ["10"]);
}

#[test]
fn a_field_that_its_source_or_target_would_pass_over_is_refused() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    scratch.write("in/k=a/part-0", "1,2,x\n");
    let mut source = SourceSpec::new(scratch.path("in").to_str().unwrap());
    source.partition = vec![PartitionKey { name: "k".into(), value: Some("b".into()) }];
    let export = Export { source, target: TargetSpec::table(as_root(&database), "t"), ..Export::default() };
    assert!(run(export).unwrap_err().to_string().contains("only in a Hive table"));

    let format = FileFormat::Text(TextFormat { has_header: true, ..TextFormat::default() });
    let import = Import::table(as_root(&database), "t", TargetSpec::files("hive://default.t", format));
    assert!(run(import).unwrap_err().to_string().contains("each header as a row"));
    assert!(serde_json::from_str::<Spec>(r#"{"export": {"source": {"text": {"header": true}}}}"#).is_err());
}

#[test]
fn an_error_keeps_the_servers_as_its_cause() {
    let (database, scratch) = (Database::new(MYSQL, TABLE), Scratch::new());
    let import = Import::table(as_root(&database), "t", TargetSpec::new(scratch.path("out").to_str().unwrap()));
    let error = run(Import { filter: Some("no_such_column = 1".into()), ..import }).unwrap_err();
    assert_eq!(error.source().unwrap().to_string(), "server error 1054");
}

#[test]
fn a_spec_neither_shows_nor_serializes_a_password() {
    let typed = Login { password: Some(Password::Text(Secret("hunter2".into()))), ..Login::default() };
    let urls = [
        "jdbc:mysql://u:hunter2@h/d",
        "mysql://h/d?user=u&password=hunter2",
        "jdbc:mysql://(host=h,password=hunter2)/d",
        "postgres://h/d?sslpassword=hunter2",
        "s3a://key:hunter2@bucket/d",
    ];
    for database in
        urls.map(DatabaseSpec::new).into_iter().chain([DatabaseSpec { login: typed, ..DatabaseSpec::default() }])
    {
        let spec = Spec::from(Import::table(database, "t", TargetSpec::new("out")));
        let refusal = serde_json::to_string(&spec).unwrap_err();
        assert!(!format!("{spec:?} {refusal}").contains("hunter2"));
    }
}
