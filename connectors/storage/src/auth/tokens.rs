//! Hadoop's delegation tokens, which stand in for a Kerberos ticket.
//!
//! A [`Configuration`] names their file. But `hdfs-native` takes no token from its caller: it reads the file that an
//! environment variable names, each time it connects. A library cannot safely change the environment, so the program
//! has to start with that variable set, and a configuration that names another file is refused.

use std::env;
use std::path::{Path, PathBuf};

use hadoop_native::security::user::Token;
use ladle_core::{ErrorKind, Result, ResultExt};

use crate::configuration::Configuration;

/// The property that names the file of delegation tokens. Hadoop's own tools use the same one.
pub const TOKEN_FILE: &str = "mapreduce.job.credentials.binary";
/// The environment variable that names that file where the property does not.
pub const TOKEN_FILE_VARIABLE: &str = "HADOOP_TOKEN_FILE_LOCATION";

/// Hadoop writes the property's value as a `file:` URI.
fn configured_file(configuration: &Configuration) -> Option<PathBuf> {
    let value = configuration.get(TOKEN_FILE).filter(|value| !value.is_empty())?;
    Some(value.strip_prefix("file://").or(value.strip_prefix("file:")).unwrap_or(&value).into())
}

pub(super) fn token_file(configuration: &Configuration) -> Option<PathBuf> {
    configured_file(configuration).or_else(|| env::var_os(TOKEN_FILE_VARIABLE).map(PathBuf::from))
}

/// The file that [`TOKEN_FILE`] names, if [`TOKEN_FILE_VARIABLE`] does not name it yet. HDFS can use its tokens only
/// in a process whose variable does.
pub fn token_file_to_export(configuration: &Configuration) -> Result<Option<PathBuf>> {
    let Some(file) = configured_file(configuration) else { return Ok(None) };
    std::fs::File::open(&file).or_fail(ErrorKind::Usage, format!("cannot read the tokens in {}", file.display()))?;
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    let is_exported = env::var_os(TOKEN_FILE_VARIABLE).is_some_and(|named| real(named.as_ref()) == real(&file));
    Ok((!is_exported).then_some(file))
}

/// The user whom the file's token for HDFS stands for.
pub(super) fn token_owner(file: &Path) -> Option<String> {
    let tokens = Token::read_token_file(file).ok()?;
    // A token's identifier starts with its version, and then the length and the name of its owner.
    match tokens.iter().find(|token| token.kind() == "HDFS_DELEGATION_TOKEN")?.identifier() {
        [0, length @ ..128, rest @ ..] => String::from_utf8(rest.get(..usize::from(*length))?.to_vec()).ok(),
        _ => None,
    }
}
