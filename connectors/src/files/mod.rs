//! Directories of part files, as a job's end: a format on some storage.

mod chunked;
mod detect;
mod existing;
mod layout;
mod listing;
mod markers;
mod merge;
pub(crate) mod partitions;
mod planned;
mod reading;
mod rejects;
mod shares;
mod sink;
mod source;
mod spread;
mod staged;
mod table;
mod target;
mod text_input;

pub use chunked::{ChunkSink, Chunked};
pub(crate) use detect::Kind;
pub use existing::Description;
pub use layout::{FileFormat, Types};
pub(crate) use listing::first_file;
pub use markers::Marker;
pub use merge::Merge;
pub use partitions::PartitionKey;
pub(crate) use planned::InTable;
pub(crate) use reading::position;
pub use rejects::publish_rejects;
pub use shares::Shares;
pub(crate) use source::TableDirectory;
pub use source::{Dataset, FileSource, Wanted};
pub use target::FileTarget;
pub use text_input::TextInput;
