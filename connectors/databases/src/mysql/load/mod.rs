//! Writing rows to a table: exactly, and all or nothing.
//!
//! Each connection loads its share in one ordinary transaction and waits; when all have finished, they commit.

mod check;
mod declared;
mod hidden;
mod ledger;
mod limits;
mod recovery;
mod sequences;
mod sink;
mod statement;
mod table;
mod writer;

use arrow_schema::Field;
pub use declared::declared_field;
use jiff::tz::TimeZone;
use ladle_core::{Error, Job, Remedy, Result};
use ledger::Ledger;
use limits::ServerLimits;
use sink::{LoadPlan, MySqlSink};
use table::TargetTable;

use super::connection::Connection;
use super::metadata_locks::is_conflict;
use super::options::Options;
use super::zone;
use crate::database::loading::partly_committed;
use crate::database::{BeforeCommit, Load, Sources, TableLoader, Volume};

pub struct MySqlTarget {
    options: Options,
    load: Load,
    control: Connection,
    limits: ServerLimits,
    table: TargetTable,
    /// The table that the rows pass through, if any.
    staging: Option<TargetTable>,
    session_zone: TimeZone,
}

impl MySqlTarget {
    pub(crate) fn open(options: &Options, load: Load) -> Result<Self> {
        let options = Options { is_for_loading: true, ..options.clone() };
        let mut control = Connection::open(&options)?;
        let options = Options { hosts: vec![control.peer.address.clone()], ..options };
        let limits = ServerLimits::read(&mut control, &options)?;
        let table = TargetTable::describe(&mut control, &load, &options)?;
        let staging = load
            .staging
            .as_ref()
            .map(|staging| table.staging(&mut control, &staging.table, &load, &options))
            .transpose()?;
        let has_times = table.columns.iter().any(|column| column.sql_type().has_date() || column.sql_type().is_time());
        let session_zone = if has_times { zone::session_zone(&mut control)? } else { TimeZone::UTC };
        Ok(Self { options, load, control, limits, table, staging, session_zone })
    }

    /// Plans the load. If it must use one connection although more are wanted, the reason comes with the plan.
    fn plan(&self, input: &Volume, wanted: usize) -> Result<(LoadPlan, Option<String>)> {
        let table = self.staging.as_ref().unwrap_or(&self.table);
        let limits = &self.limits;
        let is_whole = self.load.commit_every.is_none() && self.staging.is_none();
        let reasons = [
            (input.identity.is_none(), "after a crash, the rows of SQL could not be told apart by connection"),
            (self.control.peer.is_proxied, "a proxy may send each to a server of its own"),
            // If one transaction would be too large, several are used all the same, and the ledger lets a rerun finish
            // the commit.
            (
                is_whole && limits.has_other_writers() && limits.require_room(input, 1).is_ok(),
                "the cluster may refuse one commit after another has passed",
            ),
        ];
        let reason = reasons.iter().find_map(|(applies, reason)| applies.then(|| reason.to_string()));
        let reason = table.serial_reason.clone().or(reason).filter(|_| wanted > 1);
        let connections = if reason.is_some() { 1 } else { wanted };
        if self.load.commit_every.is_none() {
            let no_rollback = self.table.no_rollback.as_ref().or(table.no_rollback.as_ref());
            no_rollback.map_or(Ok(()), |why| {
                Err(Error::usage(format!("{why}, so a failed export could not be undone"))
                    .with_remedy(Remedy::CommitInSteps))
            })?;
            limits.require_room(input, if self.staging.is_some() { 1 } else { connections })?;
        }
        let statements = statement::Statements::new(table, &self.load, limits, &self.control.peer, connections)?;
        let checker = check::RowChecker::new(table, self.time_zone(), self.session_zone.clone());
        let session = limits.session_statement(table, connections > 1 && self.load.commit_every.is_none());
        let plan = LoadPlan {
            shares: connections,
            connections,
            done: Vec::new(),
            copy: None,
            is_load_data_refused: false.into(),
            session,
            statements,
            checker,
            commit_every: self.load.commit_every,
        };
        Ok((plan, reason))
    }

    fn find_ledger(&mut self, plan: &LoadPlan, input: &Volume) -> Result<Option<Ledger>> {
        let identity = input.identity.as_ref().filter(|_| self.staging.is_none() && self.load.commit_every.is_none());
        let find = |(identity, name)| {
            Ledger::find(&mut self.control, name, &format!("{identity} {}", plan.statements.identity))
        };
        identity.zip(self.table.name.as_ref()).map(find).transpose()
    }

    /// Opens the connections, and plans again if there are fewer than planned. If there are none, `control` loads the
    /// rows.
    fn connect(
        &mut self,
        plan: LoadPlan,
        ledger: &mut Option<Ledger>,
        input: &Volume,
    ) -> Result<(LoadPlan, Vec<Connection>)> {
        let (mut connections, mut reason) = sink::connect(&self.options, &self.control, plan.connections)?;
        if let Some(ledger) = ledger.as_mut().filter(|_| connections.len() > 1)
            && let Err(why) = ledger.create(&mut self.control)?
        {
            connections.truncate(1);
            reason = Some(why);
        }
        let count = connections.len().max(1);
        if count == 1 && plan.done.is_empty() {
            ledger.take().map_or(Ok(()), |ledger| ledger.close(&mut self.control, Ok(())))?;
        }
        let Some(reason) = reason.filter(|_| count < plan.connections) else { return Ok((plan, connections)) };
        let number = if count == 1 { "one connection".into() } else { format!("{count} connections") };
        log::warn!("Loading through {number}, since {reason}.");
        Ok((self.plan(input, count)?.0, connections))
    }

    fn staging_name(&self) -> Option<String> {
        self.staging.as_ref().map(|staging| staging.sql.clone())
    }

    fn prepare_staging(&mut self) -> Result<()> {
        let Some((staging, name)) = self.load.staging.as_ref().zip(self.staging_name()) else { return Ok(()) };
        staging.prepare(&name, |sql| Ok(!self.control.query(sql)?.is_empty()))
    }

    /// Moves the staged rows to the target in one transaction. The staging table is emptied even if that fails.
    fn move_staged_rows(&mut self, rows: u64) -> Result<()> {
        let Some(staging) = self.staging_name() else { return Ok(()) };
        let (columns, target) = (self.table.column_list(), &self.table.sql);
        let session = self.limits.session_statement(&self.table, false);
        let control = &mut self.control;
        control.query(&session)?;
        let moved = control
            .change(format!("INSERT INTO {target} ({columns}) SELECT {columns} FROM {staging}").as_bytes(), None);
        let moved = moved.and_then(|outcome| match writer::first_warning(control, &outcome)? {
            None if outcome.affected_rows == rows => Ok(()),
            None => Err(Error::data(format!(
                "it holds {} rows, but {rows} were loaded; does another job use it?",
                outcome.affected_rows
            ))),
            Some(warning) => Err(warning),
        });
        let steps = [if moved.is_ok() { "DO 0" } else { "ROLLBACK" }, &format!("DELETE FROM {staging}"), "COMMIT"];
        let emptied = steps.iter().try_for_each(|step| control.query(step).map(drop));
        moved.and(emptied).map_err(|error| error.context(format!("cannot move the rows from {staging} to {target}")))
    }
}

impl TableLoader for MySqlTarget {
    fn columns(&self) -> Vec<(Field, bool)> {
        self.table.columns.iter().map(|column| (column.offered.clone(), !column.is_generated)).collect()
    }

    fn invisible_columns(&self) -> Vec<String> {
        self.table
            .columns
            .iter()
            .filter(|column| column.is_invisible)
            .map(|column| column.field.name().clone())
            .collect()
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

    fn explain(&mut self, input: &Volume) -> Result<Vec<String>> {
        let (plan, reason) = self.plan(input, input.parts)?;
        let connections = reason
            .map_or(format!("{} connection(s)", plan.connections), |reason| format!("one connection, since {reason}"));
        Ok(vec![connections, plan.statements.outline()])
    }

    fn load(&mut self, source: Sources<'_>, input: &Volume, before_commit: BeforeCommit<'_>, job: &Job) -> Result<()> {
        self.prepare_staging()?;
        if self.table.has_lasting_triggers {
            log::warn!("A trigger writes to a table without transactions. Those rows stay even if the export fails.");
        }
        let mut connections = input.parts;
        loop {
            let (mut plan, reason) = self.plan(input, connections)?;
            reason.inspect(|reason| log::info!("Loading through one connection, since {reason}."));
            let mut ledger = self.find_ledger(&plan, input)?;
            if let Some(ledger) = &mut ledger {
                plan = self.recover(ledger, source, input, job)?.unwrap_or(plan);
            }
            let (plan, mut own) = self.connect(plan, &mut ledger, input)?;
            let (was_parallel, shares) = (plan.connections > 1, plan.shares);
            let peers: Vec<_> = own.iter().map(|connection| connection.peer.clone()).collect();
            let lent = if own.is_empty() { vec![&mut self.control] } else { own.iter_mut().collect() };
            let outcome = MySqlSink::open(&self.options, lent, plan, ledger.as_ref(), before_commit, job)
                .and_then(|sink| ladle_core::run(source()?, Box::new(sink), shares, job));
            if own.is_empty() && outcome.is_err() {
                let _ = self.control.query("ROLLBACK");
            }
            // The server rolls back a connection that is closed.
            drop(own);
            let outcome = match ledger {
                Some(ledger) => ledger.close(&mut self.control, outcome),
                None => outcome,
            };
            let Err(error) = outcome else { return self.move_staged_rows(job.rows()) };
            if self.load.commit_every.is_some() {
                return Err(partly_committed(error));
            }
            if !was_parallel || !is_conflict(&error) {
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
