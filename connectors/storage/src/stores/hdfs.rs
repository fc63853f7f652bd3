//! HDFS, through `hdfs-native`.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use bytes::Bytes;
use hdfs_native::client::FileStatus;
use hdfs_native::sync::{Client, ClientBuilder, FileReader, FileWriter};
use hdfs_native::{HdfsError, WriteOptions};
use ladle_core::Error;
use ladle_core::io::{Input, Output};

use crate::auth::{Identity, login_advice};
use crate::configuration::Configuration;
use crate::contract::{Entry, Storage, found};
use crate::run_id;

/// How long a call is repeated while the NameNode asks for another try.
const RETRY_TIMEOUT: Duration = Duration::from_secs(180);

pub struct Hdfs {
    client: Arc<Client>,
    trash: String,
    /// Whether the client's settings ask for a trash. The NameNode's own may ask for one too.
    wants_trash: bool,
}

impl Hdfs {
    /// `root` is the scheme and the NameNode or name service.
    pub fn connect(
        root: &str,
        is_name_service: bool,
        identity: &Identity,
        configuration: &Configuration,
    ) -> io::Result<Self> {
        // With one NameNode there is nothing to fail over to, and the default would retry for three minutes.
        let attempts = (!is_name_service).then(|| ("dfs.client.failover.max.attempts".to_owned(), "3".to_owned()));
        // The settings are all loaded already, so the library is pointed at a directory that cannot hold any.
        let builder = ClientBuilder::new()
            .with_url(root)
            .with_config_dir("/dev/null")
            .with_config(attempts.into_iter().chain(configuration.pairs()));
        let builder = match &identity.keytab {
            Some((principal, file)) => builder.with_kerberos_principal(principal).with_kerberos_keytab(file),
            None => builder,
        };
        let interval = configuration.get("fs.trash.interval").and_then(|minutes| minutes.trim().parse::<f64>().ok());
        Ok(Self {
            client: Arc::new(builder.build().map_err(translate)?),
            trash: format!("{}/.Trash", Self::home(identity, configuration)),
            wants_trash: interval.is_some_and(|minutes| minutes > 0.0),
        })
    }

    fn create_file(&self, path: &str) -> io::Result<HdfsOutput> {
        let writer = with_retries(|| self.client.create(path, WriteOptions::default().create_parent(false)))?;
        Ok(HdfsOutput { client: self.client.clone(), path: path.into(), writer: Some(writer), length: 0 })
    }

    /// The library has no call that asks this. So we try to move a file that does not exist to the trash, and see which
    /// error comes back.
    fn server_wants_trash(&self, directory: &str) -> io::Result<bool> {
        let absent = format!("{directory}/{}", run_id::new());
        with_retries(|| match self.client.trash(&absent) {
            Err(HdfsError::TrashNotEnabled) => Ok(false),
            Err(HdfsError::FileNotFound(_)) | Ok(_) => Ok(true),
            Err(cause) => Err(cause),
        })
    }

    fn try_read_whole(&self, path: &str) -> Option<Bytes> {
        let input = self.open(path).ok()?;
        input.read_range(0, input.length() as usize).ok()
    }

    /// The directory that relative paths start from.
    pub fn home(identity: &Identity, configuration: &Configuration) -> String {
        let prefix = configuration.get("dfs.user.home.dir.prefix").unwrap_or_else(|| "/user".into());
        format!("{prefix}/{}", identity.user())
    }
}

/// Whether the NameNode has done nothing and asks for the call again, as it does while it starts, while it is busy,
/// and while it waits to hear of a file's earlier blocks.
fn is_transient(cause: &HdfsError) -> bool {
    let (HdfsError::RPCError(class, _) | HdfsError::FatalRPCError(class, _)) = cause else { return false };
    class.ends_with(".RetriableException") || class.ends_with(".NotReplicatedYetException")
}

/// Repeats an attempt, with growing pauses, while its outcome `is_too_early`.
fn repeat<T>(mut attempt: impl FnMut() -> T, is_too_early: impl Fn(&T) -> bool) -> T {
    let (start, mut pause) = (Instant::now(), Duration::from_millis(200));
    loop {
        let outcome = attempt();
        if !is_too_early(&outcome) || start.elapsed() > RETRY_TIMEOUT {
            return outcome;
        }
        std::thread::sleep(pause);
        pause = (pause * 3 / 2).min(Duration::from_secs(15));
    }
}

fn with_retries<T>(call: impl FnMut() -> Result<T, HdfsError>) -> io::Result<T> {
    repeat(call, |outcome| outcome.as_ref().is_err_and(is_transient)).map_err(translate)
}

/// Shows only the first line of a server's message. The rest is a Java stack trace, which stays in the cause.
fn translate(cause: HdfsError) -> io::Error {
    let (kind, message) = match &cause {
        HdfsError::IOError(cause) => (io::ErrorKind::Other, format!("cannot reach HDFS: {cause}")),
        HdfsError::FileNotFound(message) => (io::ErrorKind::NotFound, format!("not found: {message}")),
        HdfsError::AlreadyExists(message) => (io::ErrorKind::AlreadyExists, message.clone()),
        HdfsError::PermissionDenied(message) => {
            let first = message.lines().next().unwrap_or_default();
            (io::ErrorKind::PermissionDenied, format!("{first} (HADOOP_USER_NAME sets the user)"))
        }
        HdfsError::GSSAPIError(_, _, message) | HdfsError::SASLError(message) => {
            (io::ErrorKind::PermissionDenied, format!("Kerberos: {}; {}", message.replace('\n', " "), login_advice()))
        }
        HdfsError::NoSASLMechanism => (
            io::ErrorKind::PermissionDenied,
            format!("there is no valid Kerberos ticket or delegation token; {}", login_advice()),
        ),
        HdfsError::DataTransferError(message) => (io::ErrorKind::Other, format!("a DataNode failed: {message}")),
        HdfsError::RPCError(_, message)
        | HdfsError::FatalRPCError(_, message)
        | HdfsError::InvalidArgument(message)
        | HdfsError::OperationFailed(message)
        | HdfsError::InternalError(message)
        | HdfsError::UnsupportedFeature(message) => (io::ErrorKind::Other, message.clone()),
        other => (io::ErrorKind::Other, format!("{other:?}")),
    };
    io::Error::new(kind, Error::storage(message.lines().next().unwrap_or_default()).with_cause(cause))
}

fn entry(status: FileStatus) -> Entry {
    Entry {
        name: status.path.rsplit('/').next().unwrap_or_default().to_owned(),
        is_directory: status.isdir,
        length: status.length as u64,
        modified: SystemTime::UNIX_EPOCH + Duration::from_millis(status.modification_time),
        tag: None,
        is_stream: false,
    }
}

impl Storage for Hdfs {
    fn status(&self, path: &str) -> io::Result<Entry> {
        with_retries(|| self.client.get_file_info(path)).map(entry)
    }

    fn list(&self, path: &str) -> io::Result<Vec<Entry>> {
        Ok(with_retries(|| self.client.list_status(path, false))?.into_iter().map(entry).collect())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn Input>> {
        Ok(Arc::new(HdfsInput(with_retries(|| self.client.read(path))?)))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Output>> {
        Ok(Box::new(self.create_file(path)?))
    }

    /// If a file is closed before the DataNode has reported its block, the library sleeps for half a second. The file
    /// is whole long before that, so this returns as soon as it can be read back.
    fn write_short_lived(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut output = Box::new(self.create_file(path)?);
        output.write_all(bytes)?;
        let closing = std::thread::spawn(move || output.close());
        while !closing.is_finished() {
            std::thread::sleep(Duration::from_millis(3));
            if self.try_read_whole(path).is_some_and(|stored| stored == bytes) {
                return Ok(());
            }
        }
        closing.join().unwrap_or_else(|_| Err(io::Error::other("the closing thread panicked")))
    }

    fn make_directory(&self, path: &str, with_parents: bool) -> io::Result<()> {
        with_retries(|| self.client.mkdirs(path, 0o777, with_parents))
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        with_retries(|| self.client.rename(from, to, false))
    }

    fn remove_directory(&self, path: &str, with_contents: bool) -> io::Result<()> {
        with_retries(|| self.client.delete(path, with_contents)).map(drop)
    }

    fn sync_directory(&self, _: &str) -> io::Result<()> {
        Ok(())
    }

    fn is_shared(&self, directory: &str) -> bool {
        with_retries(|| self.client.get_file_info(directory)).is_ok_and(|status| status.permission & 0o022 != 0)
    }

    /// Copies the mode and the ACL. HDFS has a directory inherit its group anyway.
    fn share_like(&self, directory: &str, model: &str) -> io::Result<()> {
        // A NameNode may have ACLs turned off.
        let entries = with_retries(|| self.client.get_acl_status(model)).map(|acl| acl.entries).unwrap_or_default();
        if !entries.is_empty() {
            with_retries(|| self.client.modify_acl_entries(directory, entries.clone()))?;
        }
        let mode = with_retries(|| self.client.get_file_info(model))?.permission & 0o1777;
        with_retries(|| self.client.set_permission(directory, mode.into()))
    }

    /// As in Hadoop, a name that is taken gets the time appended.
    fn place_in_trash(&self, directory: &str) -> io::Result<Option<String>> {
        let is_in_trash = directory.strip_prefix(&self.trash).is_some_and(|rest| rest.starts_with('/'));
        if is_in_trash || !(self.wants_trash || self.server_wants_trash(directory)?) {
            return Ok(None);
        }
        let mut place = format!("{}/Current{directory}", self.trash);
        if found(self.status(&place))?.is_some() {
            place += &jiff::Timestamp::now().as_millisecond().to_string();
        }
        with_retries(|| self.client.mkdirs(&place, 0o700, true)).map(|()| Some(place))
    }
}

struct HdfsInput(FileReader);

impl Input for HdfsInput {
    fn length(&self) -> u64 {
        self.0.file_length() as u64
    }

    fn read_at(&self, offset: u64, length: usize) -> io::Result<Bytes> {
        with_retries(|| self.0.read_range(offset as usize, length))
    }
}

struct HdfsOutput {
    client: Arc<Client>,
    path: String,
    /// `None` once the NameNode has closed the file.
    writer: Option<FileWriter>,
    length: usize,
}

impl HdfsOutput {
    /// The library's writer forgets its last block when a call is refused, so that call cannot be made again. The
    /// NameNode closes the file instead. Returns how many bytes it has beyond those that were written before.
    fn recover(&mut self) -> io::Result<usize> {
        // Dropped, the writer would warn that it was not closed.
        std::mem::forget(self.writer.take());
        let close = || with_retries(|| self.client.recover_lease(&self.path));
        let is_closed = repeat(close, |outcome| matches!(outcome, Ok(false)))?;
        let length = with_retries(|| self.client.get_file_info(&self.path))?.length;
        let gained = length.checked_sub(self.length).filter(|_| is_closed);
        gained.ok_or_else(|| io::Error::other("the DataNodes have not reported all of its blocks"))
    }
}

impl Write for HdfsOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        const MOST_RECOVERIES: usize = 10;
        let piece = Bytes::copy_from_slice(&bytes[..bytes.len().min(1 << 20)]);
        for recoveries in 0.. {
            let writer = self.writer.take().map_or_else(|| with_retries(|| self.client.append(&self.path)), Ok)?;
            let written = match self.writer.insert(writer).write_bytes(piece.clone()) {
                Err(cause) if is_transient(&cause) && recoveries < MOST_RECOVERIES => self.recover()?,
                outcome => outcome.map_err(translate)?,
            };
            if written > 0 || piece.is_empty() {
                self.length += written;
                return Ok(written);
            }
        }
        Ok(0)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for HdfsOutput {
    fn close(mut self: Box<Self>) -> io::Result<()> {
        match self.writer.as_mut().map_or(Ok(()), FileWriter::close) {
            Err(cause) if is_transient(&cause) => self.recover().map(drop),
            // The error is enough, and the writer would add a warning.
            outcome => outcome.map_err(translate).inspect_err(|_| std::mem::forget(self.writer.take())),
        }
    }
}
