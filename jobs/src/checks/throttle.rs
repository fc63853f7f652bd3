//! A limit on the rows per second, for the database's sake.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ladle_core::{Job, Step, lock};

/// Makes a step that delays each batch in proportion to its rows. All sources that use the step share the limit.
pub fn throttle(rows_per_second: u64, job: &Job) -> Step {
    let (free_at, job) = (Mutex::new(None::<Instant>), job.clone());
    Arc::new(move |batch| {
        let cost = Duration::from_secs_f64(batch.num_rows() as f64 / rows_per_second as f64);
        let mut free_at = lock(&free_at);
        // The time spent reading this batch counts toward its delay, but earlier idle time does not allow a burst.
        let earliest = Instant::now().checked_sub(cost).unwrap_or_else(Instant::now);
        let due = free_at.map_or_else(Instant::now, |free| free.max(earliest)) + cost;
        *free_at = Some(due);
        drop(free_at);
        while let Some(left) = due.checked_duration_since(Instant::now()) {
            job.check()?;
            std::thread::sleep(left.min(Duration::from_millis(100)));
        }
        Ok(batch)
    })
}
