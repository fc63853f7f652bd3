//! The rules by which a database treats texts as equal even though their bytes differ.

use std::sync::Arc;

use arrow_array::builder::BinaryBuilder;
use arrow_array::{Array, BinaryArray, StringArray};

use crate::{Error, Result};

/// A database's rules for which texts are equal, and which comes first.
pub trait Collation: Send + Sync {
    fn name(&self) -> &str;

    /// Appends the text's sort key: bytes that compare the way the text does under this collation.
    fn key(&self, text: &str, out: &mut Vec<u8>) -> Result<()>;

    /// Maps all characters that count as equal to the same one. Nothing is folded together with `%`, `_` or `\`.
    fn fold(&self, character: char) -> Result<char>;
}

/// Asks the server for the canonical form of each text.
pub type AskForms = Arc<dyn Fn(&[&str]) -> Result<Vec<String>> + Send + Sync>;

#[derive(Clone)]
pub enum Equality {
    Collated(Arc<dyn Collation>),
    /// Numbers and times, whose fractions may end in zeros.
    Digits,
    Ascii {
        ignores_case: bool,
        ignores_trailing_spaces: bool,
    },
    /// Only the server knows the rules.
    Asked(AskForms),
}

impl Equality {
    /// Gives each text's canonical form: bytes that are the same for all texts that count as equal.
    pub fn forms(&self, texts: &StringArray) -> Result<BinaryArray> {
        let answers = match self {
            Self::Asked(ask) => ask(&texts.iter().flatten().collect::<Vec<_>>())?,
            _ => Vec::new(),
        };
        let (mut answers, mut form) = (answers.iter(), Vec::new());
        let mut forms = BinaryBuilder::with_capacity(texts.len(), 0);
        for text in texts {
            let Some(text) = text else {
                forms.append_null();
                continue;
            };
            form.clear();
            match self {
                Self::Collated(collation) => collation.key(text, &mut form)?,
                Self::Digits if text.contains('.') && !text.contains(['e', 'E']) => {
                    form.extend(text.trim_end_matches('0').trim_end_matches('.').bytes())
                }
                Self::Digits => form.extend(text.bytes()),
                Self::Ascii { ignores_case, ignores_trailing_spaces } => {
                    form.extend(if *ignores_trailing_spaces { text.trim_end_matches(' ') } else { text }.bytes());
                    if *ignores_case {
                        form.make_ascii_lowercase();
                    }
                }
                Self::Asked(_) => {
                    form.extend(answers.next().ok_or_else(|| Error::internal("a key has no form"))?.bytes())
                }
            }
            forms.append_value(&form);
        }
        Ok(forms.finish())
    }
}
