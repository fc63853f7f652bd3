//! How a connection is encrypted, and how far the server's certificate is checked.

use std::sync::{Arc, OnceLock};

use ladle_core::{Error, ErrorKind, Result, ResultExt};
use openssl::pkey::PKey;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode, SslVersion};
use openssl::x509::store::X509StoreBuilder;
use postgres_openssl::{TlsConnector, set_postgresql_alpn};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_postgres::config::SslMode;
use tokio_postgres::tls::TlsConnect;

#[derive(Clone, Default)]
pub struct Tls {
    pub mode: Option<String>,
    /// JDBC's `ssl`, which counts where there is no mode.
    pub is_asked_for: bool,
    /// Whether even `require` checks the certificate.
    pub is_validating: bool,
    pub is_direct: bool,
    pub trusted: Option<String>,
    pub certificate: Option<String>,
    pub key: Option<String>,
    pub key_password: String,
    pub oldest: Option<SslVersion>,
    pub newest: Option<SslVersion>,
    built: Arc<OnceLock<SslConnector>>,
}

pub fn version(name: &str) -> Option<SslVersion> {
    match name.to_ascii_lowercase().as_str() {
        "tlsv1" => Some(SslVersion::TLS1),
        "tlsv1.1" => Some(SslVersion::TLS1_1),
        "tlsv1.2" => Some(SslVersion::TLS1_2),
        "tlsv1.3" => Some(SslVersion::TLS1_3),
        _ => None,
    }
}

impl Tls {
    /// As in libpq, whoever names the roots to trust wants them checked.
    fn mode(&self) -> &str {
        match (self.mode.as_deref(), self.trusted.as_deref()) {
            (None | Some("require"), Some("system")) => "verify-full",
            (Some("require"), trusted) if trusted.is_some() || self.is_validating => "verify-ca",
            (Some(mode), _) => mode,
            (None, _) if self.is_asked_for => "verify-full",
            (None, _) => "prefer",
        }
    }

    pub fn demand(&self) -> Result<SslMode> {
        match self.mode() {
            "disable" => Ok(SslMode::Disable),
            "allow" | "prefer" => Ok(SslMode::Prefer),
            "require" | "verify-ca" | "verify-full" => Ok(SslMode::Require),
            _ => Err(Error::usage("sslmode must be disable, allow, prefer, require, verify-ca or verify-full")),
        }
    }

    fn build(&self) -> Result<SslConnector, Box<dyn std::error::Error + Send + Sync>> {
        let mut builder = SslConnector::builder(SslMethod::tls_client())?;
        builder.set_read_ahead(true);
        builder.set_verify(if self.mode().starts_with("verify") { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
        self.oldest.into_iter().try_for_each(|version| builder.set_min_proto_version(Some(version)))?;
        self.newest.into_iter().try_for_each(|version| builder.set_max_proto_version(Some(version)))?;
        if self.is_direct {
            set_postgresql_alpn(&mut builder)?;
        }
        if let Some(file) = self.trusted.as_ref().filter(|file| *file != "system") {
            builder.set_cert_store(X509StoreBuilder::new()?.build());
            builder.set_ca_file(file)?;
        }
        self.certificate.iter().try_for_each(|file| builder.set_certificate_chain_file(file))?;
        if let Some(file) = &self.key {
            let (bytes, password) = (std::fs::read(file)?, self.key_password.as_bytes());
            if password.contains(&0) {
                return Err("sslpassword holds a NUL".into());
            }
            let key = PKey::private_key_from_pem_passphrase(&bytes, password)
                .or_else(|_| PKey::private_key_from_der(&bytes))
                .or_else(|_| PKey::private_key_from_pkcs8_passphrase(&bytes, password))?;
            builder.set_private_key(&key)?;
        }
        Ok(builder.build())
    }

    /// Loading the system's certificates takes longer than a login, so it waits until a server has agreed to TLS.
    /// Files that the user has named are read at once, so that a mistake in them is not taken for a failed connection.
    pub fn connector(&self, host: &str) -> Result<LazyConnector> {
        let names_files = [&self.trusted, &self.certificate, &self.key].iter().any(|file| file.is_some());
        if names_files && self.mode() != "disable" {
            self.load(host)?;
        }
        Ok(LazyConnector { tls: self.clone(), host: host.into() })
    }

    fn load(&self, host: &str) -> Result<TlsConnector> {
        let built = self.built.get().cloned().map_or_else(|| self.build(), Ok);
        let built = built.or_fail(ErrorKind::Usage, "cannot load sslrootcert, sslcert or sslkey")?;
        let session = self.built.get_or_init(|| built).configure().map_err(Error::internal)?;
        Ok(TlsConnector::new(session.verify_hostname(self.mode() == "verify-full"), host))
    }
}

/// Sets OpenSSL up only when a handshake begins.
pub struct LazyConnector {
    tls: Tls,
    host: String,
}

impl<S: AsyncRead + AsyncWrite + Unpin + Send + 'static> TlsConnect<S> for LazyConnector {
    type Stream = <TlsConnector as TlsConnect<S>>::Stream;
    type Error = <TlsConnector as TlsConnect<S>>::Error;
    type Future = <TlsConnector as TlsConnect<S>>::Future;

    fn connect(self, stream: S) -> Self::Future {
        Box::pin(async move { self.tls.load(&self.host)?.connect(stream).await })
    }
}
