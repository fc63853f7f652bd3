//! Where a server is and how to log in: JDBC and libpq URLs, with their usual parameters.

use std::fmt;
use std::time::Duration;

use ladle_core::{Error, Result};
use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};

use super::tls::{self, Tls};
use crate::database::Address;

const PORT: u16 = 5432;
/// They would change where or how safely the connection is made, and ladle does not follow them.
const REFUSED: [&str; 9] = [
    "service",
    "sslcrl",
    "sslcrldir",
    "requireauth",
    "requirepeer",
    "socketfactory",
    "sslhostnameverifier",
    "sslfactoryarg",
    "authenticationpluginclassname",
];

/// It displays without its password, and has no `Debug`.
#[derive(Clone)]
pub struct Options {
    /// The login, without the hosts.
    pub config: Config,
    pub endpoints: Vec<Endpoint>,
    /// Whether the endpoints are tried in a random order.
    pub is_balanced: bool,
    pub role: Role,
    /// The schemas in which tables are looked for, if not the account's own.
    pub search_path: Option<String>,
    /// The server's switches, as in `-c work_mem=1GB`.
    pub switches: String,
    pub is_read_only: bool,
    /// Whether an export goes on where a trigger, a rule or row security drops rows.
    pub allows_dropped_rows: bool,
    pub moves_sequences: bool,
    pub connect_timeout: Duration,
    /// The longest that the server may be silent, even while it works.
    pub socket_timeout: Option<Duration>,
    pub tls: Tls,
    name: String,
}

#[derive(Clone)]
pub struct Endpoint {
    /// A name, an address, or the directory of a Unix socket.
    pub host: String,
    /// Where to connect, if the host is only what the certificate must name.
    pub address: Option<String>,
    pub port: u16,
}

/// The kind of server that is wanted among several.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Any,
    Writable,
    ReadOnly,
    Primary,
    Standby,
    RatherWritable,
    RatherReadOnly,
}

/// The lists that stand in for the URL's own hosts and ports.
#[derive(Default)]
struct AddressOverrides {
    hosts: Vec<String>,
    addresses: Vec<String>,
    ports: Vec<u16>,
}

impl AddressOverrides {
    fn endpoints(self, own: Vec<(String, u16)>) -> Result<Vec<Endpoint>> {
        let Self { mut hosts, addresses, mut ports } = self;
        let (own_hosts, own_ports): (Vec<_>, Vec<_>) = own.into_iter().unzip();
        if hosts.is_empty() {
            hosts = if addresses.len() > own_hosts.len() { addresses.clone() } else { own_hosts };
        }
        if ports.is_empty() {
            ports = own_ports;
        }
        if ![1, hosts.len()].contains(&ports.len()) || ![0, hosts.len()].contains(&addresses.len()) {
            return Err(Error::usage("the connection parameters host, hostaddr and port must be lists of one length"));
        }
        let endpoint = |(index, host): (usize, String)| Endpoint {
            host: if host.is_empty() { "localhost".into() } else { host.replace("%2F", "/").replace("%2f", "/") },
            address: addresses.get(index).filter(|address| !address.is_empty()).cloned(),
            port: ports[index % ports.len()],
        };
        Ok(hosts.into_iter().enumerate().map(endpoint).collect())
    }
}

impl Options {
    /// `rest` is what follows the URL's scheme.
    pub fn parse(rest: &str, overrides: &[(String, String)]) -> Result<Self> {
        let address = rest.strip_prefix("//").map_or(format!("/{rest}"), str::to_owned);
        let Address { hosts, database, parameters } = Address::parse(&address, "postgresql", PORT)?;
        let mut options = Self {
            config: Config::new(),
            endpoints: Vec::new(),
            is_balanced: false,
            role: Role::Any,
            search_path: None,
            switches: String::new(),
            is_read_only: false,
            allows_dropped_rows: false,
            moves_sequences: true,
            connect_timeout: Duration::from_secs(20),
            socket_timeout: None,
            tls: Tls::default(),
            name: String::new(),
        };
        options.config.application_name("ladle");
        let (database, mut address_overrides) = (database.unwrap_or_default(), AddressOverrides::default());
        for (name, value) in [("dbname".into(), database.clone())].iter().chain(&parameters).chain(overrides) {
            options.set(name, value, &mut address_overrides)?;
        }
        options.config.ssl_mode(options.tls.demand()?);
        let is_local = hosts.iter().all(|(host, _)| host == "localhost");
        options.endpoints = address_overrides.endpoints(hosts)?;
        // Stored marks are keyed by this name, so each way to this machine that a parameter gives keeps the URL's.
        let shown = |endpoint: &Endpoint| match endpoint
            .address
            .as_ref()
            .filter(|_| is_local)
            .unwrap_or(&endpoint.host)
            .as_str()
        {
            host if is_local && (host.starts_with('/') || ["127.0.0.1", "::1"].contains(&host)) => {
                format!("localhost:{}", endpoint.port)
            }
            host => format!("{host}:{}", endpoint.port),
        };
        let endpoints: Vec<String> = options.endpoints.iter().map(shown).collect();
        options.name = format!("postgresql://{}/{database}", endpoints.join(","));
        Ok(options)
    }

    /// The others only steer the JDBC driver.
    fn set(&mut self, name: &str, value: &str, address_overrides: &mut AddressOverrides) -> Result<()> {
        let plain = |text: &str| text.trim().trim_start_matches("amp;").to_ascii_lowercase().replace(['_', '-'], "");
        let invalid = |choices: &str| Error::usage(format!("the connection parameter {name} must be {choices}"));
        let seconds = || match value.trim().parse::<u32>() {
            Ok(seconds) => Ok((seconds > 0).then(|| Duration::from_secs(seconds.into()))),
            Err(_) => Err(invalid("a number of seconds")),
        };
        let version = || tls::version(value).ok_or_else(|| invalid("TLSv1, TLSv1.1, TLSv1.2 or TLSv1.3"));
        let list = || value.split(',').map(|part| part.trim().to_owned());
        let (key, word, config) = (plain(name), plain(value), &mut self.config);
        let is_on = !["false", "0", "no", "off", "disable"].contains(&word.as_str());
        match key.as_str() {
            "ssl" => self.tls.is_asked_for = is_on,
            "readonly" => self.is_read_only = is_on,
            _ if value.is_empty() => {}
            "allowdroppedrows" => self.allows_dropped_rows = is_on,
            "movesequences" => self.moves_sequences = is_on,
            "user" => _ = config.user(value),
            "password" => _ = config.password(value),
            "dbname" | "pgdbname" => _ = config.dbname(value),
            "host" | "pghost" => address_overrides.hosts = list().collect(),
            "hostaddr" => address_overrides.addresses = list().collect(),
            "port" | "pgport" => {
                let ports = list().map(|port| if port.is_empty() { Ok(PORT) } else { port.parse() });
                address_overrides.ports = ports.collect::<Result<_, _>>().map_err(|_| invalid("a port's number"))?
            }
            "applicationname" => _ = config.application_name(value),
            "options" => self.switches = value.into(),
            "connecttimeout" | "logintimeout" => self.connect_timeout = seconds()?.unwrap_or(self.connect_timeout),
            "sockettimeout" => self.socket_timeout = seconds()?,
            "loadbalancehosts" => self.is_balanced = is_on,
            "targetservertype" | "targetsessionattrs" => {
                self.role = match word.as_str() {
                    "any" => Role::Any,
                    "primary" if key == "targetsessionattrs" => Role::Primary,
                    "primary" | "master" | "readwrite" => Role::Writable,
                    "secondary" | "slave" | "readonly" => Role::ReadOnly,
                    "standby" => Role::Standby,
                    "preferprimary" => Role::RatherWritable,
                    "prefersecondary" | "preferslave" | "preferstandby" => Role::RatherReadOnly,
                    _ => return Err(invalid("any, primary, secondary, preferPrimary or preferSecondary")),
                }
            }
            "currentschema" => self.search_path = Some(value.into()),
            "schema" => self.search_path = Some(super::sql::quote(value)),
            "sslmode" => self.tls.mode = Some(value.to_ascii_lowercase()),
            "requiressl" if is_on => _ = self.tls.mode.get_or_insert("require".into()),
            "sslfactory" if value.ends_with("NonValidatingFactory") => {
                _ = self.tls.mode.get_or_insert("require".into())
            }
            "sslfactory" if value.ends_with("DefaultJavaSSLFactory") => self.tls.is_validating = true,
            "sslrootcert" => self.tls.trusted = Some(value.into()),
            "sslcert" => self.tls.certificate = Some(value.into()),
            "sslkey" => self.tls.key = Some(value.into()),
            "sslpassword" => self.tls.key_password = value.into(),
            "sslminprotocolversion" => self.tls.oldest = Some(version()?),
            "sslmaxprotocolversion" => self.tls.newest = Some(version()?),
            "sslnegotiation" if word == "direct" => {
                self.tls.is_direct = true;
                config.ssl_negotiation(SslNegotiation::Direct);
            }
            "channelbinding" => {
                config.channel_binding(match word.as_str() {
                    "disable" => ChannelBinding::Disable,
                    "prefer" => ChannelBinding::Prefer,
                    "require" => ChannelBinding::Require,
                    _ => return Err(invalid("disable, prefer or require")),
                });
            }
            other => {
                let is_refused = match other {
                    "gssencmode" | "sslcertmode" => word == "require",
                    "replication" => is_on,
                    "sslfactory" => !value.ends_with("LibPQFactory"),
                    _ => REFUSED.contains(&other),
                };
                if is_refused {
                    return Err(Error::usage(format!(
                        "the connection parameter {name} would change where or how safely ladle connects, and is not \
                         supported; take it out"
                    )));
                }
            }
        }
        Ok(())
    }

    /// The same login, for whichever server is at this place.
    pub fn at(&self, endpoint: &Endpoint) -> Self {
        Self { endpoints: vec![endpoint.clone()], role: Role::Any, ..self.clone() }
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.search_path.iter().try_for_each(|schemas| write!(f, "?currentSchema={schemas}"))
    }
}
