//! The flags that every database tool has.

use std::io::{self, IsTerminal};

use clap::Args;
use ladle_core::{Error, ErrorKind, Result, ResultExt};
use ladle_databases::database::{Database, split_scheme};
use ladle_storage::security::{PROVIDER_PATH, stored_secret};

use super::java::JavaOnly;
use crate::grammar::options_file;
use crate::secrets;
use crate::settings::Settings;

const PASSWORD_LOADER: &str = "org.apache.sqoop.credentials.loader.class";

#[derive(Args)]
#[command(next_help_heading = "Connection")]
pub struct Connection {
    /// jdbc:mysql://host[:port]/database, jdbc:mariadb://..., jdbc:postgresql://... or jdbc:sqlite:file
    #[arg(long, value_name = "URL", required = true)]
    pub connect: Vec<String>,
    /// Without it, the login is anonymous
    #[arg(long, value_name = "USER")]
    username: Option<String>,
    /// Visible to other users of this machine; prefer --password-file
    #[arg(long)]
    password: Option<String>,
    /// Ask for the password, or read it from standard input
    #[arg(short = 'P', long)]
    prompt_password: bool,
    /// A file that holds the password, on the default file system or at a file:// path
    #[arg(long, value_name = "PATH", conflicts_with_all = ["password", "prompt_password"])]
    password_file: Option<String>,
    /// The password's name in a store of hadoop.security.credential.provider.path
    #[arg(long, value_name = "ALIAS", conflicts_with_all = ["password", "prompt_password", "password_file"])]
    password_alias: Option<String>,
    /// A Java properties file of connection parameters
    #[arg(long, value_name = "FILE")]
    connection_param_file: Option<String>,
    /// Read in parallel with no snapshot, and see uncommitted changes
    #[arg(long)]
    pub relaxed_isolation: bool,
    /// Also log the statements that are sent
    #[arg(long)]
    verbose: bool,
    #[command(flatten)]
    _java_only: JavaOnly,
}

impl Connection {
    pub fn database(&self, settings: &Settings) -> Result<Database> {
        open_database(self.connect.first().map_or("", String::as_str), &self.parameters(settings)?, settings)
    }

    pub fn databases(&self, settings: &Settings) -> Result<Vec<Database>> {
        let parameters = self.parameters(settings)?;
        self.connect.iter().map(|url| open_database(url, &parameters, settings)).collect()
    }

    /// Sqoop's --direct runs each database's own tools. Only MySQL's spell values in a way that ladle follows.
    pub fn is_postgres(&self) -> bool {
        self.connect.iter().any(|url| is_postgres(url))
    }

    /// The login, and the file's parameters.
    pub fn parameters(&self, settings: &Settings) -> Result<Vec<(String, String)>> {
        if self.verbose {
            log::set_max_level(log::LevelFilter::Debug);
        }
        let mut parameters = Vec::new();
        parameters.extend(self.username.clone().map(|user| ("user".to_owned(), user)));
        parameters.extend(self.read_password(settings)?.map(|password| ("password".to_owned(), password)));
        if let Some(path) = &self.connection_param_file {
            let (text, own) = (options_file::read_text(path)?, parameters.len());
            let mut properties =
                java_properties::PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8);
            // The library's message may quote the line, and with it a password.
            properties.read_into(|key, value| parameters.push((key, value))).map_err(|cause| {
                Error::usage(format!("{path}: line {} is not a Java property", cause.line_number().unwrap_or(1)))
            })?;
            if parameters[own..].iter().any(|(name, value)| secrets::hides_password(name, value)) {
                return Err(Error::usage(format!(
                    "{path}: a line holds several parameters; give each a line of its own"
                )));
            }
        }
        Ok(parameters)
    }

    fn read_password(&self, settings: &Settings) -> Result<Option<String>> {
        let line = if self.prompt_password && io::stdin().is_terminal() {
            rpassword::prompt_password("Enter password: ").or_fail(ErrorKind::Usage, "cannot read the password")?
        } else if self.prompt_password {
            io::stdin()
                .lines()
                .next()
                .transpose()
                .or_fail(ErrorKind::Usage, "cannot read the password")?
                .unwrap_or_default()
        } else if let Some(alias) = &self.password_alias {
            let missing = || {
                Error::usage(format!(
                    "no credential store has the alias {alias}; name the store with -D {PROVIDER_PATH}=jceks://..."
                ))
            };
            return stored_secret(alias, &settings.properties)?.ok_or_else(missing).map(Some);
        } else if let Some(path) = &self.password_file {
            if settings.properties.get(PASSWORD_LOADER).is_some_and(|class| !class.ends_with("FilePasswordLoader")) {
                return Err(Error::usage(format!(
                    "{PASSWORD_LOADER} is not supported; the password file must be plain text"
                )));
            }
            options_file::decode(
                &settings.locate(path)?.read().map_err(|error| error.context("--password-file"))?,
                path,
            )?
        } else {
            if self.password.is_some() {
                log::warn!(target: "tool.BaseSqoopTool", "A password on the command line is visible to other users. Prefer --password-file or -P.");
            }
            return Ok(self.password.clone());
        };
        Ok(Some(line.trim_end_matches(['\r', '\n']).to_owned()))
    }
}

pub fn is_postgres(url: &str) -> bool {
    split_scheme(url).0.starts_with("postgres")
}

/// Every PostgreSQL database of a command gets its `-- --schema`.
pub fn open_database(url: &str, parameters: &[(String, String)], settings: &Settings) -> Result<Database> {
    let schema = if is_postgres(url) { schema(&settings.extras)? } else { None };
    let schema = schema.map(|name| ("schema".to_owned(), name));
    Database::parse(url, &[schema.as_slice(), parameters].concat())
}

/// The one option that Sqoop takes after `--` for PostgreSQL, as far as ladle does.
fn schema(extras: &[String]) -> Result<Option<String>> {
    match extras.iter().flat_map(|word| word.splitn(2, '=')).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        ["--schema" | "-schema", name] => Ok(Some(name.into())),
        _ => Err(Error::usage("after --, PostgreSQL takes only --schema NAME")),
    }
}
