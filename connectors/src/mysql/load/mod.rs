//! Writing rows to a table: exactly, and all or nothing.
//!
//! Each connection loads its share in one ordinary transaction and waits; when all have finished, they commit.

mod check;
mod declared;
mod ledger;
mod limits;
mod sink;
mod statement;
mod table;
mod writer;

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_engine::{Error, ErrorKind, Job, Remedy, Result};

use super::connection::Connection;
use super::options::Options;
use super::zone;
use crate::database::{BeforeCommit, Load, LoadInput, Sources, TableTarget};
pub use declared::declared_field;
use ledger::Ledger;
use sink::{Plan, TableSink};
use table::Table;

/// A wait for a lock that timed out, and a deadlock.
const LOCK_CONFLICTS: [u16; 2] = [1205, 1213];

pub struct MySqlTarget {
    options: Options,
    load: Load,
    control: Connection,
    table: Table,
    /// The table that the rows pass through, if any.
    staging: Option<Table>,
    session_zone: TimeZone,
}

impl MySqlTarget {
    pub(crate) fn open(options: &Options, load: Load) -> Result<Self> {
        let mut control = Connection::open(options)?;
        let options = Options { hosts: vec![control.peer.address.clone()], ..options.clone() };
        let table = Table::describe(&mut control, &load, &options)?;
        let staging = load
            .staging
            .as_ref()
            .map(|staging| table.staging(&mut control, &staging.table, &load, &options))
            .transpose()?;
        let has_times = table.columns.iter().any(|column| column.sql_type().has_date() || column.sql_type().is_time());
        let session_zone = if has_times { zone::session_zone(&mut control)? } else { TimeZone::UTC };
        Ok(Self { options, load, control, table, staging, session_zone })
    }

    /// The plan, and why it has one connection where more were wanted.
    fn plan(&mut self, input: &LoadInput, wanted: usize) -> Result<(Plan, Option<String>)> {
        let table = self.staging.as_ref().unwrap_or(&self.table);
        let settings = limits::Settings::read(&mut self.control)?;
        let reason = table.serial_reason.clone().or((input.identity.is_none())
            .then(|| "after a crash, the rows of SQL could not be told apart by connection".into()));
        let reason = reason.filter(|_| wanted > 1);
        let connections = if reason.is_some() { 1 } else { wanted };
        if self.load.commit_every.is_none() {
            let no_rollback = self.table.no_rollback.as_ref().or(table.no_rollback.as_ref());
            no_rollback.map_or(Ok(()), |why| {
                Err(Error::usage(format!("{why}, so a failed export could not be undone"))
                    .with_remedy(Remedy::CommitInSteps))
            })?;
            settings.require_room(input, if self.staging.is_some() { 1 } else { connections })?;
        }
        let statements = statement::Statements::new(table, &self.load, &settings, &self.control.peer, connections)?;
        let checker = check::Checker::new(table, self.time_zone(), self.session_zone.clone());
        let session = settings.session_statement(table, connections > 1 && self.load.commit_every.is_none());
        let plan = Plan {
            shares: connections,
            connections,
            done: Vec::new(),
            session,
            statements,
            checker,
            commit_every: self.load.commit_every,
        };
        Ok((plan, reason))
    }

    /// Also fits the plan to what an interrupted run has done.
    fn open_ledger(&mut self, plan: &mut Plan, input: &LoadInput) -> Result<Option<Ledger>> {
        let identity = input.identity.as_ref().filter(|_| self.staging.is_none() && self.load.commit_every.is_none());
        let Some((identity, name)) = identity.zip(self.table.name.as_ref()) else { return Ok(None) };
        let mut ledger = Ledger::find(&mut self.control, name, &format!("{identity} {}", plan.statements.meaning))?;
        if let Some((shares, done)) = ledger.committed(&mut self.control)? {
            log::warn!(
                "An interrupted run of this export committed {} of its {shares} shares. Loading the rest.",
                done.len()
            );
            *plan = Plan { shares, done, ..self.plan(input, 1)?.0 };
            return Ok(Some(ledger));
        }
        if plan.connections == 1 {
            return ledger.close(&mut self.control, Ok(())).map(|()| None);
        }
        if let Err(reason) = ledger.create(&mut self.control)? {
            log::warn!("Loading through one connection, since {reason}.");
            *plan = self.plan(input, 1)?.0;
            return Ok(None);
        }
        Ok(Some(ledger))
    }

    fn staging_name(&self) -> Option<String> {
        self.staging.as_ref().map(|staging| staging.sql.clone())
    }

    fn prepare_staging(&mut self) -> Result<()> {
        let Some((staging, name)) = self.load.staging.as_ref().zip(self.staging_name()) else { return Ok(()) };
        staging.prepare(&name, |sql| Ok(!self.control.query(sql)?.is_empty()))
    }

    /// In one transaction. If that fails, the staging table is emptied too.
    fn move_staged_rows(&mut self) -> Result<()> {
        let Some(staging) = self.staging_name() else { return Ok(()) };
        let (columns, target) = (self.table.column_list(), &self.table.sql);
        let session = limits::Settings::read(&mut self.control)?.session_statement(&self.table, false);
        let control = &mut self.control;
        control.query(&session)?;
        let moved = control
            .change(format!("INSERT INTO {target} ({columns}) SELECT {columns} FROM {staging}").as_bytes(), None);
        let moved = moved.and_then(|outcome| writer::complaint(control, &outcome)?.map_or(Ok(()), Err));
        let steps = [if moved.is_ok() { "DO 0" } else { "ROLLBACK" }, &format!("DELETE FROM {staging}"), "COMMIT"];
        let emptied = steps.iter().try_for_each(|step| control.query(step).map(drop));
        moved.and(emptied).map_err(|error| error.context(format!("cannot move the rows from {staging} to {target}")))
    }
}

impl TableTarget for MySqlTarget {
    fn columns(&self) -> Vec<(Field, bool)> {
        self.table.columns.iter().map(|column| (column.offered.clone(), !column.is_generated)).collect()
    }

    fn reworded_columns(&self) -> Vec<String> {
        self.table
            .columns
            .iter()
            .filter(|column| column.declaration == "json")
            .map(|column| column.field.name().clone())
            .collect()
    }

    fn key(&self) -> Vec<String> {
        self.table.unique_keys.first().cloned().unwrap_or_default()
    }

    fn time_zone(&self) -> TimeZone {
        self.load.time_zone.clone().or(self.options.time_zone.clone()).unwrap_or(self.session_zone.clone())
    }

    fn explain(&mut self, input: &LoadInput) -> Result<Vec<String>> {
        let (plan, reason) = self.plan(input, input.parts)?;
        let connections = reason
            .map_or(format!("{} connection(s)", plan.connections), |reason| format!("one connection, since {reason}"));
        Ok(vec![connections, plan.statements.outline()])
    }

    fn load(
        &mut self,
        source: Sources<'_>,
        input: &LoadInput,
        before_commit: BeforeCommit<'_>,
        job: &Job,
    ) -> Result<()> {
        self.prepare_staging()?;
        let mut connections = input.parts;
        loop {
            let (mut plan, reason) = self.plan(input, connections)?;
            reason.inspect(|reason| log::info!("Loading through one connection, since {reason}."));
            let ledger = self.open_ledger(&mut plan, input)?;
            let (was_parallel, shares) = (plan.connections > 1, plan.shares);
            let mut peers = Vec::new();
            let outcome = TableSink::open(&self.options, plan, ledger.as_ref(), before_commit, job).and_then(|sink| {
                peers = sink.peers();
                ladle_engine::run(source()?, Box::new(sink), shares, job)
            });
            let outcome = match ledger {
                Some(ledger) => ledger.close(&mut self.control, outcome),
                None => outcome,
            };
            let Err(error) = outcome else { return self.move_staged_rows() };
            if self.load.commit_every.is_some() {
                return Err(error.context("the rows that were committed before this stay in the table"));
            }
            if !was_parallel || !matches!(error.kind(), ErrorKind::Database(code) if LOCK_CONFLICTS.contains(&code)) {
                return Err(error);
            }
            // One connection settles whether it was a repeated key, and if so at which line.
            log::warn!("Starting over through one connection, since the connections waited for each other's locks.");
            job.restart()?;
            sink::await_rollback(&mut self.control, &peers, job)?;
            connections = 1;
        }
    }
}
