//! Log lines in Hadoop's layout, which schedulers search.

use std::io::{self, Write};

use log::{Level, LevelFilter, Log, Metadata, Record};

use super::progress::BAR;

struct Logger;

pub fn start_logging() {
    if log::set_logger(&Logger).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

/// The logger name to print: one of Sqoop's, which contain a dot, or `ladle`. Other libraries' lines are dropped, since
/// they may hold tokens, except for warnings and errors from the HDFS client and Ballista.
fn logger_name<'a>(metadata: &Metadata<'a>) -> Option<&'a str> {
    match metadata.target() {
        name if name.contains('.') => Some(name),
        name if name.starts_with("ladle") => Some("ladle"),
        name if name.starts_with("hdfs_native") && metadata.level() <= Level::Warn => Some("hdfs.Client"),
        name if name.starts_with("ballista") && metadata.level() <= Level::Warn => Some("ballista.Cluster"),
        _ => None,
    }
}

impl Log for Logger {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        logger_name(metadata).is_some()
    }

    fn log(&self, record: &Record<'_>) {
        let Some(name) = logger_name(record.metadata()) else { return };
        let mut line =
            format!("{} {} {name}: ", jiff::ZonedDateTime::now().strftime("%y/%m/%d %H:%M:%S"), record.level());
        // A name or value with a line break must not pass for a line of the log.
        for character in record.args().to_string().chars() {
            if character.is_control() { line.extend(character.escape_default()) } else { line.push(character) }
        }
        line.push('\n');
        let print = || drop(io::stderr().write_all(line.as_bytes()));
        BAR.get().map_or_else(print, |bar| bar.suspend(print));
    }

    fn flush(&self) {}
}
