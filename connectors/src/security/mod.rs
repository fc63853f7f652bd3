//! Hadoop's security: who we are, logging in to a server by Kerberos, and secrets in credential stores.

mod credential_store;
mod gssapi;
mod identity;
mod sasl;

pub use credential_store::{PROVIDER_PATH, stored_secret};
pub(crate) use identity::{Identity, LOGIN_ADVICE, server_principal};
pub use identity::{KEYTAB, PRINCIPAL};
pub(crate) use sasl::{Channel, Handshake};
