//! The marks of incremental imports, in a table beside their targets: a row for each target and a cell for each source.
//!
//! HBase has no commit that could settle two runs, so a run holds a lease on its target's row for as long as it writes.

use std::collections::HashMap;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use ladle_core::{Checkpoint, Error, Job, Result};
use ladle_storage::{overtaken, run_id};

use super::client::cells::Cell;
use super::client::{Cluster, ScanSpec, TableName};

const TABLE: &str = "ladle_marks";
/// The family is named after the version of the format of its cells.
const FAMILY: &str = "v1";
const HOLDER: &str = "holder";
const RENEWAL: Duration = Duration::from_secs(10);
/// A lease expires this long after its last renewal. Only renewals show that a holder on another machine is alive.
const EXPIRY_MILLIS: i64 = 60_000;

#[derive(Clone)]
pub struct Marks {
    cluster: Cluster,
    table: TableName,
    row: String,
}

/// Values and their times, by qualifier.
type Cells = HashMap<Vec<u8>, (Vec<u8>, i64)>;

impl Marks {
    pub fn of(cluster: &Cluster, target: &TableName) -> Self {
        // The calls belong to no job, so that a cancelled one still releases its lease.
        Self { cluster: cluster.for_job(&Job::default()), table: target.beside(TABLE), row: target.to_string() }
    }

    fn cells(&self) -> Result<Cells> {
        let (start, stop) = (self.row.clone().into(), format!("{}\0", self.row).into());
        let mut found = HashMap::new();
        self.cluster.scan(
            &self.table,
            ScanSpec { start, stop, is_short: true, ..ScanSpec::default() },
            &mut |cells| {
                let own = cells.iter().filter(|cell| cell.family == FAMILY.as_bytes());
                found.extend(own.map(|cell| (cell.qualifier.into(), (cell.value.into(), cell.timestamp))));
                Ok(true)
            },
        )?;
        Ok(found)
    }

    pub fn read(&self, source: &str) -> Result<Option<Checkpoint>> {
        if !self.cluster.has_table(&self.table)? {
            return Ok(None);
        }
        let mark = self.cells()?.remove(source.as_bytes()).map(|(mark, _)| serde_json::from_slice(&mark));
        mark.transpose().map_err(|_| Error::storage(format!("the mark of {} in {} is damaged", self.row, self.table)))
    }

    fn put_if(&self, holder: &[u8], cells: &[(&str, &[u8])]) -> Result<bool> {
        let cell = |qualifier: &'_ str, value| (qualifier.as_bytes().to_vec(), value);
        let cells: Vec<_> = [cell(HOLDER, holder)]
            .into_iter()
            .chain(cells.iter().map(|(qualifier, value)| cell(qualifier, *value)))
            .collect();
        let (row, family) = (self.row.as_bytes(), FAMILY.as_bytes());
        let cells: Vec<_> =
            cells.iter().map(|(qualifier, value)| Cell { row, family, qualifier, value, timestamp: 0 }).collect();
        self.cluster.put_if(&self.table, cells[0], &cells[1..])
    }

    pub fn acquire_lease(self) -> Result<Lease> {
        if !self.cluster.has_table(&self.table)? {
            self.cluster.create_table(&self.table, &[FAMILY.into()], Vec::new())?;
        }
        let (holder, renewed) = self.cells()?.remove(HOLDER.as_bytes()).unwrap_or_default();
        let is_recent = jiff::Timestamp::now().as_millisecond() - renewed < EXPIRY_MILLIS;
        let is_held =
            !holder.is_empty() && is_recent && run_id::is_alive(&String::from_utf8_lossy(&holder)) != Some(false);
        let run = run_id::new();
        if is_held || !self.put_if(&holder, &[(HOLDER, run.as_bytes())])? {
            return Err(Error::storage(format!(
                "another incremental import is writing to the HBase table {}; run this one after it",
                self.row
            )));
        }
        let ((ends, ended), marks, own) = (mpsc::channel(), self.clone(), run.clone());
        let renewing = thread::spawn(move || {
            while ended.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                let _ = marks.put_if(own.as_bytes(), &[(HOLDER, own.as_bytes())]);
            }
            let _ = marks.put_if(own.as_bytes(), &[(HOLDER, &[])]);
        });
        Ok(Lease { marks: self, run, renewing: Some((ends, renewing)) })
    }
}

/// A thread renews the lease until this is dropped.
pub struct Lease {
    marks: Marks,
    run: String,
    renewing: Option<(Sender<()>, JoinHandle<()>)>,
}

impl Lease {
    pub fn store(&self, source: &str, checkpoint: &Checkpoint) -> Result<()> {
        let mark = serde_json::to_vec(checkpoint).map_err(Error::internal)?;
        let is_stored = self.marks.put_if(self.run.as_bytes(), &[(source, &mark)])?;
        is_stored.then_some(()).ok_or_else(|| overtaken(&self.marks.row))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((ends, renewing)) = self.renewing.take() {
            drop(ends);
            let _ = renewing.join();
        }
    }
}
