//! The command line's entry for `cargo fuzz`. Any bytes must give a result or an error. Nothing is connected to.

use clap::Parser;
use ladle_databases::database::Database;

use crate::arguments::Cli;
use crate::grammar::{self, literals, options_file};
use crate::secrets;

/// Words have spaces between them, and `~` for a space within.
pub fn command_line(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let _ = (options_file::parse(&text), crate::jobs::sqoop::read(&text, &mut Default::default()));
    // It would read this machine's files.
    if text.contains("options-file") {
        return;
    }
    let words: Vec<String> = ["ladle"].into_iter().chain(text.split(' ')).map(|word| word.replace('~', " ")).collect();
    for word in &words {
        let _ = (Database::parse(word, &[]), literals::columns(word), literals::hbase_columns(word));
        let _ = word.parse::<ladle_lake::hive::Stanza>();
    }
    // Setting up all the flags takes far longer than the rest.
    if words.len() > 2
        && let Ok(line) = grammar::read(words)
    {
        let _ = (
            Cli::try_parse_from(line.for_clap()),
            secrets::for_executors(&line.words().1),
            secrets::leave_out("", line.words().1),
        );
    }
}
