//! File formats: batches to bytes and back. Where the bytes go is storage's business.

pub mod avro;
pub mod avro_schema;
mod codec;
mod conventions;
pub mod hive_layout;
pub mod orc;
pub mod parquet;
pub mod sequence;
pub mod sqoop_types;
mod table_columns;
pub mod text;
mod window;
mod writer_zone;

use arrow_array::RecordBatch;
use arrow_schema::{Schema, SchemaRef};
pub use codec::Codec;
use ladle_core::{Error, Result};
pub use sqoop_types::Naming;
pub use table_columns::{Matching, TableColumns, position};
pub use window::Window;

/// The rows of a file of some typed format.
pub struct TypedFile {
    pub schema: SchemaRef,
    /// Each batch has about [`BATCH_BYTES`]. A file that is cut short ends with an error.
    pub batches: Box<dyn Iterator<Item = Result<RecordBatch>>>,
    pub rows: Option<u64>,
    pub calendar: ladle_values::foreign_types::Calendar,
}

pub const BATCH_BYTES: usize = 1 << 20;

/// A library's error, or a text that says what is wrong.
type Cause = Box<dyn std::error::Error + Send + Sync>;

pub fn damaged(cause: impl Into<Cause>) -> Error {
    let cause = cause.into();
    Error::data(format!("the file cannot be read: {cause}")).with_cause(cause)
}

/// Appends a variable-length integer: seven bits in each byte, the lowest first.
#[inline]
fn varint(mut value: u128, out: &mut Vec<u8>) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Storage puts the file's name into its errors, so there is nothing to add here.
fn write_failed(cause: impl Into<Cause>) -> Error {
    let cause = cause.into();
    Error::storage(cause.to_string()).with_cause(cause)
}

/// Readers of typed formats find columns by name, most of them in any case.
pub fn require_distinct_names(schema: &Schema) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match schema.fields().iter().find(|field| !seen.insert(field.name().to_lowercase())) {
        Some(twin) => {
            Err(Error::usage(format!("two columns are named {}; give one another name with AS", twin.name())))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
pub mod memory;
