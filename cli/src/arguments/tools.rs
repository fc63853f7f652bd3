//! The flags of `import-all-tables`, `verify`, `merge` and `job`.

use clap::{ArgGroup, Args};

use super::text::TextFiles;
use super::{Import, Operation, Output};

#[derive(Args)]
pub struct ImportAllTables {
    /// The tables to leave out
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub exclude_tables: Vec<String>,
    #[command(flatten)]
    pub import: Import,
}

#[derive(Args)]
#[command(mut_arg("connect", |connect| connect.required(false).required_unless_present("against")))]
pub struct Verify {
    /// Another directory to compare --target-dir with, in place of a database
    #[arg(long, value_name = "PATH", requires = "target_dir", conflicts_with_all = ["table", "query"])]
    pub against: Option<String>,
    #[command(flatten)]
    pub import: Import,
}

#[derive(Args)]
pub struct Merge {
    /// The newer rows: a directory, a file or a glob
    #[arg(long, value_name = "PATH")]
    pub new_data: String,
    /// The directory of the older rows, which takes the newer ones itself if there is no --target-dir
    #[arg(long, value_name = "PATH", required_unless_present_any = ["hive_table", "hcatalog_table"])]
    pub onto: Option<String>,
    /// The key's columns, by name or by number from 1
    #[arg(long, value_name = "A,B", value_delimiter = ',', required = true)]
    pub merge_key: Vec<String>,
    /// The names of the fields of text
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Option<Vec<String>>,
    /// Those of the older text, if it has others
    #[arg(long, value_name = "A,B", value_delimiter = ',', requires = "columns")]
    pub old_columns: Option<Vec<String>>,
    /// Of newer rows with one key, keep the one with the greatest value here [default: the last]
    #[arg(long, value_name = "COLUMN")]
    pub check_column: Option<String>,
    #[arg(long, hide = true)]
    pub verbose: bool,
    #[command(flatten)]
    pub output: Output,
    #[command(flatten)]
    pub text: TextFiles,
    #[command(flatten)]
    pub operation: Operation,
}

#[derive(Args)]
#[command(group(ArgGroup::new("action").required(true).multiple(true)))]
pub struct SavedJobs {
    /// Save the command after -- under this name
    #[arg(long, group = "action", value_name = "NAME")]
    pub create: Option<String>,
    /// Forget a job
    #[arg(long, group = "action", value_name = "NAME")]
    pub delete: Option<String>,
    /// Run a job; flags after -- win for this run
    #[arg(long, group = "action", value_name = "NAME")]
    pub exec: Option<String>,
    /// List the jobs
    #[arg(long, group = "action")]
    pub list: bool,
    /// Show a job's settings
    #[arg(long, group = "action", value_name = "NAME")]
    pub show: Option<String>,
    /// Take over the jobs of Sqoop's metastore.db.script
    #[arg(long, group = "action", value_name = "FILE")]
    pub import_sqoop: Option<String>,
    /// Where the jobs are kept [default: ~/.ladle/jobs]
    #[arg(long, value_name = "DIR")]
    pub job_dir: Option<String>,
    #[arg(long, hide = true)]
    pub meta_connect: Option<String>,
    #[arg(long, hide = true)]
    meta_username: Option<String>,
    #[arg(long, hide = true)]
    meta_password: Option<String>,
    #[arg(long, hide = true)]
    pub verbose: bool,
}
