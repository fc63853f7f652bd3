//! Writing a local file so that it is on the disk when it closes, with little left to wait for by then.
//!
//! Whole blocks go to the disk from a thread of their own, past the page cache. Through the cache, the kernel spends
//! a third as much CPU on them as ladle spends on making them.

use std::fs::File;
use std::io::{self, Write};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};

use ladle_core::io::Output;

const BLOCK_BYTES: usize = 1 << 20;
/// Direct writes need their memory aligned to the device's sectors.
const ALIGNMENT: usize = 4096;
/// This many blocks let the encoder keep working while the disk syncs.
const QUEUED_BLOCKS: usize = 6;
const BLOCKS_PER_SYNC: usize = 32;

struct Block {
    memory: Vec<u8>,
    start: usize,
}

impl Block {
    fn new() -> Self {
        let mut memory = Vec::<u8>::with_capacity(BLOCK_BYTES + ALIGNMENT);
        let start = memory.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        memory.resize(start, 0);
        Self { memory, start }
    }

    fn bytes(&self) -> &[u8] {
        &self.memory[self.start..]
    }
}

pub struct DiskOutput {
    file: Arc<File>,
    open: Block,
    /// Started by the first whole block, so that a small file costs no thread.
    background: Option<BackgroundWriter>,
}

struct BackgroundWriter {
    full: SyncSender<Block>,
    emptied: Receiver<Block>,
    thread: JoinHandle<io::Result<()>>,
}

impl BackgroundWriter {
    fn start(file: Arc<File>) -> Self {
        let ((full, blocks), (empty, emptied)) = (mpsc::sync_channel::<Block>(QUEUED_BLOCKS), mpsc::channel());
        let thread = thread::spawn(move || {
            bypass_cache(&file, true);
            for (count, mut block) in (1..).zip(blocks) {
                write_block(&file, block.bytes())?;
                block.memory.truncate(block.start);
                let _ = empty.send(block);
                if count % BLOCKS_PER_SYNC == 0 {
                    file.sync_data()?;
                }
            }
            bypass_cache(&file, false);
            Ok(())
        });
        Self { full, emptied, thread }
    }

    fn finish(self) -> io::Result<()> {
        drop(self.full);
        self.thread.join().unwrap_or_else(|_| Err(io::Error::other("the writing thread panicked")))
    }
}

/// A file system that refuses is written through the cache.
fn bypass_cache(_file: &File, _bypass: bool) {
    #[cfg(target_os = "linux")]
    let _ =
        rustix::fs::fcntl_setfl(_file, if _bypass { rustix::fs::OFlags::DIRECT } else { rustix::fs::OFlags::empty() });
}

fn write_block(mut file: &File, bytes: &[u8]) -> io::Result<()> {
    // After a short or refused write, the rest is no longer aligned, and the cache gives the true error if any.
    let written = file.write(bytes).unwrap_or(0);
    if written < bytes.len() {
        bypass_cache(file, false);
    }
    file.write_all(&bytes[written..])
}

impl DiskOutput {
    pub fn new(file: File) -> Self {
        Self { file: Arc::new(file), open: Block::new(), background: None }
    }
}

impl Write for DiskOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len().min(BLOCK_BYTES - self.open.bytes().len());
        self.open.memory.extend_from_slice(&bytes[..length]);
        if self.open.bytes().len() == BLOCK_BYTES {
            let background = self.background.take().unwrap_or_else(|| BackgroundWriter::start(self.file.clone()));
            let full =
                std::mem::replace(&mut self.open, background.emptied.try_recv().unwrap_or_else(|_| Block::new()));
            if background.full.send(full).is_err() {
                return background.finish().and(Err(io::Error::other("the writing thread has ended")));
            }
            self.background = Some(background);
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for DiskOutput {
    fn close(self: Box<Self>) -> io::Result<()> {
        let is_empty = self.background.is_none() && self.open.bytes().is_empty();
        self.background.map_or(Ok(()), BackgroundWriter::finish)?;
        (&*self.file).write_all(self.open.bytes())?;
        if is_empty { Ok(()) } else { self.file.sync_data() }
    }
}
