//! The flags that a tool takes and that its other flags leave with nothing to do. None is passed over in silence.

use clap::{Args, Command};
use ladle_core::{Error, Result};
use ladle_jobs::spec::Dialect;

use crate::arguments::{
    Export, HiveAccess, Import, JobTool, Merge, NullMode, Output, Sql, TableWriting, TextIn, TextOut, UpdateMode,
};
use crate::invocation::Invocation;
use crate::specs::sql::SourceFlag;

#[derive(Clone, Copy)]
enum Verdict {
    Refused,
    /// Sqoop ignores it, but the rows would not end up as it asks. It passes only when ladle is run as `sqoop`.
    Misleading,
    /// Sqoop ignores it, and scripts give it to every job.
    Harmless,
}

use Verdict::{Harmless, Misleading, Refused};

/// Refuses the first unused flag that must not pass, and returns a warning for each of the others.
pub fn check(tool: &JobTool, invocation: &Invocation) -> Result<Vec<String>> {
    let mut flags = Flags { invocation, warnings: Vec::new() };
    match tool {
        JobTool::Import(import) => flags.import(import),
        JobTool::ImportAllTables(all) => flags.all_tables(&all.import),
        JobTool::Verify(verify) => flags.verify(&verify.import, verify.against.is_some()),
        JobTool::CreateHiveTable(_) => flags.create_hive_table(),
        JobTool::Export(export) => flags.export(export),
        JobTool::Sql(sql) => flags.sql(sql),
        JobTool::Merge(merge) => flags.merge(merge),
    }?;
    if invocation.is_typed("jar-file") {
        flags.warnings.push("--jar-file is not loaded. Delimiters and mappings come from the flags alone.".into());
    }
    Ok(flags.warnings)
}

struct Flags<'a> {
    invocation: &'a Invocation,
    warnings: Vec<String>,
}

/// The long names of a group's flags, with spaces between them.
fn group<Group: Args>(but: &[&str]) -> String {
    let command = Group::augment_args(Command::new(""));
    let names = command.get_arguments().filter_map(|flag| flag.get_long()).filter(|name| !but.contains(name));
    names.collect::<Vec<_>>().join(" ")
}

impl Flags<'_> {
    fn typed<'n>(&self, names: &'n str) -> Vec<&'n str> {
        names.split_whitespace().filter(|name| self.invocation.is_typed(name)).collect()
    }

    /// If the rule `applies`, gives its verdict on each of the `names` that was typed. `why` ends the sentence.
    fn rule(&mut self, applies: bool, verdict: Verdict, names: &str, why: &str) -> Result<()> {
        for flag in self.typed(names).into_iter().filter(|_| applies) {
            match (verdict, self.invocation.is_run_as_sqoop) {
                (Harmless, _) | (Misleading, true) => {
                    self.warnings.push(format!("As in Sqoop, --{flag} does nothing {why}."))
                }
                _ => return Err(Error::usage(format!("--{flag} cannot be followed {why}"))),
            }
        }
        Ok(())
    }

    /// The same for a refusal whose `reason` is a sentence of its own.
    fn refuse(&self, applies: bool, names: &str, reason: &str) -> Result<()> {
        let flag = self.typed(names).into_iter().find(|_| applies);
        flag.map_or(Ok(()), |flag| Err(Error::usage(format!("--{flag} cannot be followed, since {reason}"))))
    }

    fn lake_target(&mut self, output: &Output) -> Result<()> {
        let (hive, is_hive, is_hbase) = (&output.hive, output.is_hive(), output.is_hbase());
        let is_hcatalog = hive.access.hcatalog_table.is_some();
        let replaces_partitions = !output.partition_by.is_empty();

        let why = "without --hive-import";
        self.rule(!is_hive, Refused, "external-table-dir add-columns", why)?;
        self.rule(!is_hive && !replaces_partitions, Harmless, "hive-overwrite", why)?;
        self.rule(
            !is_hive,
            Harmless,
            "hive-table hive-database create-hive-table map-column-hive hive-partition-key",
            why,
        )?;
        self.rule(!is_hcatalog, Misleading, "hcatalog-database hcatalog-storage-stanza", "without --hcatalog-table")?;

        let why = "with --hcatalog-table";
        self.rule(is_hcatalog, Harmless, "hive-table create-hive-table", why)?;
        self.rule(is_hcatalog, Misleading, "hive-database", why)?;
        let creates = hive.create_hcatalog_table || hive.drop_and_create_hcatalog_table;
        let names = "hcatalog-storage-stanza hcatalog-external-table";
        self.rule(is_hcatalog && !creates, Harmless, names, "without --create-hcatalog-table")?;

        let (why, ignores_nulls) =
            ("without --hbase-table", output.hbase.hbase_null_incremental_mode == NullMode::Ignore);
        self.rule(!is_hbase, Refused, "hbase-regions", why)?;
        self.rule(!is_hbase, Misleading, "hbase-create-table hbase-row-key", why)?;
        self.rule(!is_hbase && ignores_nulls, Misleading, "hbase-null-incremental-mode", why)?;

        let why = "with --hbase-table";
        self.rule(is_hbase, Refused, "types allow-ambiguous-text", why)?;
        self.rule(is_hbase, Harmless, "target-dir delete-target-dir compress compression-codec", why)?;
        self.rule(
            is_hbase,
            Harmless,
            "null-string null-non-string hive-drop-import-delims hive-delims-replacement",
            why,
        )?;

        let appends = self.invocation.is_typed("append");
        self.rule(appends && (replaces_partitions || is_hive), Refused, "hive-overwrite", "with --append")?;
        self.rule(appends, Refused, "drop-and-create-hcatalog-table", "with --append")?;
        let has_other_format = !self.typed("as-textfile as-sequencefile as-parquetfile as-avrodatafile").is_empty();
        self.rule(has_other_format, Refused, "as-orcfile", "with another format")
    }

    fn import(&mut self, flags: &Import) -> Result<()> {
        self.lake_target(&flags.output)?;
        let is_incremental = flags.increments.incremental.is_some();
        self.rule(!is_incremental, Refused, "late-window", "without --incremental")?;
        self.rule(!is_incremental, Harmless, "last-value", "without --incremental")?;
        let is_directory = !flags.output.is_hive() && !flags.output.is_hbase();
        let reads_old_text = is_directory && (is_incremental || !flags.increments.merge_key.is_empty());
        self.refuse(!reads_old_text, "old-columns", "it is for --incremental or --merge-key into a directory")
    }

    fn all_tables(&mut self, flags: &Import) -> Result<()> {
        let singles = "table query columns boundary-query transform target-dir hive-table hcatalog-table external-table-dir \
            hbase-table last-value resume cluster";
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
        if has_two_directories { Ok(()) } else { self.import(flags) }
    }

    fn create_hive_table(&self) -> Result<()> {
        let names = "hbase-table target-dir append delete-target-dir add-columns drop-and-create-hcatalog-table";
        self.refuse(true, names, "it is for import; create-hive-table only creates a table that is missing")
    }

    fn table_target(&mut self, flags: &TableWriting) -> Result<()> {
        let is_unused = flags.update_key.is_none() && flags.update_mode == UpdateMode::AllowInsert;
        self.rule(is_unused, Harmless, "update-mode", "without --update-key")
    }

    fn export(&mut self, flags: &Export) -> Result<()> {
        let (is_hive, is_hbase) = (flags.hive.hcatalog_table.is_some(), flags.hbase.hbase_table.is_some());
        let why = "without --hcatalog-table; for files, name the partition's directory";
        self.rule(!is_hive, Refused, "hcatalog-partition-keys hive-partition-key", why)?;
        self.refuse(is_hive, "source-schema", "a Hive table has its own columns; change them with --transform")?;
        self.rule(is_hbase, Refused, "header input-header", "with --hbase-table")?;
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
        let reads_files = SourceFlag::all(flags)?.iter().any(SourceFlag::has_files);
        self.refuse(!reads_files, &group::<TextIn>(&[]), "no --source names files")?;
        // The terminal always gets the columns' names.
        let writes_no_header = is_table || output.is_hive() || output.is_hbase() || !output.is_text();
        self.refuse(!reads_files && writes_no_header, "header", "no text file is read or written")?;
        self.lake_target(output)?;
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
