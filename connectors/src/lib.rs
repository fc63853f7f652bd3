//! The systems that ladle reads and writes, each behind the engine's `Source` or `Sink`.

mod connectorx;
pub mod database;
pub mod files;
pub mod formats;
pub mod mysql;
pub mod storage;
pub mod values;
