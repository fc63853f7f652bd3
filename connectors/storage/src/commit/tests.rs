use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::{fs, io};

use ladle_core::io::{Input, Output};
use ladle_core::{Error, IfExists, Result};

use super::plan::CommitPlan;
use super::sealed::seal;
use super::*;
use crate::contract::Storage;
use crate::names::COMMIT;
use crate::stores::Local;
use crate::{Configuration, Entry, HIDDEN_FOLDER, Location, SUCCESS};

/// A disk whose changes are atomic, as on HDFS, for a process that dies after so many of them.
struct Dying(AtomicIsize);

impl Dying {
    fn change(&self) -> io::Result<MutexGuard<'static, Local>> {
        static DISK: Mutex<Local> = Mutex::new(Local);
        if self.0.fetch_sub(1, Ordering::SeqCst) > 0 { Ok(DISK.lock().unwrap()) } else { Err(io::Error::other("dead")) }
    }
}

impl Storage for Dying {
    fn status(&self, path: &str) -> io::Result<Entry> {
        Local.status(path)
    }
    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        Local.list(path)
    }
    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>> {
        Local.open(path)
    }
    fn create(&self, path: &str) -> io::Result<Box<dyn Output>> {
        self.change()?.create(path)
    }
    fn make_directory(&self, path: &str, with_parents: bool) -> io::Result<()> {
        self.change()?.make_directory(path, with_parents)
    }
    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.change()?.rename(from, to)
    }
    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()> {
        self.change()?.remove_directory(path, with_contents)
    }
    fn sync_directory(&self, _: &str) -> io::Result<()> {
        Ok(())
    }
}

fn locate(path: &Path, changes: isize) -> Location {
    let mut location = Location::resolve(path.to_str().unwrap(), &Configuration::default()).unwrap();
    location.storage = Arc::new(Dying(changes.into()));
    location
}

fn publish(target: &Location, if_exists: IfExists, text: &str) -> Result<()> {
    let staging = Staging::begin(target, if_exists, text, None)?;
    for part in ["part-m-00000", "part-m-00001"] {
        staging.file(part).try_write(text.as_bytes()).map_err(Error::internal)?;
    }
    staging.commit(&Change::default())
}

fn visible(directory: &Path) -> BTreeMap<String, String> {
    let paths = fs::read_dir(directory).unwrap().map(|entry| entry.unwrap().path()).filter(|path| path.is_file());
    paths
        .map(|path| (path.file_name().unwrap().to_str().unwrap().to_owned(), fs::read_to_string(path).unwrap()))
        .collect()
}

fn parts(texts: &[&str]) -> BTreeMap<String, String> {
    let parts = texts.iter().enumerate().map(|(number, text)| (format!("part-m-{number:05}"), text.to_string()));
    parts.chain([(SUCCESS.into(), String::new())]).collect()
}

/// Gives this process's leftovers to a process id that cannot exist.
fn disown(home: &Path) {
    let disowned = |text: &str| text.replace(&format!("-{}-", std::process::id()), "-2000000000-");
    for entry in fs::read_dir(home).into_iter().flatten().map(Result::unwrap) {
        fs::rename(entry.path(), home.join(disowned(entry.file_name().to_str().unwrap()))).unwrap();
    }
    if let Some(plan) = CommitPlan::read(&locate(home, 0)).unwrap() {
        fs::write(home.join(COMMIT), seal(&CommitPlan { run: disowned(&plan.run), ..plan }).unwrap()).unwrap();
    }
}

#[test]
fn after_a_crash_at_any_step_a_rerun_publishes_exactly_once() {
    for (if_exists, expected) in
        [(IfExists::Append, &["old", "old", "new", "new"][..]), (IfExists::Replace, &["new", "new"])]
    {
        for changes in 0.. {
            let scratch = tempfile::tempdir().unwrap();
            let path = scratch.path().join("table");
            publish(&locate(&path, isize::MAX), IfExists::Fail, "old").unwrap();
            let survived = publish(&locate(&path, changes), if_exists, "new").is_ok();
            let seen = visible(&path);
            assert!(!seen.contains_key(SUCCESS) || seen == parts(&["old", "old"]) || seen == parts(expected));
            if !survived {
                disown(&path.join(HIDDEN_FOLDER));
                publish(&locate(&path, isize::MAX), if_exists, "new").unwrap();
                assert!(!path.join(HIDDEN_FOLDER).exists(), "leftovers after {changes} changes");
            }
            assert_eq!(visible(&path), parts(expected), "after {changes} changes");
            if survived {
                assert!(changes > 10);
                break;
            }
        }
    }
}

#[test]
fn a_dead_append_is_undone_even_if_the_run_that_undoes_it_dies_too() {
    for (first, second) in (9..17).flat_map(|first| (0..12).map(move |second| (first, second))) {
        let scratch = tempfile::tempdir().unwrap();
        let (path, mut expected) = (scratch.path().join("table"), vec!["old"; 2]);
        publish(&locate(&path, isize::MAX), IfExists::Fail, "old").unwrap();
        for (changes, text) in [(first, "a"), (second, "b"), (isize::MAX, "a")] {
            if publish(&locate(&path, changes), IfExists::Append, text).is_ok() {
                expected.extend([text; 2]);
            }
            disown(&path.join(HIDDEN_FOLDER));
        }
        assert_eq!(visible(&path), parts(&expected), "after {first} and {second} changes");
    }
}

#[test]
fn appends_at_once_all_arrive() {
    for round in 0..40 {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("table");
        let mut target = locate(&path, isize::MAX);
        if round % 4 == 0 {
            target.storage = Arc::new(Local);
        }
        std::thread::scope(|scope| {
            for run in ["a", "b", "c", "d"] {
                let target = &target;
                scope.spawn(move || (0..3).for_each(|_| publish(target, IfExists::Append, run).unwrap()));
            }
        });
        let mut texts: Vec<String> = visible(&path).into_values().collect();
        texts.sort();
        assert_eq!(texts.concat(), "aaaaaabbbbbbccccccdddddd");
    }
}

/// Users may have such a file from any release, so this text never changes.
#[test]
fn a_version_1_plan_is_finished() {
    let scratch = tempfile::tempdir().unwrap();
    let home = scratch.path().join(HIDDEN_FOLDER);
    fs::create_dir_all(home.join("run-x/.old")).unwrap();
    fs::write(scratch.path().join("part-m-00007"), "old").unwrap();
    fs::write(home.join("run-x/part-m-00000"), "new").unwrap();
    fs::write(home.join("run-x/_SUCCESS"), "").unwrap();
    let plan = r#"{"version": 1, "job": "j", "run": "run-x", "remove": ["part-m-00007"],
        "add": [["part-m-00000", "part-m-00000"], ["_SUCCESS", "_SUCCESS"]]}"#;
    fs::write(home.join(COMMIT), plan).unwrap();
    recover(&locate(scratch.path(), isize::MAX), None).unwrap();
    assert_eq!(visible(scratch.path()), parts(&["new"]));
}
