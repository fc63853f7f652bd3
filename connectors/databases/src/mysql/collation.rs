//! A collation, by the weights that the server itself gives each character.
//!
//! A few languages weigh a pair of letters as one, such as Czech `ch`. Here each letter stands alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, OnceLock};

use ladle_core::{Collation, Result, lock};

use super::options::Options;
use super::pool::Planner;
use super::sql::{quote, text_literal};
use super::wire::malformed;

/// Weights are asked for this many characters at a time, when the first of them is met.
const PAGE: u32 = 128;

struct Page {
    /// For each character: its weights at each level, and the first character found with the same.
    entries: Vec<(Vec<Vec<u8>>, char)>,
    ignores_trailing_spaces: bool,
}

#[derive(Default)]
struct Pages {
    connection: Option<Planner>,
    loaded: HashMap<u32, Arc<Page>>,
    first_with: HashMap<Vec<Vec<u8>>, char>,
}

pub struct ServerCollation {
    options: Options,
    charset: String,
    name: String,
    ascii: OnceLock<Arc<Page>>,
    pages: Mutex<Pages>,
}

impl ServerCollation {
    /// Gives `None` for a collation that compares bytes.
    pub fn named(options: &Options, charset: &str, name: &str) -> Option<Arc<dyn Collation>> {
        let own = Self {
            options: options.clone(),
            charset: charset.into(),
            name: name.into(),
            ascii: OnceLock::new(),
            pages: Mutex::default(),
        };
        (name != "binary" && !name.ends_with("0900_bin") && !name.ends_with("nopad_bin")).then(|| Arc::new(own) as _)
    }

    fn ascii(&self) -> Result<&Page> {
        match self.ascii.get() {
            Some(page) => Ok(page),
            None => self.page(0).map(|page| self.ascii.get_or_init(|| page).as_ref()),
        }
    }

    fn page(&self, number: u32) -> Result<Arc<Page>> {
        let pages = &mut *lock(&self.pages);
        if let Some(page) = pages.loaded.get(&number) {
            return Ok(page.clone());
        }
        let connection = match &mut pages.connection {
            Some(connection) => connection,
            none => none.insert(self.options.planner()?),
        };
        let collated = |text: &str| {
            format!("CONVERT({} USING {}) COLLATE {}", text_literal(text), quote(&self.charset), quote(&self.name))
        };
        let characters: Vec<char> = (number * PAGE..(number + 1) * PAGE).filter_map(char::from_u32).collect();
        let asks =
            characters.iter().map(|character| format!(", HEX(WEIGHT_STRING({}))", collated(&character.to_string())));
        let row = lock(connection)
            .query_bytes(
                format!("SELECT {} = {}{}", collated("a"), collated("a "), asks.collect::<String>()).as_bytes(),
            )?
            .concat();
        let (pads, weights) =
            row.split_first().filter(|(_, weights)| weights.len() == PAGE as usize).ok_or_else(malformed)?;
        let entries = characters.iter().zip(weights).map(|(&character, hex)| {
            let weights = self.levels(hex.as_deref().unwrap_or_default());
            let is_wildcard = matches!(character, '%' | '_' | '\\');
            let first =
                if is_wildcard { character } else { *pages.first_with.entry(weights.clone()).or_insert(character) };
            (weights, first)
        });
        let page = Page { entries: entries.collect(), ignores_trailing_spaces: pads.as_deref() == Some("1") };
        Ok(pages.loaded.entry(number).or_insert(page.into()).clone())
    }

    /// MySQL's collations that heed accents list letters, accents and case apart, with two zero bytes in between.
    fn levels(&self, hex: &str) -> Vec<Vec<u8>> {
        let bytes = hex::decode(hex).unwrap_or_default();
        if !self.name.contains("0900_as_") {
            return vec![bytes];
        }
        bytes.as_chunks::<2>().0.split(|weight| *weight == [0, 0]).map(<[[u8; 2]]>::concat).collect()
    }

    fn with_entry<T>(&self, ascii: &Page, character: char, take: impl FnOnce(&(Vec<Vec<u8>>, char)) -> T) -> Result<T> {
        match ascii.entries.get(character as usize) {
            Some(entry) => Ok(take(entry)),
            None => Ok(take(&self.page(character as u32 / PAGE)?.entries[(character as u32 % PAGE) as usize])),
        }
    }
}

impl Collation for ServerCollation {
    fn name(&self) -> &str {
        &self.name
    }

    fn key(&self, text: &str, out: &mut Vec<u8>) -> Result<()> {
        let ascii = self.ascii()?;
        let text = if ascii.ignores_trailing_spaces { text.trim_end_matches(' ') } else { text };
        for level in 0..ascii.entries[usize::from(b'a')].0.len() {
            if level > 0 {
                out.extend([0, 0]);
            }
            for character in text.chars() {
                self.with_entry(ascii, character, |(weights, _)| {
                    out.extend_from_slice(weights.get(level).map_or(&[], Vec::as_slice))
                })?;
            }
        }
        Ok(())
    }

    fn fold(&self, character: char) -> Result<char> {
        self.with_entry(self.ascii()?, character, |(_, first)| *first)
    }
}
