//! Finding a secret in the credential stores that the configuration lists, which may lie on any storage.

use std::path::Path;

use ladle_core::{Error, ErrorKind, Result, ResultExt};

use super::Location;
use crate::auth::jceks;
use crate::configuration::Configuration;

pub const PROVIDER_PATH: &str = "hadoop.security.credential.provider.path";
const PASSWORD_FILE: &str = "hadoop.security.credstore.java-keystore-provider.password-file";

/// The secret in the first of the configured stores that has the alias.
pub fn stored_secret(alias: &str, configuration: &Configuration) -> Result<Option<String>> {
    let stores = configuration.get(PROVIDER_PATH).unwrap_or_default();
    // A store on S3 cannot hold the keys to itself.
    let mut without_stores = configuration.clone();
    without_stores.set(PROVIDER_PATH, "");
    for uri in stores.split(',').map(str::trim).filter(|uri| !uri.is_empty()) {
        let file = Location::resolve(&unnested(uri)?, &without_stores)?;
        if file.status()?.is_none() {
            continue;
        }
        let secret = jceks::find(&file.read()?, &alias.to_lowercase(), &store_password(configuration)?);
        if let Some(secret) = secret.map_err(|why| Error::usage(format!("the credential store {file} {why}")))? {
            return Ok(Some(secret));
        }
    }
    Ok(None)
}

/// `jceks://hdfs@namenode/path` stands for `hdfs://namenode/path`.
fn unnested(uri: &str) -> Result<String> {
    let rest = uri.strip_prefix("jceks://").or(uri.strip_prefix("localjceks://")).and_then(|rest| rest.split_once('/'));
    let (place, path) =
        rest.ok_or_else(|| Error::usage(format!("{PROVIDER_PATH} takes jceks://file/path and jceks://hdfs/path")))?;
    let (scheme, authority) = place.split_once('@').unwrap_or((place, ""));
    Ok(format!("{scheme}://{authority}/{path}"))
}

fn store_password(configuration: &Configuration) -> Result<String> {
    match (std::env::var("HADOOP_CREDSTORE_PASSWORD"), configuration.get(PASSWORD_FILE)) {
        (Ok(password), _) => Ok(password),
        (_, None) => Ok("none".into()),
        (_, Some(name)) => {
            let file =
                Path::new(&std::env::var_os("HADOOP_CONF_DIR").unwrap_or("/etc/hadoop/conf".into())).join(name.trim());
            let password =
                std::fs::read_to_string(&file).or_fail(ErrorKind::Usage, format!("cannot read {}", file.display()))?;
            Ok(password.trim().into())
        }
    }
}
