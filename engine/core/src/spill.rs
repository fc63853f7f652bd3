//! Batches set aside in a nameless temporary file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamDecoder;
use arrow_ipc::writer::StreamWriter;

use crate::{Error, Result};

#[derive(Default)]
pub struct Spill {
    file: OnceLock<std::io::Result<File>>,
    length: AtomicU64,
}

pub enum Block {
    Held(RecordBatch),
    Spilled { offset: u64, length: usize },
}

pub fn spill_failure(cause: impl std::fmt::Display) -> Error {
    let directory = std::env::temp_dir();
    Error::storage(format!("cannot set rows aside in {} (TMPDIR names the place): {cause}", directory.display()))
}

impl Spill {
    fn file(&self) -> Result<&File> {
        self.file.get_or_init(tempfile::tempfile).as_ref().map_err(spill_failure)
    }

    pub fn is_used(&self) -> bool {
        self.length.load(Ordering::Relaxed) > 0
    }

    pub fn put(&self, batch: &RecordBatch) -> Result<Block> {
        let room = Vec::with_capacity(batch.get_array_memory_size() + 4096);
        let mut writer = StreamWriter::try_new(room, batch.schema_ref())?;
        writer.write(batch)?;
        let bytes = writer.into_inner()?;
        let offset = self.length.fetch_add(bytes.len() as u64, Ordering::Relaxed);
        self.file()?.write_all_at(&bytes, offset).map_err(spill_failure)?;
        Ok(Block::Spilled { offset, length: bytes.len() })
    }

    pub fn get(&self, block: &Block) -> Result<RecordBatch> {
        match block {
            Block::Held(batch) => Ok(batch.clone()),
            Block::Spilled { offset, length } => {
                let mut bytes = vec![0; *length];
                self.file()?.read_exact_at(&mut bytes, *offset).map_err(spill_failure)?;
                StreamDecoder::new()
                    .decode(&mut Buffer::from_vec(bytes))?
                    .ok_or_else(|| spill_failure("a block is empty"))
            }
        }
    }
}
