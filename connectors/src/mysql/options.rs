//! Where a server is and how to log in: JDBC and `mysql://` URLs, with Connector/J's parameters.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use ladle_engine::{Error, Result};

use crate::database::Address;
use crate::values::{ZeroDates, time_zone};

/// Connector/J's switches that would change the rows, and that ladle does not follow.
const REFUSED_SWITCHES: [&str; 4] =
    ["padcharswithspace", "blobsarestrings", "functionsneverreturnblobs", "useblobtostoreutf8outsidebmp"];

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
    pub trusted: KeyStore,
    pub identity: KeyStore,
    /// The key of `identity`, where a PEM file of its own holds it.
    pub identity_key: Option<PathBuf>,
    pub server_public_key: Option<PathBuf>,
    pub may_fetch_public_key: bool,
    pub connect_timeout: Duration,
    pub read_timeout: Option<Duration>,
    pub session_variables: Option<String>,
    pub tiny_int_is_flag: bool,
    pub zero_dates: ZeroDates,
    pub time_zone: Option<TimeZone>,
    /// If there is one, sources read through its connections.
    pub(super) pool: Option<std::sync::Arc<super::pool::Pool>>,
}

impl Options {
    /// `address` is what follows the URL's `//`. `overrides` are further parameters, which win over the URL's.
    pub fn parse(address: &str, overrides: &[(String, String)]) -> Result<Self> {
        let Address { hosts, database, parameters } = Address::parse(address, "mysql", 3306)?;
        let mut options = Self {
            hosts,
            database,
            user: String::new(),
            password: String::new(),
            tls: TlsMode::Preferred,
            trusted: KeyStore::default(),
            identity: KeyStore::default(),
            identity_key: None,
            server_public_key: None,
            may_fetch_public_key: true,
            connect_timeout: Duration::from_secs(20),
            read_timeout: None,
            session_variables: None,
            tiny_int_is_flag: true,
            zero_dates: ZeroDates::Null,
            time_zone: None,
            pool: None,
        };
        let mut tls = TlsSwitches::default();
        for (name, value) in parameters.iter().chain(overrides) {
            options.set(name, value, &mut tls)?;
        }
        options.tls = tls.mode();
        Ok(options)
    }

    fn set(&mut self, name: &str, value: &str, tls: &mut TlsSwitches) -> Result<()> {
        let plain = |text: &str| text.trim().trim_start_matches("amp;").to_ascii_lowercase().replace(['-', '_'], "");
        let invalid = |choices: &str| Error::usage(format!("the connection parameter {name} must be {choices}"));
        let switch = || match plain(value).as_str() {
            "true" | "yes" | "1" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(invalid("true or false")),
        };
        let millis =
            || value.trim().parse().map(Duration::from_millis).map_err(|_| invalid("a number of milliseconds"));
        let path =
            || Some(PathBuf::from(value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value)));
        match plain(name).as_str() {
            "user" => self.user = value.into(),
            "password" => self.password = value.into(),
            "tinyint1isbit" => self.tiny_int_is_flag = switch()?,
            "zerodatetimebehavior" => {
                self.zero_dates = match plain(value).as_str() {
                    "converttonull" => ZeroDates::Null,
                    "exception" => ZeroDates::Refuse,
                    "round" => ZeroDates::Round,
                    _ => return Err(invalid("CONVERT_TO_NULL, EXCEPTION or ROUND")),
                }
            }
            "servertimezone" | "connectiontimezone" if matches!(value, "SERVER" | "LOCAL") => self.time_zone = None,
            "servertimezone" | "connectiontimezone" => {
                self.time_zone = Some(time_zone(value.trim()).map_err(|e| e.context(name))?)
            }
            "sessionvariables" => self.session_variables = Some(value.into()),
            "connecttimeout" => {
                self.connect_timeout = Some(millis()?).filter(|time| !time.is_zero()).unwrap_or(self.connect_timeout)
            }
            "sockettimeout" => self.read_timeout = Some(millis()?).filter(|time| !time.is_zero()),
            "sslmode" => {
                tls.mode = Some(match plain(value).as_str() {
                    "disabled" | "disable" => TlsMode::Disabled,
                    "preferred" => TlsMode::Preferred,
                    "required" | "trust" => TlsMode::Required,
                    "verifyca" => TlsMode::VerifyCa,
                    "verifyidentity" | "verifyfull" => TlsMode::VerifyIdentity,
                    _ => return Err(invalid("DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")),
                })
            }
            "usessl" => tls.used = Some(switch()?),
            "requiressl" => tls.required = switch()?,
            "verifyservercertificate" => tls.verified = switch()?,
            "trustcertificatekeystoreurl" | "truststore" | "serversslcert" | "sslca" => self.trusted.path = path(),
            "trustcertificatekeystorepassword" | "truststorepassword" => self.trusted.password = value.into(),
            "clientcertificatekeystoreurl" | "keystore" | "sslcert" => self.identity.path = path(),
            "clientcertificatekeystorepassword" | "keystorepassword" => self.identity.password = value.into(),
            "sslkey" => self.identity_key = path(),
            "serverrsapublickeyfile" => self.server_public_key = path(),
            "allowpublickeyretrieval" => self.may_fetch_public_key = switch()?,
            other
                if (REFUSED_SWITCHES.contains(&other) && switch()?)
                    || (other == "maxrows" && !matches!(value, "0" | "-1")) =>
            {
                return Err(Error::usage(format!(
                    "the connection parameter {name} would change the rows, and is not supported"
                )));
            }
            _ => {}
        }
        Ok(())
    }
}

/// The older switches count only where `sslMode` is not given.
#[derive(Default)]
struct TlsSwitches {
    mode: Option<TlsMode>,
    used: Option<bool>,
    required: bool,
    verified: bool,
}

impl TlsSwitches {
    fn mode(&self) -> TlsMode {
        self.mode.unwrap_or(match self {
            Self { used: Some(false), .. } => TlsMode::Disabled,
            Self { verified: true, .. } => TlsMode::VerifyCa,
            Self { required: true, .. } => TlsMode::Required,
            _ => TlsMode::Preferred,
        })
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
            "h/db?password=hunter2&sslMode=x",
        ] {
            let error = Options::parse(address, &[]).err().unwrap();
            assert!(!error.to_string().contains("hunter2"), "{error}");
        }
    }
}
