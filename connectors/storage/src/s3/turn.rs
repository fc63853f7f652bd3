//! One run at a time carries out commits in a directory, since a late delete would hit another's new files.
//!
//! The turn is an object that its holder keeps rewriting. Another run takes it over at once if the holder was a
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
use crate::location::found;
use crate::{HIDDEN_FOLDER, run_id};

const RENEWAL: Duration = Duration::from_secs(3);
/// The holder changes nothing once its last renewal is this old, and others wait twice as long.
const TERM: Duration = Duration::from_secs(20);

/// When each directory's turn was last renewed.
#[derive(Clone, Default)]
pub struct Held(Arc<Mutex<HashMap<String, Instant>>>);

impl Held {
    pub fn check(&self, path: &str) -> io::Result<()> {
        let has_lapsed =
            lock(&self.0).iter().any(|(directory, renewed)| path.starts_with(directory) && renewed.elapsed() > TERM);
        if has_lapsed {
            Err(io::Error::other("this run stood still for too long, and another may have taken its turn"))
        } else {
            Ok(())
        }
    }
}

pub struct Turn(Option<(Sender<()>, JoinHandle<()>)>);

fn replacing(e_tag: Option<String>) -> PutMode {
    PutMode::Update(UpdateVersion { e_tag, version: None })
}

impl Turn {
    pub fn take(bucket: &Bucket, directory: &str) -> io::Result<Self> {
        let (bucket, directory) = (bucket.clone(), format!("{directory}/"));
        let path = format!("{directory}{HIDDEN_FOLDER}/turn");
        // Each version names the run and is unlike any other, so that its tag is too.
        let write = {
            let (bucket, path, directory) = (bucket.clone(), path.clone(), directory.clone());
            move |mode| {
                let asked = Instant::now();
                let tag = bucket.put_if(&path, run_id::new().into(), mode)?;
                lock(&bucket.turns.0).insert(directory.clone(), asked);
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
            lock(&bucket.turns.0).remove(&directory);
        };
        Ok(Self(Some((stop, thread::spawn(renew)))))
    }
}

/// Returns how the turn may be written.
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

impl Drop for Turn {
    fn drop(&mut self) {
        if let Some((stop, renewing)) = self.0.take() {
            drop(stop);
            let _ = renewing.join();
        }
    }
}
