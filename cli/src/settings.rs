//! Properties from Hadoop's files, `sqoop-site.xml` and the generic options, and the flag defaults among them.

use std::env;
use std::path::{Path, PathBuf};

use ladle_core::{Error, Job, Result};
use ladle_lake::hbase::Cluster;
use ladle_storage::security::{KEYTAB, PRINCIPAL, TOKEN_FILE};
use ladle_storage::{Configuration, Location};

use crate::cluster::Assignment;
use crate::grammar::CommandLine;
use crate::jobs::SavedJob;

/// A property `ladle.<flag>` is that flag's default.
const FLAG_PREFIX: &str = "ladle.";

pub struct Settings {
    pub properties: Configuration,
    pub is_run_as_sqoop: bool,
    pub tool: String,
    /// The flags, as `--name` or `--name=value`.
    pub words: Vec<String>,
    /// The names of the flags that the user gave. A site's defaults are for many commands, and need not suit this one.
    pub typed: Vec<String>,
    /// The words after `--`.
    pub extras: Vec<String>,
    /// The saved job that is being run.
    pub saved: Option<SavedJob>,
    /// In an executor, the share of the job that it is to do.
    pub assignment: Option<Assignment>,
}

impl Settings {
    /// Also gives the command line the site's defaults, unless it is a client's, which has those of its own site.
    pub fn load(line: &mut CommandLine, assignment: Option<Assignment>) -> Result<Self> {
        let mut properties = match &assignment {
            Some(assignment) => assignment.properties.clone(),
            None if line.wants_help() => Configuration::default(),
            None => site_properties()?,
        };
        for file in line.generic("conf") {
            properties.load(Path::new(file))?;
        }
        for (key, value) in line.generic("D").filter_map(|pair| pair.split_once('=')) {
            properties.set(key, value);
        }
        for (option, key) in
            [("fs", "fs.defaultFS"), ("keytab", KEYTAB), ("principal", PRINCIPAL), ("tokenCacheFile", TOKEN_FILE)]
        {
            line.generic(option).take(1).for_each(|value| properties.set(key, value));
        }
        // A client has checked its flags, among which an executor cannot tell the defaults.
        let typed = if assignment.is_none() { line.names() } else { Vec::new() };
        let defaults = properties
            .pairs()
            .filter(|_| assignment.is_none())
            .filter_map(|(key, value)| Some((key.strip_prefix(FLAG_PREFIX)?.replace('.', "-"), value)));
        line.add_defaults(defaults.collect()).map_err(|flag| {
            Error::usage(format!(
                "the property {FLAG_PREFIX}{flag} names no flag; see sqoop-site.xml and the -D options"
            ))
        })?;
        Ok(Self {
            properties,
            is_run_as_sqoop: line.is_run_as_sqoop,
            extras: line.extras.clone(),
            typed,
            saved: None,
            assignment,
            words: line.words().1,
            tool: line.words().0.into(),
        })
    }

    pub fn hbase(&self, job: &Job) -> Result<Cluster> {
        Cluster::new(&self.properties.over_site_of("hbase", None)?, job)
    }

    pub fn locate(&self, path: &str) -> Result<Location> {
        Location::resolve(path, &self.properties)
    }
}

fn site_properties() -> Result<Configuration> {
    let mut properties = Configuration::from_environment()?;
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let directory = variable("SQOOP_CONF_DIR").or(variable("SQOOP_HOME").map(|home| home.join("conf")));
    properties.load_if_present(&directory.unwrap_or("/etc/sqoop/conf".into()).join("sqoop-site.xml"))?;
    Ok(properties)
}
