//! Writing rows to a table by COPY: exactly, and in one transaction of one connection.

mod rows;
mod sink;

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_engine::{Error, Job, Result, SqlType};
use tokio_postgres::Column;

use super::catalog::Table;
use super::connection::Connection;
use super::options::Options;
use super::sql::{quote, quoted_list};
use crate::database::{BeforeCommit, Destination, Load, LoadInput, Sources, TableTarget, Update};
use crate::values::convert::{require_column, resolve_mappings};
use rows::TargetColumn;
use sink::{Plan, TableSink};

const CHANGES: &str = "pg_temp.ladle_changes";

pub struct PostgresTarget {
    options: Options,
    load: Load,
    table: Table,
    takes_copy: bool,
    staging: Option<String>,
    columns: Vec<TargetColumn>,
    zone: TimeZone,
}

impl PostgresTarget {
    pub fn open(options: &Options, mut load: Load) -> Result<Self> {
        let Destination::Table(name) = &load.destination else {
            return Err(Error::usage(
                "--call is not supported on PostgreSQL; export to a table or view whose trigger calls the function",
            ));
        };
        let connection = Connection::open(options, &Job::default())?;
        let table = Table::find(&connection, name)?;
        let (described, generated) =
            (connection.describe(&format!("SELECT * FROM {}", table.name))?, table.generated_columns(&connection)?);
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
                [require_column(loaded.iter().copied(), name).map_err(|error| error.context("--update-key"))?]
            .into();
        }
        let staging = load
            .staging
            .as_ref()
            .map(|staging| Table::find(&connection, &staging.table))
            .transpose()?
            .map(|staging| staging.name);
        if staging.as_ref() == Some(&table.name) {
            return Err(Error::usage("the staging table must not be the table itself"));
        }
        let zone = load.time_zone.clone().map_or_else(|| connection.time_zone(), Ok)?;
        Ok(Self {
            options: options.clone(),
            load,
            takes_copy: table.takes_copy(&connection)?,
            table,
            staging,
            columns,
            zone,
        })
    }

    fn plan(&self) -> Plan {
        let columns: Vec<TargetColumn> = self.columns.iter().filter(|column| !column.is_generated).cloned().collect();
        let names: Vec<&String> = columns.iter().map(|column| column.field.name()).collect();
        let (table, list) = (&self.table.name, quoted_list(&names));
        let insert_from =
            |from: &str| format!("INSERT INTO {table} ({list}) OVERRIDING SYSTEM VALUE SELECT {list} FROM {from}");
        let start = format!(
            "CREATE TEMPORARY TABLE {CHANGES} ON COMMIT DROP AS SELECT {list} FROM {table} LIMIT 0; ALTER TABLE {CHANGES} ADD ladle_place bigserial"
        );
        let (into, start, unmatched, apply) = match (&self.load.update, &self.staging) {
            (Some(Update { key, inserts }), _) => {
                let same_key =
                    key.iter().map(|name| format!("old.{0} = new.{0}", quote(name))).collect::<Vec<_>>().join(" AND ");
                let unmatched =
                    format!("{CHANGES} AS new WHERE NOT EXISTS (SELECT FROM {table} AS old WHERE {same_key})");
                let others = names.iter().filter(|name| !key.contains(name));
                let changes = others.map(|name| format!("{0} = new.{0}", quote(name))).collect::<Vec<_>>().join(", ");
                let key = quoted_list(key);
                // Of rows with one key the last wins, as if each had its own statement.
                let mut steps = vec![format!(
                    "DELETE FROM {CHANGES} WHERE ladle_place IN (SELECT ladle_place FROM (SELECT ladle_place, row_number() OVER \
                     (PARTITION BY {key} ORDER BY ladle_place DESC) AS rank FROM {CHANGES} WHERE ({key}) IS NOT NULL) AS ranked WHERE rank > 1)"
                )];
                steps
                    .extend((!changes.is_empty()).then(|| {
                        format!("UPDATE {table} AS old SET {changes} FROM {CHANGES} AS new WHERE {same_key}")
                    }));
                steps.extend(inserts.then(|| insert_from(&unmatched)));
                (
                    CHANGES,
                    start,
                    (!inserts).then(|| format!("SELECT count(*) FROM {unmatched}")),
                    format!("ANALYZE {CHANGES}; {}", steps.join("; ")),
                )
            }
            (None, Some(staging)) => {
                (staging.as_str(), String::new(), None, format!("{}; DELETE FROM {staging}", insert_from(staging)))
            }
            (None, None) if !self.takes_copy => (CHANGES, start, None, insert_from(CHANGES)),
            (None, None) => (table.as_str(), String::new(), None, String::new()),
        };
        let copy = format!("COPY {into} ({list}) FROM STDIN");
        Plan {
            begin: format!("BEGIN; {start}"),
            copy,
            apply,
            unmatched,
            columns,
            zone: self.zone.clone(),
            commit_every: self.load.commit_every,
        }
    }
}

impl TableTarget for PostgresTarget {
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
        self.zone.clone()
    }

    fn explain(&mut self, _: &LoadInput) -> Result<Vec<String>> {
        let Plan { copy, apply, .. } = self.plan();
        Ok(["one connection", &copy].into_iter().chain(apply.split_terminator("; ")).map(str::to_owned).collect())
    }

    fn load(
        &mut self,
        source: Sources<'_>,
        input: &LoadInput,
        before_commit: BeforeCommit<'_>,
        job: &Job,
    ) -> Result<()> {
        let (connection, plan) = (Connection::open(&self.options, job)?, self.plan());
        connection.run(&plan.begin)?;
        if let Some((staging, name)) = self.load.staging.as_ref().zip(self.staging.as_ref()) {
            staging.prepare(name, |sql| Ok(!connection.query(sql)?.is_empty()))?;
        }
        // Updates keep their order. Otherwise one thread parses while the server takes another's rows.
        let parts = if self.load.update.is_some() { 1 } else { input.parts };
        let outcome =
            ladle_engine::run(source()?, Box::new(TableSink::new(connection, plan, before_commit, job)), parts, job);
        outcome.map_err(|error| match self.load.commit_every {
            Some(_) => error.context("the rows that were committed before this stay in the table"),
            None => error,
        })
    }
}
