//! The cluster's key: one file that every scheduler, executor and client has.
//!
//! It holds a private key and a certificate that this key has signed. Both ends of each connection show that
//! certificate and trust no other, so TLS encrypts the traffic and lets only holders of the file in.

use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use ladle_core::{Error, ErrorKind, Result, ResultExt};
use openssl::asn1::Asn1Time;
use openssl::bn::BigNum;
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::x509::extension::SubjectAlternativeName;
use openssl::x509::{X509, X509Name};
use tonic::transport::{Certificate, ClientTlsConfig, Identity, ServerTlsConfig};

/// The name in every cluster's certificate. A peer is known by its key, whatever its host is called.
const NAME: &str = "ladle-cluster-v1";

#[derive(Clone)]
pub struct Key {
    path: PathBuf,
    pem: Vec<u8>,
}

impl Key {
    pub fn read(path: &Path) -> Result<Self> {
        let shown = path.display();
        let unreadable = |cause: io::Error| {
            Error::usage(format!(
                "cannot read the cluster's key {shown}: {cause}; copy there the key that the scheduler made at its \
                 first start, or name it with {}",
                ladle_core::Setting("cluster.key")
            ))
        };
        let pem = fs::read(path).map_err(unreadable)?;
        if fs::metadata(path).map_err(unreadable)?.permissions().mode() & 0o006 != 0 {
            return Err(Error::usage(format!(
                "every user of this machine may use the cluster's key; run: chmod o-rw {shown}"
            )));
        }
        let is_pair = || Ok::<_, ErrorStack>(X509::from_pem(&pem)?.public_key()?.public_eq(&*private_key(&pem)?));
        if !is_pair().unwrap_or(false) {
            return Err(Error::usage(format!("{shown} is not a cluster's key, or is damaged; copy it again")));
        }
        Ok(Self { path: path.into(), pem })
    }

    /// Reads the key, creating it first if there is none. Two processes that race to create it get the same key.
    pub fn read_or_create(path: &Path) -> Result<Self> {
        if !path.exists() {
            match create(path, &generate().map_err(Error::internal)?) {
                Ok(()) => log::info!("Made the cluster's key {}. Executors and clients need a copy.", path.display()),
                Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {}
                failed => failed.or_fail(ErrorKind::Storage, format!("cannot write the key {}", path.display()))?,
            }
        }
        Self::read(path)
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn for_server(&self) -> ServerTlsConfig {
        ServerTlsConfig::new().identity(self.identity()).client_ca_root(Certificate::from_pem(&self.pem))
    }

    pub(crate) fn for_client(&self) -> ClientTlsConfig {
        ClientTlsConfig::new()
            .identity(self.identity())
            .ca_certificate(Certificate::from_pem(&self.pem))
            .domain_name(NAME)
    }

    fn identity(&self) -> Identity {
        Identity::from_pem(&self.pem, &self.pem)
    }
}

/// Passes an empty passphrase, because OpenSSL would otherwise prompt for one on the terminal.
fn private_key(pem: &[u8]) -> Result<PKey<openssl::pkey::Private>, ErrorStack> {
    PKey::private_key_from_pem_passphrase(pem, b"")
}

/// Writes the key file atomically, readable only by its owner. Fails if the file exists.
fn create(path: &Path, pem: &[u8]) -> io::Result<()> {
    let path = std::path::absolute(path)?;
    let directory = path.parent().unwrap_or(&path);
    DirBuilder::new().recursive(true).mode(0o700).create(directory)?;
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(pem)?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(&path).map(drop).map_err(|failure| failure.error)
}

/// The certificate never expires, so that no clock can stop a cluster.
fn generate() -> Result<Vec<u8>, ErrorStack> {
    let key = PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)?;
    let mut name = X509Name::builder()?;
    name.append_entry_by_nid(Nid::COMMONNAME, NAME)?;
    let (name, mut certificate) = (name.build(), X509::builder()?);
    certificate.set_version(2)?;
    certificate.set_serial_number(&*BigNum::from_u32(1)?.to_asn1_integer()?)?;
    certificate.set_subject_name(&name)?;
    certificate.set_issuer_name(&name)?;
    certificate.set_not_before(&*Asn1Time::from_unix(0)?)?;
    certificate.set_not_after(&*Asn1Time::from_str("99991231235959Z")?)?;
    certificate.set_pubkey(&key)?;
    let alternative = SubjectAlternativeName::new().dns(NAME).build(&certificate.x509v3_context(None, None))?;
    certificate.append_extension(alternative)?;
    certificate.sign(&key, MessageDigest::sha256())?;
    Ok([certificate.build().to_pem()?, key.private_key_to_pem_pkcs8()?].concat())
}
