//! Merging by key. The new rows become files of their own; an old file that has one of their keys is written again
//! without those rows, and the others stay as they are.

use std::collections::hash_map::Entry;
use std::sync::{Arc, Mutex};

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use arrow_select::filter::filter_record_batch;
use ladle_core::spill::{Block, Spill};
use ladle_core::{
    Emit, Equality, Error, ErrorKind, IfExists, Job, Result, SqlType, Upsert, describe_row, in_parallel, lock,
};
use ladle_values::build::Faults;
use ladle_values::convert::{convert, find_column, require_column};
use ladle_values::digest::key_hashes;
use ladle_values::foreign_types::require_readable;
use ladle_values::order::ranks_as_spelled;
use ladle_values::parse::Parser;

use super::detect::FormatKind;
use super::existing::require_carried;
use super::listing::DataFile;
use super::partitions::path_of;
use super::planned::PlannedFiles;
use super::source::Wanted;
use super::staged::StagedFiles;

/// New rows beyond this wait on disk.
const MOST_HELD_BYTES: usize = 64 << 20;

pub(super) fn key_columns(upsert: &Upsert, schema: &Schema) -> Result<Vec<usize>> {
    let names = || schema.fields().iter().map(|field| field.name().as_str());
    upsert.key.iter().map(|name| require_column(names(), name).map_err(|error| error.context("cannot merge"))).collect()
}

pub struct Merging {
    /// Of the table's columns, with their types there.
    key: Vec<(usize, Arc<Field>)>,
    equalities: Vec<Option<Equality>>,
    /// The name of a column to rank by that the rows lack.
    newest_by: Option<Result<usize, String>>,
    is_unique: bool,
    parser: Parser,
    old: Vec<DataFile>,
    new: Mutex<NewRows>,
    spill: Spill,
}

#[derive(Default)]
struct NewRows {
    /// For each key, the rank and the number of its newest row.
    newest: foldhash::HashMap<u128, (i128, u64)>,
    rows: u64,
    held: Vec<Block>,
    held_bytes: usize,
    /// The blocks that have rows which newer ones replaced, and which rows those are.
    left_out: Vec<(Block, BooleanArray)>,
}

impl Merging {
    /// `None` where there are neither keys to merge by nor old files to give new columns.
    pub fn start(plan: &PlannedFiles) -> Result<Option<Self>> {
        let (target, merge) = (&plan.target, plan.target.merge.as_ref());
        if merge.is_none() && plan.old_columns.is_none() {
            return Ok(None);
        }
        let old = match &target.merges_onto {
            Some(onto) => plan.files_there(onto)?,
            None if target.if_exists == IfExists::Append => plan.files_there(&target.directory)?,
            None => Vec::new(),
        };
        let key = merge.map_or(Ok(Vec::new()), |merge| key_columns(merge, &plan.rows))?;
        let names = plan.rows.fields().iter().map(|field| field.name().as_str());
        plan.rows
            .fields()
            .iter()
            .try_for_each(|field| require_readable(field).map_err(|error| error.context("cannot merge")))?;
        let equality = |column: &usize| {
            let (field, known) = (plan.rows.field(*column), &merge?.equalities);
            let own =
                find_column(known.iter().map(|(name, _)| name.as_str()), field.name()).map(|at| known[at].1.clone());
            own.or((SqlType::of(field) == SqlType::Decimal || SqlType::of(field).is_time()).then_some(Equality::Digits))
        };
        Ok(Some(Self {
            equalities: key.iter().map(equality).collect(),
            key: key.into_iter().map(|column| (column, plan.rows.fields()[column].clone())).collect(),
            newest_by: merge
                .and_then(|merge| merge.newest_by.clone())
                .map(|name| find_column(names, &name).ok_or(name)),
            is_unique: merge.is_none_or(|merge| merge.is_unique),
            parser: Parser::strict(&plan.layout.zone),
            old,
            new: Mutex::default(),
            spill: Spill::default(),
        }))
    }

    /// `places` are those of the key's columns in the batch.
    fn keys(&self, batch: &RecordBatch, places: impl Iterator<Item = usize>) -> Result<Vec<u128>> {
        let mut faults = Faults::for_fixed_target();
        let columns = places.zip(&self.key).zip(&self.equalities).map(|((place, (_, field)), equality)| {
            let cells =
                convert(batch.column(place), batch.schema_ref().field(place), field, &self.parser, &mut faults)?;
            Ok(match equality.as_ref().zip(cells.as_string_opt()) {
                Some((equality, texts)) => Arc::new(equality.forms(texts)?) as ArrayRef,
                None => cells,
            })
        });
        key_hashes(&columns.collect::<Result<Vec<_>>>()?, batch.num_rows())
    }

    fn keys_of_whole_rows(&self, batch: &RecordBatch) -> Result<Vec<u128>> {
        self.keys(batch, self.key.iter().map(|(column, _)| *column))
    }

    /// Learns the keys of new rows. Returns whether it holds the rows back, to see which of them are the newest.
    pub fn note(&self, batch: &RecordBatch) -> Result<bool> {
        if self.key.is_empty() || (self.is_unique && self.old.is_empty()) {
            return Ok(false);
        }
        for (column, field) in &self.key {
            if let Some(row) =
                batch.column(*column).nulls().and_then(|nulls| nulls.iter().position(|is_valid| !is_valid))
            {
                return Err(Error::data(format!("the merge key {} is NULL", field.name())).at_row(row));
            }
        }
        let keys = self.keys_of_whole_rows(batch)?;
        let newest_by = self.newest_by.clone().and_then(Result::ok).filter(|_| !self.is_unique);
        let ranks = newest_by.map(|column| ranks_as_spelled(batch, column, &self.parser.zone)).transpose()?;
        let mut new = lock(&self.new);
        for (row, key) in keys.into_iter().enumerate() {
            let rank = ranks.as_ref().and_then(|ranks| ranks[row]).unwrap_or(i128::MIN);
            let version = (rank, new.rows + row as u64);
            match new.newest.entry(key) {
                Entry::Occupied(_) if let Some(Err(name)) = &self.newest_by => {
                    let message = format!("two rows have one merge key; import {name} too, which tells the newer");
                    return Err(Error::data(message).at_row(row));
                }
                Entry::Occupied(mut newest) => *newest.get_mut() = version.max(*newest.get()),
                Entry::Vacant(place) => drop(place.insert(version)),
            }
        }
        new.rows += batch.num_rows() as u64;
        if !self.is_unique {
            new.held_bytes += batch.get_array_memory_size();
            let block =
                if new.held_bytes <= MOST_HELD_BYTES { Block::Held(batch.clone()) } else { self.spill.put(batch)? };
            new.held.push(block);
        }
        Ok(!self.is_unique)
    }

    pub fn holds_rows(&self) -> bool {
        !lock(&self.new).held.is_empty()
    }

    fn read_old(
        &self,
        plan: &PlannedFiles,
        file: &DataFile,
        columns: Option<&[usize]>,
        job: &Job,
        emit: Emit<'_>,
    ) -> Result<()> {
        let may_have_header = file.may_have_header && !file.is_part();
        let (file, rows) = (DataFile { may_have_header, ..file.clone() }, self.carried_columns(plan));
        let zone = plan.table.as_ref().map_or(&plan.layout.zone, |table| &table.fit.parser.zone);
        let wanted = columns.map_or_else(|| Wanted::all(&rows, zone), |columns| Wanted::some(&rows, columns, zone));
        let outcome = plan
            .dataset(vec![file], plan.old_columns.clone())
            .read(wanted, &mut |batch| job.check().and_then(|()| emit(batch)));
        // The ways out of a bad record are an export's.
        outcome.map_err(|error| if error.kind() == ErrorKind::Data { Error::data(error.to_string()) } else { error })
    }

    /// Forgets the new rows that are older than one which is there.
    pub fn yield_to_old(&self, plan: &PlannedFiles, threads: usize, job: &Job) -> Result<()> {
        let may_win = plan.target.merge.as_ref().is_some_and(|merge| merge.old_may_win);
        let (Some(Ok(column)), true) = (self.newest_by.clone(), may_win) else { return Ok(()) };
        in_parallel(&self.old, threads, |file| {
            self.read_old(plan, file, None, job, &mut |batch| {
                let (keys, ranks) =
                    (self.keys_of_whole_rows(&batch)?, ranks_as_spelled(&batch, column, &self.parser.zone)?);
                let newest = &mut lock(&self.new).newest;
                for (key, rank) in keys.iter().zip(ranks) {
                    if newest.get(key).is_some_and(|(new, _)| Some(*new) < rank) {
                        newest.remove(key);
                    }
                }
                Ok(())
            })
        })
    }

    /// Emits the newest of the rows that were held back.
    pub fn release(&self, emit: Emit<'_>, job: &Job) -> Result<()> {
        let (mut new, mut number) = (lock(&self.new), 0..);
        for block in std::mem::take(&mut new.held) {
            job.check()?;
            let batch = self.spill.get(&block)?;
            let keys = self.keys_of_whole_rows(&batch)?.into_iter().zip(&mut number);
            let wins: Vec<bool> =
                keys.map(|(key, number)| new.newest.get(&key).is_some_and(|newest| newest.1 == number)).collect();
            if wins.contains(&false) {
                new.left_out.push((block, wins.iter().map(|wins| !wins).collect::<Vec<_>>().into()));
            }
            let newest = filter_record_batch(&batch, &wins.into())?;
            emit(newest.clone()).map_err(|error| error.locate(|row| describe_row(&newest, row)))?;
        }
        job.tally(ladle_core::Tally::Superseded, "", new.rows - new.newest.len() as u64);
        Ok(())
    }

    /// Emits the new rows that were not written since newer ones have their keys, as the source's columns.
    pub fn left_out(&self, plan: &PlannedFiles, emit: Emit<'_>) -> Result<()> {
        lock(&self.new).left_out.iter().try_for_each(|(block, is_left_out)| {
            let rows = filter_record_batch(&self.spill.get(block)?, is_left_out)?;
            emit(plan.table.as_ref().map_or(Ok(rows.clone()), |table| table.fit.undo(&rows, &plan.source))?)
        })
    }

    /// Stages what is left of the old files that change. Returns their paths in the target.
    pub fn rewrite_old(
        &self,
        plan: &PlannedFiles,
        files: &StagedFiles,
        threads: usize,
        job: &Job,
    ) -> Result<Vec<String>> {
        let newest = std::mem::take(&mut lock(&self.new).newest);
        let is_copy = plan.target.merges_onto.is_some();
        let changes_all = is_copy || plan.old_columns.is_some();
        let superseded = Mutex::new(Vec::new());
        let mut key_columns: Vec<usize> = self.key.iter().map(|(column, _)| *column).collect();
        key_columns.sort();
        let has_a_new_key = |file: &DataFile| {
            let mut is_hit = false;
            let outcome = self.read_old(plan, file, Some(&key_columns), job, &mut |batch| {
                let places = self.key.iter().map(|(column, _)| key_columns.partition_point(|other| other < column));
                is_hit = self.keys(&batch, places)?.iter().any(|key| newest.contains_key(key));
                if is_hit { Err(Error::internal("the rest need not be read")) } else { Ok(()) }
            });
            if is_hit { Ok(true) } else { outcome.map(|()| false) }
        };
        let mut old: Vec<&DataFile> = self.old.iter().filter(|_| changes_all || !newest.is_empty()).collect();
        old.sort_by_key(|file| std::cmp::Reverse(file.entry.length));
        in_parallel(old, threads, |file| {
            if !changes_all && !has_a_new_key(file)? {
                return Ok(());
            }
            // A table says itself which of its files' columns count.
            if plan.table.is_none() {
                require_carried(file, &plan.rows)?;
            }
            let leaf = path_of(&file.partition)?;
            let mut rest = files.file(&leaf, None);
            self.read_old(plan, file, None, job, &mut |batch| {
                let stays = self.keys_of_whole_rows(&batch)?.into_iter().map(|key| !newest.contains_key(&key));
                let kept = filter_record_batch(&batch.project(&plan.stored_columns)?, &BooleanArray::from_iter(stays))?;
                files.count(&leaf, -(batch.num_rows() as i64));
                rest.write(&kept).map_err(|error| error.locate(|row| describe_row(&kept, row)).context(&file.location))
            })?;
            if !is_copy {
                let root = plan.target.directory.path();
                let path = file.location.path().strip_prefix(root).and_then(|path| path.strip_prefix('/'));
                let outside =
                    || Error::usage(format!("cannot merge: {} lies outside the table's directory", file.location));
                lock(&superseded).push(path.ok_or_else(outside)?.to_owned());
            }
            rest.finish()
        })?;
        Ok(std::mem::take(&mut lock(&superseded)))
    }

    /// The columns to read old rows as. Text is carried over as it is spelled.
    fn carried_columns(&self, plan: &PlannedFiles) -> Schema {
        let is_text = plan.target.format.kind() == FormatKind::Text;
        let is_ranked = |index| {
            self.newest_by == Some(Ok(index)) && plan.target.merge.as_ref().is_some_and(|merge| merge.old_may_win)
        };
        let fields = plan.rows.fields().iter().enumerate().map(|(index, field)| {
            let is_carried = is_text && self.key.iter().all(|(column, _)| *column != index) && !is_ranked(index);
            let own = SqlType::of(field).record_on(field.as_ref().clone());
            if is_carried { own.with_data_type(DataType::Utf8) } else { own }
        });
        Schema::new(fields.collect::<Vec<_>>())
    }
}
