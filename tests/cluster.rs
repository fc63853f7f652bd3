//! Jobs on a scheduler and two executors, each a process of its own.

use rustix::process::Signal;

use crate::failures::{PADDED, ROWS};
use crate::postgres_import::LARGE;
use crate::s3::Prefix;
use crate::support::*;

struct Cluster {
    flag: String,
    executors: Vec<Running>,
    scheduler: Running,
    /// The executors' directory is not the client's.
    _home: Scratch,
}

impl Cluster {
    fn start(settings: impl Fn(Ladle) -> Ladle) -> Self {
        let (port, home) = (free_ports(5), Scratch::new());
        let (flag, temporary) = (format!("--cluster df://127.0.0.1:{port}"), home.path(""));
        let scheduler = home.ladle(&format!("scheduler --bind 127.0.0.1:{port}")).start();
        let await_port =
            |port| wait_until("a process listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        await_port(port);
        let executor = |port| {
            settings(home.ladle(&format!("executor {flag} --bind 127.0.0.1:{port} --tasks 1")))
                .env("TMPDIR", temporary.to_str().unwrap())
                .start()
        };
        let executors = vec![executor(port + 1), executor(port + 3)];
        [port + 1, port + 3].into_iter().for_each(await_port);
        Self { flag, executors, scheduler, _home: home }
    }

    /// What the scheduler and each executor logged.
    fn stop(self) -> Vec<String> {
        let stop = |process: Running| {
            process.signal(Signal::KILL);
            process.finish().log
        };
        [self.scheduler].into_iter().chain(self.executors).map(stop).collect()
    }
}

#[test]
fn imports_and_sql_give_the_local_rows_and_no_password_travels() {
    let (database, scratch) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new());
    let cluster = Cluster::start(|ladle| ladle);
    let user = database.user("IDENTIFIED BY 'hunter2'", "SELECT, LOCK TABLES");
    scratch.write("secret", "hunter2\n");
    let run = |line: &str| {
        scratch.ladle(&format!("{line} {} --username {user} --password-file secret", cluster.flag)).on(&database)
    };
    run("import --table t").fails(&["one snapshot", "--consistency none"]);
    scratch
        .ladle(&format!("import --table t --password hunter2 {}", cluster.flag))
        .on(&database)
        .fails(&["no password is sent"]);
    run("import --table t --consistency none --min-rows 40001").fails(&["40000 row(s)"]);
    run("import --table t --consistency none --map-column-java pad=Integer").fails(&["column pad holds", "pad=String"]);
    assert_eq!(scratch.names(""), ["secret"]);

    let jobs = [
        ("import --table t --consistency none --validate", 4),
        ("import --table t -m 1", 1),
        ("import --table t --consistency none --transform 'SELECT n, length(pad) FROM t WHERE n > 0' -m 3", 3),
        ("sql --consistency none -e 'SELECT n, 1 FROM t' -m 2", 2),
        ("sql -e 'SELECT t.n FROM t JOIN numbers USING (n) ORDER BY 1'", 1),
        ("sql --source f=0 -e 'SELECT line FROM f' --allow-ambiguous-text -m 2", 2),
        ("import --table t --incremental append --check-column n -m 2", 2),
    ];
    for (index, (line, files)) in jobs.into_iter().enumerate() {
        run(&format!("{line} --target-dir {index}")).succeeds().logs(&["Retrieved 40000 records"]);
        assert_each_id_once(&scratch.text(&index.to_string()), ROWS);
        assert_eq!(scratch.parts(&index.to_string()).len(), files, "{line}");
    }
    assert!(scratch.names("").iter().all(|name| !name.starts_with('.')));
    let logs = cluster.stop();
    assert!(
        logs.iter().all(|log| !log.contains("hunter2")) && logs[1..].iter().all(|log| log.contains("Finished task")),
        "{logs:?}"
    );
}

#[test]
fn executors_write_to_hive_and_s3() {
    let (database, scratch, hive, prefix) = (Postgres::new(LARGE), Scratch::new(), Hive::new(), Prefix::new());
    let keys = format!("-conf {}", server_path("s3/conf/core-site.xml"));
    let cluster = Cluster::start(|ladle| hive.serves(ladle));
    let import = |flags: &str| {
        hive.serves(scratch.ladle(&format!("import {} --table t {} {flags}", database.flags(), cluster.flag)))
            .succeeds()
    };
    import(&format!(
        "--hive-import --hive-database {} --as-parquetfile --transform 'SELECT n, n % 3 AS k FROM t' --partition-by k",
        hive.name
    ));
    assert_eq!(
        hive.sql("SELECT k, count(*), count(DISTINCT n) FROM t GROUP BY k ORDER BY k"),
        ["0|13333|13333", "1|13334|13334", "2|13333|13333"]
    );
    import(&format!("{keys} --target-dir {}/t", prefix.uri));
    let copy = prefix.fetch();
    assert_eq!(copy.names("all"), ["t"]);
    assert_each_id_once(&copy.text("all/t"), 40_000);
}

#[test]
fn a_killed_executors_tasks_are_done_again_in_the_same_snapshot() {
    let (database, scratch) = (Postgres::new(LARGE), Scratch::new());
    let mut cluster = Cluster::start(|ladle| ladle);
    // Both executors are held, each in the middle of a file.
    database.close_gate(9000);
    let import = scratch
        .ladle(&format!("import {} --table t --where 'gate(n % 10000)' {}", database.flags(), cluster.flag))
        .start();
    let held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'PgSleep'";
    wait_until("both are at the gate", || database.rows(held) == ["2"]);
    database.rows("UPDATE t SET n = -n");
    cluster.executors.pop();
    database.open_gate();
    import.finish().succeeded();
    assert_each_id_once(&scratch.text("t"), 40_000);
    assert_eq!((scratch.names(""), scratch.parts("t").len()), (vec!["t".into()], 4));
}

#[test]
fn a_cancelled_job_stops_its_tasks_and_a_cluster_that_is_gone_fails_cleanly() {
    let (database, scratch) = (Postgres::new(LARGE), Scratch::new());
    let cluster = Cluster::start(|ladle| ladle);
    database.close_gate(1);
    let line = format!("import {} --table t --where 'gate(n)' {}", database.flags(), cluster.flag);
    let import = scratch.ladle(&line).start();
    let held = database.await_arrival();
    import.signal(Signal::TERM);
    import.finish().failed(&["cancelled"]);
    wait_until("the task has stopped", || {
        database.rows(&format!("SELECT 1 FROM pg_stat_activity WHERE pid = {held}")).is_empty()
    });
    cluster.stop();
    scratch.ladle(&line).fails(&["no `ladle scheduler` answers"]);
    assert!(!scratch.path("t").exists());
}

#[test]
fn an_export_asks_for_its_waiver_and_a_task_that_committed_is_not_repeated() {
    let (database, scratch) = (Postgres::new(LARGE), Scratch::new());
    let mut cluster = Cluster::start(|ladle| ladle);
    scratch.ladle(&format!("import {} --table t -m 1", database.flags())).succeeds();
    for (index, lines) in scratch.text("t").lines().collect::<Vec<_>>().chunks(10_000).enumerate() {
        scratch.write(&format!("in/{index}"), lines.join("\n"));
    }
    // The first two tasks commit, one on each executor. Their replies are then lost with the one that is killed.
    database.close_gate(0);
    database.rows("CREATE TABLE copy (LIKE t)");
    database.rows(
        "CREATE SEQUENCE begun; CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
         IF NEW.n % 10000 = 5000 AND nextval('begun') > 2 THEN PERFORM gate(0); END IF; RETURN NEW; END $$;
         CREATE TRIGGER hold BEFORE INSERT ON copy FOR EACH ROW EXECUTE FUNCTION hold()",
    );
    let line = format!("export {} --table copy --export-dir in {}", database.flags(), cluster.flag);
    scratch.ladle(&line).fails(&["all or nothing", "--commit-each-task"]);
    let export = scratch.ladle(&format!("{line} --commit-each-task")).start();
    wait_until("two tasks are committed, and two are held", || {
        database.rows("SELECT last_value, (SELECT count(*) FROM copy) FROM begun") == ["4|20000"]
    });
    cluster.executors.pop();
    database.open_gate();
    export.finish().succeeded().logs(&["Exported 40000 records"]);
    assert_eq!(database.rows("SELECT count(*), count(DISTINCT n) FROM copy"), ["40000|40000"]);
    assert_eq!(database.rows(r"SELECT relname FROM pg_class WHERE relname LIKE '\_ladle%'"), [""; 0]);

    let mysql = Database::new(MYSQL, "CREATE TABLE t (n INT, pad TEXT)");
    scratch
        .ladle(&format!("export --table t --export-dir in --commit-each-task {}", cluster.flag))
        .on(&mysql)
        .succeeds();
    assert_eq!(
        (mysql.rows("SELECT COUNT(*), COUNT(DISTINCT n) FROM t"), mysql.rows("SHOW TABLES")),
        (vec!["40000|40000".into()], vec!["t".into()])
    );
}
