//! S3 on a real server, read back by pyarrow's client. Every run is given its keys and the loopback endpoint.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use crate::failures::{PADDED, ROWS};
use crate::support::*;

/// A directory in the bucket for one test.
pub struct Prefix {
    pub uri: String,
    conf: String,
}

impl Prefix {
    pub fn new() -> Self {
        Self { uri: format!("s3a://ladle/{}", unique_name()), conf: server_path("s3/conf") }
    }

    /// `~` stands for the prefix.
    pub fn ladle(&self, scratch: &Scratch, line: &str) -> Ladle {
        scratch.ladle(&line.replace('~', &self.uri)).env("HADOOP_CONF_DIR", &self.conf)
    }

    /// A copy of all its objects, in `all`.
    pub fn fetch(&self) -> Scratch {
        let (copy, script) = (Scratch::new(), project_path("tests/readers/s3.py"));
        servers(&[
            "python",
            script.to_str().unwrap(),
            "fetch",
            &self.uri["s3a://".len()..],
            copy.path("all").to_str().unwrap(),
        ]);
        copy
    }
}

#[test]
fn a_directory_is_created_added_to_replaced_and_read() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, ROWS, PADDED), Scratch::new(), Prefix::new());
    let run = |line: &str| prefix.ladle(&scratch, line).on(&database);
    run("import --table t -m 2 --target-dir ~/t -D fs.s3a.multipart.size=5M --validate").succeeds();
    run("import --table t --target-dir ~/t").fails(&["already exists"]);
    run("import --table t -m 2 --target-dir ~/streamed -D fs.s3a.largest.copy=1K --resume").succeeds();
    run("import --table numbers --where 'n < 3' -m 2 --target-dir ~/small").succeeds();
    run("import --table numbers --where 'n = 3' -m 1 --target-dir ~/small --append").succeeds();
    run("import --table numbers --where 'n < 9' --target-dir ~/replaced").succeeds();
    run("import --table numbers --where 'n = 9' -m 1 --target-dir ~/replaced --delete-target-dir").succeeds();
    run("import --table numbers --target-dir ~/failed --min-rows 99999").fails(&["--min-rows"]);
    let copy = prefix.fetch();
    assert_eq!(copy.names("all"), ["replaced", "small", "streamed", "t"]);
    assert_eq!(copy.names("all/small"), ["_SUCCESS", "part-m-00000", "part-m-00001", "part-m-00002"]);
    assert_eq!((copy.text("all/small"), copy.parts("all/replaced")), ("1\n2\n3\n".into(), vec!["9\n".into()]));
    ["all/t", "all/streamed"].iter().for_each(|directory| assert_each_id_once(&copy.text(directory), ROWS));

    database.run("CREATE TABLE copy LIKE t");
    run(&format!("export --table copy --export-dir {}/t/part-*", prefix.uri.replace("s3a:", "s3:"))).succeeds();
    assert_eq!(database.checksum("copy"), database.checksum("t"));
}

#[test]
fn partitions_increments_and_merges_work_there() {
    let table = "CREATE TABLE t (id INT PRIMARY KEY, k TEXT, v TEXT, at TIMESTAMP(6) DEFAULT NOW(6) ON UPDATE NOW(6)); INSERT INTO t (id, k, v) VALUES (1, 'a/é 1', 'old'), (2, 'b', 'kept')";
    let (database, scratch, prefix) = (Database::new(MYSQL, table), Scratch::new(), Prefix::new());
    let import = "import --table t --columns id,k,v --partition-by k --as-parquetfile --target-dir ~/t --incremental lastmodified --check-column at --merge-key id";
    prefix.ladle(&scratch, import).on(&database).succeeds();
    database.run("UPDATE t SET v = 'new' WHERE id = 1");
    prefix.ladle(&scratch, import).on(&database).succeeds().logs(&["Retrieved 1 records"]);
    prefix.ladle(&scratch, "sql --source t=~/t -e 'SELECT id, k, v FROM t ORDER BY id' --target-dir out").succeeds();
    assert_eq!(scratch.text("out"), "1,a/é 1,new\n2,b,kept\n");
    let copy = prefix.fetch();
    assert_eq!(copy.names("all/t"), [".ladle", "_SUCCESS", "k=a%2Fé 1", "k=b"]);
    assert_eq!(read_typed(&copy.path("all/t/k=a%2Fé 1"))["rows"], serde_json::json!([["1", "new"]]));
}

/// Passes requests on to the server, until so many that change something have gone by. Returns its port, and what
/// tells of that moment, from which on nothing more gets through.
fn failing_after(changes: isize) -> (u16, mpsc::Receiver<()>) {
    let (listener, left, (stop, stopped)) =
        (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::new(AtomicIsize::new(changes)), mpsc::channel());
    let port = listener.local_addr().unwrap().port();
    let serve = move |mut client: TcpStream| {
        let (mut server, left, stop) = (TcpStream::connect("127.0.0.1:28333").unwrap(), left.clone(), stop.clone());
        let (mut answers, mut back) = (server.try_clone().unwrap(), client.try_clone().unwrap());
        thread::spawn(move || io::copy(&mut answers, &mut back));
        thread::spawn(move || {
            let mut bytes = [0; 1 << 16];
            while let Ok(length @ 1..) = client.read(&mut bytes) {
                let is_change = [&b"PUT /"[..], b"POST /", b"DELETE /"].iter().any(|verb| bytes.starts_with(verb));
                if is_change && left.fetch_sub(1, Ordering::SeqCst) <= 0 {
                    let _ = stop.send(());
                    break;
                }
                server.write_all(&bytes[..length]).unwrap();
            }
            let _ = io::copy(&mut client, &mut io::sink()).and(server.shutdown(std::net::Shutdown::Both));
        });
    };
    thread::spawn(move || listener.incoming().flatten().for_each(serve));
    (port, stopped)
}

#[test]
fn a_kill_at_any_request_and_a_rerun_neither_lose_nor_repeat_a_row() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, 4, ""), Scratch::new(), Prefix::new());
    let modes = [("new", ""), ("added", "--incremental append --check-column n"), ("replaced", "--delete-target-dir")];
    let mut kills = 0;
    for (mode, flags) in modes {
        for changes in 0.. {
            let import = |more: &str| {
                prefix
                    .ladle(&scratch, &format!("import --table numbers --target-dir ~/{mode}{changes} {flags} {more}"))
                    .on(&database)
            };
            if mode != "new" {
                database.run("DELETE FROM numbers WHERE n > 3");
                import("-m 3").succeeds();
                database.run("INSERT INTO numbers VALUES (4)");
            }
            let (port, stopped) = failing_after(changes);
            let mut running = import(&format!("-m 2 -D fs.s3a.endpoint=http://127.0.0.1:{port}")).start();
            wait_until("the run ends or is stopped", || {
                running.has_ended() || stopped.try_recv().inspect(|()| kills += 1).is_ok()
            });
            if running.has_ended() {
                running.finish().succeeded();
                break;
            }
            drop(running);
            let rerun = import("-m 2").start().finish();
            assert!(rerun.code == Some(0) || (mode == "new" && rerun.log.contains("already exists")), "{}", rerun.log);
        }
    }
    let copy = prefix.fetch();
    for directory in copy.names("all").iter().filter(|name| !name.starts_with('.')) {
        assert_each_id_once(&copy.text(&format!("all/{directory}")), 4);
        assert!(copy.path(&format!("all/{directory}/_SUCCESS")).exists(), "{directory}");
    }
    assert!(kills > 24, "{kills}");
}

#[test]
fn a_killed_first_import_stays_in_its_prefix_and_a_killed_append_is_undone() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, 3, ""), Scratch::new(), Prefix::new());
    let import =
        |flags: &str| prefix.ladle(&scratch, &format!("import --table numbers --append {flags}")).on(&database);
    let kill = |changes, flags: &str| {
        let (port, stopped) = failing_after(changes);
        let _running = import(&format!("{flags} -D fs.s3a.endpoint=http://127.0.0.1:{port}")).start();
        stopped.recv().unwrap();
    };
    kill(2, "--target-dir ~/new -m 2");
    prefix.ladle(&scratch, "sql --source t=~/new -e 'SELECT * FROM t'").fails(&["does not exist"]);
    import("--target-dir ~/t --where n=1 -m 1").succeeds();
    // By then it has copied one of its two parts.
    kill(12, "--target-dir ~/t --where 'n > 1' -m 2");
    import("--target-dir ~/t --where n=2 -m 1").succeeds().logs(&["Undid"]);
    let copy = prefix.fetch();
    assert_eq!((copy.names("all"), copy.text("all/t")), (vec!["new".into(), "t".into()], "1\n2\n".into()));
}

#[test]
fn appends_at_the_same_time_all_arrive() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, 6, ""), Scratch::new(), Prefix::new());
    let append = |n| {
        prefix
            .ladle(&scratch, &format!("import --table numbers --where n={n} -m 1 --target-dir ~/t --append"))
            .on(&database)
            .start()
    };
    (1..=6).map(append).collect::<Vec<_>>().into_iter().for_each(|running| drop(running.finish().succeeded()));
    assert_each_id_once(&prefix.fetch().text("all/t"), 6);
}

#[test]
fn a_wrong_key_and_a_missing_bucket_are_named() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, 1, ""), Scratch::new(), Prefix::new());
    let cases = [
        ("~/t -D fs.s3a.secret.key=hunter2", "check fs.s3a.access.key and fs.s3a.secret.key"),
        ("~/t -D fs.s3a.bucket.ladle.access.key=other", "InvalidAccessKeyId"),
        ("s3a://no-such-bucket/t", "the bucket does not exist"),
        ("s3a://id:hunter2@ladle/t", "s3a://bucket/path"),
        ("~/t --transform 'SELECT n, \"a\u{85}\" AS k FROM source' --partition-by k", "U+0085"),
        ("gs://ladle/t", "cannot use gs://"),
    ];
    for (rest, words) in cases {
        let log = prefix
            .ladle(&scratch, &format!("import --table numbers --verbose --target-dir {rest}"))
            .on(&database)
            .fails(&[words])
            .log;
        assert!(!log.contains("hunter2") && !log.contains("s3cr3t"), "{log}");
    }
}

#[test]
fn only_https_needs_ca_certificates() {
    let (database, scratch, prefix) = (Database::with_numbers(MYSQL, 1, ""), Scratch::new(), Prefix::new());
    let nowhere = scratch.path("no-certificates");
    std::fs::create_dir(&nowhere).unwrap();
    let import = |flags: &str| {
        prefix
            .ladle(&scratch, &format!("import --table numbers --target-dir ~/t {flags}"))
            .env("SSL_CERT_FILE", "/dev/null")
            .env("SSL_CERT_DIR", nowhere.to_str().unwrap())
            .on(&database)
    };
    import("-D fs.s3a.endpoint=https://127.0.0.1:28333").fails(&["CA certificates", "SSL_CERT_FILE"]);
    import("").succeeds();
    assert_eq!(prefix.fetch().text("all/t"), "1\n");
}

#[test]
fn a_listing_that_is_not_found_is_not_taken_for_an_empty_one() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let _ = client.read(&mut [0; 8192]);
            let _ = client.write_all(b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
        }
    });
    let line = format!("sql -D fs.s3a.endpoint=http://127.0.0.1:{port} --source t=~/t -e 'SELECT * FROM t'");
    Prefix::new().ladle(&Scratch::new(), &line).fails(&["list-type=2", "404"]);
}
