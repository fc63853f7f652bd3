//! A login at one endpoint, with the runtime that drives its socket.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use ladle_core::{Error, Job, Result, network};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, UnixStream};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_postgres::{CancelToken, Client};

use super::options::{Endpoint, Options};
use super::server_error::{broken, translate, without_password};

const GOODBYE_TIMEOUT: Duration = Duration::from_millis(50);
const CANCEL_TIMEOUT: Duration = Duration::from_secs(2);

trait Stream: AsyncRead + AsyncWrite + Unpin + Send + Sync {}

impl<T: AsyncRead + AsyncWrite + Unpin + Send + Sync> Stream for T {}

/// A socket that counts its reads and writes, so that a slow answer can be told from none.
struct Socket {
    stream: Box<dyn Stream>,
    traffic: Arc<AtomicU64>,
}

impl Socket {
    /// It must be called within the runtime.
    fn open(endpoint: &Endpoint, patience: Duration, traffic: Arc<AtomicU64>) -> io::Result<Self> {
        let stream: Box<dyn Stream> = match endpoint.address.as_ref().unwrap_or(&endpoint.host) {
            directory if directory.starts_with('/') => {
                let socket =
                    std::os::unix::net::UnixStream::connect(format!("{directory}/.s.PGSQL.{}", endpoint.port))?;
                socket.set_nonblocking(true)?;
                Box::new(UnixStream::from_std(socket)?)
            }
            host => {
                let socket = network::connect((host.as_str(), endpoint.port), patience)?;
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

/// Drives one connection. It must be dropped after its client, so that the goodbye is sent.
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
    /// Logs in at the first endpoint. The client's statements are cancelled with the job.
    pub fn open(options: &Options, job: &Job) -> Result<(Client, Self)> {
        let (runtime, traffic) = (new_runtime()?, Arc::<AtomicU64>::default());
        let (endpoint, patience) = (&options.endpoints[0], options.connect_timeout);
        let log_in = |switches: &str| {
            let mut config = options.config.clone();
            if !switches.is_empty() {
                config.options(switches);
            }
            runtime.block_on(async {
                let socket = Socket::open(endpoint, patience, traffic.clone())
                    .map_err(|cause| broken(&cause).with_cause(cause))?;
                let login = timeout(patience, config.connect_raw(socket, options.tls.connector(&endpoint.host)?)).await;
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

    /// Drives the work for at most `time`. If it is not done by then, this tells whether any bytes have moved.
    pub fn drive<T>(&self, work: impl Future<Output = T>, time: Duration) -> Result<T, bool> {
        let (runtime, _) = self.driver.as_ref().expect("it goes only with the link");
        let before = self.traffic.load(Relaxed);
        runtime.block_on(async { timeout(time, work).await }).map_err(|_| self.traffic.load(Relaxed) != before)
    }
}

fn cancel(token: &CancelToken, options: &Options) -> Result<()> {
    let endpoint = &options.endpoints[0];
    new_runtime()?.block_on(async {
        let socket = Socket::open(endpoint, CANCEL_TIMEOUT, Arc::default()).map_err(broken)?;
        let request = token.cancel_query_raw(socket, options.tls.connector(&endpoint.host)?);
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
