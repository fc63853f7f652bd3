//! The names of the files that ladle keeps beside the data. Directories hold them, so they never change.

pub const SUCCESS: &str = "_SUCCESS";
/// The folder in a target that holds ladle's own files.
pub const HIDDEN_FOLDER: &str = ".ladle";
/// In the hidden folder: the plan of a commit that is binding and not yet finished.
pub const COMMIT: &str = "commit.json";
/// In the hidden folder: what incremental imports remember.
pub const STATE: &str = "state.json";
/// In the hidden folder on S3: the lease of the run that may commit.
pub const LEASE: &str = "turn";

/// Whether Hadoop's readers skip a file or directory of this name. A name with `=` belongs to a partition and is not
/// skipped, unless it is the name of a staging folder beside that partition.
pub fn is_hidden(name: &str) -> bool {
    let is_staging = name.starts_with('.') && name.ends_with(HIDDEN_FOLDER);
    is_staging || (name.starts_with(['_', '.']) && !name.contains('='))
}
