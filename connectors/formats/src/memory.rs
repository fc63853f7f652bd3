//! What the tests of the formats share.

use std::io;
use std::io::Write;
use std::sync::{Arc, Mutex};

use arrow_array::*;
use ladle_core::io::Output;

use super::*;

/// An output whose clones share their bytes.
#[derive(Clone, Default)]
pub struct Memory(Arc<Mutex<Vec<u8>>>);

impl Memory {
    pub fn bytes(&self) -> Vec<u8> {
        self.0.lock().unwrap().clone()
    }
}

impl Write for Memory {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.lock().unwrap().write(bytes)
    }
    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Output for Memory {
    fn close(self: Box<Self>) -> io::Result<()> {
        Ok(())
    }
}

/// Numbers in runs, with few or many distinct values, and with no, some or only NULLs.
fn numbers(random: &mut fastrand::Rng, rows: usize) -> Vec<Option<i64>> {
    let distinct = *random.choice(&[1, 2, 300, 50_000, 1 << 40]).unwrap();
    let (null_share, change_share) = (*random.choice(&[0.0, 0.3, 1.0]).unwrap(), *random.choice(&[0.02, 1.0]).unwrap());
    let mut value = None;
    let mut next = |row| {
        if random.f64() < change_share {
            value = (random.f64() >= null_share || row > 30_000).then(|| random.i64(0..distinct) - distinct / 2);
        }
        value
    };
    (0..rows).map(&mut next).collect()
}

pub fn random_table(random: &mut fastrand::Rng, rows: usize) -> RecordBatch {
    let mut column = || numbers(random, rows).into_iter();
    let mut decimals = |precision, factor: i128| {
        let values = column().map(|n| n.map(|n| i128::from(n) * factor % 10i128.pow(u32::from(precision))));
        Arc::new(values.collect::<Decimal128Array>().with_precision_and_scale(precision, 1).unwrap()) as ArrayRef
    };
    let columns: Vec<ArrayRef> = vec![
        decimals(9, 1),
        decimals(18, 1001),
        decimals(30, 1 << 56),
        Arc::new(column().collect::<Int64Array>()),
        Arc::new(column().map(|n| n.map(|n| n as i8)).collect::<Int8Array>()),
        Arc::new(column().map(|n| n.map(|n| n % 2 == 0)).collect::<BooleanArray>()),
        Arc::new(column().map(|n| n.map(|n| n as f32 / 3.0)).collect::<Float32Array>()),
        Arc::new(column().map(|n| n.map(|n| "é".repeat(n as usize % 7) + &n.to_string())).collect::<StringArray>()),
        Arc::new(column().map(|n| n.map(|n| vec![0; n as usize % 11])).collect::<BinaryArray>()),
    ];
    let named = columns.into_iter().enumerate().map(|(index, array)| (format!("c{index}"), array, true));
    RecordBatch::try_from_iter_with_nullable(named).unwrap()
}
