//! Opening a target, and refusing what it cannot do.

use jiff::tz::TimeZone;
use ladle_core::{Ability, Error, IfExists, Result, Setting, Target};
use ladle_databases::database::{DatabaseTarget, Destination, Load};
use ladle_lake::Opening;
use ladle_values::JavaType;

use super::databases::connect;
use super::schemes::{Connector, find};
use crate::context::Context;
use crate::spec::{DatabaseSpec, TableOptions, TargetOptions, TargetSpec};

/// What a job knows of the rows that it brings to a target.
#[derive(Default)]
pub(crate) struct Incoming<'a> {
    /// The table that they are imported from.
    pub table: Option<&'a str>,
    /// Tells a rerun of this job from other jobs. Its hash is stored, so its spelling never changes.
    pub identity: &'a str,
    pub is_incremental: bool,
    pub is_resumed: bool,
    /// For a database table: the types that its columns have in the rows, and the zone of their wall times.
    pub mappings: &'a [(String, JavaType)],
    pub zone: Option<TimeZone>,
}

pub(crate) fn open_target(spec: &TargetSpec, incoming: &Incoming<'_>, context: Context<'_>) -> Result<Box<dyn Target>> {
    let mut options = spec.options.clone();
    let target = match find(&spec.url).1 {
        Connector::Db(_) => Box::new(database_table(spec, options.table.take(), incoming, context)?),
        Connector::Lake(open, _) => open(&opening(spec, incoming, context)?, &mut options)?,
    };
    require_no_options(&options, target.as_ref())?;
    require_abilities(spec, incoming, target.as_ref())?;
    Ok(target)
}

pub(crate) fn opening<'a>(spec: &'a TargetSpec, incoming: &Incoming<'a>, context: Context<'a>) -> Result<Opening<'a>> {
    let unnamed = || Error::usage(format!("{} needs {}", Setting("query"), Setting("target.url")));
    Ok(Opening {
        name: find(&spec.url).2,
        named_after: spec.is_parent.then(|| incoming.table.ok_or_else(unnamed)).transpose()?,
        source_table: incoming.table,
        identity: incoming.identity,
        write: &spec.write,
        properties: context.site.properties(),
        job: context.job,
    })
}

/// The one place where a job's wishes are held against what its target can do.
pub(crate) fn require_abilities(spec: &TargetSpec, incoming: &Incoming<'_>, target: &dyn Target) -> Result<()> {
    let write = &spec.write;
    let replaces = matches!(write.if_exists, Some(IfExists::Replace | IfExists::ReplacePartitions));
    let needs = [
        (write.if_exists == Some(IfExists::Append), Ability::Append, "if_exists", "gain rows"),
        (write.if_exists == Some(IfExists::Fail), Ability::Replace, "if_exists", "be written as a whole"),
        (replaces, Ability::Replace, "if_exists", "have all its rows replaced"),
        (!write.merge_key.is_empty(), Ability::Upsert, "merge_key", "replace rows by their key"),
        (write.delete_column.is_some(), Ability::Delete, "delete_column", "delete rows"),
        (write.add_columns, Ability::ChangeSchema, "add_columns", "gain columns on request"),
        (incoming.is_incremental, Ability::Checkpoint, "incremental", "keep the mark of an increment"),
        (incoming.is_resumed, Ability::Resume, "resume", "keep the chunks of a failed run"),
    ];
    match needs.into_iter().find(|(is_asked, ability, ..)| *is_asked && !target.abilities().contains(ability)) {
        Some((_, _, setting, what)) => {
            Err(Error::usage(format!("{} cannot be followed, since {target} cannot {what}", Setting(setting))))
        }
        None => Ok(()),
    }
}

/// Refuses the groups of options that a target has left.
pub(crate) fn require_no_options(left: &TargetOptions, target: &dyn Target) -> Result<()> {
    let TargetOptions { files, hive, hbase, table } = left;
    let groups = [
        (files.is_some(), "files"),
        (hive.is_some(), "Hive"),
        (hbase.is_some(), "HBase"),
        (table.is_some(), "a database's table"),
    ];
    let unused = groups.into_iter().find(|(is_left, _)| *is_left);
    unused.map_or(Ok(()), |(_, kind)| Err(Error::usage(format!("{target} has no use for the options of {kind}"))))
}

fn database_table(
    spec: &TargetSpec,
    options: Option<TableOptions>,
    incoming: &Incoming<'_>,
    context: Context<'_>,
) -> Result<DatabaseTarget> {
    let unnamed = || Error::usage(format!("a database as a target needs {}", Setting("table")));
    let TableOptions { name, is_procedure, login, columns, update, staging, commit_every } =
        options.ok_or_else(unnamed)?;
    let ways = [is_procedure, update.is_some() || !spec.write.merge_key.is_empty(), staging.is_some()];
    if ways.iter().filter(|is_asked| **is_asked).count() > 1 || (update.is_some() && !spec.write.merge_key.is_empty()) {
        return Err(Error::usage("a procedure, an update, a merge key and a staging table exclude each other"));
    } else if is_procedure && columns.is_some() {
        return Err(Error::usage(format!("a procedure takes all its parameters, so leave out {}", Setting("columns"))));
    }
    let name = if spec.is_parent { incoming.table.ok_or_else(unnamed)?.to_owned() } else { name };
    let load = Load {
        destination: if is_procedure { Destination::Procedure(name) } else { Destination::Table(name) },
        columns,
        mappings: incoming.mappings.to_vec(),
        update,
        staging,
        commit_every: commit_every.map(usize::from),
        time_zone: incoming.zone.clone(),
    };
    Ok(DatabaseTarget::new(connect(&DatabaseSpec { url: spec.url.clone(), login }, context)?, load))
}
