//! The floor of the import benchmark: runs each query on a connection of its own, and discards the rows.

use std::thread;

use ladle_core::{Error, Result};
use ladle_databases::mysql::{Connection, Options};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let usage = || Error::usage("usage: floor URL USER QUERY...");
    let [url, user, queries @ ..] = arguments.as_slice() else { return Err(usage()) };
    let options = &Options::parse(url.split_once("//").ok_or_else(usage)?.1, &[("user".into(), user.clone())])?;
    let rows: Result<usize> = thread::scope(|scope| {
        let readers: Vec<_> = queries.iter().map(|sql| scope.spawn(move || count(options, sql))).collect();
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
