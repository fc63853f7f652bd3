//! How far a source has been copied. A target stores that in the same commit as the rows.

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

/// The mark of an incremental import, in the form in which it is stored. A rank is a value of the check column as a
/// whole number, written in decimal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub version: u32,
    pub check_column: String,
    /// Where the import ended, for people. The ranks count.
    pub last_value: String,
    pub stored_at: String,
    /// What one step of the ranks stands for.
    pub unit: String,
    /// The greatest rank so far.
    pub greatest: Option<String>,
    /// The rank of `last_value`.
    pub told: Option<String>,
    /// The rank of the last value that the user gave the run.
    pub given: Option<String>,
    /// The next run reads the rows from this rank on, and those in the gaps.
    pub from: String,
    /// Little-endian numbers, each as the step from the one before, through zstd and Base64.
    pub gaps: String,
    /// Packed in the same way. Each row is the step to its rank, its two hashes, whether it is gone, and its cells.
    pub seen: String,
    /// The columns that the second hash is of.
    pub hashed: Vec<String>,
    /// The names and kinds of the columns that the first hash is of.
    #[serde(default)]
    pub key: Vec<(String, String)>,
    /// How many cells each row has.
    #[serde(default)]
    pub cells: u16,
    /// Whether the rows whose check column is NULL are among those seen.
    #[serde(default)]
    pub has_nulls: bool,
}

impl Checkpoint {
    pub fn read<'de>(stored: impl Deserializer<'de>) -> Result<Self> {
        Self::deserialize(stored).map_err(|_| Self::unreadable())
    }

    pub fn unreadable() -> Error {
        Error::storage("the stored mark is damaged, or of a newer ladle")
    }
}

/// What a target keeps for one source.
#[derive(Default)]
pub struct Stored {
    pub has_data: bool,
    pub checkpoint: Option<Checkpoint>,
    /// Counts the commits that stored a checkpoint.
    pub generation: u64,
    /// Whether the rows that came with the last checkpoint are still there.
    pub is_intact: bool,
}

/// A checkpoint to commit. The commit fails if another has been stored since `generation`.
pub struct NewCheckpoint {
    /// Names the source among the target's checkpoints.
    pub source: String,
    pub checkpoint: Checkpoint,
    pub generation: u64,
}
