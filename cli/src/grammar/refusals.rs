//! Words that ladle does not take, and what to say about each.

use ladle_core::{Error, Result};

use super::{Spellings, is_dash};

/// Sqoop's tools that ladle lacks, each with why and what to do.
const MISSING_TOOLS: [(&str, &str); 3] = [
    ("codegen", "ladle runs no Java and needs no generated class, so leave this step out"),
    ("metastore", "saved jobs are files, so share them by --job-dir, and take over Sqoop's with `job --import-sqoop`"),
    ("import-mainframe", "ladle speaks no FTP, so fetch the datasets and convert them with `ladle sql --source`"),
];

/// Sqoop's flags that would change the result and that ladle lacks, by how their names start.
const MISSING_FLAGS: [(&str, &str); 1] =
    [("accumulo-", "ladle has no client for Accumulo, so import to files and bulk-load those, or use --hbase-table")];

pub fn check_tool(name: &str) -> Result<()> {
    let missing = MISSING_TOOLS.iter().find(|(tool, _)| *tool == name);
    missing.map_or(Ok(()), |(_, why)| Err(Error::usage(format!("there is no {name} tool: {why}"))))
}

/// The error for an unknown argument. It never shows a flag's value, and hides a word that may be a password.
pub(super) fn unrecognized(word: &str, spellings: &Spellings<'_>, after: Option<&str>) -> Error {
    let tool = spellings.0.get_name();
    let shown = word.split('=').next().unwrap_or_default();
    let name = shown.trim_start_matches(is_dash);
    let is_flag = name.len() < shown.len();
    if let Some((_, why)) = MISSING_FLAGS.iter().find(|(start, _)| is_flag && name.starts_with(start)) {
        return Error::usage(format!("--{name} is not supported: {why}"));
    }
    let names = spellings.0.get_arguments().filter_map(|arg| arg.get_long());
    let nearest = names.map(|known| (strsim::jaro(known, name), known)).max_by(|a, b| a.0.total_cmp(&b.0));
    Error::usage(match nearest.filter(|(likeness, _)| is_flag && *likeness > 0.8) {
        _ if shown.starts_with("-p") => {
            "Unrecognized argument: -p...; the password is given by -P, --password-file or --password".into()
        }
        Some((_, known)) => format!("Unrecognized argument: {shown}; did you mean --{known}?"),
        None if after.is_some_and(|flag| flag.contains("password")) && !word.starts_with("--") => {
            "Unrecognized argument after the password flag; -P takes no value, and a password with spaces needs quotes"
                .into()
        }
        None if is_flag => format!("Unrecognized argument: {shown}; `ladle help {tool}` lists the flags"),
        None => format!("Unrecognized argument: {}; a value with spaces needs quotes", super::pasted::masked(word)),
    })
}
