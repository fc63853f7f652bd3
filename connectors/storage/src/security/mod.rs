//! Hadoop's security: who we are, logging in to a server by Kerberos, and secrets in credential stores.

mod credential_store;
mod gssapi;
mod identity;
mod sasl;
mod tokens;

pub use credential_store::{PROVIDER_PATH, stored_secret};
pub use identity::{Identity, KEYTAB, LOGIN_ADVICE, PRINCIPAL, server_principal};
pub use sasl::{Channel, Handshake};
pub use tokens::{TOKEN_FILE, TOKEN_FILE_VARIABLE, token_file_to_export};
