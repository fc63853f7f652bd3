//! An import: a database's table or query into any target.

use std::sync::Arc;

use arrow_schema::DataType;
use ladle_core::pinned::{list, optional, quoted};
use ladle_core::{Equality, Error, Result, Setting, Source, Table, Target, Upsert, WholeTable};
use ladle_databases::database::{Database, Product, ReadOptions, Rows, Selection};
use ladle_values::convert::find_column;

use super::source_table::ImportedTable;
use super::{increments, refuse_any, trimmed};
use crate::checks::Checks;
use crate::cluster::Client;
use crate::context::Context;
use crate::endpoints::{Incoming, connect, open_target};
use crate::events::{Event, Outcome};
use crate::incremental::Increment;
use crate::spec::{DatabaseSpec, Import, Url};
use crate::transfer::{DatabaseInput, Delivery, Input, QueryInput, Resume, Tables, Transfer, query_options};

/// An increment, and how many columns at the end are read only for its sake.
pub(super) type Narrowing = (Arc<Increment>, usize);

pub(super) fn run(spec: &Import, context: Context<'_>) -> Result<Outcome> {
    let selection = selection(spec)?;
    let (checks, database) = (Checks::new(&spec.options, None, context)?, database(spec, context)?);
    context.notify(Event::Connected(&database))?;
    Importer::new(spec, selection, &database, context)?.run(Delivery::new(&spec.target, &checks))
}

/// The import's database, or its shards as one.
pub(super) fn database(spec: &Import, context: Context<'_>) -> Result<Database> {
    let first = connect(&spec.database, context)?;
    if spec.reading.through_connectorx && first.product() == Product::Postgres {
        return Err(Error::usage(format!("{} is for MySQL and MariaDB; leave it out", Setting("through_connectorx"))));
    }
    let Some(shards) = spec.shards.as_ref().filter(|shards| shards.column.is_some() || !shards.others.is_empty())
    else {
        return Ok(first);
    };
    let other = |url: &Url| connect(&DatabaseSpec { url: url.clone(), ..spec.database.clone() }, context);
    let databases = [Ok(first)].into_iter().chain(shards.others.iter().map(other)).collect::<Result<Vec<_>>>()?;
    if databases.len() > 1 && spec.incremental.is_some() {
        return Err(Error::usage(format!(
            "each shard needs a mark of its own, so run {} once for each, into the same target, starting with {} null",
            Setting("incremental"),
            Setting("last_value")
        )));
    }
    let names = shards.names.clone().unwrap_or_else(|| databases.iter().map(Database::to_string).collect());
    if names.len() != databases.len() {
        let (setting, counts) = (Setting("shards.names"), [names.len(), databases.len()]);
        return Err(Error::usage(format!("{setting} has {} name(s) for {} shard(s)", counts[0], counts[1])));
    }
    Database::shards(names.into_iter().zip(databases).collect(), shards.column.clone())
}

pub(super) fn selection(spec: &Import) -> Result<Selection> {
    let given = |text: &Option<String>| text.clone().filter(|text| !text.trim().is_empty());
    let (columns, [table, query]) = (spec.columns.as_deref().map(trimmed), [Setting("table"), Setting("query")]);
    let rows = match (given(&spec.table), given(&spec.query)) {
        (Some(_), Some(_)) => return Err(Error::usage(format!("{table} and {query} exclude each other"))),
        (Some(name), None) => Rows::Table { name, columns, filter: given(&spec.filter) },
        (None, Some(sql)) => {
            if columns.is_some() || spec.filter.is_some() {
                let (filter, columns) = (Setting("filter"), Setting("columns"));
                log::warn!("As in Sqoop, {filter} and {columns} do not apply to {query}. Write them into the query.");
            }
            Rows::Query(sql)
        }
        (None, None) => {
            return Err(Error::usage(format!("{table} or {query} is missing or empty; is a shell variable unset?")));
        }
    };
    let (split_by, boundary_query) = (given(&spec.split_by), given(&spec.boundary_query));
    Ok(Selection { rows, split_by, boundary_query, condition: None, limit: None })
}

fn identity(spec: &Import, database: &Database) -> String {
    let text = |text: &Option<String>| optional(text.as_deref().map(quoted));
    let columns = optional(spec.columns.as_ref().map(|names| list(names.iter().map(|name| quoted(name)))));
    let source = [
        text(&spec.table),
        text(&spec.query),
        columns,
        text(&spec.filter),
        text(&spec.boundary_query),
        text(&spec.transform),
    ];
    format!("{database} ({})", source.join(", "))
}

/// One table or query, and the target that is open for it.
pub(super) struct Importer<'a> {
    pub spec: &'a Import,
    pub database: &'a Database,
    pub selection: Selection,
    pub read: ReadOptions,
    pub target: Box<dyn Target>,
    pub context: Context<'a>,
}

impl<'a> Importer<'a> {
    pub fn new(
        spec: &'a Import,
        mut selection: Selection,
        database: &'a Database,
        context: Context<'a>,
    ) -> Result<Self> {
        let mut read = spec.reading.for_driver()?;
        let incoming = Incoming {
            table: spec.table.as_deref(),
            identity: &identity(spec, database),
            is_incremental: spec.incremental.is_some(),
            is_resumed: spec.resume,
            zone: read.time_zone.clone(),
            ..Incoming::default()
        };
        let mut target = open_target(&spec.target, &incoming, context)?;
        // SQL takes values in their own types.
        read.spelling = target.spelling().filter(|_| spec.transform.is_none());
        target.adapt_to(&mut ImportedTable {
            spec,
            database,
            selection: &mut selection,
            read: &read,
            job: context.job,
        })?;
        Ok(Self { spec, database, selection, read, target, context })
    }

    pub fn run(mut self, delivery: Delivery<'_>) -> Result<Outcome> {
        let Self { spec, database, context, .. } = self;
        let (table, merges) = (spec.table.as_deref(), !spec.target.write.merge_key.is_empty());
        self.require_resumable()?;
        if let Some(client) =
            Client::of(context)?.filter(|_| !spec.options.dry_run && (spec.incremental.is_some() || merges))
        {
            context.notify(Event::Beginning { table })?;
            let checkpoint = client.run_whole("an increment or a merge needs all its rows in one place")?;
            return Ok(Outcome {
                source: database.to_string(),
                target: self.target.to_string(),
                checkpoint,
                ..Outcome::default()
            });
        }
        context.assignment.narrow(&mut self.selection, &mut self.read);
        let narrowing = increments::begin(&mut self)?;
        let equalities = self.equalities()?;
        let (input, own_key): (Box<dyn Input>, _) = match &spec.transform {
            Some(sql) => (Box::new(self.transformed(sql, narrowing.clone())?), Vec::new()),
            None => {
                let (selection, read, parts) = (self.selection.clone(), self.read.clone(), spec.options.num_mappers);
                let input = DatabaseInput::open(database, selection, read, narrowing.clone(), parts, context.job)?;
                let key = input.key.clone();
                (Box::new(input), key)
            }
        };
        let upsert = merges.then(|| self.upsert(&own_key, equalities));
        let Self { selection, read, target, .. } = self;
        let resume = spec.resume.then(|| Resume { database: database.clone(), selection, read });
        let delivery = Delivery { increment: narrowing.as_ref().map(|(increment, _)| increment.as_ref()), ..delivery };
        let outcome = Transfer { input, target, upsert, resume, table, delivery }.run(context)?;
        Ok(Outcome { source: database.to_string(), ..outcome })
    }

    fn require_resumable(&self) -> Result<()> {
        let Import { resume, incremental, transform, target, options, .. } = self.spec;
        let need_all_rows = [
            ("incremental", incremental.is_some()),
            ("merge_key", !target.write.merge_key.is_empty()),
            ("transform", transform.is_some()),
            ("cluster", options.cluster.is_some()),
        ];
        if *resume { refuse_any(&need_all_rows, &format!("cannot be used with {}", Setting("resume"))) } else { Ok(()) }
    }

    /// The rows after the import's SQL.
    pub fn transformed(&self, sql: &str, narrowing: Option<Narrowing>) -> Result<QueryInput> {
        let options = query_options(&self.spec.options, self.read.time_zone.clone(), Some(self.database))?;
        let tables = Tables::in_flight(self.spec.table.as_deref(), self.table(narrowing)?);
        QueryInput::plan(sql, &tables, options, self.read.consistency)
    }

    fn table(&self, narrowing: Option<Narrowing>) -> Result<Arc<dyn Table>> {
        let (database, job) = (self.database.clone(), self.context.job.clone());
        let (selection, read) = (self.selection.clone(), self.read.clone());
        let whole = database.table(selection.clone(), read.clone(), &job)?;
        let Some((increment, extra_columns)) = narrowing else { return Ok(whole) };
        let columns: Vec<usize> = (0..whole.schema().fields().len() - extra_columns).collect();
        let open = move || {
            Ok(increment.filter(database.source(&selection, &read, &job)?, extra_columns)? as Box<dyn Source + Send>)
        };
        Ok(Arc::new(WholeTable { schema: whole.schema().project(&columns)?.into(), open, described_by: Some(whole) }))
    }

    /// How the source compares the texts of the merge key.
    fn equalities(&self) -> Result<Vec<(String, Equality)>> {
        let Self { database, selection, context, .. } = self;
        let (key, mut equalities) = (trimmed(&self.spec.target.write.merge_key), Vec::new());
        if key.is_empty() {
            return Ok(equalities);
        }
        let schema =
            database.source(selection, &ReadOptions { spelling: None, ..self.read.clone() }, context.job)?.schema();
        for name in key {
            let place = find_column(schema.fields().iter().map(|field| field.name().as_str()), &name);
            if let Some(field) = place.map(|at| schema.field(at)).filter(|field| *field.data_type() == DataType::Utf8) {
                equalities.extend(database.equality(selection, field.name(), context.job)?.map(|own| (name, own)));
            }
        }
        Ok(equalities)
    }

    /// `own_key` is the source's.
    fn upsert(&self, own_key: &[String], equalities: Vec<(String, Equality)>) -> Upsert {
        let mut key = trimmed(&self.spec.target.write.merge_key);
        let is_in = |key: &[String], name: &str| find_column(key.iter().map(String::as_str), name).is_some();
        // Shards may repeat each other's keys. A target that has a key of its own notices that by itself.
        let shard_column = self.spec.shards.as_ref().and_then(|shards| shards.column.clone());
        key.extend(shard_column.filter(|name| !is_in(&key, name) && !self.target.always_upserts()));
        let is_unique = !own_key.is_empty() && own_key.iter().all(|name| is_in(&key, name));
        let newest_by = self.spec.incremental.as_ref().map(|asked| increments::bare_name(&asked.check_column).into());
        Upsert { key, equalities, newest_by, is_unique, old_may_win: !own_key.is_empty() && !is_unique }
    }
}
