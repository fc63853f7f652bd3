//! Who we are to Hadoop's servers, logging in to them by Kerberos, and the format of Hadoop's credential stores.

mod gssapi;
mod identity;
pub mod jceks;
mod sasl;
mod tokens;

pub use identity::{Identity, KEYTAB, PRINCIPAL, login_advice, server_principal};
pub use sasl::{Channel, Handshake};
pub use tokens::{TOKEN_FILE, TOKEN_FILE_VARIABLE, token_file_to_export};
