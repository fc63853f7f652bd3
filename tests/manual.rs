//! The commands that the README and the manual show, run by a shell as they stand, but for hosts and names.

use std::fs;
use std::path::Path;

use crate::s3::Prefix;
use crate::support::*;

const TABLES: &str = "
    CREATE TABLE orders (id INT PRIMARY KEY, country TEXT, currency TEXT, total INT, placed_at DATETIME);
    INSERT INTO orders VALUES (1, 'FR', 'EUR', 10, '2024-03-05'), (2, 'US', 'USD', 20, '2024-04-05');
    CREATE TABLE customers (id INT PRIMARY KEY, updated_at DATETIME); INSERT INTO customers VALUES (1, '2024-03-05');
    CREATE TABLE users SELECT 'ann' AS user_name, 'sales' AS department; CREATE TABLE totals (day INT, total INT);
    CREATE TABLE movies (PRIMARY KEY (id)) SELECT 1 AS id, 'Up' AS title; CREATE TABLE emp LIKE movies; INSERT INTO emp SELECT * FROM movies";

/// Every block of shell commands on a page, each in a directory of its own. Returns how many there are.
fn run_blocks(page: &Path) -> usize {
    let text = fs::read_to_string(page).unwrap();
    let blocks: Vec<&str> = text.split("```sh\n").skip(1).filter_map(|rest| rest.split("```").next()).collect();
    for block in blocks.iter().filter(|block| cfg!(feature = "cluster") || !block.contains("--cluster")) {
        run_block(block);
    }
    blocks.len()
}

fn run_block(block: &str) {
    let (shop, other, scratch, prefix) =
        (Database::new(MYSQL, TABLES), Database::new(MYSQL, TABLES), Scratch::new(), Prefix::new());
    let user = shop.user("IDENTIFIED BY 'hunter2'", "ALL");
    shop.run(&format!("GRANT ALL ON {}.* TO {user}", other.name));
    let (cells, port) = ([(); 3].map(|()| HBase::absent()), free_ports(3));
    let postgres = block.contains("postgresql:").then(|| {
        Postgres::new(
            "CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT 1 AS id; CREATE TABLE sales.orders_copy (id int)",
        )
    });
    let hive = (block.contains("--hive") || block.contains("--hcatalog")).then(Hive::new);
    if let Some(hive) = &hive {
        hive.sql("CREATE TABLE totals (day INT, total INT) STORED AS PARQUET; INSERT INTO totals VALUES (1, 2); CREATE TABLE customers (id INT, name STRING) STORED AS PARQUET");
    }
    scratch.write(".shop.password", "hunter2\n");
    scratch.write("reports/totals/part-m-00000", "1,2\n");
    scratch.write("lines.txt", "1\tto be or not to be\n");
    let mut script = String::from(
        "trap 'kill $(jobs -p) 2>/dev/null || true; wait' EXIT; ladle() { \"$LADLE\" \"$@\" <<<hunter2; }\n",
    );
    let inputs = [
        ("reference/rates", "'EUR' AS currency, 2 AS rate"),
        ("changes", "1 AS id, 'new' AS name"),
        ("customers", "1 AS id, 'old' AS name"),
    ];
    for (path, row) in inputs.into_iter().filter(|_| block.contains("rates") || block.contains("--onto")) {
        script += &format!("ladle sql -e \"SELECT {row}\" --as-parquetfile --target-dir {path}\n");
    }
    if block.contains("jceks") {
        servers(&[
            "hadoop",
            "credential",
            "create",
            "shop.password",
            "-value",
            "hunter2",
            "-provider",
            &format!("jceks://file{}", scratch.path("shop.jceks").display()),
        ]);
    }
    let (hive_name, own) = (hive.as_ref().map_or("", |hive| &hive.name), scratch.path("").display().to_string());
    let mut changes = vec![
        ("tests/run".to_owned(), String::new()),
        ("cargo run --".into(), "ladle".into()),
        ("examples/".into(), project_path("examples/").display().to_string()),
        ("jdbc:mysql://db/shop_us".into(), other.url()),
        (
            "jdbc:postgresql://db/shop --username etl".into(),
            postgres.as_ref().map(Postgres::flags).unwrap_or_default().replace("--connect ", ""),
        ),
        ("--username etl".into(), format!("--username {user}")),
        ("s3a://lake".into(), prefix.uri.clone()),
        ("/etc/etl/".into(), own),
        ("--hive-import".into(), format!("--hive-import --hive-database {hive_name}")),
        ("10.0.0.1:50050".into(), format!("127.0.0.1:{port}")),
        ("10.0.0.2:50051".into(), format!("127.0.0.1:{}", port + 1)),
        // They must be the shell's own jobs, to be stopped. Each gets a moment to listen.
        ("ladle scheduler".into(), "\"$LADLE\" scheduler".into()),
        ("ladle executor".into(), "\"$LADLE\" executor".into()),
        (" &\n".into(), format!(" &\nuntil : <>/dev/tcp/127.0.0.1/{port}; do sleep 0.1; done\n")),
    ];
    changes.extend(
        ["shop_eu", "shop", "movielens", "reports", "hr"]
            .iter()
            .flat_map(|name| ["db", "localhost"].map(|host| (format!("jdbc:mysql://{host}/{name}"), shop.url()))),
    );
    changes.extend(
        ["reports", "out", "staging", "reference"]
            .iter()
            .flat_map(|top| [' ', '='].map(|before| (format!("{before}/{top}/"), format!("{before}{top}/")))),
    );
    changes.extend(["marts", "shop"].map(|name| (format!("-table {name}."), format!("-table {hive_name}."))));
    for (name, table) in ["emp", "lines", "counts"].iter().zip(&cells) {
        changes.extend(
            ["--hbase-table ", "hbase://"].map(|before| (format!("{before}{name}"), format!("{before}{}", table.name))),
        );
    }
    script += &changes.iter().fold(block.to_owned(), |block, (from, to)| block.replace(from, to));
    scratch.write("script", &script);
    let variables = [
        ("LADLE", env!("CARGO_BIN_EXE_ladle").into()),
        ("HOME", scratch.path("").display().to_string()),
        ("HADOOP_CONF_DIR", server_path("s3/conf")),
        ("HIVE_CONF_DIR", server_path("hive3/conf")),
    ];
    let shell = variables
        .iter()
        .fold(scratch.program(Path::new("/bin/bash"), "-ex script"), |shell, (name, value)| shell.env(name, value));
    cells[0].serves(shell).succeeds();
}

#[test]
fn every_command_that_is_shown_works() {
    let pages = fs::read_dir(project_path("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().is_some_and(|own| own == "md"));
    assert!(pages.chain([project_path("README.md")]).map(|page| run_blocks(&page)).sum::<usize>() >= 15);
}

#[test]
fn the_flags_that_the_manual_names_exist() {
    let scratch = Scratch::new();
    scratch.ladle("man --dir pages").succeeds();
    assert!(fs::read_to_string(scratch.path("pages/ladle-import.1")).unwrap().contains(r"\-\-split\-by"));
    // Unlike the help, the completions have Sqoop's flags that do nothing.
    let known = scratch.ladle("completions --shell bash").succeeds().stdout;
    let page = fs::read_to_string(project_path("docs/sqoop.md")).unwrap();
    let rows = page
        .lines()
        .filter(|line| ["| Same |", "| Better |", "| Ignored |"].iter().any(|start| line.starts_with(start)));
    let flags: Vec<&str> = rows
        .flat_map(|row| row.split('`'))
        .filter(|word| word.starts_with("--") && *word != "--options-file")
        .collect();
    assert!(flags.len() > 100, "{flags:?}");
    flags.iter().for_each(|flag| assert!(known.contains(&format!("{flag} ")), "{flag}"));
}
