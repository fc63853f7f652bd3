//! The parameters of Connector/J and of MariaDB's driver.
//!
//! One that bears on where or how safely ladle connects, or on what it reads, is followed or refused. The others tune
//! those drivers, and are ignored. Names are compared in lower case, without `-` and `_`.

use std::path::PathBuf;
use std::time::Duration;

use jiff::tz::TimeZone;
use ladle_core::{Error, Result};
use ladle_values::calendar::write_offset;
use ladle_values::number::SLOT;
use ladle_values::{ZeroDates, time_zone};

use super::options::{Options, TlsMode};

const ROW_SWITCHES: [&str; 4] =
    ["padcharswithspace", "blobsarestrings", "functionsneverreturnblobs", "useblobtostoreutf8outsidebmp"];
const ROW_HOOKS: [&str; 3] = ["queryinterceptors", "statementinterceptors", "propertiestransform"];
const PLACES: [&str; 12] = [
    "host",
    "port",
    "dbname",
    "database",
    "databasename",
    "servername",
    "portnumber",
    "pipe",
    "path",
    "protocol",
    "namedpipepath",
    "localsocketaddress",
];
const LOGIN_RULES: [&str; 5] =
    ["disabledauthenticationplugins", "restrictedauth", "credentialtype", "wrapperplugins", "fipscompliantjsse"];
/// An unknown name with one of these in it is taken to be about the way to the server, or its safety.
const SENSITIVE_PARTS: [&str; 7] = ["ssl", "tls", "socket", "socks", "proxy", "cert", "dnssrv"];
/// These names have such a part, but can be ignored. A key store's type is found from its bytes.
const HARMLESS: [&str; 2] = ["trustcertificatekeystoretype", "clientcertificatekeystoretype"];

impl Options {
    pub(super) fn set(&mut self, name: &str, value: &str, switches: &mut Switches) -> Result<()> {
        let plain = |text: &str| text.trim().trim_start_matches("amp;").to_ascii_lowercase().replace(['-', '_'], "");
        let invalid = |choices: &str| Error::usage(format!("the connection parameter {name} must be {choices}"));
        let switch = || match plain(value).as_str() {
            "true" | "yes" | "1" | "" => Ok(true),
            "false" | "no" | "0" => Ok(false),
            _ => Err(invalid("true or false")),
        };
        let millis =
            || value.trim().parse().map(Duration::from_millis).map_err(|_| invalid("a number of milliseconds"));
        let path =
            || Some(PathBuf::from(value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(value)));
        let refused =
            |effect: &str| Error::usage(format!("the connection parameter {name} {effect}, and is not supported"));
        match plain(name).as_str() {
            "user" => self.user = value.into(),
            "password" | "password1" => self.password = value.into(),
            "tinyint1isbit" => self.tiny_int_is_flag = switch()?,
            "zerodatetimebehavior" => {
                self.zero_dates = match plain(value).as_str() {
                    "converttonull" => ZeroDates::Null,
                    "exception" => ZeroDates::Refuse,
                    "round" => ZeroDates::Round,
                    _ => return Err(invalid("CONVERT_TO_NULL, EXCEPTION or ROUND")),
                }
            }
            "servertimezone" | "connectiontimezone" | "timezone"
                if matches!(value, "SERVER" | "LOCAL" | "auto" | "disable") =>
            {
                (self.time_zone, switches.zone_name) = (None, None)
            }
            own @ ("servertimezone" | "connectiontimezone" | "timezone") => {
                let zone = time_zone(value.trim()).map_err(|e| e.context(name))?;
                switches.zone_name = Some(server_name(&zone, value.trim()));
                self.time_zone = Some(zone);
                switches.forces_zone |= own == "timezone";
            }
            "forceconnectiontimezonetosession" => switches.forces_zone = switch()?,
            "yearisdatetype" => self.year_is_date = switch()?,
            "allowloadlocalinfile" | "allowlocalinfile" => self.may_load_local = switch()?,
            "initsql" => {
                self.first_statements =
                    value.split(';').filter(|sql| !sql.trim().is_empty()).map(String::from).collect()
            }
            "connectioncollation" => {
                // Text travels as utf8mb4. Of another character set's collation, only whether case counts carries over.
                let value = value.trim().to_ascii_lowercase();
                self.collation = match value.split_once('_') {
                    Some((charset, rules)) if charset.starts_with("utf8") => Some(format!("utf8mb4_{rules}")),
                    _ => ["_bin", "_cs", "binary"].iter().any(|end| value.ends_with(end)).then(|| "utf8mb4_bin".into()),
                }
            }
            "tlsversions" | "tlsversion" | "enabledtlsprotocols" | "enabledsslprotocolsuites" => {
                self.tls_versions = Some(tls_versions(value).ok_or_else(|| invalid("a list such as TLSv1.2,TLSv1.3"))?)
            }
            "ssl" | "tls" => (switches.used, switches.required) = (Some(switch()?), switch()?),
            "trustservercertificate" => switches.trusts_any_certificate = switch()?,
            "disablesslhostnameverification" => switches.trusts_any_name = switch()?,
            "fallbacktosystemtruststore" => switches.distrusts_system = !switch()?,
            "sessionvariables" => self.session_variables = Some(with_commas(value)).filter(|list| !list.is_empty()),
            "connecttimeout" => {
                self.connect_timeout = Some(millis()?).filter(|time| !time.is_zero()).unwrap_or(self.connect_timeout)
            }
            "sockettimeout" => self.read_timeout = Some(millis()?).filter(|time| !time.is_zero()),
            "sslmode" => {
                switches.mode = Some(match plain(value).as_str() {
                    "disabled" | "disable" => TlsMode::Disabled,
                    "preferred" => TlsMode::Preferred,
                    "required" | "trust" => TlsMode::Required,
                    "verifyca" => TlsMode::VerifyCa,
                    "verifyidentity" | "verifyfull" => TlsMode::VerifyIdentity,
                    _ => return Err(invalid("DISABLED, PREFERRED, REQUIRED, VERIFY_CA or VERIFY_IDENTITY")),
                })
            }
            "usessl" => switches.used = Some(switch()?),
            "requiressl" => switches.required = switch()?,
            "verifyservercertificate" => switches.verified = switch()?,
            "trustcertificatekeystoreurl" | "truststore" | "serversslcert" | "sslca" => self.trusted.path = path(),
            "trustcertificatekeystorepassword" | "truststorepassword" => self.trusted.password = value.into(),
            "clientcertificatekeystoreurl" | "keystore" | "sslcert" => self.identity.path = path(),
            "clientcertificatekeystorepassword" | "keystorepassword" => self.identity.password = value.into(),
            "sslkey" => self.identity_key = path(),
            "serverrsapublickeyfile" => self.server_public_key = path(),
            "allowpublickeyretrieval" => self.may_fetch_public_key = switch()?,
            "maxrows" if !matches!(value, "0" | "-1") => return Err(refused("would change the rows")),
            // Left empty or turned off, the rest ask for nothing.
            _ if matches!(value.trim(), "" | "false") => {}
            // These ask for what ladle does anyway.
            "protocol" if plain(value) == "tcp" => {}
            "socketfactory" if value.trim().starts_with("com.mysql.") && value.ends_with(".StandardSocketFactory") => {}
            "host" | "servername" if self.hosts.iter().all(|(host, _)| host == value) => {}
            "port" | "portnumber" if self.hosts.iter().all(|(_, port)| value.parse() == Ok(*port)) => {}
            "dbname" | "database" | "databasename" if self.database.as_deref() == Some(value) => {}
            other if other.contains("cipher") || other == "sslcontextprovider" => {
                switches.refusal_of_tls = Some(refused("would change how the connection is secured"))
            }
            other if ROW_HOOKS.contains(&other) || (ROW_SWITCHES.contains(&other) && switch()?) => {
                return Err(refused("would change the rows"));
            }
            other if PLACES.contains(&other) => {
                return Err(refused(
                    "would change the server or database, which belong before the URL's question mark",
                ));
            }
            other
                if LOGIN_RULES.contains(&other)
                    || (SENSITIVE_PARTS.iter().any(|part| other.contains(part)) && !HARMLESS.contains(&other)) =>
            {
                return Err(refused("would change how the connection is made or secured"));
            }
            _ => {}
        }
        Ok(())
    }
}

/// Every server knows an offset such as `+08:00`, but a name only if its tables of zones are filled.
fn server_name(zone: &TimeZone, name: &str) -> String {
    let Ok(offset) = zone.to_fixed_offset() else { return if name == "GMT" { "+00:00" } else { name }.into() };
    let mut slot = [0; SLOT];
    let length = write_offset(offset.seconds(), &mut slot);
    String::from_utf8_lossy(&slot[..length]).into()
}

/// Connector/J also takes semicolons between session variables, outside quotes.
fn with_commas(list: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let translate = |character: char| {
        match character {
            _ if is_escaped => is_escaped = false,
            '\\' => is_escaped = true,
            ';' if quote.is_none() => return ',',
            '\'' | '"' if quote.is_none() => quote = Some(character),
            _ => quote = quote.filter(|open| *open != character),
        }
        character
    };
    list.trim().trim_end_matches(';').chars().map(translate).collect()
}

/// The least and greatest minor version in a list such as `TLSv1.2,TLSv1.3`.
fn tls_versions(list: &str) -> Option<(u8, u8)> {
    let minor =
        |name: &str| ["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"].iter().position(|own| own.eq_ignore_ascii_case(name));
    let versions: Vec<usize> = list.split([',', ';']).map(|name| minor(name.trim())).collect::<Option<_>>()?;
    Some((*versions.iter().min()? as u8, *versions.iter().max()? as u8))
}

/// The parameters whose meaning depends on others.
#[derive(Default)]
pub struct Switches {
    /// The older switches of TLS count only where this is not given.
    mode: Option<TlsMode>,
    used: Option<bool>,
    required: bool,
    verified: bool,
    trusts_any_certificate: bool,
    trusts_any_name: bool,
    distrusts_system: bool,
    /// The error for an unsupported parameter, kept until it is known whether TLS is used.
    refusal_of_tls: Option<Error>,
    zone_name: Option<String>,
    forces_zone: bool,
}

impl Switches {
    pub fn settle(self, options: &mut Options, is_mariadb: bool) -> Result<()> {
        options.tls = self.mode.unwrap_or(match self.used {
            Some(false) => TlsMode::Disabled,
            // To MariaDB's driver, useSsl asks for every check that is not turned off.
            Some(true) if is_mariadb && self.trusts_any_certificate => TlsMode::Required,
            Some(true) if is_mariadb && self.trusts_any_name => TlsMode::VerifyCa,
            Some(true) if is_mariadb => TlsMode::VerifyIdentity,
            _ if self.verified => TlsMode::VerifyCa,
            _ if self.required => TlsMode::Required,
            _ => TlsMode::Preferred,
        });
        if self.distrusts_system && options.tls >= TlsMode::VerifyCa && options.trusted.path.is_none() {
            return Err(Error::usage("with fallbackToSystemTrustStore=false, the URL must name a CA, by sslCa=FILE"));
        }
        options.session_zone = self.zone_name.filter(|_| self.forces_zone);
        self.refusal_of_tls.filter(|_| options.tls != TlsMode::Disabled).map_or(Ok(()), Err)
    }
}
