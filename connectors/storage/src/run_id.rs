//! The id of a run. It names staging folders and leases, so that a later run can tell whether their owner has died.

use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use rustix::io::Errno;
use rustix::process::{Pid, test_kill_process};

use crate::contract::Entry;

/// We cannot tell whether a run on another machine is alive, so its folder is left alone for this long.
const ABANDONED_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The host and the namespace of process ids. Processes that share both can see each other.
fn process_space() -> String {
    let host = rustix::system::uname().nodename().to_string_lossy().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    format!("{host}.{}", std::fs::metadata("/proc/self/ns/pid").map_or(0, |namespace| namespace.ino()))
}

pub fn new() -> String {
    format!("run-{}-{}-{:08x}", process_space(), std::process::id(), fastrand::u32(..))
}

/// Whether the run's process is alive. `None` if it ran on another machine.
pub fn is_alive(run: &str) -> Option<bool> {
    let (pid, _) = run.strip_prefix(&format!("run-{}-", process_space()))?.split_once('-')?;
    Some(test_kill_process(Pid::from_raw(pid.parse().ok()?)?) != Err(Errno::SRCH) && !is_zombie(pid))
}

/// A process that has died keeps its id until its parent asks how it ended.
fn is_zombie(pid: &str) -> bool {
    // The state follows the program's name, which is in parentheses and may hold any character.
    let stat = std::fs::read(format!("/proc/{pid}/stat")).unwrap_or_default();
    memchr::memrchr(b')', &stat).is_some_and(|end| matches!(stat.get(end + 2), Some(b'Z' | b'X')))
}

/// Whether a staging folder's run seems dead. A wrong guess is safe: a run whose folder is taken away fails without
/// publishing.
pub fn is_abandoned(folder: &Entry) -> bool {
    let is_old = || folder.modified.elapsed().is_ok_and(|age| age > ABANDONED_AFTER);
    folder.name.starts_with("run-") && is_alive(&folder.name).map_or_else(is_old, |alive| !alive)
}
