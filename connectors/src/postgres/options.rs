//! Where a server is and how to log in: JDBC and libpq URLs, with their usual parameters.

use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ladle_engine::{Error, ErrorKind, Result, ResultExt};
use openssl::ssl::{SslConnector, SslFiletype, SslMethod, SslVerifyMode};
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};

use crate::database::Address;

/// It displays without its password, and has no `Debug`.
#[derive(Clone)]
pub struct Options {
    pub config: Config,
    /// The schemas in which tables are looked for, if not the account's own.
    pub search_path: Option<String>,
    place: String,
    tls: Tls,
    connector: Arc<OnceLock<SslConnector>>,
}

#[derive(Clone, Default)]
struct Tls {
    mode: Option<String>,
    is_asked_for: bool,
    trusted: Option<String>,
    certificate: Option<String>,
    key: Option<String>,
}

impl Options {
    /// `rest` is what follows the URL's scheme.
    pub fn parse(rest: &str, overrides: &[(String, String)]) -> Result<Self> {
        let address = rest.strip_prefix("//").map_or(format!("/{rest}"), str::to_owned);
        let Address { hosts, database, parameters } = Address::parse(&address, "postgresql", 5432)?;
        let mut config = Config::new();
        hosts.iter().for_each(|(host, port)| _ = config.host(host).port(*port));
        let places: Vec<String> = hosts.iter().map(|(host, port)| format!("{host}:{port}")).collect();
        let database = database.unwrap_or_default();
        config
            .application_name("ladle")
            .connect_timeout(Duration::from_secs(20))
            .keepalives_idle(Duration::from_secs(60));
        let place = format!("postgresql://{}/{database}", places.join(","));
        let mut options = Self { config, search_path: None, place, tls: Tls::default(), connector: Arc::default() };
        for (name, value) in
            [("dbname".into(), database)].into_iter().chain(parameters).chain(overrides.iter().cloned())
        {
            if !value.is_empty() {
                options.set(&name, value)?;
            }
        }
        options.config.ssl_mode(match options.tls_mode() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            "require" | "verify-ca" | "verify-full" => SslMode::Require,
            _ => return Err(Error::usage("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        });
        Ok(options)
    }

    /// The others only steer the JDBC driver.
    fn set(&mut self, name: &str, value: String) -> Result<()> {
        let config = &mut self.config;
        match name.trim_start_matches("amp;").to_ascii_lowercase().replace('_', "").as_str() {
            "user" => _ = config.user(value),
            "password" => _ = config.password(value),
            "dbname" => _ = config.dbname(value),
            "applicationname" => _ = config.application_name(value),
            "options" => _ = config.options(value),
            "connecttimeout" => match value.parse() {
                Ok(0) => {}
                Ok(seconds) => _ = config.connect_timeout(Duration::from_secs(seconds)),
                Err(_) => {
                    return Err(Error::usage("the connection parameter connectTimeout must be a number of seconds"));
                }
            },
            "targetservertype" | "targetsessionattrs" => match value.as_str() {
                "primary" | "master" | "read-write" => _ = config.target_session_attrs(TargetSessionAttrs::ReadWrite),
                "secondary" | "slave" | "standby" | "read-only" => {
                    _ = config.target_session_attrs(TargetSessionAttrs::ReadOnly)
                }
                _ => {}
            },
            "currentschema" => self.search_path = Some(value),
            "schema" => self.search_path = Some(super::sql::quote(&value)),
            "ssl" => self.tls.is_asked_for = value != "false",
            "sslfactory" if value.ends_with("NonValidatingFactory") => {
                _ = self.tls.mode.get_or_insert("require".into())
            }
            "sslmode" => self.tls.mode = Some(value),
            "sslrootcert" => self.tls.trusted = Some(value),
            "sslcert" => self.tls.certificate = Some(value),
            "sslkey" => self.tls.key = Some(value),
            _ => {}
        }
        Ok(())
    }

    fn tls_mode(&self) -> &str {
        self.tls.mode.as_deref().unwrap_or(if self.tls.is_asked_for { "verify-full" } else { "prefer" })
    }

    pub fn connector(&self) -> Result<MakeTlsConnector> {
        let build = || {
            let mut builder = SslConnector::builder(SslMethod::tls_client())?;
            builder.set_read_ahead(true);
            builder.set_verify(if self.tls_mode().starts_with("verify") {
                SslVerifyMode::PEER
            } else {
                SslVerifyMode::NONE
            });
            if let Some(file) = &self.tls.trusted {
                builder.set_cert_store(openssl::x509::store::X509StoreBuilder::new()?.build());
                builder.set_ca_file(file)?;
            }
            self.tls.certificate.iter().try_for_each(|file| builder.set_certificate_chain_file(file))?;
            for file in self.tls.key.as_slice() {
                builder.set_private_key_file(
                    file,
                    if file.ends_with(".pk8") { SslFiletype::ASN1 } else { SslFiletype::PEM },
                )?;
            }
            Ok::<_, openssl::error::ErrorStack>(builder.build())
        };
        // Building one loads the system's certificates, which takes longer than a login.
        let built = self
            .connector
            .get()
            .cloned()
            .map_or_else(build, Ok)
            .or_fail(ErrorKind::Usage, "cannot load sslrootcert, sslcert or sslkey")?;
        let (mut connector, checks_name) =
            (MakeTlsConnector::new(self.connector.get_or_init(|| built).clone()), self.tls_mode() == "verify-full");
        connector.set_callback(move |connection, _| {
            connection.set_verify_hostname(checks_name);
            Ok(())
        });
        Ok(connector)
    }
}

impl fmt::Display for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.place)?;
        self.search_path.iter().try_for_each(|schemas| write!(f, "?currentSchema={schemas}"))
    }
}
