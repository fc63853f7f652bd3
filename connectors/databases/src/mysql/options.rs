//! Where a server is and how to log in: JDBC and `mysql://` URLs, with Connector/J's parameters.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use ladle_core::Result;
use ladle_values::ZeroDates;

use super::parameters::Switches;
use crate::database::Address;

/// Connector/J's `sslMode`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    Disabled,
    Preferred,
    Required,
    VerifyCa,
    VerifyIdentity,
}

/// A PEM or PKCS #12 file.
#[derive(Clone, Default)]
pub struct KeyStore {
    pub path: Option<PathBuf>,
    pub password: String,
}

/// It displays without its password, and has no `Debug`.
#[derive(Clone)]
pub struct Options {
    /// Tried in order.
    pub hosts: Vec<(String, u16)>,
    pub database: Option<String>,
    /// Empty for an anonymous login.
    pub user: String,
    pub password: String,
    pub tls: TlsMode,
    /// The least and greatest minor version of TLS 1.
    pub tls_versions: Option<(u8, u8)>,
    pub trusted: KeyStore,
    pub identity: KeyStore,
    /// The key of `identity`, where a PEM file of its own holds it.
    pub identity_key: Option<PathBuf>,
    pub server_public_key: Option<PathBuf>,
    pub may_fetch_public_key: bool,
    pub connect_timeout: Duration,
    pub read_timeout: Option<Duration>,
    pub session_variables: Option<String>,
    /// Run on every new connection.
    pub first_statements: Vec<String>,
    pub collation: Option<String>,
    /// The name of the zone to give each session.
    pub session_zone: Option<String>,
    pub may_load_local: bool,
    /// Whether connections may send `LOAD DATA LOCAL`, and keep the server's own isolation level.
    pub(super) is_for_loading: bool,
    pub year_is_date: bool,
    pub tiny_int_is_flag: bool,
    pub zero_dates: ZeroDates,
    pub time_zone: Option<TimeZone>,
    /// If there is one, sources read through its connections.
    pub(super) pool: Option<std::sync::Arc<super::pool::Pool>>,
}

impl Options {
    /// `address` is what follows the URL's `//`. `overrides` are further parameters, which win over the URL's.
    pub fn parse(address: &str, overrides: &[(String, String)]) -> Result<Self> {
        Self::parse_as("mysql", address, overrides)
    }

    /// The scheme names the driver whose meaning the parameters have.
    pub fn parse_as(scheme: &str, address: &str, overrides: &[(String, String)]) -> Result<Self> {
        let Address { hosts, database, parameters } = Address::parse(address, "mysql", 3306)?;
        let mut options = Self {
            hosts,
            database,
            user: String::new(),
            password: String::new(),
            tls: TlsMode::Preferred,
            tls_versions: None,
            trusted: KeyStore::default(),
            identity: KeyStore::default(),
            identity_key: None,
            server_public_key: None,
            may_fetch_public_key: true,
            connect_timeout: Duration::from_secs(20),
            read_timeout: None,
            session_variables: None,
            first_statements: Vec::new(),
            collation: None,
            session_zone: None,
            may_load_local: true,
            is_for_loading: false,
            year_is_date: true,
            tiny_int_is_flag: true,
            zero_dates: ZeroDates::Null,
            time_zone: None,
            pool: None,
        };
        let mut switches = Switches::default();
        for (name, value) in parameters.iter().chain(overrides) {
            options.set(name, value, &mut switches)?;
        }
        switches.settle(&mut options, scheme == "mariadb")?;
        Ok(options)
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let hosts: Vec<String> = self.hosts.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        write!(f, "mysql://{}/{}", hosts.join(","), self.database.as_deref().unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_hosts_login_and_parameters() {
        let options =
            Options::parse("me:p%40ss/w@a,[::1]:3307/my%20db?useSSL=false&amp;tinyInt1isBit=false", &[]).unwrap();
        assert_eq!(options.hosts, [("a".into(), 3306), ("::1".into(), 3307)]);
        assert_eq!((options.user.as_str(), options.password.as_str()), ("me", "p@ss/w"));
        assert_eq!(
            (options.database.as_deref(), options.tls, options.tiny_int_is_flag),
            (Some("my db"), TlsMode::Disabled, false)
        );
    }

    #[test]
    fn no_error_repeats_a_password() {
        for address in [
            "me:hunter2@host:port/db",
            "me:hunter2?x@host/db",
            "h/db;password=hunter2",
            "h/db?user=u;password=hunter2",
            "h/db?serverTimezone=UTC?password=hunter2",
            "h/db?sessionVariables=a=1;password=hunter2",
            "h/db?password=hunter2&sslMode=x",
        ] {
            let error = Options::parse(address, &[]).err().unwrap();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
