//! The dictionary of one column chunk.

use std::hash::BuildHasher;

use super::physical::{Bounds, Values, Word};

/// Indices are 16 bits wide. A column with more distinct values gains little, and its table leaves the CPU's cache.
const MOST_ENTRIES: usize = 1 << 16;
const MOST_BYTES: usize = 1 << 20;
const EMPTY: u32 = u32::MAX;

pub struct Dictionary {
    /// Open addressing, at most a quarter full, so that a look-up rarely branches.
    slots: Vec<u32>,
    /// Per entry: the word itself, a short string's bytes and length, or a long string's hash.
    keys: Vec<u64>,
    /// Where each entry starts in `plain`, and where the last ends.
    starts: Vec<u32>,
    /// The entries in plain encoding, which is the dictionary page.
    plain: Vec<u8>,
}

impl Dictionary {
    pub fn new() -> Self {
        Self { slots: vec![EMPTY; 256], keys: Vec::new(), starts: vec![0], plain: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn plain(&self) -> &[u8] {
        &self.plain
    }

    pub fn memory(&self) -> usize {
        self.slots.len() * 4 + self.keys.capacity() * 12 + self.plain.capacity()
    }

    pub fn has_room_for(&self, values: &Values<'_>) -> bool {
        self.len() + values.len() <= MOST_ENTRIES && self.plain.len().max(values.plain_size() / 4) < MOST_BYTES
    }

    /// An entry in plain encoding.
    pub fn entry(&self, index: usize) -> &[u8] {
        &self.plain[self.starts[index] as usize..self.starts[index + 1] as usize]
    }

    /// Appends each value's index. Only new entries need to widen the bounds.
    pub fn index(&mut self, values: &Values<'_>, indices: &mut Vec<u16>, bounds: &mut Bounds) {
        let start = indices.len();
        indices.resize(start + values.len(), 0);
        let indices = &mut indices[start..];
        match values {
            Values::Int32(words) => self.index_words(words, indices, bounds),
            Values::Int64(words) => self.index_words(words, indices, bounds),
            Values::Float(words) => self.index_words(words, indices, bounds),
            Values::Double(words) => self.index_words(words, indices, bounds),
            Values::Bytes { offsets, bytes } => {
                for (index, span) in indices.iter_mut().zip(offsets.windows(2)) {
                    let value = &bytes[span[0] as usize..span[1] as usize];
                    let key = match bytes[span[0] as usize..].first_chunk() {
                        Some(word) if value.len() < 8 => short_key(*word, value.len()),
                        _ => key_of(value),
                    };
                    let is_same = |this: &Self, entry| value.len() < 8 || &this.entry(entry)[4..] == value;
                    *index = self.find(key, is_same).unwrap_or_else(|slot| {
                        bounds.add_bytes(value);
                        self.insert(slot, key, &[&(value.len() as u32).to_le_bytes(), value])
                    });
                }
            }
            Values::Wide { numbers, width } => {
                for (index, number) in indices.iter_mut().zip(numbers.iter()) {
                    let value = &number.to_be_bytes()[16 - width..];
                    let key = key_of(value);
                    *index = self.find(key, |this, entry| this.entry(entry) == value).unwrap_or_else(|slot| {
                        bounds.add_integers(*number, *number);
                        self.insert(slot, key, &[value])
                    });
                }
            }
            Values::Bools(_) => unreachable!("booleans have no dictionary"),
        }
    }

    fn index_words<W: Word>(&mut self, words: &[W], indices: &mut [u16], bounds: &mut Bounds) {
        for (index, word) in indices.iter_mut().zip(words) {
            let key = word.bits();
            *index = self.find(key, |_, _| true).unwrap_or_else(|slot| {
                W::widen(bounds, &[*word]);
                self.insert(slot, key, &[&key.to_le_bytes()[..size_of::<W>()]])
            });
        }
    }

    /// The entry's index, or else the slot for it.
    #[inline(always)]
    fn find(&self, key: u64, is_same: impl Fn(&Self, usize) -> bool) -> Result<u16, usize> {
        let mask = self.slots.len() - 1;
        let mut slot = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (self.slots.len().leading_zeros() + 1)) as usize;
        loop {
            let entry = self.slots[slot & mask] as usize;
            match self.keys.get(entry) {
                None => return Err(slot & mask),
                Some(other) if *other == key && is_same(self, entry) => return Ok(entry as u16),
                Some(_) => slot += 1,
            }
        }
    }

    #[inline(never)]
    fn insert(&mut self, slot: usize, key: u64, plain: &[&[u8]]) -> u16 {
        let index = self.keys.len();
        self.slots[slot] = index as u32;
        self.keys.push(key);
        plain.iter().for_each(|part| self.plain.extend_from_slice(part));
        self.starts.push(self.plain.len() as u32);
        if self.keys.len() * 4 > self.slots.len() {
            self.slots = vec![EMPTY; self.slots.len() * 2];
            for entry in 0..self.keys.len() {
                if let Err(slot) = self.find(self.keys[entry], |_, _| false) {
                    self.slots[slot] = entry as u32;
                }
            }
        }
        index as u16
    }
}

#[inline(always)]
fn short_key(word: [u8; 8], length: usize) -> u64 {
    u64::from_le_bytes(word) & !(u64::MAX << (length * 8)) | (length as u64) << 56
}

/// The top byte keeps the keys of short and long values apart.
#[inline(always)]
fn key_of(value: &[u8]) -> u64 {
    if value.len() >= 8 {
        return foldhash::fast::FixedState::default().hash_one(value) | 1 << 63;
    }
    let mut word = [0; 8];
    word[..value.len()].copy_from_slice(value);
    short_key(word, value.len())
}
