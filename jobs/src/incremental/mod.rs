//! Incremental imports: which rows are new since a checkpoint, and the checkpoint that they leave.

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
