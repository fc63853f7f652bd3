//! How the command was run: the site's properties, the generic options, and which flags were typed.

use std::path::Path;

use ladle_core::{Error, Result};
use ladle_jobs::Site;
use ladle_storage::security::{KEYTAB, PRINCIPAL, TOKEN_FILE};

use crate::grammar::CommandLine;
use crate::saved_jobs::SavedJob;

/// A property `ladle.<flag>` is that flag's default.
const FLAG_PREFIX: &str = "ladle.";

/// The generic options that each stand for a property.
const PROPERTY_OPTIONS: [(&str, &str); 4] =
    [("fs", "fs.defaultFS"), ("keytab", KEYTAB), ("principal", PRINCIPAL), ("tokenCacheFile", TOKEN_FILE)];

pub struct Invocation {
    pub site: Site,
    pub is_run_as_sqoop: bool,
    /// The names of the flags that the user gave.
    pub typed: Vec<String>,
    /// The words after `--`.
    pub extras: Vec<String>,
    /// The saved job that is being run.
    pub saved: Option<SavedJob>,
}

impl Invocation {
    /// Adds the line's generic options to the site, and the site's defaults to the line.
    pub fn new(line: &mut CommandLine, mut site: Site, saved: Option<SavedJob>) -> Result<Self> {
        for file in line.generic("conf") {
            site.load(Path::new(file))?;
        }
        for (key, value) in line.generic("D").filter_map(|pair| pair.split_once('=')) {
            site.set(key, value);
        }
        for (option, key) in PROPERTY_OPTIONS {
            line.generic(option).take(1).for_each(|value| site.set(key, value));
        }
        let typed = line.names();
        let pairs = site.properties().pairs();
        let defaults = pairs.filter_map(|(key, value)| Some((key.strip_prefix(FLAG_PREFIX)?.replace('.', "-"), value)));
        line.add_defaults(defaults.collect()).map_err(|flag| {
            Error::usage(format!(
                "the property {FLAG_PREFIX}{flag} names no flag; see sqoop-site.xml and the -D options"
            ))
        })?;
        Ok(Self { site, is_run_as_sqoop: line.is_run_as_sqoop, typed, extras: line.extras.clone(), saved })
    }

    /// Whether the user gave the flag of this name. A site's default is for many commands, and need not suit this one.
    pub fn is_typed(&self, flag: &str) -> bool {
        self.typed.iter().any(|typed| typed == flag)
    }
}
