//! Sending mutations, in one call for each region server, until every one has been applied. Puts and deletes are safe
//! to repeat.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use ladle_core::{Error, Result};
use prost::Message;

use super::cells::{Cell, CellType};
use super::cluster::{Cluster, TableName, region_of};
use super::messages::{
    Action, Condition, MultiRequest, MultiResponse, MutateRequest, MutateResponse, Mutation, Plugin, RegionAction,
    Wrapped,
};
use super::rpc::{Connection, Fault};

/// Values of `MutationProto.MutationType`.
const PUT: i32 = 2;
const DELETE: i32 = 3;
/// A server logs a warning about a call with more mutations than this.
const MOST_PER_CALL: usize = 5000;
/// A row takes a put of its values and a delete of its NULLs.
const MOST_PER_ROW: usize = 2;
const BYTES_PER_CALL: usize = 4 << 20;

#[derive(Default)]
pub struct Mutations {
    bytes: Vec<u8>,
    items: Vec<Item>,
    connections: HashMap<String, Connection>,
}

struct Item {
    kind: i32,
    row: Range<usize>,
    cells: Range<usize>,
    count: i32,
    /// The caller's number for it, by which an error names it.
    label: usize,
}

impl Mutations {
    /// Puts cells of one row, or deletes their columns. With no cell, nothing is added. Returns whether there was one.
    #[inline]
    pub fn add<'a>(&mut self, kind: CellType, row: &[u8], cells: impl Iterator<Item = Cell<'a>>, label: usize) -> bool {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(row);
        let count = cells.map(|cell| Cell { row, ..cell }.write(kind, &mut self.bytes)).count() as i32;
        if count > 0 {
            let (kind, first) = (if kind == CellType::Put { PUT } else { DELETE }, start + row.len());
            self.items.push(Item { kind, row: start..first, cells: first..self.bytes.len(), count, label });
        }
        count > 0
    }

    pub fn delete_row(&mut self, row: &[u8], label: usize) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(row);
        self.items.push(Item { kind: DELETE, row: start..self.bytes.len(), cells: 0..0, count: 0, label });
    }

    pub fn is_full(&self) -> bool {
        self.bytes.len() >= BYTES_PER_CALL || self.items.len() + MOST_PER_ROW > MOST_PER_CALL
    }

    /// Sends all mutations, and returns their size in bytes. An error about one of them gives its label as the row.
    pub fn send(&mut self, cluster: &Cluster, table: &TableName) -> Result<usize> {
        cluster.with_retries(|has_progressed| {
            let (before, mut is_done) = (self.items.len(), vec![false; self.items.len()]);
            let outcome = self.attempt(cluster, table, &mut is_done);
            let mut is_done = is_done.into_iter();
            self.items.retain(|_| is_done.next() == Some(false));
            *has_progressed = self.items.len() < before;
            outcome.inspect_err(|_| self.connections.clear())
        })?;
        Ok(self.bytes.drain(..).len())
    }

    fn attempt(&mut self, cluster: &Cluster, table: &TableName, is_done: &mut [bool]) -> Result<(), Fault> {
        let regions = cluster.try_regions(table)?;
        let mut by_region = BTreeMap::<usize, Vec<usize>>::new();
        for (index, item) in self.items.iter().enumerate() {
            by_region.entry(region_of(&regions, &self.bytes[item.row.clone()])).or_default().push(index);
        }
        let mut calls = BTreeMap::<&str, (MultiRequest, Vec<&[u8]>)>::new();
        for (region, indices) in by_region {
            let (request, cells) = calls.entry(&regions[region].server).or_default();
            let actions = indices.into_iter().map(|index| {
                let item = &self.items[index];
                cells.push(&self.bytes[item.cells.clone()]);
                // Cells carry their row themselves.
                let row = (item.count == 0).then(|| self.bytes[item.row.clone()].to_vec());
                Action { index: index as u32, mutation: Mutation { row, kind: item.kind, cells: item.count } }
            });
            request.regions.push(RegionAction { region: regions[region].message(), actions: actions.collect() });
        }
        let mut transient = None;
        let mut note = |fault| match fault {
            Fault::Transient(cause) => {
                transient = Some(cause);
                Ok(())
            }
            permanent => Err(permanent),
        };
        // All servers work at once, and one that is down holds up no other.
        let mut sent = Vec::new();
        for (server, (request, cells)) in &calls {
            let connection = self.connections.remove(*server).map_or_else(|| cluster.connect(server), Ok);
            match connection.and_then(|mut connection| connection.send("Multi", request, cells).map(|()| connection)) {
                Ok(connection) => sent.push((server, connection)),
                Err(fault) => note(fault)?,
            }
        }
        for (server, mut connection) in sent {
            let reply = connection
                .receive::<MultiResponse>()
                .map(|(reply, _)| reply)
                .or_else(|fault| note(fault).map(|()| MultiResponse::default()))?;
            self.connections.insert(server.to_string(), connection);
            for region in reply.regions {
                region.exception.iter().try_for_each(|exception| note(exception.into()))?;
                for result in region.results.iter().filter(|result| (result.index as usize) < self.items.len()) {
                    match result.exception.as_ref().map(Fault::from) {
                        None => is_done[result.index as usize] = true,
                        Some(Fault::Permanent(error)) => {
                            return Err(error.at_row(self.items[result.index as usize].label).into());
                        }
                        Some(fault) => note(fault)?,
                    }
                }
            }
        }
        match transient {
            _ if is_done.iter().all(|is_done| *is_done) => Ok(()),
            Some(cause) => Err(Fault::Transient(cause)),
            None => Err(Error::storage("HBase left some rows of a call unanswered").into()),
        }
    }
}

impl Cluster {
    /// Puts cells of one row, if the cell `expected` has its value at present. An empty value expects the cell to be
    /// absent. Returns whether the cells were put.
    pub(crate) fn put_if(&self, table: &TableName, expected: Cell<'_>, cells: &[Cell<'_>]) -> Result<bool> {
        /// A value of `CompareType`.
        const EQUAL: i32 = 2;
        let mut block = Vec::new();
        cells.iter().for_each(|cell| cell.write(CellType::Put, &mut block));
        let settings = Wrapped { bytes: Wrapped { bytes: expected.value.into() }.encode_to_vec() }.encode_to_vec();
        let condition = Condition {
            row: expected.row.into(),
            family: expected.family.into(),
            qualifier: expected.qualifier.into(),
            comparison: EQUAL,
            comparator: Plugin { class: "org.apache.hadoop.hbase.filter.BinaryComparator".into(), settings },
        };
        self.with_retries(|_| {
            let regions = self.try_regions(table)?;
            let region = &regions[region_of(&regions, expected.row)];
            let mutation = Mutation { row: Some(expected.row.into()), kind: PUT, cells: cells.len() as i32 };
            let request = MutateRequest { region: region.message(), mutation, condition: condition.clone() };
            Ok(self.connect(&region.server)?.call::<MutateResponse>("Mutate", &request, &[&block])?.is_applied)
        })
    }
}
