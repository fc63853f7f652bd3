//! The client and server ends of the cluster's connections, which all require the cluster's key.

use std::error::Error as _;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use ballista_core::serde::protobuf::scheduler_grpc_client::SchedulerGrpcClient;
use ladle_core::{Error, ErrorKind, Result, ResultExt};
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;
use tonic::transport::{Channel, Endpoint, Server};

use crate::Key;

/// A machine that dies closes no socket. Each end pings the other, and closes a connection that stays silent.
const PING_INTERVAL: Duration = Duration::from_secs(5);
const PING_TIMEOUT: Duration = Duration::from_secs(10);

pub type Scheduler = SchedulerGrpcClient<Channel>;

/// `address` is `host:port`. A peer with another key is a usage error, since trying again cannot help.
pub async fn connect(address: &str, key: &Key) -> Result<Scheduler> {
    let endpoint = Endpoint::from_shared(format!("https://{address}"))
        .and_then(|endpoint| endpoint.tls_config(key.for_client()))
        .or_fail(ErrorKind::Usage, "cannot connect")?
        .connect_timeout(PING_TIMEOUT)
        .http2_keep_alive_interval(PING_INTERVAL)
        .keep_alive_timeout(PING_TIMEOUT);
    endpoint.connect().await.map(SchedulerGrpcClient::new).map_err(|failure| {
        let causes = || std::iter::successors(failure.source(), |cause| (*cause).source());
        let mut kinds = causes().filter_map(|cause| cause.downcast_ref().map(io::Error::kind));
        if kinds.any(|kind| kind == io::ErrorKind::InvalidData) {
            return Error::usage(format!(
                "its scheduler does not have the key {}; copy the scheduler's key there, or name it with \
                 {}, and run the same release of ladle on both",
                key.path().display(),
                ladle_core::Setting("cluster.key")
            ));
        }
        let cause = causes().last().map_or(failure.to_string(), ToString::to_string);
        Error::new(ErrorKind::Connection, format!("no `ladle scheduler` answers: {cause}"))
    })
}

/// Binds the port at once, and returns a future that serves requests until it fails.
pub fn listen(address: SocketAddr, key: &Key, routes: Routes) -> Result<impl Future<Output = Result<()>> + use<>> {
    let doing = format!("cannot serve at {address}");
    let incoming = TcpIncoming::bind(address).or_fail(ErrorKind::Connection, &doing)?.with_nodelay(Some(true));
    let router = Server::builder()
        .tls_config(key.for_server().timeout(PING_TIMEOUT))
        .or_fail(ErrorKind::Usage, &doing)?
        .http2_keepalive_interval(Some(PING_INTERVAL))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
        .add_routes(routes);
    Ok(async move { router.serve_with_incoming(incoming).await.or_fail(ErrorKind::Connection, doing) })
}
