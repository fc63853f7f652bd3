//! The tables that the query of `sql` may read: those of `--connect`, and each `--source`.

use std::cell::RefCell;
use std::sync::Arc;

use ladle_core::{Error, Job, Result, Table};
use ladle_databases::database::{Database, ReadOptions, Selection};
use ladle_lake::files::Dataset;
use ladle_lake::hive::{HiveTable, TableName};
use ladle_values::JavaType;
use ladle_values::convert::find_column;

use crate::arguments::{Sql, open_database};
use crate::grammar::literals;
use crate::settings::Settings;

pub struct Sources<'a> {
    pub arguments: &'a Sql,
    pub login: &'a [(String, String)],
    pub read: &'a ReadOptions,
    pub settings: &'a Settings,
    pub job: &'a Job,
    /// The columns of `--map-column-java` that some table has.
    pub mapped: RefCell<Vec<String>>,
}

pub fn is_database(uri: &str) -> bool {
    ["jdbc:", "mysql:", "mariadb:", "postgres:", "postgresql:", "sqlite:"].iter().any(|scheme| uri.starts_with(scheme))
}

impl Sources<'_> {
    /// In an executor it has the task's rows only. A query that is shared out reads no other table.
    pub fn database_table(&self, database: &Database, name: &str) -> Result<Arc<dyn Table>> {
        let (mut selection, mut read) = (Selection::table(name), self.read.clone());
        self.settings.assignment.iter().for_each(|assignment| assignment.narrow(&mut selection, &mut read));
        let table = database.table(selection.clone(), read.clone(), self.job)?;
        let schema = table.schema();
        read.mappings = self.mappings_for(schema.fields().iter().map(|field| field.name().as_str()).collect());
        if read.mappings.is_empty() {
            return Ok(table);
        }
        drop(table);
        database.table(selection, read, self.job)
    }

    /// The part of `--map-column-java` that is about these columns.
    pub fn mappings_for(&self, columns: Vec<&str>) -> Vec<(String, JavaType)> {
        let mut mappings = self.arguments.map_column_java.clone();
        mappings.retain(|(name, _)| find_column(columns.iter().copied(), name).is_some());
        self.mapped.borrow_mut().extend(mappings.iter().map(|(name, _)| name.clone()));
        mappings
    }

    pub fn require_all_mapped(&self) -> Result<()> {
        match self.arguments.map_column_java.iter().find(|(name, _)| !self.mapped.borrow().contains(name)) {
            Some((name, _)) => Err(Error::usage(format!(
                "--map-column-java names {name}, which is no column of a database table here; to change the type of \
                 another column, write CAST({name} AS CHAR) in the query"
            ))),
            None => Ok(()),
        }
    }

    /// `source` is written `NAME=URI`.
    pub fn named(&self, source: &str) -> Result<(String, Arc<dyn Table>)> {
        let (name, uri) = source
            .split_once('=')
            .filter(|(name, _)| !name.contains([':', '/']))
            .ok_or_else(|| Error::usage("--source is written NAME=URI"))?;
        Ok((name.to_owned(), self.open(name, uri).map_err(|error| error.context(format!("--source {name}")))?))
    }

    fn open(&self, name: &str, uri: &str) -> Result<Arc<dyn Table>> {
        let Self { arguments, settings, job, .. } = self;
        let zone = self.read.time_zone.clone().unwrap_or(jiff::tz::TimeZone::UTC);
        let declared = arguments.source_schema.iter().find_map(|schema| schema.strip_prefix(name)?.strip_prefix('='));
        if declared.is_some() && (is_database(uri) || uri.starts_with("hive://")) {
            Err(Error::usage("the table has columns of its own, so leave out its --source-schema"))
        } else if is_database(uri) {
            let (url, table) = uri.rsplit_once('#').unwrap_or((uri, name));
            // A URL with a login of its own does not get that of the flags.
            let has_login = url.contains('@') || url.contains("user=");
            self.database_table(&open_database(url, if has_login { &[] } else { self.login }, settings)?, table)
        } else if let Some(table) = uri.strip_prefix("hbase://") {
            Ok(Arc::new(super::hbase::table(table, declared, zone, settings, job)?))
        } else if let Some(table) = uri.strip_prefix("hive://") {
            let (metastore, text) = (arguments.output.hive.access.metastore(settings)?, arguments.text.input_only());
            Ok(Arc::new(HiveTable::open(&metastore, &TableName::new(None, table)?, text, zone)?))
        } else {
            let declared = declared.map(|columns| literals::columns(columns).map_err(Error::usage)).transpose()?;
            let dataset = Dataset::list(&settings.locate(uri)?, arguments.text.input_only())?;
            let dataset = settings.assignment.iter().fold(dataset, |dataset, assignment| assignment.files(dataset));
            dataset.table(declared, zone)
        }
    }
}
