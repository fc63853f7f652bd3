//! Who we are to Hadoop's servers: the principal of a keytab or ticket cache, a token's owner, or just a name.

use std::path::PathBuf;

use hadoop_native::security::user::User;
use ladle_core::{Error, ErrorKind, Result, ResultExt, Setting};

use super::tokens::{token_file, token_owner};
use crate::configuration::Configuration;

pub const KEYTAB: &str = "kerberos.keytab";
pub const PRINCIPAL: &str = "kerberos.principal";

/// The way out of a failed login, for the end of a message.
pub fn login_advice() -> String {
    format!("run kinit, or give {} and {}", Setting("kerberos.keytab"), Setting("kerberos.principal"))
}

#[derive(Clone)]
pub struct Identity {
    /// A principal and its keytab file. Without them, the ticket cache is used.
    pub keytab: Option<(String, String)>,
    token_file: Option<PathBuf>,
    is_secured: bool,
}

impl Identity {
    pub fn of(configuration: &Configuration) -> Result<Self> {
        let keytab = match (configuration.get(PRINCIPAL), configuration.get(KEYTAB)) {
            (Some(principal), Some(file)) => {
                std::fs::File::open(&file).or_fail(ErrorKind::Usage, format!("cannot read the keytab {file}"))?;
                Some((principal, file))
            }
            (None, None) => None,
            _ => {
                let (keytab, principal) = (Setting("kerberos.keytab"), Setting("kerberos.principal"));
                return Err(Error::usage(format!("{keytab} and {principal} must be given together")));
            }
        };
        let is_secured =
            configuration.get("hadoop.security.authentication").is_some_and(|kind| kind.trim() != "simple");
        Ok(Self { keytab, token_file: token_file(configuration), is_secured })
    }

    /// The user's short name, which also names the home directory.
    pub fn user(&self) -> String {
        let principal = self.keytab.as_ref().map(|(principal, _)| principal.clone());
        let principal = principal.or_else(|| token_owner(self.token_file.as_ref()?));
        let user = match principal.filter(|_| self.is_secured) {
            Some(principal) => User::get_user_info_from_principal(&principal, None),
            None => User::get_user_info(None, self.is_secured),
        };
        user.effective_user.or(user.real_user).unwrap_or_default()
    }
}

/// Fills in a pattern such as `hive/_HOST@REALM` for the server at `host:port`.
pub fn server_principal(pattern: &str, address: &str) -> String {
    let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
    pattern.trim().replace("_HOST", &host.to_lowercase())
}
