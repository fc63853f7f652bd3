//! ORC files. `orc-rust` reads them and has their metadata's types. They are written here, since it writes no decimals
//! and keeps its encoders to itself.

mod column;
mod read;
mod runs;
mod write;

pub(crate) use read::read;
pub(crate) use write::{compression, writer};
