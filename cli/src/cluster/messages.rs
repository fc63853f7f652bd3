//! What a client and its executors tell each other. Both are of one version, and nothing here is a secret.

pub use ladle_core::RowShare as Rows;
use ladle_core::digest;
use ladle_lake::target::Planned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::jobs::SavedJob;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Clone, Serialize, Deserialize)]
pub struct Task {
    pub version: String,
    /// The whole command line, from the program's name on.
    pub words: Vec<String>,
    pub saved: Option<SavedJob>,
    pub index: usize,
    pub count: usize,
    pub rows: Rows,
    pub output: Output,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Output {
    /// The task commits by itself, which is safe to repeat.
    Own,
    /// It writes in this folder, for a target that has this [`outline`].
    Share { folder: String, outline: String },
    /// It commits to a table, with an entry in the ledger of this run.
    Table { run: u64 },
}

#[derive(Serialize, Deserialize)]
pub struct Reply {
    pub index: usize,
    pub rows: u64,
    pub bytes: u64,
    pub rejects: usize,
    pub tallies: Vec<(String, String, u64)>,
    /// The name of the share that it wrote.
    pub attempt: String,
    pub mark: Option<Value>,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub is_usage: bool,
    pub message: String,
}

/// Differs where another machine's settings, or a change to the source, would give other files.
pub fn outline(target: &dyn Planned) -> String {
    let schema = target.schema();
    let columns: Vec<_> = schema.fields().iter().map(|field| (field.name(), field.data_type())).collect();
    digest(&format!("{} {columns:?}", target.describe(1)))
}
