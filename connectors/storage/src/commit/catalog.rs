//! The part that a catalog of tables takes in a commit.

use ladle_core::Result;
use serde_json::Value;

/// A catalog that describes the directory, such as Hive's metastore. It changes as the last step of a commit.
pub trait Catalog: Send + Sync {
    /// Does everything that the catalog may refuse. It is called before the plan becomes binding.
    fn prepare(&self, leaves: &[&str]) -> Result<()>;

    /// Returns what [`Catalog::register`] will need, to be stored in the plan. No other commit is unfinished at this
    /// time.
    fn entry(&self, leaves: &[LeafChange]) -> Result<Value>;

    /// Records the commit, once its files are in place. It must be safe to repeat. `is_current` turns false once
    /// another run has finished this commit.
    fn register(&self, entry: &Value, is_current: &dyn Fn() -> Result<bool>) -> Result<()>;

    /// Takes back whatever was registered for an append whose files are gone again. It is safe to repeat.
    fn withdraw(&self, entry: &Value) -> Result<()>;

    /// Whether replaced files are deleted outright, and not moved to the trash.
    fn purges(&self) -> bool;
}

/// What a commit does to one leaf: a partition, or the directory of a table that has none.
pub struct LeafChange {
    pub path: String,
    pub rows_gained: i64,
    /// The number and size of its data files before the commit, with those in subdirectories. Both are 0 if the commit
    /// replaces the leaf.
    pub files_before: usize,
    pub bytes_before: u64,
    pub files: usize,
    pub bytes: u64,
}
