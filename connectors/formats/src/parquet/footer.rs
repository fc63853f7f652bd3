//! Finishing a file with a footer that older readers take.
//!
//! The `parquet` crate states a newer sort order for floats and INT96, and has no option against it. parquet-java
//! does not know those orders, and Hive then fails to find the column. So each is set back to the order of its type,
//! by which the statistics here are made.

use std::io::{self, BufWriter, Write};

use ladle_core::io::Output;
use ladle_core::{Error, Result};

use crate::write_failed;

/// A `ColumnOrder` in Thrift's compact protocol: an empty struct as field 1, which is `TYPE_ORDER`.
const TYPE_ORDER: [u8; 3] = [0x1c, 0, 0];
/// The orders are the footer's last field. After them come its stop byte, its length and `PAR1`.
const BYTES_AFTER_ORDERS: usize = 1 + 4 + 4;

/// An output that can hold the footer back, so that it is corrected before it is stored.
pub struct FooterOutput {
    output: BufWriter<Box<dyn Output>>,
    footer: Option<Vec<u8>>,
}

impl FooterOutput {
    pub fn new(output: Box<dyn Output>) -> Self {
        Self { output: BufWriter::with_capacity(1 << 20, output), footer: None }
    }

    pub fn start_footer(&mut self) {
        self.footer = Some(Vec::new());
    }

    pub fn close(mut self, columns: usize) -> Result<()> {
        let mut footer = self.footer.unwrap_or_default();
        set_type_orders(&mut footer, columns)
            .ok_or_else(|| Error::internal("the Parquet footer does not end with its columns' orders"))?;
        self.output.write_all(&footer).map_err(write_failed)?;
        self.output.into_inner().map_err(|failed| write_failed(failed.into_error()))?.close().map_err(write_failed)
    }
}

fn set_type_orders(footer: &mut [u8], columns: usize) -> Option<()> {
    let end = footer.len().checked_sub(BYTES_AFTER_ORDERS)?;
    let start = end.checked_sub(columns * TYPE_ORDER.len())?;
    // Field 2 is the order of IEEE 754, and field 3 that of INT96 timestamps.
    let mut orders = footer[start..end].as_chunks_mut().0.iter_mut();
    orders.try_for_each(|order| matches!(order, [0x1c | 0x2c | 0x3c, 0, 0]).then(|| *order = TYPE_ORDER))
}

impl Write for FooterOutput {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        match &mut self.footer {
            Some(footer) => footer.write(bytes),
            None => self.output.write(bytes),
        }
    }

    /// Nothing reads a file before it is closed.
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
