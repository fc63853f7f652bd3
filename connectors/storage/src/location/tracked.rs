//! A file being written for a job: its bytes count towards the job's progress, and its errors name it.

use std::io::{self, Write};

use ladle_core::io::Output;
use ladle_core::{Error, Job};

pub struct TrackedOutput {
    pub output: Box<dyn Output>,
    pub uri: String,
    pub job: Job,
}

fn cannot_write(uri: &str, cause: io::Error) -> io::Error {
    io::Error::other(Error::storage(format!("cannot write {uri}: {cause}")).with_cause(cause))
}

impl Write for TrackedOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.output.write(bytes).map_err(|cause| cannot_write(&self.uri, cause))?;
        self.job.add_bytes(length);
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.output.flush()
    }
}

impl Output for TrackedOutput {
    fn close(self: Box<Self>) -> io::Result<()> {
        self.output.close().map_err(|cause| cannot_write(&self.uri, cause))
    }
}
