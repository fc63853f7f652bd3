//! A progress bar on a terminal, and a plain line now and then elsewhere.

use std::io::{self, IsTerminal};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use indicatif::{HumanCount, HumanDuration, ProgressBar, ProgressStyle};
use ladle_core::Job;

const BAR_INTERVAL: Duration = Duration::from_millis(100);
const FIRST_LINE_AFTER: Duration = Duration::from_secs(2);
const LONGEST_LINE_INTERVAL: Duration = Duration::from_secs(30);

/// The bar is global so that the logger can hide it while printing a line.
pub(super) static BAR: OnceLock<ProgressBar> = OnceLock::new();

/// Shows a job's progress until it is dropped.
pub struct Progress(Option<(mpsc::Sender<()>, thread::JoinHandle<()>)>);

impl Progress {
    pub fn start(job: &Job, estimated_rows: Option<u64>) -> Self {
        let ((working, finished), job) = (mpsc::channel(), job.clone());
        Self(Some((working, thread::spawn(move || show(&job, estimated_rows, &finished)))))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((working, shower)) = self.0.take() {
            drop(working);
            let _ = shower.join();
        }
    }
}

fn show(job: &Job, estimated_rows: Option<u64>, finished: &mpsc::Receiver<()>) {
    let bar = io::stderr().is_terminal().then(|| BAR.get_or_init(|| new_bar(estimated_rows.is_some())));
    let (start, mut interval) = (Instant::now(), if bar.is_some() { BAR_INTERVAL } else { FIRST_LINE_AFTER });
    while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
        let rows = job.rows();
        let status = status(rows, estimated_rows, start.elapsed());
        if let Some(bar) = bar {
            bar.set_position((rows * 100 / estimated_rows.unwrap_or(0).max(1)).min(99));
            bar.set_message(status);
        } else {
            log::info!("{status}");
            interval = LONGEST_LINE_INTERVAL.min(interval * 2);
        }
    }
    bar.inspect(|bar| bar.finish_and_clear());
}

fn new_bar(has_estimate: bool) -> ProgressBar {
    let template = if has_estimate { "{bar:24} {percent:>2}% {wide_msg}" } else { "{spinner} {wide_msg}" };
    ProgressBar::new(100)
        .with_style(ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar()))
}

fn status(rows: u64, estimated_rows: Option<u64>, elapsed: Duration) -> String {
    let rate = rows as f64 / elapsed.as_secs_f64();
    let left = estimated_rows.and_then(|all| Duration::try_from_secs_f64(all.checked_sub(rows)? as f64 / rate).ok());
    let left = left.map(|left| format!(", about {} left", HumanDuration(left))).unwrap_or_default();
    format!("{} rows, {} rows/s{left}", HumanCount(rows), HumanCount(rate as u64))
}
