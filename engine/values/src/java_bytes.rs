//! Marking the columns that were read in the encoding of Java's `Bytes.toBytes`, so that they are written in it again.

use arrow_schema::Field;

/// In a field's metadata: the type that it was read as. A cast to another type ends the encoding.
const KEY: &str = "ladle.hbase_bytes";

pub fn mark_bytes(mut field: Field) -> Field {
    let own = field.data_type().to_string();
    field.metadata_mut().insert(KEY, own);
    field
}

pub fn is_bytes(field: &Field) -> bool {
    field.metadata().get(KEY).is_some_and(|own| *own == field.data_type().to_string())
}

/// `to`, with the encoding that `from` has.
pub fn keep_encoding(from: &Field, to: Field) -> Field {
    if is_bytes(from) { mark_bytes(to) } else { to }
}
