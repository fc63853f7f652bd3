//! A table of any database as a target, by way of its driver's loader.

use std::fmt;

use arrow_schema::{Schema, SchemaRef};
use ladle_core::{
    Ability, Among, CommitGuard, Error, FixedColumns, Job, ReadBack, Request, Result, RunShares, Setting, Sharing,
    Source, Sources, Target, TargetPlan, Volume,
};
use ladle_values::convert::find_column;

use super::share_ledger::{LastStatement, ShareLedger};
use super::{Database, Destination, Load, ReadOptions, Rows, Selection, TableLoader, Update};

pub struct DatabaseTarget {
    database: Database,
    load: Load,
    /// Opened to tell the columns, and kept for the plan.
    loader: Option<Box<dyn TableLoader>>,
}

struct PlannedLoad {
    database: Database,
    load: Load,
    loader: Box<dyn TableLoader>,
    /// The run of a ledger, and this process's share in it.
    share: Option<(u64, usize)>,
}

fn names(schema: &Schema) -> Vec<String> {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

impl DatabaseTarget {
    pub fn new(database: Database, load: Load) -> Self {
        Self { database, load, loader: None }
    }

    /// The columns to load, if not those of `loader`. The rows' columns go to those that the user lists, else to those
    /// of their names, else to all in their order.
    fn columns_for(&self, given: &[String], loader: &dyn TableLoader) -> Result<Option<Vec<String>>> {
        let valued = names(&loader.schema());
        if self.load.columns.is_some() || given == valued {
            return Ok(None);
        }
        let all: Vec<String> = loader.columns().into_iter().map(|(field, _)| field.name().clone()).collect();
        let is_unknown = |name: &&String| find_column(all.iter().map(String::as_str), name).is_none();
        let unknown: Vec<&String> = given.iter().filter(is_unknown).collect();
        if unknown.is_empty() {
            return Ok(Some(given.to_vec()));
        } else if unknown.len() < given.len() {
            return Err(Error::usage(format!(
                "the table has no column {}; name the result's columns with AS",
                unknown[0]
            )));
        }
        let mut invisible = loader.invisible_columns();
        invisible.retain(|name| valued.contains(name));
        let fits_visible = !invisible.is_empty() && given.len() + invisible.len() == valued.len();
        Ok(fits_visible.then(|| all.into_iter().filter(|name| !invisible.contains(name)).collect()))
    }

    fn take_loader(&mut self) -> Result<Box<dyn TableLoader>> {
        self.loader.take().map_or_else(|| self.database.target(self.load.clone()), Ok)
    }
}

impl Target for DatabaseTarget {
    fn abilities(&self) -> &'static [Ability] {
        match self.load.destination {
            Destination::Table(_) if self.load.staging.is_none() => &[Ability::Append, Ability::Upsert],
            _ => &[Ability::Append],
        }
    }

    fn fixed_columns(&mut self) -> Result<Option<FixedColumns>> {
        let (loader, is_listed) = (self.take_loader()?, self.load.columns.is_some());
        let loader = self.loader.insert(loader);
        let (columns, invisible) = (loader.columns(), loader.invisible_columns());
        Ok(Some(FixedColumns { columns, is_listed, invisible, key: loader.key(), zone: loader.time_zone() }))
    }

    fn plan(&mut self, request: Request<'_>) -> Result<Box<dyn TargetPlan>> {
        if let Some(upsert) = request.upsert {
            (self.load.update, self.loader) = (Some(Update { key: upsert.key, inserts: true }), None);
        }
        let (given, mut load, mut loader) = (names(&request.schema), self.load.clone(), self.take_loader()?);
        if let Some(columns) = self.columns_for(&given, loader.as_ref())? {
            // The account may have no connection to spare.
            drop(loader);
            load.columns = Some(columns);
            loader = self.database.target(load.clone())?;
        }
        let wanted = loader.schema().fields().len();
        if wanted != given.len() {
            return Err(Error::usage(format!(
                "the SQL gives {} column(s) for {wanted} of the table's; name them with AS, and leave out generated ones",
                given.len()
            )));
        }
        Ok(Box::new(PlannedLoad { database: self.database.clone(), load, loader, share: None }))
    }

    fn sharing(&self) -> Result<Sharing> {
        if self.load.commit_every.is_some() {
            let (every, each) = (Setting("commit_every"), Setting("commit_each_task"));
            return Err(Error::usage(format!("a task that is run again would repeat the rows of {every}; use {each}")));
        }
        Ok(Sharing::CommitEach { needs_all_rows: self.load.staging.is_some() || self.load.update.is_some() })
    }
}

impl fmt::Display for DatabaseTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Destination::Table(name) | Destination::Procedure(name)) = &self.load.destination;
        write!(f, "{name} in {}", self.database)
    }
}

impl PlannedLoad {
    fn table_name(&self) -> Result<&str> {
        let Destination::Table(name) = &self.load.destination else {
            let validate = Setting("validate");
            return Err(Error::usage(format!(
                "{validate} needs a table to read back, and cannot know what a procedure does"
            )));
        };
        Ok(name)
    }
}

impl TargetPlan for PlannedLoad {
    fn schema(&self) -> SchemaRef {
        self.loader.schema()
    }

    fn describe(&mut self, volume: &Volume) -> Result<Vec<String>> {
        self.loader.explain(volume)
    }

    fn write(&mut self, rows: Sources<'_>, volume: &Volume, guard: &dyn CommitGuard, job: &Job) -> Result<()> {
        let mut load = |volume: &Volume, last_statement: Option<LastStatement<'_>>| {
            let before_commit = || {
                guard.after_last_row()?;
                guard.before_commit(None).map(|_| last_statement.map(|make| make()))
            };
            self.loader.load(rows, volume, &before_commit, job)
        };
        let Some((run, share)) = self.share else { return load(volume, None) };
        // With no identity there is one connection, whose transaction takes the ledger's entry.
        let volume = Volume { identity: None, ..volume.clone() };
        ShareLedger { database: &self.database, run }.load_once(share, job, |entry| load(&volume, Some(entry)))
    }

    fn read(&self, job: &Job) -> Result<Box<dyn Source>> {
        let (name, columns, mut mappings) = (self.table_name()?, names(&self.schema()), self.load.mappings.clone());
        mappings.retain(|(name, _)| find_column(columns.iter().map(String::as_str), name).is_some());
        let rows = Rows::Table { name: name.into(), columns: Some(columns), filter: None };
        let read = ReadOptions { mappings, time_zone: Some(self.loader.time_zone()), ..ReadOptions::default() };
        Ok(self.database.source(&Selection { rows, ..Selection::table(name) }, &read, job)?)
    }

    /// After inserts, the table must have its earlier rows and the new ones. After updates, its rows with the keys that
    /// were sent must be the ones that were sent.
    fn read_back(&self) -> Result<ReadBack> {
        self.table_name()?;
        let names = names(&self.schema());
        let places = |wanted: Vec<String>| {
            wanted.iter().filter_map(|name| find_column(names.iter().map(String::as_str), name)).collect()
        };
        let (key, among) = match &self.load.update {
            Some(update) => (update.key.clone(), Among::OtherKeys),
            None => (self.loader.key(), Among::EarlierRows),
        };
        Ok(ReadBack {
            schema: Some(self.schema()),
            zone: self.loader.time_zone(),
            key: Some(places(key)),
            among,
            as_stored: None,
            unchecked: places(self.loader.reworded_columns()),
        })
    }

    /// The ticket is the run of a ledger.
    fn in_shares(self: Box<Self>, count: usize, run: RunShares<'_>, job: &Job) -> Result<()> {
        drop(self.loader);
        ShareLedger::around(&self.database, count, job, |ledger| run(ledger.to_string()).map(drop))
    }

    fn as_share(&mut self, ticket: &str, index: usize) -> Result<String> {
        self.share = Some((ticket.parse().map_err(Error::internal)?, index));
        Ok(String::new())
    }
}
