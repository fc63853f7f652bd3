//! Saved jobs.

use crate::support::*;

const EMP: &str =
    "CREATE TABLE emp (id INT PRIMARY KEY, name TEXT); INSERT INTO emp VALUES (1, 'a'), (2, NULL), (4, 'd')";

fn job(scratch: &Scratch, flags: &str) -> Ladle {
    scratch.ladle(&format!("job {flags}")).env("HOME", scratch.path("").to_str().unwrap())
}

#[test]
fn a_job_keeps_its_mark_and_no_password() {
    let (database, scratch) = (Database::new(MYSQL, EMP), Scratch::new());
    let user = database.user("IDENTIFIED BY 'hunter2'", "SELECT");
    let command = format!(
        "import --connect {} --username {user} --password hunter2 --table emp -m 1 --incremental append --check-column id --last-value 1",
        database.url()
    );
    job(&scratch, &format!("-D mapreduce.output.basename=emp --create a/b -- {command}"))
        .succeeds()
        .logs(&["keeps no password"]);
    job(&scratch, &format!("--create a/b -- {command}")).fails(&["already exists"]);
    job(&scratch, "--create bad -- import --table emp").fails(&["--connect"]);
    assert_eq!(job(&scratch, "--list").succeeds().stdout, "Available jobs:\n  a/b\n");

    job(&scratch, "--exec a/b").input("hunter2\n").succeeds().logs(&["Updated data for job: a/b"]);
    database.run("INSERT INTO emp VALUES (3, 'late'), (5, 'e')");
    job(&scratch, "--exec a/b -- --password hunter2 --target-dir today").succeeds();
    job(&scratch, "--exec a/b -- --password hunter2").succeeds();
    assert_eq!([scratch.text("emp"), scratch.text("today")], ["2,null\n4,d\n3,late\n5,e\n", "3,late\n5,e\n"]);
    assert!(scratch.path("today/emp-m-00000").exists());
    database.run("CREATE TABLE other SELECT 900 AS id");
    job(&scratch, "--exec a/b -- --password hunter2 --table other").succeeds();
    scratch.ladle("import --table emp --delete-target-dir -D mapreduce.output.basename=emp").on(&database).succeeds();
    job(&scratch, "--exec a/b -- --password hunter2").fails(&["no mark"]);
    let shown = job(&scratch, "--show a/b").succeeds().stdout;
    assert!(
        shown.starts_with("Job: a/b\nTool: import\n") && shown.contains("\nincremental.last.value = 5\n"),
        "{shown}"
    );
    assert!(!(scratch.text(".ladle/jobs") + &shown).contains("hunter2"));
    job(&scratch, "--delete a/b").succeeds();
    job(&scratch, "--exec a/b").fails(&["no job a/b"]);
}

#[test]
fn the_jobs_that_sqoop_saved_are_taken_over_with_their_marks() {
    let (database, scratch) = (Database::new(MYSQL, EMP), Scratch::new());
    let (store, url, out) =
        (scratch.path("metastore.db").display().to_string(), database.url(), scratch.path("out").display().to_string());
    let line = format!(
        r#"sqoop job -Dsqoop.metastore.client.autoconnect.url=jdbc:hsqldb:file:{store};shutdown=true --create nightly -- import --connect {url}
        --username root --table emp -m 1 --where "name <> 'é' OR id = 2" --fields-terminated-by '\t' --null-string '\\N' --map-column-java id=Long
        --target-dir {out} --incremental append --check-column id --last-value 1"#
    );
    servers(&shlex::split(&line).unwrap().iter().map(String::as_str).collect::<Vec<_>>());
    job(&scratch, "--import-sqoop metastore.db.script").succeeds().logs(&["Took over the job nightly"]);
    job(&scratch, "--exec nightly").succeeds();
    assert_eq!(scratch.text("out"), "2\t\\N\n4\td\n");
    scratch.write("other", "a,b\n");
    job(&scratch, "--import-sqoop other").fails(&["holds no job"]);
}

/// Users may have such a file from any release, so this text never changes.
#[test]
fn a_version_1_job_runs() {
    let (database, scratch) = (Database::new(MYSQL, EMP), Scratch::new());
    let saved = r#"{"version": 1, "tool": "import", "arguments": ["--D=mapreduce.output.basename=e", "--table=emp", "--num-mappers=1"],
        "extras": [], "has_sqoop_defaults": false, "mark": null}"#;
    scratch.write("jobs/old.json", saved);
    job(&scratch, "--job-dir jobs --exec old --").on(&database).succeeds();
    assert_eq!(scratch.names("emp"), ["_SUCCESS", "e-m-00000"]);
}
