//! The calls that ladle makes to a metastore. Versions 2.3, 3 and 4 all have them.

use std::sync::{Arc, Mutex};

use ladle_core::{Error, ErrorKind, Result, lock};
use ladle_storage::security::Identity;
use ladle_storage::{Configuration, Location};
use thrift::protocol::TType;

use super::connection::Connection;
use super::definition::{Partition, Table, TableName};
use super::wire::{Properties, Struct, Value};

const PARTITIONS_PER_CALL: usize = 300;

/// A cheap handle; clones share one connection.
#[derive(Clone)]
pub struct Metastore(Arc<Service>);

struct Service {
    configuration: Configuration,
    addresses: Vec<String>,
    identity: Identity,
    /// The servers', if they want Kerberos.
    principal: Option<String>,
    connection: Mutex<Option<Connection>>,
}

impl Metastore {
    /// `uris` stand in for those of `hive-site.xml`. Nothing is connected to yet.
    pub fn new(uris: Option<&str>, configuration: Configuration) -> Result<Self> {
        let site = || ["hive.metastore.uris", "metastore.thrift.uris"].iter().find_map(|key| configuration.get(key));
        let uris = uris.map(str::to_owned).or_else(site).filter(|uris| !uris.trim().is_empty()).ok_or_else(|| {
            Error::usage(
                "no Hive metastore is known; give --hive-metastore thrift://host:9083, or set HIVE_CONF_DIR to where \
                 hive-site.xml has hive.metastore.uris",
            )
        })?;
        let keys = |setting: &str| ["hive.metastore", "metastore"].map(|prefix| format!("{prefix}.{setting}"));
        let is_set = |setting: &str| keys(setting).iter().any(|key| configuration.is_true(key));
        let unsupported = ["use.SSL", "thrift.framed.transport.enabled", "thrift.compact.protocol.enabled"];
        if let Some(setting) = unsupported.into_iter().find(|setting| is_set(setting)) {
            return Err(Error::usage(format!("hive.metastore.{setting} is set, which ladle does not support")));
        }
        let principal = || {
            let named = ["client.kerberos.principal", "kerberos.principal"].into_iter().flat_map(keys);
            let principal = named.filter_map(|key| configuration.get(&key)).find(|name| !name.trim().is_empty());
            principal.ok_or_else(|| Error::usage("hive.metastore.sasl.enabled needs hive.metastore.kerberos.principal"))
        };
        let (principal, identity) =
            (is_set("sasl.enabled").then(principal).transpose()?, Identity::of(&configuration)?);
        let address = |uri: &str| {
            let url = url::Url::parse(uri.trim()).ok().filter(|url| url.scheme() == "thrift");
            let address = url.and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(9083))));
            address.ok_or_else(|| {
                Error::usage("a metastore is written thrift://host:port, and several with commas between")
            })
        };
        let addresses = uris.split(',').map(address).collect::<Result<_>>()?;
        Ok(Self(Arc::new(Service { configuration, addresses, identity, principal, connection: Mutex::new(None) })))
    }

    pub(super) fn locate(&self, uri: &str) -> Result<Location> {
        Location::resolve(uri, &self.0.configuration)
    }

    /// Whether two URIs name one directory. The metastore spells a location in its own way.
    pub(super) fn is_same_place(&self, first: &str, second: &str) -> Result<bool> {
        if first.trim_end_matches('/') == second.trim_end_matches('/') {
            return Ok(true);
        }
        // A place that ladle cannot reach is not one that it writes to.
        let (Ok(first), Ok(second)) = (self.locate(first), self.locate(second)) else { return Ok(false) };
        first.is_same(&second)
    }

    pub(super) fn user(&self) -> String {
        self.0.identity.user()
    }

    /// A call that breaks is made again through the next metastore, so each must be safe to repeat. `None` is for the
    /// exception of the number `expected`.
    fn call(&self, name: &str, arguments: Struct, expected: Option<i16>) -> Result<Option<Struct>> {
        let (arguments, mut connection, mut failures) = (arguments.into(), lock(&self.0.connection), Vec::new());
        let mut reply = connection.as_mut().and_then(|open| open.call(name, &arguments).ok());
        for address in &self.0.addresses {
            if reply.is_some() {
                break;
            }
            *connection = None;
            match Connection::open(address, &self.0.identity, self.0.principal.as_deref())
                .and_then(|open| connection.insert(open).call(name, &arguments))
            {
                Ok(answer) => reply = Some(answer),
                Err(thrift::Error::Transport(cause)) => {
                    failures.push(format!("thrift://{address} ({})", cause.message))
                }
                Err(_) => failures.push(format!("thrift://{address} (it does not answer as a metastore)")),
            }
        }
        let Some(reply) = reply else {
            *connection = None;
            return Err(Error::new(
                ErrorKind::Connection,
                format!("cannot reach the Hive metastore at {}", failures.join(" or ")),
            ));
        };
        match reply.0.iter().find(|(field, _)| **field > 0) {
            None => Ok(Some(reply)),
            Some((field, _)) if Some(*field) == expected => Ok(None),
            Some((_, exception)) => {
                let message = exception.part().text(1);
                Err(Error::storage(format!(
                    "the metastore refused {name}: {}",
                    message.lines().next().unwrap_or_default()
                )))
            }
        }
    }

    fn ask(&self, name: &str, arguments: Struct) -> Result<Struct> {
        self.call(name, arguments, None).map(Option::unwrap_or_default)
    }

    /// The directory in which its new tables lie.
    pub(super) fn database_location(&self, database: &str) -> Result<String> {
        match self.call("get_database", Struct::default().with(1, database), Some(1))? {
            Some(reply) => Ok(reply.part(0).text(3)),
            None => {
                let known: Vec<_> = self
                    .ask("get_all_databases", Struct::default())?
                    .list(0)
                    .iter()
                    .take(20)
                    .map(Value::text)
                    .collect();
                Err(Error::usage(format!("Hive has no database {database}; it has {}", known.join(", "))))
            }
        }
    }

    pub(super) fn table(&self, name: &TableName) -> Result<Option<Table>> {
        /// Without it, the metastore does not even describe an insert-only table.
        const INSERT_ONLY_TABLES: i32 = 2;
        let capabilities = Struct::default().with(1, Value::List(TType::I32, vec![Value::I32(INSERT_ONLY_TABLES)]));
        let reply =
            self.call("get_table_req", Struct::default().with(1, name.arguments().with(3, capabilities)), Some(2))?;
        Ok(reply.map(|reply| Table::read(reply.part(0).part(1))))
    }

    /// False if it exists.
    pub(super) fn create_table(&self, table: Struct) -> Result<bool> {
        Ok(self.call("create_table", Struct::default().with(1, table), Some(1))?.is_some())
    }

    pub(super) fn drop_table(&self, name: &TableName, with_data: bool) -> Result<()> {
        self.call("drop_table", name.arguments().with(3, Value::Bool(with_data)), Some(1)).map(drop)
    }

    pub(super) fn alter_table(&self, name: &TableName, table: Struct) -> Result<()> {
        self.ask("alter_table_with_environment_context", name.arguments().with(3, table).with(4, keep_statistics()))
            .map(drop)
    }

    pub(super) fn partition_names(&self, name: &TableName) -> Result<Vec<String>> {
        Ok(self
            .ask("get_partition_names", name.arguments().with(3, Value::I16(-1)))?
            .list(0)
            .iter()
            .map(Value::text)
            .collect())
    }

    /// Those of the named ones that exist.
    pub(super) fn partitions(&self, name: &TableName, names: &[&str]) -> Result<Vec<Partition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(PARTITIONS_PER_CALL) {
            let reply =
                self.ask("get_partitions_by_names", name.arguments().with(3, Value::texts(names.iter().copied())))?;
            partitions.extend(reply.list(0).iter().map(|partition| Partition::read(partition.part())));
        }
        Ok(partitions)
    }

    /// Leaves out those that exist.
    pub(super) fn add_partitions(&self, name: &TableName, partitions: &[Struct]) -> Result<()> {
        partitions.chunks(PARTITIONS_PER_CALL).try_for_each(|partitions| {
            let request = name.arguments().with(3, Value::parts(partitions.to_vec()));
            let request = request.with(4, Value::Bool(true)).with(5, Value::Bool(false));
            self.ask("add_partitions_req", Struct::default().with(1, request)).map(drop)
        })
    }

    /// Leaves its files.
    pub(super) fn drop_partition(&self, name: &TableName, partition: &str) -> Result<()> {
        let arguments = name.arguments().with(3, partition).with(4, Value::Bool(false));
        self.call("drop_partition_by_name", arguments, Some(1)).map(drop)
    }

    pub(super) fn alter_partitions(&self, name: &TableName, partitions: &[Struct]) -> Result<()> {
        partitions.chunks(PARTITIONS_PER_CALL).try_for_each(|partitions| {
            let arguments = name.arguments().with(3, Value::parts(partitions.to_vec())).with(4, keep_statistics());
            self.ask("alter_partitions_with_environment_context", arguments).map(drop)
        })
    }
}

/// Without this, the metastore counts the files again and forgets the rows.
fn keep_statistics() -> Struct {
    Struct::default().with(1, &Properties::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]))
}
