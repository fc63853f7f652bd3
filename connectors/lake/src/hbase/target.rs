//! An HBase table as a target. It has no commit: rows show as they are written, and a rerun converges.

use std::fmt;
use std::sync::Arc;

use arrow_array::{Array, BooleanArray, RecordBatch, new_null_array};
use arrow_schema::SchemaRef;
use jiff::tz::TimeZone;
use ladle_core::{
    Ability, Among, CommitGuard, Error, Job, NewCheckpoint, PartWriter, ReadBack, Request, Result, Sampler, Setting,
    Sharing, Sink, Source, SourceTable, Sources, SqlType, StagedSink, Step, Stored, Tally, Target, TargetPlan, Upsert,
    Volume, write_staged,
};
use ladle_values::Spelling;
use ladle_values::convert::{find_column, require_column};
use ladle_values::java_bytes::is_bytes;
use ladle_values::spell::Speller;

use super::client::cells::{Cell, CellType};
use super::client::{Cluster, Families, Mutations, ScanSpec, TableName};
use super::columns::{ColumnPlacement, Declared, Mapping, SEPARATOR, cells, families, require_families};
use super::distinct::DistinctKeys;
use super::encode::{row_keys, texts, truths};
use super::held::HeldRows;
use super::marks::{Lease, Marks};
use super::table::HBaseTable;

/// How many keys are drawn to choose a new table's regions.
const SAMPLE_KEYS: usize = 20_000;
const ROWS_PER_REGION: u64 = 250_000;
const MOST_REGIONS: u64 = 128;

#[derive(Clone)]
pub struct HBaseTarget {
    pub cluster: Cluster,
    pub name: TableName,
    pub mapping: Mapping,
    /// The source's unique key. A row key that contains it needs no check for duplicates.
    pub unique_key: Vec<String>,
    /// Columns that were read only for the row key, or for `deleted_if`.
    pub unstored: Vec<String>,
    /// A boolean column that marks the rows to delete.
    pub deleted_if: Option<String>,
    pub deletes_nulls: bool,
    pub creates: bool,
    /// How many regions a new table gets. If this is not set, the number follows from `estimated_rows`.
    pub regions: Option<usize>,
    pub estimated_rows: Option<u64>,
    pub sampler: Option<Sampler>,
    pub is_incremental: bool,
}

#[derive(Clone)]
struct PlannedTable {
    target: HBaseTarget,
    schema: SchemaRef,
    columns: Vec<Declared>,
    key: Vec<usize>,
    deleted_if: Option<usize>,
    zone: TimeZone,
}

impl HBaseTarget {
    /// Rows replace each other by their row key, so an upsert by other columns cannot be done.
    fn require_row_key(&self, upsert: &Upsert) -> Result<()> {
        let is_among = |names: &[String], others: &[String]| {
            names.iter().all(|name| find_column(others.iter().map(String::as_str), name).is_some())
        };
        let (key, row_key) = (&upsert.key, &self.mapping.key);
        let is_unique = !self.unique_key.is_empty() && is_among(&self.unique_key, key);
        if is_among(key, row_key) && (is_among(row_key, key) || is_unique) {
            return Ok(());
        }
        Err(Error::usage(format!(
            "HBase replaces rows by their row key, which is {}, and not by {}; name those columns with {}",
            row_key.join(","),
            Setting("merge_key"),
            Setting("mapping.key")
        )))
    }
}

impl Target for HBaseTarget {
    fn abilities(&self) -> &'static [Ability] {
        &[Ability::Append, Ability::Upsert, Ability::Delete, Ability::Checkpoint]
    }

    /// Settles the row key, and has the source read the columns that it and the deletes need.
    fn adapt_to(&mut self, source: &mut dyn SourceTable) -> Result<()> {
        let key = &mut self.mapping.key;
        if source.is_transformed() {
            if key.is_empty() {
                *key = source.key_and_size()?.0;
            }
            return Ok(());
        }
        (self.unique_key, self.estimated_rows) = source.key_and_size()?;
        if key.is_empty() {
            let split_column = source.split_column().and_then(|name| name.rsplit('.').next());
            *key = split_column.map_or(self.unique_key.clone(), |name| vec![name.to_owned()]);
            if split_column.is_some() {
                let (split_by, row_key) = (Setting("split_by"), Setting("mapping.key"));
                log::info!("As in Sqoop, the row key is the {split_by} column; {row_key} names another.");
            }
        }
        self.sampler = Some(source.sampler(key));
        self.unstored = key.iter().chain(&self.deleted_if).filter(|name| source.include(name)).cloned().collect();
        Ok(())
    }

    fn spelling(&self) -> Option<Spelling> {
        Some(Spelling::Java)
    }

    fn always_upserts(&self) -> bool {
        true
    }

    fn sharing(&self) -> Result<Sharing> {
        Ok(Sharing::Whole("HBase's own servers set the pace"))
    }

    fn plan_reading(&mut self, schema: SchemaRef, zone: &TimeZone, _: bool) -> Result<Box<dyn TargetPlan>> {
        Self { creates: false, ..self.clone() }.plan(Request::new(schema, &mut || Ok(zone.clone())))
    }

    /// A table that was dropped or emptied starts over.
    fn recover(&self, source: &str) -> Result<Stored> {
        let mut has_data = false;
        if self.cluster.has_table(&self.name)? {
            self.cluster.scan(
                &self.name,
                ScanSpec { only: Some(Vec::new()), is_short: true, ..ScanSpec::default() },
                &mut |_| {
                    has_data = true;
                    Ok(false)
                },
            )?;
        }
        let checkpoint = if has_data { Marks::of(&self.cluster, &self.name).read(source)? } else { None };
        Ok(Stored { has_data, checkpoint, ..Stored::default() })
    }

    fn plan(&mut self, request: Request<'_>) -> Result<Box<dyn TargetPlan>> {
        let Request { schema, zone, upsert, keeps_checkpoint } = request;
        upsert.iter().try_for_each(|upsert| self.require_row_key(upsert))?;
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let deleted_if = self.deleted_if.as_ref().map(|name| require_column(names(), name)).transpose()?;
        let unstored: Vec<String> = self.unstored.iter().chain(&self.deleted_if).cloned().collect();
        let (columns, key) = (self.mapping.declare(&schema, &unstored)?, self.mapping.key_columns(&schema)?);
        let wanted = families(&columns);
        if wanted.is_empty() && deleted_if.is_none() {
            return Err(Error::usage(format!(
                "every column is in the row key, and HBase keeps no row without a cell; add {}",
                Setting("mapping.stores_key")
            )));
        } else if let Some(bad) =
            wanted.iter().find(|family| !(1..=127).contains(&family.len()) || family.contains([':', '/', '\\']))
        {
            return Err(Error::usage(format!("{bad:?} is no name for a column family")));
        } else if !self.creates {
            require_families(&self.cluster, &self.name, &wanted, &format!("; {} creates it", Setting("create_table")))?;
        }
        // Java's bytes count every date and time from 1970 in UTC.
        let needs_zone = schema.fields().iter().any(|field| {
            let own = SqlType::of(field);
            own == SqlType::Timestamp || (is_bytes(field) && (own.has_date() || own.is_time()))
        });
        let zone = if needs_zone { zone()? } else { TimeZone::UTC };
        let target = Self { is_incremental: keeps_checkpoint, ..self.clone() };
        Ok(Box::new(PlannedTable { target, schema, columns, key, deleted_if, zone }))
    }
}

impl fmt::Display for HBaseTarget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the HBase table {}", self.name)
    }
}

impl PlannedTable {
    fn speller(&self) -> Speller {
        Speller { spelling: Spelling::Java, zone: self.zone.clone() }
    }

    /// Row keys that cut a sample of the source's into equal shares.
    fn splits(&self) -> Result<Vec<Vec<u8>>> {
        let HBaseTarget { regions, estimated_rows, sampler, mapping, .. } = &self.target;
        let regions =
            regions.unwrap_or((estimated_rows.unwrap_or(0).div_ceil(ROWS_PER_REGION)).min(MOST_REGIONS) as usize);
        let Some(sampler) = sampler.as_ref().filter(|_| regions > 1) else {
            return if regions > 1 {
                Err(Error::usage(format!(
                    "the keys of SQL's rows are not known beforehand; leave out {}",
                    Setting("regions")
                )))
            } else {
                Ok(Vec::new())
            };
        };
        let source = sampler(SAMPLE_KEYS as f64 / estimated_rows.unwrap_or(0).max(SAMPLE_KEYS as u64) as f64)?;
        let (key, mut keys, mut seen) = (mapping.key_columns(&source.schema())?, Vec::new(), 0);
        for partition in source.open(1, &Job::default())? {
            partition.read(&mut |batch| {
                let drawn = row_keys(&batch, &key, &self.speller());
                for key in
                    drawn.map_err(|error| error.locate(|row| ladle_core::describe_row(&batch, row)))?.iter().flatten()
                {
                    seen += 1;
                    match fastrand::usize(..seen) {
                        _ if keys.len() < SAMPLE_KEYS => keys.push(key.to_vec()),
                        place @ ..SAMPLE_KEYS => keys[place] = key.to_vec(),
                        _ => {}
                    }
                }
                Ok(())
            })?;
        }
        keys.sort();
        let mut splits: Vec<_> =
            (1..regions).filter_map(|share| keys.get(keys.len() * share / regions).cloned()).collect();
        splits.dedup();
        Ok(splits)
    }

    /// Returns whether the table is new.
    fn create(&self) -> Result<bool> {
        let (HBaseTarget { cluster, name, mapping, .. }, mut wanted) = (&self.target, families(&self.columns));
        if wanted.is_empty() {
            wanted.extend(mapping.family.clone());
        }
        if !cluster.has_table(name)? && cluster.create_table(name, &wanted, self.splits()?)? {
            log::info!("Created {} with {} region(s).", self.target, cluster.regions(name)?.len());
            return Ok(true);
        }
        let Families::Known(own) = cluster.families(name)? else { return Ok(false) };
        wanted.iter().filter(|family| !own.contains(family)).try_for_each(|family| cluster.add_family(name, family))?;
        Ok(false)
    }

    /// No row is written until there are `min_rows`.
    fn sink(mut self, min_rows: u64, job: &Job) -> Result<TableSink> {
        self.target.cluster = self.target.cluster.for_job(job);
        let is_new = self.target.creates && self.create()?;
        let HBaseTarget { cluster, name, unique_key, mapping, is_incremental, deletes_nulls, .. } = &self.target;
        cluster.regions(name)?;
        let is_in_key = |name: &String| find_column(mapping.key.iter().map(String::as_str), name).is_some();
        Ok(TableSink {
            lease: is_incremental.then(|| Marks::of(cluster, name).acquire_lease()).transpose()?,
            has_unique_parts: !unique_key.is_empty() && unique_key.iter().all(is_in_key),
            deletes_nulls: *deletes_nulls && !is_new,
            plan: self,
            keys: DistinctKeys::default(),
            held: HeldRows::until(min_rows),
            checkpoint: None,
            job: job.clone(),
        })
    }

    /// Rows that are deleted, or have no cell, are not there, and nor is a column that is not stored.
    fn as_stored(&self) -> Step {
        let plan = self.clone();
        Arc::new(move |batch| {
            let deleted = plan.deleted_rows(&batch)?;
            let is_stored = |row| {
                cells(&plan.columns).any(|(column, ..)| batch.column(column).is_valid(row))
                    && deleted.as_ref().is_none_or(|deleted| !deleted.value(row))
            };
            let columns = batch.columns().iter().zip(&plan.columns).map(|(array, column)| match column.place {
                ColumnPlacement::Nowhere => new_null_array(array.data_type(), array.len()),
                _ => array.clone(),
            });
            let (stored, rows) = (RecordBatch::try_new(batch.schema(), columns.collect())?, 0..batch.num_rows());
            Ok(arrow_select::filter::filter_record_batch(&stored, &rows.map(is_stored).collect())?)
        })
    }

    fn deleted_rows(&self, batch: &RecordBatch) -> Result<Option<BooleanArray>> {
        self.deleted_if.map(|column| truths(batch, column, &self.speller())).transpose()
    }
}

impl TargetPlan for PlannedTable {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn describe(&mut self, _: &Volume) -> Result<Vec<String>> {
        let cells: Vec<_> =
            cells(&self.columns).map(|(_, family, qualifier)| format!("{family}:{qualifier}")).collect();
        Ok(vec![format!(
            "{}, with the row key {} and the cells {}",
            self.target,
            self.target.mapping.key.join("_"),
            cells.join(", ")
        )])
    }

    fn write(&mut self, rows: Sources<'_>, volume: &Volume, guard: &dyn CommitGuard, job: &Job) -> Result<()> {
        write_staged(rows()?, Box::new(self.clone().sink(guard.min_rows(), job)?), volume.parts, guard, job)
    }

    fn read_back(&self) -> Result<ReadBack> {
        let (key, as_stored) = (Some(self.key.clone()), Some(self.as_stored()));
        Ok(ReadBack { key, among: Among::OtherKeys, as_stored, ..ReadBack::default() })
    }

    fn read(&self, _: &Job) -> Result<Box<dyn Source>> {
        let HBaseTarget { cluster, name, .. } = &self.target;
        let table = HBaseTable::open(cluster, name, Some(self.columns.clone()), self.zone.clone())?;
        Ok(Box::new(table.with_key_parts(self.key.len()).source()))
    }
}

struct TableSink {
    plan: PlannedTable,
    /// Whether no two rows have the same values in the row key's columns.
    has_unique_parts: bool,
    deletes_nulls: bool,
    keys: DistinctKeys,
    held: HeldRows,
    lease: Option<Lease>,
    checkpoint: Option<NewCheckpoint>,
    job: Job,
}

impl Sink for TableSink {
    fn writer(&self, _: usize) -> Result<Box<dyn PartWriter + '_>> {
        Ok(Box::new(RowWriter { sink: self, speller: self.plan.speller(), mutations: Mutations::default() }))
    }

    fn prepare(&mut self) -> Result<()> {
        self.keys.finish()
    }

    fn commit(self: Box<Self>) -> Result<()> {
        self.lease.iter().zip(&self.checkpoint).try_for_each(|(lease, new)| lease.store(&new.source, &new.checkpoint))
    }
}

impl StagedSink for TableSink {
    fn read_back(&self) -> Result<Box<dyn Source>> {
        self.plan.read(&self.job)
    }

    fn set_checkpoint(&mut self, checkpoint: NewCheckpoint) -> Result<()> {
        self.checkpoint = Some(checkpoint);
        Ok(())
    }
}

struct RowWriter<'a> {
    sink: &'a TableSink,
    speller: Speller,
    mutations: Mutations,
}

impl PartWriter for RowWriter<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        self.sink.held.pass(batch, &mut |batch| self.send(batch))
    }

    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl RowWriter<'_> {
    fn send(&mut self, batch: &RecordBatch) -> Result<()> {
        let (TableSink { plan, job, .. }, mutations) = (self.sink, &mut self.mutations);
        let keys = row_keys(batch, &plan.key, &self.speller)?;
        if !self.sink.has_unique_parts || plan.key.len() > 1 {
            // Distinct parts can join into one key only if one of them holds the separator.
            let is_ambiguous = |key: &[u8]| memchr::memchr_iter(SEPARATOR, key).count() >= plan.key.len();
            self.sink.keys.note(&keys, |key| !self.sink.has_unique_parts || is_ambiguous(key))?;
        }
        let columns = cells(&plan.columns).map(|(column, family, qualifier)| {
            let place = Cell { family: family.as_bytes(), qualifier: qualifier.as_bytes(), ..Cell::default() };
            Ok((place, texts(batch, column, &self.speller)?))
        });
        let (columns, deleted) = (columns.collect::<Result<Vec<_>>>()?, plan.deleted_rows(batch)?);
        let deletes_nulls = self.sink.deletes_nulls && columns.iter().any(|(_, values)| values.null_count() > 0);
        let mut empty_rows = 0;
        for row in 0..batch.num_rows() {
            let key = keys.value(row);
            if deleted.as_ref().is_some_and(|deleted| deleted.value(row)) {
                mutations.delete_row(key, row);
            } else {
                let values = columns.iter().filter(|(_, values)| values.is_valid(row));
                let values = values.map(|(place, values)| Cell { value: values.value(row), ..*place });
                empty_rows += u64::from(!mutations.add(CellType::Put, key, values, row));
                if deletes_nulls {
                    let nulls = columns.iter().filter(|(_, values)| values.is_null(row));
                    mutations.add(CellType::DeleteColumn, key, nulls.map(|(place, _)| *place), row);
                }
            }
            if mutations.is_full() || row + 1 == batch.num_rows() {
                job.add_bytes(mutations.send(&plan.target.cluster, &plan.target.name)?);
            }
        }
        job.tally(Tally::NoCell, "", empty_rows);
        job.tally(Tally::Deleted, "", deleted.map_or(0, |deleted| deleted.true_count() as u64));
        Ok(())
    }
}
