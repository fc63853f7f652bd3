//! The lease that lets one run at a time commit to a directory. Without it, one run's late delete could hit another
//! run's new files.
//!
//! The lease is an object that its holder keeps rewriting. Another run takes it over at once if the holder was a
//! process of its own machine that has died, and else when it has not changed for a while. No clocks are compared.

use std::collections::HashMap;
use std::io;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use ladle_core::lock;
use object_store::{PutMode, UpdateVersion};

use super::Bucket;
use crate::contract::{ObjectStorage, found};
use crate::names::{HIDDEN_FOLDER, LEASE};
use crate::run_id;

const RENEWAL: Duration = Duration::from_secs(3);
/// The holder stops changing objects once its last renewal is this old. Others wait twice as long before they take
/// over.
const TERM: Duration = Duration::from_secs(20);

/// The directories whose leases this run holds, and when each lease was last renewed.
#[derive(Clone, Default)]
pub struct HeldLeases(Arc<Mutex<HashMap<String, Instant>>>);

impl HeldLeases {
    /// Fails if the path lies in a directory whose lease has lapsed.
    pub fn check(&self, path: &str) -> io::Result<()> {
        let has_lapsed =
            lock(&self.0).iter().any(|(directory, renewed)| path.starts_with(directory) && renewed.elapsed() > TERM);
        if has_lapsed {
            Err(io::Error::other("this run stood still for too long, and another may have taken over its lease"))
        } else {
            Ok(())
        }
    }
}

/// A thread renews the lease until this is dropped, and then deletes it.
pub struct Lease(Option<(Sender<()>, JoinHandle<()>)>);

fn replacing(e_tag: Option<String>) -> PutMode {
    PutMode::Update(UpdateVersion { e_tag, version: None })
}

impl Lease {
    pub fn acquire(bucket: &Bucket, directory: &str) -> io::Result<Self> {
        let (bucket, directory) = (bucket.clone(), format!("{directory}/"));
        let path = format!("{directory}{HIDDEN_FOLDER}/{LEASE}");
        // Each write stores a new run id, so that the object's tag changes with every renewal.
        let write = {
            let (bucket, path, directory) = (bucket.clone(), path.clone(), directory.clone());
            move |mode| {
                let asked = Instant::now();
                let tag = bucket.put_if(&path, run_id::new().into(), mode)?;
                lock(&bucket.leases.0).insert(directory.clone(), asked);
                io::Result::Ok(tag)
            }
        };
        let mut tag = loop {
            match write(await_vacancy(&bucket, &path)?) {
                Err(cause) if matches!(cause.kind(), io::ErrorKind::AlreadyExists) => {}
                outcome => break outcome?,
            }
        };
        let (stop, stopped) = mpsc::channel();
        let renew = move || {
            while stopped.recv_timeout(RENEWAL) == Err(RecvTimeoutError::Timeout) {
                tag = write(replacing(tag.clone())).unwrap_or(tag);
            }
            let _ = bucket.delete(&[path]);
            lock(&bucket.leases.0).remove(&directory);
        };
        Ok(Self(Some((stop, thread::spawn(renew)))))
    }
}

/// Waits until the lease is free or abandoned. Returns the condition under which to write it.
fn await_vacancy(bucket: &Bucket, path: &str) -> io::Result<PutMode> {
    let mut seen: Option<(Option<String>, Instant)> = None;
    while let Some((holder, tag)) = found(bucket.get(path))? {
        seen.take_if(|(earlier, _)| *earlier != tag);
        let (_, since) = seen.get_or_insert_with(|| (tag.clone(), Instant::now()));
        if run_id::is_alive(&String::from_utf8_lossy(&holder)) == Some(false) || since.elapsed() > TERM * 2 {
            return Ok(replacing(tag));
        }
        thread::sleep(Duration::from_millis(100));
    }
    Ok(PutMode::Create)
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((stop, renewing)) = self.0.take() {
            drop(stop);
            let _ = renewing.join();
        }
    }
}
