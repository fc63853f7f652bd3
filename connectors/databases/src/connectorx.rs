//! Reading through ConnectorX's sources.
//!
//! Its own conversions round decimals and panic on zero dates, and its Arrow stream has no back-pressure and hides a
//! failed worker. So only its parsers are used: they hand over each cell as text, on the caller's thread, and ladle's
//! exact parser types it.

use arrow_array::builder::BinaryBuilder;
use arrow_schema::SchemaRef;
use connectorx::sources::{PartitionParser, Produce};
use ladle_core::{Emit, Error, Result};
use ladle_values::build::Faults;
use ladle_values::parse::Parser;

const BATCH_BYTES: usize = 1 << 20;
const BATCH_ROWS: usize = 8192;

/// Emits all of a ConnectorX parser's rows as batches of `schema`.
pub fn drain<'a, P, E>(
    rows: &mut P,
    schema: &SchemaRef,
    parser: &Parser,
    failed: fn(E) -> Error,
    emit: Emit<'_>,
) -> Result<()>
where
    P: PartitionParser<'a, Error = E> + for<'r> Produce<'r, Option<Vec<u8>>, Error = E>,
{
    let mut builders: Vec<BinaryBuilder> = schema.fields().iter().map(|_| BinaryBuilder::new()).collect();
    let (mut count, mut bytes) = (0, 0);
    loop {
        let (fetched, is_last) = rows.fetch_next().map_err(failed)?;
        for remaining in (0..fetched.max(1)).rev() {
            for builder in builders.iter_mut().filter(|_| fetched > 0) {
                let cell: Option<Vec<u8>> = rows.produce().map_err(failed)?;
                bytes += cell.as_ref().map_or(0, Vec::len);
                builder.append_option(cell);
            }
            count += usize::from(fetched > 0);
            if count > 0 && (count == BATCH_ROWS || bytes >= BATCH_BYTES || (is_last && remaining == 0)) {
                let mut faults = Faults::default();
                let columns = builders
                    .iter_mut()
                    .zip(schema.fields())
                    .map(|(cells, field)| parser.parse(&cells.finish(), field, &mut faults));
                let columns = columns.collect::<Result<_>>()?;
                emit(faults.into_batch(schema, columns)?)?;
                (count, bytes) = (0, 0);
            }
        }
        if is_last {
            return Ok(());
        }
    }
}
