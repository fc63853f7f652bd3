//! The rows of each of a job's tasks.

use std::any::Any;

use ladle_core::{Error, Result, RowShare, Setting, Split};
use ladle_databases::database::Consistency;

pub(crate) struct Shares {
    pub(super) rows: Vec<RowShare>,
    /// It keeps the snapshot that the tasks join.
    _held: Option<Box<dyn Any>>,
}

impl Shares {
    /// One task, for this reason.
    pub fn whole(reason: &str) -> Self {
        log::info!("The job is one task, since {reason}.");
        Self { rows: vec![RowShare::All], _held: None }
    }

    /// `consistency` is what the user asked for.
    pub fn of(split: Option<Split>, consistency: Consistency) -> Result<Self> {
        match split {
            None => Ok(Self::whole("its source cannot be shared out")),
            Some(split) if matches!(split.shares[..], [RowShare::Range { .. }]) => {
                Ok(Self::whole("its rows are one chunk"))
            }
            Some(split) if !split.is_consistent && consistency == Consistency::Snapshot => Err(Error::usage(format!(
                "this database cannot share one snapshot among executors; add {} none to read each task's rows as of its \
                 own moment, or {} 1",
                Setting("consistency"),
                Setting("num_mappers")
            ))),
            Some(split) => Ok(Self { rows: split.shares, _held: split.held }),
        }
    }

    pub fn count(&self) -> usize {
        self.rows.len()
    }
}
