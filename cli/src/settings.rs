//! Properties from Hadoop's files, `sqoop-site.xml` and the generic options, and the flag defaults among them.

use std::env;
use std::path::{Path, PathBuf};

use ladle_connectors::hbase::Cluster;
use ladle_connectors::storage::{Configuration, Location};
use ladle_engine::{Error, Job, Result};

use crate::grammar::CommandLine;
use crate::jobs::SavedJob;

/// A property `ladle.<flag>` is that flag's default.
const FLAG_PREFIX: &str = "ladle.";

pub struct Settings {
    pub properties: Configuration,
    pub is_run_as_sqoop: bool,
    /// The words after `--`.
    pub extras: Vec<String>,
    /// The saved job that is being run.
    pub saved: Option<SavedJob>,
}

impl Settings {
    /// Also gives the command line the site's defaults.
    pub fn load(line: &mut CommandLine) -> Result<Self> {
        let mut properties = if line.wants_help() { Configuration::default() } else { site_properties()? };
        for file in line.generic("conf") {
            properties.load(Path::new(file))?;
        }
        for (key, value) in line.generic("D").filter_map(|pair| pair.split_once('=')) {
            properties.set(key, value);
        }
        if let Some(file_system) = line.generic("fs").next() {
            properties.set("fs.defaultFS", file_system);
        }
        let defaults = properties
            .pairs()
            .filter_map(|(key, value)| Some((key.strip_prefix(FLAG_PREFIX)?.replace('.', "-"), value)));
        line.add_defaults(defaults.collect()).map_err(|flag| {
            Error::usage(format!(
                "the property {FLAG_PREFIX}{flag} names no flag; see sqoop-site.xml and the -D options"
            ))
        })?;
        Ok(Self { properties, is_run_as_sqoop: line.is_run_as_sqoop, extras: line.extras.clone(), saved: None })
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
