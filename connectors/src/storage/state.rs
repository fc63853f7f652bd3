//! What a directory remembers between incremental imports. It changes only in a commit of the directory's files.

use ladle_engine::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::location::found;
use super::{HIDDEN_FOLDER, Location};

pub const STATE: &str = "state.json";
const VERSION: u32 = 1;

#[derive(Clone, Serialize, Deserialize)]
pub struct State {
    version: u32,
    /// Counts the commits that stored a state.
    pub generation: u64,
    /// The columns that the files hold, in their order.
    pub columns: Vec<String>,
    /// Some of the paths that the last commit with rows added.
    pub added: Vec<String>,
    /// By a hash of the source that each is for, the latest last.
    pub marks: Map<String, Value>,
}

impl Default for State {
    fn default() -> Self {
        Self { version: VERSION, generation: 0, columns: Vec::new(), added: Vec::new(), marks: Map::new() }
    }
}

impl State {
    pub fn read(directory: &Location) -> Result<Self> {
        let file = directory.join(HIDDEN_FOLDER).join(STATE);
        let bytes = found(file.try_read_up_to(u32::MAX.into())).map_err(|cause| file.failed("read", cause))?;
        let Some(bytes) = bytes else { return Ok(Self::default()) };
        let state = serde_json::from_slice::<Self>(&bytes).ok().filter(|state| state.version == VERSION);
        state.ok_or_else(|| Error::storage(format!("{file} is damaged, or of a newer ladle")))
    }

    /// A query with the day's date in it is a new source every day, so the oldest marks go.
    pub fn set_mark(&mut self, source: &str, mark: Value) {
        const MOST_MARKS: usize = 256;
        self.marks.shift_remove(source);
        self.marks.insert(source.into(), mark);
        self.marks = std::mem::take(&mut self.marks).into_iter().rev().take(MOST_MARKS).rev().collect();
    }
}
