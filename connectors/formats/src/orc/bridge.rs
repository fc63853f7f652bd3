//! `orc-rust` is built on an earlier release of Arrow. Its columns cross to ladle's with no copy.

use arrow_array::{ArrayRef, make_array};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_schema::{DataType, Field};
use bytes::Bytes;
use ladle_core::Result;
use ladle_values::foreign_types::mark_unreadable;
use orc_arrow::datatypes::DataType as OrcType;

/// `times::NANOSECONDS`, as `orc-rust` knows it.
pub const NANOSECONDS: OrcType = OrcType::Decimal128(38, 9);

/// A nested column is marked as one that cannot be read.
pub fn field(theirs: &orc_arrow::datatypes::Field) -> Field {
    let name = theirs.data_type().to_string();
    let of_type = |data_type| Field::new(theirs.name(), data_type, theirs.is_nullable());
    match name.parse::<DataType>() {
        Ok(data_type) if !data_type.is_nested() => of_type(data_type),
        _ => mark_unreadable(of_type(DataType::Utf8), name.split('(').next().unwrap_or_default()),
    }
}

/// Converts a batch's columns, none of which may be nested.
pub fn columns(theirs: &orc_arrow::array::RecordBatch) -> Result<Vec<ArrayRef>> {
    theirs.columns().iter().map(|theirs| column(theirs.to_data())).collect()
}

fn column(data: orc_arrow::array::ArrayData) -> Result<ArrayRef> {
    let nulls = data.nulls().map(|nulls| BooleanBuffer::new(buffer(nulls.buffer()), nulls.offset(), nulls.len()));
    let ours = ArrayData::builder(data.data_type().to_string().parse()?)
        .len(data.len())
        .offset(data.offset())
        .nulls(nulls.map(NullBuffer::new))
        .buffers(data.buffers().iter().map(buffer).collect())
        .align_buffers(true);
    Ok(make_array(ours.build()?))
}

fn buffer(theirs: &orc_arrow::buffer::Buffer) -> Buffer {
    struct Owner(orc_arrow::buffer::Buffer);
    impl AsRef<[u8]> for Owner {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    Bytes::from_owner(Owner(theirs.clone())).into()
}
