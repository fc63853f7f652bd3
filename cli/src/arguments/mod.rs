//! What the user typed, with types. `specs` makes a job of it.

mod cluster;
mod connection;
mod export;
mod hbase;
mod hive;
mod import;
mod increments;
mod java;
pub mod literals;
mod operation;
mod output;
mod sql;
mod text;
mod tools;

use clap::{Args, Parser, Subcommand};
pub use cluster::{Distribution, Executor, Scheduler};
pub use connection::Connection;
pub use export::{Export, TableWriting, UpdateMode};
pub use hbase::{HBaseLayout, NullMode};
pub use hive::HiveAccess;
pub use import::{Import, Reader};
pub use increments::IncrementalMode;
pub use operation::Operation;
pub use output::{Output, TypeLayout};
pub use sql::{Sql, SqlEngine};
pub use text::{TextIn, TextOut};
pub use tools::{ImportAllTables, Merge, SavedJobs, Verify};

/// Moves tables between databases and Hadoop, with Sqoop's command line.
#[derive(Parser)]
#[command(name = "ladle", version, after_help = GENERIC_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub tool: Tool,
}

const GENERIC_HELP: &str = "Every tool also takes:
  --options-file <FILE>  Read more arguments from a file, one per line
  -D <KEY=VALUE>         Set a Hadoop or Sqoop property
  -conf <FILE>           Read properties from a Hadoop XML file
  -fs <URI>              Set the default file system
  --keytab <FILE>        Log in to Kerberos with this, in place of the ticket cache
  --principal <NAME>     The principal in the keytab
  -tokenCacheFile <FILE> Use Hadoop's delegation tokens in this file";

#[derive(Subcommand)]
pub enum Tool {
    #[command(flatten)]
    Run(JobTool),
    /// Save, run, list and show jobs
    #[command(name = "job")]
    SavedJobs(SavedJobs),
    /// Run one SQL statement in the database and print its result
    Eval(Eval),
    /// List a database's tables and views
    ListTables(Connection),
    /// List a server's databases
    ListDatabases(Connection),
    /// Run a cluster's scheduler
    Scheduler(Scheduler),
    /// Run one of a cluster's executors
    #[command(after_help = GENERIC_HELP)]
    Executor(Executor),
    /// Print a script that completes ladle's tools and flags
    Completions {
        /// The shell that it is for
        #[arg(long)]
        shell: clap_complete::Shell,
    },
    /// Write a man page for each tool
    Man {
        /// The directory to write them in
        #[arg(long)]
        dir: std::path::PathBuf,
    },
    /// Print the version
    Version,
}

/// The tools that each run one job of the library.
#[derive(Subcommand)]
pub enum JobTool {
    /// Copy a table or a query's rows to HDFS, local disk, Hive or HBase
    #[command(after_help = GENERIC_HELP)]
    Import(Box<Import>),
    /// Copy files, or a Hive or HBase table, to a database table, all or nothing
    #[command(after_help = GENERIC_HELP)]
    Export(Box<Export>),
    /// Run a SELECT here over tables and files, and write or print its rows
    #[command(after_help = GENERIC_HELP)]
    Sql(Box<Sql>),
    /// Import every table of a database, in one snapshot
    #[command(after_help = GENERIC_HELP)]
    ImportAllTables(Box<ImportAllTables>),
    /// Merge newer rows onto a directory or a Hive table, by key
    Merge(Box<Merge>),
    /// Compare what an import with these flags wrote with its source, or compare two directories
    Verify(Box<Verify>),
    /// Create a Hive table for a database table, and copy no rows
    CreateHiveTable(Box<CreateHiveTable>),
}

#[derive(Args)]
pub struct CreateHiveTable {
    /// The database table
    #[arg(long)]
    pub table: String,
    #[command(flatten)]
    pub connection: Connection,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub text: TextOut,
}

#[derive(Args)]
pub struct Eval {
    /// The statement
    #[arg(short = 'e', long, value_name = "SQL")]
    pub query: String,
    #[command(flatten)]
    pub connection: Connection,
}
