//! Each kind of job makes an input and a target of its spec, and hands them to the one path in `transfer`.

mod all_tables;
mod compare;
mod create_hive_table;
mod export;
mod import;
mod increments;
mod merge;
mod source_table;
mod sql;
mod verify;

use ladle_core::{Error, Job, Result, Setting, catch_panic};

use crate::assignment::Assignment;
use crate::cluster::Client;
use crate::context::Context;
use crate::events::{Observer, Outcome};
use crate::site::Site;
use crate::spec::Spec;

const MOST_MAPPERS: usize = 1000;

pub(crate) fn run_assigned(
    spec: &Spec,
    site: &Site,
    job: &Job,
    observer: &dyn Observer,
    assignment: &Assignment,
) -> Result<Outcome> {
    let context = Context { spec, site, job, observer, assignment, connections: &Default::default() };
    let outcome = catch_panic(|| run(context)).unwrap_or_else(|message| Err(Error::internal(message)))?;
    Ok(Outcome { rows: job.rows(), bytes: job.bytes(), ..outcome })
}

fn run(context: Context<'_>) -> Result<Outcome> {
    if !(1..=MOST_MAPPERS).contains(&context.spec.options().num_mappers) {
        return Err(Error::usage(format!("{} must be from 1 to {MOST_MAPPERS}", Setting("num_mappers"))));
    } else if context.job.is_committing() || context.job.rows() > 0 {
        return Err(Error::usage("this job has been run already, and its counts would be added to; take a new one"));
    }
    context.job.check()?;
    // What cannot be sent is refused before anything is connected to.
    Client::of(context)?;
    match context.spec {
        Spec::Import(import) => import::run(import, context),
        Spec::ImportAllTables(all) => all_tables::run(all, context),
        Spec::Export(export) => export::run(export, context),
        Spec::Sql(sql) => sql::run(sql, context),
        Spec::Merge(merge) => merge::run(merge, context),
        Spec::Verify(import) => verify::run(import, context),
        Spec::Compare(compare) => compare::run(compare, context),
        Spec::CreateHiveTable(import) => create_hive_table::run(import, context),
    }
}

fn trimmed(names: &[String]) -> Vec<String> {
    names.iter().map(|name| name.trim().to_owned()).collect()
}

/// Refuses the first of these settings that is given. `why` follows its name.
fn refuse_any(settings: &[(&'static str, bool)], why: &str) -> Result<()> {
    let given = settings.iter().find(|(_, is_given)| *is_given);
    given.map_or(Ok(()), |(name, _)| Err(Error::usage(format!("{} {why}", Setting(name)))))
}
