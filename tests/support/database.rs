//! A database for one test, reached through a client that is not ours.

use std::cell::RefCell;

use r2d2_mysql::mysql::prelude::Queryable;
use r2d2_mysql::mysql::{self, Conn, OptsBuilder, Row};

use super::unique_name;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Server {
    pub name: &'static str,
    pub port: u16,
}

pub const MYSQL: Server = Server { name: "mysql", port: 23306 };
pub const MARIADB: Server = Server { name: "mariadb", port: 23307 };
pub const ALL_SERVERS: [Server; 4] =
    [MYSQL, MARIADB, Server { name: "mysql57", port: 23308 }, Server { name: "mysql9", port: 23309 }];

/// Dropped with its accounts when the test ends.
pub struct Database {
    pub server: Server,
    pub name: String,
    connection: RefCell<Conn>,
    users: RefCell<Vec<String>>,
}

impl Database {
    pub fn new(server: Server, statements: &str) -> Self {
        let name = unique_name();
        let mut connection = connect(server, None);
        connection.query_drop(format!("CREATE DATABASE {name} CHARACTER SET utf8mb4")).unwrap();
        connection.query_drop(format!("USE {name}")).unwrap();
        let database = Self { server, name, connection: connection.into(), users: RefCell::default() };
        database.run(statements);
        database
    }

    /// With a table `numbers` of the `n` from 1 to `rows`.
    pub fn with_numbers(server: Server, rows: u32, statements: &str) -> Self {
        let database = Self::new(server, "CREATE TABLE numbers (n INT PRIMARY KEY); INSERT INTO numbers VALUES (1)");
        for have in (0..).map(|doublings| 1 << doublings).take_while(|have| *have < rows) {
            database.run(&format!("INSERT INTO numbers SELECT n + {have} FROM numbers WHERE n + {have} <= {rows}"));
        }
        database.run(statements);
        database
    }

    pub fn connect(&self) -> Conn {
        connect(self.server, Some(&self.name))
    }

    pub fn run(&self, statements: &str) {
        let mut connection = self.connection.borrow_mut();
        let fail = |error| panic!("{}: {error}", self.server.name);
        let mut results = connection.query_iter(format!("DO 0; {statements}")).unwrap_or_else(fail);
        while let Some(result) = results.iter() {
            result.for_each(|row| drop(row.unwrap_or_else(|error| panic!("{}: {error}", self.server.name))));
        }
    }

    /// Each row's cells joined by `|`.
    pub fn rows(&self, sql: &str) -> Vec<String> {
        let text = |value| {
            mysql::from_value::<Option<Vec<u8>>>(value)
                .map_or("NULL".into(), |bytes| String::from_utf8_lossy(&bytes).into_owned())
        };
        let line = |row: Row| row.unwrap().into_iter().map(text).collect::<Vec<_>>().join("|");
        self.connection.borrow_mut().query_map(sql, line).unwrap()
    }

    pub fn checksum(&self, table: &str) -> String {
        self.rows(&format!("CHECKSUM TABLE {table}"))[0].rsplit('|').next().unwrap().to_owned()
    }

    /// A new account, by name. `clause` follows `CREATE USER name`.
    pub fn user(&self, clause: &str, privileges: &str) -> String {
        let user = unique_name();
        self.run(&format!("CREATE USER {user} {clause}; GRANT {privileges} ON {}.* TO {user}", self.name));
        self.users.borrow_mut().push(user.clone());
        user
    }

    pub fn url(&self) -> String {
        format!("jdbc:mysql://localhost:{}/{}", self.server.port, self.name)
    }

    /// The ids of other connections that are running a statement like `pattern` in this database.
    pub fn running(&self, pattern: &str) -> Vec<String> {
        self.rows(&format!("SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND id <> CONNECTION_ID() AND info LIKE '{pattern}'"))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        let connection = self.connection.get_mut();
        let users = self.users.take().into_iter().map(|user| format!("DROP USER {user}"));
        for statement in
            ["SET lock_wait_timeout = 5".into(), format!("DROP DATABASE {}", self.name)].into_iter().chain(users)
        {
            let _ = connection.query_drop(statement);
        }
    }
}

fn connect(server: Server, database: Option<&str>) -> Conn {
    let options =
        OptsBuilder::new().ip_or_hostname(Some("127.0.0.1")).tcp_port(server.port).user(Some("root")).db_name(database);
    Conn::new(options.prefer_socket(false).init(vec!["SET NAMES utf8mb4"]))
        .unwrap_or_else(|error| panic!("{} is not running; tests/run starts it: {error}", server.name))
}
