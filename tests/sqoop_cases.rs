//! What the real Sqoop wrote, as `sqoop/record.py` recorded it, is what ladle writes.

use crate::support::*;

pub const TABLES: &str = include_str!("sqoop/tables.sql");

#[test]
fn output_is_sqoops_byte_for_byte_on_every_server_with_both_readers() {
    let cases: Vec<serde_json::Value> = serde_json::from_str(include_str!("sqoop/cases.json")).unwrap();
    let cases: Vec<(&str, &str)> =
        cases.iter().filter_map(|case| Some((case["command"].as_str()?, case["output"].as_str()?))).collect();
    assert!(cases.len() > 25);
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::new(server, TABLES), Scratch::new());
        for (command, expected) in &cases {
            match command.strip_prefix("import ") {
                Some(flags) => READERS.iter().for_each(|reader| {
                    let text = scratch.imported(&database, &format!("{flags} --reader {reader}"));
                    assert_eq!(text, *expected, "{command} on {} by {reader}", server.name);
                }),
                None => assert_eq!(
                    scratch.ladle(command).on(&database).succeeds().stdout,
                    *expected,
                    "{command} on {}",
                    server.name
                ),
            }
        }
    }
}

#[test]
fn run_as_sqoop_parquet_has_sqoops_names_types_and_values() {
    let (database, scratch) = (Database::new(MYSQL, TABLES), Scratch::new());
    scratch.linked("sqoop", "import --table samples --as-parquetfile").on(&database).succeeds();
    assert_eq!(read_typed(&scratch.path("samples")), read_typed(&project_path("tests/sqoop/files/parquet")));
}

#[test]
fn sqoops_types_win_in_a_directory_that_sqoop_wrote() {
    let (database, scratch) = (Database::new(MYSQL, TABLES), Scratch::new());
    let original = project_path("tests/sqoop/files/parquet");
    let file = std::fs::read_dir(&original).unwrap().next().unwrap().unwrap();
    scratch.write("samples/0.parquet", std::fs::read(file.path()).unwrap());
    for flag in ["--append", "--delete-target-dir", "--delete-target-dir"] {
        let target = scratch.path("samples");
        scratch
            .ladle(&format!("import --table samples --as-parquetfile {flag} --target-dir file://{}", target.display()))
            .on(&database)
            .succeeds();
        assert_eq!(read_typed(&target)["types"], read_typed(&original)["types"]);
    }
    database.run("ALTER TABLE samples MODIFY exact DATETIME(6); UPDATE samples SET exact = '2020-01-01 00:00:00.0001' WHERE id = 2");
    scratch.ladle("import --table samples --as-parquetfile --append").on(&database).fails(&[
        "id = 2",
        "column exact",
        "--types real",
    ]);
}
