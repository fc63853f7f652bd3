//! `--options-file`: a file of arguments, one per line.

use ladle_core::{Error, Result};
use ladle_jobs::text_file::read_text;

use super::is_dash;

/// Replaces each `--options-file` by the arguments in that file.
pub fn expand(mut words: impl Iterator<Item = String>) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    while let Some(word) = words.next() {
        let (name, attached) =
            word.split_once('=').map_or((word.as_str(), None), |(name, path)| (name, Some(path.to_owned())));
        if !name.starts_with(is_dash) || name.trim_start_matches(is_dash) != "options-file" {
            expanded.push(word);
            continue;
        }
        let path = attached
            .or_else(|| words.next())
            .ok_or_else(|| Error::usage("Missing argument for option: options-file"))?;
        expanded.extend(parse(&read_text(&path)?).map_err(|error| error.context(&path))?);
    }
    Ok(expanded)
}

/// Errors give the line's number and not its text, which may be a password.
pub fn parse(text: &str) -> Result<Vec<String>> {
    let mut arguments = Vec::new();
    let mut pending = String::new();
    for (index, line) in text.replace("\r\n", "\n").split(['\n', '\r']).map(str::trim).enumerate() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        pending += line.strip_suffix('\\').unwrap_or(line);
        if line.ends_with('\\') {
            continue;
        }
        let argument = std::mem::take(&mut pending);
        let quote = argument.chars().next().filter(|first| matches!(first, '"' | '\''));
        arguments.push(match quote.map(|quote| argument[1..].strip_suffix(quote)) {
            Some(Some(inner)) => inner.to_owned(),
            Some(None) => return Err(Error::usage(format!("line {} has a quote that is not closed", index + 1))),
            None if is_flag_with_value(&argument) => {
                return Err(Error::usage(format!(
                    "line {} has a flag and its value; put each on a line of its own",
                    index + 1
                )));
            }
            None => argument,
        });
    }
    if !pending.is_empty() {
        return Err(Error::usage("the last line ends with a backslash"));
    }
    Ok(arguments)
}

fn is_flag_with_value(argument: &str) -> bool {
    let first = argument.split_once(char::is_whitespace).map_or("", |(first, _)| first);
    first.len() > 2 && first.starts_with("--") && !first.contains('=')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_trimmed_joined_and_unquoted() {
        let text = "# nightly\r\nimport\r\n\r\n  --where  \r\nname LIKE \\\r\n# inside\r\n  'a%'\r\n\" padded \"\r\n''";
        assert_eq!(parse(text).unwrap(), ["import", "--where", "name LIKE 'a%'", " padded ", ""]);
    }

    #[test]
    fn a_fault_is_reported_by_its_line() {
        assert_eq!(parse("--password\n'hunter2").unwrap_err().to_string(), "line 2 has a quote that is not closed");
        assert!(parse("--password hunter2").unwrap_err().to_string().starts_with("line 1 has a flag and its value"));
    }
}
