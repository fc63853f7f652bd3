//! Writing rows to a database table, as `export` and `sql` do.

use jiff::tz::TimeZone;
use ladle_connectors::database::{Database, Destination, Load, LoadInput, Staging, Update};
use ladle_connectors::files::{Marker, publish_rejects};
use ladle_connectors::storage::Location;
use ladle_connectors::values::convert::find_column;
use ladle_engine::{Error, Job, Result};
use ladle_sql::Query;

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

/// The result's columns go to those that `load` lists, else to those of their names, else to all in their order.
pub fn write_query(mut query: Query, database: &Database, mut load: Load, rejects: &Rejects, job: &Job) -> Result<()> {
    let names: Vec<String> = query.schema().fields().iter().map(|field| field.name().clone()).collect();
    let mut target = database.target(load.clone())?;
    let columns = target.columns();
    let known = || columns.iter().map(|(field, _)| field.name().as_str());
    let unknown: Vec<&String> = names.iter().filter(|name| find_column(known(), name).is_none()).collect();
    if load.columns.is_none() && unknown.is_empty() {
        load.columns = Some(names.clone());
        target = database.target(load.clone())?;
    } else if load.columns.is_none() && unknown.len() < names.len() {
        return Err(Error::usage(format!("the table has no column {}; name the result's columns with AS", unknown[0])));
    }
    let wanted = target.columns().iter().filter(|(_, takes_value)| *takes_value).count();
    if wanted != names.len() {
        return Err(Error::usage(format!(
            "the SQL gives {} column(s) for {wanted} of the table's; name them with AS, and leave out generated ones",
            names.len()
        )));
    }
    let input = LoadInput { parts: query.parts(), bytes: 0, rows: None, identity: None };
    query.run(job, load.commit_every.is_none(), |query| {
        terminal::with_progress(job, None, || {
            target.load(&mut || query.source(), &input, &|| rejects.publish(&[], job), job)
        })
    })
}
