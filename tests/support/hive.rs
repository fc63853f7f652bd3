//! A Hive database for one test, seen through Spark with Hive's own SerDes and through an outside Thrift client.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use super::{Ladle, server_path, unique_name};

pub const METASTORES: [u16; 3] = [29082, SPARKS_METASTORE, 29084];
const SPARKS_METASTORE: u16 = 29083;

/// Sends one line to a helper on a loopback port, and returns all that it answers.
pub fn ask(port: u16, line: &str) -> String {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).expect("a server is not running; tests/run starts them");
    let mut reply = String::new();
    writeln!(stream, "{line}").and_then(|()| stream.read_to_string(&mut reply)).unwrap();
    reply
}

#[track_caller]
fn call(request: Value) -> Value {
    let mut reply: Value = serde_json::from_str(&ask(29090, &request.to_string())).unwrap();
    assert!(reply["error"].is_null(), "{request}: {}", reply["error"]);
    reply["ok"].take()
}

/// Dropped with its tables when the test ends.
pub struct Hive {
    port: u16,
    pub name: String,
    hadoop_conf: String,
}

impl Hive {
    pub fn new() -> Self {
        Self::at(SPARKS_METASTORE)
    }

    pub fn at(port: u16) -> Self {
        let name = unique_name();
        call(json!(["create_database", port, name]));
        Self { port, name, hadoop_conf: server_path("hdfs/conf") }
    }

    /// Gives the command the cluster's settings, and the name of the user that runs the servers.
    pub fn serves(&self, ladle: Ladle) -> Ladle {
        let hive_conf = self.hadoop_conf.replace("hdfs/conf", &format!("hive{}/conf", self.port % 10));
        ladle.env("HADOOP_CONF_DIR", &self.hadoop_conf).env("HIVE_CONF_DIR", &hive_conf)
    }

    /// The last statement's rows, each with its cells joined by `|`.
    #[track_caller]
    pub fn sql(&self, statements: &str) -> Vec<String> {
        if self.port != SPARKS_METASTORE {
            call(json!(["mirror", self.port, self.name]));
        }
        serde_json::from_value(call(json!(["sql", self.name, statements]))).unwrap()
    }

    #[track_caller]
    pub fn describe(&self, table: &str) -> Value {
        call(json!(["describe", self.port, self.name, table]))
    }

    pub fn set_properties(&self, table: &str, properties: Value) {
        call(json!(["set_parameters", self.port, self.name, table, properties]));
    }
}

impl Drop for Hive {
    fn drop(&mut self) {
        for port in [self.port, SPARKS_METASTORE].into_iter().filter(|_| !std::thread::panicking()) {
            ask(29090, &json!(["drop_database", port, self.name]).to_string());
        }
    }
}
