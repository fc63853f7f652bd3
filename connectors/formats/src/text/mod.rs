//! Delimited text, in Sqoop's dialects.

mod decode;
mod dialect;
mod encode;
mod protect;
mod scan;
mod split;

pub use decode::{Syntax, TextBlock, TextBlocks};
pub use dialect::{Dialect, NullTokens};
pub use encode::{HiveText, TextFormat, replace_hive_delimiters};
