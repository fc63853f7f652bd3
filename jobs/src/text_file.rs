//! Small files of text that people write, such as queries, options and passwords.

use ladle_core::{Error, ErrorKind, Result, ResultExt};

/// A small local file of text.
pub fn read_text(path: &str) -> Result<String> {
    decode(&std::fs::read(path).or_fail(ErrorKind::Usage, format!("cannot read {path}"))?, path)
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        return Err(Error::usage(format!("{name} is not UTF-8 text; save it as UTF-8")));
    }
    Ok(text.into_owned())
}
