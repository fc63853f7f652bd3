//! Random sequences of changes at a source, jobs, kills and readers, held against a simple model.
//!
//! After each job its target equals the model. A job may refuse, and leave its target as it was, only where the
//! source's columns have changed. `LADLE_SEEDS=100..200` runs other sequences; a failure prints its seed and its steps.

mod source;
mod target;

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use source::{Row, Server, Source, sorted};
use target::{Format, Kind, Target};

use crate::support::*;

const STEPS: usize = 35;

struct World {
    random: Rng,
    source: Source,
    scratch: Scratch,
    format: Format,
    /// How long the last job took that was left to end.
    job_time: Duration,
    exported: Vec<Row>,
}

impl World {
    fn job(&self, line: &str) -> Ladle {
        println!("ladle {line}");
        self.scratch.ladle(line)
    }

    fn import_line(&mut self, flags: &str) -> String {
        format!("import {} --table t {} -m {} {flags}", self.source.flags(), self.format.flag(), self.random.u8(1..4))
    }

    /// Runs one job into the target, now and then after killing a first attempt.
    fn load(&mut self, target: &mut Target) {
        let replaces = target.kind == Kind::Plain && self.random.u8(..3) == 0;
        let (name, has_rows) = (target.name(), self.scratch.path(target.name()).exists());
        let increment = "--incremental lastmodified --check-column stamp --merge-key id";
        let line = match target.kind {
            Kind::Plain if replaces => self.import_line(&format!("--target-dir {name} --delete-target-dir")),
            Kind::Plain => self.import_line(&format!("--target-dir {name} --append")),
            Kind::Log => self.import_line(&format!("--target-dir {name} --incremental append --check-column id")),
            Kind::Stamped => {
                self.import_line(&format!("--target-dir {name} --incremental append --check-column stamp"))
            }
            Kind::Mirror => self.import_line(&format!("--target-dir {name} {increment}")),
            Kind::Merged if !has_rows => self.import_line(&format!("--target-dir {name} --append")),
            Kind::Merged => {
                let import = self.import_line("--target-dir newer --delete-target-dir");
                self.job(&import).succeeds();
                format!("merge --new-data newer --onto {name} {}", self.format.merge_flags(&self.source, target))
            }
        };
        let mut outcomes = vec![target.after(&self.source, replaces)];
        // A job that finishes a killed one's commit shows that version for a moment.
        let first_attempt = outcomes[0].rows.clone();
        if self.random.u8(..3) == 0 {
            self.kill(&line, name);
            match self.format.read_through_ladle(&self.scratch, name) {
                Some(rows) if rows == outcomes[0].rows && rows != target.rows => return *target = outcomes.remove(0),
                Some(rows) => assert_eq!(rows, target.rows, "a killed job left half of its work"),
                // The commit was cut short. The next night's job may undo or finish it, but must deliver its own rows.
                None if has_rows && !replaces && target.kind != Kind::Merged && self.random.bool() => {
                    self.source.change_rows(&mut self.random);
                    outcomes = [&*target, &outcomes[0]].map(|start| start.after(&self.source, false)).into();
                }
                None => {}
            }
        }
        let versions: Vec<_> = outcomes.iter().map(|after| &after.rows).chain([&target.rows, &first_attempt]).collect();
        let outcome = self.run_beside_a_reader(&line, target, &versions);
        let rows = self.format.read(&self.scratch.path(name));
        if outcome.code == Some(0) {
            let expected = outcomes.iter().position(|expected| expected.rows == rows).unwrap_or(0);
            *target = outcomes.swap_remove(expected);
            assert_eq!(rows, target.rows, "{}", outcome.log);
        } else {
            assert!(!replaces && target.has_other_columns(&self.source), "{}", outcome.log);
            assert_eq!(rows, target.rows, "a job that failed changed its target: {}", outcome.failed(&[]).log);
            println!("refused, so {name} starts anew");
            std::fs::remove_dir_all(self.scratch.path(name)).unwrap();
            *target = Target::new(target.kind);
        }
    }

    /// Kills the job at a random moment, or as soon as its commit is seen to begin.
    fn kill(&mut self, line: &str, directory: &str) {
        let (mut running, start) = (self.job(line).start(), Instant::now());
        let delay = if self.random.bool() { self.job_time.mul_f64(self.random.f64()) } else { Duration::MAX };
        let plan = self.scratch.path(directory).join(".ladle/commit.json");
        while start.elapsed() < delay && !plan.exists() && !running.has_ended() {
            std::thread::sleep(Duration::from_micros(50));
        }
        drop(running);
        println!("killed {} its commit", if plan.exists() { "in" } else { "outside" });
    }

    /// Whatever ladle reads meanwhile is one whole version of the target.
    fn run_beside_a_reader(&mut self, line: &str, before: &Target, versions: &[&Vec<Row>]) -> Outcome {
        let (is_read, has_ended) = (self.random.u8(..3) == 0, AtomicBool::new(false));
        let (job, format, scratch, start) = (self.job(line), self.format, &self.scratch, Instant::now());
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                while is_read && !has_ended.load(Ordering::SeqCst) {
                    let Some(rows) = format.read_through_ladle(scratch, before.name()) else { continue };
                    assert!(versions.contains(&&rows), "a reader saw {rows:?}\nin place of {:?}", before.rows);
                }
            });
            let outcome = job.start().finish();
            has_ended.store(true, Ordering::SeqCst);
            outcome
        });
        self.job_time = start.elapsed();
        outcome
    }

    /// The table gets all of the directory's rows, or none.
    fn export(&mut self, target: &Target) {
        let (columns, flags) = (self.source.columns.join(","), self.source.flags());
        let line = format!("export {flags} --table copy --export-dir {} --columns {columns}", target.name());
        let listed =
            |row: &Row| row.clone().into_iter().filter(|(name, _)| self.source.columns.contains(name)).collect();
        let expected = sorted(self.exported.iter().cloned().chain(target.rows.iter().map(listed)));
        if self.random.u8(..3) == 0 {
            self.kill(&line, "copy");
            self.source.await_other_sessions();
        }
        if self.source.read("copy") == self.exported {
            let outcome = self.job(&line).start().finish();
            if outcome.code != Some(0) {
                assert!(target.has_other_columns(&self.source), "{}", outcome.log);
                return assert_eq!(self.source.read("copy"), self.exported, "{}", outcome.failed(&[]).log);
            }
        }
        assert_eq!(self.source.read("copy"), expected);
        self.exported = expected;
    }
}

fn seeds() -> Range<u64> {
    let Ok(given) = std::env::var("LADLE_SEEDS") else { return 0..2 };
    let (first, end) = given.split_once("..").expect("LADLE_SEEDS is written FIRST..END");
    first.parse().unwrap()..end.parse().unwrap()
}

fn run(server: fn() -> Server, has_key: bool, salt: u64) {
    for seed in seeds() {
        println!("seed {seed}");
        let mut world = World {
            random: Rng::with_seed(seed * 4 + salt),
            source: Source::new(server(), has_key),
            scratch: Scratch::new(),
            format: if seed % 2 == 0 { Format::Parquet } else { Format::Text },
            job_time: Duration::from_millis(100),
            exported: Vec::new(),
        };
        let mut targets = [Kind::Plain, Kind::Log, Kind::Stamped, Kind::Mirror, Kind::Merged].map(Target::new);
        for _ in 0..STEPS {
            match world.random.u8(..10) {
                // Text does not say which column is gone.
                0 => world.source.change_columns(&mut world.random, world.format == Format::Parquet),
                1 => world.source.toggle_key(),
                _ => {}
            }
            world.source.change_rows(&mut world.random);
            let target = world.random.choice(&mut targets).unwrap();
            match world.random.u8(..5) {
                0 if !target.rows.is_empty() => world.export(target),
                _ => world.load(target),
            }
        }
        assert_eq!(world.source.read("t"), world.source.rows(), "the model has lost track of the source");
    }
}

#[test]
fn mysql_with_a_key() {
    run(Server::mysql, true, 0);
}

#[test]
fn mysql_without_a_key() {
    run(Server::mysql, false, 1);
}

#[test]
fn postgres_with_a_key() {
    run(Server::postgres, true, 2);
}

#[test]
fn postgres_without_a_key() {
    run(Server::postgres, false, 3);
}
