//! One connection, driven by the thread that waits for it.
//!
//! It is in a transaction from its start, so a pooler keeps it on one session. Dropping it rolls that back.

use std::sync::{Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use jiff::tz::TimeZone;
use ladle_core::network::Silence;
use ladle_core::{Error, Job, Result, Setting, lock};
use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow, Statement};

use super::activity::{self, Backend};
use super::link::Link;
use super::options::{Options, Role};
use super::server_error::{broken, is_over_limit, is_unknown_snapshot, translate};
use super::settings::{self, Purpose};
use crate::database::TextRows;

const TICK: Duration = Duration::from_secs(1);
/// How long a connection that the job can do without waits for its turn at a pooler.
pub const SPARE_PATIENCE: Duration = Duration::from_secs(3);
/// How often to log in before it is clear that a balancer has no server of the kind that is needed.
const ROUNDS: usize = 12;

pub struct Connection {
    /// This field comes before `link`, because dropping the client is what makes the link say goodbye.
    pub client: Client,
    link: Link,
    /// The options, with this connection's endpoint as the only one.
    pub options: Options,
    /// The server's end of the connection, by which the server can be asked how a silent one is doing.
    pub session: Option<Backend>,
    job: Job,
    statement_lock: Mutex<()>,
    /// Why the connection was given up, so that no one waits for it again.
    loss: OnceLock<String>,
}

/// What a connection is opened for.
#[derive(Clone, Copy)]
pub struct Requirements<'a> {
    pub purpose: Purpose<'a>,
    /// The mark of the one server that will do.
    pub server: Option<&'a str>,
    /// Whether the job can do without it, and so does not wait for one to come free.
    pub is_spare: bool,
}

pub fn cells(row: &SimpleQueryRow) -> Vec<Option<String>> {
    (0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect()
}

impl Connection {
    pub fn open(options: &Options, purpose: Purpose<'_>, job: &Job) -> Result<Self> {
        Self::open_for(options, Requirements { purpose, server: None, is_spare: false }, job)
    }

    pub fn open_for(options: &Options, requirements: Requirements<'_>, job: &Job) -> Result<Self> {
        Self::await_room(options, requirements.is_spare, job, || Self::choose(options, requirements, job))
    }

    /// A connection to the first endpoint, in no transaction and with no settings.
    pub fn open_bare(options: &Options, job: &Job) -> Result<Self> {
        Self::await_room(options, false, job, || Self::log_in(options.clone(), job))
    }

    /// Even a connection that this job has just closed counts against a limit for a moment longer.
    fn await_room(options: &Options, is_spare: bool, job: &Job, open: impl Fn() -> Result<Self>) -> Result<Self> {
        let start = Instant::now();
        let may_wait = || !is_spare && start.elapsed() < options.connect_timeout;
        loop {
            match open() {
                Err(error) if is_over_limit(&error) && may_wait() => job.check()?,
                outcome => return outcome.map_err(|error| error.context(format!("cannot connect to {options}"))),
            }
            std::thread::sleep((start.elapsed() / 2).clamp(TICK / 20, TICK));
        }
    }

    /// Goes through the endpoints for a server that suits. A balancer may lead to another the next time.
    fn choose(options: &Options, requirements: Requirements<'_>, job: &Job) -> Result<Self> {
        let is_load = matches!(requirements.purpose, Purpose::Load);
        let role = match options.role {
            _ if requirements.server.is_some() => Role::Any,
            Role::Any | Role::RatherReadOnly if is_load => Role::RatherWritable,
            role => role,
        };
        let is_wish = matches!(role, Role::RatherWritable | Role::RatherReadOnly);
        let suits =
            |session: &Backend| session.is(role) && requirements.server.is_none_or(|server| server == session.server);
        let (mut endpoints, mut outcome) = (options.endpoints.clone(), Err(broken("there is no host")));
        if options.is_balanced {
            fastrand::shuffle(&mut endpoints);
        }
        for _ in 0..if is_wish && !is_load { 1 } else { ROUNDS } {
            let mut others = Vec::new();
            for endpoint in endpoints {
                let failure = match Self::log_in(options.at(&endpoint), job).and_then(|own| own.begin(requirements)) {
                    Ok(own) if own.session.as_ref().is_some_and(suits) => return Ok(own),
                    Ok(own) => {
                        others.push(endpoint);
                        if is_wish {
                            outcome = outcome.or(Ok(own));
                        }
                        broken(match requirements.server {
                            Some(_) => "it leads to another server than that of the job's snapshot",
                            None => "no server there is of the kind that targetServerType asks for",
                        })
                    }
                    Err(error) => {
                        others
                            .extend((requirements.server.is_some() && is_unknown_snapshot(&error)).then_some(endpoint));
                        error
                    }
                };
                outcome = outcome.map_err(|_| failure);
            }
            endpoints = others;
        }
        outcome
    }

    pub fn log_in(options: Options, job: &Job) -> Result<Self> {
        let (client, link) = Link::open(&options, job)?;
        Ok(Self {
            client,
            link,
            options,
            session: None,
            job: job.clone(),
            statement_lock: Mutex::default(),
            loss: OnceLock::new(),
        })
    }

    fn begin(mut self, requirements: Requirements<'_>) -> Result<Self> {
        // A pooler lets everyone log in, and holds back the first statement until it has a session to lend.
        let patience = if requirements.is_spare { SPARE_PATIENCE } else { self.options.connect_timeout * 3 };
        let own = self.options.socket_timeout;
        self.options.socket_timeout = Some(own.map_or(patience, |own| own.min(patience)));
        self.session = Some(Backend::after(&self.opening(requirements.purpose), &self)?);
        self.options.socket_timeout = own;
        Ok(self)
    }

    /// The statements that start a transaction.
    pub fn opening(&self, purpose: Purpose<'_>) -> String {
        settings::begin(purpose, &self.options, self.link.version)
    }

    pub fn version(&self) -> u32 {
        self.link.version
    }

    /// Waits for the work for as long as bytes move or the server is at work on it.
    pub fn watch<T>(&self, work: impl Future<Output = T>) -> Result<T> {
        let (mut work, interval) = (std::pin::pin!(work), Silence::interval(self.options.connect_timeout));
        let (mut silence, mut quiet) = (Silence::default(), Duration::ZERO);
        let give_up = |reason: String| broken(self.loss.get_or_init(|| reason));
        self.loss.get().map_or(Ok(()), |reason| Err(broken(reason)))?;
        loop {
            match self.link.drive(&mut work, TICK) {
                Ok(done) => return Ok(done),
                Err(true) => (silence, quiet) = (Silence::default(), Duration::ZERO),
                Err(false) => quiet += TICK,
            }
            if !self.job.is_committing() {
                self.job.check()?;
            }
            if self.options.socket_timeout.is_some_and(|most| quiet >= most) {
                return Err(give_up(format!("the connection timed out after {} s of silence", quiet.as_secs())));
            }
            let is_due = !quiet.is_zero() && quiet.as_secs().is_multiple_of(interval.as_secs());
            if let Some(session) = self.session.as_ref().filter(|_| is_due) {
                silence
                    .note(activity::probe(session, &self.options, interval))
                    .map_err(|cause| give_up(cause.to_string()))?;
            }
        }
    }

    pub fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.watch(request)?.map_err(translate)
    }

    /// Sources that are short of connections share one, a statement at a time.
    pub fn lock_statements(&self) -> MutexGuard<'_, ()> {
        lock(&self.statement_lock)
    }

    /// Runs statements of ladle's own, and discards their results.
    pub fn run(&self, statements: &str) -> Result<()> {
        self.messages(statements).map(drop)
    }

    /// How many rows the server says that the statement has written.
    pub fn change(&self, statement: &str) -> Result<u64> {
        Ok(match self.messages(statement)?.last() {
            Some(SimpleQueryMessage::CommandComplete(rows)) => *rows,
            _ => 0,
        })
    }

    /// Finds the columns of a statement without running it. It fails unless the SQL is one statement.
    pub fn describe(&self, sql: &str) -> Result<Statement> {
        let _exclusive = self.lock_statements();
        self.wait(self.client.prepare(sql))
    }

    /// Runs `work` in a savepoint that is then rolled back, so that it may fail without ending the transaction.
    pub fn attempt<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<Result<T>> {
        self.run("SAVEPOINT attempt")?;
        let outcome = work();
        self.run("ROLLBACK TO attempt; RELEASE attempt").map(|()| outcome)
    }

    fn messages(&self, sql: &str) -> Result<Vec<SimpleQueryMessage>> {
        log::debug!("{sql}");
        let _exclusive = self.lock_statements();
        self.wait(self.client.simple_query(sql))
    }

    pub fn query(&self, sql: &str) -> Result<TextRows> {
        Ok(self
            .messages(sql)?
            .iter()
            .filter_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(cells(row)) } else { None })
            .collect())
    }

    /// The cells that are not NULL.
    pub fn values(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self.query(sql)?.into_iter().flatten().flatten().collect())
    }

    /// The one row of a statement that counts.
    pub fn counts<const N: usize>(&self, sql: &str) -> Result<[u64; N]> {
        let counts: Vec<u64> = self.values(sql)?.iter().filter_map(|count| count.parse().ok()).collect();
        counts.try_into().map_err(|_| Error::internal(format!("no counts came from {sql}")))
    }

    pub fn holds(&self, condition: &str) -> Result<bool> {
        Ok(!self.query(&format!("SELECT 1 WHERE {condition}"))?.is_empty())
    }

    pub fn time_zone(&self) -> Result<TimeZone> {
        let name = self.values("SHOW TimeZone")?.concat();
        // A name with digits is POSIX's, in which offsets have the other sign.
        let zone = TimeZone::get(name.trim_start_matches("posix/"))
            .or_else(|_| TimeZone::posix(&name))
            .or_else(|_| TimeZone::posix(&format!("UTC{name}")));
        zone.map_err(|_| {
            Error::usage(format!("the server's time zone {name} is not known here; give {}", Setting("time_zone")))
        })
    }
}
