//! What every step of a running job has at hand.

use std::sync::Mutex;

use ladle_core::{Job, Result};
use ladle_databases::database::Database;

use crate::assignment::Assignment;
use crate::events::{Event, Observer};
use crate::site::Site;
use crate::spec::{DatabaseSpec, Login, Spec};

#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub spec: &'a Spec,
    pub site: &'a Site,
    pub job: &'a Job,
    pub observer: &'a dyn Observer,
    /// The part of the job that this process does.
    pub assignment: &'a Assignment,
    pub connections: &'a Mutex<Connections>,
}

/// JDBC properties.
pub(crate) type Parameters = Vec<(String, String)>;

#[derive(Default)]
pub(crate) struct Connections {
    /// The databases that are open, so that a job's source and target can share one's connections.
    pub databases: Vec<(DatabaseSpec, Database)>,
    /// What each login came to. Its files may be pipes, which can be read only once.
    pub logins: Vec<(Login, Parameters)>,
}

impl Context<'_> {
    pub fn notify(&self, event: Event<'_>) -> Result<()> {
        self.observer.notify(event)
    }

    /// Has the observer show the progress of `work`.
    pub fn moving<T>(&self, estimated_rows: Option<u64>, work: impl FnOnce() -> Result<T>) -> Result<T> {
        self.notify(Event::Moving { estimated_rows })?;
        let outcome = work();
        // The rows may be committed by now, so the job must not fail for this.
        let _ = self.notify(Event::Moved);
        outcome
    }
}
