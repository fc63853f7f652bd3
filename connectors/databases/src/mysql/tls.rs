//! TLS by OpenSSL, set up from Connector/J's modes and key stores.

use std::io::{Read, Write};
use std::path::Path;

use ladle_core::{Error, ErrorKind, Result, ResultExt};
use openssl::pkcs12::Pkcs12;
use openssl::pkey::{PKey, Private};
use openssl::ssl::{HandshakeError, Ssl, SslContext, SslMethod, SslStream, SslVerifyMode, SslVersion};
use openssl::x509::{X509, X509VerifyResult};

use super::options::{KeyStore, Options, TlsMode};

pub fn start<S: Read + Write>(stream: S, host: &str, options: &Options) -> Result<SslStream<S>> {
    let (trusted, identity) =
        (load(&options.trusted, None)?, load(&options.identity, options.identity_key.as_deref())?);
    let ssl = configure(host, options, trusted, identity).or_fail(ErrorKind::Usage, "cannot set up TLS")?;
    ssl.connect(stream).map_err(|failure| {
        let cause = match failure {
            HandshakeError::Failure(stream)
                if options.tls >= TlsMode::VerifyCa && stream.ssl().verify_result() != X509VerifyResult::OK =>
            {
                format!(
                    "its certificate is not trusted ({}); name its CA with sslCa=FILE in the URL",
                    stream.ssl().verify_result()
                )
            }
            HandshakeError::Failure(stream) | HandshakeError::WouldBlock(stream) => {
                format!("{}; sslMode=DISABLED in the URL connects without TLS", stream.error())
            }
            HandshakeError::SetupFailure(cause) => cause.to_string(),
        };
        Error::new(ErrorKind::Connection, format!("TLS with the server failed: {cause}"))
    })
}

#[derive(Default)]
struct KeyStoreContents {
    certificates: Vec<X509>,
    key: Option<PKey<Private>>,
}

fn configure(
    host: &str,
    options: &Options,
    trusted: KeyStoreContents,
    identity: KeyStoreContents,
) -> Result<Ssl, openssl::error::ErrorStack> {
    // `SslConnector` would load the system's CAs, which takes longer than a small import, even where none is used.
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    let mode = options.tls;
    if let Some((least, greatest)) = options.tls_versions {
        // Versions before 1.2 stay as the system's policy has them, which is usually off.
        context.set_max_proto_version((greatest < 3).then_some(SslVersion::TLS1_2))?;
        if least >= 2 {
            context.set_min_proto_version(Some(if least == 2 { SslVersion::TLS1_2 } else { SslVersion::TLS1_3 }))?;
        }
    }
    context.set_read_ahead(true);
    context.set_verify(if mode >= TlsMode::VerifyCa { SslVerifyMode::PEER } else { SslVerifyMode::NONE });
    if mode >= TlsMode::VerifyCa && trusted.certificates.is_empty() {
        context.set_default_verify_paths()?;
    }
    for certificate in trusted.certificates {
        context.cert_store_mut().add_cert(certificate)?;
    }
    let mut chain = identity.certificates.into_iter();
    chain.next().map(|own| context.set_certificate(&own)).transpose()?;
    chain.try_for_each(|issuer| context.add_extra_chain_cert(issuer))?;
    identity.key.map(|key| context.set_private_key(&key)).transpose()?;

    let mut ssl = Ssl::new(&context.build())?;
    match (host.parse(), mode == TlsMode::VerifyIdentity) {
        (Ok(address), true) => ssl.param_mut().set_ip(address)?,
        (Ok(_), false) => {}
        (Err(_), verifies_name) => {
            ssl.set_hostname(host)?;
            if verifies_name {
                ssl.param_mut().set_host(host)?;
            }
        }
    }
    Ok(ssl)
}

fn load(store: &KeyStore, key_file: Option<&Path>) -> Result<KeyStoreContents> {
    const JKS_MAGIC: [u8; 4] = [0xfe, 0xed, 0xfe, 0xed];
    let Some(path) = &store.path else { return Ok(KeyStoreContents::default()) };
    let read = |path: &Path| std::fs::read(path).or_fail(ErrorKind::Usage, format!("cannot read {}", path.display()));
    let bytes = read(path)?;
    if bytes.starts_with(&JKS_MAGIC) {
        let path = path.display();
        return Err(Error::usage(format!(
            "{path} is a JKS key store; convert it with `keytool -importkeystore -srckeystore {path} -destkeystore store.p12 -deststoretype PKCS12`"
        )));
    }
    let contents = match Pkcs12::from_der(&bytes) {
        Ok(archive) => archive.parse2(&store.password).map(|parsed| KeyStoreContents {
            certificates: parsed.cert.into_iter().chain(parsed.ca.into_iter().flatten()).collect(),
            key: parsed.pkey,
        }),
        Err(_) => {
            let key_bytes = key_file.map_or(Ok(bytes.clone()), read)?;
            let key = PKey::private_key_from_pem_passphrase(&key_bytes, store.password.as_bytes()).ok();
            X509::stack_from_pem(&bytes).map(|certificates| KeyStoreContents { certificates, key })
        }
    };
    contents.ok().filter(|contents| !contents.certificates.is_empty()).ok_or_else(|| {
        Error::usage(format!("{} holds no certificate as PEM or PKCS #12, or its password is wrong", path.display()))
    })
}
