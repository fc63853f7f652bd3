//! What a client and its executors tell each other. Both are of one version, and nothing here is a secret.

use ladle_core::{Checkpoint, Remedy, RowShare, Tally};
use serde::{Deserialize, Serialize};

use crate::assignment::Ticket;
use crate::site::Override;
use crate::spec::Spec;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub struct Task {
    pub version: String,
    pub spec: Spec,
    pub overrides: Vec<Override>,
    pub index: usize,
    pub count: usize,
    pub rows: RowShare,
    /// With none, the task commits by itself, which is safe to repeat.
    pub ticket: Option<Ticket>,
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub index: usize,
    pub rows: u64,
    pub bytes: u64,
    pub rejects: usize,
    pub tallies: Vec<(Tally, String, u64)>,
    /// For the share that it wrote.
    pub receipt: String,
    pub checkpoint: Option<Checkpoint>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub is_usage: bool,
    pub message: String,
    pub remedies: Vec<Remedy>,
}
