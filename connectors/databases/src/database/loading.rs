//! The steps that a load takes in the same way on every database.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Int64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema};
use ladle_core::{Error, Job, Result};
use ladle_values::build::Faults;

/// The batch in the types of the target's columns, without the rows that the job sets aside. Those rows are also taken
/// off the job's count.
///
/// `convert` is given a column of the target, and the batch's values and field for it. It notes each value that the
/// server would change as a fault, and returns the target's field with the values to send. What the batch has beyond
/// `columns`, such as the origin of its rows, stays as it is.
pub fn checked_rows<'a, C>(
    batch: &RecordBatch,
    columns: &'a [C],
    job: &Job,
    convert: impl Fn(&'a C, &ArrayRef, &Field, &mut Faults) -> Result<(&'a Field, ArrayRef)>,
) -> Result<RecordBatch> {
    let (mut faults, mut arrays) = (Faults::for_fixed_target(), batch.columns().to_vec());
    let mut fields = batch.schema_ref().fields().to_vec();
    for ((column, array), field) in columns.iter().zip(&mut arrays).zip(&mut fields) {
        let (target, converted) = convert(column, array, field, &mut faults)?;
        *field = Arc::new(target.clone().with_data_type(converted.data_type().clone()));
        *array = converted;
    }
    let rows = faults.sift(RecordBatch::try_new(Arc::new(Schema::new(fields)), arrays)?, job)?;
    job.discount_rows(batch.num_rows() - rows.num_rows());
    Ok(rows)
}

/// A loaded column as the integers that its sequence must be moved past. A value that no sequence could give is NULL,
/// and a column that holds neither numbers nor text gives `None`.
pub fn sequence_values(column: &dyn Array) -> Result<Option<Int64Array>> {
    if !column.data_type().is_numeric() && *column.data_type() != DataType::Utf8 {
        return Ok(None);
    }
    Ok(Some(arrow_cast::cast(column, &DataType::Int64)?.as_primitive().clone()))
}

/// Words the failure of a load that commits in steps.
pub fn partly_committed(error: Error) -> Error {
    error.context("the rows that were committed before this stay in the table")
}

/// Words the failure of a COMMIT, which the server may have carried out all the same.
pub fn commit_in_doubt(error: Error) -> Error {
    error.context("the commit was interrupted, so look in the table whether it took place")
}
