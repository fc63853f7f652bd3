//! One run of an incremental import: which rows it reads, which of those are new, and the mark that it leaves.
//!
//! A row may commit after one with a greater value. For ids, the gaps among those delivered are read again. For
//! stamps, and for ties with the mark, the latest rows are read again and those delivered are known by their hashes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::{DataType, Field, SchemaRef};
use arrow_select::filter::filter_record_batch;
use jiff::tz::TimeZone;
use ladle_engine::{Error, Result, Source, SqlType, Stepped, lock};
use serde_json::Value;

use super::gaps::{self, Gap, Present};
use super::mark::{Mark, last_value_of, stored_at, suits};
use crate::database::{DatabaseSource, Dialect};
use crate::target::Stored;
use crate::values::Spelling;
use crate::values::calendar::MICROS_PER_DAY;
use crate::values::convert::{find_column, require_column};
use crate::values::digest::row_hashes;
use crate::values::order::{parse_rank, ranked_field, ranks, spell_rank};
use crate::values::spell::{Speller, wall_time};

/// These newest gaps are asked for by every run, however old they are, since a replica may have stood still. The
/// others are asked for once, as one range, when their window has passed.
const NAMED_GAPS: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IncrementKind {
    Append,
    LastModified,
}

/// What the user asked for.
pub struct Incremental {
    pub kind: IncrementKind,
    pub column: String,
    pub last_value: Option<String>,
    /// How late a row may commit.
    pub window: Duration,
    /// A mark that a saved job holds. It counts where the target has none.
    pub remembered: Option<Value>,
    /// The marks of other targets, of which `last_value` may have been told for one.
    pub nearby: Vec<Value>,
    /// Whether a row that is delivered again only replaces itself.
    pub converges: bool,
    /// Names the source among the target's marks.
    pub source: String,
}

pub struct Increment {
    asked: Incremental,
    generation: u64,
    /// What the target holds, and what this run starts from. The first has no start.
    stored: Option<Mark>,
    start: Option<Mark>,
    given: Option<i128>,
    /// The check column's place, and its type as it is ranked.
    column: usize,
    field: Field,
    zone: TimeZone,
    /// Whether no two rows have the same value there.
    is_unique: bool,
    /// The columns that tell a row from those that were delivered, now and by the start.
    hashed: [Vec<usize>; 2],
    schema: SchemaRef,
    began: jiff::Timestamp,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    is_open: bool,
    greatest: Option<i128>,
    /// The greatest that is not in the future, so that one wrong stamp does not hide all later rows.
    settled: Option<i128>,
    present: Present,
    /// Rows that the next run may read again.
    recent: Vec<(i128, u64)>,
    recent_when_pruned: usize,
    /// How many delivered rows of each hash have not been met yet.
    unmet: HashMap<u64, usize>,
}

impl Increment {
    /// `source` has the check column. It is only asked about its columns.
    pub fn begin(asked: Incremental, stored: &Stored, source: &mut dyn DatabaseSource) -> Result<Self> {
        let schema = source.schema();
        let names = || schema.fields().iter().map(|field| field.name().as_str());
        let column = require_column(names(), &asked.column).map_err(|error| error.context("--check-column"))?;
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
        let zone = if is_stamp { source.time_zone()? } else { TimeZone::UTC };
        let key: Option<Vec<usize>> = source.key().iter().map(|name| find_column(names(), name)).collect();
        let key = key.filter(|key| !key.is_empty());
        let hashed = match &key {
            Some(key) if asked.kind == IncrementKind::Append => [key, &[column][..]].concat(),
            _ => (0..schema.fields().len()).collect(),
        };
        let given = asked.last_value.as_deref().map(|text| match text.trim().trim_matches('\'') {
            "null" => Ok(None),
            text => parse_rank(text, &field, &zone).map(Some).map_err(|error| error.context("--last-value")),
        });
        let given = given.transpose()?;
        let latest = latest_mark(&asked, stored, given, &field)?;
        let start = choose_start(&asked, given, latest, stored.is_intact);
        let old_names = start.iter().flat_map(|start| &start.hashed);
        Ok(Self {
            hashed: [hashed, old_names.filter_map(|name| find_column(names(), name)).collect()],
            is_unique: key == Some(vec![column]),
            stored: stored.mark.as_ref().filter(|mark| suits(mark, &field)).map(Mark::read).transpose()?,
            generation: stored.generation,
            given: given.flatten(),
            began: jiff::Timestamp::now(),
            progress: Mutex::default(),
            asked,
            start,
            column,
            field,
            zone,
            schema,
        })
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

    fn has_expired(&self, gap: &Gap) -> bool {
        i128::from(self.began.as_millisecond() - gap.since) >= self.asked.window.as_millis() as i128
    }

    /// Picks every row that may be new, and few others.
    pub fn condition(&self, dialect: &Dialect) -> Result<Option<String>> {
        let Some(start) = &self.start else { return Ok(None) };
        let name = (dialect.quote)(self.field.name());
        let plain = Speller { spelling: Spelling::MySql, zone: TimeZone::UTC };
        let literal = |rank: i128| match self.field.data_type() {
            DataType::Timestamp(_, Some(_)) => Ok((dialect.instants_from)(rank.max(i64::MIN.into()) as i64)),
            _ if self.is_stamp() => spell_rank(rank, &self.field, &plain).map(|text| format!("'{text}'")),
            _ => spell_rank(rank, &self.field, &plain),
        };
        let range = |first: i128, last: Option<i128>| -> Result<String> {
            Ok(match (first, last) {
                (i128::MIN, None) => format!("{name} IS NOT NULL"),
                (i128::MIN, Some(last)) => format!("{name} <= {}", literal(last)?),
                (_, None) => format!("{name} >= {}", literal(first)?),
                (_, Some(last)) => format!("{name} BETWEEN {} AND {}", literal(first)?, literal(last)?),
            })
        };
        let (older, named) = start.gaps.split_at(start.gaps.len().saturating_sub(NAMED_GAPS));
        let mut expired = older.iter().filter(|gap| self.has_expired(gap));
        let swept = expired.next().map(|first| (first.first, Some(expired.next_back().unwrap_or(first).last)));
        let ranges =
            swept.into_iter().chain(named.iter().map(|gap| (gap.first, Some(gap.last)))).chain([(start.from, None)]);
        Ok(Some(ranges.map(|(first, last)| range(first, last)).collect::<Result<Vec<_>>>()?.join(" OR ")))
    }

    /// The source's new rows, without its last `extra_columns`. It must be read once, to its end.
    pub fn filter<S: Source + ?Sized>(
        self: &Arc<Self>,
        source: Box<S>,
        extra_columns: usize,
    ) -> Result<Box<Stepped<S>>> {
        let mut progress = lock(&self.progress);
        if std::mem::replace(&mut progress.is_open, true) || source.schema() != self.schema {
            return Err(Error::usage(
                "an incremental import reads its rows once, from a table that keeps its columns meanwhile",
            ));
        }
        self.start.iter().flat_map(|start| &start.seen).for_each(|hash| *progress.unmet.entry(*hash).or_default() += 1);
        let (this, kept): (_, Vec<usize>) = (self.clone(), (0..self.schema.fields().len() - extra_columns).collect());
        let schema = self.schema.project(&kept)?.into();
        Ok(Box::new(Stepped { source, schema, step: Arc::new(move |batch| Ok(this.sift(&batch)?.project(&kept)?)) }))
    }

    /// The value from which the next run reads, by the rows so far.
    fn next_from(&self, progress: &Progress) -> i128 {
        let own = match (progress.greatest, progress.settled) {
            (_, Some(settled)) if self.is_stamp() => {
                let unit = i128::from(if *self.field.data_type() == DataType::Date32 { MICROS_PER_DAY } else { 1 });
                let earliest = i128::from(*crate::values::calendar::DAY_RANGE.start()) * i128::from(MICROS_PER_DAY);
                ((settled - self.asked.window.as_micros() as i128).div_euclid(unit) * unit).max(earliest)
            }
            (Some(greatest), _) if self.is_unique && !self.is_stamp() => greatest + 1,
            (Some(greatest), _) if !self.is_stamp() => self.window_of_epoch(greatest).unwrap_or(greatest),
            _ => i128::MIN,
        };
        own.max(self.start.as_ref().map_or(i128::MIN, |start| start.from))
    }

    /// Where the late window starts, if this number is a recent time in seconds, milliseconds or microseconds.
    fn window_of_epoch(&self, greatest: i128) -> Option<i128> {
        const NEAR_SECONDS: i128 = 30 * 24 * 3600;
        let (now, window) = (i128::from(self.began.as_second()), i128::from(self.asked.window.as_secs()));
        let start = |unit: i128| {
            let near = (now - NEAR_SECONDS) * unit..(now + NEAR_SECONDS) * unit;
            near.contains(&greatest).then(|| (greatest - window * unit).max(near.start))
        };
        [1, 1000, 1_000_000].into_iter().filter(|_| self.field.data_type().is_integer()).find_map(start)
    }

    fn sift(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let ranks = ranks(batch, self.column, &self.zone)?;
        let start = self.start.as_ref();
        let is_wanted = |rank: &Option<i128>| {
            start.is_none_or(|start| rank.is_some_and(|rank| rank >= start.from || gaps::contains(&start.gaps, rank)))
        };
        let mut is_new: Vec<bool> = ranks.iter().map(is_wanted).collect();
        let wanted = || ranks.iter().zip(&is_new).filter_map(|(rank, is_wanted)| rank.filter(|_| *is_wanted));
        let now = match (self.began.as_microsecond(), self.field.data_type()) {
            (instant, DataType::Timestamp(_, Some(_))) => instant,
            (instant, _) => wall_time(&self.zone, instant),
        };
        let (greatest, settled) = (wanted().max(), wanted().filter(|rank| *rank <= now.into()).max());
        let present = Present::of(wanted().filter(|_| !self.is_stamp()));
        let mut progress = lock(&self.progress);
        (progress.greatest, progress.settled) = (progress.greatest.max(greatest), progress.settled.max(settled));
        progress.present.add(present);
        let from = self.next_from(&progress);
        drop(progress);

        let may_be_old = |rank: i128| {
            start.is_some_and(|start| !start.seen.is_empty() && rank >= start.from && Some(rank) <= start.greatest)
        };
        let is_hashed: BooleanArray =
            ranks.iter().map(|rank| rank.is_some_and(|rank| rank >= from || may_be_old(rank))).collect();
        let rows: Vec<usize> = is_hashed.values().set_indices().collect();
        if !rows.is_empty() {
            let some = filter_record_batch(batch, &is_hashed)?;
            let hashes =
                |columns: &[usize]| row_hashes(columns.iter().map(|column| some.column(*column)), rows.len(), 0);
            let new = hashes(&self.hashed[0])?;
            let old = if self.hashed[0] == self.hashed[1] { new.clone() } else { hashes(&self.hashed[1])? };
            let mut progress = lock(&self.progress);
            for ((row, new), old) in rows.iter().zip(new).zip(old) {
                if let Some(count @ 1..) = progress.unmet.get_mut(&old) {
                    (*count, is_new[*row]) = (*count - 1, false);
                }
                progress.recent.extend(ranks[*row].map(|rank| (rank, new)));
            }
            if progress.recent.len() > 2 * progress.recent_when_pruned + 4096 {
                progress.recent.retain(|(rank, _)| *rank >= from);
                progress.recent_when_pruned = progress.recent.len();
            }
        }
        Ok(filter_record_batch(batch, &is_new.into())?)
    }

    /// The new mark, and whether it differs from the one that the target has.
    pub(super) fn finish(&self) -> Result<(Value, bool)> {
        let mut progress = std::mem::take(&mut *lock(&self.progress));
        let start = self.start.clone().unwrap_or(Mark::starting(None, i128::MIN));
        let mut mark = start.clone();
        if progress.is_open {
            let (from, since) = (self.next_from(&progress), self.began.as_millisecond());
            // With no window, no gap is looked at again.
            let unnamed = start.gaps.len().saturating_sub(if self.asked.window.is_zero() { 0 } else { NAMED_GAPS });
            let open = start.gaps.iter().enumerate().filter(|(index, gap)| *index >= unnamed || !self.has_expired(gap));
            let has_passed_ids = !self.is_stamp() && !self.asked.window.is_zero() && from > start.from;
            let gaps: Vec<Gap> = open
                .map(|(_, gap)| *gap)
                .chain(has_passed_ids.then(|| Gap { first: start.from, last: from - 1, since }))
                .collect();
            progress.recent.retain(|(rank, _)| *rank >= from);
            let mut seen: Vec<u64> = progress.recent.into_iter().map(|(_, hash)| hash).collect();
            seen.sort_unstable();
            let hashed = self.hashed[0].iter().map(|column| self.schema.field(*column).name().clone()).collect();
            let (greatest, gaps) = (start.greatest.max(progress.greatest), progress.present.take_from(&gaps));
            let told = if self.is_stamp() { start.told.max(progress.settled) } else { greatest };
            mark = Mark { greatest, told, given: self.given, from, gaps, seen, hashed };
        }
        let is_same =
            self.stored.as_ref().is_some_and(|stored| *stored == Mark { given: stored.given, ..mark.clone() });
        Ok((mark.write(&self.field, &self.spell(mark.told)?)?, !is_same))
    }

    pub(super) fn place(&self) -> (&str, u64) {
        (&self.asked.source, self.generation)
    }
}

/// The target's own, else a saved job's, else the newest that told the `given` value.
fn latest_mark(
    asked: &Incremental,
    stored: &Stored,
    given: Option<Option<i128>>,
    field: &Field,
) -> Result<Option<Mark>> {
    let Some(mark) = stored.mark.as_ref().or(asked.remembered.as_ref()) else {
        let told =
            asked.nearby.iter().filter(|mark| suits(mark, field)).filter_map(|mark| {
                Some((stored_at(mark), Mark::read(mark).ok().filter(|read| Some(read.told) == given)?))
            });
        return Ok(told.max_by_key(|(stored_at, _)| *stored_at).map(|(_, mark)| mark));
    };
    match (Mark::read(mark)?, given) {
        (read, _) if suits(mark, field) => Ok(Some(read)),
        (_, Some(_)) => Ok(None),
        (_, None) => Err(Error::usage(format!(
            "the check column {} has another type than when the mark was stored; go on with --last-value '{}'",
            field.name(),
            last_value_of(mark)
        ))),
    }
}

/// `given` is the user's last value, which may be `null`.
fn choose_start(
    asked: &Incremental,
    given: Option<Option<i128>>,
    latest: Option<Mark>,
    is_intact: bool,
) -> Option<Mark> {
    let Some(given) = given else { return latest };
    let from = given.map_or(i128::MIN, |given| given + i128::from(asked.kind == IncrementKind::Append));
    let fresh = Mark::starting(given, from);
    Some(match latest {
        Some(latest) if latest.told == given => latest,
        // Reading more than was asked does no harm here, and late rows of earlier runs still arrive.
        Some(mut latest) if asked.converges && given < latest.told => {
            let from = from.min(latest.from);
            latest.gaps.retain(|gap| gap.first < from);
            latest.gaps.last_mut().into_iter().for_each(|gap| gap.last = gap.last.min(from - 1));
            Mark { from, gaps: latest.gaps, ..fresh }
        }
        Some(latest) if given.is_some() && latest.given == given && is_intact => {
            log::warn!(
                "The rows after this --last-value are in the target already, so the import goes on from where they end."
            );
            latest
        }
        _ => fresh,
    })
}
