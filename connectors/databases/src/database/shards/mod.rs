//! The same tables in several databases, as one database. Each shard is read in a snapshot of its own.

mod source;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;
use ladle_core::{Collation, Error, Job, Result, Setting, SqlType, Table, WholeTable};
use source::ShardSource;

use super::{
    Answers, Comments, Condition, Database, DatabaseSource, Dialect, Driver, Equality, Identity, Load, Product,
    ReadOptions, Rows, Selection, TableLoader,
};

#[derive(Clone)]
pub struct Shards {
    shards: Vec<(String, Database)>,
    column: Option<String>,
}

fn only_imports() -> Error {
    Error::usage(format!("shards can only be read; give {} once", Setting("database.url")))
}

impl Shards {
    pub fn new(shards: Vec<(String, Database)>, column: Option<String>) -> Result<Self> {
        if shards.is_empty() {
            return Err(Error::usage("there is no shard"));
        }
        let all = Self { shards, column };
        if all.shards.len() == 1 {
            return Ok(all);
        }
        // One database has many addresses, so the servers are asked who they are.
        let identities = all.each(|database| database.identity(&Job::default()))?;
        for (at, (name, _)) in all.shards.iter().enumerate() {
            if let Some(earlier) =
                (0..at).find(|&own| all.shards[own].0 == *name || identities[own].may_be_same_as(&identities[at]))
            {
                let other = &all.shards[earlier].0;
                let same =
                    format!("; it is {other}, or a standby of the same origin, so name each shard's primary once");
                let same = if other == name { "" } else { &same };
                return Err(Error::usage(format!("the shard {name} is given twice, so its rows would be too{same}")));
            }
        }
        Ok(all)
    }

    fn first(&self) -> &Database {
        &self.shards[0].1
    }

    fn each<T>(&self, mut ask: impl FnMut(&Database) -> Result<T>) -> Result<Vec<T>> {
        self.shards
            .iter()
            .map(|(name, database)| ask(database).map_err(|error| error.context(format!("shard {name}"))))
            .collect()
    }

    fn with(&self, databases: Vec<Database>) -> Database {
        let names = self.shards.iter().map(|(name, _)| name.clone());
        Database::of(Self { shards: names.zip(databases).collect(), column: self.column.clone() })
    }

    /// The selection without the column for the shard's name, which ladle adds and no shard has.
    fn without_own_column(&self, selection: &Selection) -> Selection {
        let mut selection = selection.clone();
        if let Rows::Table { columns: Some(columns), .. } = &mut selection.rows {
            columns.retain(|name| Some(name) != self.column.as_ref());
        }
        selection
    }

    /// Opens the selection in each shard that it is for, with that shard's own snapshot.
    fn open<T>(
        &self,
        selection: &Selection,
        read: &ReadOptions,
        mut open: impl FnMut(&Database, &Selection, ReadOptions) -> Result<T>,
    ) -> Result<Vec<(String, T)>> {
        let selection = self.without_own_column(selection);
        let only = selection.condition.as_ref().and_then(|condition| condition.shard);
        let chosen = self.shards.iter().enumerate().filter(|(index, _)| only.is_none_or(|only| only == *index));
        let opened = chosen.map(|(index, (name, database))| {
            let snapshot = read.snapshot.as_ref().and_then(|all| Some(all.split(',').nth(index)?.to_owned()));
            let own = open(database, &selection, ReadOptions { snapshot, ..read.clone() });
            Ok((name.clone(), own.map_err(|error| error.context(format!("shard {name}")))?))
        });
        opened.collect()
    }
}

impl Driver for Shards {
    fn source(&self, selection: &Selection, read: &ReadOptions, job: &Job) -> Result<Box<dyn DatabaseSource>> {
        let open = |read: &ReadOptions| {
            self.open(selection, read, |database, selection, read| database.source(selection, &read, job))
        };
        let (mut sources, mut read) = (open(read)?, read.clone());
        // All instants are written in one zone, the first shard's.
        let has_instants = sources
            .iter()
            .flat_map(|(_, source)| source.schema().fields().to_vec())
            .any(|field| SqlType::of(&field) == SqlType::Timestamp);
        if read.time_zone.is_none() && (has_instants || !read.mappings.is_empty()) {
            read.time_zone = Some(self.conventions()?.0);
            drop(sources);
            sources = open(&read)?;
        }
        let key =
            sources.first().map(|(_, source)| source.key()).filter(|key| !key.is_empty() && self.column.is_some());
        let key = key.map(|key| self.column.iter().cloned().chain(key).collect()).unwrap_or_default();
        let sources = sources.into_iter().map(|(name, source)| (name, source as _)).collect();
        let mut source = ShardSource::new(sources, self.column.as_deref(), self.first())?;
        (source.key, source.zone) = (key, read.time_zone);
        Ok(Box::new(source))
    }

    fn table(&self, selection: Selection, read: ReadOptions, job: &Job) -> Result<Arc<dyn Table>> {
        let tables =
            self.open(&selection, &read, |database, selection, read| database.table(selection.clone(), read, job))?;
        let (described_by, own) = (tables.first().map(|(_, table)| table.clone()), self.clone());
        let open = move || {
            let scan = |(name, table): &(String, Arc<dyn Table>)| {
                let all: Vec<usize> = (0..table.schema().fields().len()).collect();
                Ok((name.clone(), table.scan(&all, &[], None)?.into_source()))
            };
            Ok(Box::new(ShardSource::new(
                tables.iter().map(scan).collect::<Result<_>>()?,
                own.column.as_deref(),
                own.first(),
            )?) as Box<dyn ladle_core::Source + Send>)
        };
        Ok(Arc::new(WholeTable { schema: open()?.schema(), open, described_by }))
    }

    fn hold_tables(
        &self,
        excluded: &[String],
        read: &ReadOptions,
        connections: usize,
        job: &Job,
    ) -> Result<(Database, Vec<String>)> {
        let (databases, mut lists): (_, Vec<Vec<String>>) =
            self.each(|database| database.hold_tables(excluded, read, connections, job))?.into_iter().unzip();
        if let Some(table) = lists.iter().flatten().find(|table| !lists.iter().all(|list| list.contains(table))) {
            return Err(Error::usage(format!(
                "not every shard has the table {table}; leave it out with {}",
                Setting("exclude_tables")
            )));
        }
        Ok((self.with(databases), lists.swap_remove(0)))
    }

    fn hold(&self, selection: &Selection, read: &ReadOptions, connections: usize, job: &Job) -> Result<Database> {
        Ok(self.with(self.each(|database| database.hold(selection, read, connections, job))?))
    }

    fn release(&self, table: &str) {
        self.shards.iter().for_each(|(_, database)| database.release(table));
    }

    fn export_snapshot(&self, job: &Job) -> Result<Option<(Database, String)>> {
        let exported: Option<(_, Vec<String>)> =
            self.each(|database| database.export_snapshot(job))?.into_iter().collect();
        Ok(exported.map(|(databases, names)| (self.with(databases), names.join(","))))
    }

    /// Each shard gets at least one range, even if that makes more than `most`.
    fn ranges(&self, selection: &Selection, connections: usize, most: usize, job: &Job) -> Result<Vec<Condition>> {
        let most = most.div_ceil(self.shards.len());
        let lists = self.each(|database| database.ranges(selection, connections, most, job))?.into_iter().enumerate();
        Ok(lists
            .flat_map(|(index, list)| list.into_iter().map(move |range| Condition { shard: Some(index), ..range }))
            .collect())
    }

    fn identity(&self, _: &Job) -> Result<Identity> {
        Ok(Identity::unique(self.to_string()))
    }

    fn oldest_open_transaction(&self, job: &Job) -> Result<Option<Duration>> {
        let ages: Option<Vec<_>> = self.each(|database| database.oldest_open_transaction(job))?.into_iter().collect();
        Ok(ages.and_then(|ages| ages.into_iter().max()))
    }

    fn conventions(&self) -> Result<(TimeZone, Option<Arc<dyn Collation>>)> {
        self.first().conventions()
    }

    fn target(&self, _: Load) -> Result<Box<dyn TableLoader>> {
        Err(only_imports())
    }

    fn eval(&self, _: &str, _: &Job, _: Answers<'_>) -> Result<()> {
        Err(only_imports())
    }

    fn comments(&self, table: &str) -> Result<Comments> {
        self.first().comments(table)
    }

    fn tables(&self, job: &Job) -> Result<Vec<String>> {
        Ok(BTreeSet::from_iter(self.each(|database| database.tables(job))?.concat()).into_iter().collect())
    }

    fn databases(&self, job: &Job) -> Result<Vec<String>> {
        self.first().databases(job)
    }

    fn equality(&self, selection: &Selection, column: &str, job: &Job) -> Result<Option<Equality>> {
        if self.column.as_deref() == Some(column) {
            return Ok(None);
        }
        self.first().equality(&self.without_own_column(selection), column, job)
    }

    fn product(&self) -> Product {
        self.first().product()
    }

    fn dialect(&self) -> &'static Dialect {
        self.first().dialect()
    }
}

impl fmt::Display for Shards {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.shards.iter().map(|(_, database)| database.to_string()).collect::<Vec<_>>().join(" and "))
    }
}
