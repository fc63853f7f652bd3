//! What a directory remembers between incremental imports. It changes only in a commit of the directory's files.

use ladle_core::{Result, Setting};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::plan::CommitPlan;
use super::sealed::{VERSION, unseal};
use crate::contract::found;
use crate::location::Location;
use crate::names::{HIDDEN_FOLDER, STATE};

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// Counts the commits that stored a state.
    pub generation: u64,
    /// The columns that the files hold, in their order.
    pub columns: Vec<String>,
    /// The text of NULL in strings and in other columns, if the files are text that no table describes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub nulls: Option<[String; 2]>,
    /// Some of the paths that the last commit with rows added.
    pub added: Vec<String>,
    /// The mark of each source, under a hash of that source. The latest comes last.
    pub marks: Map<String, Value>,
}

impl Default for State {
    fn default() -> Self {
        Self { version: VERSION, generation: 0, columns: Vec::new(), nulls: None, added: Vec::new(), marks: Map::new() }
    }
}

impl State {
    pub fn read(directory: &Location) -> Result<Self> {
        Ok(Self::read_file(&directory.join(HIDDEN_FOLDER).join(STATE))?.unwrap_or_default())
    }

    /// The state as it will be once an unfinished commit is over. This changes nothing in the directory.
    pub fn foreseen(directory: &Location) -> Result<Self> {
        let (home, own) = (directory.join(HIDDEN_FOLDER), format!("{HIDDEN_FOLDER}/{STATE}"));
        let Some(plan) = CommitPlan::read(&home)? else { return Self::read(directory) };
        match plan.add.iter().find(|(_, published)| *published == own) {
            Some((staged, _)) => {
                Self::read_file(&home.join(&plan.run).join(staged))?.map_or_else(|| Self::read(directory), Ok)
            }
            None if plan.remove.contains(&own) => Ok(Self::default()),
            None => Self::read(directory),
        }
    }

    fn read_file(file: &Location) -> Result<Option<Self>> {
        let way_out = format!(
            "remove it, and say with {} where the directory's rows end. Do not restore an older copy, which would \
             have rows imported twice",
            Setting("last_value")
        );
        let bytes = found(file.try_read_up_to(u32::MAX.into())).map_err(|cause| file.failed("read", cause))?;
        bytes.map(|bytes| Ok(Self { version: VERSION, ..unseal(&bytes, file, &way_out)? })).transpose()
    }

    /// Stores a source's mark. A query with the day's date in it is a new source every day, so the oldest marks are
    /// dropped.
    pub fn set_mark(&mut self, source: &str, mark: Value) {
        const MOST_MARKS: usize = 256;
        self.marks.shift_remove(source);
        self.marks.insert(source.into(), mark);
        self.marks = std::mem::take(&mut self.marks).into_iter().rev().take(MOST_MARKS).rev().collect();
    }
}
