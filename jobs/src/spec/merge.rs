//! The jobs that take two sets of files: merging them, and comparing them.

use ladle_lake::files::{FileFormat, TextInput, Types};
use serde::{Deserialize, Serialize};

use super::{RunOptions, TargetSpec, Url};

/// Newer rows onto older ones, by the target's merge key. Its columns are given by name, or by number from 1.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Merge {
    /// The newer rows: a directory, a file or a glob.
    pub new_data: Url,
    /// The directory of the older rows, if they are not the target's own.
    pub onto: Option<Url>,
    /// A directory or a Hive table. Its files take after the older rows', whatever its options say.
    pub target: TargetSpec,
    pub expected: ExpectedLayout,
    /// The names of the fields of text.
    pub columns: Option<Vec<String>>,
    /// Of newer rows with one key, the one with the greatest value here is kept, and else the last.
    pub check_column: Option<String>,
    /// How text is read, and written again. Its header is that of the newer rows.
    pub text: TextInput,
    pub old_text_has_header: bool,
    /// Whether every field of the written text is enclosed.
    pub always_encloses: bool,
    pub options: RunOptions,
}

/// What the caller counts on. The merge is refused if the files that it takes after are otherwise.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedLayout {
    pub format: Option<FileFormat>,
    pub types: Option<Types>,
    pub partition_by: Option<Vec<String>>,
}

/// Fails unless two directories hold the same rows, in whichever formats.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Compare {
    pub directories: [Url; 2],
    pub text: TextInput,
    /// Where files name their columns, those to compare. Else the names of the fields of text.
    pub columns: Option<Vec<String>>,
    /// The column by which a difference is located.
    pub split_by: Option<String>,
    /// The zone of instants that are written as wall times. By default, UTC.
    pub time_zone: Option<String>,
    pub options: RunOptions,
}
