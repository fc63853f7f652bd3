//! File formats: batches to bytes and back. Where the bytes go is storage's business.

mod codec;
pub(crate) mod parquet;
pub(crate) mod sqoop_types;
pub mod text;
mod window;

use std::io::{self, Write};

use arrow_schema::Schema;
use bytes::Bytes;
use ladle_engine::{Error, Result};

pub use codec::Codec;
pub(crate) use window::Window;

/// A file being written. Dropped without `close`, it is unfinished.
pub trait Output: Write + Send {
    /// Returns once every byte is stored.
    fn close(self: Box<Self>) -> io::Result<()>;
}

/// A file being read, from several threads.
pub trait Input: Send + Sync {
    fn length(&self) -> u64;

    /// The range lies within the file.
    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes>;

    /// Takes any range, such as one that a damaged file states.
    fn read_range(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        match offset.checked_add(length as u64) {
            _ if length == 0 => Ok(Bytes::new()),
            Some(end) if end <= self.length() => self.read_at(offset, length),
            _ => Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the file is cut short")),
        }
    }
}

/// Storage puts the file's name into its errors, so there is nothing to add here.
fn write_failed(cause: impl std::fmt::Display) -> Error {
    Error::storage(cause.to_string())
}

/// Readers of typed formats find columns by name, most of them in any case.
pub(crate) fn require_distinct_names(schema: &Schema) -> Result<()> {
    let mut seen = std::collections::HashSet::new();
    match schema.fields().iter().find(|field| !seen.insert(field.name().to_lowercase())) {
        Some(twin) => {
            Err(Error::usage(format!("two columns are named {}; give one another name with AS", twin.name())))
        }
        None => Ok(()),
    }
}

#[cfg(test)]
pub(crate) mod memory {
    use std::sync::{Arc, Mutex};

    use super::*;

    /// An output whose clones share their bytes.
    #[derive(Clone, Default)]
    pub struct Memory(Arc<Mutex<Vec<u8>>>);

    impl Memory {
        pub fn bytes(&self) -> Vec<u8> {
            self.0.lock().unwrap().clone()
        }
    }

    impl Write for Memory {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }
        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    impl Output for Memory {
        fn close(self: Box<Self>) -> io::Result<()> {
            Ok(())
        }
    }
}
