//! Saved jobs: one readable file each, with no password in it.

pub mod sqoop;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::Parser;
use ladle_core::{Checkpoint, Error, ErrorKind, Result, ResultExt};
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};

use crate::arguments::Cli;
use crate::grammar::{self, CommandLine};
use crate::secrets;

const VERSION: u32 = 1;
const SUFFIX: &str = ".json";
const ESCAPED: &AsciiSet = &CONTROLS.add(b'/').add(b'%');

pub struct JobStore(PathBuf);

#[derive(Clone, Serialize, Deserialize)]
pub struct SavedJob {
    version: u32,
    pub tool: String,
    /// Each as `--name` or `--name=value`.
    pub arguments: Vec<String>,
    /// The words after `--`.
    extras: Vec<String>,
    /// Whether it has the defaults of a command that is run as `sqoop`.
    has_sqoop_defaults: bool,
    /// The checkpoint of the job's last incremental import.
    pub mark: Option<Checkpoint>,
    /// The target that this import wrote to.
    pub marked_target: Option<String>,
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    file: PathBuf,
}

impl JobStore {
    pub fn at(directory: Option<&str>) -> Result<Self> {
        let own = || std::env::home_dir().map(|home| home.join(".ladle/jobs"));
        directory
            .map(PathBuf::from)
            .or_else(own)
            .map(Self)
            .ok_or_else(|| Error::usage("there is no home directory; give --job-dir"))
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.join(format!("{}{SUFFIX}", utf8_percent_encode(name, ESCAPED)))
    }

    pub fn names(&self) -> Result<Vec<String>> {
        let entries = match fs::read_dir(&self.0) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.or_fail(ErrorKind::Storage, format!("cannot list {}", self.0.display()))?,
        };
        let name = |entry: fs::DirEntry| {
            Some(percent_decode_str(entry.file_name().to_str()?.strip_suffix(SUFFIX)?).decode_utf8_lossy().into())
        };
        let mut names: Vec<String> = entries.flatten().filter_map(name).collect();
        names.sort();
        Ok(names)
    }

    /// Saves a new job, after checking its command as far as is possible without running it.
    pub fn create(&self, name: &str, line: &CommandLine) -> Result<()> {
        let (tool, arguments) = line.words();
        if name.is_empty() || ["", "job", "help", "version"].contains(&tool) {
            return Err(Error::usage(
                "write it as: job --create NAME -- TOOL FLAGS, with a space after the two dashes",
            ));
        }
        Cli::try_parse_from(line.for_clap()).map_err(|problem| {
            Error::usage(problem.to_string().split("\n\n").next().unwrap_or_default().replace('\n', ""))
        })?;
        let job = SavedJob {
            version: VERSION,
            tool: tool.into(),
            arguments: secrets::leave_out(name, arguments)?,
            extras: secrets::leave_out_of_extras(&line.extras)?,
            has_sqoop_defaults: line.is_run_as_sqoop,
            mark: None,
            marked_target: None,
            name: name.into(),
            file: self.file(name),
        };
        match job.write(false) {
            Err(cause) if cause.kind() == io::ErrorKind::AlreadyExists => {
                Err(Error::storage(format!("the job {name} already exists; --delete it first")))
            }
            outcome => outcome.or_fail(ErrorKind::Storage, format!("cannot write {}", job.file.display())),
        }
    }

    pub fn open(&self, name: &str) -> Result<SavedJob> {
        let file = self.file(name);
        let bytes = match fs::read(&file) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Err(Error::usage(format!(
                    "there is no job {name} in {}; `job --list` shows those there are",
                    self.0.display()
                )));
            }
            bytes => bytes.or_fail(ErrorKind::Storage, format!("cannot read {}", file.display()))?,
        };
        let text = ladle_jobs::text_file::decode(&bytes, &file.to_string_lossy())?;
        let job: SavedJob = serde_json::from_str(&text)
            .map_err(|cause| Error::storage(format!("{} is damaged at line {}", file.display(), cause.line())))?;
        if job.version != VERSION {
            return Err(Error::storage(format!("{} is a job of a newer ladle; run that version", file.display())));
        }
        Ok(SavedJob { name: name.into(), file, ..job })
    }

    /// False if there is no such job.
    pub fn delete(&self, name: &str) -> Result<bool> {
        match fs::remove_file(self.file(name)) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(false),
            outcome => outcome.map(|()| true).or_fail(ErrorKind::Storage, format!("cannot delete the job {name}")),
        }
    }
}

impl SavedJob {
    pub fn line(&self) -> Result<CommandLine> {
        let extras = ["--".to_owned()].into_iter().chain(self.extras.clone());
        let program = if self.has_sqoop_defaults { "sqoop" } else { "ladle" };
        grammar::read(
            [program.into(), self.tool.clone()].into_iter().chain(self.arguments.clone()).chain(extras).collect(),
        )
    }

    /// Whether a command reads the rows and the check column that the job's mark is for.
    pub fn has_source_of(&self, line: &CommandLine) -> bool {
        const SOURCE: [&str; 4] = ["--table=", "--query=", "--where=", "--check-column="];
        let is_source = |word: &&String| SOURCE.iter().any(|flag| word.starts_with(flag));
        line.extras == self.extras && line.words().1.iter().filter(is_source).all(|word| self.arguments.contains(word))
    }

    /// Stores the mark, and drops the job's original `--last-value`, which the mark replaces.
    pub fn save_mark(&self, mark: &Checkpoint, target: &str) -> Result<()> {
        let mut job = Self { mark: Some(mark.clone()), marked_target: Some(target.into()), ..self.clone() };
        job.arguments.retain(|word| !word.starts_with("--last-value="));
        job.write(true).or_fail(
            ErrorKind::Storage,
            format!("the rows are committed, but {} cannot be written", self.file.display()),
        )
    }

    fn write(&self, replaces: bool) -> io::Result<()> {
        let directory = self.file.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(directory)?;
        let mut draft = tempfile::NamedTempFile::new_in(directory)?;
        writeln!(draft, "{}", serde_json::to_string_pretty(self)?)?;
        draft.as_file().sync_all()?;
        if replaces {
            draft.as_file().set_permissions(fs::metadata(&self.file)?.permissions())?;
        }
        if replaces { draft.persist(&self.file) } else { draft.persist_noclobber(&self.file) }
            .map(drop)
            .map_err(|failure| failure.error)
    }
}
