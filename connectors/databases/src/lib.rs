//! The databases that ladle reads and writes, each behind one `Driver`.

mod connectorx;
pub mod database;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
pub mod mysql;
mod postgres;
