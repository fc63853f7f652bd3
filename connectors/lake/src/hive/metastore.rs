//! The calls that ladle makes to a metastore. Versions 2.3, 3 and 4 all have them.

use std::sync::{Arc, Mutex};

use ladle_core::{Error, ErrorKind, Result, Setting, lock};
use ladle_storage::security::Identity;
use ladle_storage::{Configuration, Location};
use thrift::protocol::TType;

use super::connection::Connection;
use super::definition::{PartitionDefinition, TableDefinition, TableName};
use super::fields::{self, MESSAGE, REQUEST, SUCCESS};
use super::wire::{Properties, Struct, Value};

const DEFAULT_PORT: u16 = 9083;
const PARTITIONS_PER_CALL: usize = 300;

/// A cheap handle; clones share one connection.
#[derive(Clone)]
pub struct Metastore(Arc<Service>);

struct Service {
    configuration: Configuration,
    addresses: Vec<String>,
    identity: Identity,
    /// The servers' principal, if they want Kerberos.
    principal: Option<String>,
    connection: Mutex<Option<Connection>>,
}

impl Metastore {
    /// `uris` override the addresses in `hive-site.xml`. It connects at the first call, not here.
    pub fn new(uris: Option<&str>, configuration: Configuration) -> Result<Self> {
        let site = || ["hive.metastore.uris", "metastore.thrift.uris"].iter().find_map(|key| configuration.get(key));
        let uris = uris.map(str::to_owned).or_else(site).filter(|uris| !uris.trim().is_empty()).ok_or_else(|| {
            Error::usage(format!(
                "no Hive metastore is known; give {} thrift://host:9083, or set HIVE_CONF_DIR to where \
                 hive-site.xml has hive.metastore.uris",
                Setting("metastore.uris")
            ))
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
            let address =
                url.and_then(|url| Some(format!("{}:{}", url.host_str()?, url.port().unwrap_or(DEFAULT_PORT))));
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

    /// Makes a call. One whose connection breaks is made again through the next metastore, so each must be safe to
    /// repeat. Returns `None` if the reply is the exception whose field number is `expected`.
    fn call(&self, name: &str, arguments: Struct, expected: Option<i16>) -> Result<Option<Struct>> {
        let (arguments, mut connection, mut failures) = (arguments.into(), lock(&self.0.connection), Vec::new());
        let mut reply = connection.as_mut().and_then(|open| open.call(name, &arguments).ok());
        let mut last_cause = None;
        for address in &self.0.addresses {
            if reply.is_some() {
                break;
            }
            *connection = None;
            match Connection::open(address, &self.0.identity, self.0.principal.as_deref())
                .and_then(|open| connection.insert(open).call(name, &arguments))
            {
                Ok(answer) => reply = Some(answer),
                Err(cause) => {
                    let why = match &cause {
                        thrift::Error::Transport(cause) => &cause.message,
                        _ => "it does not answer as a metastore",
                    };
                    failures.push(format!("thrift://{address} ({why})"));
                    last_cause = Some(cause);
                }
            }
        }
        let Some(reply) = reply else {
            *connection = None;
            let message = format!("cannot reach the Hive metastore at {}", failures.join(" or "));
            return Err(last_cause.into_iter().fold(Error::new(ErrorKind::Connection, message), Error::with_cause));
        };
        match reply.0.iter().find(|(field, _)| **field > SUCCESS) {
            None => Ok(Some(reply)),
            Some((field, _)) if Some(*field) == expected => Ok(None),
            Some((_, exception)) => {
                let message = exception.part().text(MESSAGE);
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

    /// The directory under which a database's new tables are created.
    pub(super) fn database_location(&self, database: &str) -> Result<String> {
        use fields::get_database::{NAME, NO_SUCH_OBJECT};
        match self.call("get_database", Struct::default().with(NAME, database), Some(NO_SUCH_OBJECT))? {
            Some(reply) => Ok(reply.part(SUCCESS).text(fields::database::LOCATION_URI)),
            None => {
                let known: Vec<_> = self
                    .ask("get_all_databases", Struct::default())?
                    .list(SUCCESS)
                    .iter()
                    .take(20)
                    .map(Value::text)
                    .collect();
                Err(Error::usage(format!("Hive has no database {database}; it has {}", known.join(", "))))
            }
        }
    }

    pub(super) fn table(&self, name: &TableName) -> Result<Option<TableDefinition>> {
        /// A `ClientCapability`. Without it, the metastore does not even describe an insert-only table.
        const INSERT_ONLY_TABLES: i32 = 2;
        let capabilities = Struct::default()
            .with(fields::client_capabilities::VALUES, Value::List(TType::I32, vec![Value::I32(INSERT_ONLY_TABLES)]));
        let request = name.arguments().with(fields::get_table_request::CAPABILITIES, capabilities);
        let absent = Some(fields::get_table_req::NO_SUCH_OBJECT);
        let reply = self.call("get_table_req", Struct::default().with(REQUEST, request), absent)?;
        Ok(reply.map(|reply| TableDefinition::read(reply.part(SUCCESS).part(fields::get_table_result::TABLE))))
    }

    /// Returns false if the table exists already.
    pub(super) fn create_table(&self, table: Struct) -> Result<bool> {
        use fields::create_table::{ALREADY_EXISTS, TBL};
        Ok(self.call("create_table", Struct::default().with(TBL, table), Some(ALREADY_EXISTS))?.is_some())
    }

    pub(super) fn drop_table(&self, name: &TableName, with_data: bool) -> Result<()> {
        use fields::drop_table::{DELETE_DATA, NO_SUCH_OBJECT};
        self.call("drop_table", name.arguments().with(DELETE_DATA, Value::Bool(with_data)), Some(NO_SUCH_OBJECT))
            .map(drop)
    }

    pub(super) fn alter_table(&self, name: &TableName, table: Struct) -> Result<()> {
        use fields::alter_table::{ENVIRONMENT_CONTEXT, NEW_TBL};
        let arguments = name.arguments().with(NEW_TBL, table).with(ENVIRONMENT_CONTEXT, keep_statistics());
        self.ask("alter_table_with_environment_context", arguments).map(drop)
    }

    pub(super) fn partition_names(&self, name: &TableName) -> Result<Vec<String>> {
        const NO_LIMIT: i16 = -1;
        let arguments = name.arguments().with(fields::get_partition_names::MAX_PARTS, Value::I16(NO_LIMIT));
        Ok(self.ask("get_partition_names", arguments)?.list(SUCCESS).iter().map(Value::text).collect())
    }

    /// The partitions with these names. Names that the table does not have are left out.
    pub(super) fn partitions(&self, name: &TableName, names: &[&str]) -> Result<Vec<PartitionDefinition>> {
        let mut partitions = Vec::new();
        for names in names.chunks(PARTITIONS_PER_CALL) {
            let names = Value::texts(names.iter().copied());
            let arguments = name.arguments().with(fields::get_partitions_by_names::NAMES, names);
            let reply = self.ask("get_partitions_by_names", arguments)?;
            partitions.extend(reply.list(SUCCESS).iter().map(|partition| PartitionDefinition::read(partition.part())));
        }
        Ok(partitions)
    }

    /// Adds partitions, and skips those that exist already.
    pub(super) fn add_partitions(&self, name: &TableName, partitions: &[Struct]) -> Result<()> {
        partitions.chunks(PARTITIONS_PER_CALL).try_for_each(|partitions| {
            use fields::add_partitions_request::{IF_NOT_EXISTS, NEED_RESULT, PARTS};
            let request = name.arguments().with(PARTS, Value::parts(partitions.to_vec()));
            let request = request.with(IF_NOT_EXISTS, Value::Bool(true)).with(NEED_RESULT, Value::Bool(false));
            self.ask("add_partitions_req", Struct::default().with(REQUEST, request)).map(drop)
        })
    }

    /// Drops a partition, but leaves its files.
    pub(super) fn drop_partition(&self, name: &TableName, partition: &str) -> Result<()> {
        use fields::drop_partition_by_name::{DELETE_DATA, NO_SUCH_OBJECT, PART_NAME};
        let arguments = name.arguments().with(PART_NAME, partition).with(DELETE_DATA, Value::Bool(false));
        self.call("drop_partition_by_name", arguments, Some(NO_SUCH_OBJECT)).map(drop)
    }

    pub(super) fn alter_partitions(&self, name: &TableName, partitions: &[Struct]) -> Result<()> {
        partitions.chunks(PARTITIONS_PER_CALL).try_for_each(|partitions| {
            use fields::alter_partitions::{ENVIRONMENT_CONTEXT, NEW_PARTS};
            let arguments = name
                .arguments()
                .with(NEW_PARTS, Value::parts(partitions.to_vec()))
                .with(ENVIRONMENT_CONTEXT, keep_statistics());
            self.ask("alter_partitions_with_environment_context", arguments).map(drop)
        })
    }
}

/// The context that has an alteration keep our statistics. Without it, the metastore counts the files again and forgets
/// the number of rows.
fn keep_statistics() -> Struct {
    let properties = Properties::from([("DO_NOT_UPDATE_STATS".into(), "true".into())]);
    Struct::default().with(fields::environment_context::PROPERTIES, &properties)
}
