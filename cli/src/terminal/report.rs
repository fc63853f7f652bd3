//! The summary that `--report` writes, for programs.

use std::fs::File;
use std::io::Write;
use std::sync::Mutex;

use ladle_core::{ErrorKind, Job, Result, ResultExt, lock};
use serde_json::{Map, Value, json};

pub struct Report {
    file: Option<(String, File)>,
    began: jiff::Timestamp,
    facts: Mutex<Map<String, Value>>,
}

impl Report {
    /// Runs a tool's `work`, and writes the report whether it succeeds or fails. An earlier report is emptied first.
    pub fn around(path: Option<&String>, tool: &str, job: &Job, work: impl FnOnce(&Self) -> Result<()>) -> Result<()> {
        let create = |path: &String| {
            File::create(path)
                .map(|file| (path.clone(), file))
                .or_fail(ErrorKind::Usage, format!("cannot write the report {path}"))
        };
        let report =
            Self { file: path.map(create).transpose()?, began: jiff::Timestamp::now(), facts: Mutex::default() };
        let outcome = work(&report).map_err(|error| super::cause_of(error, job));
        let (Some((path, mut file)), ended) = (report.file, jiff::Timestamp::now()) else { return outcome };
        let tallies = job
            .tallies()
            .into_iter()
            .map(|((what, column), count)| json!({"what": what.to_string(), "column": column, "count": count}));
        let mut summary = json!({
            "version": 1,
            "tool": tool,
            "status": if outcome.is_ok() { "succeeded" } else { "failed" },
            "exit_code": outcome.as_ref().err().map_or(0, super::exit_code),
            "error": outcome.as_ref().err().map(ToString::to_string),
            "rows": job.rows(),
            "bytes": job.bytes(),
            "started_at": report.began.to_string(),
            "finished_at": ended.to_string(),
            "seconds": ended.duration_since(report.began).as_secs_f64(),
            "notes": tallies.collect::<Vec<_>>(),
        });
        lock(&report.facts).iter().for_each(|(key, value)| summary[key] = value.clone());
        // This error is only logged. Failing here would make a scheduler rerun a job whose rows are committed.
        if let Err(cause) = writeln!(file, "{summary:#}") {
            log::error!("Cannot write the report {path}: {cause}");
        }
        outcome
    }

    /// Adds a field to the report. `fact` is called only if a report was asked for.
    pub fn note(&self, key: &str, fact: impl FnOnce() -> Value) {
        if self.file.is_some() {
            lock(&self.facts).insert(key.into(), fact());
        }
    }
}
