//! `job`: saving commands, and running them by name.

use std::collections::BTreeMap;
use std::path::Path;

use ladle_core::{Error, Result};
use ladle_jobs::text_file;

use crate::arguments::SavedJobs;
use crate::grammar::{self, CommandLine};
use crate::saved_jobs::{JobStore, SavedJob, sqoop};
use crate::terminal::print_lines;

/// For `--exec`, returns the command to run and the job whose mark it follows.
pub fn job(arguments: &SavedJobs, line: &CommandLine) -> Result<Option<(CommandLine, Option<SavedJob>)>> {
    let store = JobStore::at(arguments.job_dir.as_deref())?;
    if arguments.meta_connect.is_some() {
        log::warn!("--meta-connect does nothing, since jobs are files. --job-dir names their directory.");
    }
    let inner = |program: &str, tool: Option<&String>| {
        let mut inner =
            grammar::read([program.to_owned()].into_iter().chain(tool.cloned()).chain(line.extras.clone()).collect())?;
        inner.inherit(line);
        Ok::<_, Error>(inner)
    };
    if let Some(name) = &arguments.create {
        store.create(name, &inner(if line.is_run_as_sqoop { "sqoop" } else { "ladle" }, None)?)?;
    } else if let Some(name) = &arguments.delete {
        if !store.delete(name)? {
            log::warn!("There is no job {name}.");
        }
    } else if let Some(name) = &arguments.exec {
        let saved = store.open(name)?;
        let mut command = inner("ladle", Some(&saved.tool))?;
        command.fall_back_on(saved.line()?);
        let saved = Some(saved).filter(|saved| saved.has_source_of(&command));
        return Ok(Some((command, saved)));
    } else if let Some(name) = &arguments.show {
        let SavedJob { tool, arguments, mark, .. } = store.open(name)?;
        let last_value = mark.map(|mark| format!("--last-value={}", mark.last_value));
        let heading = [format!("Job: {name}"), format!("Tool: {tool}"), "Options:".into(), "-".repeat(28)];
        print_lines(
            heading.into_iter().chain(arguments.iter().chain(&last_value).map(|argument| sqoop::show(argument))),
        )?;
    } else if let Some(file) = &arguments.import_sqoop {
        take_over(file, &store)?;
    } else {
        print_lines(
            ["Available jobs:".into()].into_iter().chain(store.names()?.iter().map(|name| format!("  {name}"))),
        )?;
    }
    Ok(None)
}

fn take_over(script: &str, store: &JobStore) -> Result<()> {
    // Until HSQLDB next rewrites the script, the latest marks are only in its log.
    let log = script.strip_suffix(".script").map(|stem| format!("{stem}.log")).filter(|log| Path::new(log).exists());
    let mut jobs = BTreeMap::new();
    for file in [script].into_iter().chain(log.as_deref()) {
        sqoop::read(&text_file::read_text(file)?, &mut jobs).map_err(|error| error.context(file))?;
    }
    if jobs.is_empty() {
        return Err(Error::usage(format!("{script} holds no job of Sqoop's; it should be a metastore.db.script")));
    }
    let mut failed = Vec::new();
    for (name, settings) in &jobs {
        match grammar::read([vec!["sqoop".into()], settings.command()].concat())
            .and_then(|line| store.create(name, &line))
        {
            Ok(()) => log::info!("Took over the job {name}."),
            Err(error) => {
                log::error!("Cannot take over the job {name}: {error}");
                failed.push(name.as_str());
            }
        }
    }
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::data(format!("all jobs were taken over but {}", failed.join(", "))))
    }
}
