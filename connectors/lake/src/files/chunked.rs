//! A directory whose rows come in chunks. Each finished chunk is a directory in a folder that outlives the run, so
//! that the next run of the same job reads only the others. One commit at the end publishes them all.

use std::collections::BTreeMap;
use std::time::Duration;

use arrow_schema::Field;
use jiff::tz::TimeZone;
use ladle_core::pinned::{digest, list as list_of, quoted};
use ladle_core::{Chunks, Error, Job, Result, Sink, TargetPlan, in_parallel};
use ladle_storage::{HIDDEN_FOLDER, Location, Staging, data_below, discard, home_beside, last_commit, run_id};
use serde::{Deserialize, Serialize};

use super::layout::FileFormat;
use super::listing::{DataFile, list};
use super::markers::Marker;
use super::partitions::{PartitionKey, path_of};
use super::planned::PlannedFiles;
use super::sink::FileSink;

/// With the version of what the folder holds.
const PREFIX: &str = "resume-v1-";
const CHUNKS: &str = "chunks.json";
const ROWS: &str = "_rows.json";
/// Chunks of the first release have none.
const LENGTHS: &str = "_lengths.json";
const KEPT_FOR: Duration = Duration::from_secs(7 * 24 * 3600);

pub struct Chunked {
    plan: PlannedFiles,
    folder: Location,
}

#[derive(Serialize, Deserialize)]
struct ChunkList {
    /// The subfolder of the chunks, which a run with other conditions cannot take for its own.
    cut: String,
    conditions: Vec<String>,
}

pub(super) fn record_rows(staging: &Staging, leaves: &BTreeMap<String, i64>) -> Result<()> {
    staging.file(LENGTHS).write(&serde_json::to_vec(&lengths(&staging.file(""))?).map_err(Error::internal)?)?;
    staging.file(ROWS).write(&serde_json::to_vec(leaves).map_err(Error::internal)?)
}

/// Of a chunk's files, whose names its commit may change.
fn lengths(chunk: &Location) -> Result<Vec<u64>> {
    let mut lengths: Vec<u64> = data_below(chunk, "")?.into_iter().map(|(_, length)| length).collect();
    lengths.sort();
    Ok(lengths)
}

fn read_json<T: serde::de::DeserializeOwned>(file: &Location) -> Result<T> {
    serde_json::from_slice(&file.read()?)
        .map_err(|_| Error::storage(format!("{file} is damaged; remove its folder to start over")))
}

/// What the chunks of another run must agree in. Its hash names their folder, so a test holds its spelling fast.
fn spell_files<'a>(
    format: &FileFormat,
    keys: &[PartitionKey],
    first_name: &str,
    zone: &TimeZone,
    columns: impl Iterator<Item = &'a Field>,
) -> String {
    let zone = (zone.iana_name(), zone.to_fixed_offset().ok());
    let columns = list_of(columns.map(|field| format!("({}, {:?})", quoted(field.name()), field.data_type())));
    format!("{format:?}, {keys:?}, {}, {zone:?}, {columns}", quoted(first_name))
}

impl Chunked {
    pub(super) fn new(plan: PlannedFiles) -> Result<Self> {
        let (target, columns) = (&plan.target, plan.rows.fields().iter().chain(plan.layout.schema.fields()));
        let columns = columns.map(AsRef::as_ref);
        let files =
            spell_files(&target.format, &target.partition_by, &plan.layout.file_name(0), &plan.layout.zone, columns);
        let name = format!("{PREFIX}{}", &digest(&format!("({}, {files})", quoted(&target.identity)))[..32]);
        let homes = [home_beside(&target.directory), target.directory.join(HIDDEN_FOLDER)];
        let is_inside = target.directory.is_in_bucket() || target.directory.status()?.is_some();
        let mut folder = homes[usize::from(is_inside)].join(&name);
        for home in &homes {
            for entry in home.list().unwrap_or_default().iter().filter(|entry| entry.name.starts_with(PREFIX)) {
                // Chunks from before the directory's last commit would put older rows in the place of newer ones.
                let begun = home.join(&entry.name).join(CHUNKS).status()?.map(|list| list.modified);
                let is_overtaken = entry.name == name && begun.is_some() && begun < last_commit(&target.directory)?;
                if is_overtaken || begun.unwrap_or(entry.modified).elapsed().is_ok_and(|age| age > KEPT_FOR) {
                    discard(&home.join(&entry.name));
                } else if entry.name == name {
                    folder = home.join(&name);
                }
            }
        }
        Ok(Self { plan, folder })
    }

    /// `cut` gives conditions that share out the rows, unless an earlier run has.
    pub fn open(self, cut: impl FnOnce() -> Result<Vec<String>>, job: &Job) -> Result<ChunkSink> {
        let Self { plan, folder } = self;
        let sink = plan.sink(0, job)?;
        let list = folder.join(CHUNKS);
        if list.status()?.is_none() {
            let chunks = ChunkList { cut: format!("{:016x}", fastrand::u64(..)), conditions: cut()? };
            let draft = folder.join(&run_id::new());
            folder.make_directory(true).map_err(|cause| folder.failed("create", cause))?;
            draft.write(&serde_json::to_vec_pretty(&chunks).map_err(Error::internal)?)?;
            draft.rename(&list).map_err(|cause| list.failed("create", cause))?;
        }
        Ok(ChunkSink { sink, chunks: read_json(&list)?, folder })
    }
}

pub struct ChunkSink {
    sink: FileSink,
    folder: Location,
    chunks: ChunkList,
}

impl ChunkSink {
    fn directory(&self, chunk: usize) -> Location {
        self.folder.join(&format!("{}/{chunk}", self.chunks.cut))
    }
}

impl Chunks for ChunkSink {
    fn conditions(&self) -> &[String] {
        &self.chunks.conditions
    }

    fn finished_rows(&self, chunk: usize) -> Result<Option<u64>> {
        let directory = self.directory(chunk);
        if last_commit(&directory)?.is_none() {
            return Ok(None);
        }
        let recorded = directory.join(LENGTHS);
        if recorded.status()?.is_some() && read_json::<Vec<u64>>(&recorded)? != lengths(&directory)? {
            log::warn!("A file in {directory} is missing or has changed, so that chunk is read again.");
            discard(&directory);
            return Ok(None);
        }
        Ok(Some(read_json::<BTreeMap<String, i64>>(&directory.join(ROWS))?.values().sum::<i64>() as u64))
    }

    fn chunk(&self, chunk: usize) -> Box<dyn TargetPlan> {
        Box::new(self.sink.plan.as_chunk(self.directory(chunk)))
    }

    fn gather(mut self: Box<Self>) -> Result<Box<dyn Sink>> {
        // Without their list, no later run takes chunks that a crash from here on leaves without some of their files.
        let (list, taken) = (self.folder.join(CHUNKS), self.folder.join(&run_id::new()));
        list.rename(&taken).map_err(|cause| list.failed("take", cause))?;
        for chunk in 0..self.chunks.conditions.len() {
            let directory = self.directory(chunk);
            adopt(&mut self.sink, &directory)?;
        }
        discard(&self.folder);
        let _ = self.folder.parent().remove_directory(false);
        Ok(Box::new(self.sink))
    }
}

/// Moves a finished chunk's files among the sink's own.
pub(super) fn adopt(sink: &mut FileSink, chunk: &Location) -> Result<()> {
    let files = list(chunk)?;
    sink.has_quoted |= files.iter().any(|file| file.markers.contains(&Marker::Quoted));
    let place = |file: DataFile| Ok((sink.files.place(&path_of(&file.partition)?, None)?, file.location));
    let moves = files.into_iter().map(place).collect::<Result<Vec<_>>>()?;
    in_parallel(moves, 8, |(place, file)| {
        file.rename(&place)
            .and_then(|()| place.parent().sync_directory())
            .map_err(|cause| place.failed("create", cause))
    })?;
    // It is read last, so that a chunk which was being discarded meanwhile is an error.
    for (leaf, rows) in read_json::<BTreeMap<String, i64>>(&chunk.join(ROWS))? {
        sink.files.count(&leaf, rows);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use arrow_schema::DataType;
    use ladle_formats::text::{Dialect, HiveText, TextFormat};

    use super::*;

    #[test]
    fn the_folder_of_an_earlier_release_is_found_again() {
        let hive = Some(HiveText { null: "N".into(), escapes_breaks: true });
        let format = FileFormat::Text(TextFormat { dialect: Some(Dialect::MYSQL), hive, ..TextFormat::default() });
        let keys = [PartitionKey { name: "k".into(), value: None }];
        let types = [DataType::Decimal128(9, 2), ladle_values::instant_type(), DataType::Utf8];
        let columns = types.map(|own| Field::new("c", own, true));
        let spelled = r#"Text(TextFormat { dialect: Some(Dialect { field: ',', line: '\n', enclose: Some('\''),
            always_enclose: false, escape: Some('\\') }), nulls: NullTokens { string: None, non_string: None },
            spelling: Java, allow_ambiguous: false, hive: Some(HiveText { null: "N", escapes_breaks: true }),
            has_header: false }), [PartitionKey { name: "k", value: None }], "part", (Some("UTC"), Some(00:00:00)),
            [("c", Decimal128(9, 2)), ("c", Timestamp(Microsecond, Some("+00:00"))), ("c", Utf8)]"#;
        let words: Vec<&str> = spelled.split_whitespace().collect();
        assert_eq!(spell_files(&format, &keys, "part", &TimeZone::UTC, columns.iter()), words.join(" "));
    }
}
