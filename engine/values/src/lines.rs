//! Weaving columns into lines. Each line gets ample room and a cursor, so that each column is one plain loop over
//! the cursors; then the gaps between the lines are closed.

use std::io::Write;
use std::ops::Range;

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::NullBuffer;
use arrow_schema::Field;
use ladle_core::{Error, Result};

use crate::build::{NARROW_COPY, WIDE_COPY, Why, copy_cell, used_bytes};
use crate::number::{LONGEST_SPELLING, SLOT, Slot, write_bytes};
use crate::spell::{Page, Speller};

/// The lines that are woven at a time stay in the CPU's nearest caches.
const TILE_BYTES: usize = 64 << 10;
const WRITE_BYTES: usize = 128 << 10;

pub struct Strand<'a> {
    pub cells: Cells<'a>,
    pub null: &'a [u8],
    /// What follows each cell.
    pub delimiter: &'a str,
}

pub enum Cells<'a> {
    /// Spelled as they are woven in.
    Values(ArrayRef, &'a Field),
    Text(BinaryArray),
}

#[derive(Default)]
pub struct Loom {
    tile: Vec<u8>,
    /// The room that each row of the batch needs.
    rooms: Vec<usize>,
    starts: Vec<usize>,
    cursors: Vec<usize>,
    lines: Vec<u8>,
}

impl Loom {
    pub fn weave(
        &mut self,
        strands: &[Strand<'_>],
        rows: usize,
        speller: &Speller,
        output: &mut dyn Write,
    ) -> Result<()> {
        self.measure(strands, rows);
        let mut first = 0;
        while first < rows {
            let tile = first..first + self.lay_out(first);
            for strand in strands {
                let mut page = Lines::new(&mut self.tile, &mut self.cursors, strand);
                match &strand.cells {
                    Cells::Values(array, field) => speller.spell_onto(array, field, tile.clone(), &mut page)?,
                    Cells::Text(cells) if used_bytes(cells).len() <= rows * NARROW_COPY / 2 => {
                        page.put_text::<NARROW_COPY>(cells, tile.clone())
                    }
                    Cells::Text(cells) => page.put_text::<WIDE_COPY>(cells, tile.clone()),
                }
            }
            first = tile.end;
            for (start, end) in self.starts.iter().zip(&self.cursors) {
                if self.lines.len() + (end - start) > WRITE_BYTES {
                    output
                        .write_all(&self.lines)
                        .map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))?;
                    self.lines.clear();
                }
                match &self.tile[*start..*end] {
                    line if line.len() > WRITE_BYTES => {
                        output.write_all(line).map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))?
                    }
                    line => self.lines.extend_from_slice(line),
                }
            }
        }
        // One huge row should not cost its memory for the rest of the job.
        if self.tile.len() > 16 << 20 {
            self.tile = Vec::new();
        }
        Ok(())
    }

    /// Writes the lines that are still held.
    pub fn flush(&mut self, output: &mut dyn Write) -> Result<()> {
        output.write_all(&self.lines).map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))?;
        self.lines.clear();
        Ok(())
    }

    fn measure(&mut self, strands: &[Strand<'_>], rows: usize) {
        let fixed = |strand: &Strand<'_>| match strand.cells {
            Cells::Values(..) => strand.null.len().max(LONGEST_SPELLING) + strand.delimiter.len(),
            Cells::Text(_) => strand.null.len() + strand.delimiter.len(),
        };
        self.rooms.clear();
        self.rooms.resize(rows, strands.iter().map(fixed).sum::<usize>() + SLOT);
        for strand in strands {
            if let Cells::Text(cells) = &strand.cells {
                let offsets = cells.value_offsets();
                for (room, (start, end)) in self.rooms.iter_mut().zip(offsets.iter().zip(&offsets[1..])) {
                    *room += (end - start) as u32 as usize;
                }
            }
        }
    }

    /// Places as many rows as fit a tile, and returns how many.
    fn lay_out(&mut self, first: usize) -> usize {
        // Very wide rows still go several at a time, or each loop would be all set-up.
        const FEWEST_ROWS: usize = 32;
        self.starts.clear();
        let mut end = 0;
        for room in &self.rooms[first..] {
            if end >= if self.starts.len() < FEWEST_ROWS { 16 * TILE_BYTES } else { TILE_BYTES } {
                break;
            }
            self.starts.push(end);
            end += room;
        }
        if self.tile.len() < end {
            self.tile = vec![0; end + TILE_BYTES];
        }
        self.cursors.clone_from(&self.starts);
        self.starts.len()
    }
}

/// The lines of a tile, taking one column.
struct Lines<'a> {
    tile: &'a mut [u8],
    cursors: &'a mut [usize],
    nulls: Option<&'a NullBuffer>,
    null: &'a [u8],
    delimiter: &'a [u8],
}

impl<'a> Lines<'a> {
    fn new(tile: &'a mut [u8], cursors: &'a mut [usize], strand: &'a Strand<'_>) -> Self {
        let nulls = match &strand.cells {
            Cells::Values(array, _) => array.nulls(),
            Cells::Text(cells) => cells.nulls(),
        };
        Self { tile, cursors, nulls, null: strand.null, delimiter: strand.delimiter.as_bytes() }
    }

    /// `write` gets the tile and where to write, and returns how many bytes it wrote.
    #[inline(always)]
    fn each<T, E>(
        &mut self,
        first: usize,
        values: impl Iterator<Item = T>,
        write: impl Fn(T, &mut [u8], usize) -> Result<usize, E>,
    ) -> Result<(), (usize, E)> {
        let Self { nulls, null, delimiter, .. } = *self;
        let tile = &mut *self.tile;
        let rows = (first..).zip(self.cursors.iter_mut().zip(values));
        let close = |tile: &mut [u8], end: usize| match *delimiter {
            [only] => {
                tile[end] = only;
                end + 1
            }
            _ => end + write_bytes(delimiter, &mut tile[end..]),
        };
        if let Some(nulls) = nulls {
            for (row, (cursor, value)) in rows {
                let length = match nulls.is_null(row) {
                    true => write_bytes(null, &mut tile[*cursor..]),
                    false => write(value, tile, *cursor).map_err(|why| (row, why))?,
                };
                *cursor = close(tile, *cursor + length);
            }
        } else {
            for (row, (cursor, value)) in rows {
                let length = write(value, tile, *cursor).map_err(|why| (row, why))?;
                *cursor = close(tile, *cursor + length);
            }
        }
        Ok(())
    }

    #[inline(never)]
    fn put_text<const WIDTH: usize>(&mut self, cells: &BinaryArray, rows: Range<usize>) {
        let (offsets, bytes) = (&cells.value_offsets()[rows.start..], cells.value_data());
        let spans = offsets.iter().zip(&offsets[1..]).map(|(start, end)| *start as u32 as usize..*end as u32 as usize);
        let Ok(()) = self.each::<_, std::convert::Infallible>(rows.start, spans, |span, tile, at| {
            let length = span.end - span.start;
            copy_cell::<WIDTH>(bytes, span, tile, at);
            Ok(length)
        });
    }
}

impl Page for Lines<'_> {
    #[inline(never)]
    fn put<T>(
        &mut self,
        first: usize,
        values: impl Iterator<Item = T>,
        write: impl Fn(T, &mut Slot) -> Result<usize, Why>,
    ) -> Result<(), (usize, Why)> {
        self.each(
            first,
            values,
            #[inline(always)]
            |value, tile, at| write(value, tile[at..].first_chunk_mut().ok_or("does not fit its line")?),
        )
    }
}
