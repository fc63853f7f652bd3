//! The pipeline that every ladle tool runs: a [`Source`] yields Arrow batches, a [`Sink`] takes them, and [`run`]
//! joins the two with workers, cancellation and one commit.
//!
//! This crate knows no driver and no flag, and never prints.

mod column;
mod deal;
mod ends;
mod error;
mod job;
mod origin;
mod run;
mod step;

pub use column::{
    SqlType, describe_row, has_members, is_key, mark_key, mark_members, mark_most_characters, mark_second_decimals,
    mark_wide_scale, most_characters, second_decimals, unmark_key, wide_scale,
};
pub use ends::{Emit, PartWriter, Partition, Sink, Source};
pub use error::{Error, ErrorKind, Remedy, Result, ResultExt, catch_panic, quoted};
pub use job::{Job, Reject, Tally, lock};
pub use origin::with_origin;
pub use run::{conclude, run};
pub use step::{Step, Stepped, drain, in_parallel};
