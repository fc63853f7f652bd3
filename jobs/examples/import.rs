//! An import without the command line: `cargo run -p ladle-jobs --example import -- URL TABLE DIRECTORY`.

use ladle_jobs::spec::{DatabaseSpec, FileFormat, Import, TargetSpec, Validation};
use ladle_jobs::{Error, Job, Result, Site};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [url, table, directory] = &arguments[..] else { return Err(Error::usage("usage: import URL TABLE DIRECTORY")) };
    println!("Imported {} rows.", import(url, table, directory)?);
    Ok(())
}

/// Writes a table to a new directory of Parquet files, and returns its number of rows.
fn import(url: &str, table: &str, directory: &str) -> Result<u64> {
    let mut import = Import::table(DatabaseSpec::new(url), table, TargetSpec::files(directory, FileFormat::Parquet));
    import.options.validate = Validation::Fail;
    // Another thread can watch a clone of the job, or cancel it.
    let job = Job::default();
    Ok(ladle_jobs::run(&import.into(), &Site::from_environment()?, &job)?.rows)
}

#[test]
fn the_sample_table_is_imported() {
    let scratch = tempfile::tempdir().unwrap();
    let (url, directory) =
        (concat!("jdbc:sqlite:", env!("CARGO_MANIFEST_DIR"), "/../examples/pantry.db"), scratch.path().join("stock"));
    assert!(import(url, "stock", &format!("file://{}", directory.display())).unwrap() > 0);
    assert!(directory.join("part-m-00000.parquet").exists());
}
