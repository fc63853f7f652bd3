//! Trying a table or a chunk again.

use std::time::Duration;

use ladle_core::{ErrorKind, Job, Result};

/// Does one piece of a job that holds its snapshot, as a job of its own, and again after a fault that may pass.
/// Returns that job with the outcome.
pub fn with_retries<T>(job: &Job, mut attempt: impl FnMut(&Job) -> Result<T>) -> Result<(Job, T)> {
    let mut pauses = [1, 4].into_iter();
    loop {
        let own = job.child();
        let error = match attempt(&own) {
            Ok(outcome) => {
                job.absorb(&own);
                return Ok((own, outcome));
            }
            Err(error) => error,
        };
        job.check()?;
        let is_transport = matches!(error.kind(), ErrorKind::Connection | ErrorKind::Storage);
        let may_pass = error.is_transient() || (is_transport && error.remedies().is_empty());
        // A commit that has begun may have published the rows.
        let Some(seconds) = pauses.next().filter(|_| may_pass && !own.is_committing()) else { return Err(error) };
        log::warn!("Trying again in {seconds} s, in the same snapshot: {error}");
        std::thread::sleep(Duration::from_secs(seconds));
    }
}
