//! How far a source has been copied. A target stores that in the same commit as the rows.

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Result};

/// The mark of an incremental import, in the form in which it is stored. A rank is a value of the check column as a
/// whole number, written in decimal.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    pub version: u32,
    pub check_column: String,
    /// Where the import ended, as readable text. The next run goes by the ranks instead.
    pub last_value: String,
    pub stored_at: String,
    /// The unit of the ranks, such as a microsecond. It shows whether they still fit the column's type.
    pub unit: String,
    /// The greatest rank so far.
    pub greatest: Option<String>,
    /// The rank of `last_value`.
    pub told: Option<String>,
    /// The rank of the last value that the user gave the run.
    pub given: Option<String>,
    /// The next run reads the rows from this rank on, and those in the gaps.
    pub from: String,
    /// The ranges of ids that were missing, as delta-encoded little-endian numbers, compressed by zstd and then in
    /// Base64.
    pub gaps: String,
    /// The delivered rows that the next run reads again, packed like `gaps`. Each has the difference from the previous
    /// rank, a key hash, a hash of its other columns, whether it has gone missing, and its per-column hashes.
    pub seen: String,
    /// The names of the non-key columns that each row's second hash covers.
    pub hashed: Vec<String>,
    /// The names and kinds of the columns that each row's key hash covers.
    #[serde(default)]
    pub key: Vec<(String, String)>,
    /// How many per-column hashes each row has.
    #[serde(default)]
    pub cells: u16,
    /// Whether `seen` includes the rows whose check column is NULL.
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
    /// The name under which the target stores this source's checkpoint.
    pub source: String,
    pub checkpoint: Checkpoint,
    pub generation: u64,
}
