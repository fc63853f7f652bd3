//! The settings of the machine that a job runs on.

use std::env;
use std::path::{Path, PathBuf};

use ladle_core::{Error, Result};
use ladle_storage::{Configuration, Location};
use serde::{Deserialize, Serialize};

/// Hadoop's properties, which say where HDFS, S3, Hive and HBase are and how to log in there. The default has none.
#[derive(Clone, Default)]
pub struct Site {
    properties: Configuration,
    overrides: Vec<Override>,
}

/// What the caller has added to the machine's own settings. A cluster's executors add the same to theirs.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Override {
    File(PathBuf),
    Property(String, String),
}

impl Site {
    /// From the files that `HADOOP_CONF_DIR` or `HADOOP_HOME` names, and Sqoop's `sqoop-site.xml`.
    pub fn from_environment() -> Result<Self> {
        let mut properties = Configuration::from_environment()?;
        let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let directory = variable("SQOOP_CONF_DIR").or(variable("SQOOP_HOME").map(|home| home.join("conf")));
        properties.load_if_present(&directory.unwrap_or("/etc/sqoop/conf".into()).join("sqoop-site.xml"))?;
        Ok(Self { properties, overrides: Vec::new() })
    }

    /// Adds the properties of a file in Hadoop's XML format.
    pub fn load(&mut self, file: &Path) -> Result<()> {
        self.properties.load(file)?;
        self.overrides.push(Override::File(std::path::absolute(file).map_err(Error::internal)?));
        Ok(())
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.properties.set(key, value);
        self.overrides.push(Override::Property(key.into(), value.into()));
    }

    pub fn properties(&self) -> &Configuration {
        &self.properties
    }

    pub(crate) fn locate(&self, path: &str) -> Result<Location> {
        Location::resolve(path, &self.properties)
    }

    pub(crate) fn overrides(&self) -> &[Override] {
        &self.overrides
    }
}
