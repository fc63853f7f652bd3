//! Telling whether a share of a load was committed, so that a task which is run again does not load it twice.
//!
//! For the length of one run there is a small table, to which each share's transaction adds its number last.

use ladle_engine::{Job, Result};

use super::{Database, values_of};

pub struct ShareLedger<'a> {
    pub database: &'a Database,
    /// It makes the table's name.
    pub run: u64,
}

impl<'a> ShareLedger<'a> {
    pub fn create(database: &'a Database, job: &Job) -> Result<Self> {
        let ledger = Self { database, run: fastrand::u64(..) };
        let statement = format!("CREATE TABLE {} (share INT PRIMARY KEY, row_count BIGINT NOT NULL)", ledger.name());
        values_of(&**database, &statement, job)
            .map_err(|error| error.context("cannot create the table that tracks a cluster's commits"))?;
        Ok(ledger)
    }

    fn name(&self) -> String {
        format!("_ladle_shares_{:016x}", self.run)
    }

    /// The statement for a share's transaction. It fails if the share is there, or the run is over.
    pub fn entry(&self, share: usize, rows: u64) -> String {
        format!("INSERT INTO {} VALUES ({share}, {rows})", self.name())
    }

    /// The rows of one share or of all, if any is committed.
    pub fn committed_rows(&self, share: Option<usize>) -> Result<Option<u64>> {
        let filter = share.map(|share| format!(" WHERE share = {share}")).unwrap_or_default();
        let sum = values_of(
            &**self.database,
            &format!("SELECT SUM(row_count) FROM {}{filter}", self.name()),
            &Job::default(),
        )?;
        Ok(sum.concat().parse().ok())
    }

    pub fn remove(self) {
        if let Err(error) = values_of(&**self.database, &format!("DROP TABLE {}", self.name()), &Job::default()) {
            log::warn!("Cannot drop {}, which is no longer needed: {error}", self.name());
        }
    }
}
