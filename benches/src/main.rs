//! The floor of the import benchmark: reads a table's rows over several connections and discards them.

use std::thread;

use ladle_connectors::mysql::{Connection, Options};
use ladle_engine::{Error, Result};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let usage = || Error::usage("usage: floor URL USER TABLE INTEGER_KEY CONNECTIONS");
    let [url, user, table, key, connections] = arguments.as_slice() else { return Err(usage()) };
    let connections: i64 = connections.parse().map_err(|_| usage())?;
    let options = Options::parse(url.split_once("//").ok_or_else(usage)?.1, &[("user".into(), user.clone())])?;

    let bounds = Connection::open(&options)?.query(&format!("SELECT MIN({key}), MAX({key}) + 1 FROM {table}"))?;
    let bounds: Vec<i64> = bounds.concat().iter().flatten().filter_map(|bound| bound.parse().ok()).collect();
    let [least, end] = bounds[..] else { return Err(usage()) };
    let point = |share: i64| least + (end - least) * share / connections;
    let select =
        |share| format!("SELECT * FROM {table} WHERE {key} >= {} AND {key} < {}", point(share), point(share + 1));
    let rows: Result<usize> = thread::scope(|scope| {
        let options = &options;
        let readers: Vec<_> =
            (0..connections).map(select).map(|sql| scope.spawn(move || count(options, &sql))).collect();
        readers.into_iter().map(|reader| reader.join().map_err(|_| Error::internal("a reader panicked"))?).sum()
    });
    println!("{}", rows?);
    Ok(())
}

fn count(options: &Options, sql: &str) -> Result<usize> {
    let mut count = 0;
    Connection::open(options)?.read_packets(sql, |_, _, rows| {
        count += rows.len();
        Ok(())
    })?;
    Ok(count)
}
