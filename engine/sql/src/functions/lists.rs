//! `SPLIT`, whose list `UNNEST` turns into rows. MySQL has neither.

use std::sync::Arc;

use datafusion::arrow::array::{ListBuilder, StringBuilder};
use datafusion::arrow::datatypes::DataType;

use super::Function;

pub fn functions() -> Vec<Function> {
    let split = Function::new(
        "split",
        2..=2,
        |_| Ok(DataType::new_list(DataType::Utf8, true)),
        |arguments, _| {
            let (texts, separators) = (arguments[0].text()?, arguments[1].text()?);
            let mut lists = ListBuilder::new(StringBuilder::new());
            for (text, separator) in texts.iter().zip(&separators) {
                let pieces = text.zip(separator).map(|(text, separator)| {
                    text.split(separator).filter(move |piece| !separator.is_empty() || !piece.is_empty()).map(Some)
                });
                lists.append_option(pieces);
            }
            Ok(Arc::new(lists.finish()))
        },
    );
    vec![split]
}
