//! The pipeline that every ladle tool runs: a [`Source`] yields Arrow batches, a [`Sink`] takes them, and [`run`]
//! joins the two with workers, cancellation and one commit.
//!
//! This crate knows no driver and no flag, and never prints.

mod column;
mod equality;
mod error;
mod fan_out;
mod filter;
pub mod io;
mod job;
pub mod network;
mod origin;
pub mod pinned;
pub mod pool;
mod run;
mod scan;
mod setting;
mod sink;
mod source;
pub mod spill;
mod step;
mod table;
mod volatility;

pub use column::{
    SqlType, describe_row, has_members, is_key, mark_key, mark_members, mark_most_characters, mark_second_decimals,
    mark_wide_scale, most_characters, second_decimals, unmark_key, wide_scale,
};
pub use equality::{AskForms, Collation, Equality};
pub use error::{Error, ErrorKind, Remedy, Result, ResultExt, catch_panic, quoted};
pub use filter::{Applies, Comparison, Filter};
pub use job::{Job, Reject, Tally, lock};
pub use origin::with_origin;
pub use pinned::digest;
pub use run::{conclude, run};
pub use scan::{JointScan, OpenScan, Scan};
pub use setting::Setting;
pub use sink::{PartWriter, Sink};
pub use source::{Emit, Partition, Source};
pub use step::{Step, Stepped, drain, in_parallel};
pub use table::{Comments, RowShare, Split, Table, WholeTable};
pub use volatility::is_volatile;
