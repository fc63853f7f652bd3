//! The statistics of a table or partition, in its properties. Hive answers some queries from them alone.

use serde::{Deserialize, Serialize};

use super::wire::Properties;

const ACCURATE: &str = "COLUMN_STATS_ACCURATE";
const BYTES: &str = "totalSize";

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Statistics {
    pub files: usize,
    pub bytes: u64,
    /// `None` if Hive did not know how many rows were there before.
    pub rows: Option<u64>,
}

impl Statistics {
    /// Writes these statistics into the properties. The statistics of columns are no longer marked as accurate.
    pub fn record(&self, properties: &mut Properties) {
        forget_totals(properties);
        properties.remove("transient_lastDdlTime");
        properties.extend([("numFiles".into(), self.files.to_string()), (BYTES.into(), self.bytes.to_string())]);
        // Without this property, Hive 4 counts the files again and forgets the number of rows.
        properties.entry("numFilesErasureCoded".into()).or_insert("0".into());
        if let Some(rows) = self.rows {
            properties
                .extend([("numRows".into(), rows.to_string()), (ACCURATE.into(), r#"{"BASIC_STATS":"true"}"#.into())]);
        }
    }

    pub fn are_stated_in(&self, properties: &Properties) -> bool {
        properties.get(BYTES) == Some(&self.bytes.to_string())
    }
}

/// Spark and Impala also keep totals on a partitioned table, which a change to any partition makes untrue.
pub fn forget_totals(properties: &mut Properties) {
    let stale = [ACCURATE, BYTES, "numFiles", "numRows", "rawDataSize"];
    properties.retain(|key, _| !stale.contains(&key.as_str()) && !key.starts_with("spark.sql.statistics."));
}

/// The number of rows in the statistics, if they are marked as accurate and describe files of this total size.
pub fn known_rows(properties: &Properties, bytes: u64) -> Option<u64> {
    let number = |key| properties.get(key)?.parse::<u64>().ok();
    let is_accurate = properties.get(ACCURATE).is_some_and(|marks| marks.contains(r#""BASIC_STATS":"true""#));
    number("numRows").filter(|_| is_accurate && number(BYTES) == Some(bytes))
}
