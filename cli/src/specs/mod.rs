//! From a tool's flags to a job's spec. Nothing is connected to, and a site's default that does not apply is left out.

pub mod connection;
mod export;
mod files;
mod import;
mod merge;
pub mod sql;
mod target;

use ladle_core::{Error, Result};
use ladle_jobs::spec::{ClusterSpec, Rejects, RunOptions, SqlOptions, Url};
use ladle_jobs::{Spec, UrlKind};

use crate::arguments::{Distribution, JobTool, Operation, SqlEngine, TableWriting};
use crate::invocation::Invocation;

pub fn of(tool: &JobTool, invocation: &Invocation) -> Result<Spec> {
    match tool {
        JobTool::Import(flags) => import::import(flags, invocation).map(Into::into),
        JobTool::ImportAllTables(flags) => import::all_tables(flags, invocation).map(Into::into),
        JobTool::Verify(flags) => import::verify(flags, invocation),
        JobTool::CreateHiveTable(flags) => import::create_hive_table(flags, invocation),
        JobTool::Export(flags) => export::export(flags, invocation).map(Into::into),
        JobTool::Sql(flags) => sql::sql(flags, invocation).map(Into::into),
        JobTool::Merge(flags) => merge::merge(flags, invocation).map(Into::into),
    }
}

fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

/// The value of a flag that takes only files, which must not pass for the URL of a table.
fn path(flag: &str, value: &str) -> Result<Url> {
    match UrlKind::of(value) {
        UrlKind::Files => Ok(value.into()),
        // A directory may be named `mysql:2024-01-31`.
        _ if !value.contains(":/") => Ok(format!("./{value}").into()),
        _ => Err(Error::usage(format!(
            "--{flag} takes a path, or a URI of hdfs://, viewfs://, s3a://, s3:// or file://"
        ))),
    }
}

fn checks(operation: &Operation) -> Result<RunOptions> {
    Ok(RunOptions {
        validate: operation.validation()?,
        min_rows: operation.min_rows,
        max_rows_per_second: operation.max_rows_per_second,
        ..RunOptions::default()
    })
}

fn sql_options(engine: &SqlEngine) -> SqlOptions {
    SqlOptions { memory_limit: engine.memory_limit, pushdown: !engine.no_pushdown }
}

fn cluster(flags: &Distribution, commit_each_task: bool) -> Result<Option<ClusterSpec>> {
    let spec =
        |scheduler: &String| Ok(ClusterSpec { scheduler: scheduler.clone(), key: flags.key.path()?, commit_each_task });
    flags.cluster.as_ref().map(spec).transpose()
}

fn rejects(flags: &TableWriting) -> Option<Rejects> {
    Some(Rejects { max_errors: flags.max_errors?, reject_dir: flags.reject_dir.as_ref()?.into() })
}
