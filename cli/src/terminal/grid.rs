//! Prints rows on standard output as a text table, in the layout that Sqoop uses.

use std::io::{self, BufWriter, Stdout, Write};

use arrow_array::RecordBatch;
use arrow_schema::{DataType, SchemaRef};
use jiff::tz::TimeZone;
use ladle_core::{PartWriter, Result, Sink};
use ladle_values::Spelling;
use ladle_values::spell::{Speller, spaced_hex};

use super::{cannot_print, harmless};

const NULL: &str = "(null)";

pub struct Grid {
    out: BufWriter<Stdout>,
    widths: Vec<usize>,
}

impl Grid {
    pub fn new() -> Self {
        Self { out: BufWriter::new(io::stdout()), widths: Vec::new() }
    }

    /// Ends the previous table, if any, and starts one with these column names and widths.
    pub fn start<'a>(&mut self, columns: impl Iterator<Item = (&'a str, usize)>) -> Result<()> {
        let names: Vec<&str>;
        self.rule()?;
        (names, self.widths) = columns.unzip();
        self.rule()?;
        self.row(names.into_iter().map(Some))?;
        self.rule()
    }

    /// Values are padded but never cut, and the line ends with a space.
    pub fn row<'a>(&mut self, cells: impl Iterator<Item = Option<&'a str>>) -> Result<()> {
        let padded = cells
            .zip(&self.widths)
            .try_for_each(|(cell, width)| write!(self.out, "| {:width$} ", harmless(cell.unwrap_or(NULL))));
        padded.and_then(|()| writeln!(self.out, "| ")).map_err(cannot_print)
    }

    pub fn finish(mut self) -> Result<()> {
        self.rule()?;
        self.out.flush().map_err(cannot_print)
    }

    fn rule(&mut self) -> Result<()> {
        match self.widths.iter().map(|width| width + 3).sum::<usize>() {
            0 => Ok(()),
            length => writeln!(self.out, "{}", "-".repeat(length + 1)).map_err(cannot_print),
        }
    }
}

/// A sink of one part that prints its rows as they come. The first batch sets the widths.
pub struct Printer {
    schema: SchemaRef,
    speller: Speller,
}

impl Printer {
    pub fn new(schema: SchemaRef, zone: &TimeZone) -> Self {
        Self { schema, speller: Speller { spelling: Spelling::MySql, zone: zone.clone() } }
    }
}

impl Sink for Printer {
    fn writer(&self, _: usize) -> Result<Box<dyn PartWriter + '_>> {
        Ok(Box::new(Printing(self, Grid::new())))
    }

    fn commit(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

struct Printing<'a>(&'a Printer, Grid);

impl PartWriter for Printing<'_> {
    fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        const WIDEST: usize = 60;
        let Self(Printer { schema, speller }, grid) = self;
        let mut columns: Vec<Vec<Option<String>>> = Vec::new();
        for (array, field) in batch.columns().iter().zip(schema.fields()) {
            let cells = speller.spell(array, field)?;
            let cells = if *field.data_type() == DataType::Binary { spaced_hex(&cells)? } else { cells };
            columns.push(cells.iter().map(|cell| Some(String::from_utf8_lossy(cell?).into_owned())).collect());
        }
        if grid.widths.is_empty() {
            let width = |name: &str, cells: &[Option<String>]| {
                let texts = cells.iter().map(|cell| cell.as_deref().unwrap_or(NULL)).chain([name]);
                texts.map(|text| harmless(text).chars().count()).max().unwrap_or(0).min(WIDEST)
            };
            grid.start(
                schema
                    .fields()
                    .iter()
                    .zip(&columns)
                    .map(|(field, cells)| (field.name().as_str(), width(field.name(), cells))),
            )?;
        }
        (0..batch.num_rows()).try_for_each(|row| grid.row(columns.iter().map(|cells| cells[row].as_deref())))
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.write(&RecordBatch::new_empty(self.0.schema.clone()))?;
        self.1.finish()
    }
}
