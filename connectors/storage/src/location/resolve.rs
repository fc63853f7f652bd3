//! Choosing the store and the absolute path that a URI stands for, as Hadoop does.

use std::sync::Arc;

use ladle_core::{Error, ErrorKind, Result, ResultExt};

use super::credential_stores::stored_secret;
use super::{Location, normalize};
use crate::auth::{Identity, TOKEN_FILE, TOKEN_FILE_VARIABLE, token_file_to_export};
use crate::configuration::Configuration;
use crate::contract::Storage;
use crate::stores::{Bucket, Hdfs, Local};

/// The property that gives the full URI from which relative paths start, in place of the home or the current directory.
pub const WORKING_DIRECTORY: &str = "mapreduce.job.working.dir";

impl Location {
    /// Takes a URI, or a path on `fs.defaultFS`, which is the local disk where it is not set. As in Hadoop, nothing
    /// is percent-decoded.
    pub fn resolve(text: &str, configuration: &Configuration) -> Result<Self> {
        if text.is_empty() {
            return Err(Error::usage("a path is empty; is a shell variable unset?"));
        }
        let default = configuration.get("fs.defaultFS").map(|default| default.trim().to_owned());
        let (default_scheme, default_authority) = match default.as_deref() {
            None | Some("local") => ("file", ""),
            Some(default) => split_uri(default).map_or(("hdfs", default), |(scheme, authority, _)| (scheme, authority)),
        };
        let (scheme, authority, path) = split_uri(text).unwrap_or((default_scheme, "", text));
        let authority = if authority.is_empty() && scheme == default_scheme { default_authority } else { authority };
        let root = format!("{scheme}://{authority}");
        let (storage, start): (Arc<dyn Storage>, _) = match (scheme, authority) {
            ("file", "" | "localhost") if path.starts_with('/') => (Arc::new(Local), String::new()),
            ("file", "") => {
                let current =
                    std::env::current_dir().or_fail(ErrorKind::Storage, "cannot find the current directory")?;
                (Arc::new(Local), current.to_string_lossy().into_owned())
            }
            ("file", _) => {
                return Err(Error::usage(format!("{text} names a host; a local path is written file:///path")));
            }
            ("hdfs" | "viewfs", "") => {
                return Err(Error::usage(format!(
                    "{text} names no NameNode, and no Hadoop configuration does; set HADOOP_CONF_DIR"
                )));
            }
            ("hdfs" | "viewfs", _) => {
                // Hadoop accepts a port after the name of a name service, and ignores it.
                let name = authority.split(':').next().unwrap_or_default();
                let is_service = configuration.get(&format!("dfs.ha.namenodes.{name}")).is_some();
                let address = match scheme {
                    _ if is_service => format!("{scheme}://{name}"),
                    "hdfs" if name == authority => format!("{root}:8020"),
                    _ => root.clone(),
                };
                let identity = Identity::of(configuration)?;
                if identity.keytab.is_none()
                    && let Some(file) = token_file_to_export(configuration)?
                {
                    return Err(Error::usage(format!(
                        "{TOKEN_FILE} names {}, but the client for HDFS reads tokens only from the file that \
                         {TOKEN_FILE_VARIABLE} names; start the program with that variable set to it",
                        file.display()
                    )));
                }
                let hdfs = Hdfs::connect(&address, is_service || scheme == "viewfs", &identity, configuration)
                    .or_fail(ErrorKind::Storage, format!("cannot use {root}"))?;
                (Arc::new(hdfs), Hdfs::home(&identity, configuration))
            }
            ("s3" | "s3a" | "s3n", _) if authority.is_empty() || authority.contains(['@', ':']) => {
                return Err(Error::usage(
                    "an S3 path is written s3a://bucket/path, with its keys in fs.s3a.access.key and fs.s3a.secret.key",
                ));
            }
            ("s3" | "s3a" | "s3n", _) => (
                Arc::new(Bucket::connect(authority, configuration, stored_secret)?),
                Hdfs::home(&Identity::of(configuration)?, configuration),
            ),
            _ => {
                return Err(Error::usage(format!(
                    "ladle cannot use {scheme}:// paths; it takes hdfs://, viewfs://, s3a://, s3:// and file://"
                )));
            }
        };
        let start = configuration
            .get(WORKING_DIRECTORY)
            .and_then(|uri| Some(uri.strip_prefix(&root)?.to_owned()))
            .unwrap_or(start);
        let path = normalize(&if path.starts_with('/') { path.to_owned() } else { format!("{start}/{path}") });
        Ok(Self { storage, root, path, local_by_default: default.is_none() && split_uri(text).is_none() })
    }

    /// Resolves a URI with this location's connection. `None` if it is on another storage.
    pub fn resolve_near(&self, uri: &str) -> Option<Self> {
        let (scheme, authority, path) = split_uri(uri)?;
        (format!("{scheme}://{authority}") == self.root).then(|| Self { path: normalize(path), ..self.clone() })
    }
}

/// The scheme, authority and path of `scheme://authority/path` or `scheme:/path`.
fn split_uri(text: &str) -> Option<(&str, &str, &str)> {
    let (scheme, rest) =
        text.split_once(':').filter(|(scheme, rest)| !scheme.contains('/') && rest.starts_with('/'))?;
    let Some(rest) = rest.strip_prefix("//") else { return Some((scheme, "", rest)) };
    Some(rest.find('/').map_or((scheme, rest, "/"), |slash| (scheme, &rest[..slash], &rest[slash..])))
}
