//! When each flag has nothing to do. The manual lists those that then pass, and a test holds the two together.

use clap::{Args, Command};
use ladle_core::{Error, Result};
use ladle_jobs::UrlKind;
use ladle_jobs::spec::Dialect;

use super::Flags;
use super::Verdict::{Harmless, Misleading, Refused};
use crate::arguments::{
    Export, HiveAccess, Import, JobTool, Merge, NullMode, Output, Sql, TableWriting, TextIn, TextOut, UpdateMode,
};
use crate::specs::sql::SourceFlag;

const DELIMITERS: &str = "fields-terminated-by lines-terminated-by enclosed-by optionally-enclosed-by escaped-by";
const LOGIN: &str = "username password prompt-password password-file password-alias connection-param-file";

/// The long names of a group's flags, with spaces between them.
fn group<Group: Args>(but: &[&str]) -> String {
    let command = Group::augment_args(Command::new(""));
    let names = command.get_arguments().filter_map(|flag| flag.get_long()).filter(|name| !but.contains(name));
    names.collect::<Vec<_>>().join(" ")
}

impl Flags<'_> {
    pub(super) fn tool(&mut self, tool: &JobTool) -> Result<()> {
        match tool {
            JobTool::Import(import) => self.import(import),
            JobTool::ImportAllTables(all) => self.all_tables(&all.import),
            JobTool::Verify(verify) => self.verify(&verify.import, verify.against.is_some()),
            JobTool::CreateHiveTable(create) => self.create_hive_table(&create.output),
            JobTool::Export(export) => self.export(export),
            JobTool::Sql(sql) => self.sql(sql),
            JobTool::Merge(merge) => self.merge(merge),
        }?;
        self.outranked("mysql-delimiters", DELIMITERS)?;
        self.outranked("enclosed-by", "optionally-enclosed-by")?;
        self.outranked("input-enclosed-by", "input-optionally-enclosed-by")?;
        self.outranked("relaxed-isolation", "consistency")?;
        self.outranked("hcatalog-partition-keys", "hive-partition-key hive-partition-value")?;
        self.outranked("as-parquetfile", "as-avrodatafile as-textfile as-sequencefile")?;
        self.outranked("as-avrodatafile", "as-textfile as-sequencefile")?;
        self.outranked("as-textfile", "as-sequencefile")
    }

    /// As in Sqoop, one flag wins over these others, whatever their order.
    fn outranked(&mut self, winner: &str, names: &str) -> Result<()> {
        self.rule(self.invocation.is_typed(winner), Harmless, names, &format!("beside --{winner}"))
    }

    fn engine(&mut self, has_sql: bool, is_on_cluster: bool) -> Result<()> {
        self.rule(!has_sql, Harmless, "memory-limit no-pushdown", "without --transform")?;
        self.rule(!is_on_cluster, Harmless, "cluster-key", "without --cluster")
    }

    /// The flags for written text, in a job that may write none.
    fn written_text(&mut self, output: &Output) -> Result<()> {
        let is_orc_by_default = output.is_orc_by_default();
        let (when, is_typed_format) = ("where no text files are written", !output.is_text());
        self.rule(is_typed_format || is_orc_by_default || output.is_hbase(), Harmless, &group::<TextOut>(&[]), when)?;
        self.rule(is_typed_format || is_orc_by_default, Harmless, "allow-ambiguous-text", when)?;
        self.rule(
            is_typed_format || output.is_hbase(),
            Harmless,
            "hive-drop-import-delims hive-delims-replacement",
            when,
        )?;
        self.rule(output.is_text() && !output.is_hive(), Harmless, "types", "for a directory of text")
    }

    fn lake_target(&mut self, output: &Output, is_hive: bool) -> Result<()> {
        let (hive, is_hbase) = (&output.hive, output.is_hbase());
        let is_hcatalog = hive.access.hcatalog_table.is_some();
        let replaces_partitions = !output.partition_by.is_empty();

        let why = "without --hive-import";
        self.rule(!is_hive, Refused, "external-table-dir", why)?;
        self.rule(!is_hive && !replaces_partitions, Harmless, "hive-overwrite", why)?;
        self.rule(
            !is_hive,
            Harmless,
            "hive-table hive-database create-hive-table map-column-hive hive-partition-key",
            why,
        )?;
        self.rule(!is_hive, Harmless, "hcatalog-partition-keys", why)?;
        let names = "hcatalog-database hcatalog-storage-stanza hcatalog-external-table create-hcatalog-table \
            drop-and-create-hcatalog-table";
        self.rule(!is_hcatalog, Misleading, names, "without --hcatalog-table")?;

        let why = "with --hcatalog-table";
        self.rule(is_hcatalog, Harmless, "hive-table create-hive-table", why)?;
        self.rule(is_hcatalog, Misleading, "hive-database", why)?;
        let creates = hive.create_hcatalog_table || hive.drop_and_create_hcatalog_table;
        let names = "hcatalog-storage-stanza hcatalog-external-table";
        self.rule(is_hcatalog && !creates, Harmless, names, "without --create-hcatalog-table")?;

        let (why, ignores_nulls) =
            ("without --hbase-table", output.hbase.hbase_null_incremental_mode == NullMode::Ignore);
        self.rule(!is_hbase, Refused, "hbase-regions hbase-map hbase-delete-column", why)?;
        self.rule(!is_hbase, Misleading, "hbase-create-table hbase-row-key column-family", why)?;
        self.rule(!is_hbase && ignores_nulls, Misleading, "hbase-null-incremental-mode", why)?;

        let why = "with --hbase-table";
        self.rule(is_hbase, Refused, "types allow-ambiguous-text", why)?;
        self.rule(is_hbase, Harmless, "target-dir warehouse-dir delete-target-dir compress compression-codec", why)?;

        let appends = self.invocation.is_typed("append");
        self.rule(appends && (replaces_partitions || is_hive), Refused, "hive-overwrite", "with --append")?;
        self.rule(appends, Refused, "drop-and-create-hcatalog-table", "with --append")?;
        let has_other_format = !self.typed("as-textfile as-sequencefile as-parquetfile as-avrodatafile").is_empty();
        self.rule(has_other_format, Refused, "as-orcfile", "with another format")
    }

    fn import(&mut self, flags: &Import) -> Result<()> {
        self.lake_target(&flags.output, flags.output.is_hive())?;
        self.rule(!flags.output.is_hive(), Refused, "add-columns", "without --hive-import")?;
        self.written_text(&flags.output)?;
        self.rule(!flags.output.is_hive(), Harmless, "hive-metastore hive-home", "without --hive-import")?;
        self.engine(flags.transform.is_some(), flags.distribution.cluster.is_some())?;
        let is_incremental = flags.increments.incremental.is_some();
        self.rule(!is_incremental, Refused, "late-window", "without --incremental")?;
        self.rule(!is_incremental, Harmless, "last-value", "without --incremental")?;
        let is_directory = !flags.output.is_hive() && !flags.output.is_hbase();
        let reads_old_text = is_directory && (is_incremental || !flags.increments.merge_key.is_empty());
        self.refuse(!reads_old_text, "old-columns", "it is for --incremental or --merge-key into a directory")
    }

    fn all_tables(&mut self, flags: &Import) -> Result<()> {
        // The library refuses the other flags for one table, which it sees in the spec.
        let singles = "query target-dir hive-table hcatalog-table hbase-table cluster";
        match self.typed(singles).first() {
            Some(flag) => {
                Err(Error::usage(format!("--{flag} is for one table; --warehouse-dir or --hive-import takes all")))
            }
            None => self.import(flags),
        }
    }

    fn verify(&mut self, flags: &Import, has_two_directories: bool) -> Result<()> {
        self.refuse(true, "dry-run explain", "verify changes nothing and has no plan to show")?;
        self.refuse(true, "cluster", "verify reads both sides on this machine")?;
        let names = "where boundary-query transform map-column-java shard-column incremental hive-import hcatalog-table hbase-table";
        self.refuse(has_two_directories, names, "--against compares two whole directories")?;
        if !has_two_directories {
            return self.import(flags);
        }
        let output = group::<Output>(&["target-dir", "as-textfile"]);
        let others = "connect relaxed-isolation reader consistency memory-limit no-pushdown last-value late-window \
            merge-key old-columns resume validate cluster-key";
        self.rule(true, Harmless, &format!("{output} {LOGIN} {others}"), "with --against")
    }

    fn create_hive_table(&mut self, output: &Output) -> Result<()> {
        let names = "hbase-table target-dir append delete-target-dir add-columns drop-and-create-hcatalog-table";
        self.refuse(true, names, "it is for import; create-hive-table only creates a table that is missing")?;
        self.lake_target(output, true)?;
        let names = "hive-overwrite compress compression-codec hive-drop-import-delims hive-delims-replacement allow-ambiguous-text relaxed-isolation";
        self.rule(true, Harmless, names, "where no rows are copied")?;
        self.rule(
            !output.is_text() || output.is_orc_by_default(),
            Harmless,
            &group::<TextOut>(&[]),
            "for a table that is not text",
        )
    }

    fn table_target(&mut self, flags: &TableWriting) -> Result<()> {
        self.rule(flags.staging_table.is_none(), Harmless, "clear-staging-table", "without --staging-table")?;
        let is_unused = flags.update_key.is_none() && flags.update_mode == UpdateMode::AllowInsert;
        self.rule(is_unused, Harmless, "update-mode", "without --update-key")
    }

    fn export(&mut self, flags: &Export) -> Result<()> {
        let (is_hive, is_hbase) = (flags.hive.hcatalog_table.is_some(), flags.hbase.hbase_table.is_some());
        let why = "without --hcatalog-table; for files, name the partition's directory";
        self.rule(!is_hive, Refused, "hcatalog-partition-keys hive-partition-key", why)?;
        self.refuse(is_hive, "source-schema", "a Hive table has its own columns; change them with --transform")?;
        self.rule(is_hbase, Refused, "header input-header", "with --hbase-table")?;
        let text = format!("{} {} max-record-size direct", group::<TextOut>(&[]), group::<TextIn>(&[]));
        self.rule(is_hbase, Harmless, &text, "with --hbase-table")?;
        self.rule(!is_hive, Harmless, "hcatalog-database hive-metastore hive-home", "without --hcatalog-table")?;
        self.rule(!is_hbase, Harmless, "hbase-row-key column-family", "without --hbase-table")?;
        self.rule(!is_hbase, Refused, "hbase-map", "without --hbase-table")?;
        let has_sql = flags.transform.is_some() || flags.source_schema.is_some();
        let when = "where SQL reads the table, by --source-schema or cell by cell";
        self.rule(is_hbase && has_sql, Harmless, "hbase-row-key column-family hbase-map", when)?;
        self.rule(true, Harmless, "map-column-hive relaxed-isolation", "in an export")?;
        self.engine(has_sql, flags.distribution.cluster.is_some())?;
        self.table_target(&flags.writing)
    }

    fn sql(&mut self, flags: &Sql) -> Result<()> {
        let (output, is_table) = (&flags.output, flags.target_table.is_some());
        let is_stored = output.target_dir.is_some() || output.is_hive() || output.is_hbase();
        // Bad records are also those of the files that are read, and Hive's tables may be read too.
        let (bad_records, metastore) = (["max-errors", "reject-dir"], ["hive-metastore", "hive-home"]);
        self.refuse(!is_table, &group::<TableWriting>(&bad_records), "it is for --target-table")?;
        self.refuse(!output.is_hive(), &group::<HiveAccess>(&metastore), "it is for --hive-import")?;
        self.refuse(!is_stored, &group::<Output>(&metastore), "it is for --target-dir, Hive or HBase")?;
        let why = "no text is written; the flags for the files that are read start with --input-";
        self.refuse(!is_stored || output.is_hbase() || !output.is_text(), &group::<TextOut>(&[]), why)?;
        self.refuse(!is_stored && !is_table, "validate max-rows-per-second", "the rows are only printed")?;
        let sources = SourceFlag::all(flags)?;
        let reads_files = sources.iter().any(SourceFlag::has_files);
        self.refuse(!reads_files, &group::<TextIn>(&[]), "no --source names files")?;
        // The terminal always gets the columns' names.
        let writes_no_header = is_table || output.is_hive() || output.is_hbase() || !output.is_text();
        self.refuse(!reads_files && writes_no_header, "header", "no text file is read or written")?;
        self.rule(!reads_files, Harmless, "input-header max-record-size", "where no --source names files")?;
        let uses_hive = output.is_hive() || sources.iter().any(|source| source.kind == UrlKind::Table("hive"));
        self.rule(!uses_hive, Harmless, &metastore.join(" "), "without a Hive table")?;
        let has_database = !flags.connection.connect.is_empty()
            || sources.iter().any(|source| matches!(source.kind, UrlKind::Database(_)));
        self.rule(!has_database, Harmless, &format!("{LOGIN} consistency relaxed-isolation"), "without a database")?;
        self.lake_target(output, output.is_hive())?;
        self.rule(!output.is_hive(), Refused, "add-columns", "without --hive-import")?;
        self.written_text(output)?;
        self.engine(true, flags.distribution.cluster.is_some())?;
        self.table_target(&flags.writing)
    }

    fn merge(&mut self, flags: &Merge) -> Result<()> {
        let (output, is_table) = (&flags.output, flags.onto.is_none());
        self.refuse(true, "hbase-table hbase-create-table", "a merge writes files or a Hive table")?;

        let why = "a merge keeps the older rows where they are";
        self.refuse(output.target_dir.is_none(), "hive-overwrite delete-target-dir", why)?;
        self.refuse(true, "create-hive-table create-hcatalog-table drop-and-create-hcatalog-table", why)?;
        self.refuse(true, "hcatalog-external-table hcatalog-storage-stanza", why)?;

        let why = "a merge into a Hive table changes that table's own files";
        self.refuse(is_table, "target-dir external-table-dir old-columns types", why)?;
        self.refuse(is_table, "as-textfile as-parquetfile as-avrodatafile as-orcfile as-sequencefile", why)?;
        self.refuse(is_table && !output.hive.add_columns, "map-column-hive", why)?;

        let names =
            "hive-import hive-table hive-database hcatalog-table hive-partition-key map-column-hive external-table-dir";
        self.refuse(!is_table, names, "--onto names a directory")?;
        self.rule(!is_table, Harmless, "hive-metastore hive-home add-columns", "with --onto")?;
        self.lake_target(output, is_table)?;
        respelled(flags).into_iter().try_for_each(|(name, differs)| {
            self.refuse(!is_table && differs, name, "a merge writes text as it reads it")
        })
    }
}

/// The flags for written text, each with whether it says otherwise than those for the text that is read.
fn respelled(flags: &Merge) -> [(&'static str, bool); 6] {
    let (read, written, plain) = (flags.text.dialect(), flags.text.output.dialect(), Dialect::PLAIN);
    let (nulls, read_nulls) = (flags.text.output.nulls(), flags.text.input(false).nulls);
    let differs = |test: &dyn Fn(&Dialect, &Dialect) -> bool| {
        read.as_ref().zip(written.as_ref()).is_some_and(|(read, own)| test(read, own))
    };
    // Where only another delimiter is given, the written text has the usual ones.
    [
        (
            "fields-terminated-by",
            differs(&|read, own| own.field != read.field && (own.field != plain.field || *own == plain)),
        ),
        ("lines-terminated-by", differs(&|read, own| ![read.line, plain.line].contains(&own.line))),
        ("enclosed-by", differs(&|read, own| own.enclose.is_some() && own.enclose != read.enclose)),
        ("escaped-by", differs(&|read, own| own.escape.is_some() && own.escape != read.escape)),
        ("null-string", nulls.string != read_nulls.string),
        ("null-non-string", nulls.non_string != read_nulls.non_string),
    ]
}
