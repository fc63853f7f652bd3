//! One run of an incremental import: which rows it reads, which of those are new, and the mark that it leaves.
//!
//! A row may commit after a row with a greater check value. For ids, the gaps between delivered ids are read again to
//! catch it. For stamps, repeating values and NULL, whole ranges are read again, and delivered rows are recognized by
//! their hashes.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::filter::filter_record_batch;
use jiff::tz::TimeZone;
use ladle_core::spill::{Block, Spill};
use ladle_core::{Checkpoint, Emit, Error, NewCheckpoint, Result, Setting, Source, SqlType, Stepped, Stored, lock};
use ladle_databases::database::{Database, DatabaseSource, ResultKey, Volatile};
use ladle_values::Spelling;
use ladle_values::convert::{find_column, require_column};
use ladle_values::order::{parse_rank, ranked_field, ranks, spell_rank};
use ladle_values::spell::{Speller, wall_time};

use super::condition::condition;
use super::delivered::{Changes, Hashed, NULL, Row, Unmet, Verdict, empty_hash};
use super::gaps::{self, Gap, Present};
use super::mark::Mark;
use super::recent::{Recent, is_read_from};
use super::start::{choose_start, latest_mark};
use super::window::{Newest, Window};
use crate::spec::IncrementKind;

/// This many of the newest gaps are kept even after the window has passed, since the source may be a stalled replica.
const LASTING_GAPS: usize = 200;
/// If ids can repeat, a late row leaves no gap, so this many of the newest rows are read again. The second number
/// applies while the source has an open transaction.
const NEWEST_ROWS: [usize; 2] = [10_000, 100_000];
/// If more rows than this have a NULL check column, a merging import does not remember them but merges them on each
/// run.
const MOST_MERGED_NULLS: usize = 1_000_000;

/// What the user asked for.
pub struct Incremental {
    pub kind: IncrementKind,
    pub column: String,
    pub last_value: Option<String>,
    /// How late a row may commit.
    pub window: Duration,
    /// For how long the source's oldest transaction had been open, before the rows were read.
    pub open_for: Duration,
    /// The mark that a saved job holds. It is used if the target has none.
    pub remembered: Option<Checkpoint>,
    /// The marks of neighbouring targets. One of them may be from the run that reported `last_value`.
    pub nearby: Vec<Checkpoint>,
    /// Whether a row that is delivered again only replaces itself.
    pub converges: bool,
    /// The name under which the target stores this source's mark.
    pub source: String,
}

pub struct Increment {
    asked: Incremental,
    generation: u64,
    /// `stored` is the target's own mark, and `start` is the mark that this run starts from. A first run has no start.
    stored: Option<Mark>,
    start: Option<Mark>,
    given: Option<i128>,
    /// The check column's index, and its field with the type in which ranks are computed.
    column: usize,
    field: Field,
    zone: TimeZone,
    window: Window,
    /// Whether no two rows have the same check value.
    is_unique: bool,
    /// The columns that were hashed for the start mark. Rows must be hashed the same way to be compared with it.
    hashed_before: Hashed,
    schema: SchemaRef,
    began: jiff::Timestamp,
    progress: Mutex<Progress>,
    recent: Recent,
    judging: Mutex<Judging>,
    spill: Spill,
}

#[derive(Default)]
struct Progress {
    is_open: bool,
    greatest: Option<i128>,
    /// The greatest rank that is not in the future. The window ends here, so one wrong stamp cannot hide all later
    /// rows.
    settled: Option<i128>,
    /// The value from which the next run reads. It only grows, since the rows below it are forgotten.
    from: i128,
    present: Present,
    newest: Newest,
}

#[derive(Default)]
struct Judging {
    unmet: Unmet,
    /// `held` has the rows that may be updates of delivered rows, until that is decided. `unsure` has their hashes.
    held: Vec<Block>,
    unsure: Vec<Row>,
    /// The number of certainly new rows whose check value is not NULL.
    valued: usize,
}

/// Names the group of types that hash equal values alike. Stored hashes stay valid while a column keeps its kind.
fn kind_of(field: &Field) -> String {
    match field.data_type() {
        DataType::Decimal128(_, scale) if *scale != 0 => format!("decimal {scale}"),
        DataType::Date32 => "date".into(),
        own if own.is_temporal() => "time".into(),
        own if own.is_floating() => "float".into(),
        own if own.is_numeric() || *own == DataType::Boolean => "integer".into(),
        _ => "bytes".into(),
    }
}

impl Increment {
    /// Prepares a run. `source` must include the check column. None of its rows is read here.
    pub fn begin(
        asked: Incremental,
        stored: &Stored,
        source: &mut dyn DatabaseSource,
        key: ResultKey,
        volatile: &Volatile,
    ) -> Result<Self> {
        let schema = source.schema();
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let column = require_column(names(), &asked.column).map_err(|error| error.context(Setting("check_column")))?;
        let is_stamp = SqlType::of(schema.field(column)).has_date();
        let field = ranked_field(schema.field(column))
            .filter(|_| is_stamp || asked.kind == IncrementKind::Append)
            .ok_or_else(|| {
                let kinds = if asked.kind == IncrementKind::Append {
                    "a number, DATE, DATETIME or TIMESTAMP"
                } else {
                    "a DATE, DATETIME or TIMESTAMP"
                };
                Error::usage(format!("the check column {} must be {kinds}", asked.column))
            })?;
        if volatile.columns.contains(&column) && !asked.converges {
            return Err(Error::usage(format!(
                "the check column {} asks for the time or a random number, so rows would come again on every run; \
                 check a stored column, or give {}",
                asked.column,
                Setting("merge_key")
            )));
        }
        let zone = if is_stamp { source.time_zone()? } else { TimeZone::UTC };
        let steady = (0..schema.fields().len()).filter(|own| *own != column && !volatile.columns.contains(own));
        let hashed = match asked.kind {
            IncrementKind::Append if key.is_unique => Hashed { key: key.columns.clone(), rest: Vec::new() },
            IncrementKind::Append => {
                // Views and many tables declare no key, but a column named `id` usually is one.
                let id = steady.clone().filter(|own| schema.field(*own).name().eq_ignore_ascii_case("id"));
                let key: Vec<usize> = if key.columns.is_empty() { id.collect() } else { key.columns.clone() };
                Hashed { rest: steady.filter(|own| !key.contains(own)).map(Some).collect(), key }
            }
            // Every version of a row must be delivered, so all stable columns together serve as the key.
            IncrementKind::LastModified => Hashed { key: steady.collect(), rest: Vec::new() },
        };
        let given = asked.last_value.as_deref().map(|text| match text.trim().trim_matches('\'') {
            "null" => Ok(None),
            text => parse_rank(text, &field, &zone).map(Some).map_err(|error| error.context(Setting("last_value"))),
        });
        let given = given.transpose()?;
        let latest = latest_mark(&asked, stored, given, &field)?;
        // If the target has a usable checkpoint, the latest mark came from it.
        let own = latest.clone().filter(|_| stored.checkpoint.is_some());
        let start = choose_start(&asked, given, latest, stored.is_intact);
        let mut increment = Self {
            is_unique: key.is_unique && key.columns == [column],
            stored: own,
            generation: stored.generation,
            given: given.flatten(),
            began: jiff::Timestamp::now(),
            window: Window::new(asked.window.saturating_add(asked.open_for), field.data_type(), &zone),
            progress: Mutex::new(Progress {
                from: start.as_ref().map_or(i128::MIN, |start| start.from),
                ..Progress::default()
            }),
            recent: Recent::new(hashed, if asked.converges { MOST_MERGED_NULLS } else { usize::MAX }),
            hashed_before: Hashed::default(),
            judging: Mutex::default(),
            spill: Spill::default(),
            asked,
            start,
            column,
            field,
            zone,
            schema,
        };
        increment.recall(&key, volatile);
        Ok(increment)
    }

    /// Prepares to recognize the start mark's delivered rows, using the hashed columns that the source still has.
    fn recall(&mut self, key: &ResultKey, volatile: &Volatile) {
        let Some(start) = &self.start else { return };
        let names = || self.schema.fields().iter().map(|field| field.name().as_str());
        let place = |name: &str| find_column(names(), name).filter(|at| !volatile.columns.contains(at));
        let same = |(name, kind): &(String, String)| place(name).filter(|at| kind_of(self.schema.field(*at)) == *kind);
        let old_key: Option<Vec<usize>> = start.key.iter().map(same).collect();
        let rest: Vec<Option<usize>> = start.hashed.iter().map(|name| place(name)).collect();
        let mut rows = start.seen.clone();
        if old_key.is_none() {
            // A key column is gone or has changed, so no hash can match. Only the rows' check values remain useful.
            let blank =
                |row: &Row| Row { key: empty_hash(), rest: !(row.key ^ row.rest), cells: Box::default(), ..*row };
            rows = Arc::new(rows.iter().map(blank).collect());
        }
        let (appends, is_once) = (self.asked.kind == IncrementKind::Append, !self.asked.converges);
        // Version 1 stored a single hash, which covered the table's key and the check column.
        let is_old_key =
            !start.has_ranks && key.is_unique && rest.iter().flatten().eq(key.columns.iter().chain([&self.column]));
        let has_key = old_key.as_ref().is_some_and(|key| !key.is_empty());
        let is_id = |greatest: &i128| !self.is_stamp() && self.window.before_epoch(*greatest, self.began).is_none();
        let greatest_id = start.greatest.filter(is_id);
        let is_comparable = old_key.is_some() && !rest.contains(&None);
        let changes = Changes {
            in_rest: is_once && (!is_comparable || (appends && !rest.is_empty() && !is_old_key)),
            lowered_to: start.told.filter(|_| appends && is_once && has_key),
            has_names: appends && (has_key || greatest_id.is_some()),
            counted_below: greatest_id.filter(|_| start.has_ranks),
            may_vary: is_once && !appends && volatile.is_partial,
        };
        self.hashed_before = Hashed { key: old_key.unwrap_or_default(), rest };
        lock(&self.judging).unmet = Unmet::new(rows, changes);
    }

    pub fn is_first(&self) -> bool {
        self.start.is_none()
    }

    fn is_stamp(&self) -> bool {
        self.field.data_type().is_temporal()
    }

    fn spell(&self, rank: Option<i128>) -> Result<String> {
        let speller = Speller { spelling: Spelling::Java, zone: self.zone.clone() };
        rank.map_or(Ok("null".into()), |rank| spell_rank(rank, &self.field, &speller))
    }

    /// The last value that the run starts from.
    pub fn lower_bound(&self) -> Result<Option<String>> {
        self.start.as_ref().map(|start| self.spell(start.told)).transpose()
    }

    /// The SQL condition that selects every row that may be new, and few others. A first run needs none.
    pub fn condition(&self, database: &Database) -> Result<Option<String>> {
        self.start.as_ref().map(|start| condition(start, &self.field, !self.is_unique, database)).transpose()
    }

    /// Wraps the source so that it yields only new rows, without its last `extra_columns` columns. The result must be
    /// read exactly once and to its end, since the next mark is built from what passes through.
    pub fn filter<S: Source + ?Sized>(
        self: &Arc<Self>,
        source: Box<S>,
        extra_columns: usize,
    ) -> Result<Box<Stepped<S>>> {
        if std::mem::replace(&mut lock(&self.progress).is_open, true) || source.schema() != self.schema {
            return Err(Error::usage(
                "an incremental import reads its rows once, from a table that keeps its columns meanwhile",
            ));
        }
        let kept: Vec<usize> = (0..self.schema.fields().len() - extra_columns).collect();
        let schema = self.schema.project(&kept)?.into();
        let (own, columns) = (self.clone(), kept.clone());
        let step = Arc::new(move |batch: RecordBatch| Ok(own.sift(&batch)?.project(&columns)?));
        let own = self.clone();
        let finish = Arc::new(move |emit: Emit<'_>| own.release(&mut |batch| emit(batch.project(&kept)?)));
        Ok(Box::new(Stepped { source, schema, step, finish: Some(finish) }))
    }

    /// How many of the newest rows are read again, if the check column is an id that may repeat.
    fn newest_rows(&self) -> Option<usize> {
        let is_needed = !self.is_stamp() && !self.is_unique && !self.window.length.is_zero();
        is_needed.then(|| NEWEST_ROWS[usize::from(!self.asked.open_for.is_zero())])
    }

    /// Raises the rank from which the next run will read, based on the rows read so far, and returns it.
    fn advance(&self, progress: &mut Progress) -> i128 {
        let own = match (progress.greatest, progress.settled) {
            (_, Some(settled)) if self.is_stamp() => self.window.before_stamp(settled),
            (Some(greatest), _) if self.is_unique && !self.is_stamp() => greatest + 1,
            (Some(greatest), _) if !self.is_stamp() => self
                .window
                .before_epoch(greatest, self.began)
                .unwrap_or(self.newest_rows().map_or(greatest, |_| progress.newest.start().min(greatest))),
            _ => i128::MIN,
        };
        progress.from = progress.from.max(own);
        progress.from
    }

    /// Records the batch for the next mark, and returns its rows that are certainly new.
    fn sift(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let is_wanted = |rank: &i128| {
            self.start
                .as_ref()
                .is_none_or(|start| is_read_from(*rank, start.from) || gaps::contains(&start.gaps, *rank))
        };
        let mut ranks = ranks(batch, self.column, &self.zone)?;
        ranks.iter_mut().for_each(|rank| *rank = Some(rank.unwrap_or(NULL)).filter(is_wanted));
        let values = || ranks.iter().flatten().copied().filter(|rank| *rank != NULL);
        let now = match (self.began.as_microsecond(), self.field.data_type()) {
            (instant, DataType::Timestamp(_, Some(_))) => instant,
            (instant, _) => wall_time(&self.zone, instant),
        };
        let (greatest, settled) = (values().max(), values().filter(|rank| *rank <= now.into()).max());
        let present = Present::of(values().filter(|_| !self.is_stamp()));
        let mut progress = lock(&self.progress);
        (progress.greatest, progress.settled) = (progress.greatest.max(greatest), progress.settled.max(settled));
        progress.present.add(present);
        self.newest_rows().into_iter().for_each(|count| progress.newest.add(values(), count));
        let from = self.advance(&mut progress);
        drop(progress);

        let new =
            self.start.as_ref().map_or(Ok(batch.clone()), |start| self.without_delivered(start, batch, &ranks))?;
        self.recent.add(batch, ranks, from).map(|()| new)
    }

    /// Removes delivered rows from the batch, and holds back those that cannot be judged yet. `ranks` has `None` for
    /// rows outside the ranges that this run wants, and those are removed too.
    fn without_delivered(&self, start: &Mark, batch: &RecordBatch, ranks: &[Option<i128>]) -> Result<RecordBatch> {
        // If the mark has no record of NULL rows, they are assumed to be in the target, unless resending them is
        // harmless.
        let is_unknown = |rank: i128| rank == NULL && !start.has_nulls;
        let first_verdict = |rank: &Option<i128>| match rank {
            Some(rank) if !is_unknown(*rank) || self.asked.converges => Verdict::New,
            _ => Verdict::Old,
        };
        let mut verdicts: Vec<Verdict> = ranks.iter().map(first_verdict).collect();
        let may_be_old = |rank: &i128| {
            let is_known = *rank == NULL || (Some(*rank) <= start.greatest && (start.has_ranks || *rank >= start.from));
            !start.seen.is_empty() && !is_unknown(*rank) && is_known
        };
        let is_judged: BooleanArray = ranks.iter().map(|rank| rank.as_ref().is_some_and(may_be_old)).collect();
        let having = |verdicts: &[Verdict], wanted: Verdict| {
            filter_record_batch(batch, &verdicts.iter().map(|verdict| *verdict == wanted).collect())
        };
        if is_judged.true_count() > 0 {
            let ranks = ranks.iter().flatten().copied().filter(may_be_old);
            let ranks = ranks.map(|rank| if start.has_ranks { rank } else { 0 });
            let rows = self.hashed_before.rows(&filter_record_batch(batch, &is_judged)?, ranks)?;
            let mut judging = lock(&self.judging);
            for (place, row) in is_judged.values().set_indices().zip(rows) {
                verdicts[place] = judging.unmet.judge(&row);
                judging.unsure.extend((verdicts[place] == Verdict::Unsure).then_some(row));
            }
            if verdicts.contains(&Verdict::Unsure) {
                /// This many batches stay in memory, and the rest are spilled to disk.
                const MOST_HELD: usize = 32;
                let unsure = having(&verdicts, Verdict::Unsure)?;
                let block =
                    if judging.held.len() < MOST_HELD { Block::Held(unsure) } else { self.spill.put(&unsure)? };
                judging.held.push(block);
            }
        }
        let is_valued = |(verdict, rank): &(&Verdict, &Option<i128>)| **verdict == Verdict::New && **rank != Some(NULL);
        let valued = verdicts.iter().zip(ranks).filter(is_valued).count();
        lock(&self.judging).valued += valued;
        Ok(having(&verdicts, Verdict::New)?)
    }

    /// Once all rows are read, emits the new ones among those that were held back.
    fn release(&self, emit: Emit<'_>) -> Result<()> {
        let Judging { unmet, held, unsure, valued } = &mut *lock(&self.judging);
        let mut is_new = match unmet.settle(unsure, *valued) {
            Ok(is_new) => is_new.into_iter(),
            Err(rank) => return Err(self.cannot_tell(rank)?),
        };
        held.drain(..).try_for_each(|block| {
            let batch = self.spill.get(&block)?;
            emit(filter_record_batch(&batch, &is_new.by_ref().take(batch.num_rows()).collect::<Vec<_>>().into())?)
        })
    }

    fn cannot_tell(&self, rank: i128) -> Result<Error> {
        let value = match &self.start {
            Some(start) if !start.has_ranks => format!("up to {}", self.spell(start.greatest)?),
            _ => self.spell(Some(rank).filter(|rank| *rank != NULL))?,
        };
        Ok(Error::data(format!(
            "among the rows whose {} is {value}, some differ from those that were imported, and may be new or not: \
             rows were updated or replaced, a column has changed its type or is gone, or one differs on every run; \
             give {} with the columns that identify a row, for this run at least",
            self.field.name(),
            Setting("merge_key")
        )))
    }

    /// The ranges in which the next run may find late ids: the old gaps that may still be filled, and the range that
    /// this run has advanced over. The caller removes the ids that were read.
    fn open_gaps(&self, start: &Mark, from: i128) -> Vec<Gap> {
        let (length, since) = (self.window.length, self.began.as_millisecond());
        // With no window, no gap is looked at again.
        let passing = start.gaps.len().saturating_sub(if self.asked.window.is_zero() { 0 } else { LASTING_GAPS });
        let is_open = |gap: &Gap| i128::from(since - gap.since) < length.as_millis() as i128;
        let open = start.gaps.iter().enumerate().filter(|(index, gap)| *index >= passing || is_open(gap));
        let has_passed_ids = !self.is_stamp() && !length.is_zero() && from > start.from;
        open.map(|(_, gap)| *gap)
            .chain(has_passed_ids.then(|| Gap { first: start.from, last: from - 1, since }))
            .collect()
    }

    /// The new checkpoint, and whether it differs from the one that the target has.
    pub fn finish(&self) -> Result<(NewCheckpoint, bool)> {
        let mut progress = std::mem::take(&mut *lock(&self.progress));
        let mut mark = self.start.clone().unwrap_or(Mark { has_nulls: true, ..Mark::starting(None, i128::MIN) });
        if progress.is_open {
            self.newest_rows().into_iter().for_each(|count| progress.newest.trim(count));
            let (start, from, field) = (mark, self.advance(&mut progress), |at: &usize| self.schema.field(*at));
            let Hashed { key, rest } = &self.recent.hashed;
            let key: Vec<_> = key.iter().map(field).map(|field| (field.name().clone(), kind_of(field))).collect();
            let hashed: Vec<_> = rest.iter().flatten().map(|at| field(at).name().clone()).collect();
            // Rows that this run did not find are remembered, so that they are not imported twice if they return.
            let keeps_missed = self.asked.kind == IncrementKind::Append && !self.asked.converges && start.has_ranks;
            let unmet = std::mem::take(&mut lock(&self.judging).unmet);
            let mut missed: Vec<Row> = unmet.missed().filter(|_| keeps_missed).collect();
            progress.present.add(Present::of(missed.iter().map(|row| row.rank)));
            missed.retain(|_| (&key, &hashed) == (&start.key, &start.hashed));
            drop(unmet);
            let (seen, has_nulls) = self.recent.finish(missed, from)?;
            let seen = Arc::new(seen);
            let gaps = progress.present.take_from(&self.open_gaps(&start, from));
            let greatest = start.greatest.max(progress.greatest);
            let told = if self.is_stamp() { start.told.max(progress.settled) } else { greatest };
            mark =
                Mark { greatest, told, given: self.given, from, gaps, seen, key, hashed, has_nulls, has_ranks: true };
        }
        let is_same =
            self.stored.as_ref().is_some_and(|stored| *stored == Mark { given: stored.given, ..mark.clone() });
        let checkpoint = mark.write(&self.field, &self.spell(mark.told)?)?;
        Ok((NewCheckpoint { source: self.asked.source.clone(), checkpoint, generation: self.generation }, !is_same))
    }
}
