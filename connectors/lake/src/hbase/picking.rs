//! Picking the declared cells out of whole families. A server sends whole families far faster than it picks cells
//! itself.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use ladle_core::{Error, Result, Setting, quoted};

use super::client::cells::Cell;
use super::columns::{ColumnPlacement, Declared, cells};

pub struct CellPicker {
    /// Families and qualifiers in the order of a row's cells, and whether each has been met.
    named: Vec<(String, String, AtomicBool)>,
    key_names: Vec<String>,
    /// Whether the qualifiers are guessed from a database's column names, so that their case may differ in HBase.
    pub are_guessed: bool,
    /// The first qualifier that was met and belongs to no column.
    stray: OnceLock<String>,
}

impl CellPicker {
    pub fn new(columns: &[Declared], are_guessed: bool) -> Self {
        let mut named: Vec<_> = cells(columns).map(|(_, family, qualifier)| (family, qualifier)).collect();
        named.sort();
        named.dedup();
        let keys = columns.iter().filter(|column| matches!(column.place, ColumnPlacement::Key(_)));
        Self {
            named: named
                .into_iter()
                .map(|(family, qualifier)| (family.into(), qualifier.into(), false.into()))
                .collect(),
            key_names: keys.map(|column| column.field.name().clone()).collect(),
            are_guessed,
            stray: OnceLock::new(),
        }
    }

    pub fn pick<'a>(&'a self, cells: &[Cell<'a>]) -> Vec<Cell<'a>> {
        let (mut picked, mut renamed, mut next) = (Vec::with_capacity(cells.len()), Vec::new(), 0);
        let name = |place: usize| (self.named[place].0.as_bytes(), self.named[place].1.as_bytes());
        for cell in cells {
            // Most cells are the one that follows the last.
            let mut places = (next..self.named.len()).chain(0..next);
            let exact = places.clone().find(|place| name(*place) == (cell.family, cell.qualifier));
            let is_alike = |place: &usize| {
                self.are_guessed && name(*place).0 == cell.family && name(*place).1.eq_ignore_ascii_case(cell.qualifier)
            };
            let Some(place) = exact.or_else(|| places.find(is_alike)) else {
                if !self.key_names.iter().any(|key| key.as_bytes().eq_ignore_ascii_case(cell.qualifier)) {
                    self.stray.get_or_init(|| quoted(cell.qualifier));
                }
                continue;
            };
            if !self.named[place].2.load(Ordering::Relaxed) {
                self.named[place].2.store(true, Ordering::Relaxed);
            }
            if exact.is_some() { &mut picked } else { &mut renamed }.push(Cell { qualifier: name(place).1, ..*cell });
            next = place + 1;
        }
        if !renamed.is_empty() {
            picked.append(&mut renamed);
            picked.sort_by_key(|cell| (cell.row, cell.family, cell.qualifier));
        }
        picked
    }

    /// Call this after the whole table is scanned. If one column matched no cell and some cells matched no column, the
    /// guess of its qualifier may be wrong, and its values would be lost.
    pub fn require_no_doubt(&self) -> Result<()> {
        let unmet = self.named.iter().find(|(.., is_met)| !is_met.load(Ordering::Relaxed));
        match unmet.zip(self.stray.get()).filter(|_| self.are_guessed) {
            Some(((family, name, _), stray)) => Err(Error::usage(format!(
                "no row has a cell {family}:{name}, and no column takes the cells named {stray}; say where the \
                 columns are with {} or {}",
                Setting("mapping.places"),
                Setting("source_schema")
            ))),
            None => Ok(()),
        }
    }
}
