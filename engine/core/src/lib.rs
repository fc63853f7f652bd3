//! The contracts between ladle's parts, and the workers that join them.
//!
//! A [`Source`] yields Arrow batches, a [`Sink`] takes them, and [`run()`] joins the two with threads, cancellation and
//! one commit. A [`Table`] gives SQL its sources. A [`Target`] is planned for some rows, and then written.
//!
//! This crate knows no driver and no flag, and never prints.

mod checkpoint;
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
mod plan;
pub mod pool;
mod run;
mod scan;
mod setting;
mod sink;
mod source;
pub mod spill;
mod step;
mod table;
mod target;
mod volatility;
mod workers;

pub use checkpoint::{Checkpoint, NewCheckpoint, Stored};
pub use column::{
    Spelling, SqlType, describe_row, has_members, is_key, mark_key, mark_members, mark_most_characters,
    mark_second_decimals, mark_wide_scale, most_characters, second_decimals, unmark_key, wide_scale,
};
pub use equality::{AskForms, Collation, Equality};
pub use error::{Error, ErrorKind, Remedy, Result, ResultExt, catch_panic, quoted};
pub use filter::{Applies, Comparison, Filter};
pub use job::{Job, Reject, Tally, lock};
pub use origin::with_origin;
pub use pinned::digest;
pub use plan::{
    Among, Chunks, CommitGuard, Decision, ReadBack, RunShares, Sharing, Sources, StagedSink, TargetPlan, Volume,
    write_staged,
};
pub use run::{conclude, run};
pub use scan::{JointScan, OpenScan, Scan};
pub use setting::Setting;
pub use sink::{PartWriter, Sink};
pub use source::{Emit, Partition, Source};
pub use step::{Step, Stepped, drain, in_parallel};
pub use table::{Comments, RowShare, Split, Table, WholeTable};
pub use target::{
    Ability, AskZone, FixedColumns, IfExists, Request, Sampler, SourceTable, Target, Upsert, WriteOptions,
};
pub use volatility::is_volatile;
