//! Opening a source that a URL names, for SQL or for an export.

use std::cell::RefCell;
use std::sync::Arc;

use arrow_schema::{Field, Schema};
use jiff::tz::TimeZone;
use ladle_core::{Error, FixedColumns, Result, Setting, Source, Table};
use ladle_databases::database::{Database, ReadOptions, Selection};
use ladle_lake::files::Dataset;
use ladle_lake::hbase::{self, HBaseTable};
use ladle_lake::hive::{self, HiveTable};
use ladle_values::JavaType;
use ladle_values::convert::find_column;

use super::databases::connect;
use super::declared;
use super::schemes::{Connector, UrlKind, find};
use crate::context::Context;
use crate::spec::{DatabaseSpec, SourceSpec};

/// Takes the URL without its scheme.
pub(super) type OpenSource = fn(&str, &SourceSpec, &SourceReading, Context<'_>) -> Result<(String, OpenedSource)>;

/// Gives a source for each attempt.
pub(crate) type Reopen = Box<dyn Fn() -> Box<dyn Source>>;

pub(crate) enum OpenedSource {
    /// Rows that have columns of their own.
    Table(Arc<dyn Table>),
    /// With the columns that a table or the user gives them, if any. They can also be read as a target's.
    Files(Dataset, Option<Vec<Field>>),
    /// Values that get their types only from a target's columns.
    Untyped(Box<dyn FnOnce(FixedColumns) -> Result<Reopen>>),
}

impl OpenedSource {
    pub fn into_table(self, zone: &TimeZone) -> Result<Arc<dyn Table>> {
        match self {
            Self::Table(table) => Ok(table),
            Self::Files(dataset, columns) => dataset.table(columns, zone.clone()),
            Self::Untyped(_) => Err(Error::internal("SQL was given a source with no types")),
        }
    }
}

/// How one job reads all its sources.
pub(crate) struct SourceReading {
    /// Its mappings are for the columns of any of the tables.
    pub read: ReadOptions,
    pub is_export: bool,
    /// Whether the target's columns will give the values their types.
    pub is_typed_by_target: bool,
    /// The columns of the mappings that some table has.
    pub mapped: RefCell<Vec<String>>,
}

impl SourceReading {
    pub fn new(read: ReadOptions) -> Self {
        Self { read, is_export: false, is_typed_by_target: false, mapped: RefCell::default() }
    }

    fn zone(&self) -> TimeZone {
        self.read.time_zone.clone().unwrap_or(TimeZone::UTC)
    }

    /// The mappings that are about these columns.
    pub fn mappings_for<'a>(&self, fields: impl Iterator<Item = &'a Field> + Clone) -> Vec<(String, JavaType)> {
        let mut mappings = self.read.mappings.clone();
        mappings.retain(|(name, _)| find_column(fields.clone().map(|field| field.name().as_str()), name).is_some());
        self.mapped.borrow_mut().extend(mappings.iter().map(|(name, _)| name.clone()));
        mappings
    }

    pub fn require_all_mapped(&self) -> Result<()> {
        match self.read.mappings.iter().find(|(name, _)| !self.mapped.borrow().contains(name)) {
            Some((name, _)) => Err(Error::usage(format!(
                "{} names {name}, which is no column of a database table here; to change the type of another column, \
                 write CAST({name} AS CHAR) in the query",
                Setting("map_column_java")
            ))),
            None => Ok(()),
        }
    }
}

/// The source in words, and itself. `name` is what SQL calls it.
pub(crate) fn open_source(
    spec: &SourceSpec,
    name: &str,
    reading: &SourceReading,
    context: Context<'_>,
) -> Result<(String, OpenedSource)> {
    require_used_fields(spec, reading)?;
    match find(&spec.url) {
        (_, Connector::Lake(_, open), place) => open(place, spec, reading, context),
        (_, Connector::Db(_), _) => {
            require_no_schema(spec)?;
            let database = connect(&DatabaseSpec { url: spec.url.clone(), login: spec.login.clone() }, context)?;
            let name = spec.table.as_deref().unwrap_or(name);
            let table = database_table(&database, name, reading, context)?;
            Ok((format!("{name} in {database}"), OpenedSource::Table(table)))
        }
    }
}

/// Refuses the fields that pick or place rows of another kind of source.
fn require_used_fields(spec: &SourceSpec, reading: &SourceReading) -> Result<()> {
    let (kind, hbase) = (UrlKind::of(&spec.url), &spec.hbase);
    let has_mapping = !hbase.key.is_empty() || hbase.family.is_some() || !hbase.places.is_empty();
    let refusals = [
        (spec.table.is_some() && !matches!(kind, UrlKind::Database(_)), "only a database's URL takes a table's name"),
        (
            !spec.partition.is_empty() && kind != UrlKind::Table("hive"),
            "a partition can be picked only in a Hive table; for files, name the partition's directory",
        ),
        (
            has_mapping && (kind != UrlKind::Table("hbase") || !reading.is_typed_by_target),
            "HBase's mapping is only for an HBase table that is exported with no SQL",
        ),
    ];
    refusals.into_iter().find(|(applies, _)| *applies).map_or(Ok(()), |(_, why)| Err(Error::usage(why)))
}

pub(crate) fn database_table(
    database: &Database,
    name: &str,
    reading: &SourceReading,
    context: Context<'_>,
) -> Result<Arc<dyn Table>> {
    let (mut selection, mut read) =
        (Selection::table(name), ReadOptions { mappings: Vec::new(), ..reading.read.clone() });
    context.assignment.narrow(&mut selection, &mut read);
    let table = database.table(selection.clone(), read.clone(), context.job)?;
    read.mappings = reading.mappings_for(table.schema().fields().iter().map(AsRef::as_ref));
    if read.mappings.is_empty() {
        return Ok(table);
    }
    drop(table);
    database.table(selection, read, context.job)
}

fn require_no_schema(spec: &SourceSpec) -> Result<()> {
    let refusal = || format!("the table has columns of its own, so leave out its {}", Setting("source_schema"));
    spec.source_schema.as_ref().map_or(Ok(()), |_| Err(Error::usage(refusal())))
}

pub(super) fn files(
    path: &str,
    spec: &SourceSpec,
    _: &SourceReading,
    context: Context<'_>,
) -> Result<(String, OpenedSource)> {
    let place = context.site.locate(path)?;
    let columns = spec.source_schema.as_deref().map(declared::columns).transpose().map_err(Error::usage)?;
    let dataset = context.assignment.narrow_files(Dataset::list(&place, spec.text.clone())?);
    Ok((place.to_string(), OpenedSource::Files(dataset, columns)))
}

pub(super) fn hive(
    name: &str,
    spec: &SourceSpec,
    reading: &SourceReading,
    context: Context<'_>,
) -> Result<(String, OpenedSource)> {
    require_no_schema(spec)?;
    let (name, metastore) = (hive::TableName::new(None, name)?, spec.metastore.open(context.site.properties())?);
    let zone = if reading.is_export { TimeZone::UTC } else { reading.zone() };
    let table = HiveTable::open(&metastore, &name, spec.text.clone(), zone)?;
    let opened = if reading.is_export || !spec.partition.is_empty() {
        let dataset = table.dataset(&table.fixing(&spec.partition)?)?;
        let columns = table.schema().fields().iter().map(|field| field.as_ref().clone()).collect();
        OpenedSource::Files(context.assignment.narrow_files(dataset), Some(columns))
    } else {
        // SQL then lists only the partitions that its filters leave.
        OpenedSource::Table(Arc::new(table))
    };
    Ok((format!("the Hive table {name}"), opened))
}

/// With neither declared columns nor a target's, it has a row for each cell.
pub(super) fn hbase(
    name: &str,
    spec: &SourceSpec,
    reading: &SourceReading,
    context: Context<'_>,
) -> Result<(String, OpenedSource)> {
    let columns = spec.source_schema.as_deref().map(declared::hbase_columns).transpose().map_err(Error::usage)?;
    let (cluster, table) = (hbase::cluster(context.site.properties(), context.job)?, hbase::TableName::new(name)?);
    let mut mapping = spec.hbase.clone();
    let opened = match reading.is_typed_by_target {
        false => OpenedSource::Table(Arc::new(HBaseTable::open(&cluster, &table, columns, reading.zone())?)),
        true => OpenedSource::Untyped(Box::new(move |FixedColumns { columns, key, zone, .. }| {
            if mapping.key.is_empty() {
                mapping.key = key;
            }
            let fields = columns.into_iter().filter_map(|(field, takes_value)| takes_value.then_some(field));
            let schema = Schema::new(fields.collect::<Vec<_>>());
            let table = HBaseTable::mapped(&cluster, &table, mapping, &schema, zone)?;
            Ok(Box::new(move || Box::new(table.source())))
        })),
    };
    Ok((format!("the HBase table {name}"), opened))
}
