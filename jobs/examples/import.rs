//! An import without the command line: `cargo run -p ladle-connectors --example import -- URL TABLE DIRECTORY`.

use ladle_core::{Error, Job, Result};
use ladle_databases::database::{Database, ReadOptions, Selection};
use ladle_jobs::nightly::{Checks, deliver};
use ladle_lake::files::{FileFormat, FileTarget};
use ladle_lake::target::Target;
use ladle_storage::{Configuration, Location};

const CONNECTIONS: usize = 4;

/// Writes a table to a new directory of Parquet files, and returns its number of rows.
fn import(url: &str, table: &str, directory: &str) -> Result<u64> {
    // Another thread can watch a clone of the job, or cancel it.
    let job = Job::default();
    let mut source = Database::parse(url, &[])?.source(&Selection::table(table), &ReadOptions::default(), &job)?;
    let directory = Location::resolve(directory, &Configuration::from_environment()?)?;
    let target = FileTarget::new(directory, FileFormat::Parquet).plan(source.schema(), &mut || source.time_zone())?;
    deliver(source, target, &Checks { validates: true, ..Checks::default() }, None, [CONNECTIONS; 2], &job)?;
    Ok(job.rows())
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, table, directory] = &arguments[..] else { return Err(Error::usage("usage: import URL TABLE DIRECTORY")) };
    println!("Imported {} rows.", import(url, table, directory)?);
    Ok(())
}

#[test]
fn the_sample_table_is_imported() {
    let scratch = tempfile::tempdir().unwrap();
    let (url, directory) =
        (concat!("jdbc:sqlite:", env!("CARGO_MANIFEST_DIR"), "/../examples/pantry.db"), scratch.path().join("stock"));
    assert!(import(url, "stock", &format!("file://{}", directory.display())).unwrap() > 0);
    assert!(directory.join("part-m-00000.parquet").exists());
}
