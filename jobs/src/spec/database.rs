//! Which database, as whom, and how its rows are read.

use std::path::PathBuf;

use jiff::tz::TimeZone;
use ladle_core::Result;
use ladle_databases::database::{Consistency, ReadOptions};
use ladle_values::{JavaType, time_zone};
use serde::{Deserialize, Serialize};

use super::{Secret, Url};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DatabaseSpec {
    /// Such as `jdbc:mysql://host/database`, `postgresql://host/database` or `jdbc:sqlite:file`.
    pub url: Url,
    pub login: Login,
}

impl DatabaseSpec {
    pub fn new(url: impl Into<Url>) -> Self {
        Self { url: url.into(), login: Login::default() }
    }
}

/// What is given here wins over the URL's parameters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Login {
    pub username: Option<String>,
    pub password: Option<Password>,
    /// A local file of connection parameters, as Java properties.
    pub parameter_file: Option<PathBuf>,
    /// The schema of PostgreSQL's tables. Other databases have none.
    pub schema: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Password {
    /// A spec with one cannot be serialized, and so cannot run on a cluster.
    Text(Secret),
    /// A file that holds it, on any storage.
    File(Url),
    /// Its name in one of Hadoop's credential stores.
    Alias(String),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Reading {
    pub consistency: Consistency,
    /// Columns of database tables, and the types that they are to have.
    pub map_column_java: Vec<(String, JavaType)>,
    /// The zone in which instants have their wall times, such as `Europe/Paris`. By default it is the server's.
    pub time_zone: Option<String>,
    /// Whether MySQL's rows are parsed by ConnectorX, in place of ladle's own client.
    pub through_connectorx: bool,
}

impl Reading {
    pub(crate) fn zone(&self) -> Result<Option<TimeZone>> {
        self.time_zone.as_deref().map(time_zone).transpose()
    }

    pub(crate) fn for_driver(&self) -> Result<ReadOptions> {
        Ok(ReadOptions {
            through_connectorx: self.through_connectorx,
            consistency: self.consistency,
            mappings: self.map_column_java.clone(),
            time_zone: self.zone()?,
            ..ReadOptions::default()
        })
    }
}
