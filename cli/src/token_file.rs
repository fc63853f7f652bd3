//! Handing a file of delegation tokens to the client for HDFS, which finds it only by an environment variable.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use ladle_core::{Error, ErrorKind, Result, ResultExt};
use ladle_storage::Configuration;
use ladle_storage::security::{TOKEN_FILE_VARIABLE, token_file_to_export};

use crate::grammar::CommandLine;

/// Replaces this process by the same command with the variable set, if the properties name a file that it does not.
/// The process keeps its id and its standard streams. Nothing may have been done yet but reading the arguments.
pub fn restart_if_needed(line: &CommandLine, properties: &Configuration) -> Result<()> {
    let Some(file) = token_file_to_export(properties)? else { return Ok(()) };
    let words: Vec<String> = env::args().collect();
    let apart = words.windows(2).filter(|pair| pair[0].ends_with("options-file")).map(|pair| pair[1].as_str());
    let attached = words.iter().filter_map(|word| Some(word.split_once("options-file=")?.1));
    // A pipe would be empty the second time, and the command would run without the flags in it.
    if let Some(pipe) = apart.chain(attached).chain(line.generic("conf")).find(|name| !Path::new(name).is_file()) {
        return Err(Error::usage(format!(
            "{pipe} cannot be read twice, as -tokenCacheFile needs; name the tokens by {TOKEN_FILE_VARIABLE} instead"
        )));
    }
    let doing = format!("cannot start again with {TOKEN_FILE_VARIABLE} set");
    let mut command = Command::new(env::current_exe().or_fail(ErrorKind::Internal, &doing)?);
    Err(command.arg0(&words[0]).args(&words[1..]).env(TOKEN_FILE_VARIABLE, file).exec())
        .or_fail(ErrorKind::Internal, doing)
}
