//! Going on after a crash between an export's commits.
//!
//! The ledger says which shares were committed, but not whether their rows are still there: the table may since have
//! been emptied or changed. So those rows are loaded into a table of their own, and the server compares the two.

use ladle_core::{Error, Job, Result};

use super::MySqlTarget;
use super::ledger::{Ledger, is_empty};
use super::sink::{LoadPlan, MySqlSink};
use super::statement::Statements;
use super::table::{TargetColumn, TargetTable};
use crate::database::{Load, Sources, Volume};
use crate::mysql::connection::Connection;
use crate::mysql::sql::quote;

/// Keeps the copy's transactions under any cluster's cap.
const COMMIT_EVERY: usize = 10_000;

struct Comparison {
    /// How many rows the committed shares have.
    committed: u64,
    /// How many of those rows the table holds.
    present: u64,
    /// Whether the table would refuse each of them a second time.
    has_key: bool,
}

impl MySqlTarget {
    /// The plan that finishes an interrupted run, if there was one and its rows are in the table.
    pub(super) fn recover(
        &mut self,
        ledger: &mut Ledger,
        source: Sources<'_>,
        input: &Volume,
        job: &Job,
    ) -> Result<Option<LoadPlan>> {
        let Some((shares, done)) = ledger.committed(&mut self.control)? else { return Ok(None) };
        let finishing =
            |target: &Self| Ok::<_, Error>(LoadPlan { shares, done: done.clone(), ..target.plan(input, 1)?.0 });
        if !is_empty(&mut self.control, &self.table.sql)? {
            let plan = finishing(self)?;
            let counts = self.count_present(ledger, plan, source, job);
            self.control.query(&format!("DROP TABLE IF EXISTS {}", ledger.copy_name().sql()))?;
            let Comparison { committed, present, has_key } = counts?;
            if present == committed {
                log::warn!(
                    "An interrupted run of this export committed {} of its {shares} shares. Loading the rest.",
                    done.len()
                );
                return finishing(self).map(Some);
            }
            // Only a key tells rows that were deleted from rows that were changed.
            if present > 0 || !has_key {
                return Err(Error::usage(format!(
                    "an interrupted run of this export committed {committed} rows, of which {present} are in {} as they \
                     were sent; delete any that are left, drop the table {}, and run it again",
                    self.table.sql,
                    ledger.name()
                )));
            }
        }
        log::warn!("The rows that an interrupted run of this export committed are gone. Loading all.");
        ledger.discard(&mut self.control).map(|()| None)
    }

    fn count_present(&mut self, ledger: &Ledger, plan: LoadPlan, source: Sources<'_>, job: &Job) -> Result<Comparison> {
        let name = ledger.copy_name();
        let copy = TargetTable {
            sql: name.sql(),
            name: Some(name),
            columns: self.table.loaded().cloned().collect(),
            ..TargetTable::default()
        };
        let (load, own_job) = (Load { update: None, ..self.load.clone() }, job.child());
        let statements = Statements::new(&copy, &load, &self.limits, &self.control.peer, 1)?;
        let plan = LoadPlan { copy: Some(statements), commit_every: Some(COMMIT_EVERY), ..plan };
        own_job.allow_rejects(if job.allows_rejects() { u64::MAX } else { 0 });

        create(&mut self.control, &copy)?;
        let (mut connection, shares) = (Connection::open(&self.options)?, plan.shares);
        let sink = MySqlSink::open(&self.options, vec![&mut connection], plan, None, &|| Ok(None), &own_job)?;
        ladle_core::run(source()?, Box::new(sink), shares, &own_job)?;
        compare(&mut connection, &copy, &self.table)
    }
}

/// Creates the copy. It gets a primary key of its own, since some servers insist on one.
fn create(control: &mut Connection, copy: &TargetTable) -> Result<()> {
    let declare = |column: &TargetColumn| {
        let collation =
            if column.collation.is_empty() { String::new() } else { format!(" COLLATE {}", column.collation) };
        format!("{} {}{collation} NULL, ", quote(column.field.name()), column.declaration)
    };
    let (name, columns) = (&copy.sql, copy.columns.iter().map(declare).collect::<String>());
    control.query(&format!("DROP TABLE IF EXISTS {name}"))?;
    control
        .query(&format!("CREATE TABLE {name} ({columns}ladle_row BIGINT AUTO_INCREMENT PRIMARY KEY) ENGINE = InnoDB"))
        .map(drop)
}

fn compare(connection: &mut Connection, copy: &TargetTable, target: &TargetTable) -> Result<Comparison> {
    let (mut cells, mut given) = (String::new(), Vec::new());
    for column in &copy.columns {
        let name = quote(column.field.name());
        let is_given = !(column.is_auto_increment || target.unique_keys.concat().contains(column.field.name()))
            || connection.query(&format!("SELECT 1 FROM {} WHERE {name} <=> NULL LIMIT 1", copy.sql))?.is_empty();
        given.extend(is_given.then_some(column.field.name()));
        // The numbers that the server gave in place of NULL are not known.
        if is_given || !column.is_auto_increment {
            cells += &format!(", IFNULL(SHA2(CAST({name} AS BINARY), 224), '')");
        }
    }
    let has_key = target.unique_keys.iter().any(|key| key.iter().all(|name| given.contains(&name)));
    let digest = format!("UNHEX(SHA2(CONCAT_WS(',', ''{cells}), 256))");
    let counts = connection.query(&format!(
        "SELECT IFNULL(SUM(sent), 0), IFNULL(SUM(LEAST(sent, held)), 0) FROM (\
         SELECT SUM(is_sent) AS sent, SUM(1 - is_sent) AS held FROM (\
         SELECT {digest} AS digest, 1 AS is_sent FROM {} UNION ALL SELECT {digest}, 0 FROM {}\
         ) AS both_tables GROUP BY digest) AS alike",
        copy.sql, target.sql
    ))?;
    match counts.concat().iter().flatten().filter_map(|count| count.parse().ok()).collect::<Vec<u64>>()[..] {
        [committed, present] => Ok(Comparison { committed, present, has_key }),
        _ => Err(crate::mysql::wire::malformed()),
    }
}
