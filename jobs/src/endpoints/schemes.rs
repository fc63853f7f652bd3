//! The table of URL schemes. A new database or kind of target is one line here.

use Connector::{Db, Lake};
use ladle_core::{Result, Target};
use ladle_databases::database::{Database, split_scheme};
use ladle_databases::{mysql, postgres, sqlite};
use ladle_lake::{Opening, files, hbase, hive};

use super::sources::{self, OpenSource};
use crate::spec::TargetOptions;

#[rustfmt::skip]
const SCHEMES: &[(&[&str], Connector)] = &[
    (&["mysql", "mariadb"], Db(mysql::connect)),
    (&["postgresql", "postgres"], Db(postgres::connect)),
    (&["sqlite"], Db(sqlite::connect)),
    (&["hive"], Lake(|at, own| boxed(hive::target(at, own.files.take(), own.hive.take())), sources::hive)),
    (&["hbase"], Lake(|at, own| boxed(hbase::target(at, own.hbase.take())), sources::hbase)),
];

/// Every other URL, and every path, is for a store to resolve.
const FILES: Connector = Lake(|at, own| boxed(files::target(at, own.files.take())), sources::files);

/// Takes the URL, and JDBC properties that win over its own.
pub(super) type Connect = fn(&str, &[(String, String)]) -> Result<Database>;

/// Takes those groups out of the options that it knows.
type OpenTarget = fn(&Opening<'_>, &mut TargetOptions) -> Result<Box<dyn Target>>;

#[derive(Clone, Copy)]
pub(super) enum Connector {
    /// Its driver makes it a source and a target.
    Db(Connect),
    Lake(OpenTarget, OpenSource),
}

fn boxed(target: Result<impl Target + 'static>) -> Result<Box<dyn Target>> {
    Ok(Box::new(target?))
}

/// What a URL names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UrlKind {
    /// A database, by the first of its schemes. One that ladle does not know has an empty name.
    Database(&'static str),
    /// A table of a lake, by its scheme.
    Table(&'static str),
    Files,
}

impl UrlKind {
    pub fn of(url: &str) -> Self {
        find(url).0
    }
}

/// The URL's kind and connector, and what that is to open.
pub(super) fn find(url: &str) -> (UrlKind, Connector, &str) {
    let (scheme, rest) = split_scheme(url);
    let is_jdbc = url.trim().starts_with("jdbc:");
    match (SCHEMES.iter().find(|(names, _)| names.contains(&scheme.as_str())), rest.strip_prefix("//")) {
        (Some((names, connector @ Db(_))), _) => (UrlKind::Database(names[0]), *connector, url),
        _ if is_jdbc => (UrlKind::Database(""), Db(unsupported), url),
        (Some((names, connector)), Some(name)) => (UrlKind::Table(names[0]), *connector, name),
        _ => (UrlKind::Files, FILES, url),
    }
}

/// What opens a URL that must be a database's.
pub(super) fn driver(url: &str) -> Connect {
    if let Db(connect) = find(url).1 { connect } else { unsupported }
}

fn unsupported(url: &str, _: &[(String, String)]) -> Result<Database> {
    // The rest of the URL is not shown, since it may hold a password.
    let (name, _) = split_scheme(url);
    let is_name =
        url.trim().starts_with("jdbc:") && !name.is_empty() && name.chars().all(|own| own.is_ascii_alphanumeric());
    let what = if is_name { format!("is for {name}, or of a form") } else { "is of a form".into() };
    let databases = SCHEMES.iter().filter(|(_, connector)| matches!(connector, Db(_))).flat_map(|(names, _)| *names);
    let names: Vec<&str> = databases.copied().collect();
    Err(ladle_core::Error::usage(format!(
        "the connection URL {what} that ladle does not support; it takes URLs like jdbc:mysql://host/database \
         and jdbc:sqlite:file, of {}",
        names.join(", ")
    )))
}
