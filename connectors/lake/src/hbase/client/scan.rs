//! Scanning a range of rows. After any fault it goes on from the last whole row, in whichever region has that now.

use bytes::Bytes;
use ladle_core::{Error, Result};
use prost::Message;

use super::cells::{self, Cell, ROW_OFFSET};
use super::cluster::{Cluster, Region, TableName, region_of};
use super::messages::{self, Column, FilterList, Plugin, Prefixes, ScanRequest, ScanResponse};
use super::rpc::Fault;

const REPLY_BYTES: u64 = 2 << 20;

#[derive(Clone, Default)]
pub struct ScanSpec {
    pub start: Vec<u8>,
    pub skips_start: bool,
    /// The scan stops before this row. If it is empty, the scan runs to the table's end.
    pub stop: Vec<u8>,
    /// The families to read, each with one qualifier or `None` for all. An empty list reads every family.
    pub columns: Vec<(Vec<u8>, Option<Vec<u8>>)>,
    /// If given, each row sends only these qualifiers, and its first cell to show that it is there.
    pub only: Option<Vec<Vec<u8>>>,
    /// Whether the scan will be ended early. RowDecoder are then fetched one at a time.
    pub is_short: bool,
}

/// Takes the cells of some whole rows, and says whether to go on.
type Take<'a> = &'a mut dyn FnMut(&[Cell<'_>]) -> Result<bool>;

impl ScanSpec {
    fn message(&self) -> messages::Scan {
        /// The operator of a `FilterList` that passes a cell if any of its filters does.
        const MUST_PASS_ONE: i32 = 2;
        /// The read types of a scan. `STREAM` reads ahead in the files, and `PREAD` reads only what is asked for.
        const STREAM: i32 = 1;
        const PREAD: i32 = 2;
        let mut sorted = self.columns.clone();
        sorted.sort();
        let family = |same: &[(Vec<u8>, Option<Vec<u8>>)]| Column {
            family: same[0].0.clone(),
            qualifiers: same.iter().map(|(_, qualifier)| qualifier.clone()).collect::<Option<_>>().unwrap_or_default(),
        };
        let filter =
            |name: &str, settings| Plugin { class: format!("org.apache.hadoop.hbase.filter.{name}"), settings };
        let only = |qualifiers: &Vec<Vec<u8>>| {
            let first = filter("FirstKeyOnlyFilter", Vec::new());
            let mut prefixes = qualifiers.clone();
            prefixes.sort();
            prefixes.dedup_by(|longer, shorter| longer.starts_with(shorter));
            if prefixes.is_empty() {
                return first;
            }
            let named = filter("MultipleColumnPrefixFilter", Prefixes { prefixes }.encode_to_vec());
            filter("FilterList", FilterList { operator: MUST_PASS_ONE, filters: vec![first, named] }.encode_to_vec())
        };
        messages::Scan {
            columns: sorted.chunk_by(|a, b| a.0 == b.0).map(family).collect(),
            start: self.start.clone(),
            stop: self.stop.clone(),
            filter: self.only.as_ref().map(only),
            // A whole table's blocks would push the application's out of the cache.
            caches_blocks: self.is_short,
            most_bytes: REPLY_BYTES,
            includes_start: !self.skips_start,
            read_type: if self.is_short { PREAD } else { STREAM },
        }
    }
}

impl Cluster {
    pub(crate) fn scan(&self, table: &TableName, mut scan: ScanSpec, take: Take<'_>) -> Result<()> {
        self.with_retries(|has_progressed| {
            loop {
                let (regions, from) = (self.try_regions(table)?, scan.start.clone());
                let region = &regions[region_of(&regions, &from)];
                let goes_on = self.scan_region(region, &mut scan, take);
                *has_progressed |= scan.start != from;
                if !goes_on? || region.end.is_empty() || (!scan.stop.is_empty() && scan.stop <= region.end) {
                    return Ok(());
                }
                (scan.start, scan.skips_start) = (region.end.clone(), false);
            }
        })
    }

    /// Moves the scan's start past each row that is taken. False if no more are wanted.
    pub(super) fn scan_region(&self, region: &Region, scan: &mut ScanSpec, take: Take<'_>) -> Result<bool, Fault> {
        let mut connection = self.connect(&region.server)?;
        let most_rows = Some(if scan.is_short { 1 } else { i32::MAX as u32 });
        let usual = ScanRequest { most_rows, takes_partials: true, takes_heartbeats: true, ..ScanRequest::default() };
        connection.send(
            "Scan",
            &ScanRequest { region: Some(region.message()), scan: Some(scan.message()), ..usual.clone() },
            &[],
        )?;
        // The cells of a row that the server has not finished.
        let mut begun = Bytes::new();
        for sequence in 0.. {
            let (reply, block): (ScanResponse, _) = connection.receive()?;
            let has_more = reply.has_more != Some(false) && reply.has_more_in_region != Some(false);
            let next = ScanRequest { scanner: reply.scanner, sequence: Some(sequence), ..usual.clone() };
            // The server works on the next rows while these are taken.
            if has_more && !scan.is_short {
                connection.send("Scan", &next, &[])?;
            }
            let may_go_on = has_more && reply.are_partial.last().copied().unwrap_or(!begun.is_empty());
            let block = if begun.is_empty() { block } else { [begun, block].concat().into() };
            let cells =
                cells::read(&block).ok_or_else(|| Error::storage(format!("{} sent malformed cells", region.server)))?;
            let last_row = cells.last().map(|cell| cell.row).filter(|_| may_go_on);
            let whole = &cells[..cells.iter().rposition(|cell| Some(cell.row) != last_row).map_or(0, |last| last + 1)];
            begun = cells.get(whole.len()).map_or(Bytes::new(), |first| {
                block.slice(first.row.as_ptr().addr() - block.as_ptr().addr() - ROW_OFFSET..)
            });
            let goes_on = whole.is_empty() || take(whole)?;
            if let Some(last) = whole.last() {
                (scan.start, scan.skips_start) = (last.row.into(), true);
            }
            if !has_more || !goes_on {
                // The server drops a scanner by itself at its region's end, and else after a minute.
                let _ = has_more.then(|| {
                    connection.send(
                        "Scan",
                        &ScanRequest { closes: Some(true), most_rows: Some(0), sequence: None, ..next },
                        &[],
                    )
                });
                return Ok(goes_on);
            } else if scan.is_short {
                connection.send("Scan", &next, &[])?;
            }
        }
        Ok(true)
    }
}
