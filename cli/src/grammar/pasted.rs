//! Detects commands that a web page has mangled, with curly quotes or flags that lost their dashes. The repaired
//! command is only a guess, so it is suggested and not run.

use ladle_core::{Error, Result};

use super::Spellings;

const CURLY: [char; 6] = ['“', '”', '‘', '’', '„', '″'];
const MASK: &str = "********";

pub(super) fn check(program: &str, spellings: &Spellings<'_>, words: &[String]) -> Result<()> {
    let (mut corrected, mut fault) = (Vec::new(), None);
    let mut rest = words;
    let mut is_secret = false;
    while let [word, after @ ..] = rest {
        rest = after;
        let Some(flag) = spellings.find(word).or_else(|| spellings.named(word)) else {
            corrected.push(if is_secret || word.starts_with("-p") { MASK.into() } else { masked(word) });
            is_secret |= word.contains("pas");
            continue;
        };
        if spellings.find(word).is_none() {
            fault = Some(format!("{word} has no dash before it"));
        }
        is_secret = flag.name.contains("password") && flag.name != "password-file";
        let typed = word.trim().trim_start_matches(super::is_dash).split('=').next().unwrap_or_default();
        let name = if typed.starts_with(flag.name) { flag.name } else { &typed[..1] };
        corrected.push(format!("{}{name}", if name.len() == 1 { "-" } else { "--" }));
        let is_value =
            |next: &&String| flag.takes_value && spellings.find(next).is_none_or(|flag| flag.attached.is_some());
        let Some(mut value) = flag
            .attached
            .map(str::to_owned)
            .or_else(|| rest.first().filter(is_value).and_then(|_| rest.split_off_first().cloned()))
        else {
            continue;
        };
        if let Some(opened) = value.strip_prefix(CURLY) {
            // The shell has split what was meant to be one word.
            let ends =
                |word: &str| word.ends_with(CURLY) && (value.starts_with(['‘', '’']) == word.ends_with(['‘', '’']));
            let more =
                if ends(opened) { Some(0) } else { rest.iter().position(|word| ends(word)).map(|last| last + 1) };
            if let Some(more) = more.and_then(|count| rest.split_off(..count)) {
                let mut joined =
                    [opened].into_iter().chain(more.iter().map(String::as_str)).collect::<Vec<_>>().join(" ");
                joined.pop();
                value = joined.replace(['‘', '’'], "'").replace(CURLY, "\"");
                fault = Some("it has curly quotes, which the shell does not take as quotes (it may also have eaten a \\, $ or *)".into());
            }
        }
        corrected.push(if is_secret || value.starts_with("-p") { MASK.into() } else { masked(&value) });
        is_secret |= value.contains("password");
    }
    let Some(fault) = fault else { return Ok(()) };
    let is_plain = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:,=@".contains(c));
    let quoted = corrected
        .iter()
        .map(|word| if is_plain(word) { word.clone() } else { format!("'{}'", word.replace('\'', "'\\''")) });
    let command = quoted.collect::<Vec<_>>().join(" ");
    Err(Error::usage(format!(
        "the command cannot be read: {fault}. Did you mean: {program} {} {command}",
        spellings.0.get_name()
    )))
}

/// The word without the passwords that a URL or a property may hold.
pub(super) fn masked(word: &str) -> String {
    let lowered = word.to_ascii_lowercase();
    let secret = ["pass", "pasw", "secret", "pwd", "key", "token"].iter().filter_map(|hint| lowered.find(hint)).min();
    let word = match secret.and_then(|start| Some(start + word[start..].find('=')?)) {
        Some(equals) if !word[..equals].contains(' ') || word.contains("password") => {
            format!("{}={MASK}", &word[..equals])
        }
        _ => word.to_owned(),
    };
    let login = word.find("//").and_then(|slashes| Some(slashes + word[slashes..].find(':')?)).zip(word.rfind('@'));
    match login {
        Some((colon, at)) if colon < at => format!("{}:{MASK}{}", &word[..colon], &word[at..]),
        _ => word,
    }
}
