//! Ctrl-C and SIGTERM cancel the job, which then cleans up after itself.

use std::sync::atomic::{AtomicU8, Ordering};
use std::thread;
use std::time::Duration;

use ladle_core::{Error, Job, Result};
use signal_hook::consts::{SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

/// A job that is stuck on an unreachable server is not waited for longer. The next run clears what it leaves.
const PATIENCE: Duration = Duration::from_secs(10);

static RECEIVED: AtomicU8 = AtomicU8::new(0);

/// As a shell reports a process that the signal killed.
pub fn exit_code() -> u8 {
    128 + RECEIVED.load(Ordering::SeqCst)
}

/// A job that the first signal cancels. A second signal ends the process at once.
pub fn cancellable_job() -> Result<Job> {
    // With SIGXFSZ caught, a file size limit is an error like a full disk.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGXFSZ]).map_err(Error::internal)?;
    let job = Job::default();
    let cancelled = job.clone();
    thread::spawn(move || {
        for signal in signals.forever().filter(|signal| *signal != SIGXFSZ) {
            if RECEIVED.swap(signal as u8, Ordering::SeqCst) != 0 {
                std::process::exit(exit_code().into());
            }
            let job = cancelled.clone();
            thread::spawn(move || {
                job.cancel();
                thread::sleep(PATIENCE);
                if !job.is_committing() {
                    std::process::exit(exit_code().into());
                }
            });
        }
    });
    Ok(job)
}
