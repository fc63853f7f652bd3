//! The systems that ladle reads and writes, each behind the engine's `Source` or `Sink`.

mod connectorx;
pub mod database;
pub mod files;
pub mod formats;
pub mod hive;
pub mod mysql;
mod spill;
pub mod storage;
pub mod table;
pub mod target;
pub mod values;

/// A hash that stays the same across releases, for what is stored to recognize a job by.
fn digest(text: &str) -> String {
    openssl::sha::sha256(text.as_bytes()).iter().map(|byte| format!("{byte:02x}")).collect()
}
