//! One snapshot for many connections: a keeper exports it, and the others join it by its name.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, Weak};
use std::time::Instant;

use ladle_core::{Error, Job, Result, lock};

use super::connection::{Connection, Requirements, SPARE_PATIENCE};
use super::options::Options;
use super::settings::Purpose;

/// An exported snapshot. It can be joined for as long as its keeper's transaction is open.
pub struct Snapshot {
    /// The server's name for it, an `@`, and that server's mark. Another server may have a snapshot of the same name.
    pub name: String,
    /// The connection that exported the snapshot, or `None` if another process has it.
    pub keeper: Option<Arc<Connection>>,
    options: Options,
    joined: Mutex<Vec<Weak<Connection>>>,
    /// How many connections had joined when a pooler kept the next one waiting. No more than that are tried.
    most_joined: AtomicUsize,
}

impl Snapshot {
    pub fn export(options: &Options, job: &Job) -> Result<Self> {
        let keeper = Connection::open(options, Purpose::Read(None), job)?;
        let server = keeper.session.as_ref().map_or("", |session| &session.server);
        let name = format!("{}@{server}", keeper.values("SELECT pg_export_snapshot()")?.concat());
        let named = Self::named(&name, &keeper.options);
        Ok(Self { keeper: Some(Arc::new(keeper)), ..named })
    }

    pub fn named(name: &str, options: &Options) -> Self {
        let (name, options) = (name.into(), options.clone());
        Self { name, keeper: None, options, joined: Mutex::default(), most_joined: usize::MAX.into() }
    }

    /// A connection of the caller's own, or else the keeper's, to take turns on.
    pub fn join(&self, job: &Job) -> Result<Arc<Connection>> {
        let Some(keeper) = &self.keeper else { return self.connect(false, job) };
        self.join_spare(job).or_else(|error| {
            log::debug!("Sharing the snapshot's own connection: {error}");
            job.check().map(|()| keeper.clone())
        })
    }

    /// One more connection, if it can be had at once.
    pub fn join_spare(&self, job: &Job) -> Result<Arc<Connection>> {
        let count = || {
            let mut joined = lock(&self.joined);
            joined.retain(|connection| connection.strong_count() > 0);
            joined.len()
        };
        if count() >= self.most_joined.load(Relaxed) {
            return Err(Error::usage("the server has no connection to spare"));
        }
        let start = Instant::now();
        let joined = self.connect(true, job);
        match &joined {
            Ok(connection) => lock(&self.joined).push(Arc::downgrade(connection)),
            Err(_) if start.elapsed() >= SPARE_PATIENCE => self.most_joined.store(count(), Relaxed),
            Err(_) => {}
        }
        joined
    }

    fn connect(&self, is_spare: bool, job: &Job) -> Result<Arc<Connection>> {
        let (name, server) = self.name.split_once('@').unzip();
        let requirements = Requirements { purpose: Purpose::Read(Some(name.unwrap_or(&self.name))), server, is_spare };
        let joined = Connection::open_for(&self.options, requirements, job);
        joined.map(Arc::new).map_err(|error| error.context("cannot join the job's snapshot"))
    }
}
