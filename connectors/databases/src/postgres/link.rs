//! A login at one place, with the runtime that drives its socket.

use std::error::Error as _;
use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use ladle_core::{Error, ErrorKind, Job, Remedy, Result, network};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::{CancelToken, Client};

use super::options::{Options, Place};

const GOODBYE_TIMEOUT: Duration = Duration::from_millis(50);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

/// The kinds of error that ladle acts on. Each has its SQLSTATE as its number.
pub const TOO_MANY_CONNECTIONS: ErrorKind = ErrorKind::Database(53300);
pub const NO_SUCH_SNAPSHOT: [ErrorKind; 2] = [ErrorKind::Database(22023), ErrorKind::Database(42704)];
pub const HIDDEN_ROWS: ErrorKind = ErrorKind::Database(42501);

pub const ONLY_VISIBLE_ROWS: &str = "use an account that owns the table or has BYPASSRLS, or ask for only the rows \
    that this one sees by adding options=-c%20row_security=on to the URL";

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
        // Every missing privilege has this code, and the message is in the server's language.
        "42501" if refusal.routine() == Some("check_enable_rls") => {
            Error::new(HIDDEN_ROWS, format!("{message}; row security may hide rows, so {ONLY_VISIBLE_ROWS}"))
        }
        "42501" => Error::new(ErrorKind::Database(0), message),
        code => Error::new(ErrorKind::Database(code.parse().unwrap_or(0)), message),
    }
}

/// The server repeats a name that it refuses, and what follows a colon in it is most often a password.
fn without_password(error: Error, user: Option<&str>) -> Error {
    match user.and_then(|user| user.split_once(':')) {
        Some((name, _)) if error.to_string().contains(&format!("{name}:")) => Error::new(
            error.kind(),
            format!(
                "the server refuses the user {name}:...; if a password follows the colon, give it by --password-file"
            ),
        ),
        _ => error,
    }
}

pub fn broken(cause: impl ToString) -> Error {
    Error::new(ErrorKind::Connection, cause.to_string())
}

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

/// It counts its reads and writes, by which a slow answer is told from none.
struct Socket {
    stream: Box<dyn Stream>,
    traffic: Arc<AtomicU64>,
}

impl Socket {
    /// It must be called within the runtime.
    fn open(place: &Place, patience: Duration, traffic: Arc<AtomicU64>) -> io::Result<Self> {
        let stream: Box<dyn Stream> = match place.address.as_ref().unwrap_or(&place.host) {
            directory if directory.starts_with('/') => {
                let socket = std::os::unix::net::UnixStream::connect(format!("{directory}/.s.PGSQL.{}", place.port))?;
                socket.set_nonblocking(true)?;
                Box::new(UnixStream::from_std(socket)?)
            }
            host => {
                let socket = network::connect((host.as_str(), place.port), patience)?;
                socket.set_nonblocking(true)?;
                Box::new(TcpStream::from_std(socket)?)
            }
        };
        Ok(Self { stream, traffic })
    }

    fn counted<T>(&self, outcome: Poll<T>) -> Poll<T> {
        self.traffic.fetch_add(outcome.is_ready().into(), Relaxed);
        outcome
    }
}

impl AsyncRead for Socket {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.stream).poll_read(context, into);
        self.counted(outcome)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.counted(outcome)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl std::fmt::Debug for Socket {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Socket")
    }
}

/// It must be dropped after its client, which has it say goodbye.
pub struct Link {
    driver: Option<(Runtime, JoinHandle<()>)>,
    traffic: Arc<AtomicU64>,
    /// The server's major version.
    pub version: u32,
}

fn new_runtime() -> Result<Runtime> {
    Builder::new_current_thread().enable_all().build().map_err(Error::internal)
}

impl Link {
    /// Logs in at the first place. The client's statements are cancelled with the job.
    pub fn open(options: &Options, job: &Job) -> Result<(Client, Self)> {
        let (runtime, traffic) = (new_runtime()?, Arc::<AtomicU64>::default());
        let (place, patience) = (&options.places[0], options.connect_timeout);
        let log_in = |switches: &str| {
            let mut config = options.config.clone();
            if !switches.is_empty() {
                config.options(switches);
            }
            runtime.block_on(async {
                let socket = Socket::open(place, patience, traffic.clone()).map_err(broken)?;
                let login = timeout(patience, config.connect_raw(socket, options.tls.connector(&place.host)?)).await;
                let silent = |_| broken(format!("the login timed out after {} s of silence", patience.as_secs()));
                login.map_err(silent)?.map_err(|cause| without_password(translate(cause), config.get_user()))
            })
        };
        let (client, socket) = match log_in(&options.switches) {
            // These are a pooler's words. Each transaction sets the switches anew.
            Err(error) if error.to_string().contains("unsupported startup parameter") => log_in("")?,
            outcome => outcome?,
        };
        let version = socket.parameter("server_version").unwrap_or_default();
        let version = version.split(|own: char| !own.is_ascii_digit()).next().and_then(|major| major.parse().ok());
        let (token, options, is_open) = (client.cancel_token(), options.clone(), Arc::downgrade(&traffic));
        job.on_cancel(move || _ = is_open.upgrade().map(|_| cancel(&token, &options)));
        let task = runtime.spawn(async { drop(socket.await) });
        Ok((client, Self { driver: Some((runtime, task)), traffic, version: version.unwrap_or(0) }))
    }

    /// Drives the work for at most so long. If it is not done by then, this tells whether any bytes have moved.
    pub fn drive<T>(&self, work: impl Future<Output = T>, time: Duration) -> Result<T, bool> {
        let (runtime, _) = self.driver.as_ref().expect("it goes only with the link");
        let before = self.traffic.load(Relaxed);
        runtime.block_on(async { timeout(time, work).await }).map_err(|_| self.traffic.load(Relaxed) != before)
    }
}

fn cancel(token: &CancelToken, options: &Options) -> Result<()> {
    let place = &options.places[0];
    new_runtime()?.block_on(async {
        let socket = Socket::open(place, CANCEL_TIMEOUT, Arc::default()).map_err(broken)?;
        let request = token.cancel_query_raw(socket, options.tls.connector(&place.host)?);
        timeout(CANCEL_TIMEOUT, request).await.map_err(broken)?.map_err(translate)
    })
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some((runtime, task)) = self.driver.take() else { return };
        // Without a goodbye the server logs an error. A thread of another runtime must not wait for it.
        if Handle::try_current().is_err() {
            let _ = runtime.block_on(async { timeout(GOODBYE_TIMEOUT, task).await });
        }
        runtime.shutdown_background();
    }
}
