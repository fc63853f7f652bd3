//! Writing rows into a directory: its part files or partitions, its markers, and the commit.

use arrow_array::RecordBatch;
use ladle_core::{Emit, Error, IfExists, Job, NewCheckpoint, PartWriter, Result, Sink, Source, StagedSink, Tally};
use ladle_storage::{Change, State, last_commit};

use super::layout::FileFormat;
use super::listing::{DataFile, list};
use super::markers::{Marker, TextMarkers};
use super::merge::Merging;
use super::partitioned::{PartitionedOutput, PartitionedWriter};
use super::planned::PlannedFiles;
use super::staged::{StagedFile, StagedFiles};

pub struct FileSink {
    pub(super) plan: PlannedFiles,
    pub(super) files: StagedFiles,
    partitioned: PartitionedOutput,
    merging: Option<Merging>,
    change: Change,
    /// The files of the source's rows, as opposed to old ones that a merge rewrote.
    written: Vec<DataFile>,
    /// Whether a value in a file that another sink staged has been quoted.
    pub(super) has_quoted: bool,
    parts: usize,
    job: Job,
}

enum Route<'a> {
    One(StagedFile<'a>),
    Many(Box<PartitionedWriter<'a>>),
}

impl FileSink {
    pub(super) fn new(plan: PlannedFiles, staging: ladle_storage::Staging, parts: usize, job: &Job) -> Result<Self> {
        let target = &plan.target;
        let mut change = Change::default();
        if target.is_incremental || (target.merge.is_some() && target.merges_onto.is_none()) {
            change.last_commit = last_commit(&target.directory)?;
            let mut state = State::read(&target.directory)?;
            if target.if_exists == IfExists::Replace {
                state.marks.clear();
            }
            // Numbers only stand in for names that are not known.
            if plan.column_names().first().is_some_and(|name| name != "#1") {
                state.columns = plan.column_names();
            }
            state.nulls = target.format.null_tokens().filter(|_| plan.table.is_none());
            change.state = Some(state);
        }
        let first_free_number = if plan.key_columns.is_empty() && target.prefix.ends_with("-m-") { parts } else { 0 };
        let files = StagedFiles::new(staging, plan.layout.clone(), parts, first_free_number, job);
        if plan.key_columns.is_empty() {
            files.count(&plan.leaf(&[], 0)?, 0);
        }
        let (merging, partitioned) = (Merging::start(&plan)?, PartitionedOutput::default());
        Ok(Self {
            plan,
            files,
            partitioned,
            merging,
            change,
            written: Vec::new(),
            has_quoted: false,
            parts,
            job: job.clone(),
        })
    }

    fn route(&self, part: usize) -> Result<Route<'_>> {
        let (plan, target) = (&self.plan, &self.plan.target);
        if !plan.key_columns.is_empty() {
            return Ok(Route::Many(Box::new(self.partitioned.writer(plan, &self.files, self.parts))));
        }
        let mut file = self.files.file(&plan.leaf(&[], 0)?, target.prefix.ends_with("-m-").then_some(part));
        // Sqoop leaves a file for each mapper. Night after night, empty ones would pile up.
        if plan.table.is_none() && !target.is_incremental && target.merge.is_none() {
            file.create()?;
        }
        Ok(Route::One(file))
    }

    fn mark(&self) -> Result<()> {
        let (plan, staging) = (&self.plan, &self.files.staging);
        let has_quoted = self.has_quoted || self.job.tallies().keys().any(|(tally, _)| *tally == Tally::Quoted);
        let mut has_marked_root = false;
        for leaf in self.change.leaves.keys() {
            let (directory, mut markers) = (plan.target.directory.join(leaf), Vec::new());
            if let FileFormat::Text(text) = &plan.target.format {
                let mut earlier =
                    if plan.target.if_exists == IfExists::Append { directory.list()? } else { Vec::new() };
                earlier.retain(|entry| {
                    !self
                        .change
                        .superseded
                        .iter()
                        .any(|path| plan.target.directory.join(path).path() == directory.join(&entry.name).path())
                });
                markers = TextMarkers::plan(&directory, &earlier, text, plan.zone_of_instants())?.finish(has_quoted)?;
                has_marked_root |= leaf.is_empty();
            }
            staging.mark(leaf, &markers.into_iter().map(Marker::name).collect::<Vec<_>>())?;
        }
        if plan.table.is_some() && !has_marked_root {
            staging.mark("", &[Marker::Hive.name()])?;
        }
        Ok(())
    }
}

impl Route<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::One(file) => file.write(batch),
            Self::Many(writer) => writer.write(batch),
        }
    }

    fn finish(self) -> Result<()> {
        match self {
            Self::One(file) => file.finish(),
            Self::Many(writer) => writer.finish(),
        }
    }
}

struct FileWriter<'a>(&'a FileSink, Route<'a>);

impl PartWriter for FileWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        let batch = self.0.plan.fit(batch)?;
        let is_held = self.0.merging.as_ref().map_or(Ok(false), |merging| merging.note(&batch))?;
        if is_held { Ok(()) } else { self.1.write(&batch) }
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.1.finish()
    }
}

impl Sink for FileSink {
    fn writer(&self, part: usize) -> Result<Box<dyn PartWriter + '_>> {
        Ok(Box::new(FileWriter(self, self.route(part)?)))
    }

    fn prepare(&mut self) -> Result<()> {
        let threads = self.parts.max(ladle_core::pool::threads().min(4));
        if let Some(merging) = self.merging.as_ref().filter(|merging| merging.holds_rows()) {
            merging.yield_to_old(&self.plan, threads, &self.job)?;
            let mut route = self.route(0)?;
            merging.release(&mut |batch| route.write(&batch), &self.job)?;
            route.finish()?;
        }
        self.partitioned.finish(&self.files, threads, &self.job)?;
        self.files.await_closing()?;
        if let Some(merging) = &self.merging {
            self.written = list(&self.files.staging.file(""))?;
            self.change.superseded = merging.rewrite_old(&self.plan, &self.files, threads, &self.job)?;
            self.files.await_closing()?;
        }
        self.change.leaves = self.files.leaves();
        if self.plan.is_chunk {
            super::chunked::record_rows(&self.files.staging, &self.change.leaves)?;
        }
        self.mark()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        if let Some(catalog) = self.plan.catalog() {
            catalog.prepare(&self.change.leaves.keys().map(String::as_str).collect::<Vec<_>>())?;
        }
        self.files.staging.commit(&self.change)
    }
}

impl StagedSink for FileSink {
    fn read_back(&self) -> Result<Box<dyn Source>> {
        let mut files = list(&self.files.staging.file(""))?;
        if self.merging.is_some() {
            files.retain(|file| self.written.iter().any(|own| own.location.path() == file.location.path()));
        }
        Ok(self.plan.read_files(files, None))
    }

    fn left_out(&self, emit: Emit<'_>) -> Result<()> {
        self.merging.as_ref().map_or(Ok(()), |merging| merging.left_out(&self.plan, emit))
    }

    fn set_checkpoint(&mut self, new: NewCheckpoint) -> Result<()> {
        let state = self.change.state.get_or_insert_default();
        state.generation = new.generation;
        state.set_mark(&new.source, serde_json::to_value(new.checkpoint).map_err(Error::internal)?);
        Ok(())
    }
}
