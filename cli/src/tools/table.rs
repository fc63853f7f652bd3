//! Writing rows to a database table, as `export` and `sql` do.

use std::sync::Arc;

use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Stepped};
use ladle_databases::database::{
    Database, Destination, LastStatement, Load, LoadInput, Sources, Staging, TableTarget, Update,
};
use ladle_jobs::nightly::{Checks, Checksums, Validation, require_rows};
use ladle_lake::files::{Marker, publish_rejects};
use ladle_sql::Query;
use ladle_storage::Location;
use ladle_values::convert::find_column;

use super::trimmed;
use crate::arguments::{TableWriting, UpdateMode};
use crate::settings::Settings;
use crate::terminal;

/// Of all the destination's columns, unmapped.
pub fn load(writing: &TableWriting, destination: Destination, time_zone: Option<TimeZone>) -> Load {
    if writing.update_key.is_none() && writing.update_mode == UpdateMode::AllowInsert {
        log::warn!("As in Sqoop, --update-mode does nothing without --update-key.");
    }
    Load {
        destination,
        columns: None,
        mappings: Vec::new(),
        update: writing
            .update_key
            .as_deref()
            .map(|key| Update { key: trimmed(key), inserts: writing.update_mode == UpdateMode::AllowInsert }),
        staging: writing.staging_table.clone().map(|table| Staging { table, clear: writing.clear_staging_table }),
        commit_every: writing.commit_every.map(usize::from),
        time_zone,
    }
}

/// Where a job's bad records go, if it may have any.
pub struct Rejects(Option<Location>);

impl Rejects {
    pub fn allow(writing: &TableWriting, settings: &Settings, job: &Job) -> Result<Self> {
        job.allow_rejects(writing.max_errors.unwrap_or(0));
        writing.reject_dir.as_deref().map(|path| settings.locate(path)).transpose().map(Self)
    }

    pub fn publish(&self, markers: &[Marker], job: &Job) -> Result<()> {
        let Some(directory) = self.0.as_ref().filter(|_| !job.rejects().is_empty()) else { return Ok(()) };
        publish_rejects(directory, markers, job)?;
        log::warn!("{} bad record(s) were set aside in {directory}, with their reasons.", job.rejects().len());
        Ok(())
    }
}

/// What every load into a table shares.
pub struct Loader<'a> {
    pub settings: &'a Settings,
    pub database: &'a Database,
    pub rejects: Rejects,
    pub checks: Checks,
    pub job: &'a Job,
}

impl Loader<'_> {
    /// `source` is asked again if the load starts over. `markers` are those that its bad records need.
    pub fn load(
        &self,
        load: &Load,
        target: &mut dyn TableTarget,
        source: Sources<'_>,
        input: &LoadInput,
        markers: &[Marker],
    ) -> Result<()> {
        let Some(assignment) = &self.settings.assignment else {
            return self.load_here(load, target, source, input, markers, None);
        };
        // With no identity there is one connection, whose transaction takes the entry.
        let input = LoadInput { identity: None, ..*input };
        assignment.load_once(self.database, self.job, |entry| {
            self.load_here(load, target, source, &input, markers, Some(entry))
        })
    }

    fn load_here(
        &self,
        load: &Load,
        target: &mut dyn TableTarget,
        source: Sources<'_>,
        input: &LoadInput,
        markers: &[Marker],
        last_statement: Option<LastStatement<'_>>,
    ) -> Result<()> {
        let Self { checks, job, .. } = self;
        let validation =
            checks.validates.then(|| Validation::begin(self.database, load, target, input.parts, job)).transpose()?;
        let mut sent = None;
        let mut watched = || {
            let steps = checks
                .throttle
                .clone()
                .into_iter()
                .chain(validation.as_ref().map(|validation| validation.watch(&mut sent)));
            Ok(steps.fold(source()?, |source, step| Stepped::new(source, step)))
        };
        let (rejects, least) = (&self.rejects, checks.min_rows);
        let before_commit = || {
            require_rows(job.rows(), least)
                .and_then(|()| rejects.publish(markers, job))
                .map(|()| last_statement.map(|make| make()))
        };
        terminal::with_progress(job, input.rows, || target.load(&mut watched, input, &before_commit, job))?;
        let compare = |(validation, sent): (Validation, Arc<Checksums>)| checks.judge(validation.compare(&sent, job));
        validation.zip(sent).map_or(Ok(()), compare).map_err(|error| error.context("the rows are committed"))
    }

    /// The target of all columns but these, which the server then fills.
    pub fn without(
        &self,
        left_out: &[String],
        target: Box<dyn TableTarget>,
        load: &mut Load,
    ) -> Result<Box<dyn TableTarget>> {
        if left_out.is_empty() {
            return Ok(target);
        }
        let names = target.columns().into_iter().map(|(field, _)| field.name().clone());
        load.columns = Some(names.filter(|name| !left_out.contains(name)).collect());
        drop(target);
        self.database.target(load.clone())
    }

    /// The result's columns go to those that `load` lists, else to those of their names, else to all in their order.
    pub fn write_query(&self, mut query: Query, mut load: Load) -> Result<()> {
        let names: Vec<String> = query.schema().fields().iter().map(|field| field.name().clone()).collect();
        let mut target = self.database.target(load.clone())?;
        let columns = target.columns();
        let known = || columns.iter().map(|(field, _)| field.name().as_str());
        let unknown: Vec<&String> = names.iter().filter(|name| find_column(known(), name).is_none()).collect();
        if load.columns.is_none() && unknown.is_empty() {
            load.columns = Some(names.clone());
            target = self.database.target(load.clone())?;
        } else if load.columns.is_none() && unknown.len() < names.len() {
            return Err(Error::usage(format!(
                "the table has no column {}; name the result's columns with AS",
                unknown[0]
            )));
        } else if load.columns.is_none() {
            let mut invisible = target.invisible_columns();
            invisible.retain(|name| target.schema().field_with_name(name).is_ok());
            if names.len() + invisible.len() == target.schema().fields().len() {
                target = self.without(&invisible, target, &mut load)?;
            }
        }
        let wanted = target.schema().fields().len();
        if wanted != names.len() {
            return Err(Error::usage(format!(
                "the SQL gives {} column(s) for {wanted} of the table's; name them with AS, and leave out generated ones",
                names.len()
            )));
        }
        let input = LoadInput { parts: query.parts(), bytes: 0, rows: None, identity: None };
        query.run(self.job, load.commit_every.is_none(), |query| {
            self.load(&load, target.as_mut(), &mut || query.source(), &input, &[])
        })
    }
}
