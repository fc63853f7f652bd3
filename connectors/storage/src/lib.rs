//! Where files live: local disk, HDFS and S3 behind one trait, and the commit that publishes a directory on each.
//!
//! Each part imports only those that are listed before it.
//!
//! | Part | Its job |
//! |---|---|
//! | `names`, `configuration`, `contract`, `run_id` | Stored names, Hadoop's properties, the trait of a store, and the id of a run |
//! | `auth` | Who we are to Hadoop's servers, and logging in by Kerberos |
//! | `stores` | Local disk, HDFS and S3 |
//! | `location` | A path on a store, and the choice of store for a URI |
//! | `commit` | Publishing files all or nothing, and recovering after a crash |
//! | `foreign` | Recognizing directories that other engines manage |

mod auth;
mod commit;
mod configuration;
mod contract;
mod foreign;
mod location;
mod names;
pub mod run_id;
mod stores;

pub use commit::{
    Catalog, Change, LeafChange, Staging, State, admit, committing_above, data_below, discard, has_unfinished_commit,
    home_beside, last_commit, overtaken, recover, recover_above,
};
pub use configuration::Configuration;
pub use contract::Entry;
pub use foreign::{FormatCheck, committed_entries, require_plain_files};
pub use location::{Location, WORKING_DIRECTORY};
pub use names::{HIDDEN_FOLDER, SUCCESS, is_hidden};

/// Hadoop's security: who we are, logging in to a server, and secrets in credential stores.
pub mod security {
    pub use crate::auth::{
        Channel, Handshake, Identity, KEYTAB, PRINCIPAL, TOKEN_FILE, TOKEN_FILE_VARIABLE, server_principal,
        token_file_to_export,
    };
    pub use crate::location::{PROVIDER_PATH, stored_secret};
}
