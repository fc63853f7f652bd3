//! Writing columns as lines of delimited text.
//!
//! Rows are written a tile at a time. In a tile each line gets ample room and a cursor, so that each column is one
//! plain loop over the cursors. Then the lines are copied out without the gaps between them.

use std::io::Write;
use std::ops::Range;

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::NullBuffer;
use arrow_schema::Field;
use ladle_core::{Error, Result};

use crate::build::{NARROW_COPY, WIDE_COPY, Why, copy_cell, used_bytes};
use crate::number::{LONGEST_SPELLING, SLOT, Slot, write_bytes};
use crate::spell::{CellOutput, Speller};

/// A tile of this size stays in the CPU's nearest caches.
const TILE_BYTES: usize = 64 << 10;
const WRITE_BYTES: usize = 128 << 10;

/// One column of the lines, and how its cells are written.
pub struct LineColumn<'a> {
    pub cells: LineCells<'a>,
    /// What stands for NULL.
    pub null: &'a [u8],
    /// What follows each cell.
    pub delimiter: &'a str,
}

pub enum LineCells<'a> {
    /// Values that are spelled straight into the lines.
    Values(ArrayRef, &'a Field),
    /// Text that is copied as it is.
    Text(BinaryArray),
}

/// Interleaves columns into lines. It keeps its buffers from one batch to the next.
#[derive(Default)]
pub struct LineWriter {
    tile: Vec<u8>,
    /// The room that each row of the batch needs.
    rooms: Vec<usize>,
    starts: Vec<usize>,
    cursors: Vec<usize>,
    lines: Vec<u8>,
}

impl LineWriter {
    /// Writes a line for each row. The last lines may be held back until [`Self::flush`].
    pub fn write(
        &mut self,
        columns: &[LineColumn<'_>],
        rows: usize,
        speller: &Speller,
        output: &mut dyn Write,
    ) -> Result<()> {
        self.measure(columns, rows);
        let mut first = 0;
        while first < rows {
            let tile = first..first + self.lay_out(first);
            for column in columns {
                let mut lines = TileLines::new(&mut self.tile, &mut self.cursors, column);
                match &column.cells {
                    LineCells::Values(array, field) => speller.spell_onto(array, field, tile.clone(), &mut lines)?,
                    LineCells::Text(cells) if used_bytes(cells).len() <= rows * NARROW_COPY / 2 => {
                        lines.put_text::<NARROW_COPY>(cells, tile.clone())
                    }
                    LineCells::Text(cells) => lines.put_text::<WIDE_COPY>(cells, tile.clone()),
                }
            }
            first = tile.end;
            for (start, end) in self.starts.iter().zip(&self.cursors) {
                if self.lines.len() + (end - start) > WRITE_BYTES {
                    write_out(&self.lines, output)?;
                    self.lines.clear();
                }
                match &self.tile[*start..*end] {
                    line if line.len() > WRITE_BYTES => write_out(line, output)?,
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
        write_out(&self.lines, output)?;
        self.lines.clear();
        Ok(())
    }

    fn measure(&mut self, columns: &[LineColumn<'_>], rows: usize) {
        let fixed = |column: &LineColumn<'_>| match column.cells {
            LineCells::Values(..) => column.null.len().max(LONGEST_SPELLING) + column.delimiter.len(),
            LineCells::Text(_) => column.null.len() + column.delimiter.len(),
        };
        self.rooms.clear();
        self.rooms.resize(rows, columns.iter().map(fixed).sum::<usize>() + SLOT);
        for column in columns {
            if let LineCells::Text(cells) = &column.cells {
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

fn write_out(lines: &[u8], output: &mut dyn Write) -> Result<()> {
    output.write_all(lines).map_err(|cause| Error::storage(cause.to_string()).with_cause(cause))
}

/// The lines of a tile, while one column is added to them.
struct TileLines<'a> {
    tile: &'a mut [u8],
    cursors: &'a mut [usize],
    nulls: Option<&'a NullBuffer>,
    null: &'a [u8],
    delimiter: &'a [u8],
}

impl<'a> TileLines<'a> {
    fn new(tile: &'a mut [u8], cursors: &'a mut [usize], column: &'a LineColumn<'_>) -> Self {
        let nulls = match &column.cells {
            LineCells::Values(array, _) => array.nulls(),
            LineCells::Text(cells) => cells.nulls(),
        };
        Self { tile, cursors, nulls, null: column.null, delimiter: column.delimiter.as_bytes() }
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

impl CellOutput for TileLines<'_> {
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
