//! Cell blocks: cells one after another, as HBase's `KeyValueCodec` lays them out.

pub const CODEC: &str = "org.apache.hadoop.hbase.codec.KeyValueCodec";
/// The server puts its own time in the place of this one.
const NOW: i64 = i64::MAX;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Put = 4,
    /// Of all the column's versions.
    DeleteColumn = 12,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Cell<'a> {
    pub row: &'a [u8],
    pub family: &'a [u8],
    pub qualifier: &'a [u8],
    pub value: &'a [u8],
    /// In milliseconds since 1970. It is not written.
    pub timestamp: i64,
}

impl Cell<'_> {
    /// The row has at most `i16::MAX` bytes, and the family at most `i8::MAX`.
    #[inline]
    pub fn write(&self, kind: Kind, out: &mut Vec<u8>) {
        let key_length = 12 + self.row.len() + self.family.len() + self.qualifier.len();
        for length in [8 + key_length + self.value.len(), key_length, self.value.len()] {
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

/// `None` if the block is malformed.
pub fn read(mut block: &[u8]) -> Option<Vec<Cell<'_>>> {
    #[inline(always)]
    fn length<const N: usize>(bytes: &mut &[u8]) -> Option<usize> {
        Some(bytes.split_off(..N)?.iter().fold(0, |length, byte| length << 8 | usize::from(*byte)))
    }
    let mut cells = Vec::with_capacity(block.len() / 48);
    while !block.is_empty() {
        let whole = length::<4>(&mut block)?;
        let mut cell = block.split_off(..whole)?;
        let (key_length, value_length) = (length::<4>(&mut cell)?, length::<4>(&mut cell)?);
        let (mut key, value) = (cell.split_off(..key_length)?, cell.get(..value_length)?);
        let row_length = length::<2>(&mut key)?;
        let (row, family_length) = (key.split_off(..row_length)?, length::<1>(&mut key)?);
        let family = key.split_off(..family_length)?;
        let (qualifier, [time @ .., _]) = key.split_last_chunk::<9>()?;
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
            (0..2).for_each(|_| cell.write(Kind::Put, &mut block));
            assert_eq!(read(&block), Some(vec![cell; 2]));
            assert_eq!(read(&block[..block.len() - 1]), None);
            let place = random.usize(..block.len());
            block[place] = random.u8(..);
            read(&block);
        }
    }
}
