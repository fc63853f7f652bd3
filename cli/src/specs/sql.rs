//! The flags of `sql`, as a spec.

use ladle_core::{Error, Result};
use ladle_jobs::spec::{
    DatabaseSpec, FileFormat, Login, NamedSource, Reading, RunOptions, SourceSpec, Sql, TableOptions, TargetSpec,
    Validation,
};
use ladle_jobs::{UrlKind, text_file};

use super::connection::{has_postgres, is_postgres, login};
use super::target::{self, LakeFlags};
use super::{checks, cluster, rejects, sql_options};
use crate::arguments;
use crate::invocation::Invocation;

/// The value of a `--source`, in its parts.
pub struct SourceFlag<'a> {
    pub name: &'a str,
    pub url: &'a str,
    pub kind: UrlKind,
    /// What follows `#` in a database's URL.
    pub table: Option<&'a str>,
}

impl<'a> SourceFlag<'a> {
    pub fn parse(value: &'a str) -> Result<Self> {
        let parts = value.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
        let (name, url) = parts.ok_or_else(|| Error::usage("--source is written NAME=URI"))?;
        let kind = UrlKind::of(url);
        Ok(match url.rsplit_once('#').filter(|_| matches!(kind, UrlKind::Database(_))) {
            Some((url, table)) => Self { name, url, kind, table: Some(table) },
            None => Self { name, url, kind, table: None },
        })
    }

    pub fn all(flags: &'a arguments::Sql) -> Result<Vec<Self>> {
        flags.source.iter().map(|value| Self::parse(value)).collect()
    }

    /// Whether its rows may be in text files.
    pub fn has_files(&self) -> bool {
        matches!(self.kind, UrlKind::Files | UrlKind::Table("hive"))
    }
}

pub fn sql(flags: &arguments::Sql, invocation: &Invocation) -> Result<Sql> {
    let named = SourceFlag::all(flags)?;
    let has_schema = has_postgres(&flags.connection) || named.iter().any(|source| is_postgres(source.url));
    if !invocation.extras.is_empty() && !has_schema {
        return Err(Error::usage("the words after -- are for PostgreSQL, which this query does not read"));
    }
    let query = flags.file.as_deref().map_or(Ok(flags.query.clone().unwrap_or_default()), text_file::read_text)?;
    let login = login(&flags.connection, has_schema, invocation)?;
    let database = flags.connection.connect.first().map(|url| DatabaseSpec { url: url.into(), login: login.clone() });
    let target = target(flags, database.clone(), invocation)?;
    let mut options = RunOptions {
        num_mappers: flags.num_mappers,
        dry_run: flags.engine.explain,
        sql: sql_options(&flags.engine),
        cluster: cluster(&flags.distribution, flags.writing.commit_each_task)?,
        ..checks(&flags.operation)?
    };
    if target.is_none() {
        (options.validate, options.max_rows_per_second) = (Validation::Off, None);
    }
    Ok(Sql {
        query,
        database,
        sources: sources(&named, &login, flags)?,
        reading: Reading {
            consistency: flags.snapshot.consistency(&flags.connection),
            map_column_java: flags.map_column_java.clone(),
            time_zone: flags.time_zone.clone(),
            through_connectorx: false,
        },
        target,
        rejects: rejects(&flags.writing),
        options,
    })
}

fn sources(named: &[SourceFlag<'_>], login: &Login, flags: &arguments::Sql) -> Result<Vec<NamedSource>> {
    let source = |flag: &SourceFlag<'_>| {
        let mut source = SourceSpec { table: flag.table.map(Into::into), ..SourceSpec::new(flag.url) };
        match flag.kind {
            // A URL with a login of its own does not get that of the flags.
            UrlKind::Database(_) if flag.url.contains('@') || flag.url.contains("user=") => {
                source.login.schema.clone_from(&login.schema)
            }
            UrlKind::Database(_) => source.login = login.clone(),
            UrlKind::Table("hive") => source.metastore = flags.output.hive.access.metastore(),
            _ => {}
        }
        if flag.has_files() {
            source.text = flags.text.input_only();
        }
        NamedSource { name: flag.name.into(), source }
    };
    let mut sources: Vec<NamedSource> = named.iter().map(source).collect();
    for schema in &flags.source_schema {
        let misnamed = || Error::usage("each --source-schema is written NAME=COLUMNS, for another NAME of --source");
        let (name, columns) = schema.split_once('=').ok_or_else(misnamed)?;
        let own = sources.iter_mut().find(|own| own.name == name && own.source.source_schema.is_none());
        own.ok_or_else(misnamed)?.source.source_schema = Some(columns.into());
    }
    Ok(sources)
}

fn target(
    flags: &arguments::Sql,
    database: Option<DatabaseSpec>,
    invocation: &Invocation,
) -> Result<Option<TargetSpec>> {
    if let Some((name, database)) = flags.target_table.clone().zip(database) {
        return Ok(Some(target::table(database, TableOptions { name, ..TableOptions::default() }, &flags.writing)));
    }
    let mut target = LakeFlags::new(&flags.output, &flags.text.output, invocation).target()?;
    if let Some(files) = target.as_mut().and_then(|target| target.options.files.as_mut())
        && let FileFormat::Text(text) = &mut files.format
    {
        text.has_header = flags.text.header && !flags.output.is_hive();
    }
    Ok(target)
}
