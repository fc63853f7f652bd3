//! One connection, driven by the thread that waits for it.

use std::error::Error as _;
use std::time::Duration;

use futures::TryStreamExt;
use jiff::tz::TimeZone;
use ladle_engine::{Error, ErrorKind, Job, Remedy, Result};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio_postgres::{Client, SimpleQueryMessage, SimpleQueryRow, Statement};

use super::options::Options;
use super::sql::literal;
use crate::database::{Answer, Answers};

/// Text that the server writes must be exact, and the same on every server. A snapshot's keeper idles.
const SETTINGS: &str = "SET extra_float_digits = 3; SET DateStyle = 'ISO'; SET IntervalStyle = postgres; \
    SET bytea_output = hex; SET idle_in_transaction_session_timeout = 0";
const GOODBYE_TIMEOUT: Duration = Duration::from_millis(50);

pub type Rows = Vec<Vec<Option<String>>>;

pub struct Connection {
    /// It is dropped first, which has the driver say goodbye.
    pub client: Client,
    driver: Driver,
}

struct Driver(Option<(Runtime, JoinHandle<()>)>);

fn new_runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().build().map_err(Error::internal)
}

pub fn translate(cause: tokio_postgres::Error) -> Error {
    let Some(refusal) = cause.as_db_error() else {
        let detail = cause.source().map(|source| format!(": {source}")).unwrap_or_default();
        return Error::new(ErrorKind::Connection, format!("{cause}{detail}"));
    };
    let detail =
        refusal.detail().map(|detail| format!(" ({})", &detail[..detail.floor_char_boundary(300)])).unwrap_or_default();
    let message = format!("{}{detail}", refusal.message());
    match refusal.code().code() {
        code if code.starts_with("28") => {
            Error::new(ErrorKind::Database(0), message).with_remedy(Remedy::CheckCredentials)
        }
        code if code.starts_with("08") || code.starts_with("57P") => Error::new(ErrorKind::Connection, message),
        _ => Error::new(ErrorKind::Database(0), message),
    }
}

fn cells(row: &SimpleQueryRow) -> Vec<Option<String>> {
    (0..row.len()).map(|index| row.get(index).map(str::to_owned)).collect()
}

impl Connection {
    /// Its statements are cancelled with the job.
    pub fn open(options: &Options, job: &Job) -> Result<Self> {
        let (runtime, connector) = (new_runtime()?, options.connector()?);
        let connected = runtime.block_on(options.config.connect(connector.clone()));
        let (client, socket) =
            connected.map_err(|cause| translate(cause).context(format!("cannot connect to {options}")))?;
        let (token, task) = (client.cancel_token(), runtime.spawn(async { drop(socket.await) }));
        job.on_cancel(move || _ = new_runtime().map(|runtime| runtime.block_on(token.cancel_query(connector))));
        let connection = Self { client, driver: Driver(Some((runtime, task))) };
        let path = options
            .search_path
            .iter()
            .map(|path| format!("; SELECT set_config('search_path', {}, false)", literal(path)));
        connection.run(&(SETTINGS.to_owned() + &path.collect::<String>()))?;
        Ok(connection)
    }

    pub fn block_on<T>(&self, work: impl Future<Output = T>) -> T {
        self.driver.0.as_ref().expect("it goes only with the connection").0.block_on(work)
    }

    pub fn wait<T>(&self, request: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
        self.block_on(request).map_err(translate)
    }

    /// Statements of ladle's own.
    pub fn run(&self, statements: &str) -> Result<()> {
        log::debug!("{statements}");
        self.wait(self.client.batch_execute(statements))
    }

    /// It fails unless the SQL is one statement.
    pub fn describe(&self, sql: &str) -> Result<Statement> {
        self.wait(self.client.prepare(sql))
    }

    pub fn query(&self, sql: &str) -> Result<Rows> {
        log::debug!("{sql}");
        let messages = self.wait(self.client.simple_query(sql))?;
        Ok(messages
            .iter()
            .filter_map(|message| if let SimpleQueryMessage::Row(row) = message { Some(cells(row)) } else { None })
            .collect())
    }

    /// The cells that are not NULL.
    pub fn values(&self, sql: &str) -> Result<Vec<String>> {
        Ok(self.query(sql)?.into_iter().flatten().flatten().collect())
    }

    pub fn time_zone(&self) -> Result<TimeZone> {
        let name = self.values("SHOW TimeZone")?.concat();
        // A name with digits is POSIX's, in which offsets have the other sign.
        let zone = TimeZone::get(name.trim_start_matches("posix/"))
            .or_else(|_| TimeZone::posix(&name))
            .or_else(|_| TimeZone::posix(&format!("UTC{name}")));
        zone.map_err(|_| Error::usage(format!("the server's time zone {name} is not known here; give --time-zone")))
    }

    pub fn eval(&self, sql: &str, answer: Answers<'_>) -> Result<()> {
        let (mut messages, mut has_result) = (std::pin::pin!(self.wait(self.client.simple_query_raw(sql))?), false);
        while let Some(message) = self.wait(messages.try_next())? {
            match message {
                SimpleQueryMessage::RowDescription(columns) => {
                    has_result = true;
                    answer(Answer::Columns(
                        &columns.iter().map(|column| (column.name().to_owned(), usize::MAX)).collect::<Vec<_>>(),
                    ))?
                }
                SimpleQueryMessage::Row(row) => answer(Answer::Row(&cells(&row)))?,
                SimpleQueryMessage::CommandComplete(rows) if !std::mem::take(&mut has_result) => {
                    answer(Answer::Updated(rows))?
                }
                _ => {}
            }
        }
        Ok(())
    }
}

impl Drop for Driver {
    fn drop(&mut self) {
        let Some((runtime, task)) = self.0.take() else { return };
        // Without a goodbye the server logs an error. A thread of another runtime must not wait for it.
        if Handle::try_current().is_err() {
            let _ = runtime.block_on(async { tokio::time::timeout(GOODBYE_TIMEOUT, task).await });
        }
        runtime.shutdown_background();
    }
}
