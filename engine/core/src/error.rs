//! One error type for the whole pipeline: what went wrong, where, and how the user can fix it.

use std::fmt;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The job was described wrongly, so running it again cannot help.
    Usage,
    /// A value cannot be carried exactly.
    Data,
    /// A database connection could not be made, or broke.
    Connection,
    /// The database refused a statement. Its driver keeps the server's own code as the cause.
    Database,
    Storage,
    /// The job needs more memory than it may take.
    Memory,
    Cancelled,
    /// A fault in ladle itself.
    Internal,
}

/// A setting that would get past an error. The caller words it, since only the caller knows its own flags.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Remedy {
    MapToText(String),
    TinyIntAsNumber,
    EscapeValues,
    EscapeForHive,
    ChooseNullToken,
    AllowAmbiguousText,
    ReplaceOrAppend,
    ExplicitLocalPath(String),
    CheckCredentials,
    UseRealTypes,
    WriteUtc,
    /// The text seems to be delimited by this.
    UseDelimiter(char),
    UseHeader,
    /// The files seem to use this text for NULL.
    UseNullToken(String),
    ListColumns,
    AllowErrors,
    AllowLongerRecords,
    CommitInSteps,
    ClearStagingTable,
    RaiseMemoryLimit,
    AddColumns,
    /// The columns of the text that the target holds are not known.
    NameOldColumns,
    /// An import made a zero date of this column NULL.
    KeepZeroDates(String),
}

#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    remedies: Vec<Remedy>,
    row: Option<usize>,
    cause: Option<Cause>,
    is_transient: bool,
}

/// The error of a library or a server that led to one of ours.
type Cause = Box<dyn std::error::Error + Send + Sync>;

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self(Box::new(Details { kind, message, remedies: Vec::new(), row: None, cause: None, is_transient: false }))
    }

    pub fn usage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Usage, message)
    }

    pub fn data(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Data, message)
    }

    pub fn storage(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Storage, message)
    }

    pub fn internal(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Internal, format!("internal error: {cause}"))
    }

    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub fn remedies(&self) -> &[Remedy] {
        &self.0.remedies
    }

    pub fn with_remedy(mut self, remedy: Remedy) -> Self {
        self.0.remedies.push(remedy);
        self
    }

    /// Keeps the error that led to this one, for [`std::error::Error::source`]. The message stays as it is.
    pub fn with_cause(mut self, cause: impl Into<Cause>) -> Self {
        self.0.cause = Some(cause.into());
        self
    }

    /// The nearest of its causes that is of this type.
    pub fn find_cause<T: std::error::Error + 'static>(&self) -> Option<&T> {
        let first = std::error::Error::source(self);
        std::iter::successors(first, |cause| cause.source()).find_map(|cause| cause.downcast_ref())
    }

    /// Says that the server gave up for a reason that may be gone the next time, such as a wait for a lock.
    pub fn transient(mut self) -> Self {
        self.0.is_transient = true;
        self
    }

    pub fn is_transient(&self) -> bool {
        self.0.is_transient
    }

    /// Puts what was being done in front of the message.
    pub fn context(mut self, doing: impl fmt::Display) -> Self {
        self.0.message = format!("{doing}: {}", self.0.message);
        self
    }

    /// Records which row of the current batch caused the error. The batch's holder describes it with [`Error::locate`].
    pub fn at_row(mut self, row: usize) -> Self {
        self.0.row = Some(row);
        self
    }

    pub fn row(&self) -> Option<usize> {
        self.0.row
    }

    /// Replaces the recorded row index by a description that a person can look up.
    pub fn locate(mut self, describe: impl FnOnce(usize) -> String) -> Self {
        match self.0.row.take() {
            Some(row) => self.context(describe(row)),
            None => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_deref().map(|cause| cause as _)
    }
}

impl From<arrow_schema::ArrowError> for Error {
    fn from(cause: arrow_schema::ArrowError) -> Self {
        Self::internal(&cause).with_cause(cause)
    }
}

pub trait ResultExt<T> {
    /// Turns a library's error into ours, saying what was being done and keeping it as the cause.
    fn or_fail(self, kind: ErrorKind, doing: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Cause>> ResultExt<T> for Result<T, E> {
    fn or_fail(self, kind: ErrorKind, doing: impl fmt::Display) -> Result<T> {
        self.map_err(Into::into).map_err(|cause: Cause| Error::new(kind, format!("{doing}: {cause}")).with_cause(cause))
    }
}

/// Runs `work`, and gives a panic's message in place of the panic.
pub fn catch_panic<T>(work: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().map(|message| message.to_string());
        literal.or(panic.downcast_ref::<String>().cloned()).unwrap_or_default()
    })
}

/// A user's value for a message: in quotes, on one line, and cut short.
pub fn quoted(value: impl AsRef<[u8]>) -> String {
    const SHOWN: usize = 80;
    let value = value.as_ref();
    let text = String::from_utf8_lossy(&value[..value.len().min(SHOWN)]);
    format!("{text:?}{}", if value.len() > SHOWN { "..." } else { "" })
}
