//! Delimited text, in Sqoop's dialects.

mod decode;
mod dialect;
mod encode;
pub(crate) mod loom;
mod protect;
mod scan;

pub(crate) use decode::{Syntax, TextBlock, TextBlocks};
pub use dialect::{Dialect, NullTokens};
pub use encode::TextFormat;

/// An empty file of this name says that the directory's text has values in double quotes, as in RFC 4180.
pub const QUOTED_MARKER: &str = "_ladle_quoted_v1";
/// An empty file of this name says that the directory's text has its instants in UTC, whatever the server's zone.
pub const UTC_MARKER: &str = "_ladle_utc_v1";
