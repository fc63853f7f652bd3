//! Delimited text, in Sqoop's dialects.

mod dialect;
mod encode;
mod loom;
mod protect;

pub use dialect::{Dialect, NullTokens};
pub use encode::TextFormat;

/// An empty file of this name says that the directory's text has values in double quotes, as in RFC 4180.
pub const QUOTED_MARKER: &str = "_ladle_quoted_v1";
