//! Publishing files in a directory, all or nothing.
//!
//! A new directory is staged beside its place and appears by one rename. An existing one is changed by a plan of
//! renames: the plan becomes binding when it is renamed, without overwriting, to `.ladle/commit.json`. Whoever finds
//! that file carries it out, or undoes it if it is a plain append's. On S3 every commit has a plan, whose renames
//! become copies.

mod catalog;
mod change;
mod cleanup;
mod if_exists;
mod listing;
mod overlap;
mod pending;
mod plan;
mod recovery;
mod sealed;
mod staging;
mod state;
#[cfg(test)]
mod tests;

pub use catalog::{Catalog, LeafChange};
pub use change::{Change, last_commit, overtaken};
pub use cleanup::discard;
pub use if_exists::admit;
pub use listing::data_below;
pub use plan::{committing_above, has_unfinished_commit, home_beside};
pub use recovery::{recover, recover_above};
pub use staging::Staging;
pub use state::State;
