//! Telling whether a share of a load was committed, so that a task which is run again does not load it twice.
//!
//! For the length of one run there is a small table, to which each share's transaction adds its number last.

use ladle_core::{Job, Result};

use super::{Database, values_of};

pub type LastStatement<'a> = &'a (dyn Fn() -> String + Sync);

pub struct ShareLedger<'a> {
    pub database: &'a Database,
    /// It makes the table's name.
    pub run: u64,
}

impl ShareLedger<'_> {
    /// Has `work` run the shares with a new ledger. If it fails, the error tells of rows that are committed.
    pub fn around(database: &Database, shares: usize, job: &Job, work: impl FnOnce(u64) -> Result<()>) -> Result<()> {
        let ledger = ShareLedger { database, run: fastrand::u64(..) };
        let statement = format!("CREATE TABLE {} (share INT PRIMARY KEY, row_count BIGINT NOT NULL)", ledger.name());
        values_of(&**database, &statement, job)
            .map_err(|error| error.context("cannot create the table that tracks a cluster's commits"))?;
        let outcome = work(ledger.run);
        let committed = ledger.committed_rows("TRUE").ok().flatten().unwrap_or(0);
        if let Err(error) = values_of(&**database, &format!("DROP TABLE {}", ledger.name()), &Job::default()) {
            log::warn!("Cannot drop {}, which is no longer needed: {error}", ledger.name());
        }
        outcome.map_err(|error| match committed {
            0 if shares == 1 => error,
            rows => error.context(format!("the rows of the tasks that committed, {rows} or more, stay in the table")),
        })
    }

    /// Loads a share, unless another attempt has. `load` is told how to make the last statement of its transaction,
    /// which fails if the share is there by then, or the run is over.
    pub fn load_once(&self, share: usize, job: &Job, load: impl FnOnce(LastStatement<'_>) -> Result<()>) -> Result<()> {
        let committed = || self.committed_rows(&format!("share = {share}"));
        let rows = match committed()? {
            Some(rows) => rows,
            None => match load(&|| format!("INSERT INTO {} VALUES ({share}, {})", self.name(), job.rows())) {
                Err(error) => committed().ok().flatten().ok_or(error)?,
                Ok(()) => return Ok(()),
            },
        };
        job.restart().map(|()| job.add_rows(rows as usize))
    }

    fn name(&self) -> String {
        format!("_ladle_shares_{:016x}", self.run)
    }

    fn committed_rows(&self, condition: &str) -> Result<Option<u64>> {
        let sum = format!("SELECT SUM(row_count) FROM {} WHERE {condition}", self.name());
        Ok(values_of(&**self.database, &sum, &Job::default())?.concat().parse().ok())
    }
}
