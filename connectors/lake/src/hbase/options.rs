//! What a job may choose about an HBase table.

use ladle_core::{Error, Job, Result};
use ladle_storage::Configuration;
use serde::{Deserialize, Serialize};

use super::client::{Cluster, TableName};
use super::columns::Mapping;
use super::target::HBaseTarget;
use crate::Opening;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HBaseOptions {
    /// Where the columns lie. With no key, that of the source is the row key.
    pub mapping: Mapping,
    /// Whether a NULL leaves the cell that is there, in place of deleting it.
    pub ignores_nulls: bool,
    /// Whether to create the table, or a family that it lacks.
    pub create_table: bool,
    /// Of a new table. By default it goes by the source's rows.
    pub regions: Option<usize>,
}

/// The cluster that `hbase-site.xml` and the properties name.
pub fn cluster(properties: &Configuration, job: &Job) -> Result<Cluster> {
    Cluster::new(&properties.over_site_of("hbase", None)?, job)
}

/// The table that the opening names, as `table` or `namespace:table`.
pub fn target(opening: &Opening<'_>, options: Option<HBaseOptions>) -> Result<HBaseTarget> {
    if opening.named_after.is_some() {
        return Err(Error::usage("an HBase table is not named after its source; give its whole name"));
    }
    let options = options.unwrap_or_default();
    Ok(HBaseTarget {
        cluster: cluster(opening.properties, opening.job)?,
        name: TableName::new(opening.name)?,
        mapping: options.mapping,
        unique_key: Vec::new(),
        unstored: Vec::new(),
        deleted_if: opening.write.delete_column.clone(),
        deletes_nulls: !options.ignores_nulls,
        creates: options.create_table,
        regions: options.regions,
        estimated_rows: None,
        sampler: None,
        is_incremental: false,
    })
}
