//! Holding a database table against the rows that were loaded into it.
//!
//! After inserts, it must have its earlier rows and the new ones. After updates, its rows with the keys that were sent
//! must be the ones that were sent.

use std::sync::Arc;

use ladle_core::{Error, Job, Result, Step, drain};
use ladle_databases::database::{Database, Destination, Load, ReadOptions, Rows, Selection, TableTarget};
use ladle_values::convert::find_column;

use super::checksums::{Checksums, Keys};

pub struct Validation {
    database: Database,
    selection: Selection,
    read: ReadOptions,
    parts: usize,
    earlier: Checksums,
    updated: Option<Keys>,
    unchecked: Vec<usize>,
}

impl Validation {
    pub fn begin(database: &Database, load: &Load, target: &dyn TableTarget, parts: usize, job: &Job) -> Result<Self> {
        let Destination::Table(name) = &load.destination else {
            return Err(Error::usage("--validate needs a table to read back, and cannot know what a procedure does"));
        };
        let (schema, zone) = (target.schema(), target.time_zone());
        let names: Vec<String> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let places = |wanted: &[String]| {
            wanted.iter().filter_map(|name| find_column(names.iter().map(String::as_str), name)).collect()
        };
        let key = load.update.as_ref().map_or_else(|| target.key(), |update| update.key.clone());
        let mut mappings = load.mappings.clone();
        mappings.retain(|(name, _)| find_column(names.iter().map(String::as_str), name).is_some());
        let validation = Self {
            database: database.clone(),
            earlier: Checksums::new(schema, Some(places(&key)), &zone),
            unchecked: places(&target.reworded_columns()),
            selection: Selection {
                rows: Rows::Table { name: name.clone(), columns: Some(names), filter: None },
                ..Selection::table(name)
            },
            read: ReadOptions { mappings, time_zone: Some(zone), ..ReadOptions::default() },
            parts,
            updated: load.update.as_ref().map(|_| Keys::default()),
        };
        if validation.updated.is_none() {
            validation.sum_table(&validation.earlier, job)?;
        }
        Ok(validation)
    }

    fn sum_table(&self, sums: &Checksums, job: &Job) -> Result<()> {
        let own = job.child();
        drain(self.database.source(&self.selection, &self.read, &own)?, self.parts, &own, |batch| {
            sums.add_among(batch, self.updated.as_ref())
        })
    }

    /// A step that sums the rows of one attempt, into new checksums that are left in `sent`.
    pub fn watch(&self, sent: &mut Option<Arc<Checksums>>) -> Step {
        let (sums, keys) = (sent.insert(Arc::new(self.earlier.empty_twin())).clone(), self.updated.clone());
        Arc::new(move |batch| sums.add(&batch, keys.as_ref()).map(|()| batch))
    }

    pub fn compare(self, sent: &Checksums, job: &Job) -> Result<()> {
        let (stored, name) = (
            sent.empty_twin(),
            if self.earlier.rows() > 0 { "the source with the earlier rows" } else { "the source" },
        );
        self.sum_table(&stored, job)?;
        sent.absorb(&self.earlier);
        sent.require_same(&stored, [name, "the table"], &self.unchecked)
    }
}
