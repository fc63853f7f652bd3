//! The command line's entry for `cargo fuzz`. Any bytes must give a result or an error. Nothing is connected to.

use clap::Parser;
use ladle_jobs::{check_database_url, declared};

use crate::arguments::Cli;
use crate::grammar::{self, options_file};
use crate::secrets;

/// Words have spaces between them, and `~` for a space within.
pub fn command_line(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (options_file::parse(&text), crate::saved_jobs::sqoop::read(&text, &mut Default::default()));
    // It would read this machine's files.
    if text.contains("options-file") {
        return;
    }
    let words: Vec<String> = ["ladle"].into_iter().chain(text.split(' ')).map(|word| word.replace('~', " ")).collect();
    for word in &words {
        let _ = (check_database_url(word), declared::columns(word), declared::hbase_columns(word));
        let _ = ladle_jobs::spec::Url::from(word).has_password();
        let _ = word.parse::<ladle_lake::hive::Stanza>();
    }
    // Setting up all the flags takes far longer than the rest.
    if words.len() > 2
        && let Ok(line) = grammar::read(words)
    {
        let _ = (Cli::try_parse_from(line.for_clap()), secrets::leave_out("", line.words().1));
    }
}
