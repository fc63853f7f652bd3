//! The flags for where rows go, as a target's spec.

use ladle_core::{Error, Result};
use ladle_jobs::spec::{
    Creation, DatabaseSpec, EmptiedDirectory, FileFormat, HBaseOptions, HiveOptions, IfExists, Spelling, StagingTable,
    TableOptions, TargetOptions, TargetSpec, Update, WriteOptions,
};
use ladle_lake::hive::TableName;

use super::{files, path, trimmed};
use crate::arguments::{NullMode, Output, TableWriting, TextOut, UpdateMode};
use crate::invocation::Invocation;

/// The flags that name a target in a lake, and what the tool adds to them.
pub struct LakeFlags<'a> {
    pub output: &'a Output,
    pub text: &'a TextOut,
    pub spelling: Spelling,
    /// Whether the rows are a table's, which a target can be named after.
    pub has_table: bool,
    /// Where such a directory goes.
    pub warehouse: Option<&'a str>,
    pub invocation: &'a Invocation,
}

impl<'a> LakeFlags<'a> {
    pub fn new(output: &'a Output, text: &'a TextOut, invocation: &'a Invocation) -> Self {
        Self { output, text, spelling: Spelling::Java, has_table: false, warehouse: None, invocation }
    }

    /// `None` if the flags name none, and there is no table to name one after.
    pub fn target(&self) -> Result<Option<TargetSpec>> {
        Ok(Some(match (&self.output.hbase.layout.hbase_table, &self.output.target_dir) {
            (Some(name), _) => self.hbase(name)?,
            _ if self.output.is_hive() => self.hive()?,
            (_, Some(directory)) => self.directory("target-dir", directory)?,
            _ if self.has_table => TargetSpec { is_parent: true, ..self.directory("warehouse-dir", self.parent())? },
            _ => return Ok(None),
        }))
    }

    fn parent(&self) -> &str {
        self.warehouse.unwrap_or(".")
    }

    pub fn directory(&self, flag: &str, directory: &str) -> Result<TargetSpec> {
        let output = self.output;
        let if_exists = match (output.append, output.delete_target_dir) {
            (true, _) => Some(IfExists::Append),
            (_, true) => Some(IfExists::Replace),
            _ if output.hive.hive_overwrite && !output.partition_by.is_empty() => Some(IfExists::ReplacePartitions),
            _ => None,
        };
        let files = Some(files::options(output, self.text, self.spelling, self.invocation)?);
        Ok(TargetSpec {
            write: WriteOptions { if_exists, ..WriteOptions::default() },
            options: TargetOptions { files, ..TargetOptions::default() },
            ..TargetSpec::new(path(flag, directory)?)
        })
    }

    pub fn hive(&self) -> Result<TargetSpec> {
        let (output, flags, access) = (self.output, &self.output.hive, &self.output.hive.access);
        let (is_hcatalog, database) = (access.hcatalog_table.is_some(), flags.hive_database.as_deref());
        let (name, is_parent) = match (access.hcatalog_name()?, &flags.hive_table) {
            (Some(name), _) => (name.to_string(), false),
            (None, Some(table)) => (TableName::new(database, table)?.to_string(), false),
            (None, None) if self.has_table => (database.unwrap_or("default").into(), true),
            (None, None) => return Err(Error::usage("the Hive table needs a name; give --hive-table")),
        };
        let creation = match is_hcatalog {
            true if flags.drop_and_create_hcatalog_table => Creation::Anew,
            true if !flags.create_hcatalog_table => Creation::Never,
            false if !flags.create_hive_table => Creation::IfAbsent,
            _ => Creation::Always,
        };
        let (mut files, fixed) =
            (files::options(output, self.text, self.spelling, self.invocation)?, access.partition_keys()?);
        files.partition_by.retain(|key| fixed.iter().all(|other| !other.name.eq_ignore_ascii_case(&key.name)));
        files.partition_by.splice(..0, fixed);
        if output.is_orc_by_default() {
            files.format = FileFormat::Orc;
        }
        // Sqoop's --target-dir only holds the files on their way into the table, and ladle needs no such place.
        let staging =
            output.target_dir.clone().map_or(EmptiedDirectory::In(self.parent().into()), EmptiedDirectory::At);
        let hive = HiveOptions {
            metastore: access.metastore(),
            creation,
            is_hcatalog,
            is_external: flags.hcatalog_external_table,
            external_table_dir: flags.external_table_dir.clone(),
            storage_stanza: flags
                .hcatalog_storage_stanza
                .clone()
                .filter(|_| is_hcatalog && creation != Creation::Never),
            column_types: access.map_column_hive.clone().map(|types| types.0).unwrap_or_default(),
            emptied: output.delete_target_dir.then_some(staging),
        };
        let if_exists = flags.hive_overwrite.then_some(IfExists::Replace).or(output.append.then_some(IfExists::Append));
        Ok(TargetSpec {
            url: format!("hive://{name}").into(),
            is_parent,
            write: WriteOptions { if_exists, add_columns: flags.add_columns, ..WriteOptions::default() },
            options: TargetOptions { files: Some(files), hive: Some(hive), ..TargetOptions::default() },
        })
    }

    fn hbase(&self, name: &str) -> Result<TargetSpec> {
        if !self.output.is_text() || !self.output.partition_by.is_empty() {
            return Err(Error::usage(
                "HBase's cells are text in one table; leave out the flags for files' formats and partitions",
            ));
        }
        let flags = &self.output.hbase;
        let hbase = HBaseOptions {
            mapping: flags.layout.mapping(&self.invocation.site),
            ignores_nulls: flags.hbase_null_incremental_mode == NullMode::Ignore,
            create_table: flags.hbase_create_table,
            regions: flags.hbase_regions.map(usize::from),
        };
        Ok(TargetSpec {
            write: WriteOptions { delete_column: flags.hbase_delete_column.clone(), ..WriteOptions::default() },
            options: TargetOptions { hbase: Some(hbase), ..TargetOptions::default() },
            ..TargetSpec::new(format!("hbase://{name}"))
        })
    }
}

/// `table` has its name, and what else only some tools say of it.
pub fn table(database: DatabaseSpec, table: TableOptions, flags: &TableWriting) -> TargetSpec {
    let inserts = flags.update_mode == UpdateMode::AllowInsert;
    let table = TableOptions {
        login: database.login,
        update: flags.update_key.as_deref().map(|key| Update { key: trimmed(key), inserts }),
        staging: flags.staging_table.clone().map(|table| StagingTable { table, clear: flags.clear_staging_table }),
        commit_every: flags.commit_every,
        ..table
    };
    TargetSpec {
        options: TargetOptions { table: Some(table), ..TargetOptions::default() },
        ..TargetSpec::new(database.url)
    }
}
