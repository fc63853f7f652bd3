//! Incremental imports: finding the rows that are new since a checkpoint, and making the next checkpoint.
//!
//! These words are used throughout:
//!
//! - A **mark** records how far an import has got. The target stores it as a checkpoint, in the same commit as the
//!   rows.
//! - A **rank** is a value of the check column as an integer that sorts the same way, so all types are handled alike.
//! - A **gap** is a range of ids that were missing. Later runs read it again, since an open transaction may fill it.
//! - A **stamp** is a value of a check column that holds dates or timestamps, as opposed to ids.
//! - The **window** is how long after getting its check value a row may commit. Each run looks back that far.
//! - A **delivered row** is one that an earlier run imported. The mark keeps hashes of those that will be read again,
//!   so that they are not imported twice.

mod condition;
mod delivered;
mod gaps;
mod increment;
mod mark;
mod recent;
mod source_name;
mod start;
mod window;

pub use increment::{Increment, Incremental};
pub use source_name::{source_name, stored_for};
