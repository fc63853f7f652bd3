//! Logging in: passwords, plugins and TLS.

use crate::support::*;

const PASSWORD: &str = "s3cret p@ss&é";

#[test]
fn every_way_of_giving_the_password_works_and_none_is_logged() {
    for server in ALL_SERVERS {
        let (database, scratch) = (Database::with_numbers(server, 1, ""), Scratch::new());
        let (user, url) = (database.user(&format!("IDENTIFIED BY '{PASSWORD}'"), "SELECT"), database.url());
        let encoded = "s3cret%20p%40ss%26%C3%A9";
        scratch.write("bare", PASSWORD);
        scratch.write("windows", format!("\u{feff}{PASSWORD}\r\n"));
        scratch.write("parameters", format!("\u{feff}# login\r\nuser = {user}\r\npassword: s3cret p@ss&\\u00e9\r\n"));
        for flags in [
            // First, so that the server has not cached the password, and RSA has to carry it.
            format!("--connect {url}?useSSL=false --username {user} --password '{PASSWORD}'"),
            format!("--connect {url} --username {user} -P"),
            format!("--connect {url} --username {user} --password-file bare"),
            format!("--connect {url} --username {user} --password-file windows"),
            format!("--connect {url} --username nobody --connection-param-file parameters"),
            format!("--connect '{url}?user={user}&password={encoded}'"),
            format!("--connect mysql://{user}:{encoded}@127.0.0.1:{}/{}", server.port, database.name),
        ] {
            let input = if flags.ends_with("-P") { format!("{PASSWORD}\n") } else { String::new() };
            let outcome = scratch.ladle(&format!("list-tables --verbose {flags}")).input(&input).succeeds();
            assert_eq!(outcome.stdout, "numbers\n");
            assert!(!outcome.log.contains("s3cret"));
        }
        let wrong = scratch
            .ladle(&format!("list-tables --connect '{url}?password=s3cret' --username {user}"))
            .fails(&["1045", "--password-file"]);
        assert!(!wrong.log.contains("s3cret"));
    }
}

#[test]
fn with_no_username_the_login_is_anonymous() {
    let database = Database::new(MARIADB, "CREATE USER IF NOT EXISTS ''@'%'");
    let url = format!("jdbc:mysql://localhost:{}/", MARIADB.port);
    let outcome =
        Scratch::new().ladle(&format!("eval --connect {url} -e 'select current_user() as u'")).start().finish();
    database.run("DROP USER ''@'%'");
    assert!(outcome.succeeded().stdout.contains("| @% "));
}

#[test]
fn tls_follows_connector_js_modes() {
    let (database, scratch) = (Database::new(MYSQL, ""), Scratch::new());
    let tls = server_path("tls");
    let import = |host: &str, parameters: &str, flags: &str| {
        let url = format!("jdbc:mysql://{host}:{}/{}?{parameters}", MYSQL.port, database.name);
        let is_encrypted =
            "select variable_value <> \"\" from performance_schema.session_status where variable_name = \"Ssl_cipher\"";
        scratch.import(&database, &format!("--connect '{url}' -e '{is_encrypted}' {flags}"))
    };
    let store = scratch.path("trust.p12").display().to_string();
    succeed(std::process::Command::new("openssl").args([
        "pkcs12",
        "-export",
        "-nokeys",
        "-in",
        &format!("{tls}/ca.pem"),
        "-out",
        &store,
        "-passout",
        "pass:open",
    ]));
    for (host, parameters, readers, expected) in [
        ("localhost", String::new(), &READERS[..], "1\n"),
        ("localhost", "sslMode=DISABLED".into(), &READERS, "0\n"),
        ("localhost", "useSSL=false".into(), &READERS, "0\n"),
        ("127.0.0.1", "sslMode=REQUIRED".into(), &READERS, "1\n"),
        ("127.0.0.1", format!("sslMode=VERIFY_CA&sslCa={tls}/ca.pem"), &READERS, "1\n"),
        ("localhost", format!("sslMode=VERIFY_IDENTITY&sslCa={tls}/ca.pem"), &READERS, "1\n"),
        (
            "localhost",
            format!("sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:{store}&trustCertificateKeyStorePassword=open"),
            &READERS[..1],
            "1\n",
        ),
    ] {
        for reader in readers {
            import(host, &parameters, &format!("--reader {reader}")).succeeds();
            assert_eq!(scratch.text("out"), expected, "{parameters} by {reader}");
        }
    }
    import("localhost", "useSSL=true&verifyServerCertificate=true", "").fails(&["not trusted", "sslCa="]);
    import("127.0.0.1", &format!("sslMode=VERIFY_IDENTITY&sslCa={tls}/ca.pem"), "").fails(&["mismatch"]);

    let user = database.user("REQUIRE X509", "SELECT");
    let list = |parameters: &str| {
        scratch.ladle(&format!("list-tables --username {user} --connect '{}?{parameters}'", database.url()))
    };
    list("").fails(&["Access denied"]);
    list(&format!("sslCert={tls}/client-cert.pem&sslKey={tls}/client-key.pem")).succeeds();
}

#[test]
fn a_host_list_fails_over_and_a_dead_server_is_named() {
    let (database, scratch) = (Database::with_numbers(MARIADB, 1, ""), Scratch::new());
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    let url = format!("jdbc:mariadb://{closed},127.0.0.1:{}/{}", MARIADB.port, database.name);
    assert_eq!(
        scratch.imported(&database, &format!("--table numbers --connect {url} --driver org.mariadb.jdbc.Driver")),
        "1\n"
    );
    scratch
        .import(&database, &format!("--table numbers --connect jdbc:mysql://{closed}/d"))
        .fails(&["cannot connect to", &closed]);
    scratch
        .import(&database, "--table numbers --connect jdbc:oracle:thin:@localhost")
        .fails(&["jdbc:mysql://host/database"]);
}

#[test]
fn an_account_with_few_connections_still_gets_every_row() {
    let (database, scratch) = (Database::with_numbers(MYSQL, 20_000, "ANALYZE TABLE numbers"), Scratch::new());
    let user = database.user("WITH MAX_USER_CONNECTIONS 2", "ALL");
    scratch
        .import(&database, &format!("--table numbers --username {user}"))
        .succeeds()
        .logs(&["one connection", "max_user_connections"]);
    assert_each_id_once(&scratch.text("out"), 20_000);
}
