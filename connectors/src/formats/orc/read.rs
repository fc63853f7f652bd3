//! Reading ORC.

use std::collections::HashMap;
use std::sync::Arc;

use ladle_engine::Result;
use orc_rust::ArrowReaderBuilder;
use orc_rust::projection::ProjectionMask;
use orc_rust::schema::TimestampPrecision;

use crate::formats::foreign_types::Calendar;
use crate::formats::hive_layout::PROLEPTIC_KEY;
use crate::formats::{BATCH_BYTES, TypedFile, Window, damaged};

/// Reads the columns that `is_wanted` by their names.
pub fn read(window: Window, is_wanted: &dyn Fn(&str) -> bool) -> Result<TypedFile> {
    /// A guess at how much ORC shrinks a row, for sizing batches.
    const COMPRESSION: u64 = 8;
    let length = window.input.length();
    let builder = ArrowReaderBuilder::try_new(window).map_err(damaged)?;
    let file = builder.file_metadata();
    let root = file.root_data_type();
    let wanted: Vec<&str> = root.children().iter().map(|column| column.name()).filter(|name| is_wanted(name)).collect();
    let (projection, rows) = (ProjectionMask::named_roots(root, &wanted), file.number_of_rows());
    let pairs = file.user_custom_metadata().iter();
    let metadata: HashMap<_, _> =
        pairs.map(|(key, value)| (key.clone(), String::from_utf8_lossy(value).into())).collect();
    let calendar = match metadata.get(PROLEPTIC_KEY).map(String::as_str) {
        Some("true") => Calendar::Gregorian,
        None if !metadata.contains_key("org.apache.spark.version") => Calendar::Unknown,
        _ => Calendar::Julian,
    };
    let batch_rows = (BATCH_BYTES as u64 * rows / (length * COMPRESSION)).clamp(1, 8192) as usize;
    // At this precision the library refuses a finer value, and reaches beyond the years of 64-bit nanoseconds.
    let builder = builder
        .with_projection(projection)
        .with_batch_size(batch_rows)
        .with_timestamp_precision(TimestampPrecision::Microsecond);
    Ok(TypedFile {
        schema: Arc::new(Arc::unwrap_or_clone(builder.schema()).with_metadata(metadata)),
        batches: Box::new(builder.build().map(|batch| batch.map_err(damaged))),
        rows: Some(rows),
        calendar,
    })
}
