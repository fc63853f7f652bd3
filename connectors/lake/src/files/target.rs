//! A directory as a target: what the user asked for, and checking that against what is there.

use std::fmt;

use arrow_schema::{Field, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Ability, AskZone, Checkpoint, Error, IfExists, Remedy, Request, Result, Setting, Sharing, Spelling, SqlType,
    Stored, Target, TargetPlan, Upsert,
};
use ladle_formats::{Codec, Naming};
use ladle_storage::{
    Catalog, Entry, Location, State, admit, has_unfinished_commit, recover, recover_above, require_plain_files,
};
use ladle_values::convert::{find_column, require_column};

use super::detect::FormatKind;
use super::existing::{Sample, columns_beyond, require_earlier_import};
use super::layout::{FileFormat, Layout, Types};
use super::listing::first_file;
use super::markers::{Marker, TextMarkers};
use super::merge::key_columns as merge_key_columns;
use super::partitions::{PartitionKey, directory_name};
use super::planned::PlannedFiles;
use super::source::Dataset;
use super::text_input::TextInput;

#[derive(Clone)]
pub struct FileTarget {
    pub directory: Location,
    pub if_exists: IfExists,
    pub format: FileFormat,
    /// With none, Parquet and ORC are compressed with Snappy and the rest not at all.
    pub codec: Option<Codec>,
    /// The types of the files that are in the directory win over this.
    pub types: Types,
    /// Whether the user asked for `types`, which then holds when the directory is replaced.
    pub types_are_chosen: bool,
    /// What part files' names start with, up to their numbers.
    pub prefix: String,
    pub naming: Naming,
    /// Tells a rerun of this job from other jobs that write to the directory. Only its hash is stored.
    pub identity: String,
    pub partition_by: Vec<PartitionKey>,
    /// The columns of the text that is there, where the directory does not remember them.
    pub old_columns: Option<Vec<String>>,
    /// Where the old rows of a merge are, if not in the directory.
    pub merges_onto: Option<Location>,
    /// These two come with the request for a plan.
    pub(crate) merge: Option<Upsert>,
    /// Whether the directory is to remember its columns, and follow the source when that gains one.
    pub(crate) is_incremental: bool,
}

impl FileTarget {
    /// The same directory for the request. Increments and merges add to one that exists.
    pub(crate) fn for_request(&self, request: &Request<'_>) -> Self {
        let adds = (request.keeps_checkpoint || request.upsert.is_some()) && self.merges_onto.is_none();
        Self {
            if_exists: if adds && self.if_exists == IfExists::Fail { IfExists::Append } else { self.if_exists },
            merge: request.upsert.clone(),
            is_incremental: request.keeps_checkpoint,
            ..self.clone()
        }
    }

    /// The path that the leading keys with fixed values make, below which all rows go.
    pub(crate) fn scope(&self) -> Result<String> {
        let fixed =
            self.partition_by.iter().map_while(|key| Some(directory_name(&key.name, Some(key.value.as_ref()?))));
        Ok(fixed.collect::<Result<Vec<_>>>()?.join("/"))
    }

    pub(crate) fn recover_with(&self, source: &str, catalog: Option<&dyn Catalog>) -> Result<Stored> {
        recover_above(&self.directory)?;
        if !admit(IfExists::Append, &self.directory)? {
            return Ok(Stored::default());
        }
        recover(&self.directory, catalog)?;
        self.stored_in(State::read(&self.directory)?, source)
    }

    fn stored_in(&self, mut state: State, source: &str) -> Result<Stored> {
        let added = state.added.iter().map(|path| self.directory.join(path).status());
        Ok(Stored {
            has_data: first_file(&self.directory.join(&self.scope()?), &[])?.is_some(),
            is_intact: added.collect::<Result<Vec<_>>>()?.iter().all(Option::is_some),
            checkpoint: state.marks.remove(source).map(Checkpoint::read).transpose()?,
            generation: state.generation,
        })
    }

    /// For a directory that no catalog describes.
    fn plan_alone(&self, schema: SchemaRef, zone: AskZone<'_>) -> Result<PlannedFiles> {
        let entries = if admit(self.if_exists, &self.directory)? { self.directory.list()? } else { Vec::new() };
        require_plain_files(&self.directory, &entries)?;
        let replaces = self.if_exists == IfExists::Replace;
        if replaces {
            require_earlier_import(&self.directory, &entries, &self.prefix)?;
        } else if Marker::among(&entries).contains(&Marker::Hive) {
            return Err(Error::usage(format!(
                "{} holds a Hive table, whose layout and statistics this would break; name the table with {}",
                self.directory,
                Setting("hive://")
            )));
        }
        let old = self.merges_onto.as_ref();
        let sample = match Sample::take(old.unwrap_or(&self.directory)) {
            Err(_) if replaces && old.is_none() => None,
            sample => sample?,
        };
        let keeps_old = !replaces || old.is_some();
        let types = match sample.as_ref().filter(|_| keeps_old || !self.types_are_chosen) {
            Some(sample) if sample.has_sqoop_types => {
                let fields = sample.schema.iter().flat_map(|schema| schema.fields());
                Types::Sqoop { real_decimals: fields.into_iter().any(|field| field.data_type().is_decimal()) }
            }
            Some(sample) if sample.has_hive_types => Types::Hive,
            _ => self.types,
        };
        let mut planned = Self { types, ..self.clone() }.plan_files(schema, zone)?;
        if let (FileFormat::Text(text), false) = (&self.format, replaces) {
            TextMarkers::plan(&self.directory, &entries, text, planned.zone_of_instants())?;
        }
        if let Some(sample) = sample.filter(|_| keeps_old) {
            let keys: Vec<&str> = planned.target.partition_by.iter().map(|key| key.name.as_str()).collect();
            sample.require_same(self.format.kind(), &planned.layout.compared_schema(), &keys)?;
            if old.is_none() && matches!(&self.format, FileFormat::Text(text) if !text.allow_ambiguous) {
                self.require_same_nulls()?;
            }
            if self.is_incremental || self.merge.is_some() {
                planned.old_columns = self.old_columns(&sample, &planned.layout)?;
            }
        }
        Ok(planned)
    }

    /// A reader of the directory can know only one text of NULL for each kind of column.
    fn require_same_nulls(&self) -> Result<()> {
        // A damaged state stops only the jobs that need its marks.
        let stored = State::read(&self.directory).ok().and_then(|state| state.nulls);
        let Some([string, other]) = stored.filter(|stored| Some(stored) != self.format.null_tokens().as_ref()) else {
            return Ok(());
        };
        let message = format!(
            "cannot append: NULL in {} is '{string}' in strings and '{other}' in other columns; keep to those, or \
             import all rows to a new directory",
            self.directory
        );
        Err(Error::usage(message).with_remedy(Remedy::AllowAmbiguousText))
    }

    /// The columns of the files that are there, if the source has others now.
    fn old_columns(&self, sample: &Sample, layout: &Layout) -> Result<Option<Vec<String>>> {
        let names = |schema: &SchemaRef| schema.fields().iter().map(|field| field.name().clone()).collect::<Vec<_>>();
        let (new, remembered) =
            (names(&layout.source), State::read(self.merges_onto.as_ref().unwrap_or(&self.directory))?.columns);
        let named = Some(remembered).filter(|names| !names.is_empty()).or(self.old_columns.clone());
        if let FileFormat::Text(text) = &self.format
            && let Some(count) = sample.count_fields(&TextInput::of(text))?
            && let wanted = named.as_ref().unwrap_or(&new).len()
            && count != wanted
        {
            let file = &sample.file.location;
            let error = Error::usage(format!("by these delimiters, {file} has {count} field(s), and not {wanted}"));
            return Err(if named.is_none() { error.with_remedy(Remedy::NameOldColumns) } else { error });
        }
        let Some(old) = sample.schema.as_ref().map(names).or(named) else { return Ok(None) };
        let stored = names(&layout.schema);
        let place = |name: &String| {
            [&new, &stored].iter().find_map(|names| find_column(names.iter().map(String::as_str), name))
        };
        if let Some(lost) = old.iter().find(|name| place(name).is_none()) {
            let directory = &self.directory;
            return Err(Error::usage(format!(
                "{directory} has the column {lost}, which the new rows lack; import to a new directory"
            )));
        }
        let is_same = old.len() == new.len() && (sample.kind != FormatKind::Text || old.iter().map(place).is_sorted());
        Ok((!is_same).then_some(old))
    }

    /// Takes the types and the format as they are.
    pub(crate) fn plan_files(mut self, schema: SchemaRef, zone: AskZone<'_>) -> Result<PlannedFiles> {
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let mut key_columns = Vec::new();
        for key in &mut self.partition_by {
            if key.value.is_some() && find_column(names(), &key.name).is_some() {
                return Err(Error::usage(format!(
                    "the partition key {} is also a column; leave its value out, or the column",
                    key.name
                )));
            } else if key.value.is_none() {
                let column = require_column(names(), &key.name).map_err(|error| error.context("cannot partition"))?;
                if key_columns.contains(&column) || SqlType::of(schema.field(column)).is_binary() {
                    return Err(Error::usage(format!(
                        "cannot partition by {}, which is binary or named twice",
                        key.name
                    )));
                }
                key.name.clone_from(schema.field(column).name());
                key_columns.push(column);
            }
        }
        let stored_columns: Vec<usize> =
            (0..schema.fields().len()).filter(|column| !key_columns.contains(column)).collect();
        if stored_columns.is_empty() {
            return Err(Error::usage("every column is a partition key, which leaves none for the files"));
        }
        let has_instants = schema.fields().iter().any(|field| SqlType::of(field) == SqlType::Timestamp);
        let needs_zone = match self.format.kind() {
            FormatKind::Text => has_instants,
            _ => matches!(self.types, Types::Sqoop { .. }) || (has_instants && !key_columns.is_empty()),
        };
        let zone = if needs_zone { zone()? } else { TimeZone::UTC };
        self.merge.iter().try_for_each(|merge| merge_key_columns(merge, &schema).map(drop))?;
        self.scope()?;
        let layout = Layout::new(&self, schema.project(&stored_columns)?.into(), zone)?;
        let (source, rows) = (schema.clone(), schema);
        Ok(PlannedFiles {
            target: self,
            source,
            rows,
            key_columns,
            stored_columns,
            layout,
            old_columns: None,
            table: None,
            is_chunk: false,
        })
    }
}

impl Target for FileTarget {
    fn abilities(&self) -> &'static [Ability] {
        &[Ability::Append, Ability::Replace, Ability::Upsert, Ability::Checkpoint, Ability::Resume]
    }

    fn plan(&mut self, request: Request<'_>) -> Result<Box<dyn TargetPlan>> {
        Ok(Box::new(self.for_request(&request).plan_alone(request.schema, request.zone)?))
    }

    /// The files are read whatever their format and types are.
    fn plan_reading(
        &mut self,
        schema: SchemaRef,
        zone: &TimeZone,
        has_all_columns: bool,
    ) -> Result<Box<dyn TargetPlan>> {
        if has_all_columns {
            let stated = Dataset::list(&self.directory, TextInput::default())?.stated_columns()?.unwrap_or_default();
            stated.iter().try_for_each(ladle_values::foreign_types::require_readable)?;
            require_no_more(&columns_beyond(&stated, &schema), &self.directory, &"the source")?;
        }
        let target = Self { partition_by: Vec::new(), ..self.clone() };
        let mut planned = target.plan_files(schema, &mut || Ok(zone.clone()))?;
        planned.layout.zone = zone.clone();
        Ok(Box::new(planned))
    }

    fn spelling(&self) -> Option<Spelling> {
        if let FileFormat::Text(text) = &self.format { Some(text.spelling) } else { None }
    }

    fn replaces_rows(&self) -> bool {
        matches!(self.if_exists, IfExists::Replace | IfExists::ReplacePartitions)
    }

    fn sharing(&self) -> Result<Sharing> {
        Ok(Sharing::OneCommit)
    }

    fn recover(&self, source: &str) -> Result<Stored> {
        self.recover_with(source, None)
    }

    fn inspect(&self, source: &str) -> Result<Stored> {
        if !admit(IfExists::Append, &self.directory)? {
            return Ok(Stored::default());
        }
        let stored = self.stored_in(State::foreseen(&self.directory)?, source)?;
        Ok(Stored { is_intact: stored.is_intact || has_unfinished_commit(&self.directory)?, ..stored })
    }

    /// They are others' directories too, so those that cannot be read are passed over.
    fn checkpoints_nearby(&self, source: &str) -> Vec<Checkpoint> {
        const MOST_NEARBY: usize = 16;
        let parent = self.directory.parent();
        let mut entries = parent.list().unwrap_or_default();
        entries.retain(|entry| entry.is_directory && !entry.name.starts_with('.'));
        entries.sort_by_key(|entry| entry.modified);
        let mark =
            |entry: &Entry| Checkpoint::read(State::read(&parent.join(&entry.name)).ok()?.marks.remove(source)?).ok();
        entries.iter().rev().take(MOST_NEARBY).filter_map(mark).collect()
    }
}

impl fmt::Display for FileTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.directory.fmt(f)
    }
}

/// Fails if a directory that is compared with `other` has any of these columns more.
pub fn require_no_more(columns: &[Field], directory: &Location, other: &dyn fmt::Display) -> Result<()> {
    let Some(column) = columns.first() else { return Ok(()) };
    Err(Error::data(format!(
        "{directory} and {other} differ: only the first has the column {}; {} names those to compare",
        column.name(),
        Setting("columns")
    )))
}
