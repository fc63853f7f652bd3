//! Kerberos, tokens, failover and credential stores, against servers that encrypt all their traffic.

use std::process::Command;

use crate::failures::{Gate, PADDED, ROWS};
use crate::support::*;

/// The user alice, with a ticket cache of her own.
struct Alice {
    scratch: Scratch,
    variables: Vec<(&'static str, String)>,
    keytab: String,
    /// A path from her home.
    own: String,
}

impl Alice {
    fn new() -> Self {
        let (scratch, home) = (Scratch::new(), server_path(""));
        let files = [
            ("KRB5_CONFIG", "kdc/krb5.conf"),
            ("HADOOP_CONF_DIR", "hdfs-secure/conf"),
            ("HIVE_CONF_DIR", "hive-secure/conf"),
            ("HBASE_CONF_DIR", "hbase-secure/conf"),
        ];
        let mut variables = Vec::from(files.map(|(name, path)| (name, format!("{home}{path}"))));
        variables.push(("KRB5CCNAME", scratch.path("tickets").to_str().unwrap().into()));
        Self { scratch, variables, keytab: format!("{home}kdc/data/alice.keytab"), own: unique_name() }
    }

    fn kinit(&self, lifetime: &str) {
        succeed(
            Command::new("kinit")
                .args(["-l", lifetime, "-k", "-t", &self.keytab, "alice"])
                .envs(self.variables.clone()),
        );
    }

    fn kdestroy(&self) {
        std::fs::remove_file(self.scratch.path("tickets")).unwrap();
    }

    /// `~` stands for her own path, and `KEYTAB` for the flags that log her in.
    fn ladle(&self, line: &str) -> Ladle {
        let line =
            line.replace('~', &self.own).replace("KEYTAB", &format!("--keytab {} --principal alice", self.keytab));
        self.variables.iter().fold(self.scratch.ladle(&line), |ladle, (name, value)| ladle.env(name, value))
    }

    fn java(&self, line: &str) -> String {
        let words = line.replace('~', &self.own);
        succeed(
            Command::new(project_path("tests/servers.sh"))
                .args(words.split(' '))
                .envs(self.variables.clone())
                .current_dir(self.scratch.path("")),
        )
    }
}

#[test]
fn hdfs_takes_a_ticket_a_keytab_or_a_delegation_token() {
    let (database, alice) = (Database::with_numbers(MYSQL, 4, ""), Alice::new());
    let import = |n: u32, login: &str| {
        alice.ladle(&format!("import --table numbers --where n={n} -m 1 --append --target-dir ~ {login}")).on(&database)
    };
    import(1, "").fails(&["Kerberos", "kinit"]);
    import(1, "KEYTAB").succeeds();
    alice.kinit("1h");
    import(2, "").succeeds();
    alice.java("hadoop fetchdt --renewer alice token");
    alice.kdestroy();
    import(3, "").env("HADOOP_TOKEN_FILE_LOCATION", alice.scratch.path("token").to_str().unwrap()).succeeds();
    import(4, "-tokenCacheFile token").succeeds();
    alice.kinit("1h");
    assert_eq!(alice.java("hadoop fs -cat /user/alice/~/part*"), "1\n2\n3\n4\n");
}

#[test]
fn the_metastore_and_hbase_take_a_ticket_or_a_keytab() {
    let (database, alice) = (Database::with_numbers(MYSQL, ROWS, PADDED), Alice::new());
    alice.ladle("import --table t --hive-import --hive-table ~ --external-table-dir ~ KEYTAB").on(&database).succeeds();
    alice
        .ladle("import --table t --hbase-table ~ --column-family f --hbase-create-table KEYTAB")
        .on(&database)
        .succeeds();
    alice.kinit("1h");
    assert_each_id_once(&alice.java("hadoop fs -cat ~/part*").replace('\u{1}', ","), ROWS);
    let join = "SELECT count(*) FROM a JOIN b ON a.pad = b.pad";
    let sql = format!("sql --source a=hive://~ --source b=hbase://~ --source-schema 'b=f:pad TEXT' -e '{join}'");
    assert!(alice.ladle(&sql).succeeds().stdout.contains(&ROWS.to_string()));
}

#[test]
fn an_expired_ticket_and_a_wrong_keytab_are_named_by_each_client() {
    let alice = Alice::new();
    alice.kinit("1s");
    std::thread::sleep(std::time::Duration::from_secs(2));
    for source in ["~", "hive://~", "hbase://~"] {
        let sql = format!("sql --source t={source} -e 'SELECT * FROM t'");
        alice.ladle(&sql).fails(&["expired", "kinit"]);
        alice.ladle(&format!("{sql} --keytab {} --principal bob", alice.keytab)).fails(&["Kerberos", "--keytab"]);
    }
}

#[test]
fn a_write_goes_on_through_a_failover() {
    let (database, alice) = (Database::with_numbers(MYSQL, ROWS, PADDED), Alice::new());
    let admin = Alice::new();
    succeed(
        Command::new("kinit")
            .args(["-k", "-t", &server_path("kdc/data/servers.keytab"), "hdfs/localhost"])
            .envs(admin.variables.clone()),
    );
    let [old, new] =
        if admin.java("hadoop haadmin -getServiceState a").trim() == "active" { ["a", "b"] } else { ["b", "a"] };
    let gate = Gate::close(&database);
    let import = alice
        .ladle(&format!("import --table t -m 1 --target-dir ~ -D dfs.blocksize=2097152 KEYTAB {}", gate.at(ROWS / 2)))
        .on(&database)
        .start();
    gate.await_arrival();
    admin.java(&format!("hadoop haadmin -transitionToStandby {old}"));
    drop(gate);
    admin.java(&format!("hadoop haadmin -transitionToActive {new}"));
    import.finish().succeeded();
    assert_each_id_once(&admin.java(&format!("hadoop fs -cat /user/alice/{}/part*", alice.own)), ROWS);
}

#[test]
fn passwords_and_s3_keys_come_from_a_credential_store() {
    let (database, alice) = (Database::with_numbers(MYSQL, 1, ""), Alice::new());
    let user = database.user("IDENTIFIED BY 'hunter2'", "SELECT");
    alice.kinit("1h");
    for (alias, value) in
        [("My.Password", "hunter2"), ("fs.s3a.access.key", "test-access"), ("fs.s3a.secret.key", "test-s3cr3t")]
    {
        alice.java(&format!(
            "hadoop credential create {alias} -value {value} -provider jceks://hdfs/user/alice/~.jceks"
        ));
    }
    let import = |alias: &str| {
        let stores =
            "hadoop.security.credential.provider.path=jceks://file/absent.jceks,jceks://hdfs@secure/user/alice/~.jceks";
        // The keys that are given here are wrong, and the store's win.
        let s3 = "-D fs.s3a.endpoint=http://127.0.0.1:28333 -D fs.s3a.access.key=a -D fs.s3a.secret.key=b --target-dir s3a://ladle/~";
        alice
            .ladle(&format!(
                "import -D {stores} --table numbers --username {user} --password-alias {alias} --verbose {s3}"
            ))
            .on(&database)
    };
    assert!(!import("My.Password").succeeds().log.contains("hunter2"));
    import("other").fails(&["no credential store has the alias other"]);
    import("My.Password").env("HADOOP_CREDSTORE_PASSWORD", "wrong").fails(&["has another password"]);
}
