//! The databases that ladle reads and writes. `database` is the contract, and each other folder is one driver of it.

mod connectorx;
pub mod database;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod mysql;
pub mod postgres;
pub mod sqlite;
