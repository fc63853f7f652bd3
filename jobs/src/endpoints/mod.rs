//! From URLs to databases, sources and targets.

mod databases;
pub mod declared;
mod schemes;
mod sources;
mod targets;

pub(crate) use databases::connect;
pub use databases::{check_database_url, open_database};
pub use schemes::UrlKind;
pub(crate) use sources::{OpenedSource, Reopen, SourceReading, database_table, open_source};
pub(crate) use targets::{Incoming, open_target, opening, require_abilities, require_no_options};
