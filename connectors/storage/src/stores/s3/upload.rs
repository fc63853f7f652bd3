//! An object being written: in one request if it is small, else in parts, of which one is sent while the next fills.

use std::io::{self, Write};

use ladle_core::io::Output;
use object_store::aws::AmazonS3;
use object_store::path::Path;
use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::{RUNTIME, wait};

/// An object has at most 10,000 parts. So after each run of this many parts, they grow by the size of the first.
const PARTS_PER_GROWTH: usize = 100;

pub struct Upload {
    client: AmazonS3,
    key: Path,
    first_part_bytes: usize,
    filling: Vec<u8>,
    parts: usize,
    upload: Option<Box<dyn MultipartUpload>>,
    sending: Option<JoinHandle<object_store::Result<()>>>,
}

impl Upload {
    pub fn new(client: AmazonS3, key: Path, first_part_bytes: usize) -> Self {
        Self { client, key, first_part_bytes, filling: Vec::new(), parts: 0, upload: None, sending: None }
    }

    fn part_bytes(&self) -> usize {
        self.first_part_bytes * (1 + self.parts / PARTS_PER_GROWTH)
    }

    fn await_sent(&mut self) -> io::Result<()> {
        self.sending.take().map_or(Ok(()), |sending| wait(async { sending.await? }))
    }

    fn send_part(&mut self) -> io::Result<()> {
        self.await_sent()?;
        let upload = self.upload.take().map_or_else(|| wait(self.client.put_multipart(&self.key)), Ok)?;
        self.sending =
            Some(RUNTIME.spawn(self.upload.insert(upload).put_part(std::mem::take(&mut self.filling).into())));
        self.parts += 1;
        Ok(())
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.filling.len() == self.part_bytes() {
            self.send_part()?;
            self.filling.reserve_exact(self.part_bytes());
        }
        self.filling.write(&bytes[..bytes.len().min(self.part_bytes() - self.filling.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Upload {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        if self.upload.is_none() {
            return wait(self.client.put(&self.key, std::mem::take(&mut self.filling).into())).map(drop);
        }
        self.send_part()?;
        self.await_sent()?;
        self.upload.as_mut().map(|upload| wait(upload.complete())).transpose()?;
        self.upload = None;
        Ok(())
    }
}

impl Drop for Upload {
    /// The parts of an unfinished upload are kept, and billed, until it is aborted.
    fn drop(&mut self) {
        let _ = self.await_sent();
        self.upload.take().map(|mut upload| wait(upload.abort()));
    }
}
