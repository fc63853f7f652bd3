//! Finding a cluster's servers and a table's regions, and trying again while those change.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ladle_core::{Error, ErrorKind, Job, Result, lock};
use ladle_storage::Configuration;
use ladle_storage::security::Identity;
use prost::Message;

use super::messages::{Name, RegionInfo, RegionName, Server};
use super::rpc::{Connection, Fault};
use super::scan::ScanSpec;

/// How long to keep trying a cluster that has never answered. It is short, since the address may be wrong.
const FIRST_CONTACT_TIMEOUT: Duration = Duration::from_secs(3);
/// How long to keep trying after that. It is enough for a dead server's regions to open elsewhere.
const RETRY_TIMEOUT: Duration = Duration::from_secs(600);
/// Comes before each protobuf message that is stored in ZooKeeper or in `hbase:meta`.
const MAGIC: &[u8] = b"PBUF";
const PRIMARY_REPLICA: i32 = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct TableName {
    namespace: String,
    qualifier: String,
}

impl TableName {
    /// `table` or `namespace:table`.
    pub fn new(name: &str) -> Result<Self> {
        let (namespace, qualifier) = name.split_once(':').unwrap_or(("default", name));
        let is_legal = |part: &str| {
            part.starts_with(|first| first != '.' && first != '-')
                && part.chars().all(|own| own.is_alphanumeric() || "_-.".contains(own))
        };
        if !is_legal(namespace) || !is_legal(qualifier) {
            return Err(Error::usage(format!(
                "{name:?} is no name for an HBase table, which takes letters, digits, _, - and ."
            )));
        }
        Ok(Self { namespace: namespace.into(), qualifier: qualifier.into() })
    }

    /// Another table of the same namespace.
    pub(crate) fn beside(&self, qualifier: &str) -> Self {
        Self { qualifier: qualifier.into(), ..self.clone() }
    }

    pub(super) fn message(&self) -> Name {
        Name { namespace: self.namespace.clone(), qualifier: self.qualifier.clone() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace != "default" {
            write!(f, "{}:", self.namespace)?;
        }
        f.write_str(&self.qualifier)
    }
}

#[derive(Clone)]
pub struct Region {
    name: Vec<u8>,
    pub start: Vec<u8>,
    /// It is empty for the table's last region.
    pub end: Vec<u8>,
    pub server: String,
}

impl Region {
    pub(super) fn message(&self) -> RegionName {
        /// The type of a `RegionSpecifier` that gives the whole name, and not its hash.
        const REGION_NAME: i32 = 1;
        RegionName { kind: REGION_NAME, name: self.name.clone() }
    }
}

/// The index of the region that holds the row.
pub fn region_of(regions: &[Region], row: &[u8]) -> usize {
    regions.partition_point(|region| *region.start <= *row) - 1
}

/// A cheap handle; clones share what is known of the cluster.
#[derive(Clone)]
pub struct Cluster {
    state: Arc<ClusterState>,
    pub(super) job: Job,
}

struct ClusterState {
    quorum: String,
    parent: String,
    identity: Identity,
    /// The principals of the masters and of the region servers, if they want Kerberos.
    principals: Option<[String; 2]>,
    has_answered: std::sync::atomic::AtomicBool,
    /// The addresses of servers, by the names of their nodes in ZooKeeper.
    servers: Mutex<HashMap<&'static str, String>>,
    regions: Mutex<HashMap<TableName, Arc<[Region]>>>,
}

impl Cluster {
    /// It connects at the first call, not here.
    pub fn new(configuration: &Configuration, job: &Job) -> Result<Self> {
        let setting =
            |key, default: &str| configuration.get(key).map_or(default.to_owned(), |value| value.trim().to_owned());
        let (hosts, port) =
            (setting("hbase.zookeeper.quorum", "localhost"), setting("hbase.zookeeper.property.clientPort", "2181"));
        let address = |host: &str| if host.contains(':') { host.to_owned() } else { format!("{host}:{port}") };
        let state = ClusterState {
            quorum: hosts.split(',').map(str::trim).map(address).collect::<Vec<_>>().join(","),
            parent: setting("zookeeper.znode.parent", "/hbase"),
            identity: Identity::of(configuration)?,
            principals: (!setting("hbase.security.authentication", "simple").eq_ignore_ascii_case("simple")).then(
                || {
                    ["hbase.master.kerberos.principal", "hbase.regionserver.kerberos.principal"]
                        .map(|key| setting(key, "hbase/_HOST"))
                },
            ),
            has_answered: false.into(),
            servers: Mutex::default(),
            regions: Mutex::default(),
        };
        Ok(Self { state: Arc::new(state), job: job.clone() })
    }

    /// The same cluster, for calls that end when this job is cancelled.
    pub(crate) fn for_job(&self, job: &Job) -> Self {
        Self { state: self.state.clone(), job: job.clone() }
    }

    /// Repeats an attempt while its faults are transient, and looks servers and regions up afresh each time. An attempt
    /// sets its argument if it has made progress, which restarts the timeout.
    pub(super) fn with_retries<T>(&self, mut attempt: impl FnMut(&mut bool) -> Result<T, Fault>) -> Result<T> {
        use std::sync::atomic::Ordering::Relaxed;
        let (mut since, mut pause) = (Instant::now(), Duration::ZERO);
        loop {
            let mut has_progressed = false;
            let cause = match attempt(&mut has_progressed) {
                Ok(outcome) => {
                    self.state.has_answered.store(true, Relaxed);
                    return Ok(outcome);
                }
                Err(Fault::Permanent(error)) => return Err(error),
                Err(Fault::Transient(cause)) => cause,
            };
            if has_progressed {
                (since, pause) = (Instant::now(), Duration::ZERO);
            }
            if since.elapsed()
                > if self.state.has_answered.load(Relaxed) { RETRY_TIMEOUT } else { FIRST_CONTACT_TIMEOUT }
            {
                return Err(Error::new(ErrorKind::Connection, format!("cannot reach HBase: {cause}")).with_cause(cause));
            }
            pause = (pause * 2).clamp(Duration::from_millis(20), Duration::from_secs(3));
            log::log!(
                if pause.as_secs() > 1 { log::Level::Warn } else { log::Level::Debug },
                "Trying HBase again: {cause}"
            );
            std::thread::sleep(pause);
            self.job.check()?;
            lock(&self.state.servers).clear();
            lock(&self.state.regions).clear();
        }
    }

    pub(super) fn connect(&self, address: &str) -> Result<Connection, Fault> {
        let principal = self.state.principals.as_ref().map(|[_, region_server]| region_server.as_str());
        Connection::open(address, "ClientService", &self.state.identity, principal, &self.job)
    }

    pub(super) fn connect_to_master(&self) -> Result<Connection, Fault> {
        let principal = self.state.principals.as_ref().map(|[master, _]| master.as_str());
        Connection::open(&self.server("master")?, "MasterService", &self.state.identity, principal, &self.job)
    }

    fn server(&self, node: &'static str) -> Result<String, Fault> {
        let mut servers = lock(&self.state.servers);
        if let Some(known) = servers.get(node) {
            return Ok(known.clone());
        }
        let ClusterState { quorum, parent, .. } = &*self.state;
        let path = format!("{}/{node}", parent.trim_end_matches('/'));
        let read = async {
            let connector = zookeeper_client::Client::connector()
                .with_session_timeout(FIRST_CONTACT_TIMEOUT * 2)
                .with_fail_eagerly();
            connector.connect(quorum).await?.get_data(&path).await
        };
        let runtime = tokio::runtime::Builder::new_current_thread().build().map_err(Error::internal)?;
        let (data, _) = runtime.block_on(read).map_err(|cause| {
            let message = match cause {
                zookeeper_client::Error::NoNode => {
                    format!("ZooKeeper at {quorum} has no {path}; is HBase up, and zookeeper.znode.parent right?")
                }
                _ => format!(
                    "no answer from ZooKeeper at {quorum}; set HBASE_CONF_DIR, or the property hbase.zookeeper.quorum"
                ),
            };
            Fault::Transient(Error::storage(message).with_cause(cause))
        })?;
        // The writer's name stands before the message.
        let message =
            memchr::memmem::find(&data, MAGIC).and_then(|start| Server::decode(&data[start + MAGIC.len()..]).ok());
        let Server { address } =
            message.ok_or_else(|| Fault::Transient(Error::storage(format!("{path} in ZooKeeper names no server"))))?;
        Ok(servers.entry(node).or_insert(format!("{}:{}", address.host, address.port)).clone())
    }

    /// The table's regions in order. It fails unless together they cover all rows.
    pub(super) fn try_regions(&self, table: &TableName) -> Result<Arc<[Region]>, Fault> {
        if let Some(known) = lock(&self.state.regions).get(table) {
            return Ok(known.clone());
        }
        // A table that is dropped or disabled midway would otherwise be waited for.
        self.require_enabled(table)?;
        let meta = Region {
            name: b"hbase:meta,,1".into(),
            start: Vec::new(),
            end: Vec::new(),
            server: self.server("meta-region-server")?,
        };
        let columns = ["regioninfo", "server"].map(|qualifier| (b"info".to_vec(), Some(qualifier.into()))).into();
        let scan = ScanSpec {
            start: format!("{table},,").into(),
            stop: format!("{table} ,,").into(),
            columns,
            ..ScanSpec::default()
        };
        let mut regions = Vec::new();
        self.scan_region(&meta, &mut scan.clone(), &mut |cells| {
            for row in cells.chunk_by(|a, b| a.row == b.row) {
                let [info, server] = row else { continue };
                let info = info.value.strip_prefix(MAGIC).and_then(|info| RegionInfo::decode(info).ok());
                if let Some(info) =
                    info.filter(|info| !info.is_offline && !info.is_split && info.replica == PRIMARY_REPLICA)
                {
                    let (name, server) = (server.row.into(), String::from_utf8_lossy(server.value).into());
                    regions.push(Region { name, start: info.start, end: info.end, server });
                }
            }
            Ok(true)
        })?;
        let ends = [&[][..]].into_iter().chain(regions.iter().map(|region| &region.end[..]));
        if regions.is_empty() || !ends.eq(regions.iter().map(|region| &region.start[..]).chain([&[][..]])) {
            return Err(Fault::Transient(Error::storage(format!("some regions of {table} are on no server"))));
        }
        let regions: Arc<[Region]> = regions.into();
        lock(&self.state.regions).insert(table.clone(), regions.clone());
        Ok(regions)
    }

    pub(crate) fn regions(&self, table: &TableName) -> Result<Arc<[Region]>> {
        self.with_retries(|_| self.try_regions(table))
    }
}
