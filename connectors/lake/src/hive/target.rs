//! A Hive table as a target: the one that is there, or one made for the source's columns.

use std::fmt;
use std::sync::Arc;

use arrow_array::BinaryArray;
use arrow_schema::{Field, Schema, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{
    Ability, AskZone, Comments, Error, IfExists, Request, Result, Setting, Sharing, SourceTable, SqlType, Target,
    TargetPlan,
};
use ladle_formats::sqoop_types::avro_name;
use ladle_formats::{Codec, avro_schema, require_distinct_names};
use ladle_storage::{Catalog, Location, has_unfinished_commit, require_plain_files};
use ladle_values::build::Faults;
use ladle_values::convert::{find_column, require_column};
use ladle_values::fit::Fit;
use ladle_values::parse::Parser;

use super::catalog::{HiveCatalog, UNFILLED};
use super::defaults::spark_defaults;
use super::definition::{Column, TableDefinition, TableName};
use super::matching::{fitted, match_columns, unmatched};
use super::metastore::Metastore;
use super::stanza::Stanza;
use super::storage::{StorageFormat, storage_for};
use super::table::HiveTable;
use super::types::{normalized, real_type, sqoop_type};
use crate::files::partitions::{path_of, spell_values};
use crate::files::{FileTarget, FormatKind, InTable, PartitionKey, TextInput, Types, first_file};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Creation {
    Never,
    #[default]
    IfAbsent,
    /// It is an error if the table exists.
    Always,
    /// A table that exists is dropped, once the new rows are whole.
    Anew,
}

#[derive(Clone)]
pub struct HiveTarget {
    pub metastore: Metastore,
    pub name: TableName,
    /// How the files are written. Its directory is that of a new external table. A table that exists wins over its
    /// format and types.
    pub files: FileTarget,
    pub is_external: bool,
    pub has_own_directory: bool,
    pub creation: Creation,
    pub overwrites: bool,
    /// A directory that the user wants emptied first. If it is the table's, or its partition's, that is an overwrite.
    pub emptied: Option<Location>,
    /// HCatalog's rules: a column that the source lacks is NULL.
    pub is_hcatalog: bool,
    pub adds_columns: bool,
    /// Columns and the types that the user gave them.
    pub types: Vec<(String, String)>,
    pub stanza: Stanza,
    pub comments: Comments,
}

impl HiveTarget {
    /// Creates the table and writes no row. False if it is there already.
    pub fn create(&self, schema: &Schema) -> Result<bool> {
        let table = self.new_table(schema)?;
        self.fit(&mut table.clone(), schema, false).map_err(|error| self.refusal(error))?;
        match self.metastore.create_table(table.to_create(&self.name, &self.metastore.user()))? {
            false if self.creation == Creation::Always => Err(self.already_exists()),
            is_new => Ok(is_new),
        }
    }

    pub(super) fn already_exists(&self) -> Error {
        Error::storage(format!("{self} already exists; to add to it, leave out the flag that creates it"))
    }

    fn refusal(&self, error: Error) -> Error {
        error.context(format!("cannot write {self}"))
    }

    fn new_location(&self) -> Result<String> {
        // Asked in any case, since the database must exist.
        let database = self.metastore.database_location(&self.name.database)?;
        Ok(match &self.stanza.location {
            Some(path) if self.has_own_directory && !self.metastore.locate(path)?.is_same(&self.files.directory)? => {
                return Err(Error::usage(format!(
                    "{} and the stanza's LOCATION differ; give one of them",
                    Setting("external_table_dir")
                )));
            }
            _ if self.has_own_directory => self.files.directory.to_string(),
            Some(path) => self.metastore.locate(path)?.to_string(),
            None => format!("{}/{}", database.trim_end_matches('/'), self.name.table),
        })
    }

    fn new_column(&self, field: &Field, kind: FormatKind) -> Result<Column> {
        /// The longest comment that a metastore on MySQL can store.
        const MOST_COMMENT_CHARACTERS: usize = 256;
        let name = field.name().to_lowercase();
        if name.contains([',', '.', ':'])
            || name.trim() != name
            || (kind == FormatKind::Avro && avro_name(&name) != name)
        {
            return Err(Error::usage(format!("Hive cannot take {name:?} as a column's name; give it another with AS")));
        }
        let chosen = find_column(self.types.iter().map(|(name, _)| name.as_str()), field.name());
        let hive_type = match (chosen, self.files.types) {
            (Some(index), _) => normalized(&self.types[index].1),
            (None, Types::Sqoop { .. }) => sqoop_type(field, kind, self.is_hcatalog),
            (None, _) => real_type(field, kind),
        };
        let comment = self.comments.columns.iter().find(|(column, _)| column == field.name());
        let comment =
            comment.into_iter().flat_map(|(_, comment)| comment.chars()).take(MOST_COMMENT_CHARACTERS).collect();
        Ok(Column { name, hive_type, comment })
    }

    fn new_table(&self, schema: &Schema) -> Result<TableDefinition> {
        require_distinct_names(schema)?;
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let format = self.stanza.format.as_ref().unwrap_or(&self.files.format);
        let mut keys = Vec::new();
        for key in &self.files.partition_by {
            keys.push(match &key.value {
                Some(_) => Column { name: key.name.to_lowercase(), hive_type: "string".into(), comment: String::new() },
                None => {
                    let column =
                        require_column(names(), &key.name).map_err(|error| error.context("cannot partition"))?;
                    self.new_column(schema.field(column), FormatKind::Text)?
                }
            });
        }
        keys.retain(|key| self.stanza.keys.iter().all(|declared| declared.name != key.name));
        keys.extend(self.stanza.keys.clone());
        let fields =
            schema.fields().iter().filter(|field| keys.iter().all(|key| key.name != field.name().to_lowercase()));
        let mut storage = storage_for(format)?;
        storage.columns = fields.map(|field| self.new_column(field, format.kind())).collect::<Result<_>>()?;
        storage.location = self.new_location()?;
        storage.serde_properties.extend(self.stanza.serde_properties.clone());
        let mut properties = self.stanza.properties.clone();
        if !self.comments.table.is_empty() {
            properties.entry("comment".into()).or_insert(self.comments.table.clone());
        }
        Ok(TableDefinition::new(self.is_external || self.has_own_directory, storage, keys, properties))
    }

    /// The table's partition keys, each with its fixed value if it has one.
    fn keys(&self, table: &TableDefinition) -> Result<Vec<PartitionKey>> {
        let names = || table.keys.iter().map(|key| key.name.as_str());
        let mut keys: Vec<_> = names().map(|name| PartitionKey { name: name.into(), value: None }).collect();
        for asked in &self.files.partition_by {
            let place = find_column(names(), &asked.name).ok_or_else(|| {
                Error::usage(format!(
                    "it is partitioned by [{}], not by {}",
                    names().collect::<Vec<_>>().join(", "),
                    asked.name
                ))
            })?;
            keys[place].value =
                asked.value.as_ref().map(|value| usual_spelling(&table.keys[place], value)).transpose()?;
        }
        Ok(keys)
    }

    /// Fits the source's columns to the table, and adds to `table` those that it is to gain. The result has the table's
    /// columns first, and then the partition keys that have no fixed value.
    fn fit(&self, table: &mut TableDefinition, source: &Schema, exists: bool) -> Result<Fit> {
        let (stored, names) =
            (StorageFormat::of(table, &table.storage)?, || source.fields().iter().map(|field| field.name().as_str()));
        if table.storage.is_bucketed
            || stored.get("spark.sql.sources.schema.numBuckets").is_some()
            || table.storage.is_skewed
        {
            return Err(Error::usage("it is bucketed or skewed, and only Hive itself can lay out its files"));
        }
        for (name, _) in &self.types {
            require_column(names(), name).map_err(|error| error.context(Setting("column_types")))?;
        }
        let mut keys = Vec::new();
        for (key, column) in self.keys(table)?.iter().zip(&table.keys) {
            match (&key.value, find_column(names(), &key.name)) {
                (None, Some(index)) => keys.push((column.clone(), index)),
                (Some(_), None) => {}
                (None, None) => {
                    let name = &key.name;
                    return Err(Error::usage(format!(
                        "it is partitioned by {name}, which is no column of the source; give {} {name} and its value",
                        Setting("PartitionKey")
                    )));
                }
                (Some(_), Some(_)) => {
                    return Err(Error::usage(format!(
                        "the partition key {} is also a column; leave its value out, or the column",
                        key.name
                    )));
                }
            }
        }
        let taken: Vec<usize> = keys.iter().map(|(_, index)| *index).collect();
        let columns = &mut table.storage.columns;
        let mut matches = match_columns(source, &taken, columns)?;
        let avro_names = self.avro_names(&stored)?;
        for (index, field) in source.fields().iter().enumerate() {
            if !taken.contains(&index) && !matches.contains(&Some(index)) {
                if !self.adds_columns || !avro_names.is_empty() {
                    return Err(unmatched(field.name(), columns));
                } else if !spark_defaults(&stored)?.is_empty() {
                    return Err(Error::usage(format!(
                        "Spark would forget the defaults of its columns; add the column {} in Spark",
                        field.name()
                    )));
                }
                columns.push(self.new_column(field, stored.kind)?);
                matches.push(Some(index));
            }
        }
        if let Some(lacking) = matches.iter().position(Option::is_none).filter(|_| exists && !self.is_hcatalog) {
            let name = &columns[lacking].name;
            return Err(Error::usage(format!(
                "the source has no column {name}; select NULL AS {name} in a query to leave it empty"
            )));
        }
        let all = columns.iter().zip(matches).chain(keys.iter().map(|(column, index)| (column, Some(*index))));
        let (mut fields, columns): (Vec<_>, _) =
            all.map(|(column, from)| Ok((fitted(column, source, from)?, from))).collect::<Result<_>>()?;
        for field in &mut fields {
            if let Some(own) = find_column(avro_names.iter().map(String::as_str), field.name()) {
                *field = field.clone().with_name(&avro_names[own]);
            }
        }
        let parser = Parser::strict(&TimeZone::UTC);
        Ok(Fit {
            schema: Arc::new(Schema::new(fields)),
            columns,
            keeps_digits: stored.kind == FormatKind::Text,
            parser,
        })
    }

    /// The fields of a table that has an Avro schema of its own. Unlike Hive's, their case counts.
    fn avro_names(&self, stored: &StorageFormat) -> Result<Vec<String>> {
        Ok(stored.avro_schema(&self.metastore)?.iter().flat_map(avro_schema::names).map(str::to_owned).collect())
    }

    fn files_of(&self, table: &TableDefinition) -> Result<FileTarget> {
        let (stored, partition_by) = (StorageFormat::of(table, &table.storage)?, self.keys(table)?);
        let own_codec = ["orc.compress", "parquet.compression"].iter().find_map(|key| stored.get(key));
        let directory = self.metastore.locate(&table.storage.location)?;
        let own = [directory.clone(), fixed_directory(&directory, &partition_by)?];
        let is_emptied = match &self.emptied {
            Some(emptied) => emptied.is_same(&own[0])? || emptied.is_same(&own[1])?,
            None => false,
        };
        Ok(FileTarget {
            directory,
            if_exists: match self.overwrites || is_emptied {
                _ if self.creation == Creation::Anew => IfExists::Replace,
                true if partition_by.is_empty() => IfExists::Replace,
                true => IfExists::ReplacePartitions,
                false => IfExists::Append,
            },
            format: stored.format(&self.files.format)?,
            codec: self
                .files
                .codec
                .or(own_codec.and_then(|name| Codec::named(&name.to_lowercase().replace("zlib", "deflate")))),
            types: Types::Hive,
            partition_by,
            ..self.files.clone()
        })
    }

    fn plan_table(&self, source: SchemaRef, zone: AskZone<'_>) -> Result<Box<dyn TargetPlan>> {
        let found = self.metastore.table(&self.name)?;
        let mut table = match &found {
            None if self.creation == Creation::Never => {
                return Err(Error::usage(format!("there is no such table; {} creates it", Setting("creation"))));
            }
            Some(table) if self.creation != Creation::Anew => table.clone(),
            _ => self.new_table(&source)?,
        };
        let exists = found.is_some() && self.creation != Creation::Anew;
        let mut fit = self.fit(&mut table, &source, exists)?;
        let files = self.files_of(&table)?;
        let (directory, job) = (files.directory.clone(), ladle_core::digest(&files.identity));
        if let Some(found) = found.as_ref().filter(|_| self.creation == Creation::Always)
            && found.properties.get(UNFILLED) != Some(&job)
            && !has_unfinished_commit(&directory)?
        {
            return Err(self.already_exists());
        }
        require_plain_files(&directory, &directory.list()?)?;
        let is_there =
            |old: &TableDefinition| self.metastore.is_same_place(&old.storage.location, &table.storage.location);
        let is_owned = found.as_ref().map_or(Ok(false), is_there)?;
        if exists && self.has_own_directory && !self.files.directory.is_same(&directory)? {
            log::warn!(
                "As in Sqoop, {} does not move a table that exists; the rows go to {directory}.",
                Setting("external_table_dir")
            );
        }
        let may_replace = self.overwrites || (files.if_exists != IfExists::Append && self.creation != Creation::Anew);
        // Dropping and creating replaces the whole directory.
        let written = if self.creation == Creation::Anew {
            directory.clone()
        } else {
            fixed_directory(&directory, &files.partition_by)?
        };
        // Another run creates the table before it publishes any file.
        if !exists && !is_owned && first_file(&written, &[])?.is_some() && !has_unfinished_commit(&directory)? {
            match self.metastore.table(&self.name)? {
                Some(_) if found.is_none() => return self.plan_table(source, zone),
                _ if may_replace => {}
                _ => {
                    return Err(Error::usage(format!(
                        "{written} holds files that are not the table's; {} replaces them",
                        Setting("IfExists::Replace")
                    )));
                }
            }
        }
        if exists && files.format.kind() != self.files.format.kind() {
            log::info!("The table is stored as {}, and so are the new files.", files.format.kind());
        }
        let changes_times = fit.schema.fields().iter().zip(&fit.columns).any(|(to, fitted)| {
            fitted.map(|from| source.field(from)).is_some_and(|from| {
                [from, to].iter().any(|field| SqlType::of(field).has_date() || SqlType::of(field).is_time())
                    && from.data_type() != to.data_type()
            })
        });
        if changes_times || source.fields().iter().any(|field| SqlType::of(field) == SqlType::Timestamp) {
            fit.parser.zone = zone()?;
        }
        let replaces = files.if_exists != IfExists::Append;
        let mut planned = files.plan_files(fit.schema.clone(), zone)?;
        let (metastore, name) = (self.metastore.clone(), self.name.clone());
        let listed = move || match metastore.table(&name)? {
            Some(_) => HiveTable::open(&metastore, &name, TextInput::default(), TimeZone::UTC)?.dataset(&[]),
            None => Ok(crate::files::Dataset::default()),
        };
        let catalog = Arc::new(HiveCatalog { target: self.clone(), planned: Some(table), job, replaces });
        planned.source = source;
        planned.table = Some(InTable { fit, catalog, listed: Arc::new(listed) });
        Ok(Box::new(planned))
    }
}

/// The table's directory, or the one in it that the first keys' fixed values name.
fn fixed_directory(table: &Location, keys: &[PartitionKey]) -> Result<Location> {
    let fixed: Vec<_> = keys.iter().map_while(|key| Some((key.name.clone(), Some(key.value.clone()?)))).collect();
    Ok(if fixed.is_empty() { table.clone() } else { table.join(&path_of(&fixed)?) })
}

/// As in Hive, `01` and `1` are one partition of a key that is a number.
fn usual_spelling(key: &Column, value: &str) -> Result<String> {
    let (field, mut faults) = (fitted(key, &Schema::empty(), None)?, Faults::for_fixed_target());
    let array = Parser::strict(&TimeZone::UTC).parse(&BinaryArray::from_iter_values([value]), &field, &mut faults)?;
    let batch = faults
        .into_batch(&Arc::new(Schema::new(vec![field])), vec![array])
        .map_err(|fault| Error::usage(format!("the partition's value does not fit: {fault}")))?;
    Ok(String::from_utf8_lossy(spell_values(&batch, 0, &TimeZone::UTC)?.value(0)).into_owned())
}

impl Target for HiveTarget {
    fn abilities(&self) -> &'static [Ability] {
        &[
            Ability::Append,
            Ability::Replace,
            Ability::Upsert,
            Ability::ChangeSchema,
            Ability::Checkpoint,
            Ability::Resume,
        ]
    }

    fn plan(&mut self, request: Request<'_>) -> Result<Box<dyn TargetPlan>> {
        let target = Self { files: self.files.for_request(&request), ..self.clone() };
        target.plan_table(request.schema, request.zone).map_err(|error| match error.kind() {
            ladle_core::ErrorKind::Usage => self.refusal(error),
            _ => error,
        })
    }

    fn plan_reading(&mut self, schema: SchemaRef, zone: &TimeZone, _: bool) -> Result<Box<dyn TargetPlan>> {
        let mut as_it_is = Self { creation: Creation::Never, is_hcatalog: true, adds_columns: false, ..self.clone() };
        as_it_is.plan(Request::new(schema, &mut || Ok(zone.clone())))
    }

    fn adapt_to(&mut self, source: &mut dyn SourceTable) -> Result<()> {
        source.comments().map(|comments| self.comments = comments)
    }

    fn replaces_rows(&self) -> bool {
        self.overwrites || self.creation == Creation::Anew
    }

    fn sharing(&self) -> Result<Sharing> {
        Ok(Sharing::OneCommit)
    }

    fn recover(&self, source: &str) -> Result<ladle_core::Stored> {
        let Some(table) = self.metastore.table(&self.name)? else { return Ok(ladle_core::Stored::default()) };
        let catalog = HiveCatalog { target: self.clone(), planned: None, job: String::new(), replaces: false };
        self.files_of(&table).map_err(|error| self.refusal(error))?.recover_with(source, Some(&catalog as &dyn Catalog))
    }

    fn inspect(&self, source: &str) -> Result<ladle_core::Stored> {
        let Some(table) = self.metastore.table(&self.name)? else { return Ok(ladle_core::Stored::default()) };
        self.files_of(&table).map_err(|error| self.refusal(error))?.inspect(source)
    }
}

impl fmt::Display for HiveTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the Hive table {}", self.name)
    }
}
