//! Answering a target's questions about the table that is imported.

use std::sync::Arc;

use ladle_core::{Comments, Job, Result, Sampler, Source, SourceTable};
use ladle_databases::database::{Condition, Database, ReadOptions, Rows, Selection};

use crate::spec::Import;

pub(super) struct ImportedTable<'a> {
    pub spec: &'a Import,
    pub database: &'a Database,
    pub selection: &'a mut Selection,
    pub read: &'a ReadOptions,
    pub job: &'a Job,
}

impl SourceTable for ImportedTable<'_> {
    fn comments(&self) -> Result<Comments> {
        self.spec.table.as_ref().map_or(Ok(Comments::default()), |table| self.database.comments(table))
    }

    fn key_and_size(&self) -> Result<(Vec<String>, Option<u64>)> {
        let source = self.database.source(self.selection, self.read, self.job)?;
        Ok((source.key(), source.estimated_rows()))
    }

    fn split_column(&self) -> Option<&str> {
        self.selection.split_by.as_deref()
    }

    fn is_transformed(&self) -> bool {
        self.spec.transform.is_some()
    }

    fn sampler(&self, wanted: &[String]) -> Sampler {
        let (mut selection, mut read) = (self.selection.clone(), self.read.clone());
        if let Rows::Table { columns, .. } = &mut selection.rows {
            *columns = Some(wanted.to_vec());
            read.mappings.retain(|(name, _)| wanted.iter().any(|own| own.eq_ignore_ascii_case(name)));
        }
        let (database, job) = (self.database.clone(), self.job.clone());
        Arc::new(move |fraction| {
            let condition = Some(Condition::new(format!("{} < {fraction:e}", database.dialect().random)));
            Ok(database.source(&Selection { condition, ..selection.clone() }, &read, &job)? as Box<dyn Source>)
        })
    }

    fn include(&mut self, column: &str) -> bool {
        self.selection.include(column)
    }
}
