//! Cutting a relation into key ranges, one at a time, as connections ask for work.
//!
//! The ranges are adjacent and open at both ends, so every row is in exactly one, however wrong the estimates are.

use ladle_core::Result;

use super::key::{Key, Point};
use super::scan::ScanStatement;
use super::session::Session;
use crate::database::TextRows;

/// Many more chunks than connections, so that the last one to finish holds up little.
const CHUNKS_PER_CONNECTION: u64 = 32;
/// Below this, a chunk's statement costs more than its balance gains.
const FEWEST_CHUNK_ROWS: u64 = 1000;
/// Unless its rows are so long that fewer make this much.
const FEWEST_CHUNK_BYTES: u64 = 4 << 20;
const SAMPLE_ROWS: usize = 2000;

type Query<'a> = &'a mut dyn FnMut(&str) -> Result<TextRows>;

/// How to cut a stretch of keys further.
#[derive(Clone, Copy)]
enum Cut {
    Never,
    /// Halve the span of the first column until the index's own estimate is small. It reads no rows.
    Halve {
        least: i128,
        greatest: i128,
    },
    /// Step along the index by a chunk's worth of entries. It suits any type and any skew, but reads each row twice.
    Walk,
}

/// How a number is written as a value of the key's first column, keeping its order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Integer,
    /// As the first eight digits of a UUID or hash. Keys of any other form end up in a stretch that is walked.
    HexText,
    Bytes,
}

/// An index to cut along.
pub struct SplitIndex {
    pub key: Key,
    pub scale: Option<Scale>,
    pub rows: u64,
    pub row_bytes: u64,
}

#[derive(Clone)]
pub struct Splitter {
    scan: ScanStatement,
    key: Key,
    scale: Scale,
    chunk_rows: u64,
    /// Where the next chunk starts.
    from: Option<Point>,
    /// The stretches from there on, each with its end; the nearest is last.
    ahead: Vec<(Option<Point>, Cut)>,
}

impl Splitter {
    /// Everything as one chunk.
    pub fn whole(scan: ScanStatement) -> Self {
        Self {
            scan,
            key: Key(Vec::new()),
            scale: Scale::Integer,
            chunk_rows: 0,
            from: None,
            ahead: vec![(None, Cut::Never)],
        }
    }

    /// Many chunks, along the index that the scan uses.
    pub fn along_index(
        scan: ScanStatement,
        index: SplitIndex,
        connections: usize,
        session: &mut dyn Session,
    ) -> Result<Self> {
        let SplitIndex { key, scale, rows, row_bytes } = index;
        let mut cut = Cut::Walk;
        if matches!(scale, Some(Scale::HexText | Scale::Bytes)) {
            cut = Cut::Halve { least: 0, greatest: u32::MAX.into() };
        } else if scale.is_some() {
            let first = &key.0[0].expression;
            let bounds_query = scan.probe(&format!("MIN({first}), MAX({first})"), &[], false);
            log::info!(target: "db.DataDrivenDBInputFormat", "BoundingValsQuery: {bounds_query}");
            let bounds = session.query(&bounds_query)?;
            if let [least, greatest] =
                bounds.concat().iter().flatten().filter_map(|bound| bound.parse().ok()).collect::<Vec<_>>()[..]
            {
                cut = Cut::Halve { least, greatest };
            }
        }
        let chunk_rows = (rows / (connections as u64 * CHUNKS_PER_CONNECTION))
            .max((FEWEST_CHUNK_BYTES / row_bytes.max(1)).clamp(4, FEWEST_CHUNK_ROWS));
        Ok(Self {
            key,
            scale: scale.unwrap_or(Scale::Integer),
            chunk_rows,
            ahead: vec![(None, cut)],
            ..Self::whole(scan)
        })
    }

    /// One chunk per connection, at the quantiles of a sample of `sampled`, for where each chunk costs a whole scan. `None` if
    /// the sample shows that there are too few rows to share.
    pub fn by_sample(
        scan: ScanStatement,
        sampled: &ScanStatement,
        key: Key,
        connections: usize,
        session: &mut dyn Session,
    ) -> Result<Option<Self>> {
        let aliases: Vec<String> = (0..key.0.len()).map(|index| format!("k{index}")).collect();
        let list = |write: &dyn Fn(&super::key::KeyPart, &str) -> String| {
            key.0.iter().zip(&aliases).map(|(part, alias)| write(part, alias)).collect::<Vec<_>>().join(", ")
        };
        let sample = sampled.probe(&list(&|part, alias| format!("{} AS {alias}", part.expression)), &[], true);
        let literals = list(&|part, alias| part.literal_of(alias));
        let order = aliases.join(", ");
        let rows = session.query(&format!(
            "SELECT {literals} FROM ({sample} ORDER BY RAND() LIMIT {SAMPLE_ROWS}) AS s ORDER BY {order}"
        ))?;
        if rows.len() < SAMPLE_ROWS {
            return Ok(None);
        }
        let mut ahead = vec![(None, Cut::Never)];
        for share in (1..connections).rev() {
            ahead.extend(
                key.point(rows[rows.len() * share / connections].clone())?.map(|point| (Some(point), Cut::Never)),
            );
        }
        ahead.dedup_by(|a, b| a.0 == b.0);
        Ok(Some(Self { key, ahead, ..Self::whole(scan) }))
    }

    /// The statement of the next chunk. After an error it can be asked again, through another connection.
    pub fn next(&mut self, query: Query<'_>) -> Result<Option<String>> {
        while let Some((end, cut)) = self.ahead.last().cloned() {
            let range = self.key.between(self.from.as_ref(), end.as_ref());
            match cut {
                Cut::Never => {}
                Cut::Walk => {
                    if let Some(point) = self.step(&range, query)? {
                        self.ahead.push((Some(point), Cut::Never));
                        continue;
                    }
                }
                Cut::Halve { least, greatest } => {
                    let rows = self.estimate(&range, query)?;
                    let is_large = rows > self.chunk_rows * 2;
                    // Gaps between keys are not worth a statement; the next chunk takes them in.
                    if is_large || (rows < self.chunk_rows / 4 && self.ahead.len() > 1) {
                        self.ahead.pop();
                        if is_large {
                            self.halve(end, least, greatest);
                        }
                        continue;
                    }
                }
            }
            self.ahead.pop();
            self.from = end;
            return Ok(Some(self.scan.select(&range)));
        }
        Ok(None)
    }

    /// The conditions of up to `most` ranges, each of some adjacent chunks.
    pub fn ranges(mut self, most: usize, query: Query<'_>) -> Result<Vec<String>> {
        let mut starts = vec![None];
        while self.next(query)?.is_some() {
            starts.extend(self.from.clone().map(Some));
        }
        let starts: Vec<_> =
            starts.iter().step_by(starts.len().div_ceil(most)).map(Option::as_ref).chain([None]).collect();
        let range =
            |ends: &[Option<&Point>]| [vec!["TRUE".into()], self.key.between(ends[0], ends[1])].concat().join(" AND ");
        Ok(starts.windows(2).map(range).collect())
    }

    fn halve(&mut self, end: Option<Point>, least: i128, greatest: i128) {
        if least == greatest {
            let is_one_value = self.key.0.len() == 1 && self.scale == Scale::Integer;
            return self.ahead.push((end, if is_one_value { Cut::Never } else { Cut::Walk }));
        }
        let middle = least + (greatest - least + 1) / 2;
        self.ahead.push((end, Cut::Halve { least: middle, greatest }));
        let literal = match self.scale {
            Scale::Integer => middle.to_string(),
            Scale::HexText => format!("'{middle:08x}'"),
            Scale::Bytes => format!("X'{middle:08x}'"),
        };
        self.ahead.push((Some(vec![Some(literal)]), Cut::Halve { least, greatest: middle - 1 }));
    }

    fn estimate(&self, range: &[String], query: Query<'_>) -> Result<u64> {
        let plan = query(&self.scan.explain(range))?;
        // The `rows` column stands before `filtered`, which MariaDB lacks, and `Extra`.
        let rows = plan.first().and_then(|step| step.get(if step.len() > 10 { 9 } else { 8 })?.as_ref()?.parse().ok());
        Ok(rows.unwrap_or(0))
    }

    /// The key that lies a chunk's worth of rows into the range, if the range is that long.
    fn step(&self, range: &[String], query: Query<'_>) -> Result<Option<Point>> {
        let mut conditions = range.to_vec();
        // Strictly past the start, so that a long run of equal keys cannot stall the walk.
        conditions
            .extend(self.from.iter().filter(|from| from.len() == self.key.0.len()).map(|from| self.key.after(from)));
        let probe = self.scan.probe(&self.key.literals(), &conditions, false);
        let mut offset = self.chunk_rows;
        loop {
            let Some(row) = query(&format!("{probe} ORDER BY {} LIMIT 1 OFFSET {offset}", self.key.order()))?.pop()
            else {
                return Ok(None);
            };
            match self.key.point(row)? {
                // A literal that does not find its own row could leave rows in no range.
                Some(point)
                    if !query(&(self.scan.probe("1", &[self.key.at(&point)], false) + " LIMIT 1"))?.is_empty() =>
                {
                    return Ok(Some(point));
                }
                _ => offset *= 2,
            }
        }
    }
}
