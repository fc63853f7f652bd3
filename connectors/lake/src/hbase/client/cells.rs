//! Cell blocks: cells one after another, as HBase's `KeyValueCodec` lays them out.

pub const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
/// The server replaces this timestamp by its own time.
const NOW: i64 = i64::MAX;
/// A key has the length of its row in 2 bytes and that of its family in 1, and ends with a timestamp and a type.
const KEY_OVERHEAD: usize = 2 + 1 + TIME_AND_TYPE_BYTES;
const TIME_AND_TYPE_BYTES: usize = 8 + 1;
/// A cell has the lengths of its key and of its value, in 4 bytes each.
const CELL_OVERHEAD: usize = 4 + 4;
/// Where a cell's row starts: after the cell's own length, those of its key and value, and that of the row.
pub const ROW_OFFSET: usize = 4 + CELL_OVERHEAD + 2;
/// A guess, for reserving memory.
const TYPICAL_CELL_BYTES: usize = 48;

/// HBase's `KeyValue.Type`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CellType {
    Put = 4,
    /// Deletes all versions of the column.
    DeleteColumn = 12,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
    /// In milliseconds since 1970. It is only read: a cell that is written gets the server's time.
    pub timestamp: i64,
}

impl Cell<'_> {
    /// The row has at most `i16::MAX` bytes, and the family at most `i8::MAX`.
    #[inline]
    pub fn write(&self, kind: CellType, out: &mut Vec<u8>) {
        let key_length = KEY_OVERHEAD + self.row.len() + self.family.len() + self.qualifier.len();
        for length in [CELL_OVERHEAD + key_length + self.value.len(), key_length, self.value.len()] {
            out.extend_from_slice(&(length as u32).to_be_bytes());
        }
        out.extend_from_slice(&(self.row.len() as u16).to_be_bytes());
        out.extend_from_slice(self.row);
        out.push(self.family.len() as u8);
        out.extend_from_slice(self.family);
        out.extend_from_slice(self.qualifier);
        out.extend_from_slice(&NOW.to_be_bytes());
        out.push(kind as u8);
        out.extend_from_slice(self.value);
    }
}

/// The cells of a block. `None` if it is malformed.
pub fn read(mut block: &[u8]) -> Option<Vec<Cell<'_>>> {
    #[inline(always)]
    fn length<const N: usize>(bytes: &mut &[u8]) -> Option<usize> {
        Some(bytes.split_off(..N)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
    }
    let mut cells = Vec::with_capacity(block.len() / TYPICAL_CELL_BYTES);
    while !block.is_empty() {
        let whole = length::<4>(&mut block)?;
        let mut cell = block.split_off(..whole)?;
        let (key_length, value_length) = (length::<4>(&mut cell)?, length::<4>(&mut cell)?);
        let (mut key, value) = (cell.split_off(..key_length)?, cell.get(..value_length)?);
        let row_length = length::<2>(&mut key)?;
        let (row, family_length) = (key.split_off(..row_length)?, length::<1>(&mut key)?);
        let family = key.split_off(..family_length)?;
        let (qualifier, [time @ .., _]) = key.split_last_chunk::<TIME_AND_TYPE_BYTES>()?;
        cells.push(Cell { row, family, qualifier, value, timestamp: i64::from_be_bytes(*time) });
    }
    Some(cells)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_read_back_and_no_damage_panics() {
        let mut random = fastrand::Rng::with_seed(15);
        for _ in 0..3000 {
            let [row, family, qualifier, value] = [(); 4].map(|()| vec![random.u8(..); random.usize(..5)]);
            let cell = Cell { row: &row, family: &family, qualifier: &qualifier, value: &value, timestamp: NOW };
            let mut block = Vec::new();
            (0..2).for_each(|_| cell.write(CellType::Put, &mut block));
            assert_eq!(read(&block), Some(vec![cell; 2]));
            assert_eq!(read(&block[..block.len() - 1]), None);
            let place = random.usize(..block.len());
            block[place] = random.u8(..);
            read(&block);
        }
    }
}
