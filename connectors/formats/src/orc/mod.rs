//! ORC files. `orc-rust` reads them and has their metadata's types. They are written here, since it writes no decimals
//! and keeps its encoders to itself.

mod bridge;
mod column;
mod read;
mod runs;
mod statistics;
mod stream;
mod times;
mod write;

pub use read::read;
pub use write::{compression, writer};

/// What precedes each block of a compressed file. A block that `is_original` was left as it is.
fn block_header(length: usize, is_original: bool) -> [u8; 3] {
    let [low, middle, high, ..] = (length << 1 | usize::from(is_original)).to_le_bytes();
    [low, middle, high]
}
