//! Errors, into DataFusion and out of it.

use std::sync::Mutex;

use datafusion::error::DataFusionError;
use ladle_core::{Error, ErrorKind, Remedy, lock};

/// DataFusion shares an error among its streams by reference, so ours travels in a box that it can be taken out of.
#[derive(Debug)]
struct Carried {
    message: String,
    kind: ErrorKind,
    error: Mutex<Option<Error>>,
}

impl std::fmt::Display for Carried {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Carried {}

pub fn carry(error: Error) -> DataFusionError {
    DataFusionError::External(Box::new(Carried {
        message: error.to_string(),
        kind: error.kind(),
        error: Mutex::new(Some(error)),
    }))
}

/// An error of a statement that is being planned, with its place and DataFusion's suggestions.
pub fn unplanned(cause: DataFusionError) -> Error {
    let diagnostic = cause.diagnostic();
    let span = diagnostic.and_then(|diagnostic| diagnostic.span).filter(|span| span.start.line > 0);
    let place =
        span.map(|span| format!(" at line {}, column {}", span.start.line, span.start.column)).unwrap_or_default();
    let helps: String =
        diagnostic.iter().flat_map(|diagnostic| &diagnostic.helps).map(|help| format!("; {}", help.message)).collect();
    match cause.find_root() {
        DataFusionError::External(_) => unpack(cause),
        root => {
            let message = root.message().replace('\n', " ");
            Error::usage(format!("the SQL is not valid{place}: {message}{helps}")).with_cause(cause)
        }
    }
}

/// An error of a running statement.
pub fn unpack(cause: DataFusionError) -> Error {
    match cause.find_root() {
        DataFusionError::External(inner) if let Some(carried) = inner.downcast_ref::<Carried>() => {
            lock(&carried.error).take().unwrap_or_else(|| Error::new(carried.kind, &carried.message))
        }
        DataFusionError::ResourcesExhausted(_) => {
            log::debug!("{cause}");
            Error::new(ErrorKind::Memory, "the SQL needs more memory than its limit allows")
                .with_remedy(Remedy::RaiseMemoryLimit)
                .with_cause(cause)
        }
        root => Error::data(format!("the SQL failed: {}", root.message())).with_cause(cause),
    }
}
