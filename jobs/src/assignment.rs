//! The part of a job that one process does. Only in a cluster's executor is that less than all of it.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use ladle_core::{Error, Result, RowShare, TargetPlan, Volume, digest, lock};
use ladle_databases::database::{Condition, ReadOptions, Selection};
use ladle_lake::files::Dataset;
use serde::{Deserialize, Serialize};

pub(crate) struct Assignment {
    rows: RowShare,
    ticket: Option<Ticket>,
    /// That of the share which was written last.
    receipt: Mutex<String>,
    has_found_files: AtomicBool,
}

/// Lets an executor write one share of a target that its client has prepared.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub index: usize,
    /// What the target gave the client.
    pub text: String,
    /// The [`outline`] of the client's plan, where the shares must agree with it.
    pub outline: Option<String>,
}

/// Differs where another machine's settings, or a change to the source, would give other files.
pub(crate) fn outline(plan: &mut dyn TargetPlan) -> Result<String> {
    let schema = plan.schema();
    let columns: Vec<_> = schema.fields().iter().map(|field| (field.name(), field.data_type())).collect();
    Ok(digest(&format!("{:?} {columns:?}", plan.describe(&Volume::in_parts(1))?)))
}

impl Assignment {
    /// With no ticket, the process commits by itself.
    pub fn new(rows: RowShare, ticket: Option<Ticket>) -> Self {
        Self { rows, ticket, receipt: Mutex::default(), has_found_files: AtomicBool::default() }
    }

    /// Narrows a database's rows to this share. A job that is shared out reads no other table.
    pub fn narrow(&self, selection: &mut Selection, read: &mut ReadOptions) {
        if let RowShare::Range { condition, snapshot } = &self.rows {
            (selection.condition, read.snapshot) = (Some(Condition::from_stored(condition)), snapshot.clone());
        }
    }

    /// The same for files. Of those that the job names but does not read, all stay.
    pub fn narrow_files(&self, dataset: Dataset) -> Dataset {
        match &self.rows {
            RowShare::Files { listing, index, count } if *listing == digest(&dataset.listing()) => {
                self.has_found_files.store(true, Ordering::Relaxed);
                dataset.share(*index, *count)
            }
            _ => dataset,
        }
    }

    /// Has the plan write only this share.
    pub fn redirect(&self, plan: &mut dyn TargetPlan) -> Result<()> {
        // Without this check, a task that sees other files than the client did would read them all.
        if matches!(self.rows, RowShare::Files { .. }) && !self.has_found_files.load(Ordering::Relaxed) {
            return Err(Error::storage(
                "an executor sees other files than the client did; they must be shared, and stay as they are",
            ));
        }
        let Some(ticket) = &self.ticket else { return Ok(()) };
        let own = ticket.outline.is_some().then(|| outline(plan)).transpose()?;
        *lock(&self.receipt) = plan.as_share(&ticket.text, ticket.index)?;
        if own != ticket.outline {
            return Err(Error::data(
                "an executor would write other files than the client planned; the source's columns have changed, or the two have other settings",
            ));
        }
        Ok(())
    }

    pub fn receipt(&self) -> String {
        lock(&self.receipt).clone()
    }
}
