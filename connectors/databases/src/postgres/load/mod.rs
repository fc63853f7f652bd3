//! Writing rows to a table by COPY: exactly, and in one transaction of one connection.

mod audit;
mod refusal;
mod rows;
mod sequences;
mod sink;
mod steps;

use arrow_schema::Field;
use audit::Audit;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Result, Setting, SqlType};
use ladle_values::convert::{require_column, resolve_mappings};
use rows::TargetColumn;
use sink::{LoadPlan, PostgresSink};
use steps::{CHANGES, Step};
use tokio_postgres::Column;

use super::catalog::CatalogTable;
use super::connection::Connection;
use super::options::Options;
use super::settings::Purpose;
use super::sql::quoted_list;
use crate::database::loading::partly_committed;
use crate::database::{BeforeCommit, Destination, Load, Sources, TableLoader, Volume};

pub struct PostgresTarget {
    options: Options,
    load: Load,
    table: CatalogTable,
    staging: Option<String>,
    columns: Vec<TargetColumn>,
    plan: LoadPlan,
}

impl PostgresTarget {
    pub fn open(options: &Options, mut load: Load) -> Result<Self> {
        let Destination::Table(name) = &load.destination else {
            return Err(Error::usage(format!(
                "{} is not supported on PostgreSQL; export to a table or view whose trigger calls the function",
                Setting("is_procedure")
            )));
        };
        let connection = Connection::open(options, Purpose::Load, &Job::default())?;
        let table = CatalogTable::find(&connection, name, &[])?;
        let (described, generated) = (
            connection.describe(&format!("SELECT * FROM {}", table.name))?,
            table.columns_where(&connection, "attgenerated <> ''")?,
        );
        let all = described.columns();
        let named = |name: &String| Ok(&all[require_column(all.iter().map(Column::name), name.trim_matches('"'))?]);
        let listed: Vec<&Column> = load
            .columns
            .as_ref()
            .map_or(Ok(all.iter().collect()), |names| names.iter().map(named).collect::<Result<_>>())?;
        let mappings = resolve_mappings(listed.iter().map(|column| column.name()), &load.mappings)?;
        let describe = |(column, mapping): (&&Column, _)| {
            TargetColumn::new(&connection, column, mapping, generated.iter().any(|name| name == column.name()))
        };
        let columns: Vec<TargetColumn> = listed.iter().zip(mappings).map(describe).collect::<Result<_>>()?;
        for name in load.update.iter_mut().flat_map(|update| &mut update.key) {
            let loaded: Vec<&str> = columns
                .iter()
                .filter(|column| !column.is_generated)
                .map(|column| column.field.name().as_str())
                .collect();
            *name = loaded
                [require_column(loaded.iter().copied(), name).map_err(|error| error.context(Setting("update.key")))?]
            .into();
        }
        let staging =
            load.staging.as_ref().map(|staging| CatalogTable::find(&connection, &staging.table, &[])).transpose()?;
        if staging.as_ref().is_some_and(|staging| staging.oid == table.oid) {
            return Err(Error::usage("the staging table must not be the table itself"));
        }
        let plan = plan(&connection, &load, &table, staging.as_ref(), &columns)?;
        Ok(Self { options: options.clone(), load, table, staging: staging.map(|staging| staging.name), columns, plan })
    }
}

fn plan(
    connection: &Connection,
    load: &Load,
    table: &CatalogTable,
    staging: Option<&CatalogTable>,
    columns: &[TargetColumn],
) -> Result<LoadPlan> {
    let columns: Vec<TargetColumn> = columns.iter().filter(|column| !column.is_generated).cloned().collect();
    let names: Vec<&str> = columns.iter().map(|column| column.field.name().as_str()).collect();
    let (list, changes) = (quoted_list(&names), format!("pg_temp.{CHANGES}"));
    let (into, steps) = match (&load.update, staging) {
        (Some(update), _) => (None, steps::update(connection, table, &names, update)?),
        (None, Some(staging @ CatalogTable { name, .. })) => {
            (Some(staging), vec![steps::insert(table, &names, name, None), Step::Run(format!("DELETE FROM {name}"))])
        }
        (None, None) if !table.takes_copy(connection)? => (None, vec![steps::insert(table, &names, &changes, None)]),
        (None, None) => (Some(table), Vec::new()),
    };
    let create = format!(
        "CREATE TEMPORARY TABLE {changes} ON COMMIT DROP AS SELECT {list} FROM {} WITH NO DATA; \
         ALTER TABLE {changes} ADD ladle_place bigserial",
        table.name
    );
    Ok(LoadPlan {
        start: if into.is_some() { String::new() } else { create.clone() },
        create_changes: create,
        copy_changes: format!("COPY {changes} ({list}) FROM STDIN"),
        only_inserts: load.update.is_none(),
        copy: format!("COPY {} ({list}) FROM STDIN", into.map_or(&changes, |into| &into.name)),
        copied_to: into.map_or(CHANGES, |into| &into.bare_name).into(),
        steps,
        audit: Audit::of(connection, table, &names)?,
        sequences: sequences::find(connection, table, &names)?,
        zone: load.time_zone.clone().map_or_else(|| connection.time_zone(), Ok)?,
        commit_every: load.commit_every,
        columns,
    })
}

impl TableLoader for PostgresTarget {
    fn columns(&self) -> Vec<(Field, bool)> {
        self.columns.iter().map(|column| (column.offered.clone(), !column.is_generated)).collect()
    }

    fn reworded_columns(&self) -> Vec<String> {
        let is_reworded =
            |column: &&TargetColumn| column.is_parsed_by_server || SqlType::of(&column.field) == SqlType::Char;
        self.columns.iter().filter(is_reworded).map(|column| column.field.name().clone()).collect()
    }

    fn key(&self) -> Vec<String> {
        self.table.key.clone()
    }

    fn time_zone(&self) -> TimeZone {
        self.plan.zone.clone()
    }

    fn explain(&mut self, _: &Volume) -> Result<Vec<String>> {
        let LoadPlan { copy, steps, .. } = &self.plan;
        Ok(["one connection", copy]
            .into_iter()
            .chain(steps.iter().filter_map(Step::change))
            .map(str::to_owned)
            .collect())
    }

    fn load(&mut self, source: Sources<'_>, input: &Volume, before_commit: BeforeCommit<'_>, job: &Job) -> Result<()> {
        let (connection, plan) = (Connection::open(&self.options, Purpose::Load, job)?, self.plan.clone());
        connection.run(&plan.start)?;
        if let Some((staging, name)) = self.load.staging.as_ref().zip(self.staging.as_ref()) {
            staging.prepare(name, |sql| Ok(!connection.query(sql)?.is_empty()))?;
        }
        // Updates are read in one part, to keep their order. Otherwise, several parts let one thread parse while the
        // server takes another's rows.
        let parts = if self.load.update.is_some() { 1 } else { input.parts };
        let outcome =
            ladle_core::run(source()?, Box::new(PostgresSink::new(connection, plan, before_commit, job)), parts, job);
        outcome.map_err(|error| match self.load.commit_every {
            Some(_) => partly_committed(error),
            None => error,
        })
    }
}
