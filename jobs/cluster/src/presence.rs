//! Tying a job's tasks to its client, so that they stop when it dies.
//!
//! A client sends its session id with each request, and the scheduler records which connection it came on. An executor
//! sends the same id when it polls the job's status, and gets an error once that connection has closed.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, Weak};

use ladle_core::lock;
use tonic::service::Interceptor;
use tonic::transport::CertificateDer;
use tonic::{Request, Status};

const CLIENT_OF: &str = "ladle-client-of";
const WORKS_FOR: &str = "ladle-works-for";

pub fn from_client<T>(session: &str, message: T) -> Request<T> {
    with_header(CLIENT_OF, session, message)
}

pub fn from_task<T>(session: &str, message: T) -> Request<T> {
    with_header(WORKS_FOR, session, message)
}

fn with_header<T>(name: &'static str, session: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    if let Ok(value) = session.parse() {
        request.metadata_mut().insert(name, value);
    }
    request
}

/// The server holds a peer's certificates only while its connection is open, so a weak reference shows whether it still
/// is.
type Connection = Weak<Vec<CertificateDer<'static>>>;

/// The scheduler's list of the sessions whose clients are connected.
#[derive(Clone, Default)]
pub struct Clients(Arc<Mutex<HashMap<String, Connection>>>);

impl Interceptor for Clients {
    fn call(&mut self, request: Request<()>) -> Result<Request<()>, Status> {
        let session = |header| request.metadata().get(header).and_then(|value| value.to_str().ok());
        let mut clients = lock(&self.0);
        clients.retain(|_, connection| connection.strong_count() > 0);
        if let Some((session, certificates)) = session(CLIENT_OF).zip(request.peer_certs()) {
            clients.insert(session.into(), Arc::downgrade(&certificates));
        }
        if session(WORKS_FOR).is_some_and(|session| !clients.contains_key(session)) {
            return Err(Status::cancelled("the job's client is gone"));
        }
        Ok(request)
    }
}
