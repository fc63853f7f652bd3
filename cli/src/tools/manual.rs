//! `completions` and `man`: the flags, for a shell and for `man`.

use std::path::Path;

use clap::CommandFactory;
use clap_complete::Shell;
use ladle_core::{ErrorKind, Result, ResultExt};

use crate::arguments::Cli;
use crate::terminal::print_lines;

pub fn completions(shell: Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "ladle", &mut script);
    print_lines([String::from_utf8_lossy(&script).into_owned()])
}

pub fn man(directory: &Path) -> Result<()> {
    let written = std::fs::create_dir_all(directory).and_then(|()| clap_mangen::generate_to(Cli::command(), directory));
    written.or_fail(ErrorKind::Storage, format!("cannot write to {}", directory.display()))
}
